//! A state read that could be a `dependency`.

use super::{Finding, Linter};
use crate::project::Owner;
use crate::project::graph::{EdgeKind, Role};

pub fn check(linter: &Linter) -> Vec<Finding> {
    let project = linter.project;
    let reads = linter.edges().filter(|edge| edge.kind == EdgeKind::State && edge.role != Role::ClosesCycle);
    let replaceable = reads.filter_map(|edge| {
        let (stack, producer, read) = (&project.stacks[edge.from], project.path(edge.to), edge.read?);
        if matches!(project.owners[edge.from][read], Owner::Ambiguous(_)) {
            return None;
        }
        let mut blocks = stack.dependencies.iter().filter(|block| !block.borrowed && !block.label.is_empty());
        let help = match blocks.find(|block| block.target == *producer) {
            Some(block) => format!("pass its outputs as inputs, from `dependency.{}.outputs`", block.label),
            None => format!(
                "pass its outputs as inputs, with this in {}:\ndependency {:?} {{\n  config_path = {:?}\n}}",
                stack.config,
                stack.code.hidden_reads[read].label,
                stack.path.route_to(producer)
            ),
        };
        let message = format!("this read of the state of {producer} could be a `dependency`");
        Some(Finding::on_edge(project, edge, message, help))
    });
    replaceable.collect()
}
