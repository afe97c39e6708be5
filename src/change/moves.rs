//! Tells a stack that moved from one that was removed.

use rustc_hash::FxHashSet;

use super::diff::Diff;
use super::past::{became_template, has_config};
use super::renames::{Newcomers, has_same_state, states};
use super::then::{OldId, Then};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::path::RepoPath;
use crate::project::graph::StackId;
use crate::repo::git::Commit;
use crate::settings::yaml::quoted;
use crate::stack::Stack;
use crate::stack::terraform::{Address, ByKey};
use crate::stack::terragrunt::STACK_FILE;

/// A stack whose state seems to have been left behind.
#[derive(Clone)]
pub struct SuspectMove {
    pub from: RepoPath,
    /// `None` if it became a template or left the project.
    pub to: Option<StackId>,
    /// Where it still had its old address.
    pub commit: Commit,
    pub diagnostic: Diagnostic,
}

impl Then<'_> {
    /// The old stacks whose state no stack has now, and the moves that the settings do not explain. It also
    /// records in `heirs` which stack took over each state.
    pub(super) fn moves(&mut self, diff: &Diff) -> Result<(Vec<OldId>, Vec<SuspectMove>)> {
        let (now, settings) = (self.now, self.settings);
        let (mut retired, mut suspects, mut removed) = (Vec::new(), Vec::new(), Vec::new());
        let added_by_key: ByKey<StackId> = self
            .added
            .iter()
            .filter_map(|new| Some((&*now.stacks[*new].code.state.as_ref()?.key, *new)))
            .collect();
        let mut inherited = FxHashSet::default();
        for (id, old) in self.stacks.iter().enumerate() {
            let today = self.today(id);
            if today.is_some_and(|today| !changed_address(old, &now.stacks[today])) {
                continue;
            }
            let takes_over =
                |new: &&StackId| !inherited.contains(*new) && has_same_state(old, &now.stacks[**new]);
            let same_state =
                || added_by_key.get(&old.code.state.as_ref()?.key).iter().find(takes_over).copied();
            let declared = self
                .declared_heir(&old.path)
                .filter(|heir| Some(*heir) != today || self.accepts_in_place(old, diff));
            if let Some(heir) = declared.or_else(same_state) {
                inherited.insert(heir);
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
            let unclaimed = self.added.iter().filter(|new| !inherited.contains(*new));
            let newcomers = Newcomers::new(self.comparer, diff, unclaimed.copied())?;
            let removed = Vec::from_iter(removed.iter().map(|id| &*self.stacks[*id]));
            suspects.extend(newcomers.pair(&removed).into_iter().map(|(old, new)| self.suspect(old, new)));
        }
        retired.extend(removed);
        retired.sort_unstable();
        Ok((retired, suspects))
    }

    fn declared_heir(&self, path: &RepoPath) -> Option<StackId> {
        self.settings.later_paths(path).iter().find_map(|later| self.now.id(later))
    }

    /// Whether a `moved` entry with the same `from` and `to` covers this move. Such an entry covers only the
    /// move that it was added with, or a move from the address in its `state`.
    fn accepts_in_place(&self, old: &Stack, diff: &Diff) -> bool {
        let is_new = diff.old_settings.as_ref().is_some_and(|before| !before.moves_in_place(&old.path));
        let address = old.code.state.as_ref().map(Address::to_string).unwrap_or_default();
        is_new && self.settings.moves_in_place(&old.path)
            || self.settings.names_old_state(&old.path, &address)
    }

    /// Whether a path is listed under `forget`, or was moved to a stack in another project.
    fn is_forgotten(&self, path: &RepoPath) -> bool {
        let (settings, later) = (self.settings, self.settings.later_paths(path));
        let is_handed_over =
            |path: &RepoPath| !path.is_within(&settings.directory) && has_config(self.now, path);
        later.iter().any(is_handed_over)
            || later.iter().chain([path]).any(|path| settings.covers(&settings.forget, path))
    }

    /// The states of the stacks that are gone, and whose resources the settings keep.
    pub(super) fn kept_states(&self) -> Vec<Address> {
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
        // The entry that is there was for an earlier move.
        let is_repeated = old.path == new.path && settings.later_paths(&old.path).contains(&old.path);
        let state = if is_repeated { format!(", state: {}", quoted(&before)) } else { String::new() };
        let otherwise = match old.path.is_within(&settings.directory) {
            true => format!("`destroy: [{from}]` to destroy the old resources"),
            false => format!("`forget: [{from}]` to leave the old resources alone"),
        };
        let diagnostic = Diagnostic::error(format!(
            "{what} from {before} to {after}; an apply would create everything again"
        ))
        .at(new.span())
        .help(format!(
            "{migrate} add `moved: [{{from: {from}, to: {to_path}{state}}}]` to {}, or add {otherwise}",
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
        let (file, why) = match &old.generated_in {
            Some(origin) => (origin.child(STACK_FILE), "needs `values` or is copied by another stack file"),
            None if self.now.expansion.is_template(&old.path) => {
                (old.config.clone(), "is copied by a stack file")
            }
            None => (old.config.clone(), "needs `values`"),
        };
        let (path, settings) = (self.settings.spell(&old.path), self.settings.file());
        let message = format!("{} is no longer a stack, because this file {why}", old.path);
        let diagnostic = Diagnostic::error(message).at(Span::start_of(&file)).help(format!(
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

/// Whether a stack's state has a new address. A local state inside the checkout does not outlive its job, so
/// nothing is left behind when such a stack gains a backend.
fn changed_address(old: &Stack, new: &Stack) -> bool {
    states(old, new).is_some_and(|(old, new)| !old.is_private && old.was_changed_to(new))
}
