//! Step 6: carries a change from the seeds to their dependents.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::outputs::OutputFlow;
use super::{Reason, Region, Request};
use crate::project::Project;
use crate::project::graph::{Edge, Role, StackId, reachable};
use crate::repo::git::Commit;
use crate::settings::Dependents;
use crate::stack::terraform::Outputs;

/// A stack that is selected for a reason of its own, and not only as a dependent.
#[derive(Clone)]
pub struct Seed {
    pub stack: StackId,
    pub reasons: Vec<Reason>,
    /// It runs only in the second pass, for a read that closes a cycle.
    pub settles: bool,
    /// The push changed it back to what is deployed.
    pub is_revert: bool,
    /// The outputs that its own change can affect.
    pub outputs: Outputs,
}

impl Seed {
    pub fn new(stack: StackId, reasons: Vec<Reason>) -> Self {
        Self { stack, reasons, settles: false, is_revert: false, outputs: Outputs::All }
    }

    /// The stacks whose edges are unknown, which any change or removal may reach.
    pub fn doubtful(project: &Project) -> impl Iterator<Item = Self> {
        let doubtful = project.ids().filter(|id| project.has_unknown_edges(*id));
        doubtful.map(|id| Self::new(id, vec![Reason::UnknownEdges]))
    }
}

/// The affected stacks, whether or not they get jobs.
#[derive(Default)]
pub struct Spread {
    affected: FxHashMap<StackId, Affected>,
    /// Only with `dependents: outputs`.
    flow: Option<OutputFlow>,
}

#[derive(Default)]
pub struct Affected {
    /// Following each first reason upstream ends at a seed.
    pub reasons: Vec<Reason>,
    pub in_first_pass: bool,
    /// For a stack in the second pass: how many cycle-closing reads lie between it and the first pass.
    pub second_pass: Option<usize>,
}

/// The edges of a region, by their upstream stack.
pub struct Downstream<'p>(FxHashMap<StackId, Vec<&'p Edge>>);

impl<'p> Downstream<'p> {
    fn new(project: &'p Project, region: &Region) -> Self {
        let edges: Vec<_> = match region {
            Region::Whole => project.graph.edges().iter().collect(),
            Region::Part(part) => {
                part.stacks.iter().flat_map(|stack| project.graph.upstream(*stack)).collect()
            }
        };
        let mut by_stack = FxHashMap::<_, Vec<_>>::default();
        edges.into_iter().for_each(|edge| by_stack.entry(edge.to).or_default().push(edge));
        Self(by_stack)
    }

    pub fn of(&self, stack: StackId) -> impl Iterator<Item = &'p Edge> {
        self.0.get(&stack).into_iter().flatten().copied()
    }
}

impl Spread {
    pub fn of(request: &Request, region: &Region, mut seeds: Vec<Seed>) -> Self {
        let (project, dependents) = (request.project, request.question.dependents);
        let (mut spread, downstream) = (Self::default(), Downstream::new(project, region));
        if region.is_whole() && seeds.iter().any(|seed| !matches!(seed.reasons[..], [Reason::UnknownEdges])) {
            seeds.extend(Seed::doubtful(project));
        }
        let flow = request.follows_outputs().then(|| OutputFlow::follow(project, &downstream, &seeds));
        let (mut pending, mut settling) = (VecDeque::new(), Vec::new());
        // A seed that only catches up with an upstream stack has no change of its own for `dependents: direct`.
        let is_own = |seed: &Seed| seed.reasons.iter().any(|reason| reason.upstream().is_none());
        seeds.sort_by_key(|seed| !is_own(seed));
        for seed in seeds {
            let is_own = is_own(&seed);
            spread.entry(seed.stack).reasons.extend(seed.reasons);
            if seed.settles {
                settling.push(seed.stack);
            } else if spread.joins_first_pass(seed.stack) {
                pending.push_back((seed.stack, is_own));
            }
        }
        let mut closing = Vec::new();
        while let Some((stack, is_seed)) = pending.pop_front() {
            for edge in downstream.of(stack).chain(flow.iter().flat_map(|flow| flow.shortcuts_from(stack))) {
                let selects = match dependents {
                    Dependents::All => true,
                    Dependents::Outputs => flow.as_ref().is_none_or(|flow| flow.crosses(edge)),
                    Dependents::Direct => is_seed,
                    Dependents::None => false,
                };
                if edge.role == Role::ClosesCycle {
                    closing.push((edge, selects));
                } else if selects {
                    spread.explain(edge);
                    pending.extend(spread.joins_first_pass(edge.from).then_some((edge.from, false)));
                }
            }
        }
        // A reader that runs anyway must see its producer's result, whatever dependents are selected.
        closing.retain(|(edge, selects)| {
            *selects || spread.get(edge.from).is_some_and(|reader| reader.in_first_pass)
        });
        let unsettled = settling
            .iter()
            .flat_map(|stack| project.graph.upstream(*stack))
            .filter(|edge| edge.role == Role::ClosesCycle);
        let closing = closing.into_iter().map(|(edge, _)| edge).chain(unsettled).collect();
        spread.settle(
            project,
            &downstream,
            closing,
            matches!(dependents, Dependents::All | Dependents::Outputs),
        );
        settling.iter().for_each(|stack| _ = spread.entry(*stack).second_pass.get_or_insert(0));
        Self { flow, ..spread }
    }

    /// Selects the stacks of the second pass. There is no third pass, so each stack joins it at most once.
    fn settle<'p>(
        &mut self,
        project: &Project,
        downstream: &Downstream<'p>,
        mut closing: Vec<&'p Edge>,
        selects_more: bool,
    ) {
        let (mut passed_on, mut producers) = (FxHashMap::default(), Vec::new());
        for wave in 0.. {
            if closing.is_empty() {
                return;
            }
            // A stack runs in the last wave that reaches it, unless a reader is waiting for its result.
            producers.extend(closing.iter().map(|edge| edge.to));
            let ordering =
                |stack| project.graph.upstream(stack).filter(|edge| edge.role != Role::ClosesCycle);
            let mut awaited = reachable(&producers, |stack| ordering(stack).map(|edge| edge.to));
            awaited.extend(&producers);
            let mut pending = Vec::new();
            for edge in std::mem::take(&mut closing) {
                if self.get(edge.to).is_some() {
                    self.explain(edge);
                }
                let code = &project.stacks[edge.from].code;
                let joins = *self.entry(edge.from).second_pass.get_or_insert(wave) == wave;
                if joins && edge.read.is_none_or(|read| code.passes_on(&code.hidden_reads[read])) {
                    pending.push(edge.from);
                }
            }
            while let Some(stack) = pending.pop() {
                let earlier = passed_on.insert(stack, wave);
                if earlier == Some(wave) {
                    continue;
                }
                for edge in downstream.of(stack) {
                    if !selects_more && self.get(edge.from).is_none() {
                        continue;
                    }
                    if edge.role == Role::ClosesCycle {
                        closing.extend(earlier.is_none().then_some(edge));
                    } else {
                        if earlier.is_none() {
                            self.explain(edge);
                        }
                        let joined = &mut self.entry(edge.from).second_pass;
                        *joined = joined.filter(|_| awaited.contains(&edge.from)).or(Some(wave));
                        pending.push(edge.from);
                    }
                }
            }
        }
    }

    fn entry(&mut self, stack: StackId) -> &mut Affected {
        self.affected.entry(stack).or_default()
    }

    /// Adds a stack to the first pass. Returns false if it was already there.
    fn joins_first_pass(&mut self, stack: StackId) -> bool {
        !std::mem::replace(&mut self.entry(stack).in_first_pass, true)
    }

    fn explain(&mut self, edge: &Edge) {
        let reasons = &mut self.entry(edge.from).reasons;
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

    /// Selects a stack, and none of its dependents.
    pub fn add_alone(&mut self, stack: StackId, reason: Reason) {
        self.entry(stack).reasons.push(reason);
        self.joins_first_pass(stack);
    }

    pub fn get(&self, stack: StackId) -> Option<&Affected> {
        self.affected.get(&stack)
    }

    /// Takes a stack out as a seed, with the upstream changes since the commit `applied` as reasons of its
    /// own.
    pub fn take_as_seed(&mut self, stack: StackId, applied: &Commit) -> Option<Seed> {
        let Affected { reasons, in_first_pass, .. } = self.affected.remove(&stack)?;
        let outputs = self.flow.as_mut().and_then(|flow| flow.outputs.remove(&stack)).unwrap_or(Outputs::All);
        let restate = |reason| match reason {
            Reason::Upstream(edge) => Reason::Behind { upstream: edge.to, applied: applied.clone() },
            own => own,
        };
        Some(Seed {
            stack,
            reasons: reasons.into_iter().map(restate).collect(),
            settles: !in_first_pass,
            is_revert: false,
            outputs,
        })
    }
}
