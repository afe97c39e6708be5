//! Expands a unit again if the settings change a variable that its stack files read. Each job generates its unit
//! with its own variables, so the result may differ from the first expansion.

use std::collections::BTreeMap;

use super::members::{self, Expanded, Member};
use super::{Expansion, Generated};
use crate::diagnostic::{Diagnostic, Span};
use crate::path::RepoPath;
use crate::stack::reads::Revision;
use crate::stack::terragrunt::STACK_FILE;

impl Expansion {
    pub(super) fn follow_job_variables(&mut self, sources: &mut Revision) {
        let settings = sources.settings.clone();
        if settings.stacks.is_empty() {
            return;
        }
        // By origin: each set of variables that differs from the origin's, and the units that have it.
        let mut origins = BTreeMap::new();
        for (path, unit) in &self.units {
            let (usual, groups) = origins
                .entry(unit.origin.clone())
                .or_insert_with(|| (settings.job_variables(&unit.origin), Vec::new()));
            let own = settings.job_variables(path);
            let differs = |name| {
                (own.plan.get(name), own.apply.get(name)) != (usual.plan.get(name), usual.apply.get(name))
            };
            if *path != unit.origin && unit.variables.names.iter().any(differs) {
                let index =
                    groups.iter().position(|(variables, _)| *variables == own).unwrap_or(groups.len());
                groups.extend((index == groups.len()).then(|| (own, Vec::new())));
                groups[index].1.push(path.clone());
            }
        }
        for (origin, (_, groups)) in origins {
            groups.into_iter().for_each(|(_, units)| self.generate_again(sources, &origin, &units));
        }
    }

    /// Expands these units again. `units` are sorted, and their jobs have the same variables.
    fn generate_again(&mut self, sources: &mut Revision, origin: &RepoPath, units: &[RepoPath]) {
        let mut missing: BTreeMap<_, _> = units.iter().map(|unit| (unit.clone(), ())).collect();
        let mut pending = vec![(origin.clone(), Generated::start(sources, origin, &units[0]))];
        while let Some((directory, parent)) = pending.pop() {
            let Expanded::Members(members, unfetched) = members::read(sources, &directory, &parent) else {
                continue;
            };
            self.unfetched.extend(unfetched);
            for member in members {
                let Member { name, generated, .. } = &member;
                if name.is_stack {
                    // The units of one nested stack share its copy.
                    let is_same = generated.original_path() == sources.copies.get(&name.path);
                    if is_same && name.path.entries_below(&missing).next().is_some() {
                        pending.push((member.name.path, member.generated));
                    }
                } else if missing.remove(&name.path).is_some() {
                    self.add(sources, member, &mut Default::default());
                }
            }
        }
        for unit in missing.into_keys() {
            let message = "with the `variables` of this unit's jobs, its stack files do not generate it as they do for the rest";
            let fault =
                Diagnostic::error(message).at(Span::start_of(&origin.child(STACK_FILE))).help(format!(
                    "give those variables to the whole directory: {}",
                    sources.settings.stack_entry(&origin.child("**"), "job: {variables: ...}")
                ));
            self.units.entry(unit).and_modify(|unit| unit.fault = Some(fault));
        }
    }
}
