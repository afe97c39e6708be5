//! The variables that lift a guard. Each holds `STACK@COMMIT` for one stack at one commit, or `true` for all.

use crate::diagnostic::printable;
use crate::environment::Environment;
use crate::path::RepoPath;
use crate::repo::git::Commit;

const SHORTEST_COMMIT: usize = 7;

#[derive(Clone, Copy)]
pub enum Override {
    /// The review gate.
    Destroy,
    /// The guard against an apply that would undo a newer one.
    Outdated,
    /// The guard against a plan that builds a deployed stack again from an empty state.
    EmptyState,
}

impl Override {
    pub const ALL: [Self; 3] = [Self::Destroy, Self::Outdated, Self::EmptyState];

    pub fn variable(self) -> &'static str {
        match self {
            Self::Destroy => "TGPIPE_ALLOW_DESTROY",
            Self::Outdated => "TGPIPE_ALLOW_OUTDATED",
            Self::EmptyState => "TGPIPE_ALLOW_EMPTY_STATE",
        }
    }

    /// Several pairs are separated by commas.
    pub fn holds(self, environment: &Environment, stack: &RepoPath, commit: Option<&Commit>) -> bool {
        let value = environment.get(self.variable()).unwrap_or_default().trim();
        let is_this = |(path, start): (&str, &str)| {
            RepoPath::new(path).as_ref() == Some(stack)
                && start.len() >= SHORTEST_COMMIT
                && commit.is_some_and(|commit| commit.to_string().starts_with(start))
        };
        value == "true" || value.split(',').filter_map(|pair| pair.trim().rsplit_once('@')).any(is_this)
    }

    /// Such as `TGPIPE_ALLOW_DESTROY=live/db@0123abcd`.
    pub fn assignment(self, stack: &RepoPath, commit: Option<&Commit>) -> String {
        let value =
            commit.map_or("true".to_owned(), |commit| printable(&format!("{stack}@{}", commit.short())));
        format!("{}={value}", self.variable())
    }
}
