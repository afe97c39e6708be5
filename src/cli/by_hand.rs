//! `TGPIPE_STACKS`: the stacks that someone chose for one pipeline.

use super::Context;
use super::analysis::{Analysis, Flags};
use super::workspace::Workspace;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::gitlab::Trigger;
use crate::path::RepoPath;
use crate::pipeline::Mode;

const VARIABLE: &str = "TGPIPE_STACKS";

/// Analyses as the flags say, or as with `--all --filter` if the variable holds in this pipeline.
pub fn analyse(flags: Flags, workspace: &Workspace, mode: Mode, context: &Context) -> Result<Analysis> {
    let Context { environment, ci, console } = context;
    let globs = Vec::from_iter(environment.get(VARIABLE).unwrap_or_default().split_whitespace());
    if globs.is_empty() {
        return flags.analyse(workspace, mode, context);
    }
    // Left in the project's variables, it would keep pushed changes from being applied.
    if !(ci.is_job && matches!(ci.trigger, Trigger::Other) && !ci.is_child) {
        let message = format!(
            "{VARIABLE} is ignored: it holds only in a pipeline started by hand, by the API or by a schedule"
        );
        console.diagnostics(&[Diagnostic::warning(message).help("set it for one such pipeline only")]);
        return flags.analyse(workspace, mode, context);
    }
    if !flags.filter.is_empty() || !flags.changed.is_empty() {
        let flag = if flags.filter.is_empty() { "--changed" } else { "--filter" };
        let error = ErrorKind::Usage.error(format!("{VARIABLE} and `{flag}` both choose the stacks"));
        return Err(error.help("remove one of them"));
    }

    let (others, own): (Vec<_>, Vec<_>) = globs.into_iter().partition(|glob| is_elsewhere(glob, workspace));
    if !others.is_empty() {
        let (others, directory) = (others.join(" "), &workspace.directory);
        let message = format!("{VARIABLE} names `{others}`, outside {directory}: this job leaves that out");
        console.diagnostics(&[Diagnostic::warning(message).help("only a job for that directory runs it")]);
    }
    let mut flags = Flags { all: true, filter: own.iter().map(ToString::to_string).collect(), ..flags };
    if own.is_empty() {
        flags.exclude.push("**".into());
    } else {
        console.say(&format!("{VARIABLE} narrows this run, as `--all --filter {}`", own.join(" --filter ")));
    }
    let mut analysis = flags.analyse(workspace, mode, context)?;
    own.iter().try_for_each(|glob| require_job(glob, workspace, &analysis))?;
    if mode == Mode::Apply && workspace.settings.pipeline.environments && !own.is_empty() {
        // `--all` compares nothing, and its deployment would hide for good that a state has moved.
        let compared = Flags { all: false, ..flags }.analyse(workspace, mode, context)?.selection;
        let is_move = |found: &Diagnostic| {
            compared.suspect_moves.iter().any(|it| it.diagnostic.message == found.message)
        };
        analysis
            .selection
            .diagnostics
            .extend(compared.diagnostics.iter().filter(|found| is_move(found)).cloned());
    }
    analysis.selection.description = format!("as chosen by {VARIABLE}");
    if own.is_empty() {
        // They would be about an exclusion that nobody wrote.
        analysis.selection.diagnostics.retain(Diagnostic::is_error);
    }
    Ok(analysis)
}

/// A run that was asked for must not pass without doing anything.
fn require_job(glob: &str, workspace: &Workspace, Analysis { project, selection }: &Analysis) -> Result<()> {
    let globs = workspace.globs(&[glob.to_owned()])?;
    let matches = |path: &RepoPath| globs.cover(&path.to_string()) || workspace.settings.covers(&globs, path);
    let chosen = Vec::from_iter(project.ids().filter(|stack| matches(project.path(*stack))));
    let first = chosen.first().filter(|_| !chosen.iter().any(|stack| selection.has_job(*stack)));
    let Some((stack, why)) =
        first.and_then(|stack| Some((project.path(*stack), selection.left_out[*stack].as_ref()?)))
    else {
        return Ok(());
    };
    let error = ErrorKind::Usage.error(format!("{VARIABLE} names {stack}, which gets no job: {why}"));
    Err(error.help("choose other stacks, or stop leaving that one out"))
}

/// Whether a glob starts with another directory of the repository. Each directory's job gets the same variable,
/// and one that failed on the others' stacks would stop the pipeline.
fn is_elsewhere(glob: &str, workspace: &Workspace) -> bool {
    let Workspace { root, directory, settings, .. } = workspace;
    let plain = glob.split('/').take_while(|name| !name.contains(['*', '?', '[', '{']));
    let Some(start) = RepoPath::new(&Vec::from_iter(plain).join("/")) else { return false };
    let is_apart = |path: &RepoPath| !path.is_within(directory) && !directory.is_within(path);
    let exists = |path: &RepoPath| root.join(path.as_str()).is_dir();
    // A glob may start at the root or at the project.
    let readings = [RepoPath::new(&format!("{}/{start}", settings.directory)), Some(start)];
    let found = Vec::from_iter(readings.into_iter().flatten().filter(exists));
    !found.is_empty() && found.iter().all(is_apart)
}
