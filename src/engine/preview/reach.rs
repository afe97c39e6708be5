//! Follows unknowns through the code, to see whether one reaches a provider or a backend.
//!
//! The engine does not refuse that. It takes an unknown region or role as not set, and plans in the default one.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::UnknownReaches;
use super::inputs::UnknownVariables;
use super::states::{DATA_SOURCE, OfferedState};
use crate::engine::code::WorkingCode;
use crate::hcl::syntax::{Accessor, Reference};
use crate::plan::PlannedValue;
use crate::project::graph::reachable;

pub fn check(
    code: &WorkingCode,
    unknown: &UnknownVariables,
    states: &[OfferedState],
) -> Result<(), UnknownReaches> {
    Flow { code, states }.through("", unknown).map(drop)
}

struct Flow<'a> {
    code: &'a WorkingCode,
    states: &'a [OfferedState<'a>],
}

impl Flow<'_> {
    /// Whether anything in a module is unknown, given its unknown variables.
    fn through(&self, key: &str, variables: &UnknownVariables) -> Result<bool, UnknownReaches> {
        let Some(module) = self.code.0.get(key) else { return Ok(!variables.is_empty()) };
        let inner = |name: &str| if key.is_empty() { name.to_owned() } else { format!("{key}.{name}") };
        // Each named thing of the module, with what it refers to.
        let mut things = BTreeMap::<String, Vec<Reference>>::new();
        for (_, block) in module.blocks() {
            let name = match &*block.kind {
                "resource" => block.labels.join("."),
                "data" | "ephemeral" | "module" => format!("{}.{}", block.kind, block.labels.join(".")),
                "provider" | "terraform" | "output" => block.kind.to_string(),
                "locals" => {
                    let locals = block.body.attributes.iter();
                    things.extend(
                        locals.map(|local| (format!("local.{}", local.name), local.value.references())),
                    );
                    continue;
                }
                _ => continue,
            };
            things.entry(name).or_default().extend(block.body.references());
        }
        let numbers: FxHashMap<_, _> = things.keys().map(String::as_str).zip(0..).collect();
        let (mut users, mut starts) = (vec![Vec::new(); things.len()], Vec::new());
        for (number, (name, references)) in things.iter().enumerate() {
            let has_own_unknown = match name.strip_prefix("module.") {
                Some(called) if !self.states.is_empty() => {
                    self.through(&inner(called), &UnknownVariables::new())?
                }
                _ => false,
            };
            starts.extend(
                (has_own_unknown || references.iter().any(|it| self.is_unknown(it, variables)))
                    .then_some(number),
            );
            references
                .iter()
                .filter_map(|it| numbers.get(&*thing_of(it)?))
                .for_each(|used| users[*used].push(number));
        }
        let reached: BTreeSet<_> =
            reachable(&starts, |thing| users[thing].iter().copied()).into_iter().chain(starts).collect();
        let is_reached = |name: &str| numbers.get(name).is_some_and(|number| reached.contains(number));
        if is_reached("provider") {
            return Err(UnknownReaches::Provider);
        } else if is_reached("terraform") {
            return Err(UnknownReaches::Backend);
        }
        // A module that is called may configure a provider of its own.
        for (_, call) in module.blocks().filter(|(_, block)| &*block.kind == "module") {
            let is_unknown = |it: &Reference| {
                self.is_unknown(it, variables) || thing_of(it).is_some_and(|name| is_reached(&name))
            };
            let arguments =
                call.body.attributes.iter().filter(|it| it.value.references().iter().any(is_unknown));
            let given: UnknownVariables =
                arguments.map(|it| (it.name.to_string(), PlannedValue::Unknown(().into()))).collect();
            if !given.is_empty() && self.has_provider_below(&inner(call.label(0))) {
                self.through(&inner(call.label(0)), &given)?;
            }
        }
        Ok(is_reached("output"))
    }

    fn has_provider_below(&self, key: &str) -> bool {
        let below = self.code.0.range(key.to_owned()..).take_while(|(other, _)| other.starts_with(key));
        below.flat_map(|(_, module)| module.blocks()).any(|(_, block)| &*block.kind == "provider")
    }

    fn is_unknown(&self, reference: &Reference, variables: &UnknownVariables) -> bool {
        let path_from =
            |start: usize| Vec::from_iter(reference.steps.iter().skip(start).map_while(Accessor::name));
        match (reference.root, reference.name_at(0)) {
            ("var", Some(name)) => {
                variables.get(name).is_some_and(|value| value.has_unknown_at(&path_from(1)))
            }
            ("data", Some(DATA_SOURCE)) => {
                let outputs = reference.steps.iter().position(|step| step.name() == Some("outputs"));
                let path = outputs.map(|outputs| path_from(outputs + 1)).unwrap_or_default();
                self.states.iter().any(|state| state.outputs.has_unknown_at(&path))
            }
            _ => false,
        }
    }
}

/// The name of the local, resource, data source or module that a reference is to.
fn thing_of(reference: &Reference) -> Option<String> {
    let first = format!("{}.{}", reference.root, reference.name_at(0)?);
    Some(if matches!(reference.root, "data" | "ephemeral") {
        format!("{first}.{}", reference.name_at(1)?)
    } else {
        first
    })
}
