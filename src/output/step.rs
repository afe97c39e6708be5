//! The last lines of a stack's job: what happened, and what comes next.

use super::phrase::{first_few, plain, quoted};
use super::style::{HEADING, paint};
use super::{plan, review};
use crate::diagnostic::{Diagnostic, shell_word};
use crate::engine::{ApplyFailure, UnknownReaches};
use crate::path::RepoPath;
use crate::pipeline::APPROVE_JOB;
use crate::pipeline::spec::{job_name, trigger_name};
use crate::plan::ListedChange;
use crate::run::{Consent, Deferral, Doubt, Intent, Missing, Obstacle, Outcome, Planned, Remediation};
use crate::schedule::Step;
use crate::settings::Approval;

/// More differences than this would push the verdict out of a log's limit.
const MAX_LISTED: usize = 500;

pub fn previewed(step: &Step, outcome: &Outcome) -> String {
    match outcome {
        Outcome::Planned(planned) => {
            let next = match planned.doubts.first() {
                Some(first) => format!(
                    "It is provisional: it {}. It is made again before the apply.",
                    plain(&doubt(first, &|it| quoted(it)))
                ),
                None => "This is a preview. The plan is made again before the apply.".to_owned(),
            };
            planned_lines(step, planned) + &next + "\n"
        }
        Outcome::Deferred(deferral) => {
            let happened = format!(
                "The plan of {} is deferred: it {}.",
                step.path(),
                plain(&obstacle(deferral, &|it| quoted(it)))
            );
            conclusion(&happened)
                + "It is planned after the merge, once that is applied. Nothing needs doing now.\n"
        }
        _ => String::new(),
    }
}

/// For a plan that is to be applied.
pub fn planned(step: &Step, planned: &Planned, consent: Consent, approval: Approval) -> String {
    let apply = job_name(Intent::Apply(consent), step);
    let next = match consent {
        Consent::Unattended => "It is applied now, because the settings ask for no approval.".to_owned(),
        Consent::Clicked if approval == Approval::Once && !step.destroys() => {
            format!("`{apply}` applies it once the job `{APPROVE_JOB}` has run.")
        }
        Consent::Clicked => format!("Read it, then run `{apply}`."),
        _ if planned.is_empty() => format!("There is nothing to approve. `{apply}` records the deployment."),
        _ if planned.is_covered_by(consent) => format!("`{apply}` applies it with no click."),
        _ => format!("Read it, then run `{apply}`, in the pipeline that `{}` starts.", trigger_name(step)),
    };
    planned_lines(step, planned) + &comparison(planned) + &next + "\n"
}

pub fn applied(step: &Step, planned: &Planned, consent: Consent) -> String {
    let happened = match () {
        () if step.destroys() => format!("Destroyed {}.", step.path()),
        () if planned.is_empty() => format!("{} is up to date.", step.path()),
        () => format!(
            "Applied the plan of {}: {}.",
            step.path(),
            plan::in_brief(&planned.summary, &planned.hooks)
        ),
    };
    let compared = if consent == Consent::Unattended { comparison(planned) } else { String::new() };
    conclusion(&happened) + &compared + "The stacks that wait for it go on by themselves.\n"
}

pub fn checked(step: &Step, found: &[ListedChange]) -> String {
    let lines = String::from_iter(found.iter().take(MAX_LISTED).map(plan::listed_lines));
    match (found.is_empty(), step.pending) {
        (true, _) => conclusion(&format!("No drift in {}.", step.path())),
        (false, None) => conclusion(&format!("Drift in {}. An apply would:", step.path())) + &lines,
        (false, Some(_)) => {
            conclusion(&format!(
                "{} is pending: it has a change that is not applied yet. An apply would:",
                step.path()
            )) + &lines
        }
    }
}

pub fn remediated(step: &Step, remediation: Remediation) -> String {
    conclusion(&match remediation {
        Remediation::NotNeeded => format!("No drift in {}.", step.path()),
        Remediation::NothingLeft => format!("No drift is left in {}.", step.path()),
        Remediation::Done => format!("The drift in {} is undone.", step.path()),
    })
}

/// The error for a job that had no click and a plan that needs one.
pub fn unapproved(step: &Step, planned: &Planned, verdict_variable: &str) -> Diagnostic {
    let plan = plan::in_brief(&planned.summary, &planned.hooks);
    Diagnostic::error(format!("nobody approved this job, and its plan is not empty: {plan}")).help(format!(
        "retry `{}`, which triggered this pipeline, and remove any CI/CD variable {verdict_variable}",
        trigger_name(step)
    ))
}

/// `unsaved_state` is the artifact that holds a state which the backend refused.
pub fn apply_failure(failure: ApplyFailure, step: &Step, intent: Intent, unsaved_state: &str) -> Diagnostic {
    let plan = job_name(Intent::Preview, step);
    let again = match intent {
        Intent::Apply(Consent::Clicked) => format!("retry `{plan}`, and then this job"),
        Intent::Apply(Consent::IfEmpty | Consent::IfAsReviewed) => {
            format!("retry `{plan}`, and then `{}`", trigger_name(step))
        }
        _ => "retry this job".to_owned(),
    };
    match failure {
        ApplyFailure::PlanOutdated(error) => {
            let advice = error.help.as_ref().map(|help| format!(". Also {help}")).unwrap_or_default();
            error.help(format!("nothing was changed. For a new plan, {again}{advice}"))
        }
        ApplyFailure::HalfWay(error) => error.help(format!(
            "it may have made some of its changes, and the state has those. Fix the cause, then {again}"
        )),
        ApplyFailure::StateUnsaved => {
            let directory = shell_word(&step.path().to_string());
            Diagnostic::error("the apply made changes, and the backend refused the state that has them").help(format!(
                "do not retry yet, or they are made twice. Download {unsaved_state} from this job's artifacts, and restore it: \
                 cd {directory} && terragrunt state push /PATH/TO/errored.tfstate. Then delete the artifacts, and {again}"
            ))
        }
        ApplyFailure::ReadOutdated(_) => {
            Diagnostic::error("a state that the plan read has changed").help(again)
        }
        ApplyFailure::Other(error) => error,
    }
}

/// A [phrase](super::phrase) that completes "it ...".
pub fn doubt(doubt: &Doubt, show: &dyn Fn(&RepoPath) -> String) -> String {
    match doubt {
        Doubt::Mocks(None) => "rests on mock outputs".to_owned(),
        Doubt::Mocks(Some(stack)) => format!("rests on mock outputs of {}", show(stack)),
        Doubt::Parameter(stack) => format!("uses a parameter of {}, which this run changes", show(stack)),
        Doubt::OldOutput(stack, name) => {
            format!("uses the output {} of {}, which this run changes", quoted(name), show(stack))
        }
        Doubt::Decided(stack) => {
            format!("has a condition or a `try` on an output of {} that is not known yet", show(stack))
        }
        Doubt::Unseen(stack) => format!("uses {}, and was planned without that stack's plan", show(stack)),
        Doubt::NotFinal(stack) => format!("uses {}, whose plan is not final", show(stack)),
    }
}

/// A [phrase](super::phrase) that completes "it ...".
pub fn obstacle(deferral: &Deferral, show: &dyn Fn(&RepoPath) -> String) -> String {
    let why = match &deferral.obstacle {
        Obstacle::Unknown(place, stacks) => {
            let place = match place {
                UnknownReaches::Provider => "a provider's configuration".to_owned(),
                UnknownReaches::Backend => "its backend".to_owned(),
                UnknownReaches::Instances => "`count`, `for_each` or the like".to_owned(),
                UnknownReaches::Setting(name) => format!("Terragrunt's {}", quoted(name)),
                UnknownReaches::Function => "an expression of Terragrunt's".to_owned(),
                UnknownReaches::UnreadableCode => "code that tgpipe cannot read".to_owned(),
            };
            format!(
                "needs an output of {} that is known only after the apply, in {place}",
                first_few(stacks.iter().map(show), 3, 0)
            )
        }
        Obstacle::Deferred(stack) => format!("needs the deferred plan of {}", show(stack)),
        Obstacle::Missing(Missing::Output(name), stack) => {
            format!("needs the new output {} of {}", quoted(name), show(stack))
        }
        Obstacle::Missing(Missing::FirstOutputs, stack) => {
            format!("needs the first outputs of {}", show(stack))
        }
        Obstacle::Missing(Missing::Parameter, stack) => format!("needs a new parameter of {}", show(stack)),
        Obstacle::Missing(Missing::Resource, stack) => {
            format!("looks up something that {} may not have built yet", show(stack))
        }
    };
    if deferral.is_validated { why } else { format!("{why}, and could not even be validated") }
}

fn planned_lines(step: &Step, planned: &Planned) -> String {
    let hooks = planned.hooks.iter().map(|hook| format!("New or changed: {}\n", plain(hook)));
    conclusion(&format!("Planned {}: {}.", step.path(), plan::in_brief(&planned.summary, &planned.hooks)))
        + &String::from_iter(hooks)
}

fn comparison(planned: &Planned) -> String {
    let lines = planned.saved.as_ref().map(|saved| review::lines(&saved.comparison)).unwrap_or_default();
    let rest = lines
        .len()
        .checked_sub(MAX_LISTED)
        .filter(|rest| *rest > 0)
        .map(|rest| format!("And {rest} more differences"));
    lines.iter().take(MAX_LISTED).chain(&rest).map(|line| plain(line) + "\n").collect()
}

fn conclusion(happened: &str) -> String {
    format!("\n{}\n", paint(HEADING, happened))
}
