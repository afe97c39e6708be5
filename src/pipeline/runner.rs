//! The hidden jobs of `runner: tgpipe`: one command each, and the files that it leaves.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Mode;
use super::briefing::*;
use super::keywords::keys;
use crate::settings::JobKeys;

/// Names the lock file of a job's stack, so that stacks with the same providers share a cache.
pub const PROVIDERS_VARIABLE: &str = "TGPIPE_PROVIDERS";

pub fn template_name(task: Task) -> String {
    format!(".tgpipe-{}", task.name())
}

pub fn templates(mode: Mode) -> JobKeys {
    let tasks = <Task as clap::ValueEnum>::value_variants().iter();
    tasks.map(|task| (template_name(*task), template(*task, mode).into())).collect()
}

fn template(task: Task, mode: Mode) -> JobKeys {
    // A plan can hold secrets, and has to outlast the wait for its approval.
    let keeps = |paths: &[&str]| json!({"when": "always", "paths": paths, "access": "developer", "expire_in": "30 days"});
    let with_report = |mut artifacts: Value, kind: &str, file: &str| {
        artifacts["reports"] = json!({kind: file});
        artifacts
    };
    // The mode is in the key, so that no merge request writes the providers that an apply runs.
    let cache = |policy: &str| {
        let key = format!("tgpipe-{}-${PROVIDERS_VARIABLE}", mode.name());
        json!([{"key": key, "paths": [PROVIDERS_DIRECTORY], "policy": policy}])
    };
    let script = [task.command()];
    match task {
        Task::Plan | Task::PlanDestroy => {
            let kept = if mode == Mode::Apply {
                &[PLANS_DIRECTORY, RESULTS_DIRECTORY][..]
            } else {
                &[RESULTS_DIRECTORY]
            };
            let artifacts = with_report(keeps(kept), "terraform", COUNTS_FILE);
            keys! {"script": script, "cache": (cache("pull-push")), "artifacts": artifacts}
        }
        Task::PlanAndApply => {
            let artifacts = keeps(&[RESULTS_DIRECTORY]);
            keys! {"script": script, "interruptible": false, "cache": (cache("pull-push")), "artifacts": artifacts}
        }
        Task::Apply | Task::ApplyIfApproved | Task::Destroy => {
            keys! {"script": script, "interruptible": false, "cache": (cache("pull"))}
        }
        Task::Drift => {
            keys! {"script": script, "cache": (cache("pull-push")), "artifacts": (keeps(&[DRIFT_DIRECTORY]))}
        }
        Task::Remediate => {
            let artifacts = keeps(&[DRIFT_DIRECTORY]);
            keys! {"script": script, "interruptible": false, "cache": (cache("pull")), "artifacts": artifacts}
        }
        Task::DriftReport => keys! {"script": script, "artifacts": (keeps(&[DRIFT_REPORT_FILE]))},
        // The scripts of these two hold their input, so they stand in the jobs.
        Task::Report => {
            keys! {"artifacts": (with_report(keeps(&[REPORT_FILE, JUNIT_FILE]), "junit", JUNIT_FILE))}
        }
        Task::WritePipelines => keys! {"artifacts": {"paths": [PARTS_DIRECTORY], "expire_in": "30 days"}},
    }
}

pub fn providers_key(lock_file: Option<&str>) -> String {
    lock_file.map_or("unlocked".into(), short_hash)
}

pub fn short_hash(text: &str) -> String {
    Sha256::digest(text).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
