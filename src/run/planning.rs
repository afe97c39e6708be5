//! Makes a plan for an apply, and judges any plan.

use std::fs;
use std::path::Path;

use super::gate::{self, Excuse};
use super::outcome::Saved;
use super::{Consent, Outcome, Override, Planned, Review, Run, secrets};
use crate::diagnostic::{Diagnostic, Result, cannot, printable};
use crate::engine::{Bundle, MadePlan, MockUse, PlanRequest, SaveRequest, Terragrunt};
use crate::plan::{Action, Plan, PlanSummary, Secrets};

/// Why a step has no plan that may go on.
pub(super) struct Refusal {
    error: Diagnostic,
    plan: Option<Box<PlanSummary>>,
}

impl From<Diagnostic> for Refusal {
    fn from(error: Diagnostic) -> Self {
        Self { error, plan: None }
    }
}

impl From<Refusal> for Diagnostic {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}

/// A plan that the engine has made, read for the gates and for reports.
pub(super) struct Examined {
    pub made: MadePlan,
    pub plan: Plan,
    pub secrets: Secrets,
    pub summary: PlanSummary,
}

impl Examined {
    pub fn refused(&self, error: Diagnostic) -> Refusal {
        Refusal { error, plan: Some(self.summary.clone().into()) }
    }
}

impl Run<'_> {
    /// Saves the plan in `kept` only if every gate lets it through. `tokens` end with this job.
    pub fn plan_to_apply(
        &self,
        consent: Consent,
        review: &Review,
        kept: &Path,
        tokens: &[(String, String)],
    ) -> Result<Planned> {
        self.recording(|| {
            let terragrunt = self.enter()?;
            let draft = Bundle(terragrunt.scratch("bundle"));
            let planned = self.plan_into(
                &terragrunt,
                SaveRequest { bundle: &draft, travels: true, tokens },
                consent,
                review,
            )?;
            let moved =
                fs::create_dir_all(kept.parent().unwrap_or(kept)).and_then(|()| fs::rename(&draft.0, kept));
            moved.map_err(cannot("save the plan"))?;
            Ok((Outcome::Planned(planned.clone().into()), planned))
        })
    }

    pub(super) fn plan_into(
        &self,
        terragrunt: &Terragrunt,
        save: SaveRequest,
        consent: Consent,
        review: &Review,
    ) -> Result<Planned, Refusal> {
        let (bundle, files) = (save.bundle, review.plan().map(|_| self.files_digest(terragrunt)));
        let examined = self.plan_for_real(terragrunt, save)?;
        self.judge(terragrunt, &examined).map_err(|error| examined.refused(error))?;
        let saved = Saved {
            bundle: bundle.digest().ok_or_else(|| Diagnostic::error("the plan was not saved"))?,
            comparison: self.compare(terragrunt, &examined, files, review)?,
            consent,
            late_check: examined.made.reads.has_late_address.then(|| self.step.clone()),
        };
        Ok(Planned { saved: Some(saved), ..self.planned(examined.summary) })
    }

    /// A plan on real outputs and on the stack's real state.
    pub(super) fn plan_for_real(
        &self,
        terragrunt: &Terragrunt,
        save: SaveRequest,
    ) -> Result<Examined, Refusal> {
        let request = PlanRequest { destroys: self.step.destroys(), save: Some(save) };
        let examined = self.examine(terragrunt.plan(&request).map_err(|failure| failure.error)?)?;
        let on_mocks = examined.made.mock.as_ref().filter(|_| !self.step.destroys()).map(refusal_of_mocks);
        match on_mocks.or_else(|| self.objection_to_empty_state(&examined)) {
            Some(error) => Err(examined.refused(error)),
            None => Ok(examined),
        }
    }

    pub(super) fn examine(&self, made: MadePlan) -> Result<Examined> {
        let plan = Plan::of(&made.json)?;
        (self.on_plan)(&plan);
        let secrets = self.secrets_of(&made)?;
        let summary = PlanSummary::of(&plan, &secrets, self.settings.report.values);
        Ok(Examined { made, plan, secrets, summary })
    }

    pub(super) fn secrets_of(&self, made: &MadePlan) -> Result<Secrets> {
        let in_variables =
            secrets::in_variables(self.site.environment, &self.settings.job_variables(self.step.path()));
        Secrets::of(&made.json, in_variables.into_iter().chain(made.upstream_secrets()))
    }

    /// The edges, the review gate and the team's checks. The destroy of a removed stack has a click in place of the gate.
    pub(super) fn judge(
        &self,
        terragrunt: &Terragrunt,
        Examined { made, plan, secrets, .. }: &Examined,
    ) -> Result<()> {
        self.require_edges(terragrunt, self.step, (&made.reads, &made.engine.backend), &|address| {
            secrets.hide_in_address(address)
        })?;
        if let Some(review) = self.settings.review_for(self.step.path()).filter(|_| !self.step.destroys()) {
            let assignment =
                Override::Destroy.assignment(self.step.path(), self.store.origin.commit.as_ref());
            let excuse = match self.is_lifted(Override::Destroy) {
                true => Excuse::Given(Override::Destroy.variable()),
                false => Excuse::Possible(&assignment),
            };
            self.enforce(gate::judge(plan, &review, excuse))?;
        }
        self.run_checks(&made.json_file)
    }

    /// Logs the diagnostics, except for the last error, which it returns.
    pub(super) fn enforce(&self, mut diagnostics: Vec<Diagnostic>) -> Result<()> {
        let error = diagnostics.iter().rposition(Diagnostic::is_error).map(|last| diagnostics.remove(last));
        self.site.log.diagnose(&diagnostics);
        error.map_or(Ok(()), Err)
    }

    pub fn is_lifted(&self, guard: Override) -> bool {
        guard.holds(self.site.environment, self.step.path(), self.store.origin.commit.as_ref())
    }

    pub(super) fn objection_to_empty_state(
        &self,
        Examined { made, plan, .. }: &Examined,
    ) -> Option<Diagnostic> {
        let starts_anew =
            self.step.has_state && made.engine.lineage.is_none() && plan.count(Action::Create) > 0;
        let assignment = Override::EmptyState.assignment(self.step.path(), self.store.origin.commit.as_ref());
        (starts_anew && !self.is_lifted(Override::EmptyState)).then(|| {
            Diagnostic::error("this stack has been applied before, but its state is empty, so the plan would build a second copy")
                .help(format!("check the state's address, and migrate the state if that has changed. If the stack is to start anew, retry with {assignment}"))
        })
    }

    pub(super) fn planned(&self, summary: PlanSummary) -> Planned {
        let (doubts, offers, reviewed, saved) = Default::default();
        Planned { summary, hooks: self.step.hooks.clone(), doubts, offers, reviewed, saved }
    }

    /// Stores the outcome that `work` gives, or its failure. Until then, the step counts as not finished.
    pub(super) fn recording<T>(&self, work: impl FnOnce() -> Result<(Outcome, T), Refusal>) -> Result<T> {
        self.store.put(self.step, Outcome::Failed { reason: "the job did not finish".into(), plan: None })?;
        match work() {
            Ok((outcome, result)) => self.store.put(self.step, outcome).map(|()| result),
            Err(Refusal { error, plan }) => {
                let reason =
                    error.message.lines().next().unwrap_or_default().trim_end_matches(':').to_owned();
                self.store.put(self.step, Outcome::Failed { reason, plan }).and(Err(error))
            }
        }
    }
}

pub(super) fn refusal_of_mocks(MockUse { stack, output }: &MockUse) -> Diagnostic {
    let stack = stack.as_ref().map_or("a dependency".to_owned(), |stack| printable(&stack.to_string()));
    let message = match output {
        Some(output) => format!(
            "the plan uses a mock for the output `{}`, which {stack} does not have",
            printable(output)
        ),
        None => format!("the plan uses the mock outputs of {stack}, which has no outputs"),
    };
    Diagnostic::error(message).help(
        "apply that stack first, or give it the output. If the mock is meant to be applied, \
         list \"apply\" in `mock_outputs_allowed_terraform_commands`",
    )
}
