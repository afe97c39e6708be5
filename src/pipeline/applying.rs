//! The jobs of plan mode and of apply mode.

use super::jobs::{Job, JobKind, JobStart, Marker, StackWork, Stage};
use super::steps::{Pass, Step};
use super::{Generator, Mode};
use crate::settings::Approval;

/// Where the one approval of `approval: once` stands.
#[derive(Clone, Copy, PartialEq)]
pub enum GatePlace {
    Here,
    /// In the pipeline that triggers this part.
    Above,
}

impl Generator<'_> {
    /// The jobs of consecutive steps. Those before them are done by the time these start.
    pub(super) fn jobs<'s>(&self, steps: &'s [Step], gate: GatePlace) -> Vec<Job<'s>> {
        let Some(first) = steps.first() else {
            return vec![Job::marker(Marker::NoChanges, Stage::Layer(Pass::First, 0), Vec::new())];
        };
        if self.mode == Mode::Drift {
            return self.drift_jobs(steps, self.settings.drift.remediate, gate);
        }
        let is_ordered = self.mode == Mode::Apply || self.settings.pipeline.ordered_plans;
        let first_stage = Stage::Layer(first.pass, first.layer);
        let (mut jobs, mut last_jobs, mut gated, mut first_plans) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for step in steps {
            let stage = Stage::Layer(step.pass, step.layer);
            let earlier = step.after.iter().filter_map(|before| before.checked_sub(first.number));
            let needs = earlier.filter(|_| is_ordered).map(|before| last_jobs[before]).collect();
            let plan = jobs.len();
            first_plans.extend((stage == first_stage).then_some(plan));
            jobs.push(Job::new(JobKind::Stack(step, StackWork::Plan), stage, needs));
            if self.mode == Mode::Apply {
                let mut apply = Job::new(JobKind::Stack(step, StackWork::Apply), stage, Vec::new());
                apply.takes_from = Some(plan);
                match self.approval(step) {
                    Approval::Each => apply.start = JobStart::Manual,
                    Approval::Once => gated.push(jobs.len()),
                    Approval::None => {}
                }
                jobs.push(apply);
            }
            last_jobs.push(jobs.len() - 1);
        }
        if gate == GatePlace::Here && !gated.is_empty() {
            // It waits for the plans that can be made before any apply, so that there is something to approve.
            let approve = jobs.len();
            gated.into_iter().for_each(|apply| jobs[apply].needs = Some(vec![approve]));
            jobs.push(Job::marker(Marker::Approve, first_stage, first_plans));
        }
        jobs
    }

    pub(super) fn approval(&self, step: &Step) -> Approval {
        let own = self.settings.rules_for(&step.stack).filter_map(|rule| rule.approval).last();
        if step.pass == Pass::Removal {
            Approval::Each
        } else {
            own.unwrap_or(self.settings.pipeline.approval)
        }
    }
}
