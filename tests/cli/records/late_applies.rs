//! An apply that is clicked late goes on only if it undoes nothing.

use super::world::world;
use crate::gitlab_model::{Deployment, GitLab, JOB_TOKEN};
use crate::player::Player;
use crate::server::{Reply, Server};

const APPLY: &str = "apply:net";

/// A pipeline whose apply of size 2 waits for its click. Its jobs have only their own commit.
fn waiting<'a>(gitlab: &'a GitLab<'a>) -> Player<'a> {
    gitlab.deploy("net");
    gitlab.repo.commit();
    gitlab.repo.resize("net", 2);
    gitlab.player().with("GIT_DEPTH", "1").without_clicks().push().green()
}

#[test]
fn a_newer_deployment_stops_it_until_the_override_names_this_stack_and_commit() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    let (run, own) = (waiting(&gitlab), repo.head());
    repo.commit();
    let newer = repo.commit();
    gitlab.ran(APPLY, &newer);
    let run = run.click(APPLY);
    run.failed(APPLY, &[&newer, "is already deployed", &format!("TGPIPE_ALLOW_OUTDATED=net@{}", &own[..8])]);
    gitlab.set("TGPIPE_ALLOW_OUTDATED", &format!("net@{newer},db@{own}"));
    let run = run.retry(APPLY);
    run.failed(APPLY, &["is already deployed"]);
    assert_eq!(repo.deployed("net"), "1");
    gitlab.set("TGPIPE_ALLOW_OUTDATED", &format!("net@{own}"));
    run.retry(APPLY).passed();
    assert_eq!(repo.deployed("net"), "2");
}

#[test]
fn a_newer_apply_that_failed_and_a_newer_destroy_stop_it_too() {
    for (job, status, text) in
        [(APPLY, "failed", "applied in part"), ("destroy:net", "success", "already deployed")]
    {
        let repo = world("net");
        let gitlab = GitLab::hosting(&repo);
        let run = waiting(&gitlab);
        gitlab.record(Deployment { status, ..Deployment::by(job, &repo.commit()) });
        run.click(APPLY).failed(APPLY, &[text]);
    }
}

#[test]
fn a_revert_that_needed_no_click_stops_it() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    let run = waiting(&gitlab);
    repo.revert();
    gitlab.player().without_clicks().push().passed();
    run.click(APPLY).failed(APPLY, &["is already deployed"]);
    assert_eq!(repo.deployed("net"), "1");
}

#[test]
fn a_stack_that_has_since_been_moved_or_forgotten_is_not_built_at_its_old_path() {
    let repo = world("dns; net");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("dns");
    let (run, own) = (gitlab.player().without_clicks().push().green(), repo.head());
    repo.rename("net", "vpc").settings("moved: [{from: net, to: vpc}]");
    gitlab.deploy("vpc");
    let run = run.click(APPLY);
    run.failed(APPLY, &["moved or forgotten this stack"]);
    assert_eq!([repo.deployed("net"), gitlab.owed()], ["", ""]);
    repo.settings("forget: [net]").commit();
    let run = run.retry(APPLY);
    run.failed(APPLY, &["moved or forgotten this stack"]);
    // An entry for a stack that is still there stops nothing.
    repo.git(&["reset", "-q", "--hard", &own]);
    repo.settings("forget: [net]").commit();
    run.retry(APPLY).passed();
}

#[test]
fn a_tip_that_cannot_be_fetched_or_read_stops_it() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    let run = waiting(&gitlab);
    repo.settings("forget: [net").commit();
    let run = run.click(APPLY);
    run.failed(APPLY, &["cannot tell whether a newer commit has moved", "TGPIPE_ALLOW_OUTDATED="]);
    repo.revert().commit();
    repo.git(&["branch", "-m", "renamed"]);
    let run = run.retry(APPLY);
    run.failed(APPLY, &["the branch main cannot be fetched"]);
    assert_eq!(repo.deployed("net"), "1");
    repo.git(&["branch", "-m", "main"]);
    run.retry(APPLY).passed();
}

/// GitLab's own guard goes by the ids, and would refuse this.
#[test]
fn an_older_commit_that_was_deployed_after_its_plan_does_not_stop_it_and_nor_does_a_push() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    let run = waiting(&gitlab);
    gitlab.ran(APPLY, &repo.git(&["rev-parse", "HEAD~"]));
    repo.commit();
    run.click(APPLY).passed();
    assert_eq!([repo.deployed("net"), gitlab.owed()], ["2", ""]);
}

#[test]
fn after_a_rewritten_or_lost_history_only_the_tip_goes_on() {
    for is_lost in [false, true] {
        let repo = world("net");
        let gitlab = GitLab::hosting(&repo);
        let (run, own) = (waiting(&gitlab), repo.head());
        let rewritten = repo.git(&["commit-tree", "-p", "HEAD~", "-m", "other", "HEAD^{tree}"]);
        gitlab.ran(APPLY, &if is_lost { "1".repeat(40) } else { rewritten });
        repo.commit();
        let run = run.click(APPLY);
        run.failed(APPLY, &["another history", "not the branch's tip"]);
        repo.git(&["reset", "-q", "--hard", &own]);
        run.retry(APPLY).passed();
    }
}

#[test]
fn a_row_that_anyone_can_write_hides_no_newer_deployment() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    let (run, own) = (waiting(&gitlab), repo.head());
    gitlab.ran(APPLY, &repo.commit());
    // More than a page of them.
    for _ in 0..30 {
        gitlab.record(Deployment { job: None, ..Deployment::by(APPLY, &own) });
        gitlab.record(Deployment { branch: "side".into(), ..Deployment::by(APPLY, &own) });
        gitlab.record(Deployment { is_tag: true, ..Deployment::by(APPLY, &own) });
        gitlab.ran("deploy:net", &own);
    }
    run.click(APPLY).failed(APPLY, &["is already deployed"]);
}

#[test]
fn an_answer_that_cannot_be_trusted_stops_it() {
    let (repo, elsewhere) = (world("net"), Server::start(|_| Reply::new(200, "[]")));
    let gitlab = GitLab::hosting(&repo);
    let run = waiting(&gitlab);
    gitlab.fail("/deployments", 401);
    let mut run = run.click(APPLY);
    run.failed(APPLY, &["cannot tell", "401"]);
    let another_stack = Deployment::by("apply:db", &repo.head()).row();
    for reply in [
        Reply::new(200, "<html>"),
        Reply::new(200, ""),
        Reply::new(200, format!("[{another_stack}]")),
        Reply::new(302, "").header("Location", &elsewhere.url),
    ] {
        gitlab.recover().spoil("/deployments", reply, usize::MAX);
        run = run.retry(APPLY);
        assert!(
            !run.failed(APPLY, &["cannot tell", "TGPIPE_ALLOW_OUTDATED="]).job(APPLY).log.contains(JOB_TOKEN)
        );
    }
    assert_eq!((repo.deployed("net"), elsewhere.requests().len()), ("1".into(), 0));
    gitlab.recover().spoil("/deployments", Reply::new(502, ""), 1);
    run.retry(APPLY).passed();
}

#[test]
fn a_stack_that_the_tip_lacks_or_keeps_in_another_state_is_not_applied_whatever_the_settings_say() {
    let repo = world("dns; net");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("dns");
    let run = waiting(&gitlab);
    repo.keeps_state_at("net", "other").commit();
    let run = run.click(APPLY);
    run.failed(APPLY, &["state another address"]);
    repo.revert().rename("net", "vpc").keeps_state_at("vpc", "net").commit();
    run.retry(APPLY).failed(APPLY, &["removed, moved or forgotten this stack"]);
    assert_eq!(repo.deployed("net"), "1");
}

#[test]
fn an_apply_from_a_branch_ahead_does_not_stop_the_tip() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    let run = waiting(&gitlab);
    let ahead = repo.git(&["commit-tree", "-p", "HEAD", "-m", "ahead", "HEAD^{tree}"]);
    repo.git(&["branch", "side", &ahead]);
    gitlab.record(Deployment { branch: "side".into(), ..Deployment::by(APPLY, &ahead) });
    run.click(APPLY).passed();
}

#[test]
fn a_tag_may_add_a_stack_but_not_bring_back_one_that_the_default_branch_has_removed() {
    let repo = world("net; old; new");
    let gitlab = GitLab::hosting(&repo);
    let with_new = repo.commit();
    repo.remove("new");
    gitlab.deploy("net old");
    repo.branch().git(&["checkout", &with_new, "--", "new"]);
    repo.commit();
    repo.git(&["switch", "-q", "main"]);
    repo.remove("old").commit();
    repo.git(&["switch", "-q", "change"]);
    let as_tag = gitlab.player().with("CI_COMMIT_BRANCH", "").with("CI_COMMIT_TAG", "v1");
    let run = as_tag.play("--mode apply --all");
    run.failed("apply:old", &["has removed, moved or forgotten this stack"]);
    assert_eq!(repo.deployed("new"), "1");
}
