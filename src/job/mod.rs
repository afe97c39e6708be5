//! The GitLab side of a job. A spec comes in; artifacts, a verdict and notes go out.

pub mod detect;
mod drift_report;
mod late_destroy;
mod log;
mod notes;
mod outdated;
mod report;
mod stack;
mod time_limit;

use std::fs;
use std::path::{Path, PathBuf};

use log::JobLog;

use crate::diagnostic::{Diagnostic, ErrorKind, Result, cannot, counted, printable};
use crate::disk::{remove_directory, write_file};
use crate::engine::Log;
use crate::environment::Environment;
use crate::gitlab::Ci;
use crate::pipeline::files::{PARTS_DIRECTORY, RESULTS_DIRECTORY};
use crate::pipeline::spec::{JobSpec, NestedFiles, Work};
use crate::run::{Origin, Store};

/// Where the results that came with other jobs' artifacts are put, so that this job does not upload them again.
const INCOMING_DIRECTORY: &str = ".tgpipe/incoming";

/// How a job ended, unless it ended in an error.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Passed,
    /// It has said why.
    Refused,
    Drift,
}

struct Job<'a> {
    /// The checkout, with links resolved.
    root: PathBuf,
    environment: &'a Environment,
    ci: &'a Ci,
    log: &'a dyn Log,
    spec: &'a JobSpec,
    /// Is told the root, so that an error in a file can be quoted.
    note_root: &'a dyn Fn(&Path),
}

/// Fails unless this tgpipe can run the jobs that that version wrote.
pub fn require_same_series(task: &str, generated_by: &str) -> Result<()> {
    let own = env!("CARGO_PKG_VERSION");
    if own.split('.').take(2).eq(generated_by.split('.').take(2)) {
        return Ok(());
    }
    Err(ErrorKind::Usage
        .error(format!(
            "tgpipe {generated_by} generated this `{task}` job, and the job's tgpipe {own} cannot run it"
        ))
        .help(
            "use one version in the parent pipeline and in `pipeline.job.image`, then start a new pipeline",
        ))
}

/// Does what the job's input says.
pub fn run(
    input: &str,
    environment: &Environment,
    ci: &Ci,
    console: &dyn Log,
    note_root: &dyn Fn(&Path),
) -> Result<Ending> {
    let root = ci.project_directory.as_ref().and_then(|directory| directory.canonicalize().ok()).ok_or_else(
        || {
            ErrorKind::Usage
                .error("CI_PROJECT_DIR is not a directory")
                .help("this command runs in a generated job")
        },
    )?;
    let (spec, files) = JobSpec::read(input).ok_or_else(damaged_input)?;
    if ci.job_name.as_ref() != Some(&spec.job) {
        let message =
            format!("this input is for the job `{}`, and CI_JOB_NAME names another", printable(&spec.job));
        return Err(ErrorKind::Usage.error(message).help("generate the pipeline again, and do not edit it"));
    }
    let job = Job { root, environment, ci, log: &JobLog::new(console), spec: &spec, note_root };
    match &spec.work {
        Work::Stack(work) => job.run_stack(work),
        Work::Report(report) => job.report(report),
        Work::DriftReport(steps) => job.report_drift(steps),
        Work::WritePipelines => job.write_pipelines(files),
        Work::Link(step, note) => job.link_note(step, note),
    }
}

impl Job<'_> {
    /// A runner may reuse its directory, so nothing of an earlier job may pass for this one's.
    fn open_store(&self) -> Result<Store> {
        let (incoming, outgoing) = (self.root.join(INCOMING_DIRECTORY), self.root.join(RESULTS_DIRECTORY));
        remove_directory(&incoming)
            .and_then(|()| fs::create_dir_all(&outgoing))
            .and_then(|()| fs::rename(&outgoing, &incoming))
            .map_err(cannot("take in the results of other jobs"))?;
        let origin = Origin { run: self.spec.run, commit: self.ci.commit.clone() };
        Ok(Store { incoming, outgoing, origin, log_url: self.ci.job_url.clone() })
    }

    fn write_pipelines(&self, files: NestedFiles) -> Result<Ending> {
        for (name, text) in &files {
            let name = Path::new(name).file_name().ok_or_else(damaged_input)?;
            write_file(&self.root.join(PARTS_DIRECTORY).join(name), text)?;
        }
        self.log.print(&format!("Wrote {}.\n", counted(files.len(), "nested pipeline")));
        Ok(Ending::Passed)
    }
}

fn damaged_input() -> Diagnostic {
    ErrorKind::Usage
        .error("the input of this job is damaged")
        .help("generate the pipeline again, and do not edit it")
}
