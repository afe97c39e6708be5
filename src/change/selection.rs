//! Step 7, and the result: which stacks get jobs, for what reasons, and with which diagnostics.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::filter::LeftOut;
use super::{
    Filter, Findings, PendingStack, Reason, RecordUse, Removal, Request, Spared, Spread, Standings,
    SuspectMove, absent, entries, standing, unfetched,
};
use crate::diagnostic::{Diagnostic, Result, Severity, fold};
use crate::path::RepoPath;
use crate::project::graph::{StackId, Wait};
use crate::project::is_allowed;
use crate::repo::git::Commit;
use crate::settings::{Level, Settings};
use crate::stack::terragrunt::TerragruntAction;

pub struct Selection {
    /// Completes "N of M stacks, ...".
    pub description: String,
    pub base: Option<Commit>,
    spread: Spread,
    /// The stacks that read a changed file but are not selected, because their values are the same and no
    /// upstream change reaches them.
    pub spared: BTreeMap<StackId, Spared>,
    /// Whether changes cross an edge only with an output that is used there.
    pub follows_outputs: bool,
    /// Why a stack may get no job.
    pub left_out: Vec<Option<LeftOut>>,
    /// Whether Terragrunt and the settings let it be applied, whatever this mode is.
    pub may_apply: Vec<bool>,
    /// Each stack's layer among those that get jobs.
    pub layers: Vec<usize>,
    /// What `after` asks of the stacks that get jobs.
    pub waits: Vec<Wait>,
    pub removals: Vec<Removal>,
    pub suspect_moves: Vec<SuspectMove>,
    /// `None` unless the deployments were read.
    pub standings: Option<Arc<Standings>>,
    /// What is pending on a merge request's target.
    pub pending: Vec<PendingStack>,
    pub passed_over: Vec<PassedOver>,
    /// All diagnostics. If any is an error, no pipeline may be written.
    pub diagnostics: Vec<Diagnostic>,
    /// The diagnostics that are about the comparison, the settings or a removal, and not about one current
    /// stack.
    pub notices: Vec<Diagnostic>,
    /// The errors that only the deployments may reveal, and that forbid any apply: of one stack, or of all.
    pub vetoes: Vec<(Option<StackId>, Diagnostic)>,
}

/// A stack that was edited or removed, and that an exclusion keeps from getting a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct PassedOver {
    pub path: RepoPath,
    pub is_removed: bool,
    /// The file and the line at which Terragrunt excludes it. `None` if the `exclude` setting does.
    pub excluded_at: Option<String>,
}

impl PassedOver {
    /// `None` for a stack that this run was not asked about.
    fn new(path: &RepoPath, is_removed: bool, why: &LeftOut) -> Option<Self> {
        let excluded_at = match why {
            LeftOut::ExcludeSetting => None,
            LeftOut::Terragrunt(at) => Some(at.to_string()),
            _ => return None,
        };
        Some(Self { path: path.clone(), is_removed, excluded_at })
    }
}

impl Selection {
    pub(super) fn new(
        request: &Request,
        findings: Findings,
        spread: Spread,
        absent: &BTreeSet<RepoPath>,
    ) -> Result<Self> {
        let Request { project, settings, filter, .. } = request;
        let unmatched = entries::unmatched(request, &findings, absent)?;
        let Findings {
            description,
            base,
            mut spared,
            mut removals,
            suspect_moves,
            diagnostics: mut notices,
            ..
        } = findings;
        let Findings { unfetched, edited, recorded, pending, shared_states, .. } = findings;
        let vetoes = shared_states.into_iter().map(|(stack, error)| (Some(stack), error));
        let vetoes = Vec::from_iter(vetoes.chain(unmatched.into_iter().map(|error| (None, error))));
        filter.require_matches(project, &removals)?;
        let no_stack = filter.require_stacks(project, &removals).err();
        notices.extend(
            (request.applies() && !settings.pipeline.environments && base.is_some())
                .then(|| may_be_forgotten(settings)),
        );
        notices.extend(absent.iter().filter(|path| filter.leaves_out(path).is_none()).map(absent::warning));
        notices.extend(filter.nothing_may_run(project));
        notices.extend(
            project
                .idle_exclusions(settings)
                .into_iter()
                .chain(vetoes.iter().map(|(_, error)| error.clone())),
        );
        let mut left_alone = BTreeMap::new();
        removals.retain(|Removal { stack, .. }| {
            left_alone.extend(filter.leaves_removal_out(stack).map(|why| (stack.path.clone(), why)));
            !left_alone.contains_key(&stack.path)
        });
        removals.sort_by(|a, b| a.stack.path.cmp(&b.stack.path));
        let (only, exclude) = Default::default();
        let in_apply_mode =
            Filter { only, exclude, action: TerragruntAction::Apply, ..*filter }.left_out(project);
        spared.retain(|stack, _| spread.get(*stack).is_none());
        let mut selection = Self {
            spared,
            follows_outputs: request.follows_outputs(),
            description,
            base,
            spread,
            left_out: filter.left_out(project),
            may_apply: in_apply_mode.iter().map(Option::is_none).collect(),
            layers: Vec::new(),
            waits: Vec::new(),
            removals,
            suspect_moves,
            standings: None,
            pending,
            passed_over: Vec::new(),
            diagnostics: Vec::new(),
            notices: Vec::new(),
            vetoes,
        };
        selection.waits =
            project.waits.iter().filter_map(|wait| wait.among(|stack| selection.has_job(stack))).collect();
        selection.layers = project.graph.layers(|stack| selection.has_job(stack), &selection.waits);
        selection.standings = match request.records {
            RecordUse::Attach(known) | RecordUse::AddPending(known) => Some(known.clone()),
            _ => recorded.map(|recorded| standing::of(project, &selection, recorded).into()),
        };
        let edited = BTreeSet::from_iter(edited).into_iter();
        let edited = edited.filter_map(|stack| {
            PassedOver::new(project.path(stack), false, selection.left_out[stack].as_ref()?)
        });
        selection.passed_over = edited
            .chain(left_alone.iter().filter_map(|(path, why)| PassedOver::new(path, true, why)))
            .collect();

        // What forbids an apply is a warning elsewhere, so that a merge request shows it before the merge.
        let for_this_mode = |objection: Diagnostic| {
            if request.applies() { objection } else { objection.with_severity(Severity::Warning) }
        };
        let about_moves = selection.objections_to_moves(filter).map(for_this_mode);
        let mut about_removals = selection.objections_to_removals(request, &left_alone);
        about_removals.extend(unfetched.into_iter().map(|(_, error)| error));
        about_removals.extend(project.unread_settings(settings, |stack| selection.left_out[stack].is_none()));
        about_removals.extend(project.unfollowed_filters.iter().cloned());
        about_removals.extend(super::includes::unordered(request, &selection));
        let about_removals: Vec<_> = about_removals.into_iter().map(for_this_mode).collect();
        let about_stacks = project.ids().flat_map(|stack| selection.diagnostics_of(request, stack));
        let about_project = notices.iter().cloned().chain(no_stack).chain(project.impossible_wait());
        selection.diagnostics =
            fold(about_project.chain(about_moves).chain(about_removals.clone()).chain(about_stacks));
        selection.notices = fold(notices.into_iter().chain(about_removals));
        Ok(selection)
    }

    pub fn is_affected(&self, stack: StackId) -> bool {
        self.spread.get(stack).is_some()
    }

    pub fn has_job(&self, stack: StackId) -> bool {
        self.is_affected(stack) && self.left_out[stack].is_none()
    }

    /// Why a stack is selected. It is empty for a stack that is not affected. Following each first reason
    /// upstream ends at a seed.
    pub fn reasons(&self, stack: StackId) -> &[Reason] {
        self.spread.get(stack).map_or(&[], |affected| &affected.reasons)
    }

    /// Whether a stack runs in the first pass. An affected stack may run only in the second.
    pub fn in_first_pass(&self, stack: StackId) -> bool {
        self.spread.get(stack).is_some_and(|affected| affected.in_first_pass)
    }

    /// For a stack in the second pass: how many cycle-closing reads lie between it and the first pass.
    pub fn second_pass(&self, stack: StackId) -> Option<usize> {
        self.spread.get(stack)?.second_pass
    }

    /// The stacks that get jobs, by layer.
    pub fn by_layer(&self) -> Vec<Vec<StackId>> {
        let mut layers: Vec<Vec<StackId>> = Vec::new();
        for stack in (0..self.layers.len()).filter(|stack| self.has_job(*stack)) {
            layers.resize(layers.len().max(self.layers[stack] + 1), Vec::new());
            layers[self.layers[stack]].push(stack);
        }
        layers
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    fn objections_to_moves(&self, filter: &Filter) -> impl Iterator<Item = Diagnostic> {
        let concerns_us = |suspect: &&SuspectMove| {
            suspect.to.is_some_and(|to| self.left_out[to].is_none())
                || filter.leaves_out(&suspect.from).is_none()
        };
        self.suspect_moves.iter().filter(concerns_us).map(|suspect| suspect.diagnostic.clone())
    }

    /// The errors that forbid a destroy. `left_alone` has the removed stacks that get no job.
    fn objections_to_removals(
        &self,
        request: &Request,
        left_alone: &BTreeMap<RepoPath, LeftOut>,
    ) -> Vec<Diagnostic> {
        let (project, mut objections) = (request.project, Vec::new());
        for removal in &self.removals {
            objections.extend(removal.objections.iter().chain(&removal.objection_to_variables).cloned());
            let remaining = removal.former_direct_dependents.iter();
            let remaining =
                remaining.filter_map(|id| Some((project.path(*id), self.left_out[*id].as_ref()?)));
            let removed = removal.removed_dependents.iter().filter_map(|path| left_alone.get_key_value(path));
            for (dependent, why) in remaining.chain(removed) {
                let why = format!("{dependent}, which used it, gets no job and may still use it: {why}");
                objections.push(removal.objection(why, "run both in one pipeline", request.settings));
            }
        }
        objections
    }

    fn diagnostics_of(&self, request: &Request, stack: StackId) -> Vec<Diagnostic> {
        let Request { project, settings, .. } = request;
        let severity = if self.has_job(stack) { Severity::Error } else { Severity::Warning };
        let mut found: Vec<_> = project.errors(stack).map(|error| error.with_severity(severity)).collect();
        if self.left_out[stack].is_none() {
            let warnings = project.warnings(stack, settings).into_iter();
            found.extend(warnings.map(|warning| unfetched::in_present(request, self, stack, warning)));
            let is_silenced = settings.lint.rules.get("unresolved-state") == Some(&Level::Off);
            let unresolved = project.unresolved_reads(stack, settings).into_iter();
            let unanswered = unresolved.filter(|(read, _)| {
                !is_silenced && !is_allowed(&project.sources.index, &read.span, "unresolved-state")
            });
            found.extend(unanswered.map(|(_, warning)| warning));
        }
        found
    }
}

fn may_be_forgotten(settings: &Settings) -> Diagnostic {
    let message = "an apply that is skipped or fails in this pipeline is forgotten by the next push";
    Diagnostic::warning(message).help(format!(
        "set `pipeline: {{environments: true}}` in {} to compare each stack with its last deployment",
        settings.file()
    ))
}
