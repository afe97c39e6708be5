//! Stacks that declare dependencies on one another.

use super::{Finding, Linter};
use crate::project::ProblemKind;
use crate::project::graph::Role;

pub fn check(linter: &Linter) -> Vec<Finding> {
    let project = linter.project;
    let members = linter.stacks.iter().filter_map(|&id| {
        let problem = project.problems[id].iter().find(|problem| problem.kind == ProblemKind::Cycle)?;
        let own = project.graph.upstream(id).filter(|edge| edge.role == Role::InCycle);
        let finding = Finding::new(project.path(id), problem.diagnostic.clone());
        Some(finding.allowed_at(own.map(|edge| edge.span.clone())))
    });
    members.collect()
}
