//! Where each stack stands against its deployments. Selection, drift, reports and `status` all use this answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::records::Record;
use super::{Cause, Reason, Selection};
use crate::gitlab::{Deployment, DeploymentStatus};
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::StackId;
use crate::repo::git::Commit;

/// A stack's state against its deployments. The variants are in the order in which they need attention.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Standing {
    /// An apply or a destroy failed after its last success, whatever the files say now.
    #[serde(rename = "failed")]
    Failed,
    /// It was removed, and has an apply with no destroy after it.
    #[serde(rename = "to-destroy")]
    Gone,
    /// Its files changed since it was applied, or an upstream stack was applied after it.
    #[serde(rename = "pending")]
    Owed,
    #[serde(rename = "never-applied")]
    New,
    #[serde(rename = "current")]
    Current,
}

pub struct StackStanding {
    pub standing: Standing,
    /// Its last successful apply.
    pub applied: Option<Deployment>,
    /// Its last apply or destroy, however that ended.
    pub last: Option<Deployment>,
    /// The commit that it is compared with.
    pub base: Option<Commit>,
    /// Why it is not current.
    pub cause: Option<Cause>,
    /// The first commit that it lacks.
    pub lacks: Option<Commit>,
}

/// The standing of each stack that may get a job, and of each that is still to be destroyed.
pub type Standings = BTreeMap<RepoPath, StackStanding>;

/// What comparing with the deployments leaves for the standings.
#[derive(Default)]
pub struct Recorded {
    pub records: BTreeMap<RepoPath, Record>,
    pub lacks: BTreeMap<StackId, Commit>,
}

pub fn of(project: &Project, selection: &Selection, mut recorded: Recorded) -> Standings {
    let mut stacks = Vec::from_iter(project.ids());
    stacks.sort_by_key(|stack| project.graph.rank(*stack));
    let mut standings = Standings::new();
    for stack in stacks {
        let (reasons, record) = (selection.reasons(stack), recorded.records.get(project.path(stack)));
        let in_reason = |reason: &Reason| match reason {
            Reason::AppliedSince { commit, .. } | Reason::Unfinished { commit, .. } => Some(commit.clone()),
            _ => recorded.lacks.get(&reason.upstream()?).cloned(),
        };
        let lacks = recorded.lacks.get(&stack).cloned().or_else(|| reasons.iter().find_map(in_reason));
        recorded.lacks.extend(lacks.clone().map(|commit| (stack, commit)));
        let record = record.cloned().unwrap_or_default();
        let standing = match (&record.applied, &record.unfinished) {
            _ if selection.left_out[stack].is_some() => continue,
            (_, Some(last)) if last.status == DeploymentStatus::Failed => Standing::Failed,
            (None, None) => Standing::New,
            _ if selection.is_affected(stack) => Standing::Owed,
            _ => Standing::Current,
        };
        let cause = reasons.first().map(|reason| reason.cause(project));
        standings.insert(project.path(stack).clone(), StackStanding::new(standing, record, cause, lacks));
    }
    for path in
        selection.removals.iter().map(|removal| &removal.stack.path).filter(|it| project.id(it).is_none())
    {
        let record = recorded.records.get(path).cloned().unwrap_or_default();
        standings
            .insert(path.clone(), StackStanding::new(Standing::Gone, record, Some(Cause::Removed), None));
    }
    standings
}

impl StackStanding {
    fn new(standing: Standing, record: Record, cause: Option<Cause>, lacks: Option<Commit>) -> Self {
        let Record { applied, unfinished, base, .. } = record;
        Self { standing, last: unfinished.or(applied.clone()), applied, base, cause, lacks }
    }
}
