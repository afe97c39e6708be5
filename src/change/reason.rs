//! Why a stack is selected.

use serde::{Deserialize, Serialize};

use crate::diagnostic::Span;
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::{Edge, EdgeKind, Role, StackId};
use crate::repo::git::Commit;
use crate::stack::reads::{Read, ReadKind};

/// Why a stack is selected.
#[derive(Clone)]
pub enum Reason {
    /// There is nothing to compare with, or all stacks were asked for.
    Everything,
    Changed {
        file: RepoPath,
        read: Read,
    },
    /// A file that `select_all` or `watch` names changed.
    Setting {
        file: RepoPath,
        key: &'static str,
    },
    /// One of its values differs, or a part of its code. `file` is one of the changed files that it reads.
    Differs {
        what: String,
        file: RepoPath,
    },
    /// The settings give its jobs another value for this variable.
    JobVariable {
        name: String,
        file: RepoPath,
    },
    Upstream(Edge),
    /// It used a stack that no longer provides what it used.
    LostEdge {
        producer: RepoPath,
        at: Span,
    },
    UnknownEdges,
    /// It has no deployment to compare with.
    NoRecord,
    /// An upstream stack's files changed after this one was last applied.
    Behind {
        upstream: StackId,
        applied: Commit,
    },
    /// An upstream stack was applied, at this commit, after this one was.
    AppliedSince {
        upstream: StackId,
        commit: Commit,
    },
    /// An apply or a destroy failed after its last success, or is still running.
    Unfinished {
        commit: Commit,
        is_running: bool,
    },
    /// It was last applied from another branch, or at a commit that this branch does not have.
    AppliedElsewhere {
        commit: Commit,
    },
    /// It is pending on a merge request's target, and upstream of the change.
    Pending,
}

/// A [`Reason`] that can be understood without the project, as in a job.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Everything,
    Changed(RepoPath, Usage),
    Setting(RepoPath, String),
    Differs(String),
    JobVariable(String),
    Upstream(RepoPath, Link),
    LostEdge(RepoPath),
    UnknownEdges,
    NoRecord,
    Behind(RepoPath, Commit),
    AppliedSince(RepoPath, Commit),
    Failed(Commit),
    Running(Commit),
    AppliedElsewhere(Commit),
    Pending,
    Removed,
}

/// What a stack does with a file.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Usage {
    LooksFor,
    MayRead,
    Matches,
    Holds,
    IsDefinedBy,
    Uses,
    Reads,
}

/// What an edge is made of.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Link {
    Dependency,
    State,
    Parameter,
    /// The same three, where they close a cycle.
    Back,
    StateBack,
    ParameterBack,
}

impl Link {
    pub fn of(edge: &Edge) -> Self {
        match (edge.kind, edge.role == Role::ClosesCycle) {
            (EdgeKind::State, true) => Self::StateBack,
            (EdgeKind::State, false) => Self::State,
            (EdgeKind::Parameter, true) => Self::ParameterBack,
            (EdgeKind::Parameter, false) => Self::Parameter,
            (EdgeKind::SecondPass, true) => Self::Back,
            _ => Self::Dependency,
        }
    }
}

impl Reason {
    pub fn cause(&self, project: &Project) -> Cause {
        let path = |stack: &StackId| project.path(*stack).clone();
        match self {
            Self::Everything => Cause::Everything,
            Self::Changed { file, read } => Cause::Changed(file.clone(), usage(read, file)),
            Self::Setting { file, key } => Cause::Setting(file.clone(), key.to_string()),
            Self::Differs { what, .. } => Cause::Differs(what.clone()),
            Self::JobVariable { name, .. } => Cause::JobVariable(name.clone()),
            Self::Upstream(edge) => Cause::Upstream(path(&edge.to), Link::of(edge)),
            Self::LostEdge { producer, .. } => Cause::LostEdge(producer.clone()),
            Self::UnknownEdges => Cause::UnknownEdges,
            Self::NoRecord => Cause::NoRecord,
            Self::Behind { upstream, applied } => Cause::Behind(path(upstream), applied.clone()),
            Self::AppliedSince { upstream, commit } => Cause::AppliedSince(path(upstream), commit.clone()),
            Self::Unfinished { commit, is_running: true } => Cause::Running(commit.clone()),
            Self::Unfinished { commit, .. } => Cause::Failed(commit.clone()),
            Self::AppliedElsewhere { commit } => Cause::AppliedElsewhere(commit.clone()),
            Self::Pending => Cause::Pending,
        }
    }

    /// The changed file that it is about.
    pub fn file(&self) -> Option<&RepoPath> {
        match self {
            Self::Changed { file, .. }
            | Self::Setting { file, .. }
            | Self::Differs { file, .. }
            | Self::JobVariable { file, .. } => Some(file),
            _ => None,
        }
    }

    /// The upstream stack whose change it passes on.
    pub fn upstream(&self) -> Option<StackId> {
        match self {
            Self::Upstream(edge) => Some(edge.to),
            Self::Behind { upstream, .. } | Self::AppliedSince { upstream, .. } => Some(*upstream),
            _ => None,
        }
    }
}

fn usage(read: &Read, file: &RepoPath) -> Usage {
    match read.kind {
        ReadKind::Absent | ReadKind::FoundDirectory => Usage::LooksFor,
        ReadKind::Under(_) | ReadKind::Anything => Usage::MayRead,
        ReadKind::Glob(_) => Usage::Matches,
        ReadKind::Directory if read.at.file.directory() == read.path => Usage::Holds,
        ReadKind::Config if read.at.file == *file => Usage::IsDefinedBy,
        ReadKind::Directory | ReadKind::Packed => Usage::Uses,
        _ => Usage::Reads,
    }
}
