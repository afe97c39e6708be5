//! Finds the stacks that own the states and the SSM parameters that other stacks read.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::writers::{ParameterUser, Writers};
use crate::hcl::syntax::HOLE;
use crate::project::graph::StackId;
use crate::stack::Stack;
use crate::stack::terraform::{Address, AwsPlace, Handoff, Likeness, ParameterWrite, compare};

/// Who owns a state or a parameter that a stack reads.
#[derive(PartialEq)]
pub enum Owner {
    /// The stacks that own it, which may include the reader.
    Stacks(Vec<StackId>),
    /// The key fits several stacks, and the bucket that would tell them apart is unknown.
    Ambiguous(Vec<StackId>),
    /// No stack of the project owns it.
    External,
    /// Too little is known to tell.
    Unknown,
}

impl Owner {
    pub fn stacks(&self) -> &[StackId] {
        match self {
            Self::Stacks(stacks) | Self::Ambiguous(stacks) => stacks,
            Self::External | Self::Unknown => &[],
        }
    }
}

/// An index of the stacks by their state's key and by the parameters that they write.
pub struct Producers<'a> {
    stacks: &'a [Arc<Stack>],
    by_key: FxHashMap<&'a str, Vec<(StackId, &'a Address)>>,
    with_unknown_key: Vec<(StackId, &'a Address)>,
    /// The states whose key is known except for the workspace.
    in_unknown_workspace: Vec<(StackId, &'a Address)>,
    by_parameter: BTreeMap<&'a str, Writers<'a>>,
    with_unknown_name: BTreeMap<&'a str, Writers<'a>>,
}

impl<'a> Producers<'a> {
    pub fn new(stacks: &'a [Arc<Stack>]) -> Self {
        let mut producers = Self {
            stacks,
            by_key: FxHashMap::default(),
            with_unknown_key: Vec::new(),
            in_unknown_workspace: Vec::new(),
            by_parameter: BTreeMap::new(),
            with_unknown_name: BTreeMap::new(),
        };
        for (id, stack) in stacks.iter().enumerate() {
            let usual =
                stack.code.state_in_default_workspace.as_deref().filter(|usual| usual.has_known_key());
            match (&stack.code.state, usual) {
                (Some(state), _) if state.has_known_key() => {
                    producers.by_key.entry(&state.key).or_default().push((id, state))
                }
                (Some(state), Some(usual)) => {
                    producers.by_key.entry(&usual.key).or_default().push((id, usual));
                    producers.in_unknown_workspace.push((id, state));
                }
                (Some(state), None) => producers.with_unknown_key.push((id, state)),
                (None, _) => {}
            }
            for ParameterWrite { name, place } in &stack.code.parameter_writes {
                let writers = if name.contains(HOLE) {
                    &mut producers.with_unknown_name
                } else {
                    &mut producers.by_parameter
                };
                writers.entry(name).or_default().add(ParameterUser::new(id, stack, place));
            }
        }
        producers
    }

    pub fn owner(&self, reader: StackId, read: &Handoff, place: &'a AwsPlace) -> Owner {
        let reader = ParameterUser::new(reader, &self.stacks[reader], place);
        match self.known_owner(reader, read) {
            Owner::External if self.may_be_written(reader, read) => Owner::Unknown,
            owner => owner,
        }
    }

    /// Whether another stack writes a parameter whose name is known in part, and could be the one that is read.
    fn may_be_written(&self, reader: ParameterUser<'a>, read: &Handoff) -> bool {
        let wanted = match read {
            Handoff::State(_) => return false,
            Handoff::Parameter(name) => name.clone(),
            Handoff::ParametersUnder(path) => format!("{}{HOLE}", path.trim_start_matches('/')),
        };
        let mut fitting =
            self.with_unknown_name.iter().filter(|(name, _)| compare(name, &wanted) != Likeness::Different);
        fitting.any(|(_, writers)| writers.may_serve(reader))
    }

    fn known_owner(&self, reader: ParameterUser<'a>, read: &Handoff) -> Owner {
        match read {
            Handoff::State(Some(address)) if address.has_known_key() => self.state_owner(address),
            Handoff::State(_) => Owner::Unknown,
            Handoff::Parameter(name) | Handoff::ParametersUnder(name) if name.contains(HOLE) => {
                // It matters only if it could be one that a stack here writes.
                let start = name.split(HOLE).next().unwrap_or("");
                if self.written_under(start).any(|(_, writers)| writers.may_serve(reader)) {
                    Owner::Unknown
                } else {
                    Owner::External
                }
            }
            Handoff::Parameter(name) => self.writers(reader, self.by_parameter.get(name.as_str())),
            Handoff::ParametersUnder(path) => self.writers(
                reader,
                self.written_under(path.trim_start_matches('/')).map(|(_, writers)| writers),
            ),
        }
    }

    fn state_owner(&self, address: &Address) -> Owner {
        let with_key = self.by_key.get(address.key.as_str()).map_or(&[][..], Vec::as_slice);
        let alike = |wanted| -> Vec<StackId> {
            (with_key.iter().chain(&self.in_unknown_workspace))
                .filter(|(_, state)| state.likeness(address) == wanted)
                .map(|(id, _)| *id)
                .collect()
        };
        match (alike(Likeness::Same), alike(Likeness::Possible)) {
            (same, _) if !same.is_empty() => Owner::Stacks(same),
            (_, possible) if possible.len() == 1 => Owner::Stacks(possible),
            (_, possible) if !possible.is_empty() => Owner::Ambiguous(possible),
            _ if self.possible_owners(address).next().is_some() => Owner::Unknown,
            _ => Owner::External,
        }
    }

    /// The stacks whose own key is unknown in part, and may be the one that is read.
    pub fn possible_owners(&self, address: &Address) -> impl Iterator<Item = StackId> {
        let fitting =
            self.with_unknown_key.iter().filter(|(_, state)| state.likeness(address) != Likeness::Different);
        fitting.map(|(id, _)| *id)
    }

    fn written_under(&self, start: &str) -> impl Iterator<Item = (&&'a str, &Writers<'a>)> {
        let from = (std::ops::Bound::Included(start), std::ops::Bound::Unbounded);
        self.by_parameter.range::<str, _>(from).take_while(move |(name, _)| name.starts_with(start))
    }

    fn writers<'w>(
        &'w self,
        reader: ParameterUser<'a>,
        of_each_name: impl IntoIterator<Item = &'w Writers<'a>>,
    ) -> Owner {
        let mut found = Vec::from_iter(of_each_name.into_iter().flat_map(|writers| writers.read_by(reader)));
        crate::project::graph::sort_unique(&mut found);
        if found.is_empty() { Owner::External } else { Owner::Stacks(found) }
    }
}
