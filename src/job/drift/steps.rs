//! What drift jobs do with their plans, under either runner.

use std::path::Path;

use super::report::DriftReport;
use super::results::{CheckOutcome, CheckRecord, DriftedObject, ResultFile};
use super::{Assessment, gate, message};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, counted};
use crate::environment::Environment;
use crate::gitlab::{Ci, http};
use crate::job::review::{Plan, printable, summary};
use crate::job::{Ending, JobLog, write_file};
use crate::path::RepoPath;
use crate::settings::Settings;

const WEBHOOK_VARIABLE: &str = "TGPIPE_DRIFT_WEBHOOK";

/// One stack, and the directory of results that its drift jobs share.
pub struct DriftTarget<'a> {
    pub stack: &'a str,
    pub results: &'a Path,
    pub log: &'a dyn JobLog,
}

impl DriftTarget<'_> {
    /// It stands unless a check replaces it.
    pub fn record_failure(&self, reason: &str) -> Result<()> {
        self.record(CheckOutcome::Failed(reason.to_owned()))
    }

    pub fn check(&self, plan: &Plan, settings: &Settings) -> Result<Ending> {
        let assessment = Assessment::of(plan, &settings.drift.ignore)?;
        self.record(CheckOutcome::of(&assessment))?;
        let ending = self.show()?;
        if !assessment.ignored.is_empty() {
            let resources = counted(assessment.ignored.len(), "resource");
            self.log.print(&format!("`drift.ignore` covers differences in {resources}.\n"));
        }
        Ok(ending)
    }

    /// Says what the stack's check found.
    pub fn show(&self) -> Result<Ending> {
        let findings = self.findings()?;
        if findings.is_empty() {
            self.log.print(&format!("No drift in {}.\n", self.name()));
            return Ok(Ending::Passed);
        }
        let lines: String = findings.iter().map(DriftedObject::line).collect();
        self.log.print(&format!("Drift in {}. An apply would:\n{lines}", self.name()));
        Ok(Ending::Drift)
    }

    /// Whether a fresh plan may be applied as remediation.
    pub fn judge(&self, plan: &Plan, settings: &Settings, is_unattended: bool) -> Result<Ending> {
        let assessment = Assessment::of(plan, &settings.drift.ignore)?;
        self.log.print(&summary::render(plan));
        if assessment.is_clean() {
            self.log.print(&format!("No drift is left in {}.\n", self.name()));
            return Ok(Ending::NothingToApply);
        }
        let diagnostics = if is_unattended {
            gate::unattended(plan, &assessment)
        } else {
            // Without a result, the report showed nothing.
            let shown = self.findings().unwrap_or_default();
            let review = settings.review_for(&RepoPath::new(self.stack).unwrap_or_default());
            gate::approved(plan, &assessment, &shown, review.as_ref())
        };
        self.log.diagnose(&diagnostics);
        Ok(Ending::refused_if(diagnostics.iter().any(Diagnostic::is_error)))
    }

    pub fn mark_remediated(&self) -> Result<()> {
        self.findings()?;
        write_file(&self.slot().marker(), &format!("{}\n", self.name()))
    }

    fn slot(&self) -> ResultFile {
        ResultFile::of(self.results, self.stack)
    }

    fn name(&self) -> String {
        printable(self.stack)
    }

    fn record(&self, outcome: CheckOutcome) -> Result<()> {
        let record = serde_json::json!(CheckRecord { stack: self.stack.to_owned(), outcome });
        self.slot().unmark()?;
        write_file(self.slot().file(), &format!("{record}\n"))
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

/// Writes the report, and posts it to the webhook if there is one.
pub fn publish(
    report: &DriftReport,
    output: &Path,
    ci: &Ci,
    environment: &Environment,
    log: &dyn JobLog,
) -> Result<Ending> {
    write_file(output, &report.markdown())?;
    log.print(&report.text());
    if let Some(url) = environment.non_empty(WEBHOOK_VARIABLE) {
        let posted = http::Client::new(environment)?.post_json(url.trim(), &message::slack(report, ci));
        posted.map_err(|reason| {
            ErrorKind::Io
                .error(format!("cannot post to the webhook: {reason}"))
                .help(format!("check {WEBHOOK_VARIABLE}; the report is in {}", output.display()))
        })?;
    }
    Ok(match (report.has_errors(), report.drifted.is_empty()) {
        (true, _) => Ending::Refused,
        (false, false) => Ending::Drift,
        (false, true) => Ending::Passed,
    })
}
