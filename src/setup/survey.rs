//! What is in a repository, and what of it cannot run.

use std::collections::{BTreeMap, BTreeSet};

use super::settings_file::reason;
use super::{Draft, variables};
use crate::change::Filter;
use crate::diagnostic::{Diagnostic, counted};
use crate::path::RepoPath;
use crate::project::Project;
use crate::stack::terragrunt::unset_variable_in;

pub struct Survey {
    pub stacks: usize,
    layers: usize,
    needs_fetching: bool,
    /// Each stack that has errors and is not excluded, with the first of them.
    pub broken: BTreeMap<RepoPath, Diagnostic>,
    /// The stacks that get a job, and use the outputs of one that does not.
    pub stranded: Vec<RepoPath>,
    /// The variables without which some stack's order is unknown. Such a stack does not count as broken.
    pub missing_variables: BTreeSet<String>,
    /// Whether each variable that is read has a default.
    variables: BTreeMap<String, bool>,
}

impl Survey {
    pub fn of(project: &Project, filter: &Filter) -> Self {
        let here = Vec::from_iter(project.ids().filter(|id| project.path(*id).is_within(filter.directory)));
        let (mut broken, mut missing_variables) = (BTreeMap::new(), BTreeSet::new());
        for &id in here.iter().filter(|id| filter.leaves_out(project.path(**id)).is_none()) {
            let errors: Vec<_> = project.errors(id).collect();
            let missing: Vec<_> =
                errors.iter().filter_map(|error| unset_variable_in(&error.message)).collect();
            let unit = project.expansion.units.get(project.path(id));
            let unfetched = unit.and_then(|unit| unit.fetch_failure.as_ref());
            let first = errors.first().filter(|_| missing.is_empty()).map(|error| unfetched.unwrap_or(error));
            broken.extend(first.map(|error| (project.path(id).clone(), error.clone())));
            missing_variables.extend(missing.into_iter().map(str::to_owned));
        }
        let layers = project.layers();
        let has_job = |path: &RepoPath| filter.leaves_out(path).is_none();
        let stranded = here.iter().map(|id| &project.stacks[*id]).filter(|stack| {
            has_job(&stack.path)
                && stack.dependencies.iter().any(|used| {
                    !used.label.is_empty()
                        && used.target.is_within(filter.directory)
                        && !has_job(&used.target)
                })
        });
        Self {
            stacks: here.len(),
            layers: here.iter().map(|id| layers[*id]).collect::<BTreeSet<_>>().len(),
            needs_fetching: project.needs_fetching(),
            broken,
            stranded: stranded.map(|stack| stack.path.clone()).collect(),
            missing_variables,
            variables: variables::read_by(project),
        }
    }

    /// Answers what was found, and tells whether that changed the draft. Fetching comes first, since it may
    /// mend stacks.
    pub fn amend(&self, draft: &mut Draft) -> bool {
        if self.needs_fetching && !draft.fetches {
            draft.fetches = true;
            return true;
        }
        let before = draft.excluded.len();
        draft.excluded.extend(self.broken.clone());
        draft.excluded.len() > before
    }

    /// The lines that tell a person what is here. `draft` is the settings file, if it is new.
    pub fn account(&self, draft: Option<&Draft>) -> Vec<String> {
        let mut lines =
            vec![format!("Found {} in {}.", counted(self.stacks, "stack"), counted(self.layers, "layer"))];
        if draft.is_some_and(|draft| draft.fetches) {
            lines.push("Turned `sources.fetch` on, because a stack file has remote units.".into());
        }
        if let Some(Draft { excluded, .. }) = draft.filter(|draft| !draft.excluded.is_empty()) {
            lines.push(format!("Excluded {} that cannot run:", counted(excluded.len(), "stack")));
            lines.extend(excluded.iter().map(|(stack, error)| format!("  {stack}: {}", reason(error))));
        }
        for (heading, with_default) in [("must have", false), ("may have", true)] {
            let names = self.variables.iter().filter(|(_, has_default)| **has_default == with_default);
            let names: Vec<_> = names.map(|(name, _)| name.escape_debug().to_string()).collect();
            lines.extend(
                (!names.is_empty()).then(|| format!("Variables that jobs {heading}: {}.", names.join(", "))),
            );
        }
        lines
    }
}
