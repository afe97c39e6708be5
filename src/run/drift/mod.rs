//! Drift: what a plan of the deployed code would change, less the differences that are expected.

mod gate;
mod ignore;

use ignore::Assessment;

use super::planning::{Examined, refusal_of_mocks};
use super::{ApplyOrder, Consent, Outcome, Run};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Severity, counted, printable};
use crate::engine::{ApplyFailure, Bundle, PlanRequest, SaveRequest};
use crate::plan::ListedChange;

pub enum Remediation {
    /// The check found no drift.
    NotNeeded,
    /// A new plan finds none.
    NothingLeft,
    Done,
}

impl Run<'_> {
    pub fn check_drift(&self) -> Result<Vec<ListedChange>> {
        self.recording(|| {
            let terragrunt = self.enter()?;
            let examined =
                self.examine(terragrunt.plan(&PlanRequest::default()).map_err(|failure| failure.error)?)?;
            if let Some(mock) = &examined.made.mock {
                return Err(refusal_of_mocks(mock).into());
            }
            let assessment = self.assess(&examined)?;
            if !assessment.ignored.is_empty() {
                let message = format!(
                    "`drift.ignore` covers differences in {}",
                    counted(assessment.ignored.len(), "resource")
                );
                self.site.log.diagnose(&[Diagnostic::new(Severity::Note, message)]);
            }
            let changes = assessment.resources.iter().chain(assessment.outputs.iter().copied());
            let mut found = Vec::from_iter(
                changes.map(|it| ListedChange::of(it, &examined.secrets, self.settings.report.values)),
            );
            found[..assessment.resources.len()].sort_by_key(|change| change.action);
            Ok((Outcome::Checked(found.clone()), found))
        })
    }

    /// Plans again, and applies that plan if it is still only drift.
    pub fn remediate(&self, consent: Consent, order: &ApplyOrder) -> Result<Remediation, ApplyFailure> {
        let shown = self.drift_found()?;
        if shown.is_empty() {
            return Ok(Remediation::NotNeeded);
        }
        let terragrunt = self.enter()?;
        let bundle = Bundle(terragrunt.scratch("bundle"));
        let save = SaveRequest { bundle: &bundle, travels: false, tokens: &[] };
        let examined = self.plan_for_real(&terragrunt, save).map_err(Diagnostic::from)?;
        let assessment = self.assess(&examined)?;
        if assessment.is_clean() {
            return Ok(Remediation::NothingLeft);
        }
        self.enforce(match consent {
            Consent::Clicked => gate::approved(
                &examined,
                &assessment,
                &shown,
                self.settings.review_for(self.step.path()).as_ref(),
            ),
            _ => gate::unattended(&examined.plan, &assessment),
        })?;
        self.run_checks(&examined.made.json_file)?;
        (order.guard)()?;
        self.apply_bundle(&terragrunt, &bundle, order, false)?;
        self.store.put(self.step, Outcome::Remediated)?;
        Ok(Remediation::Done)
    }

    fn assess<'e>(&self, Examined { plan, made, .. }: &'e Examined) -> Result<Assessment<'e>> {
        let assessment = Assessment::of(plan, &self.settings.drift.ignore)?;
        if assessment.is_clean() && (!plan.complete || made.engine.is_targeted) {
            return Err(ErrorKind::Io
                .error("the plan is incomplete, so it cannot show that nothing drifted")
                .help("plan the whole stack, without `-target`, `-exclude` or deferred changes"));
        }
        Ok(assessment)
    }

    /// What the step's check found.
    fn drift_found(&self) -> Result<Vec<ListedChange>> {
        let message = match self.store.get(self.step).map(|stored| stored.outcome) {
            Ok(Outcome::Checked(found)) => return Ok(found),
            Ok(Outcome::Failed { reason, .. }) => {
                format!("the check of this stack failed: {}", printable(&reason))
            }
            _ => "the check of this stack left no result that can be used".to_owned(),
        };
        Err(ErrorKind::Io.error(message).help("read the log of its drift job, and run that again"))
    }
}
