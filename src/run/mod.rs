//! Does one step: a preview, a plan, an apply or a drift check, with the gates around it.
//!
//! It is the same code in a job and on a laptop, and knows nothing of GitLab. It returns and stores data, which
//! `output` puts into words.

mod applying;
mod checks;
mod drift;
mod edges;
pub mod gate;
pub mod local;
mod missing_inputs;
mod outcome;
mod overrides;
mod planning;
mod previewing;
mod review;
mod secrets;
mod store;
mod upstream;

use std::cell::OnceCell;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use applying::ApplyOrder;
pub use drift::Remediation;
pub use outcome::{Deferral, Doubt, Missing, Obstacle, Outcome, Planned};
pub use overrides::Override;
pub use review::{Comparison, NotCompared, Review, ReviewedPlan};
pub use store::{Absence, Origin, Store, Stored};
pub use upstream::changed_use;

use crate::diagnostic::Result;
use crate::engine::{Site, Terragrunt};
use crate::plan::Plan;
use crate::repo::git::{Commit, GitAccess, Repository};
use crate::schedule::{Step, Target};
use crate::settings::Settings;

/// What is to be done with a step.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Intent {
    /// Plan on what the stacks before it will do. Nothing is saved.
    Preview,
    /// Plan on what is deployed, and save the plan for an apply with this consent.
    PlanToApply(Consent),
    Apply(Consent),
    CheckDrift,
    Remediate(Consent),
}

/// What lets a plan be applied.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Consent {
    /// A person started the job, or one that releases it.
    Clicked,
    /// It changes nothing.
    IfEmpty,
    /// It changes nothing, or it is the plan that a merge request showed.
    IfAsReviewed,
    /// The settings ask for no approval. One job plans and applies.
    Unattended,
}

/// One step, and all that it is run with.
pub struct Run<'a> {
    pub site: Site<'a>,
    pub settings: &'a Arc<Settings>,
    pub step: &'a Step,
    /// Whether remote sources were fetched to make the step.
    pub fetches: bool,
    pub store: &'a Store,
    pub git: &'a GitAccess,
    /// Is shown each plan as soon as it is made, before the gates judge it.
    pub on_plan: &'a dyn Fn(&Plan),
    /// What was checked out before a removed stack's commit was.
    pub own_commit: OnceCell<Commit>,
}

impl<'a> Run<'a> {
    /// Makes the stack's directory exist as it is to be run.
    fn enter(&self) -> Result<Terragrunt<'a>> {
        if let Target::Removed { at, .. } = &self.step.target {
            let repository = self.repository()?;
            let _ = self.own_commit.set(repository.head()?);
            let help = "retry, or destroy the stack by hand from a checkout that has it";
            repository.switch_to(at).map_err(|error| error.help(help))?;
        }
        Terragrunt::prepare(self.site, self.step.path(), &self.step.preparation)
    }

    fn repository(&self) -> Result<Repository> {
        Repository::open(self.site.root, self.git)
    }
}
