//! Finds declared cycles, and the hidden edges that would close one.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashSet;

use super::{Edge, EdgeKind, Role, StackId};

/// Sets each edge's role, and gives the members of each declared cycle.
pub fn assign_roles(count: usize, edges: &mut [Edge]) -> Vec<Vec<StackId>> {
    // An edge between two components is in no cycle, which spares nearly all edges any search.
    let tangle = components(count, edges.iter());
    let mut tangled: Vec<_> = edges.iter_mut().filter(|edge| tangle[edge.from] == tangle[edge.to]).collect();
    if tangled.is_empty() {
        return Vec::new();
    }
    tangled.sort_by_key(|edge| edge.kind != EdgeKind::Dependency);
    let declared = components(
        count,
        tangled.iter().map(|edge| &**edge).filter(|edge| edge.kind == EdgeKind::Dependency),
    );
    let (mut accepted, mut cycles) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for edge in tangled {
        if edge.kind != EdgeKind::Dependency && leads_to(&accepted, edge.to, edge.from) {
            edge.role = Role::ClosesCycle;
            continue;
        }
        if declared[edge.from] == declared[edge.to] {
            edge.role = Role::InCycle;
            cycles[declared[edge.from]].push(edge.from);
        }
        accepted[edge.from].push(edge.to);
    }
    cycles.retain(|members| !members.is_empty());
    cycles.iter_mut().for_each(super::sort_unique);
    cycles.sort();
    cycles
}

/// The number of each stack's strongly connected component.
fn components<'a>(count: usize, edges: impl Iterator<Item = &'a Edge>) -> Vec<usize> {
    let mut graph = DiGraph::<(), (), usize>::with_capacity(count, 0);
    (0..count).for_each(|_| _ = graph.add_node(()));
    edges.for_each(|edge| _ = graph.add_edge(NodeIndex::new(edge.from), NodeIndex::new(edge.to), ()));
    let mut numbers = vec![0; count];
    for (number, members) in kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|member| numbers[member.index()] = number);
    }
    numbers
}

fn leads_to(edges: &[Vec<StackId>], from: StackId, to: StackId) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![from]);
    while let Some(stack) = pending.pop() {
        if stack == to {
            return true;
        }
        pending.extend(edges[stack].iter().filter(|next| seen.insert(**next)));
    }
    false
}
