//! Sources that `sources.fetch` could not fetch. Such a source may hide an edge or a removal, so it stops an apply.

use super::records::Records;
use super::{Comparer, Findings, Past, Request, Selection, kept};
use crate::diagnostic::{Diagnostic, ErrorKind, Severity};
use crate::path::RepoPath;
use crate::project::graph::StackId;
use crate::repo::git::Commit;

/// The errors about the sources of a base, each with the stack or the stack file's member that named it.
pub fn in_past(comparer: &Comparer, past: &Past, found: &Findings) -> Vec<(RepoPath, Diagnostic)> {
    let Comparer { settings, request, .. } = comparer;
    let members =
        past.expansion.units.iter().filter_map(|(path, unit)| Some((path, unit.fetch_failure.as_ref()?)));
    // An old module may have read a stack that is removed now, and that has to outlast it.
    let stacks = past.stacks.iter().filter(|_| !found.removals.is_empty());
    let modules = stacks.flat_map(|stack| stack.fetch_failures().map(|failure| (&stack.path, failure)));
    let is_answered = |path: &RepoPath| {
        !request.filter.may_ask_for_stacks_below(path)
            || [&settings.forget, &settings.destroy].iter().any(|it| settings.covers(it, path))
    };
    let error = |(path, failure): (&RepoPath, &Diagnostic)| {
        let message = format!(
            "{path} cannot be read as it was at {}, so a removal may be missed: {}",
            past.commit.short(),
            failure.message
        );
        let help = format!(
            "retry the job. If that source is gone for good, start a pipeline by hand with TGPIPE_STACKS set to the stacks \
             that remain, and add `forget: [{}]` to {} for those that do not",
            settings.spell(path),
            settings.file()
        );
        (path.clone(), ErrorKind::Repository.error(message).help(help))
    };
    members.chain(modules).filter(|(path, _)| !is_answered(path)).map(error).collect()
}

/// A source of a deployed commit that could not be fetched.
pub struct LostSource<'a> {
    pub commit: &'a Commit,
    /// The stack or the stack file's member that named it.
    pub path: RepoPath,
    /// The stacks at or below that path that were last deployed from that commit.
    pub stacks: Vec<&'a RepoPath>,
    pub error: Diagnostic,
}

/// The errors of the sources that still matter. One does not once its stacks have been moved or forgotten.
pub fn unanswered(
    comparer: &Comparer,
    records: &Records,
    lost: &[LostSource],
) -> Vec<(RepoPath, Diagnostic)> {
    let paths =
        lost.iter().flat_map(|it| it.stacks.iter().copied().chain([&it.path]).map(|path| (path, it.commit)));
    let gone = paths.filter(|(path, _)| comparer.project.id(path).is_none());
    let answered = kept::answered(comparer, records, gone.collect());
    let matters = |it: &&LostSource| {
        let is_answered = |path: &RepoPath| answered.contains(&(path, it.commit));
        !is_answered(&it.path) && !it.stacks.iter().all(|path| is_answered(path))
    };
    lost.iter().filter(matters).map(|it| (it.path.clone(), it.error.clone())).collect()
}

/// Turns the warning about one of today's sources into an error, if a stack that it may read is to be applied.
pub fn in_present(
    request: &Request,
    selection: &Selection,
    stack: StackId,
    warning: Diagnostic,
) -> Diagnostic {
    let (path, settings) = (request.project.path(stack), request.settings);
    let is_vouched = || settings.rules_for(path).any(|rule| rule.depends_on.is_some());
    let others_run = || {
        !selection.removals.is_empty() || request.project.ids().any(|it| it != stack && selection.has_job(it))
    };
    if warning.kind != ErrorKind::Git
        || !request.applies()
        || request.question.all
        || is_vouched()
        || !others_run()
    {
        return warning;
    }
    // Without its source, a unit has no configuration that `depends_on` could complete.
    let lasting = match request.project.stacks[stack].generated_in {
        Some(_) => format!("add `exclude: [{}]` to {}", settings.spell(path), settings.file()),
        None => format!("name what it reads: {}", settings.stack_entry(path, "depends_on: []")),
    };
    let help = format!(
        "its code may read another stack of this run, so retry the job, or correct the source. To go on without it, \
         start a pipeline by hand with TGPIPE_STACKS, or {lasting}"
    );
    warning.with_severity(Severity::Error).help(help)
}
