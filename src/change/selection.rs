//! Puts it together: finds what to compare with, and works out what must run.

use std::collections::BTreeMap;

use crate::change::{Filter, History, LeftOut, Reason, Removal, Seed, Spread, SuspectMove};
use crate::diagnostic::{Diagnostic, Severity, fold};
use crate::path::RepoPath;
use crate::project::graph::{StackId, Wait};
use crate::project::{Project, is_allowed};
use crate::repo::git::Commit;
use crate::settings::{Dependents, Level};
use crate::stack::terragrunt::TerragruntAction;

/// What a comparison found, before it spreads to dependents.
#[derive(Default)]
pub struct Findings {
    /// Completes "N of M stacks, ...".
    pub description: String,
    pub base: Option<Commit>,
    pub seeds: Vec<Seed>,
    pub removals: Vec<Removal>,
    pub suspect_moves: Vec<SuspectMove>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Findings {
    pub fn everything(project: &Project, why: &str) -> Self {
        let seeds = project.ids().map(|id| Seed::new(id, vec![Reason::Everything])).collect();
        Self { description: why.to_owned(), seeds, ..Self::default() }
    }

    pub fn add(&mut self, history: History) {
        self.seeds.extend(history.orphans);
        self.removals.extend(history.removals);
        self.suspect_moves.extend(history.suspect_moves);
    }
}

pub struct Selection {
    pub description: String,
    pub base: Option<Commit>,
    pub spread: Spread,
    /// Why a stack may get no job.
    pub left_out: Vec<Option<LeftOut>>,
    /// Whether Terragrunt and the settings let it be applied, whatever this mode is.
    pub may_apply: Vec<bool>,
    /// Each stack's layer among those that get jobs.
    pub layers: Vec<usize>,
    /// What `after` asks of the stacks that get jobs.
    pub waits: Vec<Wait>,
    pub removals: Vec<Removal>,
    /// Any error means that no pipeline may be written.
    pub diagnostics: Vec<Diagnostic>,
}

impl Selection {
    pub fn new(project: &Project, filter: &Filter, dependents: Dependents, findings: Findings) -> Self {
        let Findings { description, base, mut seeds, mut removals, suspect_moves, diagnostics } = findings;
        if seeds.is_empty() && !removals.is_empty() {
            seeds.extend(Seed::doubtful(project));
        }
        let mut spared = BTreeMap::new();
        removals.retain(|Removal { stack, .. }| {
            let exclusion =
                stack.exclusion.as_ref().filter(|exclusion| exclusion.covers(TerragruntAction::Destroy));
            let excluded = exclusion.map(|exclusion| LeftOut::Terragrunt(exclusion.span.clone()));
            spared.extend(filter.leaves_out(&stack.path).or(excluded).map(|why| (stack.path.clone(), why)));
            !spared.contains_key(&stack.path)
        });
        removals.sort_by(|a, b| a.stack.path.cmp(&b.stack.path));
        let (spread, left_out) = (Spread::spread(project, seeds, dependents), filter.left_out(project));
        let (only, exclude) = Default::default();
        let in_apply_mode =
            Filter { only, exclude, action: TerragruntAction::Apply, ..*filter }.left_out(project);
        let mut selection = Self {
            description,
            base,
            spread,
            left_out,
            may_apply: in_apply_mode.iter().map(Option::is_none).collect(),
            layers: Vec::new(),
            waits: Vec::new(),
            removals,
            diagnostics: Vec::new(),
        };
        selection.waits =
            project.waits.iter().filter_map(|wait| wait.among(|stack| selection.has_job(stack))).collect();
        selection.layers = project.graph.layers(|stack| selection.has_job(stack), &selection.waits);
        let objections = selection.objections(project, filter, suspect_moves, &spared);
        let about_stacks = project.ids().flat_map(|stack| selection.diagnostics_of(project, filter, stack));
        selection.diagnostics = fold(
            diagnostics
                .into_iter()
                .chain(project.idle_settings(filter.settings))
                .chain(project.impossible_wait())
                .chain(objections)
                .chain(about_stacks),
        );
        selection
    }

    pub fn has_job(&self, stack: StackId) -> bool {
        self.spread.is_affected(stack) && self.left_out[stack].is_none()
    }

    /// Empty for a stack that is not affected. Following each first reason upstream ends at a seed.
    pub fn reasons(&self, stack: StackId) -> &[Reason] {
        &self.spread.reasons[stack]
    }

    /// False for an affected stack that only settles.
    pub fn in_first_pass(&self, stack: StackId) -> bool {
        self.spread.in_first_pass[stack]
    }

    /// For a stack that settles: how many cycle-closing reads lie between it and the first pass.
    pub fn second_pass(&self, stack: StackId) -> Option<usize> {
        self.spread.second_pass[stack]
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

    /// What forbids an apply. Elsewhere it is a warning, so that a merge request shows it before the merge.
    fn objections(
        &self,
        project: &Project,
        filter: &Filter,
        suspect_moves: Vec<SuspectMove>,
        spared: &BTreeMap<RepoPath, LeftOut>,
    ) -> Vec<Diagnostic> {
        let concerns_us = |suspect: &SuspectMove| {
            suspect.to.is_some_and(|to| self.left_out[to].is_none())
                || filter.leaves_out(&suspect.from).is_none()
        };
        let mut objections: Vec<_> =
            suspect_moves.into_iter().filter(concerns_us).map(|suspect| suspect.diagnostic).collect();
        for removal in &self.removals {
            objections.extend(removal.objections.iter().cloned());
            let remaining = removal.former_direct_dependents.iter();
            let remaining =
                remaining.filter_map(|id| Some((project.path(*id), self.left_out[*id].as_ref()?)));
            let removed = removal.removed_dependents.iter().filter_map(|path| spared.get_key_value(path));
            for (dependent, why) in remaining.chain(removed) {
                let why = format!("{dependent}, which used it, gets no job to let go of it: {why}");
                objections.push(removal.objection(why, "run both in one pipeline", filter.settings));
            }
        }
        if filter.action == TerragruntAction::Apply {
            return objections;
        }
        objections.into_iter().map(|objection| objection.with_severity(Severity::Warning)).collect()
    }

    fn diagnostics_of(&self, project: &Project, filter: &Filter, stack: StackId) -> Vec<Diagnostic> {
        let severity = if self.has_job(stack) { Severity::Error } else { Severity::Warning };
        let mut found: Vec<_> = project.errors(stack).map(|error| error.with_severity(severity)).collect();
        if self.left_out[stack].is_none() {
            let settings = filter.settings;
            found.extend(project.warnings(stack, settings));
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
