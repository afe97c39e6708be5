//! Which stack a job is about, from its variables.

use std::path::{Path, PathBuf};

use anstyle::Style;

use super::JobContext;
use super::checkout::Checkout;
use super::terragrunt::Terragrunt;
use crate::diagnostic::{ErrorKind, Result};
use crate::gitlab::names::is_name_of;
use crate::job::report::PlanResult;
use crate::job::review::printable;
use crate::path::RepoPath;
use crate::pipeline::briefing::{PLANS_DIRECTORY, Task};
use crate::repo::git::Commit;
use crate::settings::Settings;

pub struct StackJob<'a> {
    pub context: &'a JobContext<'a>,
    pub settings: &'a Settings,
    pub task: Task,
    pub path: RepoPath,
    /// For a removed stack, the commit that still has it.
    pub old_commit: Option<Commit>,
}

impl<'a> StackJob<'a> {
    pub fn new(context: &'a JobContext<'a>, task: Task, settings: &'a Settings) -> Result<Self> {
        let variable = |name| context.environment.get(name).unwrap_or_default();
        let name = variable("STACK_NAME");
        let in_job_name = context.ci.job_name.as_ref().and_then(|job| job.split_once(':'));
        let old_commit = Commit::parse(variable("STACK_COMMIT"));
        let is_consistent = |path: &RepoPath| {
            in_job_name.is_some_and(|(_, own)| own == name)
                && is_name_of(name, path)
                && old_commit.is_some() == matches!(task, Task::PlanDestroy | Task::Destroy)
        };
        let path = RepoPath::new(variable("STACK_PATH")).filter(is_consistent).ok_or_else(|| {
            ErrorKind::Usage
                .error("this job's STACK_ variables are missing or overridden")
                .help("remove them from the project, group, pipeline and manual job")
        })?;
        Ok(Self { context, settings, task, path, old_commit })
    }

    pub fn root(&self) -> &Path {
        self.context.root
    }

    pub fn checkout(&self) -> Checkout<'_> {
        Checkout { root: self.root(), environment: self.context.environment }
    }

    pub fn is_set(&self, switch: &str) -> bool {
        self.context.environment.get(switch) == Some("true")
    }

    /// The stack's path, safely for a terminal.
    pub fn shown(&self) -> String {
        printable(&self.path.to_string())
    }

    /// Where the plan waits for its apply.
    pub fn plan_directory(&self) -> PathBuf {
        self.root()
            .join(PLANS_DIRECTORY)
            .join(PlanResult::key(&self.path.to_string(), self.old_commit.is_some()))
    }

    /// Makes the stack's directory exist as it is to be run.
    pub fn enter(&self) -> Result<Terragrunt<'_>> {
        if let Some(commit) = &self.old_commit {
            self.checkout().switch_to_old(commit)?;
        }
        Terragrunt::prepare(self.context, &self.path)
    }

    /// The last lines of the log: what happened, and what comes next.
    pub fn conclude(&self, happened: &str, next: &str) {
        let (bold, end) = (Style::new().bold(), if next.is_empty() { "" } else { "\n" });
        self.context.log.print(&format!("\n{bold}{happened}{bold:#}\n{next}{end}"));
    }
}
