//! Carries a change from the stacks that read it to their dependents.

use std::collections::VecDeque;

use super::Reason;
use crate::project::Project;
use crate::project::graph::{Edge, Role, StackId, reachable};
use crate::settings::Dependents;

/// A stack that is selected on its own account.
pub struct Seed {
    pub stack: StackId,
    pub reasons: Vec<Reason>,
    /// It only has to catch up with a read that closes a cycle.
    pub settles: bool,
}

impl Seed {
    pub fn new(stack: StackId, reasons: Vec<Reason>) -> Self {
        Self { stack, reasons, settles: false }
    }

    /// The stacks whose edges are unknown, which any change or removal may reach.
    pub fn doubtful(project: &Project) -> impl Iterator<Item = Self> {
        let doubtful = project.ids().filter(|id| project.has_unknown_edges(*id));
        doubtful.map(|id| Self::new(id, vec![Reason::UnknownEdges]))
    }
}

/// The affected stacks, whether or not they get jobs.
pub struct Spread {
    /// Empty for a stack that is not affected. Following each first reason upstream ends at a seed.
    pub reasons: Vec<Vec<Reason>>,
    pub in_first_pass: Vec<bool>,
    /// For a stack in the second pass: how many cycle-closing reads lie between it and the first pass.
    pub second_pass: Vec<Option<usize>>,
}

impl Spread {
    pub fn spread(project: &Project, mut seeds: Vec<Seed>, dependents: Dependents) -> Self {
        let count = project.stacks.len();
        let mut spread = Self {
            reasons: vec![Vec::new(); count],
            in_first_pass: vec![false; count],
            second_pass: vec![None; count],
        };
        if seeds.iter().any(|seed| !matches!(seed.reasons[..], [Reason::UnknownEdges])) {
            seeds.extend(Seed::doubtful(project));
        }
        let (mut pending, mut settling) = (VecDeque::new(), Vec::new());
        for seed in seeds {
            spread.reasons[seed.stack].extend(seed.reasons);
            if seed.settles {
                settling.push(seed.stack);
            } else if !std::mem::replace(&mut spread.in_first_pass[seed.stack], true) {
                pending.push_back((seed.stack, true));
            }
        }
        let mut closing = Vec::new();
        while let Some((stack, is_seed)) = pending.pop_front() {
            let selects = dependents == Dependents::All || dependents == Dependents::Direct && is_seed;
            for edge in project.graph.downstream(stack) {
                if edge.role == Role::ClosesCycle {
                    closing.push((edge, selects));
                } else if selects {
                    spread.explain(edge);
                    if !std::mem::replace(&mut spread.in_first_pass[edge.from], true) {
                        pending.push_back((edge.from, false));
                    }
                }
            }
        }
        // A reader that runs anyway must see its producer's result, whatever dependents are selected.
        let closing =
            closing.into_iter().filter(|(edge, selects)| *selects || spread.in_first_pass[edge.from]);
        let closing =
            closing.map(|(edge, _)| edge).chain(settling.iter().flat_map(|stack| {
                project.graph.upstream(*stack).filter(|edge| edge.role == Role::ClosesCycle)
            }));
        spread.settle(project, closing.collect(), dependents);
        settling.iter().for_each(|stack| _ = spread.second_pass[*stack].get_or_insert(0));
        spread
    }

    /// The second pass. There is no third, so a stack joins it once.
    fn settle<'p>(&mut self, project: &'p Project, mut closing: Vec<&'p Edge>, dependents: Dependents) {
        let (mut passed_on, mut producers) = (vec![None; self.reasons.len()], Vec::new());
        for wave in 0.. {
            if closing.is_empty() {
                return;
            }
            // A stack runs in the last wave that reaches it, unless a reader is waiting for its result.
            producers.extend(closing.iter().map(|edge| edge.to));
            let mut awaited = reachable(&producers, |stack| {
                project
                    .graph
                    .upstream(stack)
                    .filter(|edge| edge.role != Role::ClosesCycle)
                    .map(|edge| edge.to)
            });
            awaited.extend(&producers);
            let mut pending = Vec::new();
            for edge in std::mem::take(&mut closing) {
                if self.is_affected(edge.to) {
                    self.explain(edge);
                }
                let code = &project.stacks[edge.from].code;
                let joins = *self.second_pass[edge.from].get_or_insert(wave) == wave;
                if joins && edge.read.is_none_or(|read| code.passes_on(&code.hidden_reads[read])) {
                    pending.push(edge.from);
                }
            }
            while let Some(stack) = pending.pop() {
                let earlier = passed_on[stack].replace(wave);
                if earlier == Some(wave) {
                    continue;
                }
                for edge in project.graph.downstream(stack) {
                    if dependents != Dependents::All && !self.is_affected(edge.from) {
                        continue;
                    }
                    if edge.role == Role::ClosesCycle {
                        closing.extend(earlier.is_none().then_some(edge));
                    } else {
                        if earlier.is_none() {
                            self.explain(edge);
                        }
                        let joined = &mut self.second_pass[edge.from];
                        *joined = joined.filter(|_| awaited.contains(&edge.from)).or(Some(wave));
                        pending.push(edge.from);
                    }
                }
            }
        }
    }

    fn explain(&mut self, edge: &Edge) {
        let reasons = &mut self.reasons[edge.from];
        // One upstream stack's edges come together, so the last few are all that can repeat.
        let repeats = reasons
            .iter()
            .rev()
            .take(8)
            .any(|known| matches!(known, Reason::Upstream(other) if other.to == edge.to));
        if !repeats && !matches!(reasons.first(), Some(Reason::Everything)) {
            reasons.push(Reason::Upstream(edge.clone()));
        }
    }

    pub fn is_affected(&self, stack: StackId) -> bool {
        !self.reasons[stack].is_empty()
    }
}
