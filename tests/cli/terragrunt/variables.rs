//! The variables that the settings give a stack's jobs, and Terragrunt's own.

use super::{STACK_FILE, block, short, unit};
use crate::repo::Repo;

/// `app` depends on the `net` of the stage that its variable names.
fn staged(entry: &str) -> Repo {
    let repo = Repo::new().sketch("dev/net; prod/net");
    repo.config("app", r#"dependency "a" { config_path = "../${get_env("STAGE", "dev")}/net" }"#);
    repo.settings(&format!("stacks: [{{match: app, {entry}}}]"));
    repo
}

#[test]
fn a_stack_is_evaluated_with_the_variables_of_its_jobs() {
    for variables in ["STAGE: prod", "STAGE: {value: prod}", "STAGE: '${A}o$B', A: pr", "STAGE: pro$STAGE"] {
        let mut repo = staged(&format!("job: {{variables: {{{variables}}}}}"));
        repo.env("STAGE", "d").env("B", "d");
        assert_eq!(repo.edges("dependencies"), ["app -> prod/net"], "{variables}");
    }
    staged("job: {variables: {STAGE: $$A}}").refuses("", &["the dependency $A/net is not a stack"]);
    staged("job: {variables: {STAGE: {value: $A, expand: false}}}")
        .refuses("", &["the dependency $A/net is not"]);
}

#[test]
fn a_value_that_only_the_job_knows_is_unknown() {
    staged("job: {variables: {STAGE: $LATER}}")
        .refuses("", &["the job variable STAGE, which refers to one that is not set"]);
    staged("apply: {variables: {STAGE: prod}}")
        .refuses("", &["the job variable STAGE, which differs between plans"]);
}

#[test]
fn the_files_of_both_kinds_of_job_are_read() {
    let repo = Repo::new();
    repo.config("app", r#"inputs = { a = file("../roles/${get_env("ROLE", "reader")}.json") }"#);
    repo.settings("pipeline: {apply: {variables: {ROLE: writer}}}");
    for (role, count) in [("reader", 1), ("writer", 1), ("other", 0)] {
        let file = format!("roles/{role}.json");
        assert_eq!(repo.file(&file, "").selected(&format!("--changed {file}")).len(), count, "{role}");
    }
}

#[test]
fn a_variable_that_moves_a_state_is_noticed() {
    let repo = Repo::with_backend().sketch("app");
    repo.settings("pipeline: {job: {variables: {TF_WORKSPACE: blue}}}").branch();
    repo.settings("pipeline: {job: {variables: {TF_WORKSPACE: green}}}");
    repo.refuses("--mode apply --base main", &["env:/blue/app", "env:/green/app"]);
}

#[test]
fn a_stack_file_sees_the_variables_of_each_units_jobs() {
    let repo = Repo::new().sketch("dev; prod");
    repo.config("units/app", r#"dependencies { paths = ["${get_repo_root()}/${values.stage}"] }"#);
    let units = ["a", "b"].map(|name| unit(name, "${get_repo_root()}/units/app", "values = values"));
    repo.file("site/terragrunt.stack.hcl", units.concat());
    repo.file(STACK_FILE, block("stack", "eu", "../site", r#"values = { stage = get_env("STAGE", "dev") }"#));
    repo.settings("stacks: [{match: '**/b', job: {variables: {STAGE: prod}}}]");
    assert_eq!(short(repo.edges("dependencies")), ["live/eu/a -> dev", "live/eu/b -> prod"]);
    repo.file(
        STACK_FILE,
        repo.read(STACK_FILE).replace("path = \"eu\"", "path = get_env(\"STAGE\", \"dev\")"),
    );
    repo.refuses("", &["do not generate it as they do for the rest"]);
}

#[test]
fn a_source_map_makes_modules_and_units_local() {
    let mut repo = Repo::new().sketch("units/net");
    let address = "git::https://git.invalid/team/infra.git";
    repo.module("part", &format!("{address}//queue?ref=${{run_cmd(\"x\")}}")).module("whole", address);
    repo.module("other", "https://git.invalid/team/infra.git//queue")
        .file("queue/main.tf", "")
        .file("infra/main.tf", "");
    repo.file(STACK_FILE, unit("net", &format!("{address}//units/net?ref=v1"), ""));
    repo.env("TG_SOURCE_MAP", &format!("git::x=y,{address}=.."));
    for (file, stack) in [("queue", "part"), ("infra", "whole"), ("units/net", "live/net")] {
        assert_eq!(short(repo.selected(&format!("--changed {file}/main.tf"))), [stack]);
    }
}
