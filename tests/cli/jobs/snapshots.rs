//! Whole outputs, as users see them. `INSTA_UPDATE=always cargo test snapshots` rewrites them.

use std::fs;
use std::path::Path;

use insta::assert_snapshot;

use super::review::{MIXED, with_plan};
use super::scripted::scripted;
use crate::player::Player;
use crate::repo::Repo;

/// `net` reads `app` back, so it settles, and `old` is removed.
fn changed(settings: &str) -> Repo {
    let repo = Repo::with_backend().sketch("net; app: net; old: net");
    repo.reads_state("net", "app", "app").settings(settings).branch();
    repo.touch("net/main.tf").remove("old").commit();
    repo
}

/// The pipeline, without what differs from run to run.
fn shown(repo: &Repo, flags: &str) -> String {
    let base = repo.git(&["rev-parse", "main"]);
    let text = repo.pipeline(flags).text.replace(env!("CARGO_PKG_VERSION"), "VERSION");
    let text = text.replace(&format!(": \"{base}\""), ": BASE").replace(&base, "BASE");
    regex::Regex::new("[0-9a-f]{16,}").unwrap().replace_all(&text, "DIGEST").into_owned()
}

#[test]
fn plan_mode() {
    assert_snapshot!(shown(&changed(""), "--base main"));
}

#[test]
fn apply_mode() {
    assert_snapshot!(shown(&changed(""), "--mode apply --base main"));
}

#[test]
fn apply_mode_with_a_click_for_each() {
    assert_snapshot!(shown(&changed("pipeline: {approval: each}"), "--mode apply --base main"));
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
fn a_refused_review() {
    let run = with_plan(MIXED[0]).run("review plan.json").exits(1);
    assert_snapshot!(run.stdout + "\n" + &run.stderr);
}

#[test]
fn a_drift_report() {
    let repo = scripted("live/net; live/db; live/lost", "");
    repo.file("live/net/plan.json", MIXED[0]).file("live/db/error", "no credentials");
    let cancel = |name: &str, checkout: &Path| {
        if name == "drift:lost" {
            fs::write(checkout.join(".tgpipe"), "not a directory").unwrap();
        }
    };
    let run = Player::new(&repo).meddling(cancel).play("--mode drift");
    let check = run.run_of("drift:net").exits(3).stdout;
    let report = run.run_of("drift-report").exits(1).stdout;
    let verdict = &check[check.find("Drift in").unwrap()..];
    assert_snapshot!([verdict, &report, &run.artifact("drift-report", "drift-report.md")].join("\n"));
}
