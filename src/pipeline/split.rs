//! Splits a pipeline that is too large into nested ones that run one after another.
//!
//! Steps are listed upstream first, so any cut keeps every order. GitLab takes a child's configuration
//! only from an artifact of its direct parent, so the parts travel inside a job that writes them out.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::document::Document;
use super::jobs::{Gate, Job, Stage, keys};
use super::steps::{Pass, Step};
use super::templates::Templates;
use super::{Generator, Mode, yaml};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::settings::{Approval, Remediate};

const PARTS_DIRECTORY: &str = ".tgpipe/parts";

impl Generator<'_> {
    /// The outer pipeline, the number of jobs in all, and the number of parts.
    pub(super) fn split(&self, steps: &[Step], templates: &Templates) -> Result<(Value, usize, usize)> {
        let mut parts = Vec::new();
        let waits_for_a_person =
            self.mode == Mode::Drift && self.settings.drift.remediate == Remediate::Manual;
        if waits_for_a_person {
            // No check may wait behind an approval, so all are made first, and again after it.
            parts =
                self.cut(steps, templates, |steps| self.drift_jobs(steps, Remediate::Never, Gate::Above))?;
        }
        let is_gated = |step: &Step| {
            self.mode == Mode::Apply
                && step.pass != Pass::Removal
                && self.approval(&step.stack) == Approval::Once
        };
        let gate_before = (waits_for_a_person || steps.iter().any(is_gated)).then_some(parts.len());
        parts.extend(self.cut(steps, templates, |steps| self.jobs(steps, Gate::Above))?);
        let outer = self.document(self.outer_jobs(&parts, gate_before)?, templates)?;
        if !self.fits(&outer, self.settings.pipeline.limits.jobs) {
            return Err(too_large(&format!(
                "the selection needs {} nested pipelines, which is more than one can start",
                parts.len()
            )));
        }
        let jobs = outer.jobs + parts.iter().map(|part| part.jobs).sum::<usize>();
        Ok((outer.keys.into(), jobs, parts.len()))
    }

    fn cut(
        &self,
        mut steps: &[Step],
        templates: &Templates,
        jobs_of: impl Fn(&[Step]) -> Vec<Job>,
    ) -> Result<Vec<Document>> {
        // GitLab also limits a project's active jobs, and the outer pipelines count towards that.
        let limit = self.settings.pipeline.limits.jobs;
        let room = limit - limit / 10;
        let (mut parts, mut guess) = (Vec::new(), if self.mode == Mode::Plan { room } else { room / 2 });
        while !steps.is_empty() {
            let count = guess.clamp(1, steps.len());
            let part = self.document(jobs_of(&steps[..count]), templates)?;
            if self.fits(&part, room) {
                parts.push(part);
                steps = &steps[count..];
            } else if count == 1 {
                return Err(too_large(&format!(
                    "the jobs of {} alone are more than one pipeline may hold",
                    steps[0].stack
                )));
            } else {
                guess = count - count.div_ceil(8);
            }
        }
        Ok(parts)
    }

    fn outer_jobs(&self, parts: &[Document], gate_before: Option<usize>) -> Result<Vec<Job>> {
        let stage = |rank: usize, name: String| Stage((Pass::First, rank), name);
        let file = |index: usize| format!("{PARTS_DIRECTORY}/part-{}.yml", index + 1);
        let mut script = vec![format!("mkdir -p {PARTS_DIRECTORY}")];
        for (index, part) in parts.iter().enumerate() {
            let packed = pack(&yaml::render(&part.keys.clone().into())?)?;
            script.push(format!("base64 -d <<'END' | gzip -d >{}\n{packed}END\n", file(index)));
        }
        let mut write = self.plain_job("write-parts", stage(0, "prepare".into()), Vec::new(), "");
        write.keys.extend(keys(
            json!({"script": script, "artifacts": {"paths": [PARTS_DIRECTORY], "expire_in": "30 days"}}),
        ));
        let goes_on_after_failure =
            self.mode == Mode::Drift || self.mode == Mode::Plan && !self.settings.pipeline.ordered_plans;
        let mut jobs = vec![write];
        for index in 0..parts.len() {
            let name = format!("part-{}", index + 1);
            let stage = stage(index + 1, name.clone());
            let mut own = keys(json!({
                "inherit": {"variables": false},
                "trigger": {
                    "include": [{"artifact": file(index), "job": jobs[0].name}],
                    "strategy": "depend",
                    // What the parent's trigger job sets has to reach the jobs, as it does without a split.
                    "forward": {"pipeline_variables": true},
                },
            }));
            if gate_before == Some(index) {
                // A failed check must not take the approval away, so it waits for no part.
                jobs.push(self.gate(stage.clone(), vec![0]));
            } else if goes_on_after_failure && index > 0 && gate_before.is_none_or(|gate| index < gate) {
                own.insert("when".into(), "always".into());
            }
            let mut needs = vec![0, jobs.len() - 1];
            needs.dedup();
            jobs.push(Job { name, stage, needs: Some(needs), takes_from: None, keys: own });
        }
        Ok(jobs)
    }
}

/// Compressed, because the outer pipeline has the same limit on its size.
fn pack(text: &str) -> Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    let packed = encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish());
    let packed = packed
        .map_err(|error| ErrorKind::Pipeline.error(format!("cannot compress the pipeline: {error}")))?;
    Ok(packed.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect())
}

fn too_large(what: &str) -> Diagnostic {
    ErrorKind::Pipeline
        .error(what)
        .help("raise `pipeline.limits.jobs` if your GitLab allows more, or generate one directory at a time")
}
