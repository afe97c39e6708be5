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
