//! `tgpipe job`: the whole work of one generated job.

mod applying;
mod assignment;
mod checkout;
mod outdated;
mod planning;
mod process;
mod terragrunt;

use std::path::Path;
use std::sync::Arc;

use assignment::StackJob;
pub(super) use process::catch_signals;

use super::drift::report::DriftReport;
use super::drift::steps::{self, DriftTarget};
use super::{Ending, JobLog, report, write_file};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, counted};
use crate::environment::Environment;
use crate::gitlab::Ci;
use crate::pipeline::briefing::{self, NestedFiles, Task};
use crate::settings::{Runner, Settings};

pub struct JobContext<'a> {
    /// The checkout, with links resolved.
    pub root: &'a Path,
    pub environment: &'a Environment,
    pub ci: &'a Ci,
    pub log: &'a dyn JobLog,
}

/// The task of this name, if this tgpipe can do it for a pipeline that that version wrote.
pub fn task(name: &str, generated_by: &str) -> Result<Task> {
    let own = env!("CARGO_PKG_VERSION");
    let is_same_series = own.split('.').take(2).eq(generated_by.split('.').take(2));
    let task = <Task as clap::ValueEnum>::from_str(name, false).ok().filter(|_| is_same_series);
    task.ok_or_else(|| {
        ErrorKind::Usage
            .error(format!("tgpipe {generated_by} generated this `{name}` job, and the job's tgpipe {own} cannot run it"))
            .help("use one version in the parent pipeline and in `pipeline.job.image`, then start a new pipeline")
    })
}

impl JobContext<'_> {
    /// The settings and the job's standard input are read only if the task needs them.
    pub fn run(
        &self,
        task: Task,
        settings: impl Fn() -> Result<Arc<Settings>>,
        input: impl Fn() -> String,
    ) -> Result<Ending> {
        let on_stack = |work: fn(&StackJob) -> Result<Ending>| {
            let settings = settings()?;
            if settings.pipeline.runner != Runner::Tgpipe {
                // With the defaults it would pass over every check and gate.
                return Err(ErrorKind::Settings
                    .error(format!(
                        "the job's {} is not the one that its pipeline was generated from",
                        settings.file()
                    ))
                    .help("commit that file, with `pipeline.runner: tgpipe`"));
            }
            work(&StackJob::new(self, task, &settings)?)
        };
        match task {
            Task::Plan | Task::PlanDestroy => on_stack(|job| job.plan()),
            Task::Apply | Task::ApplyIfApproved | Task::Destroy => on_stack(|job| job.apply()),
            Task::PlanAndApply => on_stack(|job| job.plan_and_apply()),
            Task::Drift => on_stack(check_drift),
            Task::Remediate => on_stack(remediate),
            Task::DriftReport => self.report_drift(),
            Task::Report => report::publish(briefing::unpack_json(&input()).ok_or_else(damaged_input)?, self),
            Task::WritePipelines => {
                self.write_pipelines(briefing::unpack_json(&input()).ok_or_else(damaged_input)?)
            }
        }
    }

    fn report_drift(&self) -> Result<Ending> {
        let expected = self.environment.get("TGPIPE_DRIFT_EXPECTED").and_then(|count| count.parse().ok());
        let expected =
            expected.ok_or_else(|| ErrorKind::Usage.error("TGPIPE_DRIFT_EXPECTED is not a number"))?;
        let report = DriftReport::gather(&self.root.join(briefing::DRIFT_DIRECTORY), expected)?;
        steps::publish(
            &report,
            &self.root.join(briefing::DRIFT_REPORT_FILE),
            self.ci,
            self.environment,
            self.log,
        )
    }

    fn write_pipelines(&self, files: NestedFiles) -> Result<Ending> {
        for (name, text) in &files {
            let name = Path::new(name).file_name().ok_or_else(damaged_input)?;
            write_file(&self.root.join(briefing::PARTS_DIRECTORY).join(name), text)?;
        }
        self.log.print(&format!("Wrote {}.\n", counted(files.len(), "nested pipeline")));
        Ok(Ending::Passed)
    }
}

fn check_drift(job: &StackJob) -> Result<Ending> {
    let (stack, results) = (job.path.to_string(), job.root().join(briefing::DRIFT_DIRECTORY));
    let target = DriftTarget { stack: &stack, results: &results, log: job.context.log };
    target.record_failure("the job did not finish")?;
    let plan =
        job.enter().and_then(|terragrunt| job.make_plan(&terragrunt, None).map_err(|failure| failure.error));
    plan.and_then(|plan| target.check(&plan, job.settings))
        .or_else(|error| target.record_failure(&error.message).and(Err(error)))
}

fn remediate(job: &StackJob) -> Result<Ending> {
    let (stack, results) = (job.path.to_string(), job.root().join(briefing::DRIFT_DIRECTORY));
    let target = DriftTarget { stack: &stack, results: &results, log: job.context.log };
    if target.show()? != Ending::Drift {
        return Ok(Ending::Passed);
    }
    let terragrunt = job.enter()?;
    let saved = terragrunt.draft();
    let plan = job.make_plan(&terragrunt, Some(&saved)).map_err(|failure| failure.error)?;
    let is_unattended = job.context.environment.get("TGPIPE_REMEDIATE") != Some("manual");
    match target.judge(&plan, job.settings, is_unattended)? {
        Ending::Passed => {}
        Ending::NothingToApply => return Ok(Ending::Passed),
        refused => return Ok(refused),
    }
    job.run_checks(&terragrunt)?;
    job.refuse_outdated()?;
    job.apply_saved(&terragrunt, &saved)?;
    target.mark_remediated()?;
    job.conclude(&format!("The drift in {} is undone.", job.shown()), "");
    Ok(Ending::Passed)
}

fn damaged_input() -> Diagnostic {
    ErrorKind::Usage
        .error("the input of this job is damaged")
        .help("generate the pipeline again, and do not edit it")
}
