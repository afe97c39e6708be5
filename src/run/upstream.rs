//! What the earlier steps of a run mean for one preview.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::missing_inputs::{Lack, lacks_in};
use super::{Doubt, Missing, Obstacle, Outcome, Store};
use crate::diagnostic::{Diagnostic, Result, printable};
use crate::engine::{ErrorReport, PlannedUpstream};
use crate::path::RepoPath;
use crate::plan::{Action, OutputChanges, PlanSummary, Reads};
use crate::schedule::{OutputUse, Pass, Step};
use crate::stack::terragrunt::Execution;

/// Terragrunt takes a dependency with no outputs for one that was never applied.
const PLACEHOLDER_OUTPUT: &str = "tgpipe_deferred";

pub struct Upstream<'a> {
    /// `None` for a stack whose outcome this step was not given.
    uses: Vec<(&'a OutputUse, Option<Outcome>)>,
    /// The outputs to plan on.
    pub offers: BTreeMap<RepoPath, PlannedUpstream>,
}

impl<'a> Upstream<'a> {
    pub fn gather(store: &Store, step: &'a Step) -> Self {
        let outcome = |used: &OutputUse| {
            let stored =
                store.read(&Step::key_of(&used.stack, Pass::First)).ok().filter(|_| !used.reads_back);
            stored.map(|it| it.outcome).filter(|it| matches!(it, Outcome::Planned(_) | Outcome::Deferred(_)))
        };
        let uses = Vec::from_iter(step.uses.iter().map(|used| (used, outcome(used))));
        let mut offers = BTreeMap::new();
        for (used, outcome) in &uses {
            let theirs = match outcome {
                Some(Outcome::Planned(planned)) => &planned.offers,
                Some(Outcome::Deferred(deferral)) => &deferral.offers,
                _ => continue,
            };
            for (stack, offer) in theirs.iter().filter(|(stack, _)| **stack != used.stack) {
                offers.entry(stack.clone()).or_insert_with(|| offer.clone());
            }
            let mut own = theirs.get(&used.stack).cloned().unwrap_or_else(|| {
                let names = used
                    .named
                    .iter()
                    .chain(used.declared.iter().flatten())
                    .cloned()
                    .chain([PLACEHOLDER_OUTPUT.into()]);
                PlannedUpstream { outputs: OutputChanges::unknown(names), state: None, is_new: true }
            });
            own.state.take_if(|_| used.state_labels.is_empty() && !used.may_read_unseen);
            offers.insert(used.stack.clone(), own);
        }
        Self { uses, offers }
    }

    /// What the steps after this one need too. To fetch this stack's outputs, Terragrunt evaluates its
    /// configuration, and that fails on an output that does not exist yet.
    pub fn passed_on(&self) -> BTreeMap<RepoPath, PlannedUpstream> {
        let only_changes = |stack: &RepoPath| {
            self.plans().any(|(used, plan)| {
                used.stack == *stack && plan.outputs.values().all(|it| it.action != Action::Create)
            })
        };
        let offers = self.offers.iter().filter(|(stack, _)| !only_changes(stack));
        offers
            .map(|(stack, offer)| (stack.clone(), PlannedUpstream { state: None, ..offer.clone() }))
            .collect()
    }

    /// A deferred stack whose values this one takes.
    pub fn deferred(&self) -> Option<&RepoPath> {
        let is_deferred = |(used, outcome): &&(&OutputUse, _)| {
            used.takes_values() && matches!(outcome, Some(Outcome::Deferred(_)))
        };
        self.uses.iter().find(is_deferred).map(|(used, _)| &used.stack)
    }

    pub fn is_planned(&self, stack: &RepoPath) -> bool {
        self.plans().any(|(used, _)| used.stack == *stack)
    }

    fn plans(&self) -> impl Iterator<Item = (&OutputUse, &PlanSummary)> {
        self.uses.iter().filter_map(|(used, outcome)| Some((*used, outcome.as_ref()?.plan()?)))
    }

    /// Fails if the stack asks for an output that will not be there. No plan shows that while it is deferred.
    pub fn require_outputs(&self, execution: &Execution) -> Result<()> {
        for (used, outcome) in &self.uses {
            let has_mocks = execution
                .dependencies
                .iter()
                .any(|it| it.target == used.stack && it.mocks.as_ref().is_some_and(|it| it.are_deliberate));
            let will_have = outcome
                .as_ref()
                .and_then(Outcome::plan)
                .map(|plan| &plan.output_names)
                .or(used.declared.as_ref());
            if let Some(name) =
                will_have.and_then(|names| used.required.difference(names).next()).filter(|_| !has_mocks)
            {
                let message =
                    format!("this stack uses the output `{name}`, which {} will not have", used.stack);
                return Err(
                    Diagnostic::error(printable(&message)).help("add the output there, or stop using it")
                );
            }
        }
        Ok(())
    }

    /// `read_from` has the stacks whose planned outputs the plan got through `terraform_remote_state`.
    pub fn doubts(&self, reads: &Reads, read_from: &BTreeSet<RepoPath>) -> Vec<Doubt> {
        let doubt = |(used, outcome): &(&OutputUse, Option<Outcome>)| {
            let stack = used.stack.clone();
            let Some(planned) = outcome.as_ref().and_then(Outcome::planned) else {
                return used.takes_values().then_some(Doubt::Unseen(stack));
            };
            let may_read_parameter =
                !used.parameters.is_empty() || used.may_read_unseen && !reads.parameters.is_empty();
            let has_old_state = !read_from.contains(&stack)
                && reads.states.iter().any(|it| used.state_labels.contains(&it.label));
            match changed_use(used, &planned.summary) {
                _ if may_read_parameter && !planned.summary.parameter_actions.is_empty() => {
                    Some(Doubt::Parameter(stack))
                }
                Some(doubt) if has_old_state => Some(doubt),
                _ => {
                    let is_sure = planned.doubts.iter().all(|doubt| matches!(doubt, Doubt::Unseen(_)));
                    (used.takes_values() && !is_sure).then_some(Doubt::NotFinal(stack))
                }
            }
        };
        self.uses.iter().filter_map(doubt).collect()
    }

    /// `None` unless the run brings all that a failed plan lacks.
    pub fn explain(&self, report: &ErrorReport, checkout: &Path, stack: &RepoPath) -> Option<Obstacle> {
        let earlier = || self.uses.iter().filter(|(used, _)| !used.reads_back);
        let brought =
            |lack: &Lack| earlier().find_map(|(used, outcome)| brings(used, outcome.as_ref(), lack));
        let lacks = lacks_in(report, checkout, stack).filter(|lacks| !lacks.is_empty());
        if let Some(lacks) = lacks {
            return lacks.iter().map(brought).collect::<Option<Vec<_>>>()?.into_iter().next();
        }
        let builds = |(_, outcome): &&(&OutputUse, Option<Outcome>)| match outcome {
            Some(Outcome::Planned(planned)) => [Action::Create, Action::Replace, Action::Update]
                .iter()
                .any(|it| planned.summary.count(*it) > 0),
            other => other.is_some(),
        };
        let (used, _) = earlier().find(builds).filter(|_| report.has_only_failed_lookups())?;
        Some(Obstacle::Missing(Missing::Resource, used.stack.clone()))
    }
}

/// The doubt that an upstream plan casts on a plan that was made without it.
pub fn changed_use(used: &OutputUse, plan: &PlanSummary) -> Option<Doubt> {
    let output = plan.outputs.keys().find(|output| used.may_use(output));
    let has_parameter = !used.parameters.is_empty() && !plan.parameter_actions.is_empty();
    let stack = || used.stack.clone();
    output
        .map(|output| Doubt::OldOutput(stack(), output.clone()))
        .or(has_parameter.then(|| Doubt::Parameter(stack())))
}

/// Without an upstream stack's plan, its code has to tell.
fn brings(used: &OutputUse, outcome: Option<&Outcome>, lack: &Lack) -> Option<Obstacle> {
    let plan = outcome.and_then(Outcome::plan);
    let is_new = match outcome.and_then(Outcome::planned) {
        Some(planned) => {
            planned.offers.get(&used.stack).is_some_and(|offer| offer.is_new)
                && !planned.summary.output_names.is_empty()
        }
        None => true,
    };
    let missing = match lack {
        Lack::Output(name)
            if plan.is_none() && used.declared.as_ref().is_some_and(|it| it.contains(name)) =>
        {
            Missing::Output(name.clone())
        }
        Lack::OutputsOf(stack) if *stack == used.stack && plan.is_none() => Missing::FirstOutputs,
        Lack::State(label)
            if is_new && (used.state_labels.contains(label) || used.may_read_unseen && plan.is_some()) =>
        {
            Missing::FirstOutputs
        }
        Lack::Parameter(name)
            if (used.parameters.contains(name) || used.may_read_unseen)
                && plan.is_some_and(|it| it.parameter_actions.contains(&Action::Create)) =>
        {
            Missing::Parameter
        }
        _ => return None,
    };
    Some(Obstacle::Missing(missing, used.stack.clone()))
}
