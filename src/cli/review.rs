//! `tgpipe review`

use std::path::PathBuf;

use super::console::{self};
use super::workspace::Workspace;
use super::{Context, Status};
use crate::diagnostic::{Diagnostic, Result};
use crate::job::review::{Plan, gate, summary};

const OVERRIDE_VARIABLE: &str = "TGPIPE_ALLOW_DESTROY";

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
    let review = Workspace::find(&args.project, console)?.settings.review.unwrap_or_default();
    let plan = Plan::read(&args.plan)?;
    if let Some(report) = &args.report {
        console::write_file(report, &plan.gitlab_report())?;
    }
    console.styled(&summary::render(&plan))?;
    console.diagnostics(&gate::warnings(&plan, &review));

    let forbidden = gate::forbidden(&plan, &review);
    if forbidden.is_empty() {
        if plan.destructive().next().is_some() {
            console.styled("\n`review.allow_destroy` allows every destroy and replacement.\n")?;
        }
        return Ok(Status::Fine);
    }
    let finding = gate::describe(&forbidden, " that `review.allow_destroy` does not list");
    if args.allow_destroy || environment.get(OVERRIDE_VARIABLE) == Some("true") {
        let cause = if args.allow_destroy { "--allow-destroy" } else { OVERRIDE_VARIABLE };
        console.diagnostics(&[Diagnostic::warning(format!("the gate is overridden by {cause}; {finding}"))]);
        return Ok(Status::Fine);
    }
    console.diagnostics(&[Diagnostic::error(finding).help(format!(
        "if that is intended, list the addresses in .tgpipe.yml, or run once with {OVERRIDE_VARIABLE}=true"
    ))]);
    Ok(Status::Refused)
}
