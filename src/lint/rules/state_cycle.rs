//! A read that Terragrunt does not order, from a stack that its producer waits for.

use super::{Finding, Linter, is_certain};
use crate::project::graph::{EdgeKind, Role};

/// The most steps of a route that are shown. A longer route is shown by its two ends.
const STEPS_SHOWN: usize = 10;

pub fn check(linter: &Linter) -> Vec<Finding> {
    let project = linter.project;
    // A `second_pass` item in the settings says that the cycle is known and accepted.
    let closing =
        linter.edges().filter(|edge| edge.role == Role::ClosesCycle && edge.kind != EdgeKind::SecondPass);
    let closing = closing.map(|edge| {
        let back = project.graph.route(edge.to, edge.from, |step| step.role != Role::ClosesCycle);
        let route = [edge.from].into_iter().chain(back.unwrap_or_default());
        let mut route: Vec<_> = route.map(|stack| project.path(stack).to_string()).collect();
        if route.len() > STEPS_SHOWN {
            route.splice(STEPS_SHOWN - 2..route.len() - 1, ["...".to_owned()]);
        }
        let what = match edge.kind {
            EdgeKind::State => "the state",
            EdgeKind::Parameter => "a parameter",
            EdgeKind::Dependency | EdgeKind::Borrowed | EdgeKind::SecondPass => "the outputs",
        };
        let message =
            format!("reading {what} of {} closes a cycle\n{}", project.path(edge.to), route.join("\n  -> "));
        let read = edge.read.map(|read| &project.stacks[edge.from].code.hidden_reads[read]);
        let mut help = "move what needs this read into a stack of its own, after both; \
                        until then an apply runs this stack a second time".to_owned();
        if read.is_some_and(|read| !is_certain(project, read, edge.to)) {
            help += "\nonly the key is known to match: if this reads another bucket, give the bucket a known value";
        }
        Finding::on_edge(project, edge, message, help)
    });
    closing.collect()
}
