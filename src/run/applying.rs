//! Applies exactly the plan that was saved for a step, or nothing.

use std::path::Path;

use super::{Consent, Outcome, Planned, Review, Run, changed_use};
use crate::diagnostic::{Diagnostic, Result, Severity, printable};
use crate::engine::{ApplyFailure, ApplyRequest, Bundle, SaveRequest, StoredReads, Terragrunt};

/// What an apply needs from its caller.
pub struct ApplyOrder<'a> {
    /// The caller's own last checks, such as that no newer commit is deployed.
    pub guard: &'a dyn Fn() -> Result<()>,
    /// Where to keep a state that the backend refuses.
    pub unsaved_state: &'a Path,
}

impl From<Diagnostic> for ApplyFailure {
    fn from(error: Diagnostic) -> Self {
        Self::Other(error)
    }
}

impl Run<'_> {
    /// The plan that the step's plan job has left. It is stored last, so one without it was never let through.
    pub fn saved_plan(&self, bundle: &Bundle) -> Result<Planned, ApplyFailure> {
        let outdated = |message: &str| ApplyFailure::PlanOutdated(Diagnostic::error(message));
        let Ok(Outcome::Planned(planned)) = self.store.get(self.step).map(|stored| stored.outcome) else {
            return Err(outdated("there is no saved plan for this stack; it may have expired"));
        };
        match planned.saved.as_ref().map(|saved| &saved.bundle) == bundle.digest().as_ref()
            && planned.saved.is_some()
        {
            true => Ok(*planned),
            false => {
                Err(outdated("the saved plan is damaged, or is not the one that the plan job let through"))
            }
        }
    }

    /// The caller has seen to it that the plan has its consent.
    pub fn apply(&self, planned: &Planned, bundle: &Bundle, order: &ApplyOrder) -> Result<(), ApplyFailure> {
        (order.guard)()?;
        let terragrunt = self.enter()?;
        self.apply_and_check_edges(&terragrunt, planned, bundle, order)?;
        Ok(self.require_settled(planned)?)
    }

    /// One job does both, so that no other pipeline can come between. `on_planned` is told before the apply.
    pub fn plan_and_apply(
        &self,
        review: &Review,
        order: &ApplyOrder,
        on_planned: &dyn Fn(&Planned),
    ) -> Result<Planned, ApplyFailure> {
        let (terragrunt, bundle, planned) = self.recording(|| {
            (order.guard)()?;
            let terragrunt = self.enter()?;
            let bundle = Bundle(terragrunt.scratch("bundle"));
            let save = SaveRequest { bundle: &bundle, travels: false, tokens: &[] };
            let planned = self.plan_into(&terragrunt, save, Consent::Unattended, review)?;
            Ok((Outcome::Planned(planned.clone().into()), (terragrunt, bundle, planned)))
        })?;
        on_planned(&planned);
        self.apply_and_check_edges(&terragrunt, &planned, &bundle, order)?;
        self.require_settled(&planned)?;
        Ok(planned)
    }

    pub(super) fn apply_bundle(
        &self,
        terragrunt: &Terragrunt,
        bundle: &Bundle,
        order: &ApplyOrder,
        wants_reads: bool,
    ) -> Result<Option<Result<StoredReads>>, ApplyFailure> {
        let request = ApplyRequest {
            bundle,
            destroys: self.step.destroys(),
            unsaved_state: order.unsaved_state,
            wants_reads,
        };
        terragrunt.apply(&request).map_err(|failure| match failure {
            ApplyFailure::ReadOutdated(read) => {
                let owner = self.owner_of(terragrunt, &read).map(|stack| stack.to_string());
                let owner =
                    owner.unwrap_or(format!("the state that `terraform_remote_state.{}` reads", read.label));
                let message =
                    format!("the outputs of {} have changed since the plan used them", printable(&owner));
                ApplyFailure::PlanOutdated(Diagnostic::error(message))
            }
            other => other,
        })
    }

    /// An address that was unknown in the plan is in the state after the apply, so its edge is checked then.
    fn apply_and_check_edges(
        &self,
        terragrunt: &Terragrunt,
        planned: &Planned,
        bundle: &Bundle,
        order: &ApplyOrder,
    ) -> Result<(), ApplyFailure> {
        let step =
            planned.saved.as_ref().and_then(|saved| saved.late_check.as_ref()).filter(|it| !it.destroys());
        let stored = self.apply_bundle(terragrunt, bundle, order, step.is_some())?;
        let Some((step, stored)) = step.zip(stored) else { return Ok(()) };
        // The key of an instance may be a secret.
        let without_keys = |address: &str| address.split('[').next().unwrap_or("").to_owned();
        let checked = stored
            .and_then(|it| self.require_edges(terragrunt, step, (&it.reads, &it.backend), &without_keys));
        Ok(checked.inspect_err(|_| {
            let note = "the plan is applied. The error is about an address that only the apply could tell. \
                        Do not retry this job: the next pipeline plans the stack again";
            self.site.log.diagnose(&[Diagnostic::new(Severity::Note, note)]);
        })?)
    }

    /// A run has no third pass. A failed job leaves the stack owed, so the next run makes up for it.
    fn require_settled(&self, planned: &Planned) -> Result<()> {
        let Some(reader) =
            self.step.read_back.iter().find(|used| changed_use(used, &planned.summary).is_some())
        else {
            return Ok(());
        };
        let message = format!(
            "the plan is applied, but it changed what {} read in its second pass",
            printable(&reader.stack.to_string())
        );
        Err(Diagnostic::error(message).help("start a new pipeline, which runs both stacks again"))
    }
}
