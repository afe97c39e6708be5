//! The `drift` steps that generated jobs run: check, gate and report.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::review::{change, plan_of, update, with_plan};
use crate::repo::{BINARY, Repo, Run};
use crate::server::{Reply, Server};

const RESIZED: [&str; 2] = [
    include_str!("../../fixtures/plans/resized.tofu.json"),
    include_str!("../../fixtures/plans/resized.terraform.json"),
];

fn step(repo: &Repo, arguments: &str) -> Run {
    repo.run(&format!("drift {arguments} --stack live/a --results results"))
}

fn check(plan: impl ToString, ignore: &[&str]) -> Run {
    step(with_plan(plan).settings(&json!({"drift": {"ignore": ignore}}).to_string()), "check plan.json")
}

fn record(repo: &Repo, stack: &str, plan: Value) -> Run {
    repo.file("plan.json", plan.to_string());
    Run::of(repo.command(BINARY).args([
        "drift",
        "check",
        "plan.json",
        "--results",
        "results",
        "--stack",
        stack,
    ]))
}

fn report(repo: &Repo, expected: usize) -> Run {
    repo.run(&format!("drift report --results results --expected {expected} --output report.md"))
}

fn resized_group() -> Value {
    update("group.web", json!({"size": 5}), json!({"size": 2}))
}

fn drifted_repo() -> Repo {
    let repo = Repo::without_git();
    record(&repo, "live/a", plan_of([resized_group()])).exits(3);
    repo
}

#[test]
fn a_result_is_a_failure_until_a_check_replaces_it() {
    let repo = with_plan(RESIZED[0]);
    step(&repo, "pending").exits(2);
    step(&repo, "check").ok();
    step(&repo, "pending").exits(2).says(&["the plan failed"]);
    step(&repo, "remediated").exits(2);
    step(&repo, "check plan.json").exits(3).prints(&["terraform_data.this  (input.size)", "output.direct"]);
    step(&repo, "pending").exits(3);
    record(&repo, "live/a", plan_of([change("a.b", &["no-op"])])).ok();
    step(&repo, "pending").ok();
    record(&repo, "live/a", json!({})).exits(2);
    step(&repo, "pending").exits(2).says(&["not a plan"]);
}

#[test]
fn results_and_reports_hold_no_values() {
    let repo = with_plan(include_str!("../../fixtures/plans/mixed.terraform.json"));
    let log = step(&repo, "check plan.json").exits(3).stdout;
    report(&repo, 1).exits(3);
    let result = fs::read_dir(repo.root.join("results")).unwrap().next().unwrap().unwrap().path();
    for text in [log, fs::read_to_string(result).unwrap(), repo.read("report.md")] {
        assert!(text.contains("terraform_data.updated"), "{text}");
        assert!(["-secret", "-value", "some-id"].iter().all(|value| !text.contains(value)), "{text}");
    }
}

#[test]
fn ignoring_an_attribute_silences_what_follows_from_it() {
    for plan in RESIZED {
        for pattern in [r"terraform_data\.this\.input", r".*\.input\.size", r"terraform_data\.this"] {
            check(plan, &[pattern]).ok().prints(&["No drift", "covers differences in 1 resource"]);
        }
        for pattern in
            ["input", r"terraform_data\.this\.in", r".*\.input\.tags", r".*\.output", "x|terraform"]
        {
            check(plan, &[pattern]).exits(3).prints(&["input.size"]);
        }
    }
}

#[test]
fn what_does_not_follow_from_an_ignored_difference_is_still_drift() {
    let tagged =
        update("group.web", json!({"size": 5, "tags": null}), json!({"size": 2, "tags": {"Team": "x"}}));
    check(plan_of([tagged.clone()]), &[r".*\.size"]).exits(3).prints(&["group.web  (tags.Team)"]);
    check(plan_of([tagged]), &[r".*\.size", r".*\.tags\.Team"]).ok();

    let mut waiting = update("app.main", json!({"stamp": 1}), json!({}));
    waiting["change"]["after_unknown"] = json!({"stamp": true});
    check(plan_of([resized_group(), waiting]), &[r".*\.size"]).exits(3).prints(&["app.main  (stamp)"]);

    let mut moved = resized_group();
    moved["previous_address"] = json!("group.old");
    check(plan_of([moved]), &[r".*\.size"]).exits(3).prints(&["move     group.web"]);

    let mut plan = plan_of([resized_group()]);
    plan["output_changes"] = json!({"label": {"actions": ["update"], "before": "a", "after": "b"}});
    check(&plan, &[r".*\.size"]).exits(3).prints(&["output.label"]);
    check(&plan, &[r".*\.size", r"output\.label"]).ok();
}

#[test]
fn an_attribute_pattern_drops_no_create_or_destroy_and_only_a_replacement_it_forces() {
    for action in ["create", "delete"] {
        let mut change = change("a.b", &[action]);
        change["change"]["before"] = json!({"size": 1});
        check(plan_of([change.clone()]), &[r"a\.b\..*"]).exits(3);
        check(plan_of([change]), &[r"a\.b"]).ok();
    }
    let mut replaced = update("a.b", json!({"image": 1, "zone": 1}), json!({"image": 2, "zone": 2}));
    replaced["change"]["actions"] = json!(["delete", "create"]);
    check(plan_of([replaced.clone()]), &[r"a\.b\..*"]).exits(3);
    replaced["change"]["replace_paths"] = json!([["image"], ["zone"]]);
    check(plan_of([replaced.clone()]), &[r"a\.b\.image"]).exits(3);
    check(plan_of([replaced]), &[r"a\.b\.(image|zone)"]).ok();
}

#[test]
fn an_outside_change_that_needs_no_apply_is_clean_and_an_incomplete_plan_is_not() {
    let mut plan = plan_of([]);
    plan["resource_drift"] = json!([resized_group()]);
    check(&plan, &[]).ok();
    plan["complete"] = json!(false);
    check(&plan, &[]).exits(2).says(&["incomplete"]);
}

#[test]
fn automatic_remediation_never_destroys_or_reverts_what_is_ignored() {
    let repo = Repo::without_git();
    repo.settings(r"{review: {allow_destroy: ['*']}, drift: {ignore: ['.*\.size', 'a\.hidden']}}");
    let gate = |changes: Vec<Value>| {
        record(&repo, "live/a", plan_of(changes));
        step(&repo, "gate plan.json --auto")
    };
    let created = || change("a.new", &["create"]);
    gate(vec![created()]).ok().prints(&["1 to create"]);
    gate(vec![]).exits(4);
    gate(vec![resized_group()]).exits(4);
    gate(vec![change("a.b", &["delete"])]).exits(1).says(&["never"]);
    gate(vec![change("a.b", &["create", "delete"])]).exits(1);
    gate(vec![created(), change("a.hidden", &["delete"])]).exits(1).says(&["destroy a.hidden"]);
    gate(vec![created(), resized_group()]).exits(1).says(&["group.web", "ignore_changes"]);
    gate(vec![json!(1)]).exits(2);
}

#[test]
fn an_approval_covers_only_the_destroys_that_were_shown_and_are_allowed() {
    let replaced = || change("a.b", &["delete", "create"]);
    let repo = with_plan(plan_of([replaced()]));
    step(&repo, "gate plan.json").exits(1).says(&["did not show"]);
    step(&repo, "check plan.json").exits(3);
    step(&repo, "gate plan.json").ok();
    step(repo.settings("review:"), "gate plan.json").exits(1).says(&["review.allow_destroy"]);
    step(repo.settings("review: {allow_destroy: ['a.*']}"), "gate plan.json").ok();
    for fresh in [plan_of([replaced(), change("a.c", &["delete"])]), plan_of([change("a.b", &["delete"])])] {
        step(repo.file("plan.json", fresh.to_string()), "gate plan.json").exits(1).says(&["did not show"]);
    }
}

#[test]
fn the_report_tells_drift_from_failure_and_remediation() {
    let repo = drifted_repo();
    record(&repo, "live/b", plan_of([])).ok();
    report(&repo, 2).exits(3).prints(&["2 stacks: 1 drifted, 1 clean"]);
    assert_eq!(
        repo.read("report.md"),
        "# Drift report\n\n2 stacks: 1 drifted, 1 clean.\n\n## Drifted\n\n### `live/a`\n\n\
         ```text\n  update   group.web  (size)\n```\n"
    );
    step(&repo, "remediated").ok();
    report(&repo, 2).ok().prints(&["1 remediated"]);
    assert!(repo.read("report.md").contains("## Remediated\n\n### `live/a`"));
    report(&repo, 3).exits(1).prints(&["1 without a result"]);

    record(&repo, "live/a", plan_of([resized_group()])).exits(3);
    repo.run("drift check --stack live/c --results results").ok();
    report(&repo, 3).exits(1).prints(&["1 drifted, 1 failed, 1 clean"]);
    assert!(repo.read("report.md").contains("- `live/c`: `the plan failed`"));
}

#[test]
fn missing_and_damaged_results_are_errors() {
    report(&Repo::without_git(), 2).exits(1).prints(&["2 without a result"]);
    let repo = drifted_repo();
    let result = fs::read_dir(repo.root.join("results")).unwrap().next().unwrap().unwrap().path();
    fs::write(result, "{\"stack\":").unwrap();
    report(&repo, 1).exits(1).prints(&["1 failed", "damaged"]);
}

#[test]
fn names_cannot_break_out_of_the_report_or_the_message() {
    let server = Server::start(|_| Reply::new(200, "ok"));
    let mut repo = Repo::without_git();
    record(&repo, "a`<!channel>&", plan_of([change("a.b[\"\n```\n# x\"]", &["create"])])).exits(3);
    report(repo.env("TGPIPE_DRIFT_WEBHOOK", &server.url), 1).exits(3);
    let page = repo.read("report.md");
    assert!(page.contains("### `` a`<!channel>& ``"), "{page}");
    assert_eq!(page.lines().filter(|line| line.trim_start().starts_with("```")).count(), 2, "{page}");
    assert!(message(&server).contains("`a'&lt;!channel&gt;&amp;`"));
}

fn message(server: &Server) -> String {
    let body: Value = serde_json::from_str(&server.requests().last().unwrap().body).unwrap();
    body["text"].as_str().unwrap().to_owned()
}

#[test]
fn the_message_is_posted_even_when_clean_and_stays_short() {
    let server = Server::start(|_| Reply::new(200, "ok"));
    let mut repo = Repo::without_git();
    repo.env("TGPIPE_DRIFT_WEBHOOK", &server.url).env("CI_PIPELINE_URL", "https://gitlab.test/p/7");
    record(&repo, "live/a", plan_of([])).ok();
    report(&repo, 1).ok();
    assert_eq!(message(&server), "*Drift report*\n1 stack: 1 clean.\n<https://gitlab.test/p/7|Pipeline>");
    for index in 0..30 {
        record(&repo, &format!("{}{index}", "deep/".repeat(50)), plan_of([resized_group()])).exits(3);
    }
    report(&repo, 31).exits(3);
    let text = message(&server);
    assert!(text.len() < 4000 && text.contains("30 drifted") && text.contains(" more\n<https://"), "{text}");
}

#[test]
fn a_busy_webhook_is_tried_again() {
    let was_asked = AtomicBool::new(false);
    let server = Server::start(move |_| match was_asked.swap(true, Ordering::SeqCst) {
        false => Reply::new(429, "").header("Retry-After", 0),
        true => Reply::new(200, "ok"),
    });
    report(drifted_repo().env("TGPIPE_DRIFT_WEBHOOK", &server.url), 1).exits(3);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_failed_post_leaves_the_report_and_hides_the_url() {
    let busy = Reply::new(429, "").header("Retry-After", 0);
    let replies = [
        (Reply::new(401, ""), "401"),
        (busy, "429"),
        (Reply::new(500, ""), "500"),
        (Reply::hang(), "timed out"),
    ];
    for (reply, reason) in replies {
        let server = Server::start(move |_| reply.clone());
        let mut repo = drifted_repo();
        repo.env("TGPIPE_DRIFT_WEBHOOK", &format!("{}/hunter2", server.url));
        if reason == "timed out" {
            repo.env("TGPIPE_HTTP_TIMEOUT", "0.2");
        }
        let run = report(&repo, 1).exits(2).says(&["cannot post", reason]);
        let page = repo.read("report.md");
        assert!(page.contains("group.web"));
        assert!([run.stdout, run.stderr, page].iter().all(|text| !text.contains("hunter2")));
    }
}
