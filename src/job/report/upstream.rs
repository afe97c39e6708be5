//! What the upstream plans of a run mean for one stack's plan: whether it is provisional, or has to be deferred.

use std::path::Path;

use regex::Regex;

use super::quoted;
use super::result::{PlanOutcome, PlanResult, PlanSummary};
use super::verdict::Evidence;
use crate::environment::Environment;
use crate::gitlab::Ci;
use crate::job::review::Action;
use crate::path::RepoPath;
use crate::pipeline::briefing::{UPSTREAM_VARIABLE, UpstreamUse};

pub(super) const ON_MOCKS: &str = "rests on mock outputs";
/// The errors that a missing output or state gives, in Terragrunt and in the engines.
const SYMPTOMS: [&str; 6] = [
    "Unsupported attribute",
    "Invalid index",
    "Unknown variable",
    "Unsuitable value type",
    "Unable to find remote state",
    "Unable to read remote state",
];
const NO_PARAMETER: &str = "reading SSM Parameter";

/// What a stack uses, each with the result of that plan if the job was given it.
pub struct Upstream(Vec<(UpstreamUse, Option<PlanSummary>)>);

impl Upstream {
    pub fn read(environment: &Environment, results: &Path, ci: &Ci) -> Self {
        let uses: Vec<UpstreamUse> = environment
            .get(UPSTREAM_VARIABLE)
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        let with_plan = |used: UpstreamUse| match PlanResult::read(results, &used.stack, false, ci) {
            Evidence::Result(result) if matches!(result.outcome, PlanOutcome::Made { .. }) => {
                (used, result.changes)
            }
            _ => (used, None),
        };
        Self(uses.into_iter().map(with_plan).collect())
    }

    /// Completes "it ...", for a plan that was made. The report, which has every result, may find more.
    pub fn doubt(&self, on_mocks: bool) -> Option<String> {
        let changed = self.0.iter().find_map(|(used, plan)| what_changes(used, plan.as_ref()?, &used.stack));
        changed.or_else(|| on_mocks.then(|| ON_MOCKS.to_owned()))
    }

    /// What a failed plan lacks, if the run's upstream plans bring all of it. Completes "it needs ...".
    ///
    /// The output only says what is missing. That it will come, and that nothing else is misspelt, is taken
    /// from the upstream plans; or from their code, where a plan is deferred too or is not at hand.
    pub fn would_bring(&self, output: &str, stack: &RepoPath) -> Option<String> {
        let all = |pattern: &str| {
            let found = Regex::new(pattern)
                .ok()?
                .captures_iter(output)
                .map(|found| found[1].trim().to_owned())
                .collect();
            Some::<Vec<_>>(found)
        };
        // Source excerpts may hold the word too, but not after the margin alone.
        let errors = all(r"(?m)(?:^|[│:] |ERROR +)Error: (.*)$")?;
        let is_symptom = |title: &String| {
            SYMPTOMS.iter().chain([&NO_PARAMETER]).any(|symptom| title.contains(symptom))
                || title.contains("terraform_remote_state.")
        };
        let is_misspelt = |(used, plan): &(UpstreamUse, Option<PlanSummary>)| {
            let will_have = plan.as_ref().map_or(&used.declared, |plan| &plan.outputs);
            // Code that cannot be seen declares nothing that is known.
            (plan.is_some() || !will_have.is_empty()) && !used.required.is_subset(will_have)
        };
        if !errors.iter().all(is_symptom) || self.0.iter().any(is_misspelt) {
            return None;
        }
        let mut needs = Vec::new();
        for config in all(
            r"(?m)(?:^\* |outputs: |ERROR +|msg=)([^\n:]*)/terragrunt\.hcl(?:\.json)? is a dependency of",
        )? {
            let is_named = |used: &UpstreamUse| {
                config.ends_with(&format!("/{}", used.stack))
                    || stack.join(&config).is_some_and(|path| path.to_string() == used.stack)
            };
            needs.push(self.first_outputs(is_named)?);
        }
        let lacks_all = !needs.is_empty();
        let named = all(r#"does not have an attribute named[^"]{0,200}"([^"\n]+)""#)?;
        for name in named.iter().filter(|name| !(lacks_all && *name == "outputs")) {
            needs.push(self.new_output(name)?);
        }
        if errors.iter().any(|title| title.contains("Unable to find remote state")) {
            needs.push(self.first_outputs(|_| true)?);
        }
        for title in errors.iter().filter(|title| title.contains(NO_PARAMETER)) {
            needs.push(self.new_parameter(title)?);
        }
        // `outputs["name"]` fails without saying the name.
        if needs.is_empty() && errors.iter().any(|title| title == "Invalid index") {
            let indexed = all(r#"outputs\["([^"\n]+)"\]"#)?;
            needs.extend(indexed.iter().find_map(|name| self.new_output(name)));
        }
        needs.into_iter().next()
    }

    fn earlier(&self) -> impl Iterator<Item = &(UpstreamUse, Option<PlanSummary>)> {
        self.0.iter().filter(|(used, _)| !used.reads_back)
    }

    fn new_output(&self, name: &str) -> Option<String> {
        let (used, _) =
            self.earlier().filter(|(used, _)| used.may_use(name)).find(|(used, plan)| match plan {
                Some(plan) => plan.changed_outputs.get(name) == Some(&Action::Create),
                None => used.declared.contains(name),
            })?;
        Some(format!("the new output {} of {}", quoted(name), quoted(&used.stack)))
    }

    fn first_outputs(&self, is_meant: impl Fn(&UpstreamUse) -> bool) -> Option<String> {
        let (used, _) =
            self.earlier().filter(|(used, _)| is_meant(used)).find(|(used, plan)| match plan {
                Some(plan) => {
                    !plan.outputs.is_empty()
                        && plan
                            .outputs
                            .iter()
                            .all(|name| plan.changed_outputs.get(name) == Some(&Action::Create))
                }
                None => !used.declared.is_empty(),
            })?;
        Some(format!("the first outputs of {}", quoted(&used.stack)))
    }

    fn new_parameter(&self, title: &str) -> Option<String> {
        let (used, _) = self.earlier().find(|(used, plan)| {
            used.parameters.iter().any(|name| !name.is_empty() && title.contains(&format!("{name})")))
                && plan.as_ref().is_some_and(|plan| plan.parameter_actions.contains(&Action::Create))
        })?;
        Some(format!("a new parameter of {}", quoted(&used.stack)))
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
