//! A job that applies: exactly the plan that was saved for it, or nothing.

use std::fs;

use serde::{Deserialize, Serialize};

use super::assignment::StackJob;
use super::planning::Planned;
use super::terragrunt::Terragrunt;
use crate::diagnostic::{Diagnostic, Result};
use crate::job::review::{Plan, summary};
use crate::job::shim::{EngineOutcome, SavedPlan};
use crate::job::{Ending, cannot, write_file};
use crate::pipeline::briefing::{CLICKED_VARIABLE, EMPTY_VERDICT, Task, VERDICT_VARIABLE};

const LABEL_FILE: &str = "label.json";

/// What a saved plan is of. It is written last, so a plan without one was never let through.
#[derive(Serialize, Deserialize)]
pub struct Label {
    /// The pipeline's.
    commit: Option<String>,
    is_empty: bool,
    in_brief: String,
}

impl Label {
    pub fn of(job: &StackJob, plan: &Plan) -> Self {
        let commit = job.context.ci.commit.as_ref().map(ToString::to_string);
        Self { commit, is_empty: plan.is_empty(), in_brief: summary::in_brief(plan) }
    }

    pub fn attach(&self, saved: &SavedPlan) -> Result<()> {
        write_file(&saved.0.join(LABEL_FILE), &serde_json::json!(self).to_string())
    }

    fn read(job: &StackJob, saved: &SavedPlan) -> Option<Self> {
        let label: Self = serde_json::from_slice(&fs::read(saved.0.join(LABEL_FILE)).ok()?).ok()?;
        let is_ours = label.commit == job.context.ci.commit.as_ref().map(ToString::to_string);
        (is_ours && saved.plan_file().is_file()).then_some(label)
    }
}

impl StackJob<'_> {
    pub fn apply(&self) -> Result<Ending> {
        let saved = SavedPlan(self.plan_directory());
        let label = Label::read(self, &saved).ok_or_else(|| {
            Diagnostic::error("there is no saved plan for this stack")
                .help("it may have expired: run the plan job again")
        })?;
        // The verdict can be overridden, and a plan can be retried after its verdict was handed on.
        let is_clicked = self.is_set(CLICKED_VARIABLE)
            && self.context.environment.get(VERDICT_VARIABLE) != Some(EMPTY_VERDICT);
        if self.task == Task::ApplyIfApproved && !is_clicked && !label.is_empty {
            return Err(Diagnostic::error(format!(
                "nobody approved this job, and its plan is not empty: {}",
                label.in_brief
            ))
            .help(format!(
                "retry the job that triggered this pipeline, and remove any CI/CD variable {VERDICT_VARIABLE}"
            )));
        }
        self.refuse_outdated()?;
        self.apply_saved(&self.enter()?, &saved)?;
        self.conclude_apply(&label);
        Ok(Ending::Passed)
    }

    pub fn plan_and_apply(&self) -> Result<Ending> {
        let upstream = self.begin_result()?;
        let entered = self.refuse_outdated().and_then(|()| self.enter());
        let terragrunt = entered.or_else(|error| self.record_failure(error, None))?;
        let saved = terragrunt.draft();
        let Planned::Made(plan) = self.plan_and_judge(&terragrunt, Some(&saved), &upstream)? else {
            return Ok(Ending::Refused);
        };
        self.apply_saved(&terragrunt, &saved)?;
        self.conclude_apply(&Label::of(self, &plan));
        Ok(Ending::Passed)
    }

    pub fn apply_saved(&self, terragrunt: &Terragrunt, saved: &SavedPlan) -> Result<()> {
        if let Ok(lock) = fs::read(saved.lock_file()) {
            let own = terragrunt.directory.join(".terraform.lock.hcl");
            // It may be a link to one that stacks share, or a read-only link into Terragrunt's cache.
            let _ = fs::remove_file(&own);
            fs::write(own, lock).map_err(cannot("put the plan's lock file in place"))?;
        }
        terragrunt.apply(saved).map_err(|failure| match terragrunt.exchange.outcome() {
            Some(EngineOutcome::Failed) => {
                let again = if matches!(self.task, Task::PlanAndApply | Task::Remediate) { "retry this job" } else { "retry the plan job, and then this one" };
                failure.error.help(format!("it may have made some of its changes, and the state has those. Mend the cause, then {again}"))
            }
            _ => failure.error,
        })
    }

    fn conclude_apply(&self, label: &Label) {
        let happened = match self.task {
            Task::Destroy => format!("Destroyed {}.", self.shown()),
            _ if label.is_empty => format!("{} is up to date.", self.shown()),
            _ => format!("Applied the plan of {}: {}.", self.shown(), label.in_brief),
        };
        self.conclude(&happened, "The stacks that wait for it go on by themselves.");
    }
}
