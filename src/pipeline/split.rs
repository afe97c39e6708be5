//! Splits a pipeline that is too large into nested ones that run one after another.
//!
//! Steps are listed upstream first, so any cut keeps every order. GitLab takes a child's configuration
//! only from an artifact of its direct parent, so the parts travel inside a job that writes them out.

use super::applying::Layout;
use super::briefing::{NestedFiles, PARTS_DIRECTORY, Task, pack};
use super::document::Document;
use super::jobs::{Job, JobKind, JobStart, Marker, Stage};
use super::steps::Step;
use super::{Assembly, Draft, Generator, Mode, cannot_pack, packed_json, yaml};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::settings::{Approval, Remediate, Runner};

pub fn file_name(number: usize) -> String {
    format!("part-{number}.yml")
}

impl Generator<'_> {
    pub(super) fn split(&self, assembly: &Assembly) -> Result<Draft> {
        let mut parts = Vec::new();
        let waits_for_a_person =
            self.mode == Mode::Drift && self.settings.drift.remediate == Remediate::Manual;
        if waits_for_a_person {
            // No check may wait behind an approval, so all are made first, and again after it.
            parts = self.cut(assembly, |steps| self.drift_jobs(steps, Remediate::Never, Layout::Part))?;
        }
        let is_gated = |step: &Step| self.mode == Mode::Apply && self.approval(step) == Approval::Once;
        let gate_before = (waits_for_a_person || assembly.steps.iter().any(is_gated)).then_some(parts.len());
        parts.extend(self.cut(assembly, |steps| self.jobs(steps, Layout::Part, Vec::new()))?);
        let outer = self.document(self.outer_jobs(&parts, gate_before)?, assembly)?;
        if !self.fits(&outer, self.room_for_jobs()) {
            return Err(too_large(&format!(
                "the selection needs {} nested pipelines, which is more than one can start",
                parts.len()
            )));
        }
        let jobs = outer.jobs + parts.iter().map(|part| part.jobs).sum::<usize>();
        Ok(Draft { keys: outer.keys, jobs, parts: parts.len() })
    }

    fn cut<'s>(
        &self,
        assembly: &Assembly<'s>,
        jobs_of: impl Fn(&'s [Step]) -> Vec<Job<'s>>,
    ) -> Result<Vec<Document>> {
        // GitLab also limits a project's active jobs, and the outer pipelines count towards that.
        let limit = self.settings.pipeline.limits.jobs;
        let (room, mut steps) = (limit - limit / 10, assembly.steps);
        let (mut parts, mut guess) = (
            Vec::new(),
            if self.mode == Mode::Plan { room - usize::from(self.has_report()) } else { room / 2 },
        );
        while !steps.is_empty() {
            let count = guess.clamp(1, steps.len());
            let part = self.document(jobs_of(&steps[..count]), assembly)?;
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
        let write = JobKind::WriteParts(self.writing_script(parts)?);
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

    fn writing_script(&self, parts: &[Document]) -> Result<Vec<String>> {
        let file = |(part, number): (&Document, _)| {
            Ok((file_name(number), yaml::render(&part.keys.clone().into())?))
        };
        let files: Vec<_> = parts.iter().zip(1..).map(file).collect::<Result<_>>()?;
        if self.settings.pipeline.runner == Runner::Tgpipe {
            return Ok(vec![
                Task::WritePipelines.command_reading(&packed_json(&NestedFiles::from_iter(files))?),
            ]);
        }
        let mut script = vec![format!("mkdir -p {PARTS_DIRECTORY}")];
        for (name, text) in files {
            let packed = pack(text.as_bytes()).map_err(cannot_pack)?;
            script.push(format!("base64 -d <<'END' | gzip -d >{PARTS_DIRECTORY}/{name}\n{packed}END\n"));
        }
        Ok(script)
    }
}

fn too_large(what: &str) -> Diagnostic {
    ErrorKind::Pipeline
        .error(what)
        .help("raise `pipeline.limits.jobs` if your GitLab allows more, or generate one directory at a time")
}
