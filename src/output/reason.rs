//! Why a stack is selected, in words.

use crate::change::{Cause, Link, PassedOver, Usage};
use crate::path::RepoPath;

/// Completes "the stack ...". Paths are written by `show`.
pub fn describe(cause: &Cause, show: &dyn Fn(&RepoPath) -> String) -> String {
    match cause {
        Cause::Everything => "is selected with every other stack".to_owned(),
        Cause::Changed(file, usage) => format!("{} {}", usage_verb(*usage), show(file)),
        Cause::Setting(file, key) => format!("is selected by `{key}` for {}", show(file)),
        Cause::Differs(what) => format!("differs in {what}"),
        Cause::JobVariable(name) => format!("differs in the job variable {name}"),
        Cause::Upstream(stack, link) => format!("{} {}", verb(*link), show(stack)),
        Cause::LostEdge(stack) => format!("used something that {} no longer provides", show(stack)),
        Cause::UnknownEdges => "has unknown dependencies, so any change may reach it".to_owned(),
        Cause::NoRecord => "has no deployment to compare with".to_owned(),
        Cause::Behind(stack, applied) => {
            format!("was last applied at {}, before a change to {}", applied.short(), show(stack))
        }
        Cause::AppliedSince(stack, commit) => {
            format!("has not been applied since {} was, at {}", show(stack), commit.short())
        }
        Cause::Failed(commit) => format!("has a job that failed at {}", commit.short()),
        Cause::Running(commit) => format!("has a job that is still running at {}", commit.short()),
        Cause::AppliedElsewhere(commit) => {
            format!("was last applied at {}, from another branch or history", commit.short())
        }
        Cause::Pending => "is pending, and this change depends on it".to_owned(),
        Cause::Removed => "is removed".to_owned(),
    }
}

/// Stands between the names of an edge's two stacks.
pub fn verb(link: Link) -> &'static str {
    match link {
        Link::Dependency => "depends on",
        Link::State => "reads the state of",
        Link::Parameter => "reads a parameter of",
        Link::Back => "reads back from",
        Link::StateBack => "reads back the state of",
        Link::ParameterBack => "reads back a parameter of",
    }
}

/// A [phrase](super::phrase) that completes "the stack ...".
pub fn passed_over(stack: &PassedOver) -> String {
    let what =
        if stack.is_removed { "is removed, but is not destroyed" } else { "is changed, but gets no job" };
    match &stack.excluded_at {
        Some(place) => format!("{what}: Terragrunt excludes it at {}", super::phrase::quoted(place)),
        None => format!("{what}: the `exclude` setting matches it"),
    }
}

fn usage_verb(usage: Usage) -> &'static str {
    match usage {
        Usage::LooksFor => "looks for",
        Usage::MayRead => "may read",
        Usage::Matches => "has a glob that matches",
        Usage::Holds => "holds",
        Usage::IsDefinedBy => "is defined by",
        Usage::Uses => "uses",
        Usage::Reads => "reads",
    }
}
