//! A job that is about one stack.

use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::{Ending, Job, time_limit};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, cannot};
use crate::disk::{remove_directory, write_file};
use crate::engine::{ApplyFailure, Bundle, Interrupt, Session, Site};
use crate::gitlab::Api;
use crate::gitlab::http::Patience;
use crate::output::{self, step as words};
use crate::pipeline::files::*;
use crate::pipeline::spec::{ReviewPointer, StackWork, verdicts_without_click};
use crate::plan::Plan;
use crate::project::Workspace;
use crate::repo::git::Repository;
use crate::run::{ApplyOrder, Consent, Intent, NotCompared, Outcome, Planned, Review, Run};
use crate::schedule::Step;
use crate::settings::{Access, Settings};

const SHORTEST_TOKEN: usize = 8;

impl Job<'_> {
    pub(super) fn run_stack(&self, work: &StackWork) -> Result<Ending> {
        let (step, store) = (&work.step, self.open_store()?);
        let workspace = self.check_out(work).inspect_err(|error| {
            _ = store.put(step, Outcome::Failed { reason: error.message.clone(), plan: None });
        });
        let ending = workspace.and_then(|workspace| {
            let interrupt = Interrupt::catch(time_limit::deadline(self.environment))?;
            let session = Session::new(interrupt, self.root.join(PROVIDERS_DIRECTORY));
            let run = Run {
                site: Site {
                    root: &self.root,
                    environment: self.environment,
                    log: self.log,
                    session: &session,
                },
                settings: &workspace.settings,
                store: &store,
                git: &self.ci.git_access(self.environment),
                on_plan: &|plan| self.show(plan),
                own_commit: Default::default(),
                fetches: self.spec.method.fetch || workspace.settings.sources.fetch,
                step,
            };
            self.do_step(&run, work, &workspace)
        });
        ending.inspect_err(|_| self.note_failure(work))
    }

    fn do_step(&self, run: &Run, work: &StackWork, workspace: &Workspace) -> Result<Ending> {
        let (step, unsaved) = (run.step, format!("{UNSAVED_DIRECTORY}{}/errored.tfstate", run.step.key()));
        let guard = || {
            self.refuse_outdated(run, workspace, work.intent)
                .and_then(|()| self.refuse_late_destroy(step, workspace))
        };
        let order = ApplyOrder { guard: &guard, unsaved_state: &self.root.join(&unsaved) };
        let in_words = |failure: ApplyFailure| words::apply_failure(failure, step, work.intent, &unsaved);
        remove_directory(&self.root.join(UNSAVED_DIRECTORY))
            .map_err(cannot("remove an earlier job's files"))?;
        match work.intent {
            Intent::Preview => self.log.print(&words::previewed(step, &run.preview(true)?)),
            Intent::PlanToApply(consent) => self.plan_to_apply(run, work, consent)?,
            Intent::Apply(consent) => {
                let planned = match consent {
                    Consent::Unattended => {
                        let say = |planned: &Planned| self.say_planned(run, planned, consent);
                        run.plan_and_apply(&self.review(work), &order, &say)
                    }
                    _ => self.apply(run, consent, &order),
                };
                let planned = planned.map_err(in_words)?;
                self.note_applied(work, &planned);
                self.log.print(&words::applied(step, &planned, consent));
            }
            Intent::CheckDrift => {
                let found = run.check_drift()?;
                self.log.print(&words::checked(step, &found));
                return Ok(if found.is_empty() || step.pending.is_some() {
                    Ending::Passed
                } else {
                    Ending::Drift
                });
            }
            Intent::Remediate(consent) => {
                self.log.print(&words::remediated(step, run.remediate(consent, &order).map_err(in_words)?))
            }
        }
        Ok(Ending::Passed)
    }

    /// Makes the checkout the one that the pipeline was generated from, and checks that it is.
    fn check_out(&self, StackWork { step, merge, .. }: &StackWork) -> Result<Workspace> {
        let is_own =
            |(name, own): (&str, String)| self.environment.get(name).is_none_or(|value| value == own);
        if ![("STACK_PATH", step.path().to_string()), ("STACK_NAME", step.name.clone())]
            .into_iter()
            .all(is_own)
        {
            let error = ErrorKind::Usage.error("this job's STACK_ variables are overridden");
            return Err(error.help("remove them from the project, group, pipeline and manual job"));
        }
        if let Some(target) = merge {
            let merged = Repository::open(&self.root, &self.ci.git_access(self.environment))?.merge(target);
            merged.map_err(|error| {
                error.help("this preview is of the merge with the target branch; start a new pipeline")
            })?;
        }
        let workspace = Workspace::find(&self.root.join(self.spec.project.as_str()), self.note_root)?;
        if workspace.settings.digest() != self.spec.settings {
            let file = self.spec.project.child(crate::settings::FILE_NAME);
            let error = ErrorKind::Settings
                .error(format!("the job's {file} is not the one that its pipeline was generated from"));
            return Err(error.help("commit that file, and have no script write or change it"));
        }
        Ok(workspace)
    }

    fn show(&self, plan: &Plan) {
        if let Err(error) = write_file(&self.root.join(COUNTS_FILE), output::plan::gitlab_report(plan)) {
            self.log.diagnose(&[Diagnostic::warning(error.message.clone())]);
        }
        self.log.print(&format!("\n{}", output::plan::render(plan)));
    }

    fn plan_to_apply(&self, run: &Run, work: &StackWork, consent: Consent) -> Result<()> {
        let write_verdict = |verdict: &str| {
            write_file(&self.root.join(VERDICT_FILE), format!("{RESULT_VARIABLE}={verdict}\n"))
        };
        // Those of upstream stacks may have come with their results.
        remove_directory(&self.root.join(PLANS_DIRECTORY))
            .map_err(cannot("remove the plans of other jobs"))?;
        write_verdict("none")?;
        let planned = run.plan_to_apply(
            consent,
            &self.review(work),
            &self.bundle(run.step).0,
            &self.tokens(run.settings, run.step),
        )?;
        write_verdict(match () {
            () if planned.is_empty() => EMPTY_VERDICT,
            () if planned.is_covered_by(consent) && consent == Consent::IfAsReviewed => REVIEWED_VERDICT,
            () => CHANGES_VERDICT,
        })?;
        self.note_planned(work, &planned, consent, run.settings.approval_for(run.step.path()));
        self.say_planned(run, &planned, consent);
        Ok(())
    }

    fn say_planned(&self, run: &Run, planned: &Planned, consent: Consent) {
        self.log.print(&words::planned(
            run.step,
            planned,
            consent,
            run.settings.approval_for(run.step.path()),
        ));
    }

    fn apply(&self, run: &Run, consent: Consent, order: &ApplyOrder) -> Result<Planned, ApplyFailure> {
        let bundle = self.bundle(run.step);
        let planned = run.saved_plan(&bundle)?;
        // The verdict can be overridden, and a plan can be retried after its verdict was handed on.
        let verdict = self.environment.get(VERDICT_VARIABLE).unwrap_or_default();
        let is_clicked = self.environment.get(CLICKED_VARIABLE) == Some("true")
            && !verdicts_without_click(consent).contains(&verdict);
        if !is_clicked && !planned.is_covered_by(consent) {
            return Err(words::unapproved(run.step, &planned, VERDICT_VARIABLE).into());
        }
        run.apply(&planned, &bundle, order).map(|()| planned)
    }

    fn bundle(&self, step: &Step) -> Bundle {
        Bundle(self.root.join(PLANS_DIRECTORY).join(step.key().as_str()))
    }

    /// The merge request's preview. Whatever cannot be read is only a reason why nothing is compared.
    fn review(&self, work: &StackWork) -> Review {
        let none = ReviewPointer { number: None, job: Err(NotCompared::NoMergeRequest) };
        let ReviewPointer { number, job } = work.review.clone().unwrap_or(none);
        let read = |job: u64| {
            let file = format!("{REVIEW_DIRECTORY}{}.json", work.step.key());
            let api = Api::of_job(self.ci, self.environment, Patience::Brief);
            api.and_then(|api| api.artifact(job, &file))
                .map_err(|error| NotCompared::Unreadable(error.to_string()))
        };
        match (number, job.and_then(read)) {
            (Some(number), Ok(plan)) => Review::Found { number, plan },
            (number, found) => {
                Review::Missing { number, why: found.err().unwrap_or(NotCompared::NoMergeRequest) }
            }
        }
    }

    /// The job's own token and its ID tokens, each with the name of its variable.
    fn tokens(&self, settings: &Arc<Settings>, step: &Step) -> Vec<(String, String)> {
        let keywords = settings.keywords_for(step.path(), Access::Reads);
        let is_declared = |name: &str| {
            keywords.iter().any(|keys| keys.get("id_tokens").is_some_and(|it| it.get(name).is_some()))
        };
        // A hidden job of the user's may declare more.
        let names_this_job = |value: &str| {
            let claims = BASE64_URL_SAFE_NO_PAD
                .decode(value.split('.').nth(1).filter(|_| value.starts_with("eyJ"))?)
                .ok()?;
            let claims: serde_json::Value = serde_json::from_slice(&claims).ok()?;
            Some(claims["job_id"].as_str()? == self.environment.get("CI_JOB_ID")?)
        };
        let is_token = |(name, value): &(&str, &str)| {
            *name == "CI_JOB_TOKEN" || is_declared(name) || names_this_job(value) == Some(true)
        };
        let tokens =
            self.environment.iter().filter(|(_, value)| value.len() >= SHORTEST_TOKEN).filter(is_token);
        tokens.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}
