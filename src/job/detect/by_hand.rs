//! `TGPIPE_STACKS`: the stacks that someone chose for one pipeline.

use crate::change::{Analyser, Query, Selection, Standing};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Severity};
use crate::engine::Log;
use crate::gitlab::Trigger;
use crate::path::RepoPath;
use crate::project::graph::{Role, reachable};
use crate::project::{Project, Workspace};

const VARIABLE: &str = "TGPIPE_STACKS";

/// The globs and names in the variable, if it holds in this pipeline.
pub fn chosen<'a>(analyser: &Analyser<'a>, query: &Query, log: &dyn Log) -> Result<Option<Vec<&'a str>>> {
    let (ci, names) = (
        analyser.ci,
        Vec::from_iter(analyser.environment.get(VARIABLE).unwrap_or_default().split_whitespace()),
    );
    if names.is_empty() {
        return Ok(None);
    }
    // Left in the project's variables, it would keep pushed changes from being applied.
    if !(ci.is_job && matches!(ci.trigger, Trigger::Other) && !ci.is_child) {
        let message = format!(
            "{VARIABLE} is ignored: it holds only in a pipeline started by hand, by the API or by a schedule"
        );
        log.diagnose(&[Diagnostic::warning(message).help("set it for one such pipeline only")]);
        return Ok(None);
    }
    if !query.only.is_empty() || !query.changed.is_empty() {
        let flag = if query.only.is_empty() { "--changed" } else { "--filter" };
        let error = ErrorKind::Usage.error(format!("{VARIABLE} and `{flag}` both choose the stacks"));
        return Err(error.help("remove one of them"));
    }
    let note = format!("{VARIABLE} narrows this run, as `--all` with a `--filter` for each name does");
    log.diagnose(&[Diagnostic::new(Severity::Note, note)]);
    Ok(Some(names))
}

/// Selects as `--all --filter` does.
pub fn select(
    analyser: &Analyser,
    project: &Project,
    query: Query,
    names: Vec<&str>,
    log: &dyn Log,
) -> Result<Selection> {
    let workspace = &analyser.workspace;
    let is_named_elsewhere = |name: &str| {
        let found = |directory: &RepoPath| !matches!(project.stack_named(name, directory), Ok(None));
        !found(&workspace.directory) && found(&RepoPath::root())
    };
    let (others, own): (Vec<_>, Vec<_>) = names
        .into_iter()
        .partition(|name| is_elsewhere(name, workspace).unwrap_or_else(|| is_named_elsewhere(name)));
    if !others.is_empty() {
        let (others, directory) = (others.join(" "), &workspace.directory);
        let message = format!("{VARIABLE} names `{others}`, outside {directory}: this job leaves that out");
        log.diagnose(&[Diagnostic::warning(message).help("only a job for that directory runs it")]);
    }
    let mut query = Query { all: true, only: own.iter().map(ToString::to_string).collect(), ..query };
    query.exclude.extend(own.is_empty().then(|| "**".into()));
    let mut selection = analyser.select(project, &query)?;
    for (name, globs) in own.iter().zip(analyser.filter(project, &query)?.only) {
        // A run that was asked for must not pass without doing anything.
        let matches =
            |path: &RepoPath| globs.cover(&path.to_string()) || workspace.settings.covers(&globs, path);
        let chosen = Vec::from_iter(project.ids().filter(|stack| matches(project.path(*stack))));
        let first = chosen.first().filter(|_| !chosen.iter().any(|stack| selection.has_job(*stack)));
        if let Some((stack, why)) =
            first.and_then(|stack| Some((project.path(*stack), selection.left_out[*stack].as_ref()?)))
        {
            let error = ErrorKind::Usage.error(format!("{VARIABLE} names {stack}, which gets no job: {why}"));
            return Err(
                error.help(format!("choose other stacks than `{name}`, or stop leaving that one out"))
            );
        }
    }
    selection.description = format!("as chosen by {VARIABLE}");
    if own.is_empty() {
        // They would be about an exclusion that nobody wrote.
        selection.diagnostics.retain(Diagnostic::is_error);
    }
    Ok(selection)
}

/// Adds what the deployments say against applying some stacks alone. `owed` is what a push would select.
pub fn add_guards(selection: &mut Selection, project: &Project, owed: &Selection) {
    let has_job = |path: &RepoPath| project.id(path).is_some_and(|stack| selection.has_job(stack));
    // A deployment of such a stack would hide for good that it had another state.
    let moves =
        owed.suspect_moves.iter().filter(|suspect| suspect.to.is_some_and(|stack| selection.has_job(stack)));
    let old_states =
        Vec::from_iter(owed.removals.iter().filter(|removal| has_job(&removal.stack.path)).cloned());
    let mut found = Vec::from_iter(moves.map(|suspect| suspect.diagnostic.clone()));
    found.extend(old_states.iter().flat_map(|removal| removal.objections.iter().cloned()));

    let chosen = Vec::from_iter(project.ids().filter(|stack| selection.has_job(*stack)));
    let upstream = reachable(&chosen, |stack| {
        project.graph.upstream(stack).filter(|edge| edge.role == Role::Orders).map(|edge| edge.to)
    });
    let is_owed = |path: &RepoPath| {
        owed.standings
            .as_ref()
            .and_then(|all| all.get(path))
            .is_some_and(|it| it.standing != Standing::Current)
    };
    let behind = project.ids().filter(|stack| {
        upstream.contains(stack) && !selection.has_job(*stack) && is_owed(project.path(*stack))
    });
    found.extend(behind.map(|stack| {
        Diagnostic::warning(format!(
            "{} is upstream of this run, and has a pending change that this run does not apply",
            project.path(stack)
        ))
        .help("the chosen stacks are planned on its old outputs; add it to the run, or apply it first")
    }));
    selection.diagnostics.extend(found);
    selection.removals.extend(old_states);
}

/// Whether a glob starts with another directory of the repository. Each directory's job gets the same variable,
/// and one that failed on the others' stacks would stop the pipeline. `None` if it starts with no directory.
fn is_elsewhere(glob: &str, workspace: &Workspace) -> Option<bool> {
    let Workspace { root, directory, settings, .. } = workspace;
    let plain = glob.split('/').take_while(|name| !name.contains(['*', '?', '[', '{']));
    let start = RepoPath::new(&Vec::from_iter(plain).join("/"))?;
    let is_apart = |path: &RepoPath| !path.is_within(directory) && !directory.is_within(path);
    let exists = |path: &RepoPath| root.join(path.as_str()).is_dir();
    // A glob may start at the root or at the project.
    let readings = [RepoPath::new(&format!("{}/{start}", settings.directory)), Some(start)];
    let found = Vec::from_iter(readings.into_iter().flatten().filter(exists));
    found.first().map(|_| found.iter().all(is_apart))
}
