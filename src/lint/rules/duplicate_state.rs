//! Stacks that keep their state at one address.

use crate::lint::{Finding, Linter};
use crate::project::ProblemKind;

pub fn check(linter: &Linter) -> Vec<Finding> {
    let project = linter.project;
    let sharing = linter.stacks.iter().filter_map(|&id| {
        let problem = project.problems[id].iter().find(|problem| problem.kind == ProblemKind::SharedState)?;
        Some(Finding::new(project.path(id), problem.diagnostic.clone()))
    });
    sharing.collect()
}
