//! The jobs of plan mode and of apply mode.

use rustc_hash::FxHashMap;

use super::Generator;
use super::jobs::{Job, JobId, JobKind, JobStart, Marker, Nested, Stage};
use super::spec::{Form, NestedFiles};
use crate::path::RepoPath;
use crate::run::{Consent, Intent};
use crate::schedule::{Mode, Pass, Scheduled};
use crate::settings::Approval;

/// How a run is laid out in pipelines.
#[derive(Clone, Copy)]
pub enum Layout<'s> {
    Whole,
    /// Whole, and each apply that may need no click has one of these nested pipelines.
    WithNestedApplies(&'s NestedFiles, Form),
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
    /// The jobs of consecutive steps.
    pub(super) fn jobs<'s>(&self, steps: &'s [Scheduled], layout: Layout<'s>) -> Vec<Job<'s>> {
        let mut jobs = match self.mode {
            _ if steps.is_empty() => {
                vec![Job::marker(Marker::NoChanges, Stage::Layer(Pass::First, 0), Vec::new())]
            }
            Mode::Drift => self.drift_jobs(steps, self.remediate(), layout),
            Mode::Plan => self.plan_jobs(steps),
            Mode::Apply => self.apply_jobs(steps, layout),
        };
        // Even with no stack, it has an earlier note to bring up to date.
        jobs.extend(self.has_report().then(|| Job::closing(JobKind::Report(steps), Stage::Report)));
        jobs
    }

    fn plan_jobs<'s>(&self, steps: &'s [Scheduled]) -> Vec<Job<'s>> {
        let mut list = JobList::new(steps);
        for step in steps {
            let needs = if self.settings.pipeline.ordered_plans { list.needs_of(step) } else { Vec::new() };
            let plan = list.push(Job::for_stack(step, Intent::Preview, needs));
            list.last_jobs.push(plan);
        }
        list.jobs
    }

    fn apply_jobs<'s>(&self, steps: &'s [Scheduled], layout: Layout<'s>) -> Vec<Job<'s>> {
        let (mut list, first_stage) =
            (JobList::new(steps), steps.iter().map(Stage::of).fold(Stage::of(&steps[0]), Ord::min));
        let writer = match layout {
            Layout::WithNestedApplies(files, form) => Some(list.push(Job::new(
                JobKind::Write(Nested::Applies, files, form),
                Stage::Prepare,
                Vec::new(),
            ))),
            _ => None,
        };
        let (mut gated, mut first_plans, mut plans) = (Vec::new(), Vec::new(), FxHashMap::default());
        for step in steps {
            let (needs, approval) = (list.needs_of(step), self.approval(step));
            let is_first = Stage::of(step) == first_stage && needs.is_empty();
            let nesting = writer.zip(self.consent_without_click(step));
            let intent = match approval {
                // A resource group is let go between two jobs, so another pipeline could make the plan stale.
                Approval::None => Intent::Apply(Consent::Unattended),
                _ => Intent::PlanToApply(nesting.map_or(Consent::Clicked, |(_, consent)| consent)),
            };
            let plan = list.push(Job {
                takes_from: self.plans_behind_unknowns(step, &plans),
                ..Job::for_stack(step, intent, needs)
            });
            plans.entry(step.step.path()).or_insert(plan);
            let apply = |start| Job {
                start,
                takes_from: vec![plan],
                ..Job::for_stack(step, Intent::Apply(Consent::Clicked), Vec::new())
            };
            let last = match (approval, nesting) {
                (Approval::None, _) => plan,
                (Approval::Once, _) => list.push(apply(JobStart::AfterSuccess)),
                (_, Some((writer, _))) => {
                    list.push(Job::new(JobKind::NestedApply(step), Stage::of(step), vec![writer, plan]))
                }
                (_, None) => list.push(apply(JobStart::Manual)),
            };
            first_plans.extend((is_first && approval != Approval::None).then_some(plan));
            gated.extend((approval == Approval::Once).then_some(last));
            list.last_jobs.push(last);
        }
        if !matches!(layout, Layout::Part) && !gated.is_empty() {
            // It waits for the plans that can be made before any apply, so that there is something to approve.
            let approve = list.push(Job::marker(Marker::Approve, first_stage, first_plans));
            gated.into_iter().for_each(|apply| list.jobs[apply].needs = Some(vec![approve]));
        }
        list.jobs
    }

    /// A plan that was previewed on unknown outputs has to know how the stacks behind those were applied.
    fn plans_behind_unknowns(&self, step: &Scheduled, plans: &FxHashMap<&RepoPath, JobId>) -> Vec<JobId> {
        let stacks = self.merge.reviews.get(&step.step.key()).into_iter().flat_map(|(_, stacks)| stacks);
        let upstream = stacks.filter(|stack| step.step.edges.contains(*stack));
        upstream
            .filter_map(|stack| plans.get(stack).copied())
            .take(self.settings.pipeline.limits.needs - 1)
            .collect()
    }

    pub(super) fn approval(&self, step: &Scheduled) -> Approval {
        if step.step.destroys() { Approval::Each } else { self.settings.approval_for(step.step.path()) }
    }

    /// What lets a step's apply start by itself, if that depends on its plan.
    pub(super) fn consent_without_click(&self, step: &Scheduled) -> Option<Consent> {
        match self.approval(step) {
            _ if self.mode != Mode::Apply => None,
            Approval::Changes => Some(Consent::IfEmpty),
            Approval::Reviewed => Some(Consent::IfAsReviewed),
            Approval::Each | Approval::Once | Approval::None => None,
        }
    }
}

impl<'s> JobList<'s> {
    fn new(steps: &[Scheduled]) -> Self {
        Self {
            jobs: Vec::new(),
            first_step: steps[0].number,
            last_jobs: Vec::new(),
            barriers: FxHashMap::default(),
        }
    }

    fn push(&mut self, job: Job<'s>) -> JobId {
        self.jobs.push(job);
        self.jobs.len() - 1
    }

    fn last_jobs_of(&self, steps: &[usize]) -> Vec<JobId> {
        let here = steps.iter().filter_map(|step| step.checked_sub(self.first_step));
        here.map(|step| self.last_jobs[step]).collect()
    }

    fn needs_of(&mut self, step: &Scheduled) -> Vec<JobId> {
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
