//! What GitLab's deployments make of a series of pipelines, played whole.

pub mod world;

mod daily;

use crate::generated::Pipeline;
use crate::gitlab_model::GitLab;
use crate::repo::{BINARY, Run};

impl GitLab<'_> {
    /// Runs tgpipe in the repository itself, as a job on `main` does that no push has started.
    pub fn job(&self, arguments: &str) -> Run {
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
        Run::of(&mut command)
    }

    /// The applies and destroys that the deployments alone ask for, such as `apply:db destroy:old`.
    #[track_caller]
    pub fn owed(&self) -> String {
        let pipeline = Pipeline::parse(&self.job("generate --mode apply").ok().stdout);
        let changes =
            |role: &&str| ["apply:", "reapply:", "destroy:"].iter().any(|action| role.starts_with(action));
        Vec::from_iter(pipeline.roles().into_iter().filter(changes)).join(" ")
    }
}
