//! Gives each stack of a run its verdict, from the results of all.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::result::{PlanOutcome, PlanResult, PlanSummary};
use super::upstream::{ON_MOCKS, what_changes};
use super::{plain, quoted};
use crate::diagnostic::counted;
use crate::job::review::{Action, printable};
use crate::pipeline::briefing::ReportedStack;

/// A stack of the run, and what its job left.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub stack: ReportedStack,
    pub evidence: Evidence,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Evidence {
    Result(Box<PlanResult>),
    Missing,
    Damaged,
    /// It is another stack's, or from another pipeline.
    Foreign,
}

/// In the order in which a reader needs them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Failed,
    Changes,
    Provisional,
    Deferred,
    NotRun,
    NoChanges,
}

pub struct Row<'a> {
    pub entry: &'a Entry,
    pub verdict: Verdict,
    /// Why, for a verdict that needs it. Names stand in backticks.
    pub remark: Option<String>,
}

pub struct RunReport<'a> {
    /// By verdict, and within one those that destroy first, then those that change anything.
    pub rows: Vec<Row<'a>>,
    /// Stacks that other parts of the run plan.
    pub elsewhere: usize,
    /// Files among the results that no stack of the run accounts for.
    pub strays: usize,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Changes => "changes",
            Self::Provisional => "provisional",
            Self::Deferred => "deferred",
            Self::NotRun => "not run",
            Self::NoChanges => "no changes",
        }
    }
}

impl Entry {
    pub fn result(&self) -> Option<&PlanResult> {
        if let Evidence::Result(result) = &self.evidence { Some(result) } else { None }
    }

    /// Its plan, unless that is empty or was not made.
    pub fn changes(&self) -> Option<&PlanSummary> {
        self.result()?.changes.as_ref().filter(|changes| !changes.is_empty)
    }

    /// Drops the directories that all stacks share from the paths in a phrase.
    fn with_short_names(&self, phrase: &str) -> String {
        let shared = self.stack.path.strip_suffix(&self.stack.name).unwrap_or_default();
        phrase.replace(&format!("`{shared}"), "`")
    }

    /// Whether its job says that it failed, and so is red itself.
    fn has_failed(&self) -> bool {
        self.result().is_some_and(|result| matches!(result.outcome, PlanOutcome::Failed(_)))
    }

    /// Its verdict, if every upstream plan were empty.
    fn row(&self, follows_failure: bool) -> Row<'_> {
        let (verdict, remark) = match &self.evidence {
            Evidence::Missing if follows_failure => {
                (Verdict::NotRun, Some("skipped, or its result is missing".into()))
            }
            Evidence::Missing => (Verdict::NotRun, Some("its result is missing".into())),
            Evidence::Damaged => (Verdict::Failed, Some("its result is damaged".into())),
            Evidence::Foreign => {
                (Verdict::Failed, Some("its result is foreign: it is from another job".into()))
            }
            Evidence::Result(result) => match &result.outcome {
                PlanOutcome::Failed(reason) => (Verdict::Failed, Some(reason.clone())),
                PlanOutcome::Deferred(shortfall) => {
                    (Verdict::Deferred, Some(self.with_short_names(&format!("needs {}", shortfall.needs))))
                }
                PlanOutcome::Made { on_mocks: true } => (Verdict::Provisional, Some(ON_MOCKS.into())),
                PlanOutcome::Made { .. } if self.changes().is_some() => (Verdict::Changes, None),
                PlanOutcome::Made { .. } => (Verdict::NoChanges, None),
            },
        };
        Row { entry: self, verdict, remark }
    }
}

impl Row<'_> {
    fn is_settled(&self) -> bool {
        matches!(self.verdict, Verdict::Changes | Verdict::NoChanges)
    }

    fn doubt(&mut self, remark: String) {
        (self.verdict, self.remark) = (Verdict::Provisional, Some(remark));
    }

    /// Such as "1 to create, 2 outputs".
    pub fn counts(&self) -> Option<String> {
        let changes = self.entry.changes()?;
        let outputs =
            (!changes.changed_outputs.is_empty()).then(|| counted(changes.changed_outputs.len(), "output"));
        let parts = Vec::from_iter(counts_in_words(&changes.counts).into_iter().chain(outputs));
        Some(if parts.is_empty() { "something other than resources".into() } else { parts.join(", ") })
    }

    /// The counts and the remark, for a terminal.
    pub fn in_words(&self) -> String {
        Vec::from_iter(self.counts().into_iter().chain(self.remark.as_deref().map(plain))).join("; ")
    }
}

impl<'a> RunReport<'a> {
    pub fn new(entries: &'a [Entry], total: usize, strays: usize) -> Self {
        let has_failure = entries.iter().any(Entry::has_failed);
        let mut rows: Vec<_> = entries.iter().map(|entry| entry.row(has_failure)).collect();
        spread_doubt(&mut rows);
        rows.sort_by_key(|row| {
            let changes = row.entry.changes();
            (row.verdict, changes.is_none_or(|changes| changes.destructive() == 0), changes.is_none())
        });
        Self { rows, elsewhere: total.saturating_sub(entries.len()), strays }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.rows.iter().filter(|row| row.verdict == verdict).count()
    }

    /// How many results cannot be used, with no failed plan to account for it.
    pub fn unexplained(&self) -> usize {
        let has_failure = self.rows.iter().any(|row| row.entry.has_failed());
        let is_explained =
            |row: &&Row| row.entry.result().is_some() || has_failure && row.verdict == Verdict::NotRun;
        self.rows.iter().filter(|row| !is_explained(row)).count()
    }

    /// Such as "2 of 5 stacks change: 1 to create, 1 to destroy."
    pub fn totals(&self) -> String {
        let plans: Vec<_> = self.rows.iter().filter_map(|row| row.entry.changes()).collect();
        let mut counts = BTreeMap::<Action, usize>::new();
        for (action, count) in plans.iter().flat_map(|plan| &plan.counts) {
            let sum = counts.entry(*action).or_default();
            *sum = sum.saturating_add(*count);
        }
        let made =
            self.rows.iter().filter(|row| row.entry.result().is_some_and(|it| it.changes.is_some())).count();
        let stacks = counted(self.rows.len(), "stack");
        match (plans.len(), counts_in_words(&counts).join(", ")) {
            _ if self.rows.is_empty() => "No stack is affected.".into(),
            (0, _) if self.count(Verdict::NoChanges) == self.rows.len() => format!("No changes in {stacks}."),
            (0, _) if made == 0 => format!("No plan could be made for {stacks}."),
            (0, _) => format!("{made} of {stacks} planned, with nothing to do so far."),
            (changing, counts) => {
                let verb = if changing == 1 { "changes" } else { "change" };
                format!(
                    "{changing} of {stacks} {verb}: {}.",
                    if counts.is_empty() { "outputs only" } else { &counts }
                )
            }
        }
    }

    /// Such as "1 failed, 2 provisional."
    pub fn doubts(&self) -> Option<String> {
        let verdicts =
            [Verdict::Failed, Verdict::NotRun, Verdict::Provisional, Verdict::Deferred].into_iter();
        let counts =
            verdicts.map(|verdict| (self.count(verdict), verdict.name())).filter(|(count, _)| *count > 0);
        let counts = Vec::from_iter(counts.map(|(count, name)| format!("{count} {name}")));
        (!counts.is_empty()).then(|| counts.join(", ") + ".")
    }

    pub fn text(&self) -> String {
        let notable = self.rows.iter().filter(|row| row.verdict != Verdict::NoChanges);
        let lines = notable.map(|row| {
            format!(
                "  {:<11}  {}  ({})\n",
                row.verdict.name(),
                printable(&row.entry.stack.name),
                row.in_words()
            )
        });
        format!("{} {}\n{}", self.totals(), self.doubts().unwrap_or_default(), String::from_iter(lines))
    }
}

fn counts_in_words(counts: &BTreeMap<Action, usize>) -> Vec<String> {
    Action::ALL
        .iter()
        .filter_map(|action| Some(format!("{} to {}", counts.get(action)?, action.verb())))
        .collect()
}

/// A plan is in doubt if it uses what an upstream plan changes, or what a plan that is in doubt may change.
fn spread_doubt(rows: &mut [Row]) {
    let entries: Vec<_> = rows.iter().map(|row| row.entry).collect();
    let current = entries.iter().enumerate().filter(|(_, entry)| !entry.stack.is_removal);
    let places: FxHashMap<_, _> = current.map(|(place, entry)| (entry.stack.path.as_str(), place)).collect();
    let mut users = vec![Vec::new(); rows.len()];
    for (user, entry) in entries.iter().enumerate() {
        for used in entry.stack.upstream.iter().filter(|used| used.takes_values()) {
            let remark = match places.get(used.stack.as_str()) {
                None => Some(entry.with_short_names(&format!(
                    "uses {}, which another part of this run plans",
                    quoted(&used.stack)
                ))),
                Some(&place) => {
                    users[place].push(user);
                    entries[place]
                        .changes()
                        .and_then(|plan| what_changes(used, plan, &entries[place].stack.name))
                }
            };
            remark
                .filter(|_| rows[user].is_settled())
                .into_iter()
                .for_each(|remark| rows[user].doubt(remark));
        }
    }
    let mut pending: Vec<_> = (0..rows.len()).filter(|place| !rows[*place].is_settled()).collect();
    while let Some(place) = pending.pop() {
        for &user in &users[place] {
            if rows[user].is_settled() {
                rows[user]
                    .doubt(format!("uses {}, whose plan is not final", quoted(&entries[place].stack.name)));
                pending.push(user);
            }
        }
    }
}
