//! A plan's JSON as data: what it changes, what it read, and what its outputs will be.

mod difference;
mod fingerprint;
mod json;
mod outputs;
mod parse;
mod reads;
mod secrets;
mod summary;
mod variables;

use std::collections::{BTreeMap, BTreeSet};

pub use difference::{AttributePath, Difference};
pub use fingerprint::{Fingerprint, FingerprintInput, PlanPart, Surprise};
pub use json::PlanJson;
pub use outputs::{OutputChanges, PlannedValue};
pub use reads::{Parameter, Reads, StateRead};
pub use secrets::Secrets;
use serde::{Deserialize, Serialize};
pub use summary::{ListedChange, PlanSummary};
pub use variables::RootVariables;

use crate::diagnostic::printable;

/// What a plan would do.
pub struct Plan {
    /// Managed resources that the plan touches, in its order.
    pub resources: Vec<PlannedChange>,
    /// Root outputs that change, addressed as `output.NAME`.
    pub outputs: Vec<PlannedChange>,
    /// Every root output that the stack has once the plan is applied.
    pub output_names: BTreeSet<String>,
    /// Terraform says that there is something to apply. OpenTofu never says.
    pub is_applyable: bool,
    /// How many managed resources the stack has once the plan is applied.
    pub resource_count: usize,
    /// How many data sources are read only during the apply.
    pub late_reads: usize,
    /// False if the plan is targeted or defers changes.
    pub complete: bool,
    /// What each resource and root output is computed from, as far as the plan says.
    pub sources: BTreeMap<String, Vec<String>>,
}

#[derive(Clone)]
pub struct PlannedChange {
    pub address: String,
    /// The key of an old object that an interrupted replacement left behind.
    pub deposed: Option<String>,
    pub action: Action,
    pub moved_from: Option<String>,
    pub imported: bool,
    /// What differs, for an update or a replacement.
    pub differences: Vec<Difference>,
    /// The attributes that force a replacement.
    pub forced_by: Vec<AttributePath>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Destroy,
    Replace,
    Update,
    Create,
    Forget,
    Import,
    Move,
}

impl Action {
    /// In the order in which they are counted.
    pub const ALL: [Self; 7] =
        [Self::Create, Self::Update, Self::Replace, Self::Destroy, Self::Move, Self::Import, Self::Forget];

    pub fn is_destructive(self) -> bool {
        matches!(self, Self::Destroy | Self::Replace)
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::Destroy => "destroy",
            Self::Replace => "replace",
            Self::Update => "update",
            Self::Create => "create",
            Self::Forget => "forget",
            Self::Import => "import",
            Self::Move => "move",
        }
    }
}

impl PlannedChange {
    /// Names the object, safely for a terminal.
    pub fn label(&self) -> String {
        printable(&match &self.deposed {
            Some(key) => format!("{} (deposed {key})", self.address),
            None => self.address.clone(),
        })
    }

    /// The differences that explain the change: for a replacement, those that force it. Attributes that are
    /// only computed again count when nothing else does.
    pub fn causes(&self) -> Vec<(&AttributePath, Option<&Difference>)> {
        if self.action == Action::Replace {
            let at = |path: &AttributePath| self.differences.iter().find(|it| it.path == *path);
            return self.forced_by.iter().map(|path| (path, at(path))).collect();
        }
        let has_known = self.differences.iter().any(Difference::is_known);
        let telling = self.differences.iter().filter(|it| it.is_known() == has_known);
        telling.map(|it| (&it.path, Some(it))).collect()
    }
}

impl Plan {
    /// Whether it changes, moves, imports and forgets nothing.
    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.outputs.is_empty() && !self.is_applyable
    }

    pub fn destructive(&self) -> impl Iterator<Item = &PlannedChange> {
        self.resources.iter().filter(|change| change.action.is_destructive())
    }

    /// How many resources get each action that occurs.
    pub fn counts(&self) -> BTreeMap<Action, usize> {
        let counts = Action::ALL.into_iter().map(|action| (action, self.count(action)));
        counts.filter(|(_, count)| *count > 0).collect()
    }

    pub fn count(&self, action: Action) -> usize {
        let counts = |change: &&PlannedChange| match action {
            Action::Move => change.moved_from.is_some(),
            Action::Import => change.imported,
            _ => change.action == action,
        };
        self.resources.iter().filter(counts).count()
    }
}
