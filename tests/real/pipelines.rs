//! Whole pipelines: split ones, those with a second pass, and the parent that `init` writes.

use crate::code::*;
use crate::gitlab::{self, PIPELINE};
use crate::gitlab_model::GitLab;
use crate::tools::{APPLY, Live, Tools};

#[test]
fn the_parent_that_init_writes_previews_a_merge_request_and_applies_it_after_a_click() {
    let live = Live::new(Tools::Current);
    live.branch();
    live.chain(&["net", "db"]).run("init").ok();
    let (gitlab, parent) = (GitLab::hosting(&live), live.read(".gitlab-ci.yml"));
    let preview = gitlab.player().with_parent(&parent).merge_request().passed();
    assert!(preview.said("lint-stacks", &["No findings in 2 stacks"]).report().contains("2 to create"));
    assert!(!live.state_file("db").exists());

    assert_eq!(gitlab.player().with_parent(&parent).merge().passed().clicked(), ["apply:db", "apply:net"]);
    assert_eq!(live.route("db"), "/net/db");
}

#[test]
fn a_split_pipeline_keeps_its_order_in_gitlab_ci_local() {
    let live = Live::new(Tools::Current);
    live.chain(&["a", "b", "c", "d", "e", "f", "g"]);
    live.settings("pipeline: {approval: none, environments: false, limits: {jobs: 6}}\n");
    live.push();
    live.run(&format!("generate {APPLY} --output {PIPELINE}")).ok();
    assert!(live.read(PIPELINE).matches("trigger:").count() > 1);
    gitlab::run(&live, PIPELINE, &[]).ok();
    assert_eq!(live.route("g"), "/a/b/c/d/e/f/g");
}

#[test]
fn a_split_run_with_no_other_settings_previews_and_applies_in_order() {
    let live = Live::new(Tools::Current);
    let stacks = ["a", "b", "c", "d", "e", "f"];
    let gitlab = GitLab::hosting(live.settings("pipeline: {limits: {jobs: 6}}").branch());
    live.chain(&stacks);
    let preview = gitlab.merge_request().passed();
    assert!(preview.generated().parts.len() > 1);
    assert!(preview.jobs.values().any(|job| job.log.contains("provisional")));

    assert_eq!(gitlab.merge().passed().clicked().len(), stacks.len());
    assert_eq!(live.route("f"), "/a/b/c/d/e/f");
}

#[test]
fn a_stack_that_reads_a_later_one_gets_a_second_pass_and_then_nothing_is_owed() {
    let live = Live::new(Tools::Current);
    let reads_back =
        live.state_read("app").replace("  backend", "  count = fileexists(var.state) ? 1 : 0\n  backend");
    let seen = "output \"seen\" { value = try(data.terraform_remote_state.up[0].outputs.id, \"nothing\") }";
    let state = format!("variable \"state\" {{ default = {:?} }}\n", live.state_file("app"));
    live.unit("net", "", &[KNOWN, &state, &reads_back, seen].concat()).unit("app", &uses("net"), KNOWN);
    let gitlab = GitLab::hosting(&live);
    let run = gitlab.player().skipping("reapply:net").push().green();
    assert_eq!((run.waiting(), &*live.output("net", "seen")), (vec!["reapply:net"], "nothing"));

    gitlab.push().passed();
    assert_eq!(live.output("net", "seen"), "start++");
    assert_eq!(gitlab.push().generated().stacks("plan"), [""; 0]);
}
