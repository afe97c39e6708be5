//! `tgpipe drift`: the steps of the jobs that `generate --mode drift` writes.

use std::path::PathBuf;

use super::workspace::Workspace;
use super::{Context, Status};
use crate::diagnostic::Result;
use crate::job::drift::report::DriftReport;
use crate::job::drift::steps::{self, DriftTarget};
use crate::job::review::Plan;
use crate::job::{Ending, JobLog};

const EXAMPLES: &str = "\
The jobs of `tgpipe generate --mode drift` run these commands. They may change with any release.

Examples:
  tgpipe drift check plan.json --stack live/vpc --results results
  tgpipe drift report --results results --expected 1 --output drift.md";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DriftArgs {
    #[command(subcommand)]
    step: DriftStep,
}

#[derive(clap::Subcommand)]
enum DriftStep {
    /// Record a stack's result. Exit status: 0 clean, 3 drift, 2 bad plan
    Check {
        /// Without it, record that the plan failed, and exit with 0
        #[arg(value_name = "PLAN.json")]
        plan: Option<PathBuf>,
        #[command(flatten)]
        target: StackResults,
        /// Where to start looking for .tgpipe.yml
        #[arg(long, value_name = "DIR", default_value = ".")]
        project: PathBuf,
    },
    /// Look up a stack's result. Exit status: 0 clean, 3 drift, 2 failed or missing
    Pending(StackResults),
    /// Judge a fresh plan as remediation. Exit status: 0 apply, 4 nothing to apply, 1 refused
    Gate {
        #[arg(value_name = "PLAN.json")]
        plan: PathBuf,
        #[command(flatten)]
        target: StackResults,
        /// Where to start looking for .tgpipe.yml
        #[arg(long, value_name = "DIR", default_value = ".")]
        project: PathBuf,
        /// Nobody approved this run
        #[arg(long)]
        auto: bool,
    },
    /// Mark a stack's drift as remediated
    Remediated(StackResults),
    /// Write the report, and post to TGPIPE_DRIFT_WEBHOOK. Exit status: 0 clean, 3 drift, 1 a stack failed
    Report {
        /// The directory of results
        #[arg(long, value_name = "DIR")]
        results: PathBuf,
        /// How many stacks were to be checked
        #[arg(long, value_name = "N")]
        expected: usize,
        /// Where to write the Markdown
        #[arg(long, value_name = "FILE")]
        output: PathBuf,
    },
}

#[derive(clap::Args)]
struct StackResults {
    /// The stack's path in the repository
    #[arg(long, value_name = "PATH", allow_hyphen_values = true)]
    stack: String,
    /// The directory of results
    #[arg(long, value_name = "DIR")]
    results: PathBuf,
}

impl StackResults {
    fn with<'a>(&'a self, log: &'a dyn JobLog) -> DriftTarget<'a> {
        DriftTarget { stack: &self.stack, results: &self.results, log }
    }
}

pub fn run(args: DriftArgs, context: &Context) -> Result<Status> {
    let Context { environment, ci, console } = context;
    let settings = |project: PathBuf| Workspace::find(&project, console).map(|workspace| workspace.settings);
    let ending = match args.step {
        DriftStep::Check { plan: None, target, .. } => {
            target.with(console).record_failure("the plan failed").map(|()| Ending::Passed)
        }
        DriftStep::Check { plan: Some(plan), target, project } => {
            let target = target.with(console);
            let checked = settings(project).and_then(|settings| target.check(&Plan::read(&plan)?, &settings));
            checked.or_else(|error| target.record_failure(&error.message).and(Err(error)))
        }
        DriftStep::Pending(target) => target.with(console).show(),
        DriftStep::Gate { plan, target, project, auto } => {
            let settings = settings(project)?;
            target.with(console).judge(&Plan::read(&plan)?, &settings, auto)
        }
        DriftStep::Remediated(target) => target.with(console).mark_remediated().map(|()| Ending::Passed),
        DriftStep::Report { results, expected, output } => {
            steps::publish(&DriftReport::gather(&results, expected)?, &output, ci, environment, console)
        }
    };
    ending.map(Status::from)
}
