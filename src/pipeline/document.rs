//! Lays jobs out as one GitLab configuration.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::jobs::{Job, JobId, JobKind, Marker, StackWork};
use super::keywords::{keys, literal};
use super::needs::fit_needs;
use super::{Assembly, Generator, Mode};
use crate::diagnostic::{ErrorKind, Result};
use crate::settings::{JobKeys, Remediate};

pub struct Document {
    pub keys: JobKeys,
    pub jobs: usize,
    pub jobs_with_environment: usize,
}

impl Generator<'_> {
    pub(super) fn document(&self, mut jobs: Vec<Job>, assembly: &Assembly) -> Result<Document> {
        fit_needs(&mut jobs, self.settings.pipeline.limits.needs, self.has_report());
        let names: Vec<_> = jobs.iter().map(|job| job.kind.name()).collect();
        let mut entries = Vec::new();
        for (job, name) in jobs.iter().zip(&names) {
            let mut keywords = keys! {"stage": (job.stage.name())};
            keywords.extend(self.keywords(job, assembly)?);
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
        // As a default, it yields to any image that a job has or extends.
        document.extend(self.default_image().map(|image| ("default".into(), json!({"image": image}))));
        let keywords = || entries.iter().map(|(.., keywords)| keywords);
        if keywords().any(|keywords| keywords.contains_key("extends")) {
            document.insert("variables".into(), self.variables().into());
        }
        document.extend(assembly.templates.for_jobs(keywords())?);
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
        if matches!(job.kind, JobKind::Stack(_, StackWork::ApplyIfApproved)) {
            return JobKeys::new();
        }
        let mut keywords = keys! {"needs": (named(&[job.takes_from.as_slice(), needs].concat()))};
        let takes_all = job.kind.is_trigger()
            || job.takes_from.is_some() && needs.is_empty()
            || self.has_report() && !needs.is_empty();
        if !takes_all {
            keywords.insert("dependencies".into(), named(job.takes_from.as_slice()));
        }
        keywords
    }

    /// The image that the parent pipeline hands on. The user's own templates may have a `default` of their own.
    fn default_image(&self) -> Option<String> {
        let pipeline = &self.settings.pipeline;
        let is_wanted = pipeline.include.is_empty() && !pipeline.job.contains_key("image");
        let image = self.environment.get("TGPIPE_JOB_IMAGE")?.trim();
        // A runner expands variables in an image's name, and reads `$$` as `$`.
        (is_wanted && !image.is_empty()).then(|| image.replace('$', "$$"))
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
