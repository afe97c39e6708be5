//! Splits a pipeline that is too large into nested ones that run one after another.
//!
//! Steps are listed upstream first, so any cut keeps every order. GitLab takes a child's configuration
//! only from an artifact of its direct parent, so the parts travel inside a job that writes them out.

use super::document::Document;
use super::jobs::{Job, JobKind, JobStart, Marker, Nested, Stage};
use super::layout::Layout;
use super::spec::{Form, NestedFiles};
use super::{Draft, Generator, yaml};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::schedule::{Mode, Scheduled};
use crate::settings::{Approval, Remediate};

pub fn file_name(number: usize) -> String {
    format!("part-{number}.yml")
}

impl Generator<'_> {
    pub(super) fn split(&self) -> Result<Draft> {
        let mut parts = Vec::new();
        let waits_for_a_person = self.mode == Mode::Drift && self.remediate() == Remediate::Manual;
        if waits_for_a_person {
            // No check may wait behind an approval, so all are made first, and again after it.
            parts = self.cut(|steps| self.drift_jobs(steps, Remediate::Never, Layout::Part))?;
        }
        let is_gated = |step: &Scheduled| self.mode == Mode::Apply && self.approval(step) == Approval::Once;
        let gate_before =
            (waits_for_a_person || self.schedule.steps.iter().any(is_gated)).then_some(parts.len());
        parts.extend(self.cut(|steps| self.jobs(steps, Layout::Part))?);
        let inner_jobs: usize = parts.iter().map(|part| part.jobs).sum();
        let file =
            |(part, number): (Document, usize)| Ok((file_name(number), yaml::render(&part.keys.into())?));
        let files: NestedFiles = parts.into_iter().zip(1..).map(file).collect::<Result<_>>()?;
        for form in [Form::Readable, Form::Packed] {
            let outer = self.document(self.outer_jobs(&files, form, gate_before))?;
            if self.fits(&outer, self.room_for_jobs()) {
                return Ok(Draft { jobs: outer.jobs + inner_jobs, keys: outer.keys, parts: files.len() });
            }
        }
        Err(too_large(&format!(
            "the selection needs {} nested pipelines, which is more than one can start",
            files.len()
        )))
    }

    fn cut<'s>(&'s self, jobs_of: impl Fn(&'s [Scheduled]) -> Vec<Job<'s>>) -> Result<Vec<Document>> {
        // GitLab also limits a project's active jobs, and the outer pipelines count towards that.
        let limit = self.settings.pipeline.limits.jobs;
        let (room, mut steps) = (limit - limit / 10, &self.schedule.steps[..]);
        let (mut parts, mut guess) = (
            Vec::new(),
            if self.mode == Mode::Plan { room - usize::from(self.has_report()) } else { room / 2 },
        );
        while !steps.is_empty() {
            let count = guess.clamp(1, steps.len());
            let part = self.document(jobs_of(&steps[..count]))?;
            if self.fits(&part, room) {
                parts.push(part);
                steps = &steps[count..];
            } else if count == 1 {
                return Err(too_large(&format!(
                    "the jobs of {} alone are more than one pipeline may hold",
                    steps[0].step.path()
                )));
            } else {
                guess = count - count.div_ceil(8);
            }
        }
        Ok(parts)
    }

    fn outer_jobs<'s>(&self, parts: &'s NestedFiles, form: Form, gate_before: Option<usize>) -> Vec<Job<'s>> {
        let goes_on_after_failure =
            self.mode == Mode::Drift || self.mode == Mode::Plan && !self.settings.pipeline.ordered_plans;
        let (mut jobs, writer) =
            (vec![Job::new(JobKind::Write(Nested::Parts, parts, form), Stage::Prepare, Vec::new())], 0);
        for index in 0..parts.len() {
            let (stage, mut start) = (Stage::Part(index + 1), JobStart::AfterSuccess);
            if gate_before == Some(index) {
                // A failed check must not take the approval away, so it waits for no part.
                jobs.push(Job::marker(Marker::Approve, stage, vec![writer]));
            } else if goes_on_after_failure && index > 0 && gate_before.is_none_or(|gate| index < gate) {
                start = JobStart::Always;
            }
            let mut needs = vec![writer, jobs.len() - 1];
            needs.dedup();
            jobs.push(Job { start, ..Job::new(JobKind::Part(index + 1), stage, needs) });
        }
        jobs
    }
}

fn too_large(what: &str) -> Diagnostic {
    ErrorKind::Pipeline
        .error(what)
        .help("raise `pipeline.limits.jobs` if your GitLab allows more, or generate one directory at a time")
}
