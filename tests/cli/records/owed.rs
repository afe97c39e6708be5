//! A change stays owed until it is applied.

use super::world::{HALF_MADE, world};
use crate::generated::Pipeline;
use crate::gitlab_model::{Deployment, GitLab};
use crate::repo::Repo;

#[test]
fn an_apply_that_failed_half_way_comes_back_although_it_was_reverted() {
    let repo = world("net; db: net; dns");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net db dns");
    repo.resize("net", 2).failing(&["net"]);
    gitlab.push().failed("apply:net", &["quota exceeded"]);
    repo.revert().failing(&[]);
    assert_eq!(gitlab.player().without_clicks().push().green().waiting(), ["apply:net"]);
    assert_eq!(repo.deployed("net"), HALF_MADE);
    assert_eq!(gitlab.push().passed().stacks("plan"), ["db", "net"]);
    assert_eq!([repo.deployed("net"), gitlab.owed()], ["1", ""]);
}

#[test]
fn a_new_stack_whose_first_apply_failed_is_destroyed_however_late() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net");
    repo.stack("db", &[]).resize("db", 1).failing(&["db"]);
    gitlab.push().failed("apply:db", &["quota exceeded"]);
    repo.revert().failing(&[]).commit();
    assert_eq!(gitlab.push().passed().clicked(), ["destroy:db"]);
    assert_eq!([repo.deployed("db"), gitlab.owed()], ["", ""]);
}

#[test]
fn a_job_that_started_and_did_not_pass_is_owed_and_one_that_never_started_is_not() {
    for (job, status, has_started, owed) in [
        ("apply:net", "failed", true, "apply:db apply:net"),
        ("apply:net", "canceled", true, "apply:db apply:net"),
        ("apply:net", "running", true, "apply:db apply:net"),
        ("reapply:net", "failed", true, "apply:db apply:net"),
        ("destroy:net", "failed", true, "apply:db apply:net"),
        ("destroy:net", "success", true, "apply:db apply:net"),
        ("apply:net", "canceled", false, ""),
        ("apply:net", "blocked", false, ""),
        ("remediate:net", "success", true, ""),
    ] {
        let repo = world("net; db: net");
        let gitlab = GitLab::hosting(&repo);
        gitlab.record(Deployment { status, has_started, ..Deployment::by(job, &gitlab.deploy("net db")) });
        assert_eq!(gitlab.owed(), owed, "{job} {status}");
    }
}

#[test]
fn a_failed_destroy_comes_back_even_if_no_apply_was_ever_recorded() {
    for recorded in ["net old", "net"] {
        let repo = world("net; old");
        let gitlab = GitLab::hosting(&repo);
        gitlab.deploy(recorded);
        // The push that removes it has several commits.
        repo.remove("old").commit();
        repo.commit();
        for _ in 0..2 {
            gitlab.record(Deployment::by("destroy:old", &repo.commit()).failed());
            assert_eq!(gitlab.owed(), "destroy:old");
        }
        assert_eq!(gitlab.ran("destroy:old", &repo.commit()).owed(), "");
    }
}

#[test]
fn a_skipped_destroy_comes_back_even_if_no_apply_was_ever_recorded() {
    // GitLab takes no `+` in an environment's name.
    for stack in ["old", "a+b"] {
        let repo = world(&format!("net; {stack}"));
        let gitlab = GitLab::hosting(&repo);
        gitlab.deploy(&format!("net {stack}"));
        gitlab.records().deployments.clear();
        repo.remove(stack);
        let run = gitlab.player().without_clicks().push().green();
        let [destroy] = run.waiting()[..] else { panic!("{:?}", run.waiting()) };
        repo.resize("net", 2).commit();
        assert_eq!(gitlab.push().passed().clicked(), ["apply:net", destroy]);
        assert_eq!([repo.deployed(stack), gitlab.owed()], ["", ""]);
    }
}

#[test]
fn a_failed_destroy_of_a_stack_that_lost_its_code_comes_back() {
    let repo = Repo::new();
    let gitlab = GitLab::hosting(&repo);
    repo.stack("net", &[]).stack("old", &[]).commit();
    repo.remove("old/main.tf").config("net", "locals { old = read_terragrunt_config(\"../old\") }");
    gitlab.record(Deployment::by("destroy:old", &repo.commit()).failed());
    assert_eq!(gitlab.ran("apply:net", &repo.touch("old/terragrunt.hcl").commit()).owed(), "destroy:old");
}

#[test]
fn the_skipped_destroy_of_a_unit_comes_back_unless_another_branch_offered_it_or_it_is_forgotten() {
    let unit = |name| format!("unit \"{name}\" {{\n  source = \"../units/a\"\n  path = \"{name}\"\n}}\n");
    let repo = Repo::new();
    let gitlab = GitLab::hosting(&repo);
    repo.config("units/a", "").file("live/terragrunt.stack.hcl", unit("net") + &unit("old")).commit();
    let removed = repo.file("live/terragrunt.stack.hcl", unit("net")).commit();
    gitlab.ran("apply:live/.terragrunt-stack/net", &repo.touch("live/terragrunt.stack.hcl").commit());
    let offer = |branch: &str| {
        let job = Deployment::by("destroy:live/.terragrunt-stack/old", &removed);
        gitlab
            .record(Deployment { status: "blocked", has_started: false, branch: branch.into(), ..job })
            .owed()
    };
    assert_eq!(offer("side"), "");
    assert!(offer("main").starts_with("destroy:"));
    repo.settings("forget: [live/.terragrunt-stack/old]").commit();
    assert_eq!(gitlab.owed(), "");
}

#[test]
fn a_dependent_is_owed_after_its_upstream_was_changed_and_changed_back() {
    for (dependents, owed) in
        [("all", "apply:app apply:db"), ("outputs", "apply:db"), ("direct", "apply:db"), ("none", "")]
    {
        let repo = world("net; db: net; app: db");
        let gitlab = GitLab::hosting(&repo);
        repo.settings(&format!("changes: {{dependents: {dependents}}}"));
        repo.append("db/terragrunt.hcl", "inputs = { id = dependency.d0.outputs.id }\n");
        gitlab.deploy("net db app");
        repo.resize("net", 2);
        gitlab.deploy("net");
        repo.revert();
        let commit = gitlab.deploy("net");
        let found = gitlab.owed();
        assert!(
            owed.split_whitespace().all(|job| found.contains(job)) && found.is_empty() == owed.is_empty(),
            "{dependents}: {found}"
        );
        let in_order = Vec::from_iter(found.split_whitespace().rev()).join(" ");
        assert_eq!(gitlab.ran(&in_order, &commit).owed(), "", "{dependents}");
    }
}

#[test]
fn a_run_by_hand_warns_of_what_is_owed_upstream_and_leaves_its_dependents_owed() {
    let repo = world("net; db: net; app: db; dns");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net db app dns");
    assert!(!gitlab.player().by_hand("db").passed().job("detect-changes").log.contains("warning"));
    assert_eq!(gitlab.owed(), "apply:app");
    repo.resize("net", 2).commit();
    let run = gitlab.job_with("generate --mode apply", &[("TGPIPE_STACKS", "app")]).ok();
    run.says(&["warning: net is upstream of this run", "warning: db is upstream of this run"]);
}

#[test]
fn the_log_gives_each_stacks_reason_and_the_first_commit_that_it_lacks() {
    let repo = world("net; db: net; dns; mail; old");
    let gitlab = GitLab::hosting(&repo);
    let first = gitlab.deploy("net db dns old");
    gitlab.record(Deployment::by("apply:dns", &first).failed());
    repo.file("notes.txt", "").commit();
    let lacked = repo.resize("net", 2).commit();
    repo.resize("net", 3).remove("old").settings("destroy: [old]").commit();
    let (log, since) =
        (gitlab.job("generate --mode apply").ok().stderr, format!("(owed since {})", &lacked[..8]));
    for (stack, texts) in [
        ("net", ["size changed", &since]),
        ("db", ["before a change to net", &since]),
        ("dns", ["has a job that failed", &first[..8]]),
        ("mail", ["has no deployment"; 2]),
        ("old", ["old"; 2]),
    ] {
        let line = log.lines().find(|line| line.starts_with(&format!("  {stack}")));
        assert!(line.is_some_and(|line| texts.iter().all(|text| line.contains(text))), "{stack} in:\n{log}");
    }
}

#[test]
fn an_outage_does_not_let_a_moved_state_through() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net");
    repo.keeps_state_at("net", "elsewhere").commit();
    gitlab.fail("/deployments", 403);
    for (flags, stacks) in [("", ""), ("", "net"), ("--all", "")] {
        let run = gitlab.job_with(&format!("generate --mode apply {flags}"), &[("TGPIPE_STACKS", stacks)]);
        assert_eq!(run.exits(2).says(&["cannot read the deployments"]).stdout, "");
    }
    gitlab.recover().job("generate --mode apply --all").exits(1).says(&["create everything again"]);
}

#[test]
fn a_stack_whose_commit_and_state_are_both_lost_is_not_built_again() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    gitlab.ran("apply:net", &"a".repeat(40));
    let run = gitlab.push();
    run.failed("plan:net", &["its state is empty"]);
    gitlab.set("TGPIPE_ALLOW_EMPTY_STATE", &format!("net@{}", repo.head()));
    run.retry("plan:net").passed();
}

#[test]
fn an_entry_must_fit_a_present_or_a_removed_stack() {
    let repo = world("prod/net; prod/old");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("prod/net prod/old");
    repo.remove("prod/old").settings("stacks: [{match: prod/old, approval: each}]").commit();
    assert_eq!(gitlab.owed(), "destroy:prod/old");
    assert_eq!(gitlab.ran("destroy:prod/old", &repo.commit()).owed(), "");
    for entry in ["match: prod/nte", "match: \"prd/**\"", "match: prod/net, after: [prod/nte]"] {
        repo.settings(&format!("stacks: [{{{entry}, approval: each}}]")).commit();
        gitlab
            .job("generate --mode apply")
            .exits(1)
            .says(&["no stack matches", "the nearest stack is prod/net"]);
    }
    for empty in ["[]", "# prod/net"] {
        repo.settings(&format!("stacks:\n  - match: {empty}\n    approval: each\n")).commit();
        gitlab.job("generate --mode apply").exits(1).says(&["`match` is empty", ".tgpipe.yml:2:"]);
    }
    repo.settings("").file("prod/.tgpipe.yml", "").commit();
    gitlab.job("generate --mode apply").exits(1).says(&["error: prod/.tgpipe.yml is not read"]);
}

#[test]
fn a_skipped_destroy_comes_back_whatever_the_stack_or_its_project_is_called() {
    let long = format!("live/{}/{}", "a".repeat(200), "b".repeat(200));
    for (directory, old) in
        [(".", "live/a+b@c"), ("live", &long), ("live", "live/網"), ("é", "é/old"), ("a+b", "a+b/old")]
    {
        let (repo, net) = (Repo::with_backend(), format!("{directory}/net").replace("./", ""));
        let (gitlab, generate) = (GitLab::hosting(&repo), format!("generate {directory} --mode apply"));
        let pipeline = || Pipeline::parse(&gitlab.job(&generate).ok().stdout);
        let apply = |stack: &str, commit: String| {
            let job = pipeline().job(&format!("apply:{stack}")).clone();
            let environment = job["environment"]["name"].as_str().unwrap().into();
            gitlab.record(Deployment { environment, ..Deployment::by("apply:it", &commit) });
        };
        apply(old, repo.stack(&net, &[]).stack(old, &[]).commit());
        apply(&net, repo.remove(old).commit());
        assert_eq!(pipeline().stacks("destroy"), [old]);
    }
}
