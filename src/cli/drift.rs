//! `tgpipe drift`: the steps of the jobs that `generate --mode drift` writes.

use std::path::{Path, PathBuf};

use super::console::{self, Console};
use super::workspace::Workspace;
use super::{Context, Status};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, counted};
use crate::gitlab::http;
use crate::job::drift::report::DriftReport;
use crate::job::drift::results::{CheckOutcome, CheckRecord, DriftedObject, ResultFile};
use crate::job::drift::{Assessment, gate, message};
use crate::job::review::{Plan, printable, summary};

const WEBHOOK_VARIABLE: &str = "TGPIPE_DRIFT_WEBHOOK";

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
    fn slot(&self) -> ResultFile {
        ResultFile::of(&self.results, &self.stack)
    }

    fn name(&self) -> String {
        printable(&self.stack)
    }

    fn record(&self, outcome: CheckOutcome) -> Result<()> {
        let record = serde_json::json!(CheckRecord { stack: self.stack.clone(), outcome });
        self.slot().unmark()?;
        console::write_file(self.slot().file(), &format!("{record}\n"))
    }

    /// The drift that the stack's check found.
    fn findings(&self) -> Result<Vec<DriftedObject>> {
        match self.slot().read()?.outcome {
            CheckOutcome::Clean => Ok(Vec::new()),
            CheckOutcome::Drifted(findings) => Ok(findings),
            CheckOutcome::Failed(reason) => Err(ErrorKind::Io
                .error(format!("the check of {} failed: {}", self.name(), printable(&reason)))
                .help("read the log of its drift job, and run that again")),
        }
    }
}

pub fn run(args: DriftArgs, context: &Context) -> Result<Status> {
    let Context { console, .. } = context;
    match args.step {
        DriftStep::Check { plan: None, target, .. } => {
            target.record(CheckOutcome::Failed("the plan failed".into()))?;
            Ok(Status::Fine)
        }
        DriftStep::Check { plan: Some(plan), target, project } => check(&plan, &target, &project, console),
        DriftStep::Pending(target) => show(&target, console),
        DriftStep::Gate { plan, target, project, auto } => judge(&plan, &target, &project, auto, console),
        DriftStep::Remediated(target) => {
            target.findings()?;
            console::write_file(&target.slot().marker(), &format!("{}\n", target.name()))?;
            Ok(Status::Fine)
        }
        DriftStep::Report { results, expected, output } => report(&results, expected, &output, context),
    }
}

fn check(plan: &Path, target: &StackResults, project: &Path, console: &Console) -> Result<Status> {
    let assess = || -> Result<(CheckOutcome, usize)> {
        let settings = Workspace::find(project, console)?.settings;
        let plan = Plan::read(plan)?;
        let assessment = Assessment::of(&plan, &settings.drift.ignore)?;
        Ok((CheckOutcome::of(&assessment), assessment.ignored.len()))
    };
    let (outcome, ignored) = match assess() {
        Ok(assessed) => assessed,
        Err(error) => return target.record(CheckOutcome::Failed(error.message.clone())).and(Err(error)),
    };
    target.record(outcome)?;
    let status = show(target, console)?;
    if ignored > 0 {
        console
            .styled(&format!("`drift.ignore` covers differences in {}.\n", counted(ignored, "resource")))?;
    }
    Ok(status)
}

fn show(target: &StackResults, console: &Console) -> Result<Status> {
    let findings = target.findings()?;
    if findings.is_empty() {
        console.styled(&format!("No drift in {}.\n", target.name()))?;
        return Ok(Status::Fine);
    }
    let lines: String = findings.iter().map(DriftedObject::line).collect();
    console.styled(&format!("Drift in {}. An apply would:\n{lines}", target.name()))?;
    Ok(Status::Drift)
}

fn judge(
    plan: &Path,
    target: &StackResults,
    project: &Path,
    auto: bool,
    console: &Console,
) -> Result<Status> {
    let settings = Workspace::find(project, console)?.settings;
    let plan = Plan::read(plan)?;
    let assessment = Assessment::of(&plan, &settings.drift.ignore)?;
    console.styled(&summary::render(&plan))?;
    if assessment.is_clean() {
        console.styled(&format!("No drift is left in {}.\n", target.name()))?;
        return Ok(Status::NothingToApply);
    }
    let diagnostics = if auto {
        gate::unattended(&plan, &assessment)
    } else {
        // Without a result, the report showed nothing.
        let shown = target.findings().unwrap_or_default();
        gate::approved(&plan, &assessment, &shown, settings.review.as_ref())
    };
    console.diagnostics(&diagnostics);
    Ok(if diagnostics.iter().any(Diagnostic::is_error) { Status::Refused } else { Status::Fine })
}

fn report(results: &Path, expected: usize, output: &Path, context: &Context) -> Result<Status> {
    let Context { environment, console, .. } = context;
    let report = DriftReport::gather(results, expected)?;
    console::write_file(output, &report.markdown())?;
    console.styled(&report.text())?;
    if let Some(url) = environment.non_empty(WEBHOOK_VARIABLE) {
        let posted =
            http::Client::new(environment)?.post_json(url.trim(), &message::slack(&report, &context.ci));
        posted.map_err(|reason| {
            ErrorKind::Io
                .error(format!("cannot post to the webhook: {reason}"))
                .help(format!("check {WEBHOOK_VARIABLE}; the report is in {}", output.display()))
        })?;
    }
    Ok(match (report.has_errors(), report.drifted.is_empty()) {
        (true, _) => Status::Refused,
        (false, false) => Status::Drift,
        (false, true) => Status::Fine,
    })
}
