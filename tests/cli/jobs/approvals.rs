//! `approval: changes` and `after`.

use super::review::change;
use super::scripted::{applied, plans, scripted};
use crate::player::{Player, Status};
use crate::repo::Repo;

const APPLY: &str = "--mode apply";

#[test]
fn any_change_needs_a_click_and_an_empty_plan_none() {
    let repo = scripted("empty; moves: empty; imports; forgets; outputs", "");
    let (mut moved, mut imported) = (change("a.b", &["no-op"]), change("a.b", &["no-op"]));
    (moved["previous_address"], imported["change"]["importing"]) =
        ("a.old".into(), serde_json::json!({"id": "x"}));
    plans(&repo, "empty", [change("a.b", &["no-op"])], &[]);
    plans(&repo, "moves", [moved], &[]);
    plans(&repo, "imports", [imported], &[]);
    plans(&repo, "forgets", [change("a.b", &["forget"])], &[]);
    plans(&repo, "outputs", [], &[("more", "create")]);
    let run = Player::new(&repo).play(APPLY).passed();
    assert_eq!(run.clicked(), ["apply:forgets", "apply:imports", "apply:moves", "apply:outputs"]);
    assert_eq!(applied(&repo).len(), 5);
    Player::new(&repo).clicking(|_| false).play(APPLY);
    assert_eq!(applied(&repo), ["empty"]);
}

#[test]
fn an_overridden_verdict_applies_no_change_and_a_missing_one_means_a_click() {
    let repo = scripted("net", "");
    assert_eq!(Player::new(&repo).with("TGPIPE_RESULT", "").play(APPLY).passed().clicked(), ["apply:net"]);
    applied(&repo);
    plans(&repo, "net", [change("a.b", &["create"])], &[]);
    for name in ["TGPIPE_RESULT", "TGPIPE_VERDICT"] {
        let run = Player::new(&repo).with(name, "empty").with("TGPIPE_CLICKED", "true").play(APPLY);
        run.failed("apply:net", &["nobody approved", "1 to create"]);
    }
    assert!(applied(&repo).is_empty());
}

#[test]
fn a_nested_apply_has_its_keywords_and_the_overrides() {
    let settings = "  approval: each\n  apply: {manual_confirmation: Sure, tags: [write]}\nstacks: [{match: net, approval: changes}]";
    let mut repo = scripted("net; app", settings);
    let pipeline = repo.env("TGPIPE_ALLOW_OUTDATED", "true").pipeline(APPLY);
    assert_eq!(Vec::from_iter(pipeline.parts.keys()), ["run:net"]);
    let nested = &pipeline.parts["run:net"];
    assert_eq!(nested.document["variables"]["TGPIPE_ALLOW_OUTDATED"], "true");
    let keywords = ["manual_confirmation", "tags", "environment", "resource_group"]
        .map(|key| &nested.jobs["apply:net"][key]);
    assert_eq!(serde_json::json!(keywords), serde_json::json!(["Sure", ["write"], {"name": "net"}, "net"]));
}

#[test]
fn a_run_that_cannot_nest_falls_back_to_a_click_for_each_and_says_so() {
    let assert_falls_back = |repo: &Repo, reason| {
        repo.run("generate --mode apply").ok().says(&["falls back to `each`", reason]);
        assert_eq!(repo.pipeline(APPLY).manual_jobs(), ["apply:a", "apply:b", "apply:c"]);
    };
    for jobs in [9, 4] {
        assert_falls_back(&scripted("a; b; c", &format!("  limits: {{jobs: {jobs}}}")), "too large");
    }
    assert_falls_back(scripted("a; b; c", "").env("CI_PIPELINE_SOURCE", "parent_pipeline"), "child pipeline");
    assert_eq!(scripted("a; b; c", "  limits: {jobs: 10}").pipeline(APPLY).parts.len(), 3);
}

#[test]
fn after_holds_applies_back_without_an_edge_for_each_pair() {
    let repo = scripted(
        "dev/a; dev/b; prod/a; prod/b",
        "  approval: each\nstacks: [{match: prod/**, after: [dev/**]}]",
    );
    assert_eq!(repo.pipeline(APPLY).job("plan:prod/b")["needs"], serde_json::json!(["after:1"]));
    assert!(!repo.pipeline("").runs_before("plan:dev/a", "plan:prod/a"));
    let run = Player::new(&repo).clicking(|name| name != "apply:dev/b").play(APPLY);
    assert_eq!((run.jobs["plan:prod/a"].status, applied(&repo)), (Status::NotRun, vec!["dev/a".into()]));
}

#[test]
fn after_waits_for_settling_and_for_destroys_where_it_can() {
    let repo = Repo::with_backend().sketch("dev/net; dev/app: dev/net; dev/old; prod/net; prod/old");
    repo.reads_state("dev/net", "app", "dev/app")
        .settings("stacks: [{match: prod/**, after: [dev/**]}]")
        .branch();
    repo.touch("root.hcl").remove("dev/old").remove("prod/old").commit();
    let pipeline = repo.pipeline("--mode apply --base main");
    pipeline.orders("reapply:dev/net < plan:prod/net").orders("destroy:dev/old < plan:prod/net");
    pipeline.orders("destroy:dev/old < plan-destroy:prod/old");

    repo.append("prod/net/terragrunt.hcl", "dependencies { paths = [\"../../dev/net\"] }\n");
    let reading_back = repo.reads_state("dev/net", "prod", "prod/net").pipeline("--mode apply --all");
    reading_back.orders("apply:dev/app < apply:prod/net < replan:dev/net");
}
