//! Generated pipelines, run whole.

use serde_json::json;

use crate::gitlab::{self, PIPELINE, generate, generate_and_run};
use crate::server::{Reply, Server};
use crate::tools::{Live, Tools};

const APPLY: &str = "--mode apply";

fn chain_ends_with_real_values(tools: Tools, version: &str) {
    let live = Live::new(tools);
    live.chain(&["net", "db", "app"]).push();
    generate_and_run(&live, "--mode plan", &[]).ok().prints(&["mock/app"]);
    assert!(!live.state_file("app").exists());
    generate_and_run(&live, APPLY, &[]).ok().prints(&[version]);
    assert_eq!(live.route("app"), "/net/db/app");
}

#[test]
fn a_chain_ends_with_real_values_on_opentofu() {
    chain_ends_with_real_values(Tools::Current, "OpenTofu will perform");
}

#[test]
fn a_chain_ends_with_real_values_on_old_terragrunt_and_terraform() {
    chain_ends_with_real_values(Tools::Old, "Terraform will perform");
}

#[test]
fn the_parent_that_init_writes_plans_a_merge_request_and_applies_the_default_branch() {
    let live = Live::new(Tools::Current).with_tgpipe();
    let base = live.commit();
    live.chain(&["net", "db"]).run("init").ok();
    // gitlab-ci-local would look for Docker, and plays no manual job of a child.
    live.file(".gitlab-ci.yml", live.read(".gitlab-ci.yml").replace("  image: $TGPIPE_IMAGE\n", ""));
    live.settings(&live.read(".tgpipe.yml").replace("approval: changes", "approval: none"));
    live.push();

    let merge_request = [
        ("CI_PIPELINE_SOURCE", "merge_request_event"),
        ("CI_COMMIT_BRANCH", ""),
        ("CI_MERGE_REQUEST_ID", "1"),
        ("CI_MERGE_REQUEST_DIFF_BASE_SHA", &base),
    ];
    gitlab::run(&live, ".gitlab-ci.yml", &[], &merge_request)
        .ok()
        .prints(&["No findings in 2 stacks", "mock/db"]);
    assert!(!live.state_file("db").exists());

    gitlab::run(&live, ".gitlab-ci.yml", &[], &[]).ok();
    assert_eq!(live.route("db"), "/net/db");
}

#[test]
fn the_parent_says_how_to_get_tgpipe() {
    let live = Live::new(Tools::Current);
    let parent = include_str!("../../templates/parent.yml").replace("  image: $TGPIPE_IMAGE\n", "");
    live.file(".gitlab-ci.yml", parent).commit();
    gitlab::run(&live, ".gitlab-ci.yml", &[], &[])
        .exits(1)
        .prints(&["TGPIPE_GIT_URL: set it, or TGPIPE_IMAGE"]);
}

#[test]
fn a_stack_may_have_any_name_or_be_the_root() {
    let live = Live::new(Tools::Current);
    let stack = "-n 'a' $HOME;é";
    live.chain(&[stack]);
    let root = format!("{}inputs = {{ name = \"root\" }}\n", live.read("root.hcl"));
    live.file("terragrunt.hcl", root).file("main.tf", live.read(&format!("{stack}/main.tf")));
    live.push();
    generate_and_run(&live, APPLY, &[]).ok();
    assert_eq!([live.route(stack), live.route(".")], [&format!("/{stack}"), "/root"]);
}

#[test]
fn an_apply_without_its_plan_fails() {
    let live = Live::new(Tools::Current);
    live.chain(&["net"]).push();
    let mut pipeline = generate(&live, APPLY);
    pipeline["apply:net"]["needs"] = json!([{"job": "plan:net", "artifacts": false}]);
    live.file(PIPELINE, pipeline.to_string());
    gitlab::run(&live, PIPELINE, &["apply:net"], &[]).exits(1).prints(&["there is no saved plan"]);
    assert!(!live.state_file("net").exists());
}

#[test]
fn removed_stacks_are_destroyed_from_a_shallow_clone() {
    for tools in [Tools::Current, Tools::Old] {
        let live = Live::new(tools);
        let base = live.chain(&["net", "db", "app"]).push();
        generate_and_run(&live, APPLY, &[]).ok();
        live.remove("db").remove("app");
        live.push();
        generate(&live, &format!("{APPLY} --base {base}"));
        live.make_shallow();
        gitlab::run(&live, PIPELINE, &["destroy:app", "destroy:db"], &[]).ok();
        let resources = |stack| live.state(stack)["resources"].as_array().unwrap().len();
        assert_eq!(["net", "db", "app"].map(resources), [1, 0, 0]);
    }
}

#[test]
fn the_review_gate_stops_a_replacement_until_it_is_overridden() {
    let live = Live::new(Tools::Current).with_tgpipe();
    let server =
        |size: &str| format!("resource \"terraform_data\" \"server\" {{ triggers_replace = {size} }}\n");
    live.chain(&["net"]).settings("review: {}\n").file("net/server.tf", server("1"));
    live.push();
    generate_and_run(&live, APPLY, &[]).ok();
    let before = live.state("net");

    live.file("net/server.tf", server("2"));
    live.push();
    generate_and_run(&live, APPLY, &[]).exits(1).prints(&["terraform_data.server", "review.allow_destroy"]);
    assert_eq!(live.state("net"), before);

    generate_and_run(&live, APPLY, &[("TGPIPE_ALLOW_DESTROY", "true")]).ok();
    assert_ne!(live.state("net")["resources"], before["resources"]);
}

#[test]
fn a_pipeline_approved_late_does_not_undo_a_newer_one() {
    let live = Live::new(Tools::Current);
    live.chain(&["net"]).settings("pipeline: {environments: true}\n");
    let (old, new) = (live.push(), live.push());
    live.git(&["reset", "-q", "--hard", &old]);
    let environment = generate(&live, APPLY)["apply:net"]["environment"].to_string();
    live.make_shallow();

    let api = Server::start(move |_| Reply::new(200, json!([{"id": 2, "ref": "main", "sha": new}])));
    let late = gitlab::run(&live, PIPELINE, &["apply:net"], &[("CI_API_V4_URL", &api.url)]);
    late.exits(1).prints(&["is already deployed"]);
    assert!(environment.contains(&format!("\"{}\"", api.requests()[0].query["environment"])));
    assert!(!live.state_file("net").exists());
}

#[test]
fn a_split_pipeline_keeps_its_order() {
    let live = Live::new(Tools::Current).with_tgpipe();
    live.chain(&["a", "b", "c", "d", "e", "f"]).settings("pipeline: {approval: none, limits: {jobs: 8}}\n");
    live.push();
    let pipeline = generate(&live, APPLY);
    assert!(pipeline.as_object().unwrap().values().filter(|job| job.get("trigger").is_some()).count() > 1);
    gitlab::run(&live, PIPELINE, &[], &[]).ok();
    assert_eq!(live.route("f"), "/a/b/c/d/e/f");
}
