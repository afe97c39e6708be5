//! Turns a schedule into GitLab jobs, checks them against GitLab's limits, and writes them as YAML.

mod document;
mod drift;
pub mod files;
mod helpers;
mod hidden_jobs;
mod jobs;
mod keywords;
mod layout;
mod limits;
mod needs;
mod nested;
pub mod packing;
mod scripts;
pub mod spec;
mod split;
mod warnings;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};

use helpers::Helpers;
pub use jobs::{APPROVE_JOB, REPORT_JOB};
use layout::Layout;
use nested::Nesting;
use spec::{NoteAddress, ReviewPointer, RunOverview};

use crate::change::Method;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::digest::Digest;
use crate::environment::Environment;
use crate::gitlab::Ci;
use crate::path::RepoPath;
use crate::project::Project;
use crate::repo::git::Commit;
use crate::schedule::{Mode, Schedule};
use crate::settings::{JobKeys, Settings};

/// What the job that generates a pipeline has learnt of its merge request.
#[derive(Default)]
pub struct MergeContext {
    /// Before the merge: the commit of the target that each preview merges.
    pub target: Option<Commit>,
    pub overview: RunOverview,
    /// After the merge: each step's preview, by its key, and the stacks whose unknown outputs went into that.
    pub reviews: BTreeMap<Digest, (ReviewPointer, BTreeSet<RepoPath>)>,
    /// For the steps that are not among those.
    pub no_review: Option<ReviewPointer>,
    pub note: Option<NoteAddress>,
}

pub struct Pipeline {
    pub yaml: String,
    pub jobs: usize,
    /// How many parts it was split into; none if it fits in one pipeline.
    pub parts: usize,
    pub warnings: Vec<Diagnostic>,
}

pub struct Generator<'a> {
    project: &'a Project,
    settings: &'a Settings,
    settings_digest: Digest,
    environment: &'a Environment,
    ci: &'a Ci,
    mode: Mode,
    method: Method,
    schedule: &'a Schedule,
    merge: &'a MergeContext,
    helpers: Helpers<'a>,
}

/// The outermost pipeline of a run.
struct Draft {
    keys: JobKeys,
    /// Those of nested pipelines too.
    jobs: usize,
    parts: usize,
}

impl<'a> Generator<'a> {
    pub fn new(
        project: &'a Project,
        ci: &'a Ci,
        mode: Mode,
        method: Method,
        schedule: &'a Schedule,
        merge: &'a MergeContext,
    ) -> Self {
        let (settings, environment) = (&*project.sources.settings, &project.sources.environment);
        let (settings_digest, helpers) = (settings.digest(), Helpers::read(project, settings));
        Self { project, settings, settings_digest, environment, ci, mode, method, schedule, merge, helpers }
    }

    pub fn generate(&self) -> Result<Pipeline> {
        if let Some(name) = keywords::STACK_VARIABLES.iter().find(|name| self.environment.get(name).is_some())
        {
            let message = format!(
                "{name} is set in this job's environment, and would override it in every generated job"
            );
            let help = "remove or rename that variable in the parent pipeline and in the project's and group's CI/CD settings";
            return Err(ErrorKind::Usage.error(message).help(help));
        }
        let mut warnings = self.warnings();
        let draft = match self.with_nested_applies()? {
            Nesting::Done(draft) => draft,
            Nesting::NotNeeded => self.whole_or_split()?,
            Nesting::Impossible { approval, why } => {
                let warning =
                    Diagnostic::warning(format!("`approval: {approval}` falls back to `each`: {why}"));
                warnings.push(warning.help("click every apply of this run, also those whose plan is empty"));
                self.whole_or_split()?
            }
        };
        warnings.extend(self.crowding(&draft).into_iter().chain(self.helpers.warnings.iter().cloned()));
        Ok(Pipeline {
            yaml: yaml::render(&draft.keys.into())?,
            jobs: draft.jobs,
            parts: draft.parts,
            warnings,
        })
    }

    fn whole_or_split(&self) -> Result<Draft> {
        let (room, steps) = (self.room_for_jobs(), &self.schedule.steps);
        if steps.len() <= room {
            let whole = self.document(self.jobs(steps, Layout::Whole))?;
            if self.fits(&whole, room) || steps.is_empty() {
                return Ok(Draft { keys: whole.keys, jobs: whole.jobs, parts: 0 });
            }
        }
        self.split()
    }

    /// Whether the plans leave results, for one another and for the job `report`.
    fn has_report(&self) -> bool {
        self.mode == Mode::Plan
    }
}

/// Tells the notes of one project from those of others on the same merge request.
pub fn note_key(settings: &Settings, ci: &Ci) -> Digest {
    Digest::of(format!("{}\n{}", settings.directory, ci.job_name.as_deref().unwrap_or_default()))
        .shortened(16)
}
