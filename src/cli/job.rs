//! `tgpipe job`: what every generated job runs.

use std::io;

use super::{Context, Status};
use crate::diagnostic::Result;
use crate::job;

#[derive(clap::Args)]
#[command(after_help = "\
The pipelines that `tgpipe generate` writes run this. It reads its instructions from standard input.

Examples:
  tgpipe job plan --generated-by 0.3.0 < spec.json")]
pub struct JobArgs {
    /// What the job is to do, for people who read the pipeline
    task: String,
    /// The version of tgpipe that wrote the pipeline
    #[arg(long, value_name = "VERSION")]
    generated_by: String,
}

pub fn run(args: JobArgs, context: &Context) -> Result<Status> {
    let Context { environment, ci, console } = context;
    job::require_same_series(&args.task, &args.generated_by)?;
    let input = io::read_to_string(io::stdin()).unwrap_or_default();
    job::run(&input, environment, ci, console, &|root| console.note_root(root)).map(Status::from)
}
