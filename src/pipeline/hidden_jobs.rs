//! The hidden jobs that generated jobs extend: for each kind of work, the files that it leaves and its cache.

use serde_json::{Value, json};

use super::Generator;
use super::files::*;
use super::keywords::keys;
use crate::schedule::Mode;
use crate::settings::JobKeys;

/// Names the lock file of a job's stack, so that stacks with the same providers share a cache.
pub const PROVIDERS_VARIABLE: &str = "TGPIPE_PROVIDERS";
/// Holds the parent pipeline's image, so that a hidden job of the user's can replace it.
pub const IMAGE_JOB: &str = ".tgpipe-image";
const TASKS: [&str; 9] = [
    "plan",
    "plan-and-apply",
    "apply",
    "drift",
    "remediate",
    "drift-report",
    "report",
    "write-pipelines",
    "note",
];

pub fn name(task: &str) -> String {
    format!(".tgpipe-{task}")
}

impl Generator<'_> {
    pub(super) fn hidden_jobs(&self) -> JobKeys {
        let image = self.parent_image().map(|image| (IMAGE_JOB.to_owned(), json!({"image": image})));
        image.into_iter().chain(TASKS.map(|task| (name(task), self.hidden_job(task).into()))).collect()
    }

    /// The image that the parent pipeline hands on.
    pub(super) fn parent_image(&self) -> Option<String> {
        // A runner expands variables in an image's name, and reads `$$` as `$`.
        Some(self.environment.get("TGPIPE_JOB_IMAGE")?.trim().replace('$', "$$"))
            .filter(|image| !image.is_empty())
    }

    pub(super) fn hidden_job(&self, task: &str) -> JobKeys {
        // A plan has to outlast the wait for its approval, and a review the wait for its merge.
        let keeps = |paths: &[&str], access: &str| json!({"when": "always", "paths": paths, "access": access, "expire_in": "30 days"});
        let with_report = |mut artifacts: Value, kind: &str, file: &str| {
            artifacts["reports"] = json!({kind: file});
            artifacts
        };
        // The mode is in the key, so that no merge request writes the providers that an apply runs.
        let cache = |policy: &str| {
            let key = format!("tgpipe-{}-${PROVIDERS_VARIABLE}", self.mode.name());
            json!([{"key": key, "paths": [PROVIDERS_DIRECTORY], "policy": policy}])
        };
        // Someone has to download a state that the backend refused, and it holds every secret.
        let restricted = if self.ci.is_at_least((18, 4)) { "maintainer" } else { "developer" };
        let applies = |policy: &str, artifacts: Value| keys! {"interruptible": false, "cache": (cache(policy)), "artifacts": artifacts};
        match task {
            "plan" => {
                // A saved plan holds the state's secrets. Only later jobs need it, and `none` does not stop those.
                let artifacts = match self.mode {
                    Mode::Apply => keeps(&[PLANS_DIRECTORY, RESULTS_DIRECTORY], "none"),
                    _ => keeps(&[RESULTS_DIRECTORY], "developer"),
                };
                keys! {"cache": (cache("pull-push")), "artifacts": (with_report(artifacts, "terraform", COUNTS_FILE))}
            }
            "plan-and-apply" => {
                applies("pull-push", keeps(&[RESULTS_DIRECTORY, UNSAVED_DIRECTORY], restricted))
            }
            "apply" => {
                let mut artifacts = keeps(&[UNSAVED_DIRECTORY], restricted);
                artifacts["when"] = "on_failure".into();
                applies("pull", artifacts)
            }
            "remediate" => applies("pull", keeps(&[RESULTS_DIRECTORY, UNSAVED_DIRECTORY], restricted)),
            "drift" => {
                keys! {"cache": (cache("pull-push")), "artifacts": (keeps(&[RESULTS_DIRECTORY], "developer"))}
            }
            "drift-report" => keys! {"artifacts": (keeps(&[DRIFT_REPORT_FILE], "developer"))},
            "report" => {
                let artifacts = keeps(&[REPORT_FILE, JUNIT_FILE, REVIEW_DIRECTORY], "developer");
                keys! {"artifacts": (with_report(artifacts, "junit", JUNIT_FILE))}
            }
            "write-pipelines" => keys! {"artifacts": {"paths": [PARTS_DIRECTORY], "expire_in": "30 days"}},
            _ => keys! {"allow_failure": true},
        }
    }
}
