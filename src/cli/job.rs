//! `tgpipe job`: what the jobs of `runner: tgpipe` run.

use std::io;

use super::workspace::Workspace;
use super::{Context, Status};
use crate::diagnostic::{ErrorKind, Result};
use crate::job::runner::{self, JobContext};

#[derive(clap::Args)]
#[command(after_help = "\
The pipelines that `tgpipe generate` writes with `pipeline.runner: tgpipe` run this. It reads the job's variables.

Examples:
  tgpipe job plan --generated-by 0.2.0")]
pub struct JobArgs {
    /// What the job is to do
    task: String,
    /// The version of tgpipe that wrote the pipeline
    #[arg(long, value_name = "VERSION")]
    generated_by: String,
}

pub fn run(args: JobArgs, context: &Context) -> Result<Status> {
    let Context { environment, ci, console } = context;
    let task = runner::task(&args.task, &args.generated_by)?;
    let root = ci.project_directory.as_ref().and_then(|directory| directory.canonicalize().ok()).ok_or_else(
        || {
            ErrorKind::Usage
                .error("CI_PROJECT_DIR is not a directory")
                .help("this command runs in a generated job")
        },
    )?;
    let project = root.join(environment.get("TGPIPE_PROJECT").unwrap_or("."));
    let settings = || Ok(Workspace::find(&project, console)?.settings);
    let input = || io::read_to_string(io::stdin()).unwrap_or_default();
    JobContext { root: &root, environment, ci, log: console }.run(task, settings, input).map(Status::from)
}
