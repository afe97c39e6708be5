//! What a step leaves for the steps after it and for the report. It holds no more than the step's log shows.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Comparison, Consent, ReviewedPlan};
use crate::digest::Digest;
use crate::engine::{PlannedUpstream, UnknownReaches};
use crate::path::RepoPath;
use crate::plan::{ListedChange, PlanSummary};
use crate::schedule::Step;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Planned(Box<Planned>),
    Deferred(Deferral),
    Failed {
        /// In tgpipe's own words, since those of other programs can quote a value.
        reason: String,
        /// The plan, if one was made and a gate refused it.
        plan: Option<Box<PlanSummary>>,
    },
    /// What a drift check found, without what `drift.ignore` covers.
    Checked(Vec<ListedChange>),
    Remediated,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Planned {
    pub summary: PlanSummary,
    /// The apply hooks that are new or changed.
    pub hooks: Vec<String>,
    /// For a preview: why the plan after the merge may differ.
    pub doubts: Vec<Doubt>,
    /// For a preview: its planned outputs, and the new outputs of the stacks before it.
    pub offers: BTreeMap<RepoPath, PlannedUpstream>,
    /// For a preview: what the plan after the merge is compared with. `None` if the stack has no state.
    pub reviewed: Option<ReviewedPlan>,
    /// For a plan that is to be applied.
    pub saved: Option<Saved>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    pub bundle: Digest,
    pub consent: Consent,
    pub comparison: Comparison,
    /// If it reads a state or a parameter whose address only the apply tells: its step, with the edges to check.
    pub late_check: Option<Step>,
}

/// What makes a preview provisional.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    /// It rests on the mock outputs of this dependency, or of one that cannot be named.
    Mocks(Option<RepoPath>),
    /// It reads an SSM parameter that this stack may change.
    Parameter(RepoPath),
    /// It was planned on the old value of this output of this stack.
    OldOutput(RepoPath, String),
    /// Terragrunt tested an output of this stack that is unknown.
    Decided(RepoPath),
    /// It uses this stack, and was not given its plan. A report that has both may find that it does not matter.
    Unseen(RepoPath),
    /// It uses this stack, whose own plan is provisional or missing.
    NotFinal(RepoPath),
}

/// A preview that cannot be made before something upstream is applied.
#[derive(Clone, Serialize, Deserialize)]
pub struct Deferral {
    pub obstacle: Obstacle,
    /// False if Terragrunt could not get as far as the engine's `validate`.
    pub is_validated: bool,
    /// The new outputs of the stacks before it.
    pub offers: BTreeMap<RepoPath, PlannedUpstream>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// An unknown output of these stacks reaches a place that needs a value.
    Unknown(UnknownReaches, BTreeSet<RepoPath>),
    /// It uses this stack, which is deferred too.
    Deferred(RepoPath),
    /// It needs something that this stack does not have yet.
    Missing(Missing, RepoPath),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Missing {
    Output(String),
    FirstOutputs,
    Parameter,
    /// Something that a data source looks up.
    Resource,
}

impl Outcome {
    /// Its plan, whether or not the gates let it through.
    pub fn plan(&self) -> Option<&PlanSummary> {
        match self {
            Self::Planned(planned) => Some(&planned.summary),
            Self::Failed { plan, .. } => plan.as_deref(),
            _ => None,
        }
    }

    pub fn planned(&self) -> Option<&Planned> {
        if let Self::Planned(planned) = self { Some(planned) } else { None }
    }
}

impl Planned {
    /// Whether its apply does nothing that was not done before.
    pub fn is_empty(&self) -> bool {
        self.summary.is_empty && self.hooks.is_empty()
    }

    pub fn is_as_reviewed(&self) -> bool {
        self.saved.as_ref().is_some_and(|saved| matches!(saved.comparison, Comparison::Same { .. }))
    }

    /// Whether this consent lets it be applied.
    pub fn is_covered_by(&self, consent: Consent) -> bool {
        match consent {
            Consent::Clicked | Consent::Unattended => true,
            Consent::IfEmpty => self.is_empty(),
            Consent::IfAsReviewed => self.is_empty() || self.is_as_reviewed(),
        }
    }
}
