//! The job `report`: the results of a run's plans, as Markdown, as JUnit and as a note on the merge request.

mod junit;
mod markdown;
mod note;
mod result;
mod shortfall;
mod upstream;
mod verdict;

pub use result::{PlanOutcome, PlanResult, PlanSummary};
pub use shortfall::lacks_in;
pub use upstream::Upstream;
use verdict::{Entry, Evidence, RunReport};

use super::review::printable;
use super::runner::JobContext;
use super::{Ending, write_file};
use crate::diagnostic::{Diagnostic, Result, counted};
use crate::pipeline::briefing::{JUNIT_FILE, REPORT_FILE, RESULTS_DIRECTORY, ReportBriefing, ReportedStack};

pub fn publish(briefing: ReportBriefing, context: &JobContext) -> Result<Ending> {
    let JobContext { root, ci, log, .. } = *context;
    let results = root.join(RESULTS_DIRECTORY);
    let entry = |stack: &ReportedStack| Entry {
        evidence: PlanResult::read(&results, &stack.path, stack.is_removal, ci),
        stack: stack.clone(),
    };
    let entries: Vec<_> = briefing.stacks.iter().map(entry).collect();
    let found = std::fs::read_dir(&results).into_iter().flatten().count();
    let strays = found
        .saturating_sub(entries.iter().filter(|entry| !matches!(entry.evidence, Evidence::Missing)).count());
    let report = RunReport::new(&entries, briefing.total, strays);
    write_file(&root.join(REPORT_FILE), &markdown::render(&report, markdown::Detail::FULL, ci))?;
    write_file(&root.join(JUNIT_FILE), &junit::render(&report)?)?;
    log.print(&report.text());
    match note::keep_up_to_date(&briefing, &entries, strays, context) {
        Ok(done) => log.print(&format!("\nThe report is in the artifact {REPORT_FILE}. {done}\n")),
        Err(reason) => {
            log.diagnose(&[Diagnostic::warning(format!("cannot post the note: {reason}")).help(format!(
                "{} must hold a token with the scope `api`; the report is in {REPORT_FILE}",
                note::TOKEN_VARIABLE
            ))])
        }
    }
    // A plan that failed has a red job of its own. One whose result is lost may not.
    let lost = report.unexplained();
    if lost > 0 {
        let error = Diagnostic::error(format!("{} left no result that can be used", counted(lost, "plan")));
        log.diagnose(&[error.help("retry those plan jobs, and then this one")]);
    }
    Ok(Ending::refused_if(lost > 0))
}

/// A phrase with names in backticks, safely for a terminal.
pub fn plain(phrase: &str) -> String {
    printable(&phrase.replace('`', ""))
}

/// A name for such a phrase.
fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "'"))
}
