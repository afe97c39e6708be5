//! Whole outputs, as users see them. `INSTA_UPDATE=always cargo test snapshots` rewrites them.

use insta::assert_snapshot;

use super::review::{MIXED, with_plan};
use crate::generated::Pipeline;
use crate::repo::Repo;

/// `net` reads `app` back, so it settles, and `old` is removed.
fn changed(settings: &str) -> Repo {
    let repo = Repo::with_backend().sketch("net; app: net; old: net");
    repo.reads_state("net", "app", "app").settings(settings).branch();
    repo.touch("net/main.tf").remove("old").commit();
    repo
}

/// The pipeline and those nested in it, without what differs from run to run or repeats `templates/jobs.yml`.
fn shown(repo: &Repo, flags: &str) -> String {
    fn text(pipeline: &Pipeline) -> String {
        let own = pipeline.text.split_inclusive("\n\n").filter(|entry| !entry.starts_with(".terragrunt-"));
        let nested = pipeline.parts.iter().map(|(by, part)| format!("\n--- # {by}\n{}", text(part)));
        own.map(str::to_owned).chain(nested).collect()
    }
    let packed = regex::Regex::new(r"(?s)(<<'END'[^\n]*\n).*?( +END\n)").unwrap();
    let text = text(&repo.pipeline(flags)).replace(env!("CARGO_PKG_VERSION"), "VERSION");
    let base = regex::Regex::new(r#"STACK_COMMIT: "?[0-9a-f]{40}"?"#).unwrap();
    base.replace_all(&packed.replace_all(&text, "$1$2"), "STACK_COMMIT: BASE").into_owned()
}

#[test]
fn plan_mode() {
    assert_snapshot!(shown(&changed("review: {}"), "--base main"));
}

#[test]
fn apply_mode() {
    assert_snapshot!(shown(&changed("pipeline: {environments: true}"), "--mode apply --base main"));
}

#[test]
fn drift_mode() {
    assert_snapshot!(shown(&changed("drift: {remediate: manual}"), "--mode drift"));
}

#[test]
fn nothing_selected() {
    assert_snapshot!(shown(&changed(""), "--base HEAD"));
}

#[test]
fn split_behind_one_approval() {
    let repo = changed("pipeline: {approval: once, limits: {jobs: 6}}");
    assert_snapshot!(shown(&repo, "--mode apply --base main"));
}

#[test]
fn plan_mode_with_the_runner() {
    assert_snapshot!(shown(&changed("pipeline: {runner: tgpipe}"), "--base main"));
}

#[test]
fn apply_mode_with_a_click_for_changes() {
    let repo = changed("pipeline: {runner: tgpipe, approval: changes, environments: true}");
    assert_snapshot!(shown(&repo, "--mode apply --base main"));
}

#[test]
fn drift_mode_with_the_runner() {
    assert_snapshot!(shown(&changed("pipeline: {runner: tgpipe}\ndrift: {remediate: auto}"), "--mode drift"));
}

#[test]
fn a_refused_review() {
    let run = with_plan(MIXED[0]).run("review plan.json").exits(1);
    assert_snapshot!(run.stdout + "\n" + &run.stderr);
}

#[test]
fn a_drift_report() {
    let repo = with_plan(MIXED[0]);
    let check = repo.run("drift check plan.json --stack live/net --results results").exits(3);
    repo.run("drift check --stack live/db --results results").ok();
    let report = repo.run("drift report --results results --expected 3 --output report.md").exits(1);
    assert_snapshot!([check.stdout, report.stdout, repo.read("report.md")].join("\n"));
}
