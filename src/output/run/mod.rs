//! The report of a run's previews. This file gives each stack its verdict, and the others write that down.

pub mod json;
pub mod junit;
pub mod markdown;
pub mod text;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::phrase::{plain, quoted};
use super::{plan, reason, step};
use crate::change::{PendingStack, Relation, Standing};
use crate::diagnostic::counted;
use crate::path::RepoPath;
use crate::pipeline::spec::RunOverview;
use crate::plan::{Action, ListedChange, PlanSummary};
use crate::run::{Absence, Doubt, Outcome, Store, Stored, changed_use};
use crate::schedule::Step;

/// A step of the run, and what it left.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub step: Step,
    pub stored: Result<Stored, Absence>,
}

/// In the order in which a reader needs them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Failed,
    Changes,
    /// It is planned only because the change depends on it.
    Pending,
    Provisional,
    Deferred,
    NotRun,
    NoChanges,
}

pub struct Row<'a> {
    pub entry: &'a Entry,
    pub verdict: Verdict,
    /// A [phrase](super::phrase) that says why, for a verdict that needs it.
    pub remark: Option<String>,
}

pub struct RunReport<'a> {
    pub overview: &'a RunOverview,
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
            Self::Pending => "pending",
            Self::Provisional => "provisional",
            Self::Deferred => "deferred",
            Self::NotRun => "not run",
            Self::NoChanges => "no changes",
        }
    }

    /// Whether the plan after the merge should be the same.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Changes | Self::Pending | Self::NoChanges)
    }
}

impl Entry {
    pub fn all<'s>(steps: impl IntoIterator<Item = &'s Step>, store: &Store) -> Vec<Self> {
        steps.into_iter().map(|step| Self { stored: store.get(step), step: step.clone() }).collect()
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        self.stored.as_ref().ok().map(|stored| &stored.outcome)
    }

    pub fn hooks(&self) -> &[String] {
        self.outcome().and_then(Outcome::planned).map_or(&[], |planned| &planned.hooks)
    }

    /// Its plan, unless that was not made or would do nothing.
    pub fn changes(&self) -> Option<&PlanSummary> {
        self.outcome()?.plan().filter(|plan| !plan.is_empty || !self.hooks().is_empty())
    }

    /// The changes to its resources, and then those to its outputs.
    pub fn listed(&self) -> impl Iterator<Item = &ListedChange> {
        self.changes().into_iter().flat_map(|plan| plan.listed.iter().chain(plan.outputs.values()))
    }

    /// Whether its job says that it failed, and so is red itself.
    fn has_failed(&self) -> bool {
        matches!(self.outcome(), Some(Outcome::Failed { .. }))
    }
}

impl Row<'_> {
    /// Such as "1 to create, 2 outputs to change".
    pub fn counts(&self) -> Option<String> {
        self.entry.changes().map(|plan| plan::in_brief(plan, self.entry.hooks()))
    }

    /// The counts and the remark, for a terminal.
    pub fn in_words(&self) -> String {
        Vec::from_iter(self.counts().into_iter().chain(self.remark.as_deref().map(plain))).join("; ")
    }
}

impl<'a> RunReport<'a> {
    pub fn new(entries: &'a [Entry], overview: &'a RunOverview, strays: usize) -> Self {
        let elsewhere = overview.total.saturating_sub(entries.len());
        let mut report = Self { overview, rows: Vec::new(), elsewhere, strays };
        let current = entries.iter().enumerate().filter(|(_, entry)| !entry.step.destroys());
        let places = FxHashMap::from_iter(current.map(|(place, entry)| (entry.step.path(), place)));
        let has_failure = entries.iter().any(Entry::has_failed);
        report.rows = entries
            .iter()
            .map(|entry| report.row(entry, has_failure, &|path| Some(&entries[*places.get(path)?])))
            .collect();
        report.spread_doubt(&places);
        report.rows.sort_by_key(|row| {
            let changes = row.entry.changes();
            (row.verdict, changes.is_none_or(|changes| changes.destructive() == 0), changes.is_none())
        });
        report
    }

    fn row(
        &self,
        entry: &'a Entry,
        follows_failure: bool,
        find: &dyn Fn(&RepoPath) -> Option<&'a Entry>,
    ) -> Row<'a> {
        let show = |path: &RepoPath| self.name(path);
        // A plan that its job did not see matters only if it changes something that is used.
        let remark_on = |doubt: &Doubt| {
            let Doubt::Unseen(stack) = doubt else { return Some(step::doubt(doubt, &show)) };
            let Some(upstream) = find(stack) else {
                return Some(format!("uses {}, which another part of this run plans", show(stack)));
            };
            let used = entry.step.uses.iter().find(|used| used.stack == *stack)?;
            Some(step::doubt(&changed_use(used, upstream.changes()?)?, &show))
        };
        let (verdict, remark) = match entry.stored.as_ref().map(|stored| &stored.outcome) {
            Err(Absence::Missing) if follows_failure => {
                (Verdict::NotRun, Some("skipped, or its result is missing".into()))
            }
            Err(Absence::Missing) => (Verdict::NotRun, Some("its result is missing".into())),
            Err(Absence::Foreign) => {
                (Verdict::Failed, Some("its result is foreign: it is from another job".into()))
            }
            Ok(Outcome::Failed { reason, .. }) => (Verdict::Failed, Some(reason.clone())),
            Ok(Outcome::Deferred(deferral)) => (Verdict::Deferred, Some(step::obstacle(deferral, &show))),
            Ok(Outcome::Planned(planned)) => match planned.doubts.iter().find_map(remark_on) {
                Some(remark) => (Verdict::Provisional, Some(remark)),
                None if entry.step.is_only_pending() => (Verdict::Pending, None),
                None if planned.is_empty() => (Verdict::NoChanges, None),
                None => (Verdict::Changes, None),
            },
            _ => (Verdict::Failed, Some("its result is damaged".into())),
        };
        Row { entry, verdict, remark }
    }

    /// A plan is provisional if it uses one that is not final.
    fn spread_doubt(&mut self, places: &FxHashMap<&RepoPath, usize>) {
        let mut users = vec![Vec::new(); self.rows.len()];
        for (user, row) in self.rows.iter().enumerate() {
            let upstream = row.entry.step.uses.iter().filter(|used| used.takes_values());
            upstream.filter_map(|used| places.get(&used.stack)).for_each(|place| users[*place].push(user));
        }
        let mut pending =
            Vec::from_iter((0..self.rows.len()).filter(|place| !self.rows[*place].verdict.is_final()));
        while let Some(place) = pending.pop() {
            let remark = step::doubt(&Doubt::NotFinal(self.rows[place].entry.step.path().clone()), &|path| {
                self.name(path)
            });
            for &user in &users[place] {
                let row = &mut self.rows[user];
                if row.verdict.is_final() {
                    (row.verdict, row.remark) = (Verdict::Provisional, Some(remark.clone()));
                    pending.push(user);
                }
            }
        }
    }

    /// A path without the directories that all stacks share.
    pub fn short(&self, path: &RepoPath) -> String {
        path.shortened(&self.overview.shared_parent)
    }

    fn name(&self, path: &RepoPath) -> String {
        quoted(self.short(path))
    }

    /// A [phrase](super::phrase) that completes "it ...".
    fn reason(&self, step: &Step) -> String {
        let first = step
            .reason
            .as_ref()
            .map(|cause| reason::describe(cause, &|path| self.name(path)))
            .unwrap_or_default();
        if step.other_reasons == 0 { first } else { format!("{first}, and {} more", step.other_reasons) }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.rows.iter().filter(|row| row.verdict == verdict).count()
    }

    /// How many results cannot be used, with no failed plan to account for it.
    pub fn unexplained(&self) -> usize {
        let has_failure = self.rows.iter().any(|row| row.entry.has_failed());
        let is_explained =
            |row: &&Row| row.entry.stored.is_ok() || has_failure && row.verdict == Verdict::NotRun;
        self.rows.iter().filter(|row| !is_explained(row)).count()
    }

    /// Such as "2 of 5 stacks change: 1 to create, 1 to destroy."
    fn totals(&self) -> String {
        let plans: Vec<_> = self.rows.iter().filter_map(|row| row.entry.changes()).collect();
        let mut counts = BTreeMap::<Action, usize>::new();
        for (action, count) in plans.iter().flat_map(|plan| &plan.counts) {
            let sum = counts.entry(*action).or_default();
            *sum = sum.saturating_add(*count);
        }
        let made =
            self.rows.iter().filter(|row| row.entry.outcome().and_then(Outcome::plan).is_some()).count();
        // A plan that a gate refused is known all the same.
        let is_known = |row: &Row| {
            row.verdict.is_final() || row.verdict == Verdict::Failed && row.entry.changes().is_some()
        };
        let (stacks, are_all_known) = (counted(self.rows.len(), "stack"), self.rows.iter().all(is_known));
        let counts = Some(plan::counts_in_words(&counts).join(", ")).filter(|counts| !counts.is_empty());
        let counts = counts.unwrap_or("outputs or hooks only".into());
        match plans.len() {
            _ if self.rows.is_empty() => "No stack is affected.".into(),
            0 if are_all_known => format!("No changes in {stacks}."),
            0 if made == 0 => format!("No plan could be made for {stacks}."),
            0 => format!("{made} of {stacks} planned, with nothing to do so far."),
            changing if !are_all_known => {
                format!("Changes in at least {}: {counts}.", counted(changing, "stack"))
            }
            changing => format!(
                "{changing} of {stacks} {}: {counts}.",
                if changing == 1 { "changes" } else { "change" }
            ),
        }
    }

    /// Such as "1 failed, 2 provisional."
    fn doubts(&self) -> Option<String> {
        let verdicts =
            [Verdict::Failed, Verdict::NotRun, Verdict::Provisional, Verdict::Deferred].into_iter();
        let counts =
            verdicts.map(|verdict| (self.count(verdict), verdict.name())).filter(|(count, _)| *count > 0);
        let counts = Vec::from_iter(counts.map(|(count, name)| format!("{count} {name}")));
        (!counts.is_empty()).then(|| counts.join(", ") + ".")
    }

    /// A [phrase](super::phrase), if the previews are not of the merge.
    fn unmerged(&self) -> Option<String> {
        let why = self.overview.unmerged.as_ref()?;
        Some(format!("This is a preview of the branch alone, and not of its merge: {why}."))
    }

    /// [Phrases](super::phrase) about the stacks that the merge will run, or leave out, besides this change's.
    fn others(&self) -> Vec<String> {
        let unknown = self
            .overview
            .pending_unknown
            .iter()
            .map(|why| format!("It is not known what else the merge will run: {why}."));
        let pending = self.overview.pending.iter().map(|stack| self.pending(stack));
        let passed_over = self
            .overview
            .passed_over
            .iter()
            .map(|it| format!("{} {}.", self.name(&it.path), reason::passed_over(it)));
        unknown.chain(passed_over).chain(pending).collect()
    }

    fn pending(&self, PendingStack { path, standing, lacks, relation }: &PendingStack) -> String {
        let lacks = lacks.as_ref().map(|commit| format!("it lacks {}", commit.short()));
        let why = match standing {
            Standing::Failed => {
                format!("its last job failed{}", lacks.map(|it| format!(", and {it}")).unwrap_or_default())
            }
            Standing::New => "it was never applied".to_owned(),
            Standing::Gone => "it is removed, and waits to be destroyed".to_owned(),
            _ => lacks.unwrap_or("it is not up to date".to_owned()),
        };
        let effect = match relation {
            Relation::Upstream => "It holds up this change, which depends on it",
            Relation::Awaited => "It holds up this change, through `after`",
            Relation::Shared => "Its plan here includes that",
            Relation::Apart => "The merge runs it too, but this change does not wait for it",
        };
        format!("{} is pending: {why}. {effect}.", self.name(path))
    }
}
