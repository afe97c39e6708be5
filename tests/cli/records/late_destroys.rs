//! A destroy that is clicked late first looks at the tip of the default branch.

use super::world::world;
use crate::gitlab_model::GitLab;
use crate::repo::Repo;

const DESTROY: &str = "destroy:old";

#[test]
fn it_destroys_nothing_that_the_tip_has_keeps_or_uses_and_still_works_after_another_push() {
    let repo = world("net; old");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net old");
    repo.remove("old");
    let (run, removal) = (gitlab.player().without_clicks().push().green(), repo.head());
    repo.revert().commit();
    let mut run = run.click(DESTROY);
    run.failed(DESTROY, &["old is not destroyed", "the stack is back"]);
    let changes: [fn(&Repo) -> &Repo; 8] = [
        |repo| repo.stack("new", &[]).keeps_state_at("new", "old"),
        |repo| repo.keeps_state_at("net", "old"),
        |repo| repo.stack("new", &[]).settings("moved: [{from: old, to: new}]"),
        |repo| repo.settings("forget: [old]"),
        |repo| repo.settings("exclude: [old]"),
        |repo| repo.reads_state("net", "old", "old"),
        |repo| {
            repo.settings("forget: [old]").commit();
            repo.settings("")
        },
        |repo| {
            repo.revert().append("old/terragrunt.hcl", "prevent_destroy = true\n").commit();
            repo.remove("old")
        },
    ];
    for (nth, change) in changes.into_iter().enumerate() {
        repo.git(&["reset", "-q", "--hard", &removal]);
        change(&repo).commit();
        run = run.retry(DESTROY);
        assert_eq!(repo.deployed("old"), "1", "change {nth}");
        run.failed(DESTROY, &["old is not destroyed"]);
    }
    repo.git(&["reset", "-q", "--hard", &removal]);
    repo.resize("net", 2).commit();
    run.retry(DESTROY).passed();
    assert_eq!([repo.deployed("old"), gitlab.owed()], ["", "apply:net"]);
}

#[test]
fn it_checks_the_tip_without_deployments_and_from_a_shallow_clone_too() {
    let repo = world("net; old");
    let gitlab = GitLab::hosting(&repo);
    repo.settings("pipeline: {environments: false}");
    gitlab.deploy("net old");
    repo.remove("old");
    let run = gitlab.player().with("GIT_DEPTH", "1").without_clicks().push().green();
    repo.revert().commit();
    let run = run.click(DESTROY);
    run.failed(DESTROY, &["the stack is back"]);
    repo.git(&["branch", "-m", "renamed"]);
    let run = run.retry(DESTROY);
    run.failed(DESTROY, &["cannot tell", "cannot be fetched"]);
    assert_eq!(repo.deployed("old"), "1");
    repo.git(&["branch", "-m", "main"]);
    repo.revert().commit();
    run.retry(DESTROY).passed();
}

#[test]
fn it_leaves_a_stack_that_was_back_in_between_to_the_newer_pipeline() {
    let repo = world("net; old");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net old");
    repo.remove("old");
    let run = gitlab.player().without_clicks().push().green();
    repo.revert().stack("net", &["old"]);
    gitlab.deploy("net");
    repo.remove("old").stack("net", &[]).commit();
    run.click(DESTROY).failed(DESTROY, &["was removed again"]);
    assert_eq!([repo.deployed("old"), gitlab.owed()], ["1", "apply:net destroy:old"]);
}
