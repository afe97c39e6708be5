//! The `after` setting: order between two groups of stacks, with no edge for each pair.

use super::{Graph, StackId, components, in_order};
use crate::diagnostic::Span;

/// One `after` ordering: every waiting stack is applied after every awaited one. It selects nothing.
#[derive(Clone)]
pub struct Wait {
    /// Sorted, and none of them is awaited.
    pub waiting: Vec<StackId>,
    pub awaited: Vec<StackId>,
    pub span: Span,
}

impl Wait {
    /// The same ordering among only the chosen stacks. `None` if either side is then empty.
    pub fn among(&self, chosen: impl Fn(StackId) -> bool) -> Option<Self> {
        let [waiting, awaited]: [Vec<_>; 2] = [&self.waiting, &self.awaited]
            .map(|stacks| stacks.iter().copied().filter(|stack| chosen(*stack)).collect());
        (!waiting.is_empty() && !awaited.is_empty()).then(|| Self {
            waiting,
            awaited,
            span: self.span.clone(),
        })
    }

    pub fn holds_back(&self, stack: StackId) -> bool {
        self.waiting.binary_search(&stack).is_ok()
    }
}

impl Graph {
    /// What each node comes after. The stacks come first, then one node for each wait.
    pub(super) fn with_waits(&self, waits: &[Wait]) -> Vec<Vec<usize>> {
        let mut nodes = self.waits_for.clone();
        for wait in waits {
            let barrier = nodes.len();
            wait.waiting.iter().for_each(|stack| nodes[*stack].push(barrier));
            nodes.push(wait.awaited.clone());
        }
        nodes
    }

    /// A wait that closes a cycle, and the stacks around that cycle, each before the one that it comes after.
    pub fn cycle_through<'w>(&self, waits: &'w [Wait]) -> Option<(&'w Wait, Vec<StackId>)> {
        waits.first()?;
        let (count, nodes) = (self.order.len(), self.with_waits(waits));
        in_order(&nodes).err()?;
        let component = components(&nodes);
        let next =
            |node: usize| nodes[node].iter().copied().find(|before| component[*before] == component[node]);
        // Following the edges inside a component runs into a cycle.
        let (mut route, mut place) = (Vec::new(), vec![None; nodes.len()]);
        let mut node = (0..nodes.len()).find(|node| next(*node).is_some())?;
        while place[node].is_none() {
            place[node] = Some(route.len());
            route.push(node);
            node = next(node)?;
        }
        let (stacks, barriers): (Vec<_>, Vec<_>) =
            route[place[node]?..].iter().partition(|node| **node < count);
        Some((&waits[barriers.first()? - count], stacks))
    }
}
