//! Any Developer can write a deployment.

use super::world::world;
use crate::gitlab_model::{Deployment, GitLab};

/// Rows that no job of the default branch has made.
fn false_rows(job: &str, commit: &str) -> [Deployment; 4] {
    let row = || Deployment::by(job, commit);
    [
        Deployment { job: None, ..row() },
        Deployment { job: Some(("deploy".into(), 1)), ..row() },
        Deployment { branch: "side".into(), ..row() },
        Deployment { is_tag: true, ..row() },
    ]
}

#[test]
fn no_row_makes_the_default_branch_run_the_code_of_a_side_branch() {
    let repo = world("net; old");
    let gitlab = GitLab::hosting(&repo);
    let first = gitlab.deploy("net old");
    repo.git(&["switch", "-q", "-c", "side"]);
    let side = repo.stack("trap", &[]).touch("old/main.tf").commit();
    repo.git(&["switch", "-q", "main"]);
    repo.remove("old").commit();
    for job in ["apply:trap", "apply:old"] {
        let real = [Deployment::by(job, &side), Deployment::by(job, &side).failed()];
        for row in false_rows(job, &side).into_iter().chain(real) {
            gitlab.record(row);
            let run = gitlab.job("generate --mode apply").ok().prints(&["destroy:old", &first]);
            assert!(!run.stdout.contains(&side) && !run.stdout.contains("trap"), "{}", run.stdout);
        }
    }
    gitlab.job("generate --mode apply").says(&["warning: trap is no stack", "not in this branch's history"]);
}

#[test]
fn no_such_row_hides_a_skipped_apply_or_destroy() {
    let repo = world("net; old");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net old");
    let tip = repo.resize("net", 2).remove("old").commit();
    // Enough of them to push the true rows off the first pages.
    for _ in 0..40 {
        [false_rows("apply:net", &tip), false_rows("destroy:old", &tip)]
            .concat()
            .into_iter()
            .for_each(|row| _ = gitlab.record(row));
    }
    assert_eq!(gitlab.owed(), "apply:net destroy:old");
}

#[test]
fn a_stack_that_another_branch_has_applied_is_applied_again() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    let commit = gitlab.deploy("net");
    gitlab.record(Deployment { branch: "side".into(), ..Deployment::by("apply:net", &commit) });
    gitlab.job("generate --mode apply").ok().says(&["from another branch"]).prints(&["apply:net"]);
    assert_eq!(gitlab.ran("apply:net", &commit).owed(), "");
}
