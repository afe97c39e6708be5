//! Adds the order that `after` asks for to the steps of an apply, and sorts them so that none waits for a later one.

use std::sync::Arc;

use super::{Pass, Scheduled};
use crate::change::Selection;
use crate::diagnostic::{ErrorKind, Result};
use crate::project::graph::{StackId, components, in_order};
use crate::settings::{AfterGroup, Settings};

/// Some steps that wait for some others, with no edge for each pair.
struct Barrier {
    waiting: Vec<usize>,
    awaited: Vec<usize>,
}

pub fn with_waits(
    steps: Vec<Scheduled>,
    selection: &Selection,
    settings: &Settings,
) -> Result<Vec<Scheduled>> {
    let mut barriers = between_stacks(&steps, selection);
    barriers.extend(around_removals(&steps, settings));
    if barriers.is_empty() && steps.iter().all(|step| step.after.iter().all(|before| *before < step.number)) {
        return Ok(steps);
    }
    // The steps come first, then one node for each barrier.
    let mut nodes: Vec<_> = steps.iter().map(|step| step.after.clone()).collect();
    for barrier in barriers {
        let node = nodes.len();
        barrier.waiting.iter().for_each(|step| nodes[*step].push(node));
        nodes.push(barrier.awaited);
    }
    open_cycles(&mut nodes, &steps);
    let order = in_order(&nodes).map_err(|node| {
        let stack = steps[node.min(steps.len() - 1)].step.path();
        ErrorKind::Pipeline
            .error(format!("the destroys and the applies around {stack} would wait for one another"))
            .help("remove the stacks that used an old state in one merge, and move that state in the next")
    })?;
    Ok(sorted(steps, &nodes, &order))
}

fn between_stacks(steps: &[Scheduled], selection: &Selection) -> Vec<Barrier> {
    let mut steps_of = vec![Vec::new(); selection.layers.len()];
    steps.iter().for_each(|step| step.stack.into_iter().for_each(|id| steps_of[id].push(step.number)));
    let all = |stacks: &[StackId]| stacks.iter().flat_map(|stack| &steps_of[*stack]).copied().collect();
    let waits = selection.waits.iter();
    waits.map(|wait| Barrier { waiting: all(&wait.waiting), awaited: all(&wait.awaited) }).collect()
}

/// A removed stack is in no wait of the selection, which knows only today's stacks.
fn around_removals(steps: &[Scheduled], settings: &Settings) -> Vec<Barrier> {
    let is_removal = |step: &usize| steps[*step].step.destroys();
    let has_removal = steps.last().is_some_and(|last| last.step.destroys());
    let paths = Vec::from_iter(steps.iter().filter(|_| has_removal).map(|it| it.step.path()));
    let mut barriers = Vec::new();
    for AfterGroup { waiting, awaited, .. } in settings.after_groups(&paths) {
        let (destroys, applies) = waiting.into_iter().partition(is_removal);
        barriers.push(Barrier {
            waiting: applies,
            awaited: awaited.iter().copied().filter(is_removal).collect(),
        });
        barriers.push(Barrier { waiting: destroys, awaited: awaited.to_vec() });
    }
    barriers.retain(|barrier| !barrier.waiting.is_empty() && !barrier.awaited.is_empty());
    barriers
}

/// A second pass or a destroy may itself have to follow a waiting stack, and is then not waited for.
/// Among first passes a cycle is an error, which has stopped the run before it gets here.
fn open_cycles(nodes: &mut [Vec<usize>], steps: &[Scheduled]) {
    let component = components(nodes);
    for (barrier, awaited) in nodes.iter_mut().enumerate().skip(steps.len()) {
        awaited
            .retain(|step| steps[*step].step.pass == Pass::First || component[*step] != component[barrier]);
    }
}

/// Keeps the old order as far as it can. A step moves behind the latest one that it waits for, and into its layer.
fn sorted(steps: Vec<Scheduled>, nodes: &[Vec<usize>], order: &[usize]) -> Vec<Scheduled> {
    let count = steps.len();
    // The latest step that each node follows, and how far behind that it comes.
    let mut places = Vec::from_iter((0..nodes.len()).map(|node| (if node < count { node } else { 0 }, 0)));
    let mut layers = Vec::from_iter((0..nodes.len()).map(|node| steps.get(node).map(|step| step.layer)));
    for (node, before) in
        order.iter().flat_map(|node| nodes[*node].iter().map(move |before| (*node, *before)))
    {
        places[node] = places[node].max((places[before].0, places[before].1 + 1));
        layers[node] = layers[node].max(layers[before]);
    }
    let (mut by_place, mut numbers) = (Vec::from_iter(0..count), vec![0; count]);
    by_place.sort_by_key(|step| places[*step]);
    by_place.iter().enumerate().for_each(|(number, step)| numbers[*step] = number);
    let renumbered = |steps: &[usize]| {
        let mut steps = Vec::from_iter(steps.iter().map(|step| numbers[*step]));
        steps.sort_unstable();
        steps
    };
    let groups =
        Vec::from_iter(nodes[count..].iter().map(|awaited| Arc::<[usize]>::from(renumbered(awaited))));
    let renumber = |step: Scheduled| {
        let barriers = nodes[step.number].iter().filter_map(|node| node.checked_sub(count));
        Scheduled {
            number: numbers[step.number],
            layer: layers[step.number].unwrap_or(step.layer),
            after: renumbered(&step.after),
            waits: barriers.map(|barrier| (barrier, groups[barrier].clone())).collect(),
            ..step
        }
    };
    let mut steps = Vec::from_iter(steps.into_iter().map(renumber));
    steps.sort_by_key(|step| step.number);
    steps
}
