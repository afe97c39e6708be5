//! The jobs of drift mode: checks, remediation and the report.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::review::{MIXED, change, plan_of, update};
use super::scripted::{applied, plans, scripted};
use crate::player::{Player, Status};
use crate::repo::{Repo, Run};
use crate::server::{Reply, Server};

const DRIFT: &str = "--mode drift";
const WEBHOOK: &str = "TGPIPE_DRIFT_WEBHOOK";
const RESIZED: [&str; 2] = [
    include_str!("../../fixtures/plans/resized.tofu.json"),
    include_str!("../../fixtures/plans/resized.terraform.json"),
];

/// The job that checks a stack with this plan.
fn check(plan: impl ToString, ignore: &[&str]) -> Run {
    let repo = scripted("a", &format!("drift: {}", json!({"ignore": ignore})));
    repo.file("a/plan.json", plan.to_string());
    Player::new(&repo).play(DRIFT).run_of("drift:a")
}

/// Checks on one plan, and remediates on another.
fn remediate(settings: &str, checked: Value, fresh: Value) -> (Run, bool) {
    let repo = scripted("a", settings);
    repo.file("a/plan.json", checked.to_string());
    let change_again = |name: &str, checkout: &Path| {
        if name == "remediate:a" {
            fs::write(checkout.join("a/plan.json"), fresh.to_string()).unwrap();
        }
    };
    let run = Player::new(&repo).meddling(change_again).play(DRIFT).run_of("remediate:a");
    (run, !applied(&repo).is_empty())
}

fn resized_group() -> Value {
    update("group.web", json!({"size": 5}), json!({"size": 2}))
}

/// The first stack of the sketch has drifted.
fn drifted(sketch: &str, settings: &str) -> Repo {
    let repo = scripted(sketch, settings);
    plans(&repo, sketch.split(';').next().unwrap(), [resized_group()], &[]);
    repo
}

fn page(run: &Player) -> String {
    run.artifact("drift-report", "drift-report.md")
}

fn only_result(directory: &Path) -> PathBuf {
    fs::read_dir(directory.join(".tgpipe/results")).unwrap().next().unwrap().unwrap().path()
}

#[test]
fn only_a_check_that_found_drift_is_remediated() {
    let repo = scripted("drifted; clean; failed; garbled", "drift: {remediate: auto}");
    repo.file("drifted/plan.json", RESIZED[0])
        .file("failed/error", "no credentials")
        .file("garbled/plan.json", "{}");
    plans(&repo, "clean", [change("a.b", &["no-op"])], &[]);
    let run = Player::new(&repo).play(DRIFT);
    run.run_of("drift:drifted").exits(3).prints(&["terraform_data.this  (input.size)", "output.direct"]);
    run.run_of("remediate:clean").ok().prints(&["No drift in clean"]);
    run.failed("remediate:failed", &["the check of this stack failed", "Terragrunt failed"]);
    run.failed("remediate:garbled", &["not a plan"]);
    assert_eq!(applied(&repo), ["drifted"]);
}

#[test]
fn results_and_reports_hold_no_values() {
    let repo = scripted("a", "");
    repo.file("a/plan.json", MIXED[1]);
    let run = Player::new(&repo).play(DRIFT);
    let result = fs::read_to_string(only_result(&run.job("drift:a").artifacts)).unwrap();
    for text in [run.run_of("drift:a").exits(3).stdout, result, page(&run)] {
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
    let settings =
        "review: {allow_destroy: ['*']}\ndrift: {remediate: auto, ignore: ['.*\\.size', 'a\\.hidden']}";
    let created = || change("a.new", &["create"]);
    for (fresh, code, text, applies) in [
        (vec![created()], 0, "is undone", true),
        (vec![], 0, "No drift is left", false),
        (vec![resized_group()], 0, "No drift is left", false),
        (vec![change("a.b", &["delete"])], 1, "never", false),
        (vec![change("a.b", &["create", "delete"])], 1, "never", false),
        (vec![created(), change("a.hidden", &["delete"])], 1, "destroy a.hidden", false),
        (vec![created(), resized_group()], 1, "ignore_changes", false),
        (vec![json!(1)], 2, "not a well-formed plan", false),
    ] {
        let (run, has_applied) = remediate(settings, plan_of([created()]), plan_of(fresh));
        assert_eq!(has_applied, applies, "{}", run.exits(code).says(&[text]).stdout);
    }
}

#[test]
fn an_approval_covers_only_the_destroys_that_were_shown_and_are_allowed() {
    let replaced = || change("a.b", &["delete", "create"]);
    let allowed = "review: {allow_destroy: ['a.*']}";
    for (review, checked, fresh, refusal) in [
        ("", resized_group(), vec![replaced()], Some("did not show")),
        ("", replaced(), vec![replaced()], None),
        ("review:", replaced(), vec![replaced()], Some("review.allow_destroy")),
        (allowed, replaced(), vec![replaced()], None),
        (allowed, replaced(), vec![replaced(), change("a.c", &["delete"])], Some("did not show")),
        (allowed, replaced(), vec![change("a.b", &["delete"])], Some("did not show")),
    ] {
        let settings = format!("drift: {{remediate: manual}}\n{review}");
        let (run, has_applied) = remediate(&settings, plan_of([checked]), plan_of(fresh));
        run.exits(refusal.is_some().into()).says(refusal.as_slice());
        assert_eq!(has_applied, refusal.is_none());
    }
}

#[test]
fn the_report_tells_drift_from_failure_and_remediation() {
    let repo = drifted("live/a; live/b", "");
    let run = Player::new(&repo).play(DRIFT);
    run.run_of("drift-report").exits(3).prints(&["2 stacks: 1 drifted, 1 clean"]);
    assert_eq!(
        page(&run),
        "# Drift report\n\n2 stacks: 1 drifted, 1 clean.\n\n## Drifted\n\n### `live/a`\n\n\
         ```text\n  update   group.web  (size)\n```\n"
    );
    let run = Player::new(repo.settings("drift: {remediate: auto}")).play(DRIFT);
    run.run_of("drift-report").ok().prints(&["1 remediated"]);
    assert!(page(&run).contains("## Remediated\n\n### `live/a`"));

    let run = Player::new(repo.settings("").stack("live/c", &[]).file("live/c/error", "")).play(DRIFT);
    run.run_of("drift-report").exits(1).prints(&["1 drifted, 1 failed, 1 clean"]);
    assert!(page(&run).contains("- `live/c`: `Terragrunt failed before the plan`"), "{}", page(&run));
}

#[test]
fn missing_and_damaged_results_are_errors() {
    let repo = drifted("a", "drift: {fail: false}");
    type Fault = fn(PathBuf) -> std::io::Result<()>;
    let faults: [(Fault, _); 2] =
        [(fs::remove_file, "1 without a result"), (|file| fs::write(file, "{\"stack\":"), "damaged")];
    assert_eq!(Player::new(&repo).play(DRIFT).status(), Status::Passed);
    for (fault, text) in faults {
        let spoil = |name: &str, checkout: &Path| {
            if name == "drift-report" {
                fault(only_result(checkout)).unwrap();
            }
        };
        let run = Player::new(&repo).meddling(spoil).play(DRIFT);
        assert_eq!(run.failed("drift-report", &[text]).status(), Status::Failed);
    }
}

#[test]
fn names_cannot_break_out_of_the_report_or_the_message() {
    let (server, repo) = (Server::start(|_| Reply::new(200, "ok")), scripted("a`<!channel>&", ""));
    plans(&repo, "a`<!channel>&", [change("a.b[\"\n```\n# x\"]", &["create"])], &[]);
    let page = page(&Player::new(&repo).with(WEBHOOK, &server.url).play(DRIFT));
    assert!(page.contains("### `a'<!channel>&`\n"), "{page}");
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
    let play = |repo: &Repo| {
        let player =
            Player::new(repo).with(WEBHOOK, &server.url).with("CI_JOB_URL", "https://gitlab.test/j/8");
        player.with("CI_PIPELINE_URL", "https://gitlab.test/p/7").play(DRIFT).run_of("drift-report")
    };
    play(&scripted("a", "")).ok();
    let links = "<https://gitlab.test/j/8|Full report>\n<https://gitlab.test/p/7|Pipeline>";
    assert_eq!(message(&server), format!("*Drift report*\n1 stack: 1 clean.\n{links}"));
    let stacks = Vec::from_iter((0..20).map(|index| format!("{}{index}", "deep/".repeat(50))));
    let repo = scripted(&stacks.join(";"), "");
    stacks.iter().for_each(|stack| plans(&repo, stack, [resized_group()], &[]));
    play(&repo).exits(3);
    let text = message(&server);
    assert!(text.len() < 4000 && text.contains("20 drifted") && text.contains(" more\n<https://"), "{text}");
}

#[test]
fn a_busy_webhook_is_tried_again() {
    let was_asked = AtomicBool::new(false);
    let server = Server::start(move |_| match was_asked.swap(true, Ordering::SeqCst) {
        false => Reply::new(429, "").header("Retry-After", 0),
        true => Reply::new(200, "ok"),
    });
    Player::new(&drifted("a", "")).with(WEBHOOK, &server.url).play(DRIFT).run_of("drift-report").exits(3);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_failed_post_leaves_the_report_and_hides_the_url() {
    let (repo, busy) = (drifted("a", ""), Reply::new(429, "").header("Retry-After", 0));
    let replies = [
        (Reply::new(401, ""), "401"),
        (busy, "429"),
        (Reply::new(500, ""), "500"),
        (Reply::hang(), "timed out"),
    ];
    for (reply, reason) in replies {
        let server = Server::start(move |_| reply.clone());
        let player = Player::new(&repo).with(WEBHOOK, &format!("{}/hunter2", server.url));
        let run =
            player.with("TGPIPE_HTTP_TIMEOUT", if reason == "timed out" { "0.2" } else { "3" }).play(DRIFT);
        let log = run.run_of("drift-report").exits(2).says(&["cannot post", reason]).stdout;
        assert!(page(&run).contains("group.web"));
        assert!([log, page(&run)].iter().all(|text| !text.contains("hunter2")));
    }
}
