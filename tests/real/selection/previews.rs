//! Previews an edit with `tgpipe plan` and with `terragrunt run --all plan`, and grades each against the applies.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use super::trial::Trial;
use super::truth::{self, Actions, Changes};
use super::values::JOB_ONLY;
use crate::repo::Run;

/// What a preview said about each stack. It said that any other stack does not change.
pub type Preview = BTreeMap<String, Shown>;

#[derive(Debug)]
pub enum Shown {
    Plan(Actions),
    /// Deferred or provisional.
    Open,
    /// No plan could be made.
    Failure,
}

/// How a preview compares with the applies, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    Exact,
    TooMuch,
    Open,
    Failed,
    Missed,
}

/// Uses the settings that `tgpipe init` writes.
pub fn by_tgpipe(trial: &Trial, base: &str, edit: &str) -> Preview {
    let status = || trial.live.git(&["status", "--porcelain", "--ignored"]);
    let before = status();
    let mut command = trial.tgpipe(&format!("plan --format json --jobs 1 --compare values --base {base}"));
    let run = Run::of(command.env(JOB_ONLY.0, JOB_ONLY.1));
    assert_eq!(status(), before, "{edit}: the preview changed the work tree");
    if run.code != Some(0) {
        eprintln!("{edit}: the preview failed:\n{}", run.stderr);
    }
    let report = run.json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let stacks = report["stacks"].as_array().unwrap().iter().map(|stack| {
        let changes = stack["changes"].as_array().unwrap().iter();
        let shown = match stack["verdict"].as_str().unwrap() {
            "changes" | "no changes" => {
                Shown::Plan(changes.map(|it| (text(&it["address"]), text(&it["action"]))).collect())
            }
            "deferred" | "provisional" => {
                eprintln!("{edit}: {} is {}: {}", stack["path"], stack["verdict"], stack["remark"]);
                Shown::Open
            }
            _ => Shown::Failure,
        };
        (text(&stack["path"]), shown)
    });
    stacks.collect()
}

pub fn by_terragrunt(trial: &Trial) -> Preview {
    let (stacks, plans) = (&trial.layout.stacks, tempfile::tempdir().unwrap());
    assert!(truth::generate_units(trial));
    let mut command = truth::run_all(trial, stacks);
    command.arg("--out-dir").arg(plans.path()).arg("--json-out-dir").arg(plans.path());
    Run::of(command.args(["--queue-ignore-errors", "--", "plan"]));
    let shown = stacks.iter().map(|stack| {
        let json = fs::read(plans.path().join(&stack.path).join("tfplan.json"));
        let plan = json.ok().and_then(|json| serde_json::from_slice(&json).ok());
        (stack.path.clone(), plan.map_or(Shown::Failure, |plan| Shown::Plan(planned_actions(&plan))))
    });
    shown.collect()
}

pub fn planned_actions(plan: &Value) -> Actions {
    let resources = plan["resource_changes"].as_array().into_iter().flatten();
    let resources = resources.map(|it| (it["address"].as_str().unwrap().to_owned(), &it["change"]));
    let outputs = plan["output_changes"].as_object().into_iter().flatten();
    let changes = resources.chain(outputs.map(|(name, change)| (format!("output.{name}"), change)));
    let actions = changes.filter_map(|(address, change)| {
        let action = match change["actions"].as_array().unwrap().as_slice() {
            [only] if only == "no-op" || only == "read" => return None,
            [only] if only == "delete" => "destroy",
            [only] => only.as_str().unwrap(),
            _ => "replace",
        };
        Some((address, action.to_owned()))
    });
    actions.collect()
}

/// The grade of the stack that the preview got most wrong.
pub fn grade(preview: &Preview, applied: &Changes) -> Grade {
    let nothing = Actions::new();
    let grades = preview.keys().chain(applied.keys()).map(|stack| {
        let shown = match preview.get(stack) {
            Some(Shown::Open) => return Grade::Open,
            Some(Shown::Failure) => return Grade::Failed,
            Some(Shown::Plan(actions)) => actions,
            None => &nothing,
        };
        let applied = applied.get(stack).unwrap_or(&nothing);
        let was_shown = |(address, action): (&String, &String)| {
            shown
                .get(address)
                .is_some_and(|shown| shown == action || shown == "replace" && action == "update")
        };
        match applied.iter().all(was_shown) {
            false => Grade::Missed,
            true if shown == applied => Grade::Exact,
            true => Grade::TooMuch,
        }
    });
    grades.max().unwrap_or(Grade::Exact)
}
