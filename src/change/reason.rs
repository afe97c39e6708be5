//! Why a stack is selected.

use crate::diagnostic::Span;
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::{Edge, StackId};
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
    /// A part of what it is given is not what it was. `file` is one of the changed files that it reads.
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
    /// An upstream stack changed after this one was last applied.
    Behind {
        upstream: StackId,
        applied: Commit,
    },
}

impl Reason {
    /// Completes "the stack ...". Paths are written by `show`.
    pub fn describe(&self, project: &Project, show: &dyn Fn(&RepoPath) -> String) -> String {
        match self {
            Self::Everything => "is selected with every other stack".to_owned(),
            Self::Changed { file, read } => format!("{} {}", verb(read, file), show(file)),
            Self::Setting { file, key } => format!("is selected by `{key}` for {}", show(file)),
            Self::Differs { what, .. } => format!("differs in {what}"),
            Self::JobVariable { name, .. } => format!("differs in the job variable {name}"),
            Self::Upstream(edge) => format!("{} {}", edge.verb(), show(project.path(edge.to))),
            Self::LostEdge { producer, .. } => {
                format!("used something that {} no longer provides", show(producer))
            }
            Self::UnknownEdges => "has unknown dependencies, so any change may reach it".to_owned(),
            Self::NoRecord => "has no deployment to compare with".to_owned(),
            Self::Behind { upstream, applied } => {
                format!(
                    "was last applied at {}, before a change to {}",
                    applied.short(),
                    show(project.path(*upstream))
                )
            }
        }
    }
}

fn verb(read: &Read, file: &RepoPath) -> &'static str {
    match read.kind {
        ReadKind::Absent | ReadKind::FoundDirectory => "looks for",
        ReadKind::Under(_) | ReadKind::Anything => "may read",
        ReadKind::Glob(_) => "has a glob that matches",
        ReadKind::Directory if read.at.file.directory() == read.path => "holds",
        ReadKind::Config if read.at.file == *file => "is defined by",
        ReadKind::Directory => "uses",
        _ => "reads",
    }
}
