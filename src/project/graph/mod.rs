//! Stacks as numbers and edges between them: cycles, order and layers. Every walk is iterative.

mod cycles;
pub mod numbering;
mod waits;
mod walks;

use std::collections::VecDeque;
use std::rc::Rc;

use serde::Serialize;
pub use waits::Wait;
pub use walks::{components, in_order, reachable};

use crate::diagnostic::Span;

/// A stack's place in the project's sorted list.
pub type StackId = usize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EdgeKind {
    /// A `dependency` or `dependencies` block, or the `depends_on` setting.
    Dependency,
    /// A `dependency` block in a configuration that the stack reads.
    #[serde(rename = "dependency")]
    Borrowed,
    /// An item of `depends_on` with `second_pass`. It stands for a hidden read that only a run can see.
    #[serde(rename = "dependency")]
    SecondPass,
    State,
    Parameter,
}

/// What an edge means for the order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The upstream stack runs first.
    Orders,
    /// Terragrunt does not know of it and it would close a cycle, so its reader runs again afterwards.
    ClosesCycle,
    /// Part of a cycle of declared edges, which is an error.
    InCycle,
}

/// A dependency of the stack `from` on the stack `to`.
#[derive(Clone)]
pub struct Edge {
    pub from: StackId,
    /// The upstream stack.
    pub to: StackId,
    pub kind: EdgeKind,
    pub role: Role,
    pub span: Span,
    /// For a state or parameter read, its index in the reader's `hidden_reads`.
    pub read: Option<usize>,
}

impl Edge {
    pub fn is_hidden(&self) -> bool {
        matches!(self.kind, EdgeKind::State | EdgeKind::Parameter | EdgeKind::SecondPass)
    }
}

pub struct Graph {
    edges: Vec<Edge>,
    outgoing: Vec<Vec<usize>>,
    incoming: Vec<Vec<usize>>,
    /// Each declared cycle's members.
    pub cycles: Vec<Vec<StackId>>,
    /// What each stack must run after. It has no cycle, and order still passes through a declared one.
    waits_for: Vec<Vec<StackId>>,
    /// Upstream stacks first.
    order: Vec<StackId>,
    /// Each stack's place in that order.
    ranks: Vec<usize>,
}

impl Graph {
    /// Edges other than dependencies are added in the order given, unless they would close a cycle.
    pub fn new(count: usize, mut edges: Vec<Edge>) -> Self {
        let cycles = cycles::assign_roles(count, &mut edges);
        let (mut outgoing, mut incoming) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let mut leader: Vec<StackId> = (0..count).collect();
        let mut waits_for = vec![Vec::new(); count];
        for cycle in &cycles {
            for member in cycle.iter().skip(1) {
                leader[*member] = cycle[0];
                waits_for[*member].push(cycle[0]);
            }
        }
        for (index, edge) in edges.iter().enumerate() {
            outgoing[edge.from].push(index);
            incoming[edge.to].push(index);
            if edge.role == Role::Orders && leader[edge.from] != leader[edge.to] {
                waits_for[leader[edge.from]].push(edge.to);
            }
        }
        waits_for.iter_mut().for_each(sort_unique);
        // Each declared cycle stands behind its leader, so no cycle is left.
        let order = in_order(&waits_for).unwrap_or_default();
        let mut ranks = vec![0; count];
        order.iter().enumerate().for_each(|(rank, stack)| ranks[*stack] = rank);
        Self { edges, outgoing, incoming, cycles, waits_for, order, ranks }
    }

    /// A stack's position in the dependency order, upstream stacks first.
    pub fn rank(&self, stack: StackId) -> usize {
        self.ranks[stack]
    }

    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// The edges from a stack to those it uses.
    pub fn upstream(&self, stack: StackId) -> impl Iterator<Item = &Edge> {
        self.outgoing[stack].iter().map(|index| &self.edges[*index])
    }

    /// The edges to a stack from those that use it.
    pub fn downstream(&self, stack: StackId) -> impl Iterator<Item = &Edge> {
        self.incoming[stack].iter().map(|index| &self.edges[*index])
    }

    /// Each stack's layer: one more than that of the deepest chosen stack that it comes after.
    /// Waits that close a cycle are an error, and are left out here.
    pub fn layers(&self, chosen: impl Fn(StackId) -> bool, waits: &[Wait]) -> Vec<usize> {
        let count = self.order.len();
        let with_waits = (!waits.is_empty()).then(|| self.with_waits(waits)).map(|all| (in_order(&all), all));
        let (order, waits_for) = match &with_waits {
            Some((Ok(order), all)) => (order, all),
            _ => (&self.order, &self.waits_for),
        };
        let mut layers = vec![0; order.len()];
        for &node in order {
            let after = waits_for[node]
                .iter()
                .map(|&before| layers[before] + usize::from(before < count && chosen(before)));
            layers[node] = after.max().unwrap_or(0);
        }
        layers.truncate(count);
        layers
    }

    /// For each stack, the chosen stacks upstream of it with no other chosen one between.
    pub fn nearest(&self, chosen: impl Fn(StackId) -> bool) -> Vec<Rc<[StackId]>> {
        let mut nearest: Vec<Rc<[StackId]>> = vec![Rc::default(); self.order.len()];
        for &stack in &self.order {
            nearest[stack] = match self.waits_for[stack].as_slice() {
                [only] if !chosen(*only) => nearest[*only].clone(),
                several => {
                    let through =
                        |upstream| if chosen(upstream) { vec![upstream] } else { nearest[upstream].to_vec() };
                    let mut found: Vec<_> = several.iter().copied().flat_map(through).collect();
                    sort_unique(&mut found);
                    found.into()
                }
            };
        }
        nearest
    }

    /// The shortest route from one stack to another over edges that pass the test, with both ends.
    pub fn route(&self, from: StackId, to: StackId, usable: impl Fn(&Edge) -> bool) -> Option<Vec<StackId>> {
        let (mut came_from, mut pending) = (rustc_hash::FxHashMap::default(), VecDeque::from([from]));
        while let Some(stack) = pending.pop_front() {
            for edge in self.upstream(stack).filter(|edge| usable(edge)) {
                if edge.to == to {
                    let back =
                        std::iter::successors(Some(stack), |step| (*step != from).then(|| came_from[step]));
                    let mut route: Vec<_> = [to].into_iter().chain(back).collect();
                    route.reverse();
                    return Some(route);
                }
                came_from.entry(edge.to).or_insert_with(|| {
                    pending.push_back(edge.to);
                    stack
                });
            }
        }
        None
    }
}

pub fn sort_unique<T: Ord>(items: &mut Vec<T>) {
    items.sort_unstable();
    items.dedup();
}
