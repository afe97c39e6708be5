//! Spells a job out in GitLab's keywords, with the user's own merged in.

use serde_json::{Value, json};

use super::briefing::*;
use super::jobs::{Job, JobKind, JobStart, Marker, StackWork};
use super::runner::{PROVIDERS_VARIABLE, providers_key, short_hash};
use super::steps::{Pass, Step};
use super::{Assembly, Generator, Mode, nested, split};
use crate::diagnostic::Result;
use crate::gitlab::names::lock_key;
use crate::path::RepoPath;
use crate::settings::yaml::REFERENCE;
use crate::settings::{Access, JobKeys, Runner};

pub const STACK_VARIABLES: [&str; 4] = ["STACK_PATH", "STACK_NAME", "STACK_GENERATE", "STACK_COMMIT"];

/// The pipeline that triggered a nested apply, and has its plan.
const ORIGIN_VARIABLE: &str = "TGPIPE_FROM";

/// With a variable of 128 KiB, Linux starts no program. A plan without its own is only never deferred.
const MAX_VARIABLE_BYTES: usize = 100_000;

const KEYS_FOR_A_CHECKOUT: [&str; 6] =
    ["extends", "before_script", "after_script", "artifacts", "cache", "environment"];

/// A map of keywords, written as `json!` takes it.
macro_rules! keys {
    ($($key:tt: $value:tt),* $(,)?) => {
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
    let is_map = |keys: &JobKeys| !keys.contains_key(REFERENCE);
    for (key, value) in over {
        match (under.get_mut(key), value) {
            (Some(Value::Object(under)), Value::Object(over)) if is_map(under) && is_map(over) => {
                merge(under, over)
            }
            _ => _ = under.insert(key.clone(), value.clone()),
        }
    }
}

impl Generator<'_> {
    /// All but its stage and the jobs of its own pipeline that it needs.
    pub(super) fn keywords(&self, job: &Job, assembly: &Assembly) -> Result<JobKeys> {
        let mut keywords = match &job.kind {
            JobKind::Stack(step, work) => self.stack_keywords(step, *work, assembly),
            JobKind::DriftReport { expected } => {
                let mut own =
                    keys! {"variables": {"TGPIPE_DRIFT_EXPECTED": expected.to_string()}, "when": "always"};
                if !self.settings.drift.fail {
                    own.extend(keys! {"allow_failure": {"exit_codes": [3]}});
                }
                self.extending(Task::DriftReport, None, own, assembly)
            }
            JobKind::Report(steps) => {
                let script =
                    Task::Report.command_reading(&super::packed_json(&self.briefing(steps, assembly))?);
                // Two pipelines of one merge request must not both find no note, or both find an old one.
                let own = keys! {"script": [script], "resource_group": "tgpipe-report-$CI_MERGE_REQUEST_IID"};
                self.extending(Task::Report, None, own, assembly)
            }
            JobKind::Marker(marker) => {
                let mut keywords = self.without_checkout(&[format!("echo '{}'", marker.message())]);
                if matches!(marker, Marker::Join(_)) && self.has_report() {
                    // The plans that it stands between need each other's results.
                    keywords
                        .extend(keys! {"artifacts": {"paths": [RESULTS_DIRECTORY], "access": "developer"}});
                }
                keywords
            }
            JobKind::WriteParts(script) | JobKind::WriteApplies(script) => {
                match self.settings.pipeline.runner {
                    Runner::Tgpipe => {
                        self.extending(Task::WritePipelines, None, keys! {"script": script}, assembly)
                    }
                    Runner::Shell => {
                        let mut keywords = self.without_checkout(script);
                        keywords.extend(
                            keys! {"artifacts": {"paths": [PARTS_DIRECTORY], "expire_in": "30 days"}},
                        );
                        keywords
                    }
                }
            }
            JobKind::Part(number) => trigger(&split::file_name(*number), &JobKind::WriteParts(Vec::new())),
            JobKind::NestedApply(step) => {
                let mut keywords = trigger(&nested::file_name(step), &JobKind::WriteApplies(Vec::new()));
                let variables = keys! {VERDICT_VARIABLE: (format!("${RESULT_VARIABLE}")), ORIGIN_VARIABLE: "$CI_PIPELINE_ID"};
                keywords.extend(keys! {"variables": variables});
                keywords
            }
        };
        match job.start {
            JobStart::AfterSuccess => {}
            // Without `allow_failure: false`, what follows a manual job runs even if that fails.
            JobStart::Manual => keywords.extend(keys! {"when": "manual", "allow_failure": false}),
            JobStart::ManualUnlessEmpty => keywords.extend(keys! {"rules": [
                {"if": format!("${VERDICT_VARIABLE} == \"{EMPTY_VERDICT}\"")},
                {"when": "manual", "allow_failure": false, "variables": {CLICKED_VARIABLE: "true"}},
            ]}),
            JobStart::Always => keywords.extend(keys! {"when": "always"}),
        }
        if !matches!(job.start, JobStart::Manual | JobStart::ManualUnlessEmpty) {
            keywords.shift_remove("manual_confirmation");
        }
        if self.mode == Mode::Plan {
            keywords.entry("interruptible").or_insert(true.into());
        } else if let Some(flag) = keywords.get_mut("interruptible") {
            *flag = false.into();
        }
        Ok(keywords)
    }

    fn without_checkout(&self, script: &[String]) -> JobKeys {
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

    /// A job that extends the hidden one for its task, with the user's keywords for `stack` merged in.
    fn extending(
        &self,
        task: Task,
        stack: Option<(&RepoPath, Access)>,
        own: JobKeys,
        assembly: &Assembly,
    ) -> JobKeys {
        let mut keywords = keys! {"extends": null};
        keywords.extend(own);
        let pipeline = &self.settings.pipeline;
        match stack {
            Some((stack, access)) => {
                self.settings
                    .keywords_for(stack, access)
                    .into_iter()
                    .for_each(|over| merge(&mut keywords, over));
            }
            // It runs where plans do. The rest of `plan`, such as logging in, is for a stack.
            None => {
                let mut place = pipeline.plan.clone();
                place.retain(|key, _| matches!(&**key, "image" | "tags"));
                [&pipeline.job, &place].into_iter().for_each(|over| merge(&mut keywords, over));
            }
        }
        if matches!(task, Task::Report | Task::WritePipelines) {
            // They are about no stack, so they deploy nothing and leave none of a stack's files.
            keywords.retain(|key, _| !matches!(&**key, "environment" | "artifacts" | "cache"));
        }
        assembly.templates.extend(task, &mut keywords);
        keywords
    }

    fn stack_keywords(&self, step: &Step, work: StackWork, assembly: &Assembly) -> JobKeys {
        let (pipeline, key) = (&self.settings.pipeline, lock_key(&step.stack));
        let mut own = keys! {"variables": (self.stack_variables(step)), "resource_group": key};
        if pipeline.environments {
            // `prepare` gets the environment's variables without recording a deployment.
            let environment = match work.applies() && step.is_final {
                true => json!({"name": key}),
                false => json!({"name": key, "action": "prepare"}),
            };
            own.insert("environment".into(), environment);
        }
        let mut keywords =
            self.extending(work.task(step.pass), Some((&step.stack, work.access())), own, assembly);
        if self.mode == Mode::Plan && !pipeline.plan_environments {
            keywords.shift_remove("environment");
        }
        // On plans too: the first job to name an environment fixes its tier.
        let tier = self.settings.rules_for(&step.stack).filter_map(|rule| rule.tier).last();
        match (keywords.get_mut("environment"), tier) {
            (Some(name @ Value::String(_)), Some(tier)) => {
                *name = json!({"name": name, "deployment_tier": tier})
            }
            (Some(Value::Object(keys)), Some(tier)) if !keys.contains_key(REFERENCE) => {
                keys.extend(keys! {"deployment_tier": tier});
            }
            _ => {}
        }
        let more = match work {
            // A failed check stops no other.
            StackWork::CheckDrift => keys! {"allow_failure": true},
            StackWork::Remediate { is_unread: true } => keys! {"variables": {"TGPIPE_REMEDIATE": "auto"}},
            StackWork::Plan { gives_verdict: true } => {
                let theirs =
                    keywords.get("artifacts").and_then(|artifacts| artifacts.pointer("/reports/dotenv"));
                let files = theirs.map_or(json!(VERDICT_FILE), |theirs| {
                    super::templates::joined(theirs, &json!(VERDICT_FILE))
                });
                keys! {"artifacts": {"reports": {"dotenv": files}}}
            }
            StackWork::ApplyIfApproved => {
                let plan = JobKind::Stack(step, StackWork::Plan { gives_verdict: true }).name();
                keys! {"needs": [{"pipeline": format!("${ORIGIN_VARIABLE}"), "job": plan}]}
            }
            _ => JobKeys::new(),
        };
        merge(&mut keywords, &more);
        keywords
    }

    fn stack_variables(&self, step: &Step) -> JobKeys {
        let mut variables =
            keys! {"STACK_PATH": (literal(&step.stack.to_string())), "STACK_NAME": (step.name)};
        let generate = Vec::from_iter(step.preparation.generate.iter().map(RepoPath::to_string));
        let experiments =
            Vec::from_iter(step.preparation.experiments.iter().map(|experiment| experiment.name()));
        let upstream = step.reported.iter().map(|reported| &reported.upstream).find(|uses| !uses.is_empty());
        let upstream = upstream.map(|uses| json!(uses).to_string());
        let providers = (self.settings.pipeline.runner == Runner::Tgpipe).then(|| {
            let directory = step.id.map(|id| self.project.stacks[id].config.directory());
            let lock_file =
                directory.and_then(|it| self.project.sources.index.text(&it.child(".terraform.lock.hcl")));
            providers_key(lock_file.as_deref())
        });
        let optional = [
            ("STACK_GENERATE", generate.join("\n")),
            ("STACK_COMMIT", step.commit.as_ref().map(ToString::to_string).unwrap_or_default()),
            (EXPERIMENTS_VARIABLE, experiments.join(",")),
            (PROVIDERS_VARIABLE, providers.unwrap_or_default()),
            (UPSTREAM_VARIABLE, upstream.filter(|json| json.len() <= MAX_VARIABLE_BYTES).unwrap_or_default()),
        ];
        let set = optional.into_iter().filter(|(_, text)| !text.is_empty());
        variables.extend(set.map(|(name, text)| (name.to_owned(), literal(&text))));
        variables
    }

    fn briefing(&self, steps: &[Step], assembly: &Assembly) -> ReportBriefing {
        let generating_job = self.ci.job_name.as_deref().unwrap_or_default();
        ReportBriefing {
            note_key: short_hash(&format!("{}\n{generating_job}", self.settings.directory)),
            run: self.ci.pipeline_id,
            total: assembly.steps.len(),
            stacks: steps.iter().filter_map(|step| step.reported.clone()).collect(),
        }
    }
}

impl StackWork {
    fn applies(self) -> bool {
        matches!(self, Self::Apply | Self::PlanAndApply | Self::ApplyIfApproved)
    }

    fn access(self) -> Access {
        if matches!(self, Self::Plan { .. } | Self::CheckDrift) { Access::Reads } else { Access::Writes }
    }

    fn task(self, pass: Pass) -> Task {
        match self {
            Self::Plan { .. } if pass == Pass::Removal => Task::PlanDestroy,
            Self::Plan { .. } => Task::Plan,
            Self::Apply if pass == Pass::Removal => Task::Destroy,
            Self::Apply => Task::Apply,
            Self::PlanAndApply => Task::PlanAndApply,
            Self::ApplyIfApproved => Task::ApplyIfApproved,
            Self::CheckDrift => Task::Drift,
            Self::Remediate { .. } => Task::Remediate,
        }
    }
}

/// Starts the nested pipeline in a file that another job has written, and takes on its status.
fn trigger(file: &str, writer: &JobKind) -> JobKeys {
    keys! {
        "inherit": {"variables": false},
        "trigger": {
            "include": [{"artifact": format!("{PARTS_DIRECTORY}/{file}"), "job": writer.name()}],
            "strategy": "depend",
            // What the parent's trigger job sets has to reach the jobs, as it does without nesting.
            "forward": {"pipeline_variables": true},
        },
    }
}
