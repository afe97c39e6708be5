//! `stacks` entries that fit no stack. A typing mistake there would drop an approval, an order or a role.

use std::collections::BTreeSet;

use super::departures::Departures;
use super::{Findings, Request};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::path::RepoPath;
use crate::project::UnmatchedGlob;
use crate::settings::{Globs, Settings};

/// How many commits are searched for a removed stack that a glob fits.
const SEARCHED_COMMITS: usize = 1000;

/// An error for each glob that fits neither a present stack nor a removed one. A stack that has moved is not
/// removed: its entry has to move with it.
pub fn unmatched(
    request: &Request,
    findings: &Findings,
    absent: &BTreeSet<RepoPath>,
) -> Result<Vec<Diagnostic>> {
    let (project, settings) = (request.project, request.settings);
    let mut unmatched = project.unmatched_entries(settings);
    let recorded = findings.recorded.iter().flat_map(|recorded| recorded.records.keys());
    let removed = findings.removals.iter().map(|removal| &removal.stack.path).chain(recorded).chain(absent);
    let drop_fitting = |unmatched: &mut Vec<UnmatchedGlob>, mut paths: Vec<&RepoPath>| {
        paths.retain(|path| !findings.inherited.contains(*path) && !settings.is_moved_away(path));
        let globs = Vec::from_iter(unmatched.iter().map(|it| with_all_below(it.glob)));
        let mut fitting = settings.matching(&Vec::from_iter(&globs), &paths, Settings::covers).into_iter();
        unmatched.retain(|_| fitting.next().is_none_or(|paths| paths.is_empty()));
    };
    drop_fitting(&mut unmatched, removed.collect());
    // The units of a stack file that cannot be expanded may have any name.
    let unexpanded = Vec::from_iter(
        project.stacks.iter().map(|it| &it.path).filter(|it| project.expansion.stands_for_stack_file(it)),
    );
    unmatched.retain(|it| {
        let fixed =
            Vec::from_iter(it.glob.split('/').take_while(|name| !name.contains(['*', '?', '[', '{'])));
        let start = settings.directory.join(&fixed.join("/")).unwrap_or_default();
        !unexpanded
            .iter()
            .any(|path| start.is_within(path) || path.is_within(&start) && it.glob.contains('*'))
    });
    let repository = request.git().ok().filter(|git| !unmatched.is_empty() && git.head().is_ok());
    if let Some(repository) = repository {
        let commits = repository.first_parents(repository.head()?).take(SEARCHED_COMMITS).collect();
        let gone = Departures::new(&request.comparer(absent)?, commits)?.directories()?;
        drop_fitting(&mut unmatched, gone.keys().collect());
    }
    let is_unsure = !request.applies() && repository.is_some_and(|git| git.is_shallow());
    let severity = if is_unsure { Severity::Warning } else { Severity::Error };
    Ok(unmatched
        .into_iter()
        .map(|it| error(request, it).with_severity(severity))
        .chain(empty(settings))
        .collect())
}

/// An error for each entry whose `match` has no glob at all.
fn empty(settings: &Settings) -> impl Iterator<Item = Diagnostic> {
    let entries = settings.stacks.iter().enumerate().filter(|(_, rule)| rule.stacks.is_empty());
    entries.map(|(entry, _)| {
        Diagnostic::error("`match` is empty, so the entry's approval, order and variables apply to nothing")
            .at(settings.place(&[&"stacks", &entry, &"match"]))
            .help("list the stacks, write \"**\" for all of them, or delete the entry")
    })
}

fn with_all_below(glob: &str) -> Globs {
    Globs::new([glob, &format!("{}/**", glob.trim_end_matches('/'))]).unwrap_or_default()
}

fn error(request: &Request, UnmatchedGlob { glob, key, at }: UnmatchedGlob) -> Diagnostic {
    let effect = if key == "match" {
        "the entry's approval, order and variables apply to nothing"
    } else {
        "nothing would be waited for"
    };
    let routes = request.project.stacks.iter().map(|stack| request.settings.directory.route_to(&stack.path));
    let (plain, depth) =
        (glob.trim_end_matches(['*', '/']), glob.trim_end_matches(['*', '/']).split('/').count());
    let distance = |route: &String| {
        strsim::damerau_levenshtein(plain, &Vec::from_iter(route.split('/').take(depth)).join("/"))
    };
    let nearest = routes
        .min_by_key(distance)
        .map(|route| format!("the nearest stack is {route}; "))
        .unwrap_or_default();
    Diagnostic::error(format!("no stack matches `{glob}` in `{key}`, so {effect}")).at(at).help(format!(
        "{nearest}correct the glob, or delete it. It starts at this file's directory, and `DIR/**` is all under DIR"
    ))
}
