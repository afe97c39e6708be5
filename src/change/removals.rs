//! What must happen before a removed stack is destroyed, and what forbids it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::past::Before;
use crate::diagnostic::{Diagnostic, Span};
use crate::path::RepoPath;
use crate::project::Preparation;
use crate::project::graph::{Edge, Role, StackId, reachable};
use crate::repo::git::Commit;
use crate::stack::Stack;
use crate::stack::terraform::{Handoff, HiddenRead, Likeness};
use crate::stack::terragrunt::discover;

#[derive(Clone)]
pub struct Removal {
    /// As it was at `commit`.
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
}

impl Removal {
    /// Whether Terragrunt could even plan its destruction.
    pub fn can_be_planned(&self) -> bool {
        self.stack.protected_at.is_none()
    }

    pub fn objection(&self, why: String, remedy: &str, settings: &crate::settings::Settings) -> Diagnostic {
        let path = &self.stack.path;
        let help = format!(
            "{remedy}, or add `forget: [{}]` to {} to leave its resources alone",
            settings.spell(path),
            settings.file()
        );
        Diagnostic::error(format!("{path} is removed, but {why}")).help(help)
    }
}

impl Before<'_> {
    pub(super) fn removals(&self, retired: &[StackId]) -> Vec<Removal> {
        let (index, project) = (&self.now.sources.index, &self.settings.directory);
        let root = index.get(&RepoPath::root()).filter(|_| !retired.is_empty() && !project.is_root());
        let outside = self
            .now
            .stacks_outside(project, root.map(|root| discover(index, root).configs).unwrap_or_default());
        retired.iter().map(|old| self.removal(*old, retired, &outside)).collect()
    }

    fn removal(&self, old: StackId, retired: &[StackId], outside: &[Arc<Stack>]) -> Removal {
        let users = |stack| {
            self.graph.downstream(stack).filter(|edge| edge.role == Role::Orders).map(|edge| edge.from)
        };
        let is_retired = |stack: &StackId| retired.binary_search(stack).is_ok();
        // What lies beyond another removed stack is waited for through that one.
        let beyond =
            reachable(&[old], |stack| users(stack).filter(move |_| stack == old || !is_retired(&stack)));
        let direct: Vec<_> = self.graph.downstream(old).filter_map(|edge| self.today(edge.from)).collect();
        let all = std::collections::BTreeSet::from_iter(beyond);
        let all = all.iter().copied();
        let mut removal = Removal {
            stack: self.stacks[old].clone(),
            commit: self.commit.clone(),
            preparation: Preparation::of(&self.stacks, &self.graph, old),
            former_dependents: all
                .clone()
                .chain([old])
                .filter_map(|stack| self.today(stack))
                .chain(direct.clone())
                .collect(),
            former_direct_dependents: direct,
            removed_dependents: all.filter(is_retired).map(|stack| self.stacks[stack].path.clone()).collect(),
            objections: Vec::new(),
        };
        removal.objections = self.objections(old, &removal, outside);
        removal
    }

    fn objections(&self, old: StackId, removal: &Removal, outside: &[Arc<Stack>]) -> Vec<Diagnostic> {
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
            object(why, "mend that if you can; otherwise list it under `destroy` to go ahead", None);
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
            if let Some(other) = self.now.stacks.iter().chain(outside).find(shares) {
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
        self.now.ids().filter_map(move |reader| {
            let mut reads = self.now.stacks[reader].code.hidden_reads.iter().zip(&self.now.owners[reader]);
            let (read, _) =
                reads.find(|(read, owner)| owner.stacks().is_empty() && may_provide(old, &read.of))?;
            Some((reader, read.span.clone()))
        })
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
        (Handoff::Parameter(name), _) => stack.code.parameter_writes.contains(name),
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
