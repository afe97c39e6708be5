//! `tgpipe review`

use std::path::PathBuf;

use super::{Context, Status};
use crate::diagnostic::{Diagnostic, Result};
use crate::disk::write_file;
use crate::output;
use crate::plan::{Plan, PlanJson};
use crate::run::Override;
use crate::run::gate::{self, Excuse};

const EXAMPLES: &str = "\
Examples:
  terragrunt plan -out=tfplan && terragrunt show -json tfplan > plan.json
  tgpipe review plan.json                         Summarise, and refuse destroys and replacements
  tgpipe review plan.json --report report.json    Also write the counts for the merge request widget
  tgpipe review plan.json --allow-destroy         Let this plan through

The exit status is 0 if the plan may be applied, 1 if it is refused, and 2 if the file is not a usable plan.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ReviewArgs {
    /// The output of `show -json` for a saved plan
    #[arg(value_name = "PLAN.json")]
    plan: PathBuf,
    /// Where to start looking for .tgpipe.yml
    #[arg(long, value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// Write the counts for GitLab's Terraform widget to this file, even if the plan is refused
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Allow every destroy and replacement, as TGPIPE_ALLOW_DESTROY=true does
    #[arg(long)]
    allow_destroy: bool,
}

pub fn run(args: ReviewArgs, context: &Context) -> Result<Status> {
    let Context { environment, console, .. } = context;
    let review = context.workspace(&args.project)?.settings.review.clone().unwrap_or_default();
    let plan = Plan::of(&PlanJson::read(&args.plan)?)?;
    if let Some(report) = &args.report {
        write_file(report, output::plan::gitlab_report(&plan))?;
    }
    console.styled(&output::plan::render(&plan))?;
    let (variable, assignment) =
        (Override::Destroy.variable(), format!("{}=true", Override::Destroy.variable()));
    let excuse = match () {
        () if args.allow_destroy => Excuse::Given("--allow-destroy"),
        () if environment.get(variable) == Some("true") => Excuse::Given(variable),
        () => Excuse::Possible(&assignment),
    };
    let diagnostics = gate::judge(&plan, &review, excuse);
    console.diagnostics(&diagnostics);
    Ok(Status::refused_if(diagnostics.iter().any(Diagnostic::is_error)))
}
