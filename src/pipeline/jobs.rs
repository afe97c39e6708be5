//! A job: what it is for, when it starts and what it waits for.

use super::spec::{Form, NestedFiles, job_name, trigger_name};
use crate::run::{Consent, Intent};
use crate::schedule::{Pass, Scheduled};

pub const REPORT_JOB: &str = "report";
pub const APPROVE_JOB: &str = "approve";

/// A job's place in the list of its pipeline.
pub type JobId = usize;

pub struct Job<'a> {
    pub kind: JobKind<'a>,
    pub stage: Stage,
    pub start: JobStart,
    /// `None` waits for all earlier stages and takes all their artifacts.
    pub needs: Option<Vec<JobId>>,
    /// The jobs whose artifacts it takes. It waits for those too.
    pub takes_from: Vec<JobId>,
}

pub enum JobKind<'a> {
    Stack(&'a Scheduled, Intent),
    /// Triggers the pipeline that holds a stack's apply.
    NestedApply(&'a Scheduled),
    /// Stands beside the manual apply of such a pipeline, and links the merge request's note to it.
    Link(&'a Scheduled),
    /// Reports on the plans of these steps.
    Report(&'a [Scheduled]),
    DriftReport(&'a [Scheduled]),
    Marker(Marker<'a>),
    /// Writes the files of nested pipelines.
    Write(Nested, &'a NestedFiles, Form),
    /// Triggers the part of this number.
    Part(usize),
}

/// What the nested pipelines of a run are.
#[derive(Clone, Copy)]
pub enum Nested {
    Applies,
    Parts,
}

/// A job that only orders others.
pub enum Marker<'a> {
    /// GitLab refuses a pipeline with no job.
    NoChanges,
    Approve,
    /// Stands in for many `needs`.
    Join(usize),
    /// Stands in for the stacks that an `after` names.
    After(usize),
    DriftChecked,
    /// Holds the place of a stack that may not be applied.
    Excluded(&'a Scheduled),
    /// Holds the place of a stack whose differences are a change that waits for its own apply.
    Pending(&'a Scheduled),
}

#[derive(Clone, Copy, PartialEq)]
pub enum JobStart {
    AfterSuccess,
    Manual,
    /// Manual, unless the plan's verdict is one that this consent covers.
    ManualUnless(Consent),
    /// Left out if it is.
    NeverIf(Consent),
    Always,
}

/// In the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Prepare,
    Layer(Pass, usize),
    Drift,
    ReportBeforeRemediation,
    Remediate,
    Report,
    Part(usize),
}

impl<'a> Job<'a> {
    pub fn new(kind: JobKind<'a>, stage: Stage, needs: Vec<JobId>) -> Self {
        Self { kind, stage, start: JobStart::AfterSuccess, needs: Some(needs), takes_from: Vec::new() }
    }

    pub fn for_stack(step: &'a Scheduled, intent: Intent, needs: Vec<JobId>) -> Self {
        Self::new(JobKind::Stack(step, intent), Stage::of(step), needs)
    }

    pub fn marker(marker: Marker<'a>, stage: Stage, needs: Vec<JobId>) -> Self {
        let start = if matches!(marker, Marker::Approve) { JobStart::Manual } else { JobStart::AfterSuccess };
        Self { start, ..Self::new(JobKind::Marker(marker), stage, needs) }
    }

    /// A job that follows all earlier stages, however they end.
    pub fn closing(kind: JobKind<'a>, stage: Stage) -> Self {
        Self { kind, stage, start: JobStart::Always, needs: None, takes_from: Vec::new() }
    }
}

impl JobKind<'_> {
    pub fn name(&self) -> String {
        match self {
            Self::Stack(scheduled, intent) => job_name(*intent, &scheduled.step),
            Self::NestedApply(scheduled) => trigger_name(&scheduled.step),
            Self::Link(scheduled) => format!("note:{}", scheduled.step.name),
            Self::Report(_) => REPORT_JOB.into(),
            Self::DriftReport(_) => "drift-report".into(),
            Self::Marker(Marker::After(number)) => format!("after:{number}"),
            Self::Marker(Marker::NoChanges) => "no-changes".into(),
            Self::Marker(Marker::Approve) => APPROVE_JOB.into(),
            Self::Marker(Marker::Join(number)) => format!("join:{number}"),
            Self::Marker(Marker::DriftChecked) => "drift-checked".into(),
            Self::Marker(Marker::Excluded(scheduled)) => format!("excluded:{}", scheduled.step.name),
            Self::Marker(Marker::Pending(scheduled)) => format!("pending:{}", scheduled.step.name),
            Self::Write(nested, ..) => nested.writer().into(),
            Self::Part(number) => format!("part-{number}"),
        }
    }

    pub fn is_trigger(&self) -> bool {
        matches!(self, Self::Part(_) | Self::NestedApply(_))
    }
}

impl Nested {
    /// The name of the job that writes them.
    pub fn writer(self) -> &'static str {
        match self {
            Self::Applies => "write-applies",
            Self::Parts => "write-parts",
        }
    }
}

impl Marker<'_> {
    pub fn message(&self) -> &'static str {
        match self {
            Self::NoChanges => "No stack is affected.",
            Self::Approve => "Approved.",
            Self::Join(_) | Self::After(_) => "These jobs are done.",
            Self::DriftChecked => "Every stack is checked.",
            Self::Excluded(_) => "Terragrunt excludes this stack from applies.",
            Self::Pending(_) => "This stack has a change that is not applied yet, so it is not remediated.",
        }
    }
}

impl Stage {
    pub fn of(step: &Scheduled) -> Self {
        Self::Layer(step.layer.0, step.layer.1)
    }

    pub fn name(self) -> String {
        match self {
            Self::Layer(Pass::First, layer) => format!("layer-{layer}"),
            Self::Layer(Pass::Second, layer) => format!("settle-{layer}"),
            Self::Layer(Pass::Removal, layer) => format!("destroy-{layer}"),
            Self::Drift => "drift".into(),
            Self::ReportBeforeRemediation | Self::Report => "report".into(),
            Self::Remediate => "remediate".into(),
            Self::Prepare => "prepare".into(),
            Self::Part(number) => format!("part-{number}"),
        }
    }
}
