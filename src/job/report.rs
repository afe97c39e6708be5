//! The job `report`: a run's previews as Markdown, as JUnit and as a note, and what is kept of them for the merge.

use std::collections::BTreeMap;

use super::{Ending, Job, notes};
use crate::diagnostic::{Diagnostic, Result, cannot, counted};
use crate::disk::{remove_directory, write_file};
use crate::output::run::{Entry, Row, RunReport, junit, markdown, text};
use crate::pipeline::files::{JUNIT_FILE, REPORT_FILE, REVIEW_DIRECTORY, REVIEW_INDEX_FILE};
use crate::pipeline::spec::{ReportSpec, ReviewIndex};
use crate::run::{Absence, NotCompared, Outcome, ReviewedPlan};

impl Job<'_> {
    pub(super) fn report(&self, spec: &ReportSpec) -> Result<Ending> {
        let store = self.open_store()?;
        let entries = Entry::all(&spec.steps, &store);
        let found = entries.iter().filter(|entry| !matches!(entry.stored, Err(Absence::Missing))).count();
        let report = RunReport::new(&entries, &spec.overview, store.count().saturating_sub(found));
        write_file(&self.root.join(REPORT_FILE), markdown::render(&report, markdown::Detail::FULL, self.ci))?;
        write_file(&self.root.join(JUNIT_FILE), junit::render(&report)?)?;
        self.keep_for_the_merge(&report)?;
        self.log.print(&text::render(&report));
        match self.post_preview(spec, &entries, report.strays) {
            Ok(done) => self.log.print(&format!("\nThe report is in the artifact {REPORT_FILE}. {done}\n")),
            Err(error) => {
                self.log.diagnose(&[notes::warning(&error, &format!("the report is in {REPORT_FILE}"))])
            }
        }
        // A plan that failed has a red job of its own. One whose result is lost may not.
        let lost = report.unexplained();
        if lost > 0 {
            let error =
                Diagnostic::error(format!("{} left no result that can be used", counted(lost, "plan")));
            self.log.diagnose(&[error.help("retry those plan jobs, and then this one")]);
        }
        Ok(if lost > 0 { Ending::Refused } else { Ending::Passed })
    }

    /// One file for each preview that a plan can be compared with, and an index of all.
    fn keep_for_the_merge(&self, report: &RunReport) -> Result<()> {
        let (directory, mut steps) = (self.root.join(REVIEW_DIRECTORY), BTreeMap::new());
        remove_directory(&directory).map_err(cannot("remove an earlier job's files"))?;
        for row in &report.rows {
            let (key, plan) = (row.entry.step.key(), reviewed(row, report));
            if let Ok(plan) = plan {
                write_file(&directory.join(format!("{key}.json")), serde_json::json!(plan).to_string())?;
            }
            steps.insert(key, plan.map(|plan| plan.unknown_from.clone()));
        }
        let index = ReviewIndex { commit: self.ci.source_commit.clone(), steps };
        write_file(&self.root.join(REVIEW_INDEX_FILE), serde_json::json!(index).to_string())
    }
}

fn reviewed<'r>(row: &Row<'r>, report: &RunReport) -> Result<&'r ReviewedPlan, NotCompared> {
    let (step, overview) = (&row.entry.step, report.overview);
    let planned = row.entry.outcome().and_then(Outcome::planned).filter(|_| row.verdict.is_final());
    let plan = planned.ok_or(NotCompared::NotFinal)?.reviewed.as_ref().ok_or(NotCompared::FirstApply)?;
    match &overview.pending_unknown {
        Some(_) => Err(NotCompared::Unreadable("it could not tell which stacks were already pending".into())),
        None if step.pending.is_some() => Err(NotCompared::Pending),
        None => Ok(plan),
    }
}
