//! Digests the files that a stack reads from other repositories, which this repository's diff does not show. They
//! are compared by content, so a new tag selects only the stacks whose files differ in that tag.

use std::collections::{BTreeMap, BTreeSet};

use super::{GivenPart, Terms};
use crate::hcl::eval::{Digest, Term, TermBuilder};
use crate::hcl::syntax::{Form, Name};
use crate::path::RepoPath;
use crate::repo::tree::{Kind, Node, is_mounted, split_mounted, without_ref};
use crate::stack::Stack;
use crate::stack::reads::{Read, ReadKind, Recorder, is_inert};
use crate::stack::terraform::{CalledModule, Modules};
use crate::stack::terragrunt::LocatedSource;

/// A digest of the module that each remote call fetched, by the calling module's directory and the call's label.
pub type FetchedCalls = BTreeMap<(Option<RepoPath>, Name), Digest>;

/// Replaces a fetched `terraform.source` with the directory that it names, so that its ref is not compared.
pub fn replace_source(terms: &mut Terms, sources: &[LocatedSource]) {
    if let [LocatedSource { directory: Some(only), .. }] = sources
        && is_mounted(&only.path)
    {
        terms.insert(
            GivenPart::Terraform("source".into()),
            vec![Term::of(without_ref(only.path.as_str()), &[])],
        );
    }
}

/// Adds a part for each fetched commit, and removes the fetched modules from `modules`.
pub fn add<'r>(
    terms: &mut Terms,
    recorder: &Recorder,
    stack: &Stack,
    reads: impl Iterator<Item = &'r Read>,
    modules: &mut Modules,
) -> FetchedCalls {
    let reads: Vec<_> = reads.filter(|read| is_mounted(&read.path)).collect();
    let is_content = |read: &&&Read| {
        read.is_seen && matches!(read.kind, ReadKind::Config | ReadKind::Data | ReadKind::Code)
    };
    let evaluated: BTreeSet<_> = reads.iter().filter(is_content).map(|read| &read.path).collect();
    // By mount point: each path whose content counts, and a digest of that content.
    let mut contents = BTreeMap::<String, BTreeSet<(String, String)>>::new();
    let mut note = |path: &RepoPath, content: String| {
        if let Some((point, rest)) = split_mounted(path) {
            contents.entry(point.to_owned()).or_default().insert((rest.to_owned(), content));
        }
    };
    for read in &reads {
        let unseen = files_of(recorder, read).filter(|file| !read.is_seen || !evaluated.contains(&file.path));
        unseen.for_each(|file| note(&file.path, recorder.version(&file.path).unwrap_or_default()));
        // A path that is missing here may be inside a submodule, which Terragrunt does fetch.
        if let (ReadKind::Absent, Some(submodule)) = (&read.kind, recorder.version(&read.path)) {
            note(&read.path, submodule);
        }
    }
    let fetched: Vec<_> = modules.calls.extract_if(.., |call| is_mounted(&call.directory)).collect();
    for call in &fetched {
        let digests = Vec::from_iter(call.codes.iter().map(|code| code.outline().digest));
        note(&call.directory, format!("{digests:?}"));
    }
    // Without that module's code, the outputs that it uses from a state are unknown.
    modules.incomplete |=
        !fetched.is_empty() && stack.code.hidden_reads.iter().any(|read| is_mounted(&read.span.file));

    let mut parts =
        Vec::from_iter(contents.iter().map(|(point, content)| (without_ref(point).into_owned(), content)));
    parts.sort();
    for (repository, content) in parts {
        terms.entry(GivenPart::Fetched).or_default().push(Term::of((repository, content), &[]));
    }
    let digest = |call: &CalledModule| {
        let content = contents.get(split_mounted(&call.directory)?.0);
        let digest = TermBuilder::new((without_ref(call.directory.as_str()), content)).digest();
        has_one_plain_source(call, modules).then(|| ((call.caller.clone(), call.label.clone()), digest))
    };
    fetched.iter().filter_map(digest).collect()
}

/// Whether a call has one `source`, and that is a literal string. Only then can the fetched module be compared in
/// its place.
fn has_one_plain_source(call: &CalledModule, modules: &Modules) -> bool {
    let caller = modules.calls.iter().find(|other| Some(&other.directory) == call.caller.as_ref());
    let codes = caller.map_or(&modules.root, |caller| &caller.codes);
    let blocks = codes.iter().flat_map(|code| code.file.body.blocks("module"));
    let sources = blocks
        .filter(|block| block.label(0) == &*call.label)
        .filter_map(|block| block.body.attribute("source"));
    caller.is_some() == call.caller.is_some()
        && matches!(Vec::from_iter(sources)[..], [only] if matches!(only.form, Form::String(_)))
}

/// The files, links and submodules that a read covers.
fn files_of<'s>(recorder: &Recorder<'s>, read: &Read) -> impl Iterator<Item = &'s Node> {
    let is_wide = read.file().is_none() && !matches!(read.kind, ReadKind::Absent | ReadKind::FoundDirectory);
    let mut pending = Vec::from_iter(recorder.entry(&read.path).filter(|_| is_wide || read.file().is_some()));
    let all = std::iter::from_fn(move || {
        let node = pending.pop()?;
        let children = if is_wide { recorder.children(node) } else { &[] };
        pending.extend(children);
        Some(children.is_empty().then_some(node))
    });
    all.flatten().filter(move |node| match &read.kind {
        ReadKind::Directory => !is_inert(&node.path) && !recorder.is_ignored_in_source(&node.path),
        ReadKind::Glob(glob) => {
            node.kind != Kind::File || glob.is_match(node.path.below(&read.path).unwrap_or(""))
        }
        _ => true,
    })
}
