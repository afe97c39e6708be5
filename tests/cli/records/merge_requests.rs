//! A merge request previews the merge, and says what else that will run.

use super::world::world;
use crate::gitlab_model::{Deployment, GitLab};
use crate::repo::Repo;

/// Does something on `main` while the branch `change` is checked out.
fn on_main(repo: &Repo, work: impl FnOnce() -> String) {
    repo.commit();
    repo.git(&["switch", "-q", "main"]);
    work();
    repo.git(&["switch", "-q", "change"]);
}

#[track_caller]
fn assert_has_line(report: &str, texts: &[&str]) {
    assert!(
        report.lines().any(|line| texts.iter().all(|text| line.contains(text))),
        "no {texts:?} in:\n{report}"
    );
}

#[test]
fn a_branch_that_is_behind_is_previewed_as_merged_with_one_commit_of_the_target() {
    let repo = world("net; dns");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net dns");
    repo.branch().touch("net/main.tf");
    on_main(&repo, || {
        repo.resize("net", 2).resize("dns", 2).settings("review: {}");
        gitlab.deploy("net dns")
    });
    let run = gitlab.player().with("GIT_DEPTH", "1").merge_request().passed();
    assert!(run.report().starts_with("**No changes in 1 stack.**"), "{}", run.report());
    on_main(&repo, || repo.resize("net", 3).commit());
    let report = run.retry("plan:net").retry("report").passed().report();
    assert!(report.starts_with("**No changes in 1 stack.**"), "{report}");
}

#[test]
fn a_dependent_that_only_the_target_has_is_previewed() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net");
    repo.branch().resize("net", 2);
    on_main(&repo, || {
        repo.stack("db", &["net"]).resize("db", 1);
        gitlab.deploy("db")
    });
    assert_eq!(gitlab.merge_request().passed().stacks("plan"), ["db", "net"]);
}

#[test]
fn a_conflict_or_a_target_that_cannot_be_fetched_is_said_at_the_top() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net");
    repo.branch().resize("net", 2);
    on_main(&repo, || repo.resize("net", 3).commit());
    for (target, why) in [("main", "conflict"), ("gone", "could not be fetched")] {
        let report = gitlab
            .player()
            .with("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", target)
            .merge_request()
            .passed()
            .report();
        assert_has_line(report.lines().next().unwrap(), &["a preview of the branch alone", why]);
        assert_has_line(&report, &["`net`", "1 to update"]);
    }
}

#[test]
fn each_pending_stack_is_listed_with_what_it_lacks_and_those_upstream_are_planned() {
    let repo = world("net; app: net; dev; dns; mail; old; current");
    let gitlab = GitLab::hosting(&repo);
    repo.settings("stacks: [{match: app, after: [dev]}]\ndestroy: [old]");
    gitlab.record(Deployment::by("apply:dns", &gitlab.deploy("net dev app dns old current")).failed());
    let lacks = |commit: String| format!("it lacks {}", &commit[..8]);
    let [net, dev] = ["net", "dev"].map(|stack| lacks(repo.resize(stack, 2).commit()));
    repo.remove("old").branch().resize("app", 2);
    let run = gitlab.merge_request().passed();
    assert_eq!(run.stacks("plan"), ["app", "net"]);
    let report = run.report();
    assert_has_line(&report, &["`net` is pending", &net, "holds up this change, which depends on it"]);
    assert_has_line(&report, &["`dev` is pending", &dev, "holds up this change, through `after`"]);
    assert_has_line(&report, &["`dns` is pending", "its last job failed", "does not wait for it"]);
    assert_has_line(&report, &["`mail` is pending", "never applied"]);
    assert_has_line(&report, &["`old` is pending", "waits to be destroyed"]);
    assert_has_line(&report, &["[`net`]", "&nbsp;pending", "1 to update"]);
    assert!(!report.contains("`current`"), "{report}");
}

#[test]
fn a_change_that_selects_nothing_still_says_what_the_merge_will_run() {
    let repo = world("net; old");
    let gitlab = GitLab::hosting(&repo);
    repo.settings("exclude: [old]");
    gitlab.deploy("net");
    repo.resize("net", 2).branch().resize("old", 2);
    let report = gitlab.merge_request().passed().report();
    assert_has_line(&report, &["`net` is pending"]);
    assert_has_line(&report, &["`old` is changed, but gets no job"]);
}

#[test]
fn deployments_that_cannot_be_read_are_said_and_the_previews_go_on() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net");
    repo.branch().resize("net", 2);
    let report = gitlab.fail("/deployments", 403).merge_request().passed().report();
    assert_has_line(&report, &["It is not known what else the merge will run", "403"]);
    assert_has_line(&report, &["`net`", "1 to update"]);
}

#[test]
fn an_entry_that_a_later_commit_of_the_branch_drops_is_named_before_the_merge() {
    let repo = world("net; db");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net db");
    let draft = repo.branch().remove("db").settings("forget: [db]").commit();
    repo.settings("");
    let warning = format!("warning: db is removed, but this branch's commit {} listed it", &draft[..8]);
    gitlab.merge_request().said("detect-changes", &[&warning]);
    repo.settings("destroy: [db]");
    assert!(!gitlab.merge_request().job("detect-changes").log.contains("listed it"));
    assert_eq!(gitlab.merge().passed().stacks("destroy"), ["db"]);
}
