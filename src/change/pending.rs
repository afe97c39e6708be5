//! What a merge will run besides its own change: the stacks that are already pending on its target.

use serde::{Deserialize, Serialize};

use super::{Reason, Request, Spread, Standing, Standings};
use crate::path::RepoPath;
use crate::project::graph::{Role, StackId, reachable};
use crate::repo::git::Commit;

/// A stack that is not up to date on a merge request's target branch.
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingStack {
    pub path: RepoPath,
    pub standing: Standing,
    /// The first commit that it lacks.
    pub lacks: Option<Commit>,
    pub relation: Relation,
}

/// What a pending stack has to do with the change, the closest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Relation {
    /// A stack of the change depends on it.
    Upstream,
    /// `after` makes a stack of the change wait for it.
    Awaited,
    /// The change selects it too.
    Shared,
    Apart,
}

/// Lists the pending stacks, and selects those that are upstream of the change, so that its preview is true.
pub fn add_to(spread: &mut Spread, request: &Request, standings: &Standings) -> Vec<PendingStack> {
    let project = request.project;
    let is_pending = |stack: StackId| {
        standings.get(project.path(stack)).is_some_and(|it| it.standing != Standing::Current)
    };
    let left_out = request.filter.left_out(project);
    let changed = Vec::from_iter(
        project.ids().filter(|stack| spread.get(*stack).is_some() && left_out[*stack].is_none()),
    );
    let ordering =
        |stack| project.graph.upstream(stack).filter(|edge| edge.role == Role::Orders).map(|edge| edge.to);
    let upstream = reachable(&changed, ordering);

    // The stacks come first, then one node for each `after` group.
    let (count, runs) =
        (project.stacks.len(), |stack: &StackId| spread.get(*stack).is_some() || is_pending(*stack));
    let mut waits_for = Vec::from_iter(project.ids().map(|stack| Vec::from_iter(ordering(stack))));
    for (wait, node) in project.waits.iter().zip(count..) {
        wait.waiting.iter().filter(|stack| runs(stack)).for_each(|stack| waits_for[*stack].push(node));
        waits_for.push(wait.awaited.iter().copied().filter(runs).collect());
    }
    let awaited = reachable(&changed, |node| waits_for[node].iter().copied());

    let pending = standings.iter().filter(|(_, it)| it.standing != Standing::Current);
    // A stack that was never applied and that this change removes has nothing left to run.
    let pending = pending.filter(|(path, it)| it.standing != Standing::New || project.id(path).is_some());
    let mut listed = Vec::from_iter(pending.map(|(path, it)| {
        let relation = match project.id(path) {
            Some(stack) if changed.binary_search(&stack).is_ok() => Relation::Shared,
            Some(stack) if upstream.contains(&stack) => Relation::Upstream,
            Some(stack) if awaited.contains(&stack) => Relation::Awaited,
            _ => Relation::Apart,
        };
        PendingStack { path: path.clone(), standing: it.standing, lacks: it.lacks.clone(), relation }
    }));
    listed.sort_by_key(|pending| pending.relation);
    let planned = listed.iter().filter(|pending| pending.relation == Relation::Upstream);
    planned
        .filter_map(|pending| project.id(&pending.path))
        .for_each(|stack| spread.add_alone(stack, Reason::Pending));
    listed
}
