//! What a `show -json` plan would do. Values are compared while the plan is read and never kept.

mod difference;
pub mod gate;
mod parse;
pub mod summary;

use std::collections::{BTreeMap, BTreeSet};

pub use difference::{AttributePath, Difference};
use serde::{Deserialize, Serialize};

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

    /// The attributes that explain the change. Those that are only recomputed count when nothing else does.
    pub fn attributes(&self) -> Vec<String> {
        let has_known = self.differences.iter().any(Difference::is_known);
        let paths: Vec<_> = match self.action {
            Action::Replace => self.forced_by.iter().collect(),
            _ => self.differences.iter().filter(|it| it.is_known() == has_known).map(|it| &it.path).collect(),
        };
        paths.into_iter().map(|path| printable(&path.join("."))).collect()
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

    pub fn count(&self, action: Action) -> usize {
        let counts = |change: &&PlannedChange| match action {
            Action::Move => change.moved_from.is_some(),
            Action::Import => change.imported,
            _ => change.action == action,
        };
        self.resources.iter().filter(counts).count()
    }

    /// GitLab's `reports:terraform` file. Like Terraform, it counts a replacement as a create and a delete.
    pub fn gitlab_report(&self) -> String {
        let replaced = self.count(Action::Replace);
        let report = serde_json::json!({
            "create": self.count(Action::Create) + replaced,
            "update": self.count(Action::Update),
            "delete": self.count(Action::Destroy) + replaced,
        });
        format!("{report}\n")
    }
}

/// Escapes what could start a line, steer a terminal or reorder the text around it.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}
