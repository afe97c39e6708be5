//! The results of one run, gathered and written as Markdown.

use std::collections::BTreeMap;
use std::path::Path;

use super::results::{CheckOutcome, CheckRecord, DriftedObject, ResultFile};
use crate::diagnostic::{Result, counted};
use crate::job::review::printable;

/// Stacks by how their check ended. Names and reasons hold no control characters.
#[derive(Default)]
pub struct DriftReport {
    pub drifted: BTreeMap<String, Vec<DriftedObject>>,
    pub remediated: BTreeMap<String, Vec<DriftedObject>>,
    pub failed: BTreeMap<String, String>,
    pub clean: usize,
    /// Stacks whose job left nothing, not even a failure.
    pub missing: usize,
}

impl DriftReport {
    pub fn gather(directory: &Path, expected: usize) -> Result<Self> {
        let slots = ResultFile::all(directory)?;
        let mut report = Self { missing: expected.saturating_sub(slots.len()), ..Self::default() };
        for slot in slots {
            let record = slot.read().unwrap_or_else(|error| CheckRecord {
                stack: slot.file().display().to_string(),
                outcome: CheckOutcome::Failed(error.message.clone()),
            });
            let stack = printable(&record.stack);
            match record.outcome {
                CheckOutcome::Clean => report.clean += 1,
                CheckOutcome::Failed(reason) => drop(report.failed.insert(stack, printable(&reason))),
                CheckOutcome::Drifted(findings) => {
                    let list =
                        if slot.marker().is_file() { &mut report.remediated } else { &mut report.drifted };
                    list.insert(stack, findings);
                }
            }
        }
        Ok(report)
    }

    pub fn has_errors(&self) -> bool {
        self.missing > 0 || !self.failed.is_empty()
    }

    /// Such as "5 stacks: 1 drifted, 4 clean".
    pub fn headline(&self) -> String {
        let counts = [
            (self.drifted.len(), "drifted"),
            (self.failed.len(), "failed"),
            (self.missing, "without a result"),
            (self.remediated.len(), "remediated"),
        ];
        let total = counts.iter().fold(self.clean, |total, (count, _)| total.saturating_add(*count));
        let notable = counts.iter().filter(|(count, _)| *count > 0);
        let notable: String = notable.map(|(count, state)| format!("{count} {state}, ")).collect();
        format!("{}: {notable}{} clean", counted(total, "stack"), self.clean)
    }

    /// Each stack that is not clean: its state, its name and a few words on it.
    pub fn entries(&self) -> impl Iterator<Item = (&'static str, &str, String)> {
        let failed = self.failed.iter().map(|(stack, reason)| ("failed", stack.as_str(), reason.clone()));
        failed
            .chain(entries_with_changes("drifted", &self.drifted))
            .chain(entries_with_changes("remediated", &self.remediated))
    }

    pub fn text(&self) -> String {
        let lines: String = self
            .entries()
            .map(|(state, stack, note)| format!("  {state:<10}  {stack}  ({note})\n"))
            .collect();
        format!("{}.\n{lines}", self.headline())
    }

    pub fn markdown(&self) -> String {
        let mut page = format!("# Drift report\n\n{}.\n", self.headline());
        if self.has_errors() {
            page += "\n## Failed\n\nThese stacks may have drifted too. The logs of their jobs say what went wrong.\n\n";
            page.extend(
                self.failed.iter().map(|(stack, reason)| format!("- {}: {}\n", code(stack), code(reason))),
            );
            if self.missing > 0 {
                let stacks = counted(self.missing, "stack");
                page += &format!(
                    "- {stacks} left no result: look for a job that was cancelled or could not start.\n"
                );
            }
        }
        page + &section("Drifted", &self.drifted) + &section("Remediated", &self.remediated)
    }
}

fn entries_with_changes<'a>(
    state: &'static str,
    stacks: &'a BTreeMap<String, Vec<DriftedObject>>,
) -> impl Iterator<Item = (&'static str, &'a str, String)> {
    stacks.iter().map(move |(stack, findings)| (state, stack.as_str(), counted(findings.len(), "change")))
}

fn section(title: &str, stacks: &BTreeMap<String, Vec<DriftedObject>>) -> String {
    let mut text = if stacks.is_empty() { String::new() } else { format!("\n## {title}\n") };
    for (stack, findings) in stacks {
        // Every line starts with a verb, so none can close the fence.
        let lines: String = findings.iter().map(DriftedObject::line).collect();
        text += &format!("\n### {}\n\n```text\n{}```\n", code(stack), anstream::adapter::strip_str(&lines));
    }
    text
}

/// A code span that nothing in the text can end.
fn code(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}
