//! What the upstream plans of a run mean for one stack's plan: whether it is provisional, or has to be deferred.

use std::collections::BTreeSet;
use std::path::Path;

use super::quoted;
use super::result::{PlanOutcome, PlanResult, PlanSummary};
use super::shortfall::{Lack, Shortfall};
use super::verdict::Evidence;
use crate::environment::Environment;
use crate::gitlab::Ci;
use crate::job::review::Action;
use crate::pipeline::briefing::{UPSTREAM_VARIABLE, UpstreamUse};

pub(super) const ON_MOCKS: &str = "rests on mock outputs";

/// The stacks of the run that one stack uses.
pub struct Upstream(Vec<UpstreamPlan>);

struct UpstreamPlan {
    used: UpstreamUse,
    /// `None` if it is deferred too, or the job was not given its result. Its code then has to tell.
    plan: Option<PlanSummary>,
    /// What it lacks, if it is deferred.
    lacks: BTreeSet<Lack>,
}

impl Upstream {
    pub fn read(environment: &Environment, results: &Path, ci: &Ci) -> Self {
        let uses: Option<Vec<UpstreamUse>> =
            environment.get(UPSTREAM_VARIABLE).and_then(|json| serde_json::from_str(json).ok());
        let with_result = |used: UpstreamUse| {
            let (plan, lacks) = match PlanResult::read(results, &used.stack, false, ci) {
                Evidence::Result(result) => match result.outcome {
                    PlanOutcome::Deferred(shortfall) => (None, shortfall.lacks),
                    _ => (result.changes, BTreeSet::new()),
                },
                _ => Default::default(),
            };
            UpstreamPlan { used, plan, lacks }
        };
        Self(uses.into_iter().flatten().map(with_result).collect())
    }

    /// Completes "it ...", for a plan that was made. The report, which has every result, may find more.
    pub fn doubt(&self, on_mocks: bool) -> Option<String> {
        let changed = self.0.iter().find_map(|it| what_changes(&it.used, it.plan.as_ref()?, &it.used.stack));
        changed.or_else(|| on_mocks.then(|| ON_MOCKS.to_owned()))
    }

    /// `None` unless the run brings all that a failed plan lacks, and the stack asks for nothing that will never come.
    pub fn would_bring(&self, lacks: BTreeSet<Lack>) -> Option<Shortfall> {
        if self.0.iter().any(UpstreamPlan::is_asked_in_vain) {
            return None;
        }
        let earlier = || self.0.iter().filter(|upstream| !upstream.used.reads_back);
        let needs = lacks.iter().map(|lack| earlier().find_map(|upstream| upstream.brings(lack)));
        let needs = needs.collect::<Option<Vec<_>>>()?.into_iter().next()?;
        Some(Shortfall { needs, lacks })
    }
}

impl UpstreamPlan {
    fn is_asked_in_vain(&self) -> bool {
        let will_have = self.plan.as_ref().map_or(&self.used.declared, |plan| &plan.outputs);
        // Code that cannot be seen declares nothing that is known.
        (self.plan.is_some() || self.used.declares_any) && !self.used.required.is_subset(will_have)
    }

    /// Completes "it needs ...".
    fn brings(&self, lack: &Lack) -> Option<String> {
        let Self { used, plan, lacks } = self;
        let creates = |name: &String| {
            plan.as_ref().map_or(used.declared.contains(name), |plan| {
                plan.changed_outputs.get(name) == Some(&Action::Create)
            })
        };
        let is_new = plan
            .as_ref()
            .map_or(used.declares_any, |plan| !plan.outputs.is_empty() && plan.outputs.iter().all(creates));
        let creates_parameter =
            plan.as_ref().is_some_and(|plan| plan.parameter_actions.contains(&Action::Create));
        let what = match lack {
            Lack::Output(name) if used.may_use(name) && creates(name) => {
                format!("the new output {}", quoted(name))
            }
            Lack::OutputsOf(stack) if *stack == used.stack && is_new => "the first outputs".into(),
            Lack::State(label) if used.state_labels.contains(label) && is_new => "the first outputs".into(),
            Lack::Parameter(name) if used.parameters.contains(name) && creates_parameter => {
                "a new parameter".into()
            }
            // To fetch a stack's outputs, Terragrunt evaluates its configuration, and fails as that stack did.
            _ if lacks.contains(lack) => "the deferred plan".into(),
            _ => return None,
        };
        Some(format!("{what} of {}", quoted(&used.stack)))
    }
}

/// Completes "it ...", if an upstream plan changes something that a stack uses.
pub(super) fn what_changes(used: &UpstreamUse, plan: &PlanSummary, name: &str) -> Option<String> {
    let output = plan.changed_outputs.keys().find(|output| used.may_use(output));
    let has_parameter = !used.parameters.is_empty() && !plan.parameter_actions.is_empty();
    let what = output
        .map(|output| format!("the output {}", quoted(output)))
        .or(has_parameter.then(|| "a parameter".into()))?;
    Some(format!("uses {what} of {}, which this run changes", quoted(name)))
}
