//! Tells a stack that moved from one that was removed.

use std::sync::Arc;

use super::past::{Before, Renames, became_template, has_config};
use crate::diagnostic::{Diagnostic, Result, Severity, Span};
use crate::path::RepoPath;
use crate::project::graph::StackId;
use crate::repo::git::{ChangeKind, Commit, FileChange};
use crate::stack::Stack;
use crate::stack::reads::CONFIG_FILES;
use crate::stack::terraform::{Address, Likeness};
use crate::stack::terragrunt::STACK_FILE;

/// A stack whose state seems to have been left behind.
pub struct SuspectMove {
    pub from: RepoPath,
    /// `None` if it became a template or left the project.
    pub to: Option<StackId>,
    /// Where it still had its old address.
    pub commit: Commit,
    pub diagnostic: Diagnostic,
}

impl Before<'_> {
    /// The old stacks whose state has no owner any more, and the moves that need an answer. Notes the heirs.
    pub(super) fn moves(
        &mut self,
        added: &[StackId],
        changes: &[FileChange],
        renames: Renames,
    ) -> Result<(Vec<StackId>, Vec<SuspectMove>)> {
        let (now, settings) = (self.now, self.settings);
        let (mut retired, mut suspects, mut removed, mut added) =
            (Vec::new(), Vec::new(), Vec::new(), added.to_vec());
        for (id, old) in self.stacks.iter().enumerate() {
            let today = self.today(id);
            if today.is_some_and(|today| !changed_address(old, &now.stacks[today])) {
                continue;
            }
            let heir = self
                .declared_heir(&old.path)
                .or_else(|| added.iter().copied().find(|new| has_same_state(old, &now.stacks[*new])));
            if let Some(heir) = heir {
                added.retain(|new| *new != heir);
                self.heirs.insert(id, heir);
            } else if settings.covers(&settings.destroy, &old.path) {
                retired.push(id);
            } else if let Some(today) = today {
                suspects.push(self.suspect(old, &now.stacks[today]));
            } else if self.is_forgotten(&old.path) {
                continue;
            } else if became_template(now, old) {
                suspects.push(self.abandoned(old));
            } else {
                removed.push(id);
            }
        }
        if !removed.is_empty() {
            let elsewhere = self.added_elsewhere(changes);
            let new: Vec<_> = added.iter().map(|new| &now.stacks[*new]).chain(&elsewhere).collect();
            let pairs = if new.is_empty() { Vec::new() } else { renames()? };
            for old in removed.iter().map(|id| &self.stacks[*id]) {
                let paired = pairs.iter().filter(|(from, _)| from.directory() == old.path);
                let paired: Vec<_> = paired.map(|(_, to)| to.directory()).collect();
                let alike =
                    new.iter().rev().filter_map(|new| Some((self.signs_of_rename(old, new, &paired)?, new)));
                suspects.extend(alike.max_by_key(|(signs, _)| *signs).map(|(_, new)| self.suspect(old, new)));
            }
        }
        retired.extend(removed);
        retired.sort_unstable();
        Ok((retired, suspects))
    }

    /// The new stacks outside the project.
    fn added_elsewhere(&self, changes: &[FileChange]) -> Vec<Arc<Stack>> {
        let configs = changes.iter().filter(|FileChange { path, kind }| {
            *kind == ChangeKind::Added && CONFIG_FILES.contains(&path.name())
        });
        self.now
            .stacks_outside(&self.settings.directory, configs.map(|config| config.path.directory()).collect())
    }

    /// What two stacks have in common, the most telling first; `None` if that is too little.
    fn signs_of_rename(&self, old: &Stack, new: &Stack, paired: &[RepoPath]) -> Option<[bool; 4]> {
        let same_source = old.sources.iter().any(|source| source.is_known() && new.sources.contains(source))
            || old.generated_in.is_some() && old.config == new.config;
        let same_key = states(old, new)
            .is_some_and(|(old, new)| old.has_known_key() && old.likeness(new) != Likeness::Different);
        let (same_name, is_paired) = (old.path.name() == new.path.name(), paired.contains(&new.path));
        let signs = [same_key, same_name, is_paired, same_source];
        let is_enough = match [old, new].map(|stack| stack.path.is_within(&self.settings.directory)) {
            [true, true] => signs.contains(&true),
            [false, false] => false,
            // Projects share boilerplate and modules. A state that is still in use has a guard of its own.
            _ => !has_same_state(old, new) && (same_key || same_name && (is_paired || same_source)),
        };
        is_enough.then_some(signs)
    }

    fn declared_heir(&self, path: &RepoPath) -> Option<StackId> {
        self.settings.later_paths(path).iter().find_map(|later| self.now.id(later))
    }

    /// Under `forget`, or moved to a stack that is another project's.
    fn is_forgotten(&self, path: &RepoPath) -> bool {
        let (settings, later) = (self.settings, self.settings.later_paths(path));
        let is_handed_over =
            |path: &RepoPath| !path.is_within(&settings.directory) && has_config(self.now, path);
        later.iter().any(is_handed_over)
            || later.iter().chain([path]).any(|path| settings.covers(&settings.forget, path))
    }

    /// The states of the stacks that are gone, and whose resources the settings keep.
    pub(super) fn spared_states(&self) -> Vec<Address> {
        let gone = self.stacks.iter().filter(|old| self.now.id(&old.path).is_none());
        gone.filter(|old| self.is_forgotten(&old.path) || self.declared_heir(&old.path).is_some())
            .filter_map(|old| old.code.state.clone().filter(|state| !state.is_private))
            .collect()
    }

    fn suspect(&self, old: &Stack, new: &Stack) -> SuspectMove {
        let settings = self.settings;
        let address = |stack: &Stack| {
            stack.code.state.as_ref().map_or("an unknown address".to_owned(), Address::to_string)
        };
        let (before, after) = (address(old), address(new));
        let what = match old.path == new.path {
            true => format!("the state of {} moves", new.path),
            false if before == after => {
                format!("{} looks like {} renamed, which may move its state", new.path, old.path)
            }
            false => format!("{} looks like {} renamed, which moves its state", new.path, old.path),
        };
        let migrate = if before == after { "if both are the same state," } else { "migrate the state and" };
        let (from, to_path) = (settings.spell(&old.path), settings.spell(&new.path));
        let otherwise = match old.path.is_within(&settings.directory) {
            true => format!("`destroy: [{from}]` to destroy the old resources"),
            false => format!("`forget: [{from}]` to leave the old resources alone"),
        };
        let diagnostic = Diagnostic::error(format!(
            "{what} from {before} to {after}; an apply would create everything again"
        ))
        .at(new.span())
        .help(format!(
            "{migrate} add `moved: [{{from: {from}, to: {to_path}}}]` to {}, or add {otherwise}",
            settings.file()
        ));
        SuspectMove {
            from: old.path.clone(),
            to: self.now.id(&new.path),
            commit: self.commit.clone(),
            diagnostic: diagnostic.about(&new.path),
        }
    }

    fn abandoned(&self, old: &Stack) -> SuspectMove {
        let (file, why, severity) = match &old.generated_in {
            Some(origin) => (
                origin.child(STACK_FILE),
                "needs `values` or is copied by another stack file",
                Severity::Error,
            ),
            // That is how every template without `values` starts.
            None if self.now.expansion.is_template(&old.path) => {
                (old.config.clone(), "is copied by a stack file", Severity::Warning)
            }
            None => (old.config.clone(), "needs `values`", Severity::Error),
        };
        let (path, settings) = (self.settings.spell(&old.path), self.settings.file());
        let message = format!("{} is no longer a stack, because this file {why}", old.path);
        let diagnostic = Diagnostic::new(severity, message).at(Span::start_of(&file)).help(format!(
            "if it is meant to be a template, add `forget: [{path}]` or `destroy: [{path}]` to {settings}; \
             a catalog that was never applied belongs under `exclude`"
        ));
        SuspectMove {
            from: old.path.clone(),
            to: None,
            commit: self.commit.clone(),
            diagnostic: diagnostic.about(&old.path),
        }
    }
}

fn states<'a>(old: &'a Stack, new: &'a Stack) -> Option<(&'a Address, &'a Address)> {
    old.code.state.as_ref().zip(new.code.state.as_ref())
}

fn has_same_state(old: &Stack, new: &Stack) -> bool {
    states(old, new).is_some_and(|(old, new)| !old.is_private && old.likeness(new) == Likeness::Same)
}

/// A private state does not outlive its job, so nothing is left behind when a stack gains a backend.
fn changed_address(old: &Stack, new: &Stack) -> bool {
    states(old, new).is_some_and(|(old, new)| !old.is_private && old.was_changed_to(new))
}
