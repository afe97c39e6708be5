//! A job: what it is for, when it starts and what it waits for.

use super::steps::{Pass, Step};

/// A job's place in the list of its pipeline.
pub type JobId = usize;

pub struct Job<'a> {
    pub kind: JobKind<'a>,
    pub stage: Stage,
    pub start: JobStart,
    /// `None` waits for all earlier stages and takes all their artifacts.
    pub needs: Option<Vec<JobId>>,
    /// The one job whose artifacts it takes.
    pub takes_from: Option<JobId>,
}

pub enum JobKind<'a> {
    Stack(&'a Step, StackWork),
    /// Triggers the pipeline that holds a stack's apply.
    NestedApply(&'a Step),
    /// Reports on the plans of these steps.
    Report(&'a [Step]),
    DriftReport {
        expected: usize,
    },
    Marker(Marker<'a>),
    /// Writes the nested pipelines of applies, with this script.
    WriteApplies(Vec<String>),
    /// Writes the parts of a split run, with this script.
    WriteParts(Vec<String>),
    /// Triggers the part of this number.
    Part(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum StackWork {
    /// `gives_verdict` if a nested apply needs to know whether it is empty.
    Plan {
        gives_verdict: bool,
    },
    Apply,
    PlanAndApply,
    /// The apply of a nested pipeline, which nobody may have clicked.
    ApplyIfApproved,
    CheckDrift,
    /// `is_unread` if its check runs after the approval, so that nobody has seen what it finds.
    Remediate {
        is_unread: bool,
    },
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
    Excluded(&'a Step),
}

#[derive(Clone, Copy, PartialEq)]
pub enum JobStart {
    AfterSuccess,
    Manual,
    ManualUnlessEmpty,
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
        Self { kind, stage, start: JobStart::AfterSuccess, needs: Some(needs), takes_from: None }
    }

    pub fn for_stack(step: &'a Step, work: StackWork, needs: Vec<JobId>) -> Self {
        Self::new(JobKind::Stack(step, work), step.stage, needs)
    }

    pub fn marker(marker: Marker<'a>, stage: Stage, needs: Vec<JobId>) -> Self {
        let start = if matches!(marker, Marker::Approve) { JobStart::Manual } else { JobStart::AfterSuccess };
        Self { start, ..Self::new(JobKind::Marker(marker), stage, needs) }
    }

    /// A job that follows all earlier stages, however they end.
    pub fn closing(kind: JobKind<'a>, stage: Stage) -> Self {
        Self { kind, stage, start: JobStart::Always, needs: None, takes_from: None }
    }
}

impl JobKind<'_> {
    pub fn name(&self) -> String {
        match self {
            Self::Stack(step, work) => format!("{}:{}", work.action(step.pass), step.name),
            Self::NestedApply(step) if step.pass == Pass::Second => format!("rerun:{}", step.name),
            Self::NestedApply(step) => format!("run:{}", step.name),
            Self::Report(_) => "report".into(),
            Self::WriteApplies(_) => "write-applies".into(),
            Self::Marker(Marker::After(number)) => format!("after:{number}"),
            Self::DriftReport { .. } => "drift-report".into(),
            Self::Marker(Marker::NoChanges) => "no-changes".into(),
            Self::Marker(Marker::Approve) => "approve".into(),
            Self::Marker(Marker::Join(number)) => format!("join:{number}"),
            Self::Marker(Marker::DriftChecked) => "drift-checked".into(),
            Self::Marker(Marker::Excluded(step)) => format!("excluded:{}", step.name),
            Self::WriteParts(_) => "write-parts".into(),
            Self::Part(number) => format!("part-{number}"),
        }
    }

    pub fn is_trigger(&self) -> bool {
        matches!(self, Self::Part(_) | Self::NestedApply(_))
    }
}

impl StackWork {
    /// What the job's name starts with.
    fn action(self, pass: Pass) -> &'static str {
        match (self, pass) {
            (Self::CheckDrift, _) => "drift",
            (Self::Remediate { .. }, _) => "remediate",
            (Self::Plan { .. }, Pass::First) => "plan",
            (Self::Plan { .. }, Pass::Second) => "replan",
            (Self::Plan { .. }, Pass::Removal) => "plan-destroy",
            (_, Pass::First) => "apply",
            (_, Pass::Second) => "reapply",
            (_, Pass::Removal) => "destroy",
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
        }
    }
}

impl Stage {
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
