//! Lays jobs out as one GitLab configuration.

use std::collections::BTreeSet;

use serde_json::Value;

use super::jobs::{Job, JobId};
use super::keywords::{keys, literal};
use super::needs::fit_needs;
use super::templates::Templates;
use super::{Generator, Mode};
use crate::diagnostic::{ErrorKind, Result};
use crate::settings::{JobKeys, Remediate};

pub struct Document {
    pub keys: JobKeys,
    pub jobs: usize,
    pub jobs_with_environment: usize,
}

impl Generator<'_> {
    pub(super) fn document(&self, mut jobs: Vec<Job>, templates: &Templates) -> Result<Document> {
        fit_needs(&mut jobs, self.settings.pipeline.limits.needs);
        let names: Vec<_> = jobs.iter().map(|job| job.kind.name()).collect();
        let mut entries: Vec<_> = jobs
            .iter()
            .zip(&names)
            .map(|(job, name)| (job.stage, name, self.laid_out(job, &names)))
            .collect();
        entries.sort_by_key(|(stage, ..)| *stage);
        let stages: BTreeSet<_> = jobs.iter().map(|job| job.stage).collect();
        let stages: Vec<_> = stages.into_iter().map(|stage| stage.name()).collect();
        // Without a workflow rule, the child of a merge request pipeline has no jobs.
        let mut document = keys! {"workflow": {"rules": [{"when": "always"}]}, "stages": stages};
        let keywords = || entries.iter().map(|(.., keywords)| keywords);
        if keywords().any(|keywords| keywords.contains_key("extends")) {
            document.insert("variables".into(), self.variables().into());
        }
        document.extend(templates.for_jobs(keywords())?);
        let jobs_with_environment =
            keywords().filter(|keywords| keywords.contains_key("environment")).count();
        for (_, name, keywords) in entries {
            if document.insert(name.clone(), keywords.into()).is_some() {
                let error = ErrorKind::Pipeline.error(format!("two stacks would get the job name {name}"));
                return Err(error.help("rename one of their directories"));
            }
        }
        Ok(Document { keys: document, jobs: jobs.len(), jobs_with_environment })
    }

    fn laid_out(&self, job: &Job, names: &[String]) -> JobKeys {
        let mut keywords = keys! {"stage": (job.stage.name())};
        keywords.extend(self.keywords(job));
        let Some(needs) = &job.needs else { return keywords };
        let named = |jobs: &[JobId]| jobs.iter().map(|job| names[*job].as_str()).collect::<Value>();
        keywords.insert("needs".into(), named(&[job.takes_from.as_slice(), needs].concat()));
        // A job takes the artifacts of all that it needs, unless this narrows them. A trigger takes none.
        if !job.kind.is_trigger() && (job.takes_from.is_none() || !needs.is_empty()) {
            keywords.insert("dependencies".into(), named(job.takes_from.as_slice()));
        }
        keywords
    }

    fn variables(&self) -> JobKeys {
        let settings = self.settings;
        let project = literal(&settings.directory.to_string());
        let mut variables = keys! {"TGPIPE_MODE": (self.mode.name()), "TGPIPE_PROJECT": project};
        // GitLab does not forward the variables of a run that was started by hand.
        let passed_on = |name| (name, self.environment.get(name) == Some("true"));
        let switches = [
            ("TGPIPE_REVIEW", settings.review.is_some()),
            ("TGPIPE_ENVIRONMENTS", settings.pipeline.environments),
            passed_on("TGPIPE_ALLOW_DESTROY"),
            passed_on("TGPIPE_ALLOW_OUTDATED"),
        ];
        variables
            .extend(switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| (name.into(), "true".into())));
        let remediate = match settings.drift.remediate {
            Remediate::Manual if self.mode == Mode::Drift => Some("manual"),
            Remediate::Auto if self.mode == Mode::Drift => Some("auto"),
            _ => None,
        };
        variables.extend(remediate.map(|how| ("TGPIPE_REMEDIATE".into(), how.into())));
        variables
    }
}
