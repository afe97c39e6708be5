//! The report as a message for a Slack-compatible webhook.

use super::DriftReport;
use crate::gitlab::Ci;

/// The list of stacks ends once it passes this many bytes, which keeps the message under 4,000.
const LIST_BUDGET: usize = 2500;
const LONGEST_NAME: usize = 150;

pub fn slack(report: &DriftReport, ci: &Ci) -> serde_json::Value {
    let project = ci.project_path.as_ref().map(|path| format!(" for {}", code(path)));
    let mut text = format!("*Drift report*{}\n{}.", project.unwrap_or_default(), report.headline());
    let mut entries = report.notable();
    for row in entries.by_ref() {
        let note = if row.reason.is_some() { String::new() } else { format!(" ({})", row.note()) };
        text += &format!("\n• {}: {}{note}", row.finding.name(), code(&row.stack));
        if text.len() > LIST_BUDGET {
            break;
        }
    }
    match entries.count() {
        0 => {}
        rest => text += &format!("\n… and {rest} more"),
    }
    for (url, label) in [(&ci.job_url, "Full report"), (&ci.pipeline_url, "Pipeline")] {
        if let Some(url) = url {
            text += &format!("\n<{}|{label}>", escape(url).replace('|', "%7C"));
        }
    }
    serde_json::json!({ "text": text })
}

/// Slack has no escape for a backtick. The end of a long path is what tells it from its neighbours.
fn code(name: &str) -> String {
    let excess = name.chars().count().saturating_sub(LONGEST_NAME);
    let end: String = name.chars().skip(excess).collect();
    format!("`{}{}`", if excess > 0 { "…" } else { "" }, escape(&end).replace('`', "'"))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
