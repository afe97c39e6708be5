//! The job that generates a pipeline. It selects for a mode, with all that GitLab knows of the stacks and of the
//! merge request.

mod by_hand;
mod merge;
mod reviews;

use merge::Merge;

use super::notes::AppliedNote;
use crate::change::{Analyser, Analysis, BaseRule, Method, Query, RecordSource, RecordUse, Standing};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Log;
use crate::gitlab::http::{HttpError, Patience};
use crate::gitlab::{Api, Trigger};
use crate::pipeline::{Generator, MergeContext, Pipeline};
use crate::repo::git::Commit;
use crate::schedule::{Mode, Schedule};
use crate::settings::Remediate;

pub struct Detection<'a> {
    pub analysis: Analysis,
    analyser: Analyser<'a>,
    mode: Mode,
    method: Method,
    context: MergeContext,
    log: &'a dyn Log,
    /// While this is kept, the checkout is the merge with the target.
    _merge: Option<Merge>,
}

impl<'a> Detection<'a> {
    pub fn new(analyser: Analyser<'a>, mut query: Query, mode: Mode, log: &'a dyn Log) -> Result<Self> {
        query.applies = mode == Mode::Apply;
        let method = query.method;
        let chosen = by_hand::chosen(&analyser, &query, log)?;
        let is_automatic = chosen.is_none() && !query.is_explicit();
        let (mut context, mut merge) = (MergeContext::default(), None);
        let target = (mode == Mode::Plan && is_automatic)
            .then(|| merge::with_target(&analyser, &mut query, &mut context, &mut merge, log));
        let analyser = if merge.is_some() { analyser.reread()? } else { analyser };
        analyser.workspace.settings.require_no_shell_jobs()?;
        if mode == Mode::Drift && matches!(query.base, BaseRule::Automatic) {
            query.base = BaseRule::None;
        }
        let (branch, has_base) = (analyser.ci.ref_name.clone(), matches!(query.base, BaseRule::Revision(_)));
        let target = target.flatten();
        let is_merge_request = mode == Mode::Plan && matches!(analyser.ci.trigger, Trigger::MergeRequest(_));
        if is_merge_request && target.is_none() && has_records(&analyser) {
            context.overview.pending_unknown = Some("this pipeline did not look at the target branch".into());
        }
        let analysis = match (mode, target) {
            (Mode::Plan, Some(target)) => with_pending(&analyser, query, &target, &mut context, log)?,
            _ => match record_source(&analyser, branch, Patience::Long)
                .filter(|_| mode == Mode::Drift || mode == Mode::Apply && !has_base)
            {
                Some(source) if mode == Mode::Apply && is_automatic => {
                    let source = source.map_err(RecordSource::unreadable)?;
                    analyser.analyse(&Query { records: RecordUse::Compare(&source), ..query })?
                }
                source => beside_records(&analyser, query, (mode, chosen), source, log)?,
            },
        };
        context.overview.pending.clone_from(&analysis.selection.pending);
        context.overview.passed_over.clone_from(&analysis.selection.passed_over);
        Ok(Self { analysis, analyser, mode, method, context, log, _merge: merge })
    }

    /// Gives the pipeline to `keep`, and then tells a merged merge request what is to come.
    pub fn generate(&mut self, keep: impl FnOnce(&Pipeline) -> Result<()>) -> Result<Pipeline> {
        let (Analysis { project, selection }, Analyser { ci, environment, workspace, .. }) =
            (&self.analysis, &self.analyser);
        let hooks = if self.mode == Mode::Drift {
            Default::default()
        } else {
            self.analyser.changed_hooks(project, selection)?
        };
        let schedule = Schedule::new(project, selection, &workspace.settings, self.mode, hooks)?;
        if self.mode == Mode::Apply && !schedule.steps.is_empty() {
            reviews::look_up(&self.analyser, &schedule, &mut self.context, self.log);
        }
        let pipeline =
            Generator::new(project, ci, self.mode, self.method, &schedule, &self.context).generate()?;
        keep(&pipeline)?;
        if let Some(address) = &self.context.note {
            let steps = Vec::from_iter(schedule.steps.iter().map(|scheduled| &scheduled.step));
            AppliedNote { address, ci, environment, log: self.log }.update(&steps, &|_| {});
        }
        Ok(pipeline)
    }
}

/// `None` if no deployments are kept, or this is no job of a real GitLab.
fn record_source(
    analyser: &Analyser,
    branch: Option<String>,
    patience: Patience,
) -> Option<Result<RecordSource, HttpError>> {
    let api = || Api::of_job(analyser.ci, analyser.environment, patience);
    has_records(analyser).then(|| Ok(RecordSource { api: api()?, branch }))
}

fn has_records(Analyser { ci, workspace, .. }: &Analyser) -> bool {
    ci.is_job && ci.has_server && workspace.has_git && workspace.settings.pipeline.environments
}

/// A merge request's selection, with the stacks that are pending on its target. It goes on without those.
fn with_pending(
    analyser: &Analyser,
    query: Query,
    target: &Commit,
    context: &mut MergeContext,
    log: &dyn Log,
) -> Result<Analysis> {
    let Some(source) = record_source(analyser, analyser.ci.target_branch.clone(), Patience::Brief) else {
        return analyser.analyse(&query);
    };
    let standings = source.map_err(RecordSource::unreadable).and_then(|source| {
        analyser.repository()?.obtain(std::slice::from_ref(target), &*analyser.progress);
        let at_target = analyser.at(target)?;
        let project = at_target.load(&query.owed(&source))?;
        at_target.standings(&project, &query, &source)
    });
    let is_applied = analyser.ci.target_branch == analyser.ci.default_branch;
    match standings {
        // Nothing is pending on a branch that no pipeline applies.
        Ok(standings) if !is_applied && standings.values().all(|it| it.standing == Standing::New) => {
            analyser.analyse(&query)
        }
        Ok(standings) => analyser.analyse(&Query { records: RecordUse::AddPending(&standings), ..query }),
        Err(error) => {
            log.diagnose(&[Diagnostic::warning(format!(
                "it is not known what else the merge will run: {}",
                error.message
            ))]);
            context.overview.pending_unknown = Some(error.message.clone());
            analyser.analyse(&query)
        }
    }
}

/// A selection that the deployments do not decide: for drift, or for stacks that were asked for by name.
/// They still say which stacks are pending, and which must not be applied.
fn beside_records(
    analyser: &Analyser,
    query: Query,
    (mode, chosen): (Mode, Option<Vec<&str>>),
    source: Option<Result<RecordSource, HttpError>>,
    log: &dyn Log,
) -> Result<Analysis> {
    let source = source.transpose().map_err(RecordSource::unreadable)?;
    let project = analyser.load(&source.as_ref().map_or(query.clone(), |source| query.owed(source)))?;
    let changes_nothing =
        mode == Mode::Drift && analyser.workspace.settings.drift.remediate == Remediate::Never;
    let owed = match source.map(|source| analyser.select(&project, &query.owed(&source))).transpose() {
        Err(error) if changes_nothing => {
            log.diagnose(&[Diagnostic::warning(format!(
                "a change that waits for its apply will look like drift: {}",
                error.message
            ))]);
            None
        }
        owed => owed?,
    };
    let query = Query {
        records: owed
            .as_ref()
            .and_then(|it| it.standings.as_ref())
            .map_or(RecordUse::Ignore, RecordUse::Attach),
        ..query
    };
    let mut selection = match chosen {
        Some(names) => by_hand::select(analyser, &project, query, names, log)?,
        None => analyser.select(&project, &query)?,
    };
    owed.iter()
        .filter(|_| mode == Mode::Apply)
        .for_each(|owed| by_hand::add_guards(&mut selection, &project, owed));
    for (stack, error) in owed.iter().filter(|_| !changes_nothing).flat_map(|owed| &owed.vetoes) {
        if stack.is_none_or(|stack| selection.has_job(stack)) && !selection.diagnostics.contains(error) {
            selection.diagnostics.push(error.clone());
        }
    }
    Ok(Analysis { project, selection })
}
