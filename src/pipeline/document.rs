//! Lays jobs out as one GitLab configuration.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::jobs::{Job, keys, literal};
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
        self.fit_needs(&mut jobs);
        let stages: BTreeSet<_> = jobs.iter().map(|job| &job.stage).collect();
        // Without a workflow rule, the child of a merge request pipeline has no jobs.
        let mut document = keys(json!({
            "workflow": {"rules": [{"when": "always"}]},
            "stages": stages.iter().map(|stage| &stage.1).collect::<Vec<_>>(),
        }));
        let used = templates.for_jobs(&jobs)?;
        if jobs.iter().any(|job| job.keys.contains_key("extends")) {
            document.insert("variables".into(), self.variables().into());
        }
        document.extend(used);
        let names: Vec<_> = jobs.iter().map(|job| job.name.clone()).collect();
        let jobs_with_environment = jobs.iter().filter(|job| job.keys.contains_key("environment")).count();
        jobs.sort_by(|a, b| a.stage.cmp(&b.stage));
        for job in jobs {
            if document.insert(job.name.clone(), laid_out(&job, &names).into()).is_some() {
                let error =
                    ErrorKind::Pipeline.error(format!("two stacks would get the job name {}", job.name));
                return Err(error.help("rename one of their directories"));
            }
        }
        Ok(Document { keys: document, jobs: names.len(), jobs_with_environment })
    }

    fn variables(&self) -> JobKeys {
        let settings = self.settings;
        let mut variables = keys(json!({
            "TGPIPE_MODE": self.mode.name(),
            "TGPIPE_PROJECT": literal(&settings.directory.to_string()),
        }));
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

fn laid_out(job: &Job, names: &[String]) -> JobKeys {
    let mut laid_out = keys(json!({"stage": job.stage.1}));
    let is_manual = job.keys.get("when").is_some_and(|when| when == "manual");
    let own = job.keys.iter().filter(|(key, _)| is_manual || *key != "manual_confirmation");
    laid_out.extend(own.map(|(key, value)| (key.clone(), value.clone())));
    let Some(needs) = &job.needs else { return laid_out };
    let named =
        |jobs: &mut dyn Iterator<Item = &usize>| jobs.map(|job| names[*job].as_str()).collect::<Value>();
    laid_out.insert("needs".into(), named(&mut job.takes_from.iter().chain(needs)));
    // A job takes the artifacts of all that it needs, unless this narrows them. A trigger takes none.
    if !job.keys.contains_key("trigger") && (job.takes_from.is_none() || !needs.is_empty()) {
        laid_out.insert("dependencies".into(), named(&mut job.takes_from.iter()));
    }
    laid_out
}
