//! Why a run of Terragrunt failed, as far as the messages of Terragrunt and the engine tell.

use regex::Regex;

use crate::diagnostic::{Diagnostic, printable, shell_word};
use crate::path::RepoPath;

/// A run in which the engine did not do its work, or Terragrunt failed around it.
pub struct RunFailure {
    pub error: Diagnostic,
    /// What Terragrunt or the engine said, if one of them failed by itself before the work was done.
    pub report: Option<ErrorReport>,
}

impl From<Diagnostic> for RunFailure {
    fn from(error: Diagnostic) -> Self {
        Self { error, report: None }
    }
}

/// The end of a program's output, without colours. It can quote values.
#[derive(Clone)]
pub struct ErrorReport(pub String);

impl ErrorReport {
    /// The first group of each match of a regular expression.
    pub fn all(&self, pattern: &str) -> Vec<String> {
        let Ok(pattern) = Regex::new(pattern) else { return Vec::new() };
        pattern.captures_iter(&self.0).map(|found| found[1].trim().to_owned()).collect()
    }

    /// The title of each error. A quoted line of source may hold the word too, but not right after the margin.
    pub fn titles(&self) -> Vec<String> {
        self.all(r"(?m)(?:^|[│:] |ERROR +)Error: (.*)$")
    }

    /// Whether there are errors, and each title starts with one of these.
    pub fn has_only(&self, starts: &[&str]) -> bool {
        let titles = self.titles();
        !titles.is_empty() && titles.iter().all(|title| starts.iter().any(|start| title.starts_with(start)))
    }

    /// Whether there are errors, and a data source's provider raised each.
    pub fn has_only_failed_lookups(&self) -> bool {
        let lookups = self.all(r"(?m)^[│ ]*with (?:module\..*\.)?data\.([\w-]+)\.");
        !lookups.is_empty() && lookups.len() == self.titles().len()
    }

    /// The error for a state that someone else has locked.
    pub(super) fn held_lock(&self, stack: &RepoPath) -> Option<Diagnostic> {
        self.titles().iter().find(|title| title.starts_with("Error acquiring the state lock"))?;
        let Some(id) = self.all(r"(?m)\bID(?::\s+|=)(\S+)\s*$").pop() else {
            let error = Diagnostic::error("the state could not be locked, so nothing was changed");
            return Some(
                error.help("the backend's reason is above; check that this job may write the state"),
            );
        };
        let error = format!("the state is locked, by the lock {}, so nothing was changed", printable(&id));
        Some(Diagnostic::error(error).help(format!(
            "wait for whoever holds it, and retry. If a killed job left it, release it: \
             cd {} && terragrunt force-unlock {}",
            shell_word(&stack.to_string()),
            shell_word(&id)
        )))
    }
}
