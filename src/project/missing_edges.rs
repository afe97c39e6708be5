//! Finds the edges that the graph lacks, given what a plan really read and writes.

use std::collections::BTreeSet;

use super::graph::{Edge, StackId};
use super::producers::Producers;
use super::{ActualHandoff, Owner, Project, is_allowed};
use crate::path::RepoPath;
use crate::stack::terraform::{Address, Handoff, HiddenRead, Likeness};

/// A stack that reads something of another's, and does not follow it.
pub struct MissingEdge {
    pub reader: StackId,
    /// The stacks that may own what is read.
    pub owners: Vec<StackId>,
    /// False if a stack outside the project may own it instead.
    pub is_certain: bool,
}

pub struct EdgeFinder<'a> {
    project: &'a Project,
    producers: Producers<'a>,
    /// The stack that was planned.
    own: StackId,
}

impl<'a> EdgeFinder<'a> {
    pub fn new(project: &'a Project, own: StackId) -> Self {
        Self { project, producers: Producers::new(&project.stacks), own }
    }

    /// The other stacks that may own what the plan read, and whether one of them certainly does.
    pub fn owners(&self, read: &ActualHandoff, own_state: Option<&Address>) -> (Vec<StackId>, bool) {
        let others = |stacks: Vec<StackId>| Vec::from_iter(stacks.into_iter().filter(|it| *it != self.own));
        let state = read.state().filter(|state| state.has_known_key());
        match (self.producers.owner(self.own, &read.of, &read.place), state) {
            (Owner::Stacks(owners), _) if !owners.contains(&self.own) => (owners, true),
            // The key fits a stack in each account, and the bucket is that of the reader's own account.
            (Owner::Ambiguous(owners), Some(state))
                if own_state.is_some_and(|own| own.bucket == state.bucket) =>
            {
                (others(self.nearest(&owners)), true)
            }
            (Owner::Ambiguous(owners), _) => (others(owners), false),
            (Owner::Unknown, Some(state)) => (others(self.producers.possible_owners(state).collect()), false),
            _ => (Vec::new(), false),
        }
    }

    /// The edge that a read needs. `edges` are the stacks that the pipeline makes this one follow.
    pub fn for_read(
        &self,
        read: &ActualHandoff,
        own_state: Option<&Address>,
        edges: &BTreeSet<RepoPath>,
    ) -> Option<MissingEdge> {
        let (owners, is_certain) = self.owners(read, own_state);
        let is_chosen = self.edges_in_settings(self.own).any(|edge| owners.contains(&edge.to));
        let is_this = |known: &&HiddenRead| {
            let rest = read.address.strip_prefix(&known.name_in_root);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let known = self.project.stacks[self.own].code.hidden_reads.iter().filter(is_this);
        let has_edge = |owner: &StackId| edges.contains(self.project.path(*owner));

        let is_answered = is_chosen
            || owners.iter().all(has_edge)
            || is_certain && self.nearest(&owners).iter().any(has_edge)
            || !is_certain && self.is_said_to_be_external(self.own, known);
        (!is_answered).then_some(MissingEdge { reader: self.own, owners, is_certain })
    }

    /// The edges that the readers of the stack's own state, or of a parameter that it writes, need.
    pub fn for_write(&self, written: &ActualHandoff) -> Vec<MissingEdge> {
        let (project, own) = (self.project, &self.project.stacks[self.own]);
        // Analysis has placed the readers of a parameter that it saw written.
        if own.code.parameter_writes.iter().any(|write| Some(&*write.name) == written.of.key()) {
            return Vec::new();
        }
        let namesakes =
            Vec::from_iter(project.ids().filter(|it| project.path(*it).name() == own.path.name()));
        let lacks_edge = |&reader: &StackId| {
            let reads = project.stacks[reader].code.hidden_reads.iter().zip(&project.owners[reader]);
            let nearness = |writer: &StackId| self.nearness(reader, *writer);
            // The parameters under a path can have any number of writers.
            let is_served = |read: &HiddenRead, owner: &Owner| {
                !matches!(read.of, Handoff::ParametersUnder(_))
                    && owner.stacks().iter().any(|it| nearness(it) >= nearness(&self.own))
            };
            let reads = reads.filter(|(read, owner)| may_get(read, written) && !is_served(read, owner));
            let reads = Vec::from_iter(reads.map(|(read, _)| read));
            // Each account usually has its own copy of the writer, and that is the one with the nearest path.
            !reads.is_empty()
                && !project.graph.upstream(reader).any(|edge| edge.to == self.own)
                && !namesakes.iter().any(|it| *it != reader && nearness(it) > nearness(&self.own))
                && !self.is_said_to_be_external(reader, reads.into_iter())
        };
        let readers = project.ids().filter(|reader| *reader != self.own).filter(lacks_edge);
        readers.map(|reader| MissingEdge { reader, owners: vec![self.own], is_certain: false }).collect()
    }

    /// Those of the stacks whose paths are nearest to the planned stack's.
    fn nearest(&self, stacks: &[StackId]) -> Vec<StackId> {
        let nearness = |stack: &StackId| self.nearness(self.own, *stack);
        let most = stacks.iter().map(nearness).max();
        stacks.iter().copied().filter(|stack| Some(nearness(stack)) == most).collect()
    }

    /// How many directories at the start of two stacks' paths are the same.
    fn nearness(&self, one: StackId, other: StackId) -> usize {
        self.project.path(one).shared_with(self.project.path(other)).segments().count()
    }

    fn edges_in_settings(&self, reader: StackId) -> impl Iterator<Item = &Edge> {
        let file = self.project.sources.settings.file();
        self.project.graph.upstream(reader).filter(move |edge| edge.span.file == file)
    }

    /// Whether the team has said that no stack here owns what is read: with an empty `depends_on`, or a comment.
    fn is_said_to_be_external<'r>(
        &self,
        reader: StackId,
        mut reads: impl Iterator<Item = &'r HiddenRead>,
    ) -> bool {
        let sources = &self.project.sources;
        sources.settings.has_empty_depends_on(self.project.path(reader))
            || reads.any(|read| is_allowed(&sources.index, &read.span, "unresolved-state"))
    }
}

/// Whether a read that analysis found may get what a plan writes.
fn may_get(read: &HiddenRead, written: &ActualHandoff) -> bool {
    let fits = match (&read.of, &written.of) {
        (Handoff::State(Some(read)), Handoff::State(Some(state))) => {
            read.has_known_key() && !state.is_private && read.likeness(state) != Likeness::Different
        }
        (Handoff::Parameter(read), Handoff::Parameter(name)) => read == name,
        (Handoff::ParametersUnder(path), Handoff::Parameter(name)) => {
            name.starts_with(path.trim_start_matches('/'))
        }
        _ => false,
    };
    fits && !read.place.is_apart_from(&written.place)
}
