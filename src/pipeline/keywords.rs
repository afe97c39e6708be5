//! Spells a job out in GitLab's keywords, with the user's own merged in.

use serde_json::{Value, json};

use super::files::*;
use super::hidden_jobs::{self, IMAGE_JOB, PROVIDERS_VARIABLE};
use super::jobs::{Job, JobKind, JobStart, Marker, Nested};
use super::spec::{job_name, verdicts_without_click};
use super::{Generator, helpers, nested, split};
use crate::diagnostic::Result;
use crate::digest::Digest;
use crate::gitlab::names::lock_key;
use crate::path::RepoPath;
use crate::run::{Consent, Intent};
use crate::schedule::{Mode, Scheduled, Target};
use crate::settings::yaml::REFERENCE;
use crate::settings::{Access, JobKeys};

/// A stack's jobs have these, for the user's own scripts.
pub const STACK_VARIABLES: [&str; 4] = ["STACK_PATH", "STACK_NAME", "STACK_GENERATE", "STACK_COMMIT"];

/// The pipeline that triggered a nested apply, and has its plan.
const ORIGIN_VARIABLE: &str = "TGPIPE_FROM";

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
pub fn merge(under: &mut JobKeys, over: &JobKeys) {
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
    pub(super) fn keywords(&self, job: &Job) -> Result<JobKeys> {
        let mut keywords = match &job.kind {
            JobKind::Stack(step, intent) => self.stack_keywords(step, *intent),
            JobKind::Marker(marker) => self.marker_keywords(marker),
            JobKind::Part(number) => self.trigger(&split::file_name(*number), Nested::Parts),
            JobKind::NestedApply(step) => {
                let mut keywords = self.trigger(&nested::file_name(step), Nested::Applies);
                let variables = keys! {VERDICT_VARIABLE: (format!("${RESULT_VARIABLE}")), ORIGIN_VARIABLE: "$CI_PIPELINE_ID"};
                keywords.extend(keys! {"variables": variables});
                keywords
            }
            other => self.keywords_for_no_stack(other),
        };
        if let Some((task, script)) = self.script(&job.kind)? {
            self.helpers.extend(&mut keywords, &hidden_jobs::name(task), &self.hidden_job(task))?;
            keywords.insert("script".into(), json!([script]));
        }
        if let JobKind::Stack(_, Intent::PlanToApply(Consent::IfEmpty | Consent::IfAsReviewed)) = job.kind {
            let theirs = keywords.get("artifacts").and_then(|artifacts| artifacts.pointer("/reports/dotenv"));
            let files =
                theirs.map_or(json!(VERDICT_FILE), |theirs| helpers::joined(theirs, &json!(VERDICT_FILE)));
            merge(&mut keywords, &keys! {"artifacts": {"reports": {"dotenv": files}}});
        }
        if !job.kind.is_trigger() {
            self.add_image(&mut keywords);
        }
        keywords.extend(start_keywords(job.start));
        if !matches!(job.start, JobStart::Manual | JobStart::ManualUnless(_)) {
            keywords.shift_remove("manual_confirmation");
        }
        if self.mode == Mode::Plan {
            keywords.entry("interruptible").or_insert(true.into());
        } else if let Some(flag) = keywords.get_mut("interruptible") {
            *flag = false.into();
        }
        Ok(keywords)
    }

    fn marker_keywords(&self, marker: &Marker) -> JobKeys {
        let mut keywords = self.settings.pipeline.job.clone();
        keywords.retain(|key, _| !KEYS_FOR_A_CHECKOUT.contains(&key.as_str()));
        let own = keys! {
            "variables": {"GIT_STRATEGY": "none"},
            "inherit": {"default": ["image", "tags"]},
            "script": [format!("echo '{}'", marker.message())],
        };
        merge(&mut keywords, &own);
        if matches!(marker, Marker::Join(_)) && self.has_report() {
            // The plans that it stands between need each other's results.
            keywords.extend(keys! {"artifacts": {"paths": [RESULTS_DIRECTORY], "access": "developer"}});
        }
        keywords
    }

    /// Such a job runs where plans do. The rest of `plan`, such as logging in, is for a stack.
    fn keywords_for_no_stack(&self, kind: &JobKind) -> JobKeys {
        let (mut keywords, pipeline) = (keys! {"extends": null}, &self.settings.pipeline);
        let mut place = pipeline.plan.clone();
        place.retain(|key, _| matches!(&**key, "image" | "tags"));
        [&pipeline.job, &place].into_iter().for_each(|over| merge(&mut keywords, over));
        // It deploys nothing, and leaves none of a stack's files.
        keywords.retain(|key, _| !matches!(&**key, "environment" | "artifacts" | "cache"));
        match kind {
            // Two pipelines of one merge request must not both find no note, or both find an old one.
            JobKind::Report(_) => {
                keywords.extend(keys! {"resource_group": "tgpipe-report-$CI_MERGE_REQUEST_IID"})
            }
            JobKind::DriftReport(_) if !self.settings.drift.fail => {
                keywords.extend(keys! {"allow_failure": {"exit_codes": [3]}})
            }
            _ => {}
        }
        keywords
    }

    fn stack_keywords(&self, scheduled: &Scheduled, intent: Intent) -> JobKeys {
        let (pipeline, path) = (&self.settings.pipeline, scheduled.step.path());
        let (key, writes) = (lock_key(path), matches!(intent, Intent::Apply(_) | Intent::Remediate(_)));
        let mut keywords =
            keys! {"extends": null, "variables": (self.stack_variables(scheduled)), "resource_group": key};
        if pipeline.environments {
            // `prepare` gets the environment's variables without recording a deployment. A job that changes
            // anything records one, so that a protected environment's approvals hold it.
            let environment =
                if writes { json!({"name": key}) } else { json!({"name": key, "action": "prepare"}) };
            keywords.insert("environment".into(), environment);
        }
        let access = if writes { Access::Writes } else { Access::Reads };
        self.settings.keywords_for(path, access).into_iter().for_each(|over| merge(&mut keywords, over));
        if self.mode == Mode::Plan && !pipeline.plan_environments {
            keywords.shift_remove("environment");
        }
        // On plans too: the first job to name an environment fixes its tier.
        let tier = self.settings.rules_for(path).filter_map(|rule| rule.tier).last();
        match (keywords.get_mut("environment"), tier) {
            (Some(name @ Value::String(_)), Some(tier)) => {
                *name = json!({"name": name, "deployment_tier": tier})
            }
            (Some(Value::Object(keys)), Some(tier)) if !keys.contains_key(REFERENCE) => {
                keys.extend(keys! {"deployment_tier": tier});
            }
            _ => {}
        }
        match intent {
            // A failed check stops no other.
            Intent::CheckDrift => keywords.extend(keys! {"allow_failure": true}),
            Intent::Apply(consent @ (Consent::IfEmpty | Consent::IfAsReviewed)) => {
                let plan = job_name(Intent::PlanToApply(consent), &scheduled.step);
                keywords.extend(keys! {"needs": [{"pipeline": format!("${ORIGIN_VARIABLE}"), "job": plan}]});
            }
            _ => {}
        }
        keywords
    }

    fn stack_variables(&self, Scheduled { step, stack, .. }: &Scheduled) -> JobKeys {
        let directory = stack.map(|id| self.project.stacks[id].config.directory());
        let lock_file =
            directory.and_then(|it| self.project.sources.index.text(&it.child(".terraform.lock.hcl")));
        let providers =
            lock_file.map_or("unlocked".into(), |text| Digest::of(text).shortened(16).to_string());
        let commit =
            if let Target::Removed { at, .. } = &step.target { at.to_string() } else { String::new() };
        let all = [
            ("STACK_PATH", step.path().to_string()),
            ("STACK_NAME", step.name.clone()),
            (
                "STACK_GENERATE",
                Vec::from_iter(step.preparation.generate.iter().map(RepoPath::to_string)).join("\n"),
            ),
            ("STACK_COMMIT", commit),
            (PROVIDERS_VARIABLE, providers),
        ];
        all.into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| (name.to_owned(), literal(&text)))
            .collect()
    }

    /// The parent pipeline's image, unless the settings or one of the user's hidden jobs give another. It is not
    /// a `default`, which GitLab refuses beside a helper's top-level `image`.
    fn add_image(&self, keywords: &mut JobKeys) {
        let Some(image) = self.parent_image().filter(|_| !keywords.contains_key("image")) else { return };
        match keywords.get_mut("extends") {
            Some(Value::Array(parents)) => parents.insert(0, IMAGE_JOB.into()),
            _ => _ = keywords.insert("image".into(), image.into()),
        }
    }

    /// Starts the nested pipeline in a file that another job has written, and takes on its status.
    fn trigger(&self, file: &str, nested: Nested) -> JobKeys {
        // Under `depend`, a pipeline that waits for a click counts as running, and its jobs as active.
        let strategy = if self.ci.is_at_least((18, 2)) { "mirror" } else { "depend" };
        keys! {
            "inherit": {"variables": false},
            "trigger": {
                "include": [{"artifact": format!("{PARTS_DIRECTORY}/{file}"), "job": nested.writer()}],
                "strategy": strategy,
                // What the parent's trigger job sets has to reach the jobs, as it does without nesting.
                "forward": {"pipeline_variables": true},
            },
        }
    }
}

fn start_keywords(start: JobStart) -> JobKeys {
    let is_covered = |consent: Consent| {
        let tests = verdicts_without_click(consent)
            .iter()
            .map(|verdict| format!("${VERDICT_VARIABLE} == \"{verdict}\""));
        Vec::from_iter(tests).join(" || ")
    };
    match start {
        JobStart::AfterSuccess => JobKeys::new(),
        // Without `allow_failure: false`, what follows a manual job runs even if that fails.
        JobStart::Manual => keys! {"when": "manual", "allow_failure": false},
        JobStart::ManualUnless(consent) => keys! {"rules": [
            {"if": is_covered(consent)},
            {"when": "manual", "allow_failure": false, "variables": {CLICKED_VARIABLE: "true"}},
        ]},
        JobStart::NeverIf(consent) => {
            keys! {"rules": [{"if": is_covered(consent), "when": "never"}, {"when": "on_success"}]}
        }
        JobStart::Always => keys! {"when": "always"},
    }
}
