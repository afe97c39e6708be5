//! Decides the jobs, checks them against GitLab's limits, then writes them as YAML.

mod applying;
mod document;
mod drift;
mod jobs;
mod keywords;
mod limits;
mod needs;
mod split;
mod steps;
mod templates;
mod yaml;

use serde_json::Value;

use crate::change::Selection;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::environment::Environment;
use crate::gitlab::Ci;
use crate::project::Project;
use crate::settings::Settings;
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
    /// How many nested pipelines it took; none if it fits in one.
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
        let templates = templates::Templates::new(self.project, self.settings)?;
        let whole = (steps.len() <= self.settings.pipeline.limits.jobs)
            .then(|| self.jobs(&steps, applying::GatePlace::Here));
        let whole = whole.map(|jobs| self.document(jobs, &templates)).transpose()?;
        let (document, jobs, parts) =
            match whole.filter(|whole| self.fits(whole, self.settings.pipeline.limits.jobs)) {
                Some(whole) => (Value::Object(whole.keys), whole.jobs, 0),
                None => self.split(&steps, &templates)?,
            };
        Ok(Pipeline { yaml: yaml::render(&document)?, jobs, parts, warnings: templates.warnings })
    }
}
