//! What GitLab's deployments make of a series of pipelines, played whole.

pub mod world;

mod daily;
mod drift;
mod late_applies;
mod late_destroys;
mod merge_requests;
mod moves;
mod notes;
mod owed;
mod random;
mod requests;
mod status;
mod trust;

use crate::generated::Pipeline;
use crate::gitlab_model::GitLab;
use crate::repo::{BINARY, Run};

impl GitLab<'_> {
    /// Runs tgpipe in the repository itself, as a job on `main` does that no push has started.
    pub fn job(&self, arguments: &str) -> Run {
        self.job_with(arguments, &[])
    }

    pub fn job_with(&self, arguments: &str, variables: &[(&str, &str)]) -> Run {
        let mut command = self.repo.command(BINARY);
        command
            .args(arguments.split_whitespace())
            .envs(self.predefined())
            .envs(self.records().variables.clone());
        command.envs([
            ("CI_PIPELINE_SOURCE", "web"),
            ("CI_COMMIT_BRANCH", "main"),
            ("CI_COMMIT_SHA", &self.repo.head()),
        ]);
        Run::of(command.envs(variables.iter().copied()))
    }

    /// The applies and destroys that the deployments alone ask for, such as `apply:db destroy:old`.
    #[track_caller]
    pub fn owed(&self) -> String {
        let pipeline = Pipeline::parse(&self.job("generate --mode apply").ok().stdout);
        changes_in(&pipeline).join(" ")
    }
}

/// The roles of the jobs that change a stack.
fn changes_in(pipeline: &Pipeline) -> Vec<&str> {
    let changes =
        |role: &&str| ["apply:", "reapply:", "destroy:"].iter().any(|action| role.starts_with(action));
    pipeline.roles().into_iter().filter(changes).collect()
}
