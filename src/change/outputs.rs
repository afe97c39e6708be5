//! Step 6 with `dependents: outputs`: a change crosses an edge only if an output that is used there can change.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::spread::{Downstream, Seed};
use crate::diagnostic::Span;
use crate::project::Project;
use crate::project::graph::{Edge, EdgeKind, Role, StackId};
use crate::stack::given::{Given, OutputUse};
use crate::stack::terraform::{Causes, Outputs};
use crate::stack::terragrunt::Dependency;

/// Which stacks a change reaches through their dependencies' outputs.
#[derive(Default)]
pub struct OutputFlow {
    /// The outputs that may change, for each stack that the change reaches.
    pub outputs: FxHashMap<StackId, Outputs>,
    /// The dependents and their upstream stacks between which it crosses.
    crossed: FxHashSet<(StackId, StackId)>,
    /// For each stack that is downstream of the change and is not reached: the nearest reached stack above it.
    dropped: FxHashMap<StackId, StackId>,
    /// Edges that stand for a route through dropped stacks, by their upstream stack and their dependent.
    shortcuts: BTreeMap<(StackId, StackId), Edge>,
}

/// What the changed outputs of its upstream stacks change for a dependent.
#[derive(Default)]
struct Arrivals {
    causes: Causes,
    /// Something other than a variable or a state read may differ.
    is_unbounded: bool,
}

impl OutputFlow {
    pub fn follow(project: &Project, downstream: &Downstream, seeds: &[Seed]) -> Self {
        let mut flow = Self::default();
        // Upstream stacks first, so that each is visited once unless it is in a cycle.
        let place = |stack: StackId| (project.graph.rank(stack), stack);
        let mut pending = BTreeSet::new();
        for seed in seeds.iter().filter(|seed| !seed.settles) {
            let outputs = flow.outputs.entry(seed.stack).or_insert(Outputs::NONE);
            outputs.add(&seed.outputs);
            if *outputs != Outputs::All {
                outputs.add(&Arrivals::default().outputs(project, seed.stack));
            }
            pending.extend(downstream.of(seed.stack).map(|edge| place(edge.from)));
        }
        while let Some((_, stack)) = pending.pop_first() {
            let Some(reached) = flow.arrive(project, stack) else {
                if flow.drop_once(project, stack) {
                    pending.extend(downstream.of(stack).map(|edge| place(edge.from)));
                }
                continue;
            };
            let before = flow.outputs.get(&stack).cloned();
            let outputs = flow.outputs.entry(stack).or_insert(Outputs::NONE);
            outputs.add(&reached);
            if before.as_ref() != Some(outputs) {
                pending.extend(downstream.of(stack).map(|edge| place(edge.from)));
            }
        }
        flow
    }

    pub fn crosses(&self, edge: &Edge) -> bool {
        self.crossed.contains(&(edge.from, edge.to))
    }

    /// The edges by which a change to this stack reaches others past stacks that are dropped.
    pub fn shortcuts_from(&self, stack: StackId) -> impl Iterator<Item = &Edge> {
        self.shortcuts.range((stack, 0)..=(stack, StackId::MAX)).map(|(_, edge)| edge)
    }

    /// Records that a stack is downstream of the change but is not reached by it. Returns false if that was
    /// already recorded.
    fn drop_once(&mut self, project: &Project, stack: StackId) -> bool {
        let mut ordering = project.graph.upstream(stack).filter(|edge| edge.role != Role::ClosesCycle);
        let above = ordering.find_map(|edge| self.nearest_reached(edge.to));
        above
            .filter(|_| self.nearest_reached(stack).is_none())
            .map(|above| self.dropped.insert(stack, above))
            .is_some()
    }

    /// The stack itself if the change reaches it, or else the nearest one above it that it does.
    fn nearest_reached(&self, stack: StackId) -> Option<StackId> {
        if self.outputs.contains_key(&stack) { Some(stack) } else { self.dropped.get(&stack).copied() }
    }

    /// The outputs of a stack that change through its edges; `None` if nothing crosses those that order it.
    fn arrive(&mut self, project: &Project, stack: StackId) -> Option<Outputs> {
        let given = project.stacks[stack].given.as_deref();
        let uses = given.and_then(|given| given.uses.as_deref()).map(|uses| Uses::new(project, stack, uses));
        let (mut arrivals, mut is_reached) = (Arrivals::default(), false);
        // What it looks up, or reads at an address that no stack is known to own, may belong to any stack upstream.
        let looks_things_up = given.is_none_or(|given| given.looks_things_up)
            || project.owners[stack].iter().any(|owner| owner.stacks().is_empty());
        let none = Outputs::NONE;
        for edge in project.graph.upstream(stack) {
            let Some(source) = self.nearest_reached(edge.to) else { continue };
            let is_direct = source == edge.to;
            if !is_direct && edge.role == Role::ClosesCycle {
                continue;
            }
            let changed = self.outputs.get(&edge.to).unwrap_or(&none);
            // What comes back along a cycle is for the second pass.
            let arrivals =
                if edge.role == Role::ClosesCycle { &mut Arrivals::default() } else { &mut arrivals };
            let crosses = match (edge.kind, edge.read) {
                _ if looks_things_up => None,
                (EdgeKind::State, Some(read)) => {
                    let label = &project.stacks[stack].code.hidden_reads[read].label;
                    given.and_then(|given| arrivals.through_state(given, label, changed))
                }
                (EdgeKind::Dependency | EdgeKind::Borrowed, _) => {
                    uses.as_ref().and_then(|uses| uses.arrive(edge, changed, arrivals))
                }
                _ => None,
            };
            // An edge that uses no output is there for a reason that cannot be seen.
            arrivals.is_unbounded |= crosses.is_none();
            if crosses != Some(false) {
                self.crossed.insert((stack, source));
                if !is_direct {
                    let shortcut =
                        Edge { to: source, kind: EdgeKind::Dependency, read: None, ..edge.clone() };
                    self.shortcuts.entry((source, stack)).or_insert(shortcut);
                }
                is_reached |= edge.role != Role::ClosesCycle;
            }
        }
        is_reached.then(|| arrivals.outputs(project, stack))
    }
}

impl Arrivals {
    /// The outputs that can change when the stack is applied with these.
    fn outputs(mut self, project: &Project, stack: StackId) -> Outputs {
        let Some(given) = project.stacks[stack].given.as_deref().filter(|_| !self.is_unbounded) else {
            return Outputs::All;
        };
        // A state that no stack here owns may have changed at any time.
        let reads = project.stacks[stack].code.hidden_reads.iter().zip(&project.owners[stack]);
        for (read, _) in reads.filter(|(_, owner)| owner.stacks().is_empty()) {
            self.causes.states.insert(format!("data.terraform_remote_state.{}", read.label), Outputs::All);
        }
        given.outputs_reached_by(self.causes)
    }

    /// Whether the code asks a state for an output that changes; `None` if what it asks for is not known.
    fn through_state(&mut self, given: &Given, label: &str, changed: &Outputs) -> Option<bool> {
        let address = format!("data.terraform_remote_state.{label}");
        let asked: Vec<_> = given.modules.outputs_asked_of(&address).collect();
        asked.first().filter(|_| !given.modules.incomplete)?;
        let crosses = asked.iter().any(|output| changed.include(*output));
        if crosses {
            self.causes.states.entry(address).or_insert(Outputs::NONE).add(changed);
        }
        Some(crosses)
    }
}

/// A stack's uses of outputs, by the block that they come through.
struct Uses<'a> {
    project: &'a Project,
    /// By the directory that a block is evaluated in, and its label. With no label, any block there is meant.
    by_block: BTreeMap<(&'a str, Option<&'a str>), Vec<&'a OutputUse>>,
    /// Its `dependency` blocks, by the directory that they name.
    by_target: BTreeMap<&'a str, Vec<&'a Dependency>>,
    /// Where it has `dependencies` blocks, which only give order.
    lists: BTreeSet<&'a Span>,
}

impl<'a> Uses<'a> {
    fn new(project: &'a Project, stack: StackId, uses: &'a [OutputUse]) -> Self {
        let (by_block, by_target, lists) = Default::default();
        let mut this = Self { project, by_block, by_target, lists };
        for used in uses {
            this.by_block
                .entry((&used.0.root, used.0.names.first().map(|label| &**label)))
                .or_default()
                .push(used);
        }
        for dependency in &project.stacks[stack].dependencies {
            match dependency.label.is_empty() {
                true => _ = this.lists.insert(&dependency.block),
                false => this.by_target.entry(dependency.target.as_str()).or_default().push(dependency),
            }
        }
        this
    }

    /// Whether an output that is used across an edge changes; `None` if the edge uses none.
    fn arrive(&self, edge: &Edge, changed: &Outputs, arrivals: &mut Arrivals) -> Option<bool> {
        // A path in `dependencies` that repeats a `dependency` is the same edge.
        let is_this = |block: &&&Dependency| block.block == edge.span || self.lists.contains(&edge.span);
        let blocks = self.by_target.get(self.project.path(edge.to).as_str())?.iter().filter(is_this);
        let keys = blocks
            .flat_map(|block| [Some(&*block.label), None].map(|label| (block.declared_in.as_str(), label)));
        let mut crosses = None;
        for (origin, input) in keys.filter_map(|key| self.by_block.get(&key)).flatten() {
            let is_changed = match origin.names.get(1).map(|name| &**name) {
                Some("outputs") => changed.include(origin.names.get(2).map(|name| &**name)),
                _ => true,
            };
            *crosses.get_or_insert(false) |= is_changed;
            if is_changed {
                arrivals.causes.variables.extend(input.clone());
                arrivals.is_unbounded |= input.is_none();
            }
        }
        crosses
    }
}
