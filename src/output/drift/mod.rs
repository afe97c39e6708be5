//! The report of a drift run.

pub mod markdown;
pub mod message;

use super::plan;
use crate::diagnostic::{counted, printable};
use crate::plan::ListedChange;
use crate::run::{Absence, Outcome, Store};
use crate::schedule::Step;

/// In the order in which they are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    Drifted,
    Failed,
    /// Its job left nothing, not even a failure.
    Missing,
    /// It has a change that is not applied yet, so what its plan shows need not be drift.
    Pending,
    Remediated,
    Clean,
}

/// Its name and its reason hold no control characters.
pub struct DriftRow {
    pub finding: Finding,
    pub stack: String,
    pub changes: Vec<ListedChange>,
    /// Why its check failed.
    pub reason: Option<String>,
}

pub struct DriftReport(Vec<DriftRow>);

impl Finding {
    const ALL: [Self; 6] =
        [Self::Drifted, Self::Failed, Self::Missing, Self::Pending, Self::Remediated, Self::Clean];

    pub fn name(self) -> &'static str {
        match self {
            Self::Drifted => "drifted",
            Self::Failed => "failed",
            Self::Missing => "without a result",
            Self::Pending => "pending",
            Self::Remediated => "remediated",
            Self::Clean => "clean",
        }
    }
}

impl DriftRow {
    fn new(step: &Step, store: &Store) -> Self {
        let (finding, changes, reason) = match store.get(step).map(|stored| stored.outcome) {
            Ok(Outcome::Checked(changes)) if changes.is_empty() => (Finding::Clean, changes, None),
            Ok(Outcome::Checked(changes)) if step.pending.is_some() => (Finding::Pending, changes, None),
            Ok(Outcome::Checked(changes)) if store.is_remediated(step) => {
                (Finding::Remediated, changes, None)
            }
            Ok(Outcome::Checked(changes)) => (Finding::Drifted, changes, None),
            // Its code may need an output that an upstream stack does not have yet.
            Ok(Outcome::Failed { reason, .. }) if step.pending.is_some() => {
                (Finding::Pending, Vec::new(), Some(reason))
            }
            Ok(Outcome::Failed { reason, .. }) => (Finding::Failed, Vec::new(), Some(reason)),
            Err(Absence::Missing) => (Finding::Missing, Vec::new(), None),
            _ => (Finding::Failed, Vec::new(), Some("its result is damaged, or from another job".into())),
        };
        Self {
            finding,
            stack: printable(&step.path().to_string()),
            changes,
            reason: reason.map(|it| printable(&it)),
        }
    }

    /// A few words on it.
    pub fn note(&self) -> String {
        match (&self.reason, self.finding) {
            (Some(reason), _) => reason.clone(),
            (None, Finding::Missing) => "its job was cancelled, or could not start".into(),
            (None, _) => counted(self.changes.len(), "change"),
        }
    }

    fn lines(&self) -> String {
        self.changes.iter().map(plan::listed_lines).collect()
    }
}

impl DriftReport {
    pub fn new(steps: &[Step], store: &Store) -> Self {
        let mut rows = Vec::from_iter(steps.iter().map(|step| DriftRow::new(step, store)));
        rows.sort_by(|a, b| (a.finding, &a.stack).cmp(&(b.finding, &b.stack)));
        Self(rows)
    }

    pub fn with(&self, finding: Finding) -> impl Iterator<Item = &DriftRow> {
        self.0.iter().filter(move |row| row.finding == finding)
    }

    pub fn has(&self, finding: Finding) -> bool {
        self.with(finding).next().is_some()
    }

    /// Each stack that is not clean.
    pub fn notable(&self) -> impl Iterator<Item = &DriftRow> {
        self.0.iter().filter(|row| row.finding != Finding::Clean)
    }

    /// Such as "5 stacks: 1 drifted, 4 clean".
    pub fn headline(&self) -> String {
        let found =
            Finding::ALL.into_iter().filter(|finding| self.has(*finding) || *finding == Finding::Clean);
        let counts =
            Vec::from_iter(found.map(|finding| format!("{} {}", self.with(finding).count(), finding.name())));
        format!("{}: {}", counted(self.0.len(), "stack"), counts.join(", "))
    }

    pub fn text(&self) -> String {
        let lines = self
            .notable()
            .map(|row| format!("  {:<10}  {}  ({})\n", row.finding.name(), row.stack, row.note()));
        format!("{}.\n{}", self.headline(), String::from_iter(lines))
    }
}
