//! Reasons, in words.

use crate::change::Reason;
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::{Edge, EdgeKind, Role};
use crate::stack::reads::{Read, ReadKind};

/// Completes "the stack ...". Paths are written by `show`.
pub fn describe(reason: &Reason, project: &Project, show: &dyn Fn(&RepoPath) -> String) -> String {
    match reason {
        Reason::Everything => "is selected with every other stack".to_owned(),
        Reason::Changed { file, read } => format!("{} {}", verb(read, file), show(file)),
        Reason::Setting { file, key } => format!("is selected by `{key}` for {}", show(file)),
        Reason::Upstream(edge) => format!("{} {}", edge_verb(edge), show(project.path(edge.to))),
        Reason::LostEdge { producer, .. } => {
            format!("used something that {} no longer provides", show(producer))
        }
        Reason::UnknownEdges => "has unknown dependencies, so any change may reach it".to_owned(),
        Reason::NoRecord => "has no deployment to compare with".to_owned(),
        Reason::Behind { upstream, applied } => {
            format!(
                "was last applied at {}, before a change to {}",
                applied.short(),
                show(project.path(*upstream))
            )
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

pub fn edge_verb(edge: &Edge) -> &'static str {
    match (edge.kind, edge.role) {
        (EdgeKind::State, Role::ClosesCycle) => "reads back the state of",
        (EdgeKind::Parameter, Role::ClosesCycle) => "reads back a parameter of",
        (EdgeKind::State, _) => "reads the state of",
        (EdgeKind::Parameter, _) => "reads a parameter of",
        _ => "depends on",
    }
}

/// A path without the directory that all stacks share, if it is inside that.
pub fn shorten(path: &RepoPath, shared_parent: &RepoPath) -> String {
    match path.below(shared_parent) {
        Some(rest) if !rest.is_empty() => rest.to_owned(),
        _ => path.to_string(),
    }
}
