//! A job that plans: it plans, judges the plan, and leaves a result and perhaps the plan.

use std::fs;
use std::process::Command;

use super::applying::Label;
use super::assignment::StackJob;
use super::process::{Section, cancelled};
use super::terragrunt::{RunFailure, Terragrunt};
use crate::diagnostic::{Diagnostic, Result};
use crate::job::report::{self, PlanOutcome, PlanResult, PlanSummary, Upstream};
use crate::job::review::{Plan, gate, summary};
use crate::job::shim::SavedPlan;
use crate::job::{Ending, cannot, clear, write_file};
use crate::pipeline::briefing::*;
use crate::settings::Approval;

/// GitLab takes artifacts of 100 MB by default, and of 1 GB on GitLab.com.
const MAX_BUILT_BYTES: u64 = 500 << 20;

/// How planning ended, short of an error.
pub enum Planned {
    Made(Plan),
    /// It waits for this, which a stack upstream is to bring.
    Deferred(String),
}

impl StackJob<'_> {
    pub fn plan(&self) -> Result<Ending> {
        let (kept, verdict_file) = (self.plan_directory(), self.root().join(VERDICT_FILE));
        // A runner may reuse its directory, and nothing of an earlier job may pass for this one's.
        clear(&self.root().join(PLANS_DIRECTORY)).map_err(cannot("remove an old plan"))?;
        write_file(&verdict_file, &format!("{RESULT_VARIABLE}=none\n"))?;
        let upstream = self.begin_result()?;
        let terragrunt = self.enter().or_else(|error| self.record_failure(error, None))?;
        let draft = (!self.is_preview()).then(|| terragrunt.draft());
        let plan = match self.plan_and_judge(&terragrunt, draft.as_ref(), &upstream)? {
            Planned::Made(plan) => plan,
            Planned::Deferred(missing) => {
                let next = "It is planned after the merge, once that is applied. Nothing needs doing now.";
                self.conclude(
                    &format!("The plan of {} is deferred: it needs {missing}.", self.shown()),
                    next,
                );
                return Ok(Ending::Passed);
            }
        };
        if let Some(draft) = draft {
            Label::of(self, &plan).attach(&draft)?;
            let moved = fs::create_dir_all(self.root().join(PLANS_DIRECTORY))
                .and_then(|()| fs::rename(&draft.0, kept));
            moved.map_err(cannot("save the plan"))?;
            let verdict = if plan.is_empty() { EMPTY_VERDICT } else { "changes" };
            write_file(&verdict_file, &format!("{RESULT_VARIABLE}={verdict}\n"))?;
        }
        let doubt = upstream.doubt(terragrunt.used_mocks());
        self.conclude(
            &format!("Planned {}: {}.", self.shown(), summary::in_brief(&plan)),
            &self.next_step(&plan, doubt),
        );
        Ok(Ending::Passed)
    }

    /// Takes in the results that came from upstream, and leaves a failure that stands unless it is replaced.
    pub fn begin_result(&self) -> Result<Upstream> {
        let results = self.root().join(RESULTS_DIRECTORY);
        let upstream = Upstream::read(self.context.environment, &results, self.context.ci);
        clear(&results).map_err(cannot("remove the results of other jobs"))?;
        self.record(PlanOutcome::Failed("the job did not finish".into()), None)?;
        Ok(upstream)
    }

    /// Gives only a plan that the gate and the checks let through. Either way the result says what happened.
    pub fn plan_and_judge(
        &self,
        terragrunt: &Terragrunt,
        saved: Option<&SavedPlan>,
        upstream: &Upstream,
    ) -> Result<Planned> {
        let plan = match self.make_plan(terragrunt, saved) {
            Ok(plan) => plan,
            Err(RunFailure { error, output }) => {
                let output = output.filter(|_| self.is_preview());
                let lacks = output.and_then(|output| report::lacks_in(&output, self.root(), &self.path));
                let Some(shortfall) = lacks.and_then(|lacks| upstream.would_bring(lacks)) else {
                    return self.record_failure(error, None);
                };
                let words = report::plain(&shortfall.needs);
                self.record(PlanOutcome::Deferred(shortfall), None)?;
                return Ok(Planned::Deferred(words));
            }
        };
        write_file(&self.root().join(COUNTS_FILE), &plan.gitlab_report())?;
        self.context.log.print(&format!("\n{}", summary::render(&plan)));
        let changes = PlanSummary::of(&plan);
        if let Err(error) = self.review(&plan).and_then(|()| self.run_checks(terragrunt)) {
            return self.record_failure(error, Some(changes));
        }
        self.record(PlanOutcome::Made { on_mocks: terragrunt.used_mocks() }, Some(changes))?;
        Ok(Planned::Made(plan))
    }

    pub fn make_plan(&self, terragrunt: &Terragrunt, saved: Option<&SavedPlan>) -> Result<Plan, RunFailure> {
        // A preview takes no state lock: its author may not be allowed to, and a newer commit may cancel it.
        let flags = [("-lock=false", self.is_preview()), ("-destroy", self.task == Task::PlanDestroy)];
        let flags = Vec::from_iter(flags.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag));
        let travels = matches!(self.task, Task::Plan | Task::PlanDestroy);
        terragrunt.plan(&flags, saved, if travels { MAX_BUILT_BYTES } else { u64::MAX })?;
        Ok(Plan::read(&terragrunt.exchange.plan_json())?)
    }

    pub fn run_checks(&self, terragrunt: &Terragrunt) -> Result<()> {
        let checks = &self.settings.pipeline.checks;
        // They are this commit's, and so are the scripts and the policies that they name.
        if let Some(own) =
            self.context.ci.commit.as_ref().filter(|_| self.old_commit.is_some() && !checks.is_empty())
        {
            self.checkout().switch_back(own)?;
        }
        for (line, number) in checks.iter().zip(1..) {
            // As a runner does with a job's script.
            let shell: &[_] =
                if which::which("bash").is_ok() { &["bash", "-o", "pipefail"] } else { &["sh"] };
            let mut command = Command::new(shell[0]);
            command.args(&shell[1..]).arg("-ec").arg(line).current_dir(self.root());
            command.env("TGPIPE_PLAN_JSON", terragrunt.exchange.plan_json());
            let title = format!("Check {number}: {}", line.lines().next().unwrap_or_default());
            let finished = terragrunt.supervisor.run(command, &title, Section::Open, &terragrunt.exchange)?;
            if terragrunt.supervisor.is_cancelled() {
                return Err(cancelled());
            }
            if !finished.status.success() {
                return Err(Diagnostic::error(format!("check {number} refused the plan")).help(
                    "its output is above, and it stands under `pipeline.checks`; the plan is not kept",
                ));
            }
        }
        Ok(())
    }

    /// The destroy of a removed stack has a click of its own instead.
    fn review(&self, plan: &Plan) -> Result<()> {
        let review = self.settings.review_for(&self.path).filter(|_| self.task != Task::PlanDestroy);
        let excuse = self.is_set(gate::OVERRIDE_VARIABLE).then_some(gate::OVERRIDE_VARIABLE);
        review.map_or(Ok(()), |review| gate::enforce(plan, &review, excuse, self.context.log))
    }

    fn next_step(&self, plan: &Plan, doubt: Option<String>) -> String {
        let job = self.context.ci.job_name.as_deref().unwrap_or_default();
        let apply = if self.task == Task::PlanDestroy {
            job.replacen("plan-", "", 1)
        } else {
            job.replacen("plan", "apply", 1)
        };
        match (doubt, self.settings.approval_for(&self.path)) {
            (Some(doubt), _) if self.is_preview() => {
                format!("It is provisional: it {}. It is made again before the apply.", report::plain(&doubt))
            }
            (None, _) if self.is_preview() => {
                "This is a preview. The plan is made again before the apply.".into()
            }
            (Some(doubt), _) => {
                format!("Careful: it {}. Read it before you run `{apply}`.", report::plain(&doubt))
            }
            _ if self.task == Task::PlanDestroy => format!("Read it, then run `{apply}`."),
            (_, Approval::Changes) if plan.is_empty() => {
                format!("There is nothing to approve. `{apply}` records the deployment.")
            }
            (_, Approval::Once) => format!("`{apply}` applies it once the job `approve` has run."),
            _ => format!("Read it, then run `{apply}`."),
        }
    }

    fn is_preview(&self) -> bool {
        self.task != Task::PlanAndApply && self.context.environment.get("TGPIPE_MODE") == Some("plan")
    }

    pub fn record_failure<T>(&self, error: Diagnostic, changes: Option<PlanSummary>) -> Result<T> {
        let reason = error.message.lines().next().unwrap_or_default().trim_end_matches(':');
        self.record(PlanOutcome::Failed(reason.to_owned()), changes).and(Err(error))
    }

    fn record(&self, outcome: PlanOutcome, changes: Option<PlanSummary>) -> Result<()> {
        let result = PlanResult::new(
            self.path.to_string(),
            self.old_commit.is_some(),
            outcome,
            changes,
            self.context.ci,
        );
        result.write(&self.root().join(RESULTS_DIRECTORY))
    }
}
