//! The `moved` entries, and where they lead.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Settings;
use crate::path::RepoPath;

/// A stack, or a directory of stacks, whose state has been migrated.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Move {
    /// The old path.
    pub from: String,
    /// The new path. It is the same as `from` if only the state's address changed.
    pub to: String,
    /// For a stack whose state moves while its directory stays: the address that the state had.
    pub state: Option<String>,
}

/// An index of the `moved` entries: for each `from`, the position and the `to` of each entry that has it.
pub(super) type MovesByOrigin = OnceLock<FxHashMap<RepoPath, Vec<(usize, RepoPath)>>>;

impl Settings {
    /// Whether an entry names this as the address that a stack's state has left.
    pub fn names_old_state(&self, stack: &RepoPath, address: &str) -> bool {
        let covers =
            |entry: &Move| self.directory.join(&entry.from).is_some_and(|from| stack.is_within(&from));
        self.moved.iter().any(|entry| entry.state.as_deref() == Some(address) && covers(entry))
    }

    /// Whether an entry says that a stack's state moves in place, and does not say from where.
    pub fn moves_in_place(&self, stack: &RepoPath) -> bool {
        let is_named =
            |entry: &Move| entry.state.is_some() && self.directory.join(&entry.from).as_ref() == Some(stack);
        self.later_paths(stack).contains(stack) && !self.moved.iter().any(is_named)
    }

    /// Whether an entry moves a stack to another path, and not only its state.
    pub fn is_moved_away(&self, path: &RepoPath) -> bool {
        self.later_paths(path).iter().any(|later| later != path)
    }

    /// Whether an entry forgets a stack or moves it to another path, so that its resources stay.
    pub fn hands_on(&self, path: &RepoPath) -> bool {
        self.covers(&self.forget, path) || self.is_moved_away(path)
    }

    /// The paths that this path was moved to, following chains of entries, nearest first. An entry for a
    /// directory also covers everything under it.
    pub fn later_paths(&self, path: &RepoPath) -> Vec<RepoPath> {
        let by_origin = self.moves_by_origin.get_or_init(|| {
            let mut by_origin = FxHashMap::<_, Vec<_>>::default();
            for (place, Move { from, to, .. }) in self.moved.iter().enumerate() {
                if let Some((from, to)) = self.directory.join(from).zip(self.directory.join(to)) {
                    by_origin.entry(from).or_default().push((place, to));
                }
            }
            by_origin
        });
        // Each entry counts once, so that a loop of them ends.
        let (mut paths, mut used) = (vec![path.clone()], FxHashSet::default());
        for next in 0.. {
            let Some(path) = paths.get(next) else { break };
            let mut found = Vec::new();
            for (from, entries) in path.ancestors().filter_map(|above| by_origin.get_key_value(above)) {
                let unused = entries.iter().filter(|(place, _)| used.insert(*place));
                found.extend(unused.map(|(place, to)| (place, to.child(path.below(from).unwrap_or("")))));
            }
            found.sort();
            paths.extend(found.into_iter().map(|(_, to)| to));
        }
        paths.split_off(1)
    }
}
