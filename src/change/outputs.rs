//! Step 6 with `dependents: outputs`: a change crosses an edge only if an output that is used there can change.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::spread::{Downstream, Seed};
use crate::diagnostic::Span;
use crate::project::graph::{Edge, EdgeKind, Role, StackId};
use crate::project::{Owner, Project};
use crate::stack::given::{Given, OutputUse};
use crate::stack::terraform::{Causes, Outputs};
use crate::stack::terragrunt::Dependency;

pub struct OutputFlow {
    /// Of each stack that the change reaches.
    pub outputs: FxHashMap<StackId, Outputs>,
    /// The dependents and their upstream stacks between which it crosses.
    crossed: FxHashSet<(StackId, StackId)>,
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
        let mut flow = Self { outputs: FxHashMap::default(), crossed: FxHashSet::default() };
        // Upstream stacks first, so that each is visited once unless it is in a cycle.
        let place = |stack: StackId| (project.graph.rank(stack), stack);
        let mut pending = BTreeSet::new();
        for seed in seeds.iter().filter(|seed| !seed.settles) {
            flow.outputs.entry(seed.stack).or_insert(Outputs::NONE).add(&seed.outputs);
            pending.extend(downstream.of(seed.stack).map(|edge| place(edge.from)));
        }
        while let Some((_, stack)) = pending.pop_first() {
            let Some(reached) = flow.arrive(project, stack) else { continue };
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

    /// The outputs of a stack that change through its edges; `None` if nothing crosses those that order it.
    fn arrive(&mut self, project: &Project, stack: StackId) -> Option<Outputs> {
        let given = project.stacks[stack].given.as_deref();
        let uses = given.and_then(|given| given.uses.as_deref()).map(|uses| Uses::new(project, stack, uses));
        let (mut arrivals, mut is_reached) = (Arrivals::default(), false);
        // Its address may come from an output, and what it reads from the same upstream stack.
        let has_unknown_read = project.owners[stack].iter().any(|owner| matches!(owner, Owner::Unknown));
        for edge in project.graph.upstream(stack) {
            let Some(changed) = self.outputs.get(&edge.to) else { continue };
            // What comes back along a cycle is for the second pass.
            let arrivals =
                if edge.role == Role::ClosesCycle { &mut Arrivals::default() } else { &mut arrivals };
            let crosses = match (edge.kind, edge.read) {
                _ if has_unknown_read => None,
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
                self.crossed.insert((stack, edge.to));
                is_reached |= edge.role != Role::ClosesCycle;
            }
        }
        is_reached.then(|| match given {
            Some(given)
                if !arrivals.is_unbounded
                    && (!given.runs_programs || arrivals.causes.variables.is_empty()) =>
            {
                given.modules.outputs_reached_by(&arrivals.causes)
            }
            _ => Outputs::All,
        })
    }
}

impl Arrivals {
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
