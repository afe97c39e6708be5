//! Spells a job out in GitLab's keywords, with the user's own merged in.

use serde_json::{Value, json};

use super::Generator;
use super::jobs::{Job, JobKind, JobStart, StackWork};
use super::split::{PARTS_DIRECTORY, part_file, unpacking_script};
use super::steps::{Pass, Step};
use crate::gitlab::names::lock_key;
use crate::path::RepoPath;
use crate::settings::JobKeys;

pub const STACK_VARIABLES: [&str; 4] = ["STACK_PATH", "STACK_NAME", "STACK_GENERATE", "STACK_COMMIT"];

const KEYS_FOR_A_CHECKOUT: [&str; 6] =
    ["extends", "before_script", "after_script", "artifacts", "cache", "environment"];

/// A map of keywords, written as `json!` takes it.
macro_rules! keys {
    ($($key:literal: $value:tt),* $(,)?) => {
        crate::settings::JobKeys::from_iter([$(($key.to_owned(), serde_json::json!($value))),*])
    };
}
pub(super) use keys;

/// A variable's value that GitLab leaves as it is.
pub fn literal(text: &str) -> Value {
    if text.contains(['$', '%']) { json!({"value": text, "expand": false}) } else { text.into() }
}

/// Merges as `extends` does: maps by key, and anything else replaced.
fn merge(under: &mut JobKeys, over: &JobKeys) {
    for (key, value) in over {
        match (under.get_mut(key), value) {
            (Some(Value::Object(under)), Value::Object(over)) => merge(under, over),
            _ => _ = under.insert(key.clone(), value.clone()),
        }
    }
}

impl Generator<'_> {
    /// All but its stage and its needs.
    pub(super) fn keywords(&self, job: &Job) -> JobKeys {
        let mut keywords = match &job.kind {
            JobKind::Stack(step, work) => self.stack_keywords(step, *work),
            JobKind::DriftReport { expected } => {
                let own = keys! {
                    "variables": {"TGPIPE_DRIFT_EXPECTED": expected.to_string()},
                    "when": "always",
                    "allow_failure": {"exit_codes": [3]},
                };
                self.templated("drift-report", None, own)
            }
            JobKind::Marker(marker) => self.without_checkout(vec![format!("echo '{}'", marker.message())]),
            JobKind::WriteParts(parts) => {
                let mut keywords = self.without_checkout(unpacking_script(parts));
                keywords.extend(keys! {"artifacts": {"paths": [PARTS_DIRECTORY], "expire_in": "30 days"}});
                keywords
            }
            JobKind::Part(number) => keys! {
                "inherit": {"variables": false},
                "trigger": {
                    "include": [{"artifact": part_file(*number), "job": "write-parts"}],
                    "strategy": "depend",
                    // What the parent's trigger job sets has to reach the jobs, as it does without a split.
                    "forward": {"pipeline_variables": true},
                },
            },
        };
        match job.start {
            JobStart::AfterSuccess => {}
            // Without `allow_failure: false`, what follows a manual job runs even if that fails.
            JobStart::Manual => keywords.extend(keys! {"when": "manual", "allow_failure": false}),
            JobStart::Always => keywords.extend(keys! {"when": "always"}),
        }
        if job.start != JobStart::Manual {
            keywords.shift_remove("manual_confirmation");
        }
        keywords
    }

    fn without_checkout(&self, script: Vec<String>) -> JobKeys {
        let mut keywords = self.settings.pipeline.job.clone();
        keywords.retain(|key, _| !KEYS_FOR_A_CHECKOUT.contains(&key.as_str()));
        let own = keys! {
            "variables": {"GIT_STRATEGY": "none"},
            "inherit": {"default": ["image", "tags"]},
            "script": script,
        };
        merge(&mut keywords, &own);
        keywords
    }

    /// A job that extends `.terragrunt-TEMPLATE`, with the user's keywords for `stack` merged in.
    fn templated(&self, template: &str, stack: Option<&RepoPath>, own: JobKeys) -> JobKeys {
        let mut extends = vec![Value::from(format!(".terragrunt-{template}"))];
        if template == "plan" && self.settings.review.is_some() && self.settings.pipeline.include.is_empty() {
            extends.push(".terragrunt-review".into());
        }
        let mut merged = keys! {"extends": null};
        merged.extend(own);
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

    fn stack_keywords(&self, step: &Step, work: StackWork) -> JobKeys {
        let mut variables =
            keys! {"STACK_PATH": (literal(&step.stack.to_string())), "STACK_NAME": (step.name)};
        if !step.preparation.generate.is_empty() {
            let directories: Vec<_> = step.preparation.generate.iter().map(RepoPath::to_string).collect();
            variables.insert("STACK_GENERATE".into(), literal(&directories.join("\n")));
        }
        variables.extend(step.commit.iter().map(|commit| ("STACK_COMMIT".into(), commit.to_string().into())));
        let key = lock_key(&step.stack);
        let mut own = keys! {"variables": variables, "resource_group": key};
        if self.settings.pipeline.environments {
            // `prepare` gets the environment's variables without recording a deployment.
            let records = work == StackWork::Apply && step.is_final;
            let environment =
                if records { json!({"name": key}) } else { json!({"name": key, "action": "prepare"}) };
            own.insert("environment".into(), environment);
        }
        // The second pass does what the first does.
        let template = work.action(if step.pass == Pass::Second { Pass::First } else { step.pass });
        let mut keywords = self.templated(template, Some(&step.stack), own);
        match work {
            // A failed check stops no other.
            StackWork::CheckDrift => keywords.extend(keys! {"allow_failure": true}),
            StackWork::Remediate { is_unread: true } => {
                merge(&mut keywords, &keys! {"variables": {"TGPIPE_REMEDIATE": "auto"}});
            }
            _ => {}
        }
        keywords
    }
}
