//! The note that tells a merged merge request what became of each stack.

use serde::{Deserialize, Serialize};

use super::markdown::{code, folded, link, phrase};
use super::phrase::first_few;
use crate::diagnostic::counted;
use crate::digest::Digest;
use crate::repo::git::Commit;
use crate::schedule::{Pass, Step};

/// More stacks with no changes than this are folded.
const UNFOLDED_UNCHANGED: usize = 10;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct NoteLine {
    /// Its step's.
    pub key: Digest,
    name: String,
    pass: Pass,
    pub progress: Progress,
    /// The job to look at, or to click.
    pub url: Option<String>,
    /// [Phrases](super::phrase): what its plan does, and how that differs from the review.
    pub plan: Vec<String>,
    /// Counts its changes, so that the newer of two copies can be told.
    pub revision: u32,
}

/// In the order in which they need attention.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Progress {
    Failed,
    WaitingForClick,
    /// For its plan, or for an apply that starts by itself.
    Waiting,
    Applied,
    NoChanges,
}

impl NoteLine {
    pub fn new(step: &Step) -> Self {
        let (key, name) = (step.key().shortened(12), step.name.clone());
        Self {
            key,
            name,
            pass: step.pass,
            progress: Progress::Waiting,
            url: None,
            plan: Vec::new(),
            revision: 0,
        }
    }

    fn row(&self, detail: usize) -> String {
        let (symbol, state) = match self.progress {
            Progress::Failed => ("❌", link("failed", self.url.as_deref())),
            Progress::WaitingForClick => ("▶️", link("waiting for a click", self.url.as_deref())),
            Progress::Waiting => ("⏳", link("waiting", self.url.as_deref())),
            Progress::Applied => ("✅", link("applied", self.url.as_deref())),
            Progress::NoChanges => ("✅", link("no changes", self.url.as_deref())),
        };
        let pass = match self.pass {
            Pass::First => "",
            Pass::Second => ", second pass",
            Pass::Removal => ", to destroy",
        };
        let mut plan = Vec::from_iter(self.plan.iter().take(detail).map(|line| phrase(line)));
        plan.extend((self.plan.len() > detail).then(|| "and more in its plan job".to_owned()));
        format!("\n| {}{pass} | {symbol}&nbsp;{state} | {} |", code(&self.name), plan.join("<br>"))
    }
}

/// `detail` is how many lines each plan may take.
pub fn render(lines: &[NoteLine], detail: usize, commit: Option<&Commit>) -> String {
    let mut lines = Vec::from_iter(lines);
    lines.sort_by_key(|line| line.progress);
    let count = |wanted: &[Progress]| lines.iter().filter(|line| wanted.contains(&line.progress)).count();
    let counts = [
        (count(&[Progress::Failed]), "failed"),
        (count(&[Progress::WaitingForClick, Progress::Waiting]), "waiting"),
        (count(&[Progress::Applied]), "applied"),
        (count(&[Progress::NoChanges]), "with no changes"),
    ];
    let counts =
        counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, state)| format!("{count} {state}"));
    let table = |lines: &[&NoteLine]| {
        format!(
            "| Stack | State | Plan |\n|---|---|---|{}",
            String::from_iter(lines.iter().map(|it| it.row(detail)))
        )
    };
    let unchanged =
        Some(count(&[Progress::NoChanges])).filter(|count| *count > UNFOLDED_UNCHANGED).unwrap_or(0);
    let (open, rest) = lines.split_at(lines.len() - unchanged);
    let mut blocks = vec![format!("**After the merge: {}.**", first_few(counts, usize::MAX, 0))];
    blocks.extend((!open.is_empty()).then(|| table(open)));
    blocks.extend(
        (!rest.is_empty())
            .then(|| folded(&format!("{} with no changes", counted(rest.len(), "stack")), &table(rest))),
    );
    blocks.extend(commit.map(|commit| format!("<sub>By tgpipe, for {}</sub>", code(commit.short()))));
    blocks.join("\n\n") + "\n"
}
