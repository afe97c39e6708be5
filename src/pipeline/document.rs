//! Lays jobs out as one GitLab configuration.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Generator;
use super::jobs::{Job, JobId, JobKind, JobStart, Marker};
use super::keywords::{keys, literal};
use super::needs::fit_needs;
use crate::diagnostic::{ErrorKind, Result};
use crate::run::Override;
use crate::schedule::Mode;
use crate::settings::JobKeys;

pub struct Document {
    pub keys: JobKeys,
    pub jobs: usize,
    pub jobs_with_environment: usize,
}

impl Generator<'_> {
    pub(super) fn document(&self, mut jobs: Vec<Job>) -> Result<Document> {
        fit_needs(&mut jobs, self.settings.pipeline.limits.needs, self.has_report());
        let names: Vec<_> = jobs.iter().map(|job| job.kind.name()).collect();
        let mut entries = Vec::new();
        for (job, name) in jobs.iter().zip(&names) {
            let mut keywords = keys! {"stage": (job.stage.name())};
            keywords.extend(self.keywords(job)?);
            keywords.extend(self.order_keywords(job, &jobs, &names));
            entries.push((job.stage, name, keywords));
        }
        entries.sort_by_key(|(stage, ..)| *stage);
        let stages: BTreeSet<_> = jobs.iter().map(|job| job.stage).collect();
        let stages: Vec<_> = stages.into_iter().map(|stage| stage.name()).collect();
        let workflow = keys! {
            // A newer commit makes a plan useless. An apply that it cancelled would be lost.
            "auto_cancel": {"on_new_commit": if self.mode == Mode::Plan { "interruptible" } else { "none" }},
            // Without a rule, the child of a merge request pipeline has no jobs.
            "rules": [{"when": "always"}],
        };
        let mut document = keys! {"workflow": workflow, "stages": stages};
        let keywords = || entries.iter().map(|(.., keywords)| keywords);
        if keywords().any(|keywords| keywords.contains_key("extends")) {
            document.insert("variables".into(), self.variables().into());
        }
        document.extend(self.helpers.for_jobs(keywords(), self.hidden_jobs())?);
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

    /// `needs`, and `dependencies` where the job does not take the artifacts of all that it waits for.
    fn order_keywords(&self, job: &Job, jobs: &[Job], names: &[String]) -> JobKeys {
        let named = |jobs: &[JobId]| jobs.iter().map(|job| names[*job].as_str()).collect::<Value>();
        let Some(needs) = &job.needs else {
            // A join holds copies of results, which are out of date once a plan is retried.
            let has_copies = self.has_report()
                && jobs.iter().any(|job| matches!(job.kind, JobKind::Marker(Marker::Join(_))));
            let plans = (0..jobs.len()).filter(|job| matches!(jobs[*job].kind, JobKind::Stack(..)));
            return if has_copies {
                keys! {"dependencies": (named(&Vec::from_iter(plans)))}
            } else {
                JobKeys::new()
            };
        };
        // Its one need is in another pipeline.
        if matches!(job.start, JobStart::ManualUnless(_)) {
            return JobKeys::new();
        }
        let all = job.takes_from.iter().chain(needs.iter().filter(|need| !job.takes_from.contains(need)));
        let mut keywords = keys! {"needs": (named(&Vec::from_iter(all.copied())))};
        let takes_all = job.kind.is_trigger()
            || !job.takes_from.is_empty() && needs.is_empty()
            || self.has_report() && !needs.is_empty();
        if !takes_all {
            keywords.insert("dependencies".into(), named(&job.takes_from));
        }
        keywords
    }

    fn variables(&self) -> JobKeys {
        let project = literal(&self.settings.directory.to_string());
        let mut variables = keys! {"TGPIPE_MODE": (self.mode.name()), "TGPIPE_PROJECT": project};
        // GitLab does not forward the variables of a run that was started by hand.
        let overrides = Override::ALL.map(Override::variable).into_iter();
        variables.extend(
            overrides.filter_map(|name| Some((name.into(), literal(self.environment.non_empty(name)?)))),
        );
        variables
    }
}
