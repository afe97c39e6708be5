//! Turns steps into GitLab jobs.

use serde_json::{Value, json};

use super::steps::{Pass, Step};
use super::{Generator, Mode};
use crate::gitlab::names::lock_key;
use crate::path::RepoPath;
use crate::settings::{Approval, JobKeys};

pub const STACK_VARIABLES: [&str; 4] = ["STACK_PATH", "STACK_NAME", "STACK_GENERATE", "STACK_COMMIT"];

const KEYS_FOR_A_CHECKOUT: [&str; 6] =
    ["extends", "before_script", "after_script", "artifacts", "cache", "environment"];

/// Stages sort by their first field.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stage(pub (Pass, usize), pub String);

pub struct Job {
    pub name: String,
    pub stage: Stage,
    /// Earlier jobs, by index. `None` waits for all earlier stages and takes all their artifacts.
    pub needs: Option<Vec<usize>>,
    /// The one job whose artifacts it takes.
    pub takes_from: Option<usize>,
    pub keys: JobKeys,
}

/// Where the one approval of `approval: once` stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Gate {
    Here,
    /// In the pipeline that triggers this part.
    Above,
}

pub fn keys(object: Value) -> JobKeys {
    if let Value::Object(keys) = object { keys } else { JobKeys::new() }
}

/// A variable's value that GitLab leaves as it is.
pub fn literal(text: &str) -> Value {
    if text.contains(['$', '%']) { json!({"value": text, "expand": false}) } else { text.into() }
}

/// Merges as `extends` does: maps by key, and anything else replaced.
pub fn merge(under: &mut JobKeys, over: &JobKeys) {
    for (key, value) in over {
        match (under.get_mut(key), value) {
            (Some(Value::Object(under)), Value::Object(over)) => merge(under, over),
            _ => _ = under.insert(key.clone(), value.clone()),
        }
    }
}

impl Job {
    pub fn make_manual(&mut self) {
        // Without `allow_failure: false`, what follows a manual job runs even if that fails.
        self.keys.extend(keys(json!({"when": "manual", "allow_failure": false})));
    }
}

impl Generator<'_> {
    /// The jobs of consecutive steps. Those before them are done by the time these start.
    pub(super) fn jobs(&self, steps: &[Step], gate: Gate) -> Vec<Job> {
        let Some(first) = steps.first() else {
            let stage = Stage((Pass::First, 0), "layer-0".into());
            return vec![self.plain_job("no-changes", stage, Vec::new(), "No stack is affected.")];
        };
        if self.mode == Mode::Drift {
            return self.drift_jobs(steps, self.settings.drift.remediate, gate);
        }
        let is_ordered = self.mode == Mode::Apply || self.settings.pipeline.ordered_plans;
        let (mut jobs, mut last_jobs, mut gated, mut first_plans) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for step in steps {
            let (plan, apply, template) = match step.pass {
                Pass::First => ("plan", "apply", ["plan", "apply"]),
                Pass::Second => ("replan", "reapply", ["plan", "apply"]),
                Pass::Removal => ("plan-destroy", "destroy", ["plan-destroy", "destroy"]),
            };
            let mut plan = self.stack_job(step, plan, template[0], false);
            let earlier = step
                .after
                .iter()
                .filter_map(|before| before.checked_sub(first.number))
                .filter(|_| is_ordered);
            plan.needs = Some(earlier.map(|before| last_jobs[before]).collect());
            first_plans
                .extend(jobs.first().is_none_or(|job: &Job| job.stage == plan.stage).then_some(jobs.len()));
            jobs.push(plan);
            if self.mode == Mode::Apply {
                let mut apply = self.stack_job(step, apply, template[1], step.is_final);
                apply.takes_from = Some(jobs.len() - 1);
                match (step.pass, self.approval(&step.stack)) {
                    (Pass::Removal, _) | (_, Approval::Each) => apply.make_manual(),
                    (_, Approval::Once) => gated.push(jobs.len()),
                    (_, Approval::None) => {}
                }
                jobs.push(apply);
            }
            last_jobs.push(jobs.len() - 1);
        }
        if gate == Gate::Here && !gated.is_empty() {
            // It waits for the plans that can be made before any apply, so that there is something to approve.
            let approve = self.gate(jobs[0].stage.clone(), first_plans);
            let index = jobs.len();
            gated.into_iter().for_each(|apply| jobs[apply].needs = Some(vec![index]));
            jobs.push(approve);
        }
        jobs
    }

    pub(super) fn approval(&self, stack: &RepoPath) -> Approval {
        self.settings
            .rules_for(stack)
            .filter_map(|rule| rule.approval)
            .last()
            .unwrap_or(self.settings.pipeline.approval)
    }

    pub(super) fn gate(&self, stage: Stage, needs: Vec<usize>) -> Job {
        let mut gate = self.plain_job("approve", stage, needs, "Approved.");
        gate.make_manual();
        gate
    }

    /// A job that only orders others. It has no checkout, so it does not take the keywords that need one.
    pub(super) fn plain_job(&self, name: &str, stage: Stage, needs: Vec<usize>, message: &str) -> Job {
        let mut merged = self.settings.pipeline.job.clone();
        merged.retain(|key, _| !KEYS_FOR_A_CHECKOUT.contains(&key.as_str()));
        let own = json!({
            "variables": {"GIT_STRATEGY": "none"},
            "inherit": {"default": ["image", "tags"]},
            "script": [format!("echo '{message}'")],
        });
        merge(&mut merged, &keys(own));
        Job { name: name.to_owned(), stage, needs: Some(needs), takes_from: None, keys: merged }
    }

    /// A job that extends `.terragrunt-TEMPLATE`, with the user's keywords for `stack` merged in.
    pub(super) fn templated(&self, template: &str, stack: Option<&RepoPath>, own: JobKeys) -> JobKeys {
        let mut extends = vec![Value::from(format!(".terragrunt-{template}"))];
        if template == "plan" && self.settings.review.is_some() && self.settings.pipeline.include.is_empty() {
            extends.push(".terragrunt-review".into());
        }
        let mut merged = keys(json!({"extends": null}));
        merge(&mut merged, &own);
        let rules = stack.into_iter().flat_map(|stack| self.settings.rules_for(stack)).map(|rule| &rule.job);
        [&self.settings.pipeline.job].into_iter().chain(rules).for_each(|over| merge(&mut merged, over));
        match merged["extends"].take() {
            Value::Null => {}
            Value::Array(more) => extends.extend(more),
            one => extends.push(one),
        }
        merged["extends"] = if extends.len() == 1 { extends.remove(0) } else { extends.into() };
        merged
    }

    pub(super) fn stack_job(&self, step: &Step, action: &str, template: &str, records: bool) -> Job {
        let mut variables =
            keys(json!({"STACK_PATH": literal(&step.stack.to_string()), "STACK_NAME": step.name}));
        if !step.preparation.generate.is_empty() {
            let directories: Vec<_> = step.preparation.generate.iter().map(RepoPath::to_string).collect();
            variables.insert("STACK_GENERATE".into(), literal(&directories.join("\n")));
        }
        variables.extend(step.commit.iter().map(|commit| ("STACK_COMMIT".into(), commit.to_string().into())));
        let key = lock_key(&step.stack);
        let mut own = keys(json!({"variables": variables, "resource_group": key}));
        if self.settings.pipeline.environments {
            // `prepare` gets the environment's variables without recording a deployment.
            let environment =
                if records { json!({"name": key}) } else { json!({"name": key, "action": "prepare"}) };
            own.insert("environment".into(), environment);
        }
        let prefix = match step.pass {
            Pass::First => "layer",
            Pass::Second => "settle",
            Pass::Removal => "destroy",
        };
        Job {
            name: format!("{action}:{}", step.name),
            stage: Stage((step.pass, step.layer), format!("{prefix}-{}", step.layer)),
            needs: Some(Vec::new()),
            takes_from: None,
            keys: self.templated(template, Some(&step.stack), own),
        }
    }
}
