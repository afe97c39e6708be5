//! Adds the order that `after` asks for to the steps of an apply.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::steps::{Pass, Step};
use crate::change::Selection;
use crate::project::graph::StackId;
use crate::settings::Settings;

/// Some steps that wait for some others, with no edge for each pair.
struct Barrier {
    waiting: Vec<usize>,
    awaited: Vec<usize>,
}

/// Gives the steps in an order that keeps the waits, each with the groups of earlier steps that it waits for.
pub fn keep_waits(steps: Vec<Step>, selection: &Selection, settings: &Settings) -> Vec<Step> {
    let mut barriers = between_stacks(&steps, selection);
    barriers.extend(around_removals(&steps, settings));
    if barriers.is_empty() {
        return steps;
    }
    // The steps come first, then one node for each barrier.
    let mut nodes: Vec<_> = steps.iter().map(|step| step.after.clone()).collect();
    for barrier in barriers {
        let node = nodes.len();
        barrier.waiting.iter().for_each(|step| nodes[*step].push(node));
        nodes.push(barrier.awaited);
    }
    open_cycles(&mut nodes, &steps);
    reorder(steps, &nodes)
}

fn between_stacks(steps: &[Step], selection: &Selection) -> Vec<Barrier> {
    let mut steps_of = vec![Vec::new(); selection.layers.len()];
    steps.iter().for_each(|step| step.id.into_iter().for_each(|id| steps_of[id].push(step.number)));
    let all = |stacks: &[StackId]| stacks.iter().flat_map(|stack| &steps_of[*stack]).copied().collect();
    let waits = selection.waits.iter();
    waits.map(|wait| Barrier { waiting: all(&wait.waiting), awaited: all(&wait.awaited) }).collect()
}

/// A removed stack is in no wait of the selection, which knows only today's stacks.
fn around_removals(steps: &[Step], settings: &Settings) -> Vec<Barrier> {
    let mut barriers = Vec::new();
    let has_removal = steps.last().is_some_and(|step| step.pass == Pass::Removal);
    for rule in settings.stacks.iter().filter(|rule| has_removal && !rule.after.is_empty()) {
        let (awaited, mut waiting): (Vec<_>, Vec<_>) =
            (0..steps.len()).partition(|step| settings.covers(&rule.after, &steps[*step].stack));
        waiting.retain(|step| settings.covers(&rule.stacks, &steps[*step].stack));
        let is_removal = |step: &usize| steps[*step].pass == Pass::Removal;
        let (destroys, applies) = waiting.into_iter().partition(is_removal);
        barriers.push(Barrier {
            waiting: applies,
            awaited: awaited.iter().copied().filter(is_removal).collect(),
        });
        barriers.push(Barrier { waiting: destroys, awaited });
    }
    barriers.retain(|barrier| !barrier.waiting.is_empty() && !barrier.awaited.is_empty());
    barriers
}

/// A second pass or a destroy may itself have to follow a waiting stack, and is then not waited for.
/// Among first passes a cycle is an error, which has stopped the run before it gets here.
fn open_cycles(nodes: &mut [Vec<usize>], steps: &[Step]) {
    let edges =
        nodes.iter().enumerate().flat_map(|(node, before)| before.iter().map(move |other| (node, *other)));
    let mut component = Vec::from_iter(0..nodes.len());
    for members in kosaraju_scc(&DiGraph::<(), (), usize>::from_edges(edges)) {
        members.iter().for_each(|member| component[member.index()] = members[0].index());
    }
    for (barrier, awaited) in nodes.iter_mut().enumerate().skip(steps.len()) {
        awaited.retain(|step| steps[*step].pass == Pass::First || component[*step] != component[barrier]);
    }
}

/// Keeps the old order as far as it can. A step moves to the stage of the latest one that it waits for.
fn reorder(steps: Vec<Step>, nodes: &[Vec<usize>]) -> Vec<Step> {
    let count = steps.len();
    let mut followers = vec![Vec::new(); nodes.len()];
    nodes
        .iter()
        .enumerate()
        .for_each(|(node, before)| before.iter().for_each(|other| followers[*other].push(node)));
    let mut unmet: Vec<_> = nodes.iter().map(Vec::len).collect();
    // A barrier that is ready goes before any step.
    let priority = |node: usize| (node >= count, Reverse(node));
    let mut ready: BinaryHeap<_> = (0..nodes.len()).filter(|node| unmet[*node] == 0).map(priority).collect();
    let mut stages: Vec<_> = (0..nodes.len()).map(|node| steps.get(node).map(|step| step.stage)).collect();
    let (mut numbers, mut next) = (vec![0; count], 0);
    while let Some((_, Reverse(node))) = ready.pop() {
        if node < count {
            numbers[node] = next;
            next += 1;
        }
        for &follower in &followers[node] {
            stages[follower] = stages[follower].max(stages[node]);
            unmet[follower] -= 1;
            ready.extend((unmet[follower] == 0).then(|| priority(follower)));
        }
    }
    let group = |awaited: &Vec<usize>| {
        let mut group: Vec<_> = awaited.iter().map(|step| numbers[*step]).collect();
        group.sort_unstable();
        std::rc::Rc::<[usize]>::from(group)
    };
    let groups: Vec<_> = nodes[count..].iter().map(group).collect();
    let renumber = |step: Step| Step {
        number: numbers[step.number],
        stage: stages[step.number].unwrap_or(step.stage),
        after: step.after.iter().map(|before| numbers[*before]).collect(),
        waits: (nodes[step.number].iter())
            .filter_map(|node| node.checked_sub(count))
            .map(|barrier| (barrier, groups[barrier].clone()))
            .collect(),
        ..step
    };
    let mut steps: Vec<_> = steps.into_iter().map(renumber).collect();
    steps.sort_by_key(|step| step.number);
    steps
}
