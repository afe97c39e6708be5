//! Step 4: compares the values and the code of each touched stack with those at the base. Anything that is
//! not proved equal counts as different.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::diff::Diff;
use super::spread::Seed;
use super::touched::{MAX_REASONS, Matcher, Touched};
use super::{Comparer, Findings, Past, Reason};
use crate::path::RepoPath;
use crate::project::graph::StackId;
use crate::project::{self, Project};
use crate::settings::Comparison;
use crate::stack::Stack;
use crate::stack::given::Given;
use crate::stack::reads::{Read, ReadKind};

/// A stack that reads a changed file, but whose values and code are the same as at the base.
pub struct Spared {
    /// The first few of the changed files that it reads.
    pub files: Vec<RepoPath>,
}

pub fn compare(comparer: &Comparer, diff: &Diff, touched: &Touched, past: &Past) -> Findings {
    let Comparer { project, settings, boundaries, request, .. } = comparer;
    let matcher = Matcher::new(project, settings, boundaries, &diff.files);
    let judge = |(&id, reasons): (&StackId, &Vec<Reason>)| {
        let (new, mut seed) = (&*project.stacks[id], Seed::new(id, reasons.clone()));
        let files = reasons
            .iter()
            .map(|reason| if let Reason::Changed { file, .. } = reason { Some(file.clone()) } else { None });
        let old = project::find(&past.stacks, &new.path).map(|old| &*past.stacks[old]);
        let (Some(files), Some((old, was)), Some(is)) = (
            files.collect::<Option<Vec<_>>>(),
            old.and_then(|old| Some((old, old.given.as_deref()?))),
            new.given.as_deref(),
        ) else {
            return Ok(seed);
        };
        if [was, is].iter().any(|given| is_incomparable(given, project)) {
            return Ok(seed);
        }
        let has_watch = settings.has_watch(&new.path);
        let unseen = unseen_changes(&matcher, diff, has_watch, reasons, [(old, was), (new, is)]);
        let difference = is.since(was);
        let named = difference.names().map(|what| Reason::Differs { what, file: files[0].clone() });
        let found: Vec<_> = named.chain(unseen.iter().cloned()).take(MAX_REASONS).collect();
        if request.question.compare == Comparison::Values {
            if found.is_empty() {
                return Err((id, Spared { files }));
            }
            seed.reasons = found;
        }
        if unseen.is_empty() && request.follows_outputs() {
            seed.outputs = is.outputs_after(difference);
        }
        Ok(seed)
    };
    let mut findings = Findings::since(diff.base);
    for judged in touched.par_iter().map(judge).collect::<Vec<_>>() {
        match judged {
            Ok(seed) => findings.seeds.push(seed),
            Err((stack, spared)) => _ = findings.spared.insert(stack, spared),
        }
    }
    findings
}

/// Whether equal digests would prove nothing. A branch is read as it is now, and may have moved since the base.
fn is_incomparable(given: &Given, project: &Project) -> bool {
    let may_be_branch =
        |address| project.sources.fetcher.as_ref().is_none_or(|fetcher| fetcher.may_be_branch(address));
    given.is_incomparable || given.versions.iter().any(may_be_branch)
}

/// The changed files that are compared by their bytes, because the stack's evaluated values do not cover all
/// of their content.
fn unseen_changes(
    matcher: &Matcher,
    diff: &Diff,
    has_watch: bool,
    reasons: &[Reason],
    versions: [(&Stack, &Given); 2],
) -> Vec<Reason> {
    let [_, (new, _)] = versions;
    // These include the version files above the stack, which are not among its own reads.
    let touching = reasons
        .iter()
        .filter_map(|reason| if let Reason::Changed { read, .. } = reason { Some(read) } else { None });
    let traced = || versions.iter().flat_map(|(stack, given)| given.reads(stack));
    let is_content = |read: &&Read| {
        read.is_seen && matches!(read.kind, ReadKind::Config | ReadKind::Data | ReadKind::Code)
    };
    let evaluated: BTreeSet<_> = traced().filter(is_content).map(|read| &read.path).collect();
    let counts = |read: &&Read| !has_watch || !matches!(read.kind, ReadKind::Anything);
    let (mut found, mut named) = (Vec::new(), BTreeSet::new());
    for read in new.reads().chain(traced()).chain(touching).filter(counts) {
        let is_unseen =
            |file: &&RepoPath| !read.is_seen || !evaluated.contains(file) || !diff.files.paths[*file].is_file;
        // Past the evaluated files, each one is a reason.
        let changed = matcher.changed_for(read, evaluated.len() + MAX_REASONS);
        let changed = changed.into_iter().filter(is_unseen).filter(|file| named.insert(*file));
        found.extend(changed.map(|file| Reason::Changed { file: file.clone(), read: read.clone() }));
    }
    found
}
