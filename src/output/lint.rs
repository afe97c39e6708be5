//! What `lint` found, as text, as JSON and as a GitLab Code Quality report.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::diagnostics::{ReadFile, render};
use super::json::document;
use super::style::{FAINT, HEADING, paint};
use crate::diagnostic::{Diagnostic, Result, Severity, counted, fold};
use crate::digest::Digest;
use crate::lint::{LintOutcome, Subject};
use crate::path::RepoPath;

/// Errors come last, beside the summary, where a reader of a log starts.
pub fn text(outcome: &LintOutcome, read: ReadFile) -> String {
    let mut listed = Vec::new();
    let mut tally = String::new();
    for alike in outcome.findings.chunk_by(|(a, _), (b, _)| a.name == b.name) {
        let rule = alike[0].0.name;
        let folded = fold(alike.iter().map(|(_, finding)| finding.diagnostic.clone()));
        listed.extend(folded.into_iter().map(|diagnostic| (Some(rule), diagnostic)));
        tally += &format!("{:>5}  {rule}\n", alike.len());
    }
    listed.extend(outcome.diagnostics.iter().map(|diagnostic| (None, diagnostic.clone())));
    listed.sort_by_key(|(_, diagnostic)| std::cmp::Reverse(diagnostic.severity));
    let mut text: String =
        listed.iter().map(|(rule, diagnostic)| render(diagnostic, *rule, read) + "\n\n").collect();
    if !tally.is_empty() {
        text += &format!("{tally}{}\n\n", paint(FAINT, "`tgpipe lint --explain RULE` describes a rule."));
    }
    text + &paint(HEADING, summary(outcome)) + "\n"
}

pub fn summary(outcome: &LintOutcome) -> String {
    let all = outcome.findings.iter().map(|(_, finding)| &finding.diagnostic).chain(&outcome.diagnostics);
    let levels = [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Note, "note")];
    let counts = levels.map(|(level, noun)| (all.clone().filter(|one| one.severity == level).count(), noun));
    let counts = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
    let found = counts.reduce(|first, next| format!("{first}, {next}")).unwrap_or("No findings".into());
    let accepted = match outcome.accepted {
        0 => String::new(),
        count => format!("; the baseline accepts {}", counted(count, "finding")),
    };
    format!("{found} in {}{accepted}", counted(outcome.stacks, "stack"))
}

pub fn json(outcome: &LintOutcome, notices: &[Diagnostic]) -> Result<String> {
    let findings = outcome.findings.iter().map(|(rule, finding)| {
        let (diagnostic, span) = (&finding.diagnostic, finding.diagnostic.span.as_ref());
        json!({
            "rule": rule.name,
            "severity": diagnostic.severity,
            "stack": finding.subject.stack,
            "file": span.map(|span| &span.file),
            "line": span.map(|span| span.position.line),
            "message": diagnostic.message,
            "help": diagnostic.help,
        })
    });
    let content = json!({"findings": findings.collect::<Vec<_>>(), "accepted": outcome.accepted});
    Ok(String::from_utf8_lossy(&document(&[&outcome.diagnostics, notices].concat(), content)?).into_owned())
}

/// Diagnostics are in it too, so that a failed gate never comes with an empty report.
pub fn code_quality(outcome: &LintOutcome) -> String {
    let findings = outcome.findings.iter().filter_map(|(rule, finding)| {
        let Subject { stack, other, name } = &finding.subject;
        issue(rule.name, &finding.diagnostic, Some(stack), &json!([rule.name, stack, other, name]))
    });
    let mut repeats = BTreeMap::new();
    let diagnostics = outcome.diagnostics.iter().filter_map(|diagnostic| {
        let file = &diagnostic.span.as_ref()?.file;
        // A message may quote a line number.
        let words = diagnostic.message.replace(|next: char| next.is_ascii_digit(), "");
        let nth = *repeats.entry((file, words.clone())).and_modify(|nth| *nth += 1).or_insert(0);
        issue("diagnostic", diagnostic, None, &json!([file, words, nth]))
    });
    format!("{:#}\n", findings.chain(diagnostics).collect::<Value>())
}

fn issue(check: &str, diagnostic: &Diagnostic, stack: Option<&RepoPath>, identity: &Value) -> Option<Value> {
    let span = diagnostic.span.as_ref()?;
    let message = diagnostic.message.replacen('\n', ": ", 1).split_whitespace().collect::<Vec<_>>().join(" ");
    Some(json!({
        "description": stack.map_or(message.clone(), |stack| format!("{stack}: {message}")),
        "check_name": check,
        "fingerprint": Digest::of_value(identity),
        "severity": match diagnostic.severity {
            Severity::Error => "major",
            Severity::Warning => "minor",
            Severity::Note => "info",
        },
        "location": {"path": span.file, "lines": {"begin": span.position.line}},
    }))
}
