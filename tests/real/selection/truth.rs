//! Finds out what an edit really does, with Terragrunt and the engine alone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use serde_json::Value;

use super::layout::Stack;
use super::stacks::JOB_VAR_FILE;
use super::trial::Trial;
use super::values::{JOB_ONLY, STACK_FILE_DIRECTORY};
use crate::repo::Run;

/// The action, such as `update`, for the address of each resource and output that changes.
pub type Actions = BTreeMap<String, String>;
/// The actions of each stack that has any.
pub type Changes = BTreeMap<String, Actions>;

/// Terragrunt, with the variables that a job would have.
pub fn terragrunt(trial: &Trial) -> Command {
    let mut command = trial.live.command("terragrunt");
    command.env(JOB_ONLY.0, JOB_ONLY.1).env("TG_NON_INTERACTIVE", "true").env("TG_NO_COLOR", "true");
    let var_file = trial.live.root.join(JOB_VAR_FILE);
    if var_file.exists() {
        let argument = format!("-var-file={}", var_file.display());
        command.env("TF_CLI_ARGS_plan", &argument).env("TF_CLI_ARGS_apply", &argument);
    }
    command
}

/// `terragrunt run --all` on these stacks, for the caller to finish.
pub fn run_all(trial: &Trial, stacks: &[Stack]) -> Command {
    let mut command = terragrunt(trial);
    command.args(["run", "--all", "--parallelism", "1", "--no-stack-generate"]);
    command.args(stacks.iter().map(|stack| format!("--filter=./{}", stack.path)));
    command
}

/// Generates the units of the stack file, if there is one and they are not there yet. Returns whether that worked.
pub fn generate_units(trial: &Trial) -> bool {
    let directory = trial.live.root.join(STACK_FILE_DIRECTORY);
    !directory.join("terragrunt.stack.hcl").exists()
        || directory.join(".terragrunt-stack").exists()
        || Run::of(terragrunt(trial).args(["stack", "generate"]).current_dir(directory)).code == Some(0)
}

/// Applies every stack in order, deletes the states of the removed ones, and returns how the states changed.
pub fn apply(trial: &Trial, removed: &BTreeSet<String>, edit: &str) -> Changes {
    let paths = &trial.layout.paths() | removed;
    let before = Vec::from_iter(paths.iter().map(|stack| objects(trial, stack)));
    removed.iter().for_each(|stack| fs::remove_file(trial.live.state_file(stack)).unwrap());
    assert!(generate_units(trial), "{edit}: the units cannot be generated");
    // One process for several stacks saves time, but Terragrunt orders them only by the edges that it sees.
    for stacks in trial.layout.stacks.chunk_by(|_, next| !next.has_hidden_edge) {
        let run = Run::of(run_all(trial, stacks).args(["--", "apply", "-no-color"]));
        assert_eq!(run.code, Some(0), "{edit}: the apply failed:\n{}", run.stderr);
        assert_eq!(run.stdout.matches("Apply complete!").count(), stacks.len(), "{edit}:\n{}", run.stdout);
    }
    clean(trial);
    let changes =
        paths.iter().zip(before).map(|(stack, old)| (stack.clone(), actions(&old, &objects(trial, stack))));
    changes.filter(|(_, actions)| !actions.is_empty()).collect()
}

/// Plans the stacks, and tells for each whether its plan fails or has changes. The stacks after such a one are left
/// out, since it is not applied.
pub fn broken_stacks(trial: &Trial) -> Vec<(String, bool)> {
    let (layout, mut broken, mut found) = (&trial.layout, Vec::new(), Vec::new());
    let has_units = generate_units(trial);
    for (index, stack) in layout.stacks.iter().enumerate() {
        if broken.iter().any(|upstream| layout.waits_for(index, *upstream)) {
            continue;
        }
        let mut plan = terragrunt(trial);
        plan.args(["plan", "-detailed-exitcode"]).current_dir(trial.live.root.join(&stack.path));
        let is_missing = !has_units && stack.path.contains(".terragrunt-stack");
        let is_broken = is_missing || Run::of(&mut plan).code != Some(0);
        broken.extend(is_broken.then_some(index));
        found.push((stack.path.clone(), is_broken));
    }
    clean(trial);
    found
}

/// Deletes Terragrunt's caches, which would keep files that the next edit removes.
fn clean(trial: &Trial) {
    trial.live.git(&["clean", "-ffdxq"]);
}

/// The attributes of each managed resource and the value of each output in a stack's state, by address.
pub fn objects(trial: &Trial, stack: &str) -> BTreeMap<String, Value> {
    if !trial.live.state_file(stack).exists() {
        return BTreeMap::new();
    }
    let state = trial.live.state(stack);
    let outputs = state["outputs"].as_object().unwrap().iter();
    let mut objects =
        BTreeMap::from_iter(outputs.map(|(name, output)| (format!("output.{name}"), output.clone())));
    for resource in state["resources"].as_array().unwrap().iter().filter(|it| it["mode"] == "managed") {
        let parts =
            Vec::from_iter(["module", "type", "name"].iter().filter_map(|key| resource[key].as_str()));
        for instance in resource["instances"].as_array().unwrap() {
            let key = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
            objects.insert(parts.join(".") + &key, instance["attributes"].clone());
        }
    }
    objects
}

pub fn actions(old: &BTreeMap<String, Value>, new: &BTreeMap<String, Value>) -> Actions {
    let action = |address: &String| match (old.get(address), new.get(address)) {
        (None, _) => Some("create"),
        (_, None) => Some("destroy"),
        (Some(old), Some(new)) if old["id"] != new["id"] => Some("replace"),
        (old, new) => (old != new).then_some("update"),
    };
    old.keys()
        .chain(new.keys())
        .filter_map(|address| Some((address.clone(), action(address)?.into())))
        .collect()
}
