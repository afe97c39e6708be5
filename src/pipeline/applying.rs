//! The jobs of plan mode and of apply mode.

use rustc_hash::FxHashMap;

use super::jobs::{Job, JobId, JobKind, JobStart, Marker, StackWork, Stage};
use super::steps::{Pass, Step};
use super::{Generator, Mode};
use crate::settings::{Approval, Runner};

/// How a run is laid out in pipelines.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Whole,
    /// Whole, and each apply under `approval: changes` has a nested pipeline. The first job writes those.
    WithNestedApplies,
    /// One part of a split run. The gate of `approval: once` stands in the pipeline that triggers it.
    Part,
}

/// The jobs so far, of consecutive steps. Those before them are done by the time these start.
struct JobList<'s> {
    jobs: Vec<Job<'s>>,
    first_step: usize,
    /// The job that ends each step.
    last_jobs: Vec<JobId>,
    /// What stands for each barrier.
    barriers: FxHashMap<usize, Option<JobId>>,
}

impl Generator<'_> {
    /// Adds the jobs of consecutive steps to some that are there.
    pub(super) fn jobs<'s>(&self, steps: &'s [Step], layout: Layout, mut jobs: Vec<Job<'s>>) -> Vec<Job<'s>> {
        match self.mode {
            _ if steps.is_empty() => {
                jobs.push(Job::marker(Marker::NoChanges, Stage::Layer(Pass::First, 0), Vec::new()));
            }
            Mode::Drift => return self.drift_jobs(steps, self.settings.drift.remediate, layout),
            Mode::Plan => jobs = self.plan_jobs(JobList::new(jobs, steps), steps),
            Mode::Apply => jobs = self.apply_jobs(JobList::new(jobs, steps), steps, layout),
        }
        // Even with no stack, it has an earlier note to bring up to date.
        jobs.extend(self.has_report().then(|| Job::closing(JobKind::Report(steps), Stage::Report)));
        jobs
    }

    fn plan_jobs<'s>(&self, mut list: JobList<'s>, steps: &'s [Step]) -> Vec<Job<'s>> {
        for step in steps {
            let needs = if self.settings.pipeline.ordered_plans { list.needs_of(step) } else { Vec::new() };
            let plan = list.push(Job::for_stack(step, StackWork::Plan { gives_verdict: false }, needs));
            list.last_jobs.push(plan);
        }
        list.jobs
    }

    fn apply_jobs<'s>(&self, mut list: JobList<'s>, steps: &'s [Step], layout: Layout) -> Vec<Job<'s>> {
        let first_stage = steps.iter().map(|step| step.stage).fold(steps[0].stage, Ord::min);
        let (mut gated, mut first_plans) = (Vec::new(), Vec::new());
        for step in steps {
            let (needs, approval) = (list.needs_of(step), self.approval(step));
            if approval == Approval::None && self.settings.pipeline.runner == Runner::Tgpipe {
                // A resource group is let go between two jobs, so another pipeline could make the plan stale.
                let both = list.push(Job::for_stack(step, StackWork::PlanAndApply, needs));
                list.last_jobs.push(both);
                continue;
            }
            let is_nested = approval == Approval::Changes && layout == Layout::WithNestedApplies;
            let is_first = step.stage == first_stage && needs.is_empty();
            let plan = list.push(Job::for_stack(step, StackWork::Plan { gives_verdict: is_nested }, needs));
            first_plans.extend(is_first.then_some(plan));
            let apply = |start| Job {
                start,
                takes_from: Some(plan),
                ..Job::for_stack(step, StackWork::Apply, Vec::new())
            };
            let last = list.push(match approval {
                _ if is_nested => Job::new(JobKind::NestedApply(step), step.stage, vec![0, plan]),
                Approval::Each | Approval::Changes => apply(JobStart::Manual),
                Approval::Once | Approval::None => apply(JobStart::AfterSuccess),
            });
            gated.extend((approval == Approval::Once).then_some(last));
            list.last_jobs.push(last);
        }
        if layout != Layout::Part && !gated.is_empty() {
            // It waits for the plans that can be made before any apply, so that there is something to approve.
            let approve = list.push(Job::marker(Marker::Approve, first_stage, first_plans));
            gated.into_iter().for_each(|apply| list.jobs[apply].needs = Some(vec![approve]));
        }
        list.jobs
    }

    pub(super) fn approval(&self, step: &Step) -> Approval {
        if step.pass == Pass::Removal { Approval::Each } else { self.settings.approval_for(&step.stack) }
    }
}

impl<'s> JobList<'s> {
    fn new(jobs: Vec<Job<'s>>, steps: &[Step]) -> Self {
        Self { jobs, first_step: steps[0].number, last_jobs: Vec::new(), barriers: FxHashMap::default() }
    }

    fn push(&mut self, job: Job<'s>) -> JobId {
        self.jobs.push(job);
        self.jobs.len() - 1
    }

    fn last_jobs_of(&self, steps: &[usize]) -> Vec<JobId> {
        let here = steps.iter().filter_map(|step| step.checked_sub(self.first_step));
        here.map(|step| self.last_jobs[step]).collect()
    }

    fn needs_of(&mut self, step: &Step) -> Vec<JobId> {
        let mut needs = self.last_jobs_of(&step.after);
        for (barrier, awaited) in &step.waits {
            let job = self.barriers.get(barrier).copied().unwrap_or_else(|| self.stand_in(*barrier, awaited));
            self.barriers.insert(*barrier, job);
            needs.extend(job.filter(|job| !needs.contains(job)));
        }
        needs
    }

    /// One job that ends when these steps have, unless all of them are in earlier parts.
    fn stand_in(&mut self, barrier: usize, awaited: &[usize]) -> Option<JobId> {
        let awaited = self.last_jobs_of(awaited);
        let stage = awaited.iter().map(|job| self.jobs[*job].stage).max()?;
        Some(match awaited[..] {
            [only] => only,
            _ => self.push(Job::marker(Marker::After(barrier + 1), stage, awaited)),
        })
    }
}
