//! The jobs of drift mode: checks, a report, and remediation.

use super::Generator;
use super::jobs::{Job, JobKind, JobStart, Marker, Stage};
use super::layout::Layout;
use crate::run::{Consent, Intent};
use crate::schedule::Scheduled;
use crate::settings::{Approval, Remediate};

impl Generator<'_> {
    /// How drift is undone. Without deployments, a change that waits for its click looks like drift, so `auto`
    /// becomes `manual` unless no stack of the run needs approval.
    pub(super) fn remediate(&self) -> Remediate {
        let may_await_click = || self.schedule.steps.iter().any(|step| self.approval(step) != Approval::None);
        match self.settings.drift.remediate {
            Remediate::Auto if !self.settings.pipeline.environments && may_await_click() => Remediate::Manual,
            chosen => chosen,
        }
    }
    pub(super) fn drift_jobs<'s>(
        &self,
        steps: &'s [Scheduled],
        remediate: Remediate,
        layout: Layout,
    ) -> Vec<Job<'s>> {
        // Each check waits for the one before it in its lane.
        let lanes = self.settings.drift.concurrency;
        let checks = steps.iter().enumerate().map(|(index, step)| {
            let needs = Vec::from_iter(index.checked_sub(lanes));
            Job::new(JobKind::Stack(step, Intent::CheckDrift), Stage::Drift, needs)
        });
        let mut jobs: Vec<_> = checks.collect();
        if remediate != Remediate::Never {
            self.add_remediation(steps, remediate == Remediate::Manual, layout, &mut jobs);
        }
        // A person needs the report to approve anything; otherwise it also tells what was put right.
        let stage = if remediate == Remediate::Auto { Stage::Report } else { Stage::ReportBeforeRemediation };
        jobs.push(Job::closing(JobKind::DriftReport(steps), stage));
        jobs
    }

    fn add_remediation<'s>(
        &self,
        steps: &'s [Scheduled],
        needs_approval: bool,
        layout: Layout,
        jobs: &mut Vec<Job<'s>>,
    ) {
        let is_manual = |step: &Scheduled| {
            needs_approval && !matches!(self.approval(step), Approval::Once | Approval::None)
        };
        let last_checks = steps.len().saturating_sub(self.settings.drift.concurrency)..steps.len();
        let has_gate = needs_approval && matches!(layout, Layout::Whole) && !steps.iter().all(is_manual);
        let (marker, barrier) = (if has_gate { Marker::Approve } else { Marker::DriftChecked }, jobs.len());
        jobs.push(Job::marker(marker, Stage::Remediate, last_checks.collect()));
        for (check, step) in steps.iter().enumerate() {
            let earlier = step.after.iter().filter_map(|before| before.checked_sub(steps[0].number));
            let needs = earlier.map(|before| barrier + 1 + before).chain([barrier]).collect();
            if !step.may_apply || step.step.pending.is_some() {
                let marker = if step.may_apply { Marker::Pending(step) } else { Marker::Excluded(step) };
                jobs.push(Job::marker(marker, Stage::Remediate, needs));
                continue;
            }
            // In a part, the check runs after the approval, so nobody has seen what it finds.
            let is_read = is_manual(step) || needs_approval && !matches!(layout, Layout::Part);
            let intent = Intent::Remediate(if is_read { Consent::Clicked } else { Consent::Unattended });
            jobs.push(Job {
                start: if is_manual(step) { JobStart::Manual } else { JobStart::AfterSuccess },
                takes_from: vec![check],
                ..Job::new(JobKind::Stack(step, intent), Stage::Remediate, needs)
            });
        }
    }
}
