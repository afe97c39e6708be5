//! Decides the jobs, checks them against GitLab's limits, then writes them as YAML.

mod applying;
pub mod briefing;
mod document;
mod drift;
mod jobs;
mod keywords;
mod limits;
mod needs;
mod nested;
mod runner;
mod split;
mod steps;
mod templates;
mod upstream;
mod waits;
mod warnings;
mod yaml;

use applying::Layout;
pub use runner::short_hash;
use steps::Step;
use templates::Templates;

use crate::change::Selection;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::environment::Environment;
use crate::gitlab::Ci;
use crate::project::Project;
use crate::settings::{Approval, JobKeys, Runner, Settings};
use crate::stack::terragrunt::TerragruntAction;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Plan the selected stacks
    Plan,
    /// Plan and apply them, each after its upstream stacks are applied
    Apply,
    /// Check every stack for drift, and report
    Drift,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Apply => "apply",
            Self::Drift => "drift",
        }
    }

    pub fn action(self) -> TerragruntAction {
        if self == Self::Apply { TerragruntAction::Apply } else { TerragruntAction::Plan }
    }
}

pub struct Generator<'a> {
    pub project: &'a Project,
    pub settings: &'a Settings,
    pub environment: &'a Environment,
    pub ci: &'a Ci,
    pub mode: Mode,
}

pub struct Pipeline {
    pub yaml: String,
    pub jobs: usize,
    /// How many parts it was split into; none if it fits in one pipeline.
    pub parts: usize,
    pub warnings: Vec<Diagnostic>,
}

impl Generator<'_> {
    pub fn generate(&self, selection: &Selection) -> Result<Pipeline> {
        let overriding = keywords::STACK_VARIABLES.iter().find(|name| self.environment.get(name).is_some());
        if let Some(name) = overriding {
            let message = format!(
                "{name} is set in this job's environment, and would override it in every generated job"
            );
            let help = "remove or rename that variable in the parent pipeline and in the project's and group's CI/CD settings";
            return Err(ErrorKind::Usage.error(message).help(help));
        }
        let steps = self.steps(selection)?;
        let assembly = Assembly { steps: &steps, templates: Templates::new(self)? };
        let mut warnings = self.warnings(&steps);
        let goes_by_changes =
            |step: &Step| self.mode == Mode::Apply && self.approval(step) == Approval::Changes;
        let nested =
            steps.iter().any(goes_by_changes).then(|| self.with_nested_applies(&assembly)).transpose()?;
        let draft = match nested {
            Some(Ok(draft)) => draft,
            Some(Err(obstacle)) => {
                warnings.push(
                    Diagnostic::warning(format!("`approval: changes` falls back to `each`: {obstacle}"))
                        .help("click every apply of this run, also those whose plan is empty"),
                );
                self.whole_or_split(&assembly)?
            }
            None => self.whole_or_split(&assembly)?,
        };
        warnings.extend(assembly.templates.warnings);
        Ok(Pipeline {
            yaml: yaml::render(&draft.keys.into())?,
            jobs: draft.jobs,
            parts: draft.parts,
            warnings,
        })
    }

    fn whole_or_split(&self, assembly: &Assembly) -> Result<Draft> {
        let room = self.room_for_jobs();
        if assembly.steps.len() <= room {
            let whole = self.document(self.jobs(assembly.steps, Layout::Whole, Vec::new()), assembly)?;
            if self.fits(&whole, room) || assembly.steps.is_empty() {
                return Ok(Draft { keys: whole.keys, jobs: whole.jobs, parts: 0 });
            }
        }
        self.split(assembly)
    }

    /// Whether the plans leave results, for one another and for the job `report`.
    fn has_report(&self) -> bool {
        self.mode == Mode::Plan && self.settings.pipeline.runner == Runner::Tgpipe
    }
}

/// What all pipelines of one run are made from.
struct Assembly<'a> {
    steps: &'a [Step],
    templates: Templates<'a>,
}

/// The outermost pipeline of a run.
struct Draft {
    keys: JobKeys,
    /// Those of nested pipelines too.
    jobs: usize,
    parts: usize,
}

fn packed_json(value: &impl serde::Serialize) -> Result<String> {
    briefing::pack_json(value).map_err(cannot_pack)
}

fn cannot_pack(error: std::io::Error) -> Diagnostic {
    ErrorKind::Pipeline.error(format!("cannot compress the pipeline: {error}"))
}
