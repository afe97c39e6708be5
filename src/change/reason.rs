//! Why a stack is selected.

use crate::diagnostic::Span;
use crate::path::RepoPath;
use crate::project::graph::{Edge, StackId};
use crate::repo::git::Commit;
use crate::stack::reads::Read;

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
