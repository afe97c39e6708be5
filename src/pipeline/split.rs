//! Splits a pipeline that is too large into nested ones that run one after another.
//!
//! Steps are listed upstream first, so any cut keeps every order. GitLab takes a child's configuration
//! only from an artifact of its direct parent, so the parts travel inside a job that writes them out.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use super::applying::GatePlace;
use super::document::Document;
use super::jobs::{Job, JobKind, JobStart, Marker, Stage};
use super::steps::Step;
use super::templates::Templates;
use super::{Generator, Mode, yaml};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::settings::{Approval, Remediate};

pub const PARTS_DIRECTORY: &str = ".tgpipe/parts";

impl Generator<'_> {
    /// The outer pipeline, the number of jobs in all, and the number of parts.
    pub(super) fn split(&self, steps: &[Step], templates: &Templates) -> Result<(Value, usize, usize)> {
        let mut parts = Vec::new();
        let waits_for_a_person =
            self.mode == Mode::Drift && self.settings.drift.remediate == Remediate::Manual;
        if waits_for_a_person {
            // No check may wait behind an approval, so all are made first, and again after it.
            parts = self
                .cut(steps, templates, |steps| self.drift_jobs(steps, Remediate::Never, GatePlace::Above))?;
        }
        let is_gated = |step: &Step| self.mode == Mode::Apply && self.approval(step) == Approval::Once;
        let gate_before = (waits_for_a_person || steps.iter().any(is_gated)).then_some(parts.len());
        parts.extend(self.cut(steps, templates, |steps| self.jobs(steps, GatePlace::Above))?);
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

    fn cut<'s>(
        &self,
        mut steps: &'s [Step],
        templates: &Templates,
        jobs_of: impl Fn(&'s [Step]) -> Vec<Job<'s>>,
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

    fn outer_jobs(&self, parts: &[Document], gate_before: Option<usize>) -> Result<Vec<Job<'static>>> {
        let packed = parts.iter().map(|part| pack(&yaml::render(&part.keys.clone().into())?));
        let write = JobKind::WriteParts(packed.collect::<Result<_>>()?);
        let goes_on_after_failure =
            self.mode == Mode::Drift || self.mode == Mode::Plan && !self.settings.pipeline.ordered_plans;
        let mut jobs = vec![Job::new(write, Stage::Prepare, Vec::new())];
        for index in 0..parts.len() {
            let (stage, mut start) = (Stage::Part(index + 1), JobStart::AfterSuccess);
            if gate_before == Some(index) {
                // A failed check must not take the approval away, so it waits for no part.
                jobs.push(Job::marker(Marker::Approve, stage, vec![0]));
            } else if goes_on_after_failure && index > 0 && gate_before.is_none_or(|gate| index < gate) {
                start = JobStart::Always;
            }
            let mut needs = vec![0, jobs.len() - 1];
            needs.dedup();
            jobs.push(Job { start, ..Job::new(JobKind::Part(index + 1), stage, needs) });
        }
        Ok(jobs)
    }
}

pub fn part_file(number: usize) -> String {
    format!("{PARTS_DIRECTORY}/part-{number}.yml")
}

pub fn unpacking_script(packed_parts: &[String]) -> Vec<String> {
    let unpack =
        |(packed, number)| format!("base64 -d <<'END' | gzip -d >{}\n{packed}END\n", part_file(number));
    [format!("mkdir -p {PARTS_DIRECTORY}")]
        .into_iter()
        .chain(packed_parts.iter().zip(1..).map(unpack))
        .collect()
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
