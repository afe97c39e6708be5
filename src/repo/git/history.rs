//! Finds a merge base, which in a shallow clone can be missing or wrong.

use super::objects::Commit;
use super::repository::{Repository, failure};
use crate::diagnostic::{ErrorKind, Result};

const DEEPENINGS: [&str; 3] = ["--deepen=100", "--deepen=2000", "--unshallow"];
const UNSHALLOW: &str = "run `git fetch --unshallow`; in GitLab, set GIT_DEPTH: \"0\" on this job";

impl Repository {
    pub fn resolve(&self, revision: &str) -> Result<Option<Commit>> {
        self.backend.resolve(revision).map_err(failure)
    }

    pub fn head(&self) -> Result<Commit> {
        self.pinned.clone().map_or_else(|| self.resolve("HEAD"), |commit| Ok(Some(commit)))?.ok_or_else(
            || {
                ErrorKind::Git
                    .error("the repository has no commit to compare")
                    .help("commit first, or pass --all")
            },
        )
    }

    /// Whether `first` is `second` or one of its ancestors. A shallow clone is deepened before the answer is no.
    pub fn is_ancestor(&self, first: &Commit, second: &Commit) -> Result<bool> {
        let ask = || Ok(self.reopen()?.backend.merge_bases(first, second).map_err(failure)?.contains(first));
        if first == second || ask()? {
            return Ok(true);
        }
        if self.is_shallow() { self.unshallow().and_then(|()| ask()) } else { Ok(false) }
    }

    /// Fetches the history that a shallow clone lacks.
    pub fn unshallow(&self) -> Result<()> {
        let cuts = self.shallow_ends();
        if cuts.is_empty() || self.deepen(&cuts, "--unshallow") {
            return Ok(());
        }
        Err(ErrorKind::Git.error("this clone is shallow, and its history cannot be fetched").help(UNSHALLOW))
    }

    /// The merge base of HEAD and `other`, which messages call `name`.
    pub fn merge_base(&self, other: &Commit, name: &str, progress: &dyn Fn(&str)) -> Result<Commit> {
        let head = self.head()?;
        let mut deepenings = DEEPENINGS.into_iter();
        loop {
            let history = self.reopen()?.backend;
            let bases = history.merge_bases(&head, other).map_err(failure)?;
            // A nearer base can hide behind any cut in the history since the bases that were found.
            let mut cuts = self.shallow_ends();
            if !cuts.is_empty() && !bases.contains(other) && !bases.contains(&head) {
                let since = history.commits_since(&bases, [&head, other]).map_err(failure)?;
                cuts.retain(|cut| since.contains(cut));
            } else {
                cuts.clear();
            }
            if cuts.is_empty() {
                return bases.into_iter().min().ok_or_else(|| {
                    ErrorKind::Git
                        .error(format!("{name} and HEAD have no common history"))
                        .help("name the branch that this one started from, or pass --all")
                });
            }
            progress(&format!("fetching the history back to {name}"));
            if !deepenings.next().is_some_and(|option| self.deepen(&cuts, option)) {
                let message = format!("this clone is too shallow to find the merge base with {name}");
                return Err(ErrorKind::Git.error(message).help(UNSHALLOW));
            }
        }
    }
}
