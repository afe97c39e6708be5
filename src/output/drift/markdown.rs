//! The drift report as a page of Markdown.

use anstream::adapter::strip_str;

use super::{DriftReport, Finding};
use crate::output::markdown::code;

pub fn render(report: &DriftReport) -> String {
    let mut page = format!("# Drift report\n\n{}.\n", report.headline());
    if report.has(Finding::Failed) || report.has(Finding::Missing) {
        page += "\n## Failed\n\nThese stacks may have drifted too. The logs of their jobs say what went wrong.\n\n";
        let rows = report.with(Finding::Failed).chain(report.with(Finding::Missing));
        page.extend(rows.map(|row| format!("- {}: {}\n", code(&row.stack), code(&row.note()))));
    }
    page += &section(report, Finding::Drifted, "Drifted");
    page += &section(report, Finding::Remediated, "Remediated");
    if report.has(Finding::Pending) {
        page += "\n## Pending\n\nThese stacks have a change that is merged and not applied yet. That is not drift, \
                 and they are not remediated.\n\n";
        page.extend(
            report
                .with(Finding::Pending)
                .map(|row| format!("- {} is pending: {}\n", code(&row.stack), code(&row.note()))),
        );
    }
    page
}

fn section(report: &DriftReport, finding: Finding, title: &str) -> String {
    // Every line starts with a verb or with many spaces, so none can close the fence.
    let stacks = report
        .with(finding)
        .map(|row| format!("\n### {}\n\n```text\n{}```\n", code(&row.stack), strip_str(&row.lines())));
    if report.has(finding) { format!("\n## {title}\n{}", String::from_iter(stacks)) } else { String::new() }
}
