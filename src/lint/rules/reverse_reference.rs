//! An edge to a directory with a higher number.

use std::cmp::Ordering;

use super::{Finding, Linter, describe};
use crate::project::graph::{Role, numbering};

pub fn check(linter: &Linter) -> Vec<Finding> {
    let (project, pattern) = (linter.project, linter.settings.lint.number_pattern.as_ref());
    let reversed = linter.edges().filter(|edge| edge.role != Role::ClosesCycle).filter_map(|edge| {
        let (from, to) = (project.path(edge.from), project.path(edge.to));
        numbering::compare(from, to, pattern.map(|pattern| &pattern.0)).filter(|is| *is == Ordering::Less)?;
        let (lower, higher) = from.segments().zip(to.segments()).find(|(from, to)| from != to)?;
        let message = format!("{lower} {} {to}, which has a higher number", describe(edge));
        let help = format!("renumber so that {higher} comes first, or move what needs it into a later stack");
        Some(Finding::on_edge(project, edge, message, help))
    });
    reversed.collect()
}
