//! `tgpipe status`

use std::path::PathBuf;

use super::{Context, Status};
use crate::change::{Analysis, Query, RecordSource};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Severity};
use crate::output::status;

#[derive(clap::Args)]
#[command(after_help = "\
It compares the checked-out commit with GitLab's deployments from the default branch. In a job it uses the job's
token. Elsewhere it needs an access token with the scope `read_api` in TGPIPE_GITLAB_TOKEN. It sends that token only
to the host of the git remote `origin`.

Examples:
  tgpipe status
  tgpipe status live/prod --format json | jq '.stacks[] | select(.state != \"current\")'")]
pub struct StatusArgs {
    /// Show only the stacks under this directory
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// The output format
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: StatusFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StatusFormat {
    Text,
    Json,
}

pub fn run(args: StatusArgs, context: &Context) -> Result<Status> {
    let Context { environment, ci, console } = context;
    let checkout = context.open(&args.directory)?;
    if !checkout.workspace.settings.pipeline.environments {
        let error =
            ErrorKind::Settings.error("no deployments are recorded, because `pipeline.environments` is off");
        return Err(error.help("turn it on; the next pipeline on the default branch then plans every stack"));
    }
    let (repository, commit) = (checkout.repository()?, checkout.repository()?.head()?);
    let source = RecordSource::of_default_branch(ci, environment, repository)?;
    let Analysis { project, selection } = checkout.at(&commit)?.analyse(&Query::default().owed(&source))?;
    // What would stop an apply is worth knowing, and is no failure of this command.
    let warn = |found: &Diagnostic| found.clone().with_severity(Severity::Warning);
    let diagnostics = Vec::from_iter(
        selection.diagnostics.iter().filter(|it| it.is_error() || selection.notices.contains(it)).map(warn),
    );
    console.diagnostics(&diagnostics);
    let standings = selection.standings.unwrap_or_default();
    match args.format {
        StatusFormat::Text => console.styled(&status::text(&standings, &project.shared_parent(), &commit))?,
        StatusFormat::Json => console.raw(status::json(&standings, &commit, &diagnostics)?)?,
    }
    Ok(Status::Fine)
}
