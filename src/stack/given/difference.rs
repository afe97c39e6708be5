//! Finds the differences between two versions of a stack's values and code.

use std::collections::BTreeMap;

use super::{Given, GivenPart};
use crate::stack::Stack;
use crate::stack::reads::Read;
use crate::stack::terraform::{Causes, ChangedCode, ChangedPart, Outputs};

pub struct GivenDifference {
    pub parts: Vec<GivenPart>,
    pub code: ChangedCode,
}

impl Given {
    pub fn since(&self, old: &Self) -> GivenDifference {
        let mut sides = BTreeMap::<_, [_; 2]>::new();
        for (side, given) in [old, self].into_iter().enumerate() {
            given.parts.iter().for_each(|(part, digest)| sides.entry(part).or_default()[side] = *digest);
        }
        let differing = sides.into_iter().filter(|(_, [old, new])| old != new || new.is_none());
        let mut code = self.modules.changed_since(&old.modules);
        // Another ref is no difference if it leads to the same files.
        for ((caller, label), _) in
            self.fetched_calls.iter().filter(|(call, new)| old.fetched_calls.get(call) == Some(new))
        {
            let address = format!("module.{label}");
            let is_source =
                |part: &ChangedPart| part.address == address && part.argument.as_deref() == Some("source");
            code.get_mut(caller).into_iter().for_each(|parts| parts.retain(|part| !is_source(part)));
        }
        code.retain(|_, parts| !parts.is_empty());
        GivenDifference { parts: differing.map(|(part, _)| part.clone()).collect(), code }
    }

    /// What the traced evaluation of this stack read.
    pub fn reads<'a>(&'a self, stack: &'a Stack) -> impl Iterator<Item = &'a Read> {
        let usual = self.reads.is_none().then(|| stack.reads()).into_iter().flatten();
        usual.chain(self.reads.iter().flatten()).chain(&self.handed_over)
    }

    /// The outputs that a difference can change.
    pub fn outputs_after(&self, difference: GivenDifference) -> Outputs {
        let mut causes = Causes { code: difference.code, ..Causes::default() };
        for part in difference.parts.into_iter().filter(|part| !part.only_fails()) {
            let GivenPart::Input(name) = part else { return Outputs::All };
            causes.variables.insert(name);
        }
        self.outputs_reached_by(causes)
    }

    /// The outputs that can change with these causes, or at any apply.
    pub fn outputs_reached_by(&self, mut causes: Causes) -> Outputs {
        let Some(volatile) = self.volatile_inputs.as_ref().filter(|_| !self.is_incomparable) else {
            return Outputs::All;
        };
        causes.variables.extend(volatile.iter().cloned());
        match self.runs_programs && !causes.variables.is_empty() {
            true => Outputs::All,
            false => self.modules.outputs_reached_by(&causes),
        }
    }
}

impl GivenDifference {
    /// A name for each difference, such as `input image`.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let code = self.code.iter().flat_map(|(directory, parts)| {
            let place = directory.as_ref().map(|directory| format!(" in {directory}")).unwrap_or_default();
            let mut names: Vec<_> = parts.iter().map(|part| format!("{}{place}", part.address)).collect();
            names.dedup();
            names
        });
        // These follow from most other differences, so they are named only if nothing else differs.
        let (vague, others): (Vec<_>, Vec<_>) =
            self.parts.iter().partition(|part| **part == GivenPart::Files || part.only_fails());
        let named = if others.is_empty() && self.code.is_empty() { vague } else { others };
        named.into_iter().map(ToString::to_string).chain(code)
    }
}
