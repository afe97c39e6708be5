//! `tgpipe review`

use std::path::PathBuf;

use super::workspace::Workspace;
use super::{Context, Status, console};
use crate::diagnostic::Result;
use crate::job::review::{Plan, gate, summary};

const EXAMPLES: &str = "\
Examples:
  terragrunt plan -out=tfplan && terragrunt show -json tfplan > plan.json
  tgpipe review plan.json                         Summarise, and refuse destroys and replacements
  tgpipe review plan.json --report report.json    Also write the counts for the merge request widget
  tgpipe review plan.json --allow-destroy         Let this plan through

Exit status: 0 the plan may be applied, 1 the gate refused, 2 the file is not a usable plan.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ReviewArgs {
    /// The output of `show -json` for a saved plan
    #[arg(value_name = "PLAN.json")]
    plan: PathBuf,
    /// Where to start looking for .tgpipe.yml
    #[arg(long, value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// Write GitLab's Terraform report, even if the gate refuses
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Allow every destroy and replacement; the same as TGPIPE_ALLOW_DESTROY=true
    #[arg(long)]
    allow_destroy: bool,
}

pub fn run(args: ReviewArgs, context: &Context) -> Result<Status> {
    let Context { environment, console, .. } = context;
    let review = Workspace::find(&args.project, console)?.settings.review.clone().unwrap_or_default();
    let plan = Plan::read(&args.plan)?;
    if let Some(report) = &args.report {
        console::write_file(report, &plan.gitlab_report())?;
    }
    console.styled(&summary::render(&plan))?;
    let by_variable =
        (environment.get(gate::OVERRIDE_VARIABLE) == Some("true")).then_some(gate::OVERRIDE_VARIABLE);
    let excuse = args.allow_destroy.then_some("--allow-destroy").or(by_variable);
    gate::enforce(&plan, &review, excuse, console).map(|()| Status::Fine)
}
