//! What must happen before a removed stack is destroyed, and what forbids it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Comparer;
use super::diff::Diff;
use super::past::expand;
use super::then::{OldId, Then};
use crate::diagnostic::{Diagnostic, Span};
use crate::path::RepoPath;
use crate::project::graph::{Edge, Role, StackId, reachable};
use crate::project::{Preparation, StackLoader};
use crate::repo::git::Commit;
use crate::repo::tree::Index;
use crate::settings::Settings;
use crate::stack::Stack;
use crate::stack::terraform::{ByKey, Handoff, HiddenRead, Likeness};
use crate::stack::terragrunt::{Discovered, discover};

/// A stack that no longer exists, and whose resources are to be destroyed.
#[derive(Clone)]
pub struct Removal {
    /// The stack as it was at `commit`.
    pub stack: Arc<Stack>,
    pub commit: Commit,
    pub preparation: Preparation,
    /// Today's stacks that used it, directly or not.
    pub former_dependents: Vec<StackId>,
    pub former_direct_dependents: Vec<StackId>,
    /// Removed stacks that used it, with no other removed stack between.
    pub removed_dependents: Vec<RepoPath>,
    /// Why it must not be destroyed.
    pub objections: Vec<Diagnostic>,
    /// One more reason: its jobs would not get the variables that they had at `commit`.
    pub objection_to_variables: Option<Diagnostic>,
}

impl Removal {
    /// Whether Terragrunt could even plan its destruction.
    pub fn can_be_planned(&self) -> bool {
        self.stack.protected_at.is_none()
    }

    pub fn objection(&self, why: String, remedy: &str, settings: &Settings) -> Diagnostic {
        let path = &self.stack.path;
        let help = format!(
            "{remedy}, or add `forget: [{}]` to {} to leave its resources alone",
            settings.spell(path),
            settings.file()
        );
        Diagnostic::error(format!("{path} is removed, but {why}")).help(help)
    }
}

/// The current stacks, indexed by their states and their reads, to find those that are tied to a removed
/// stack.
pub struct Survivors {
    /// The repository's stacks that are not part of the project.
    outside: Vec<Arc<Stack>>,
    /// Every stack in the repository, by its state's key.
    by_state: ByKey<Arc<Stack>>,
    /// The state and parameter reads that have no owner in the project. Each is the reader and the index of
    /// its read.
    unanswered: ByKey<(StackId, usize)>,
}

impl Survivors {
    pub fn new(comparer: &Comparer) -> Self {
        let (now, outside) = (comparer.project, stacks_outside(comparer));
        let states = now
            .stacks
            .iter()
            .chain(&outside)
            .filter_map(|stack| Some((&*stack.code.state.as_ref()?.key, stack.clone())));
        let reads = now.ids().flat_map(|reader| {
            let reads = now.stacks[reader].code.hidden_reads.iter().enumerate();
            let unanswered = reads.filter(move |(nth, _)| now.owners[reader][*nth].stacks().is_empty());
            unanswered.filter_map(move |(nth, read)| Some((read.of.key()?, (reader, nth))))
        });
        Self { by_state: states.collect(), unanswered: reads.collect(), outside }
    }

    pub fn with_state_of(&self, stack: &Stack) -> &[Arc<Stack>] {
        stack.code.state.as_ref().map_or(&[], |state| self.by_state.get(&state.key))
    }
}

/// The stacks of the repository's other projects, with the units that their stack files generate.
fn stacks_outside(Comparer { project: now, settings, repository, .. }: &Comparer) -> Vec<Arc<Stack>> {
    let (index, project) = (&now.sources.index, &settings.directory);
    let root = index.get(&RepoPath::root()).filter(|_| !project.is_root());
    let Discovered { configs, mut stack_files } = root.map(|root| discover(index, root)).unwrap_or_default();
    let mut stacks = now.stacks_outside(project, configs);
    stack_files.retain(|directory| !directory.is_within(project));
    if let Some(tree) = stack_files.first().and_then(|_| repository.work_tree().ok()) {
        let mut files = now.sources.at(Index::new(tree, index.location()));
        let expansion = expand(&mut files, stack_files);
        stacks.retain(|stack| !expansion.supersedes(&stack.path));
        let units = expansion.units.keys().filter(|unit| now.id(unit).is_none()).cloned().collect();
        stacks.extend(StackLoader::new(&files, &expansion).only(units).stacks);
    }
    stacks
}

impl Then<'_> {
    pub(super) fn removals(&self, retired: &[OldId], diff: &Diff) -> Vec<Removal> {
        let needs_preparation = Preparation::is_needed(&self.stacks);
        let prepare = |old| {
            if needs_preparation {
                Preparation::of(&self.stacks, &self.graph, old)
            } else {
                Preparation::default()
            }
        };
        let removal = |old: &OldId| {
            let mut removal = self.removal(*old, retired, prepare(*old));
            removal.objection_to_variables = self.objection_to_variables(&removal, diff);
            removal
        };
        retired.iter().map(removal).collect()
    }

    /// The error for a removed stack whose job variables have changed. Its destroy job gets the current
    /// variables, which could lead it to another state or account.
    fn objection_to_variables(&self, removal: &Removal, diff: &Diff) -> Option<Diagnostic> {
        let (path, settings) = (&removal.stack.path, self.settings);
        if settings.covers(&settings.destroy, path) {
            return None;
        }
        if let Some(error) = &diff.unreadable_settings {
            let why = format!(
                "the settings at {} cannot be read, so its jobs may have had other variables: {}",
                self.commit.short(),
                error.message
            );
            let remedy = "check that its jobs get the variables that they had, and list it under `destroy`";
            return Some(removal.objection(why, remedy, settings));
        }
        let name = diff.old_settings.as_ref()?.variable_lost_in(settings, path)?;
        let why = format!("the settings no longer give its jobs the same {name}");
        let remedy = "keep its `stacks` entry until it is destroyed, or list it under `destroy` to go ahead";
        Some(removal.objection(why, remedy, settings))
    }

    fn removal(&self, old: OldId, retired: &[OldId], preparation: Preparation) -> Removal {
        let users = |stack| {
            self.graph.downstream(stack).filter(|edge| edge.role == Role::Orders).map(|edge| edge.from)
        };
        let is_retired = |stack: &OldId| retired.binary_search(stack).is_ok();
        // What lies beyond another removed stack is waited for through that one.
        let beyond =
            reachable(&[old], |stack| users(stack).filter(move |_| stack == old || !is_retired(&stack)));
        let direct: Vec<_> = self.graph.downstream(old).filter_map(|edge| self.today(edge.from)).collect();
        let all = BTreeSet::from_iter(beyond);
        let all = all.iter().copied();
        let mut removal = Removal {
            stack: self.stacks[old].clone(),
            commit: self.commit.clone(),
            preparation,
            former_dependents: all
                .clone()
                .chain([old])
                .filter_map(|stack| self.today(stack))
                .chain(direct.clone())
                .collect(),
            former_direct_dependents: direct,
            removed_dependents: all.filter(is_retired).map(|stack| self.stacks[stack].path.clone()).collect(),
            objections: Vec::new(),
            objection_to_variables: None,
        };
        removal.objections = self.objections(old, &removal);
        removal
    }

    fn objections(&self, old: OldId, removal: &Removal) -> Vec<Diagnostic> {
        let survivors = self.comparer.survivors();
        let outside = &survivors.outside;
        let (stack, settings) = (&self.stacks[old], self.settings);
        let insisted = settings.covers(&settings.destroy, &stack.path);
        let mut objections = Vec::new();
        let mut object =
            |why: String, remedy: &str, at| objections.push(removal.objection(why, remedy, settings).at(at));
        if let Some(at) = &stack.protected_at {
            let why = format!("it had `prevent_destroy` at {at}");
            object(why, "turn `prevent_destroy` off in a commit of its own first", None);
        }
        if let Some(error) =
            stack.diagnostics.iter().find(|error| stack.is_opaque && !insisted && error.is_error())
        {
            let why = format!("its old configuration cannot be checked: {}", error.message);
            object(why, "fix that if you can; otherwise list it under `destroy` to go ahead", None);
        }
        let old_readers = self.graph.downstream(old).filter_map(|edge| self.still_reads(edge));
        for (reader, at) in old_readers.chain(self.unanswered_reads(stack)).collect::<BTreeMap<_, _>>() {
            object(format!("{} still reads from it", self.now.path(reader)), "remove that read", Some(at));
        }
        for (user, at) in outside.iter().filter_map(|user| Some((&user.path, use_of(stack, user, outside)?)))
        {
            object(
                format!("{user}, outside this project, still uses it"),
                "remove that use",
                Some(at.clone()),
            );
        }
        if let Some(state) =
            stack.code.state.as_ref().filter(|state| state.has_known_key() && !state.is_private)
        {
            let least = if insisted { Likeness::Same } else { Likeness::Possible };
            let shares = |other: &&Arc<Stack>| {
                other
                    .code
                    .state
                    .as_ref()
                    .is_some_and(|other| other.has_known_key() && other.likeness(state) >= least)
            };
            if let Some(other) = survivors.with_state_of(stack).iter().find(shares) {
                let (verb, remedy) = match state.is_known() {
                    true => ("shares", "give that stack a state of its own"),
                    false => ("may share", "list it under `destroy` if their buckets differ"),
                };
                object(format!("{} {verb} its state, {state}", other.path), remedy, Some(other.span()));
            }
        }
        objections
    }

    /// Today's reads, new ones too, of what only this old stack provided.
    fn unanswered_reads(&self, old: &Stack) -> impl Iterator<Item = (StackId, Span)> {
        let reads = old
            .code
            .provided_keys()
            .flat_map(|key| self.comparer.survivors().unanswered.get(key).iter().rev());
        let reads = reads.map(|&(reader, nth)| (reader, &self.now.stacks[reader].code.hidden_reads[nth]));
        reads.filter(|(_, read)| may_provide(old, &read.of)).map(|(reader, read)| (reader, read.span.clone()))
    }

    /// Today's reader and its read, if it still asks for what the edge carried and nobody new provides that.
    fn still_reads(&self, edge: &Edge) -> Option<(StackId, Span)> {
        let reader = self.today(edge.from)?;
        let old_read = &self.stacks[edge.from].code.hidden_reads[edge.read?].of;
        let mut reads = self.now.stacks[reader].code.hidden_reads.iter().zip(&self.now.owners[reader]);
        let was_owner = |owner: &StackId| {
            self.graph
                .upstream(edge.from)
                .any(|old| old.read == edge.read && self.today(old.to) == Some(*owner))
        };
        let (read, _) = reads.find(|(read, owner)| match (&read.of, &self.stacks[edge.to].code.state) {
            (Handoff::State(Some(address)), Some(state)) => {
                address.has_known_key() && address.likeness(state) != Likeness::Different
            }
            (read, _) => read == old_read && owner.stacks().iter().all(was_owner),
        })?;
        Some((reader, read.span.clone()))
    }
}

fn may_provide(stack: &Stack, read: &Handoff) -> bool {
    match (read, &stack.code.state) {
        (Handoff::State(Some(address)), Some(state)) => {
            address.has_known_key() && state.has_known_key() && address.likeness(state) != Likeness::Different
        }
        (Handoff::Parameter(name), _) => stack.code.parameter_writes.iter().any(|write| write.name == *name),
        _ => false,
    }
}

/// Where one of the stacks outside the project depends on a stack, or reads what none of them provides.
fn use_of<'a>(used: &Stack, user: &'a Stack, outside: &[Arc<Stack>]) -> Option<&'a Span> {
    let needs_it = |read: &&HiddenRead| {
        may_provide(used, &read.of) && !outside.iter().any(|other| may_provide(other, &read.of))
    };
    let dependency = user.dependencies.iter().find(|dependency| dependency.target == used.path);
    let read = || user.code.hidden_reads.iter().find(needs_it);
    dependency.map(|dependency| &dependency.block).or_else(|| Some(&read()?.span))
}
