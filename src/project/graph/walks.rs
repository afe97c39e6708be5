//! Walks over a graph whose nodes are numbers, each with the list of nodes that it waits for.

use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashSet;

pub(super) type Numbered = DiGraph<(), (), usize>;

pub(super) fn numbered(count: usize, edges: impl Iterator<Item = (usize, usize)>) -> Numbered {
    let mut graph = Numbered::with_capacity(count, edges.size_hint().0);
    (0..count).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(edges);
    graph
}

fn edges_of(waits_for: &[Vec<usize>]) -> impl Iterator<Item = (usize, usize)> {
    waits_for.iter().enumerate().flat_map(|(node, earlier)| earlier.iter().map(move |before| (*before, node)))
}

/// Every node, after those that it waits for. The error is a node that lies on a cycle.
pub fn in_order(waits_for: &[Vec<usize>]) -> Result<Vec<usize>, usize> {
    let order = toposort(&numbered(waits_for.len(), edges_of(waits_for)), None);
    Ok(order.map_err(|cycle| cycle.node_id().index())?.into_iter().map(NodeIndex::index).collect())
}

/// For each node, the number of its strongly connected component. Two nodes with one number lie on a cycle.
pub fn components(waits_for: &[Vec<usize>]) -> Vec<usize> {
    components_of(&numbered(waits_for.len(), edges_of(waits_for)))
}

pub(super) fn components_of(graph: &Numbered) -> Vec<usize> {
    let mut numbers = vec![0; graph.node_count()];
    for (number, members) in kosaraju_scc(graph).into_iter().enumerate() {
        members.into_iter().for_each(|member| numbers[member.index()] = number);
    }
    numbers
}

/// Everything that can be reached from `starts` in one step or more. Unlike petgraph's walks, it costs only
/// what it visits, and its caller chooses the edges.
pub fn reachable<I: IntoIterator<Item = usize>>(
    starts: &[usize],
    next: impl Fn(usize) -> I,
) -> FxHashSet<usize> {
    let (mut reached, mut pending) = (FxHashSet::default(), starts.to_vec());
    while let Some(node) = pending.pop() {
        pending.extend(next(node).into_iter().filter(|next| reached.insert(*next)));
    }
    reached
}
