//! Pushes to the default branch that make `generate --mode apply` work hardest.

use crate::gitlab_model::GitLab;
use crate::repo::Repo;
use crate::shapes::{accounts, build, settle};

pub type Push = fn(usize) -> Repo;

/// A tenth of the stacks were last deployed by a commit of their own. Then the root file is edited.
pub fn after_many_deployments(count: usize) -> Repo {
    let mut repo = build(accounts(count));
    let (first, hosted) = (repo.commit(), repo.clone());
    let gitlab = GitLab::hosting(&hosted);
    for (index, path) in paths(count).enumerate() {
        let commit = match index % 10 {
            0 => repo.touch(&format!("{path}/terragrunt.hcl")).commit(),
            _ => first.clone(),
        };
        gitlab.ran(&format!("apply:{path}"), &commit);
    }
    gitlab.predefined().iter().for_each(|(name, value)| _ = repo.env(name, value));
    repo.append("root.hcl", "inputs = { a = 1 }\n");
    pushed(repo)
}

pub fn moving_all(count: usize) -> Repo {
    let repo = build(accounts(count));
    let entries = paths(count).map(|path| format!("- {{from: {path}, to: moved/{path}}}\n"));
    repo.settings(&format!("moved:\n{}", entries.collect::<String>())).rename("live", "moved/live");
    pushed(repo)
}

/// Every other account goes, and `count` stacks stay.
pub fn removing_half(count: usize) -> Repo {
    let repo = build(accounts(2 * count));
    for account in
        paths(2 * count).filter_map(|path| Some(path.strip_suffix("/stack-0")?.to_owned())).step_by(2)
    {
        repo.remove(&account);
    }
    pushed(repo)
}

fn paths(count: usize) -> impl Iterator<Item = String> {
    accounts(count).into_iter().map(|(path, _)| format!("live/{path}"))
}

fn pushed(mut repo: Repo) -> Repo {
    let before = repo.git(&["rev-parse", "HEAD"]);
    repo.commit();
    repo.env("GITLAB_CI", "true").env("CI_PIPELINE_SOURCE", "push").env("CI_COMMIT_BEFORE_SHA", &before);
    repo.env("CI_DEFAULT_BRANCH", "main").env("CI_COMMIT_BRANCH", "main");
    settle(&repo);
    repo
}
