//! The job `drift-report`: a page, a message for a webhook, and the pipeline's verdict.

use super::{Ending, Job};
use crate::diagnostic::{ErrorKind, Result};
use crate::disk::write_file;
use crate::gitlab::http::{Client, Patience};
use crate::output::drift::{DriftReport, Finding, markdown, message};
use crate::pipeline::files::DRIFT_REPORT_FILE;
use crate::schedule::Step;

const WEBHOOK_VARIABLE: &str = "TGPIPE_DRIFT_WEBHOOK";

impl Job<'_> {
    pub(super) fn report_drift(&self, steps: &[Step]) -> Result<Ending> {
        let report = DriftReport::new(steps, &self.open_store()?);
        write_file(&self.root.join(DRIFT_REPORT_FILE), markdown::render(&report))?;
        self.log.print(&report.text());
        if let Some(url) = self.environment.non_empty(WEBHOOK_VARIABLE) {
            let posted = Client::new(self.environment, Patience::Brief)?
                .post_json(url.trim(), &message::slack(&report, self.ci));
            posted.map_err(|reason| {
                let error = ErrorKind::Io.error(format!("cannot post to the webhook: {reason}"));
                error.help(format!("check {WEBHOOK_VARIABLE}; the report is in {DRIFT_REPORT_FILE}"))
            })?;
        }
        Ok(match () {
            () if report.has(Finding::Failed) || report.has(Finding::Missing) => Ending::Refused,
            () if report.has(Finding::Drifted) => Ending::Drift,
            () => Ending::Passed,
        })
    }
}
