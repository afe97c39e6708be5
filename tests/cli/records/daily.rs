//! A team's usual days, with no settings.

use super::world::world;
use crate::gitlab_model::GitLab;
use crate::player::{Merge, Status};

#[test]
fn a_change_is_previewed_merged_clicked_and_checked_for_drift() {
    let repo = world("net; db: net; dns");
    let gitlab = GitLab::hosting(&repo).with_access_token();
    assert_eq!(gitlab.push().passed().clicked(), ["apply:db", "apply:dns", "apply:net"]);
    assert_eq!(repo.deployed("db"), "1(1)");

    repo.branch().resize("net", 2).touch("dns/main.tf");
    assert_eq!(gitlab.merge_request().passed().stacks("plan"), ["db", "dns", "net"]);
    assert_eq!((gitlab.notes(1).len(), repo.deployed("net")), (1, "1".into()));

    let run = gitlab.player().without_clicks().merge().green();
    assert_eq!((run.waiting(), run.job("apply:dns").status), (vec!["apply:net"], Status::Passed));
    run.said("plan:net", &["Same as reviewed in !1"]);
    let run = run.click("apply:net");
    assert_eq!(run.waiting(), ["apply:db"]);
    run.click("apply:db").passed();
    assert_eq!((gitlab.notes(1).len(), repo.deployed("db")), (2, "1(2)".into()));

    assert_eq!(gitlab.push().passed().stacks("plan"), [""; 0]);
    gitlab.schedule().passed();
    repo.tamper_with("dns");
    let drift = gitlab.schedule();
    assert_eq!(drift.said("drift-report", &["1 drifted, 2 clean"]).status(), Status::Failed);
}

#[test]
fn every_kind_of_merge_finds_its_review() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    repo.settings("pipeline: {approval: reviewed}");
    gitlab.push().passed();
    for (method, number) in [Merge::Commit, Merge::Squash, Merge::FastForward].into_iter().zip(1..) {
        repo.branch().resize("net", number + 1);
        gitlab.merge_request().passed();
        let run = gitlab.player().without_clicks().merge_by(method).passed();
        run.said("plan:net", &[&format!("Same as reviewed in !{number}")]);
    }
    assert_eq!(repo.deployed("net"), "4");
}

#[test]
fn a_failed_apply_is_planned_and_triggered_again() {
    let repo = world("net; db: net");
    let gitlab = GitLab::hosting(&repo);
    repo.failing(&["net"]);
    let run = gitlab.push();
    run.failed("apply:net", &["may have made some of its changes", "retry `plan:net`, and then `run:net`"]);
    repo.failing(&[]);
    run.retry("plan:net").retry("run:net").passed();
    assert_eq!(repo.deployed("db"), "1(1)");
    assert_eq!(gitlab.push().stacks("plan"), [""; 0]);
}
