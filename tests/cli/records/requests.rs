//! How many API requests it takes to read a large project's deployments.

use crate::gitlab_model::GitLab;
use crate::repo::Repo;

const STACKS: usize = 2_000;
const DEPLOYMENTS: usize = 50_000;

#[test]
fn a_large_project_takes_few_requests_and_its_oldest_skipped_destroy_comes_back() {
    let repo = Repo::new();
    (0..STACKS).for_each(|nth| _ = repo.config(&format!("s{nth}"), ""));
    let deployed = repo.config("old", "").commit();
    repo.remove("old").commit();
    // Every stack is deployed once at the start. Only the busy ones are deployed again, in turn.
    for (busy, most) in [(STACKS, 50), (1_900, 200), (1_550, 600), (50, 600)] {
        let gitlab = GitLab::hosting(&repo);
        gitlab.ran("apply:old", &deployed);
        for nth in (0..STACKS).chain((0..busy).cycle()).take(DEPLOYMENTS - 1) {
            gitlab.ran(&format!("apply:s{nth}"), &deployed);
        }
        assert_eq!(gitlab.owed(), "destroy:old");
        let requests = gitlab.requests_for("");
        println!("{busy} stacks were deployed lately: {requests} requests");
        assert!(requests <= most, "{requests} requests");
    }
}

/// Such a setting needs the deployment that each upstream stack had when its dependent was last applied.
#[test]
fn following_outputs_takes_no_more_requests() {
    let repo = Repo::new();
    for nth in 0..STACKS / 2 {
        repo.config(&format!("up{nth}"), "").stack(&format!("down{nth}"), &[&format!("up{nth}")]);
    }
    let deployed = repo.settings("changes: {dependents: outputs}").commit();
    let pairs = |count| (0..count).flat_map(|nth| [format!("up{nth}"), format!("down{nth}")]);
    // The busy pairs are deployed in turn, and last of all some upstream stacks without their dependents.
    for (busy, alone, most) in [(1_000, 0, 50), (1_000, 1_000, 100), (950, 950, 250), (800, 1_000, 600)] {
        let gitlab = GitLab::hosting(&repo);
        let earlier = pairs(STACKS / 2).chain(pairs(busy).cycle()).take(DEPLOYMENTS - STACKS / 2);
        for stack in earlier.chain((0..alone).map(|nth| format!("up{nth}"))) {
            gitlab.ran(&format!("apply:{stack}"), &deployed);
        }
        let status = gitlab.job("status --format json").ok().stdout;
        assert_eq!(status.matches(r#""state": "pending""#).count(), alone);
        let requests = gitlab.requests_for("");
        println!("{busy} pairs were deployed lately, and {alone} upstream stacks alone: {requests} requests");
        assert!(requests <= most, "{requests} requests");
    }
}

#[test]
fn a_stopped_environment_keeps_its_skipped_destroy_and_stopped_review_apps_take_no_requests() {
    let repo = Repo::new();
    let gitlab = GitLab::hosting(&repo);
    gitlab.ran("apply:gone/old", &repo.config("net", "").config("gone/old", "").commit());
    let removed = repo.remove("gone").commit();
    (0..300).for_each(|nth| _ = gitlab.ran(&format!("deploy:review/{nth}"), &removed));
    (0..5_000).for_each(|_| _ = gitlab.ran("apply:net", &removed));
    gitlab.records().environments.values_mut().for_each(|state| *state = "stopped");
    assert_eq!(gitlab.owed(), "destroy:gone/old");
    assert!(gitlab.requests_for("") < 10, "{} requests", gitlab.requests_for(""));
}
