//! Finds declared cycles, and the hidden edges that would close one.

use petgraph::algo::{DfsSpace, has_path_connecting};

use super::walks::{components_of, numbered};
use super::{Edge, EdgeKind, Role, StackId};

/// Sets each edge's role, and gives the members of each declared cycle.
pub fn assign_roles(count: usize, edges: &mut [Edge]) -> Vec<Vec<StackId>> {
    // An edge between two components is in no cycle, so nearly all edges need no search.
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
    let (mut accepted, mut cycles) = (numbered(count, [].into_iter()), vec![Vec::new(); count]);
    let mut search = DfsSpace::new(&accepted);
    for edge in tangled {
        let (from, to) = (edge.from.into(), edge.to.into());
        if edge.kind != EdgeKind::Dependency && has_path_connecting(&accepted, to, from, Some(&mut search)) {
            edge.role = Role::ClosesCycle;
            continue;
        }
        if declared[edge.from] == declared[edge.to] {
            edge.role = Role::InCycle;
            cycles[declared[edge.from]].push(edge.from);
        }
        accepted.add_edge(from, to, ());
    }
    cycles.retain(|members| !members.is_empty());
    cycles.iter_mut().for_each(super::sort_unique);
    cycles.sort();
    cycles
}

/// The number of each stack's strongly connected component.
fn components<'a>(count: usize, edges: impl Iterator<Item = &'a Edge>) -> Vec<usize> {
    components_of(&numbered(count, edges.map(|edge| (edge.from, edge.to))))
}
