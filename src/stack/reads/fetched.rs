//! A stack's access to sources in other repositories.

use std::collections::BTreeSet;

use super::{Recorder, Revision};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Span};
use crate::path::RepoPath;
use crate::repo::remote::{GitAddress, GitSource, SourceOf, WrittenSource};
use crate::repo::tree::{Node, split_mounted};

/// The directory that a source names.
#[derive(Clone)]
pub struct SourceDirectory {
    pub path: RepoPath,
    /// For a `unit` or a `stack` block: the directory that is downloaded, which is the part before `//` or a whole
    /// repository.
    pub top: RepoPath,
}

impl<'s> Recorder<'s> {
    /// The directory of a fetched source; `None` if the source is not in git, or has not been fetched. The error is
    /// a warning.
    pub fn fetched(&self, source: &str, of: SourceOf, at: &Span) -> Result<Option<SourceDirectory>> {
        let written = WrittenSource::split(source);
        let warning = |what: &dyn std::fmt::Display, why: &str| {
            Diagnostic::warning(self.redact(&format!("cannot fetch {what}: {why}")))
                .with_kind(ErrorKind::Git)
                .at(at.clone())
                .help("correct the source, or let git read it here; until then, what it holds is unknown")
        };
        let fetcher = self.sources.fetcher.as_ref();
        self.with_notes(|notes| notes.has_moving_source |= written.may_move(of));
        let GitSource { address, subdirectory } = match written.is_git(of).then(|| written.to_git()) {
            Some(Ok(source)) => source,
            Some(Err(why)) if fetcher.is_some() => return Err(warning(&"this source", why)),
            _ => return Ok(None),
        };
        match fetcher.and_then(|fetcher| fetcher.outcome(&address)) {
            Some(Ok(top)) => {
                self.with_notes(|notes| notes.versions.push(address));
                Ok(Some(SourceDirectory { path: top.child(subdirectory.as_str()), top }))
            }
            Some(Err(why)) => Err(warning(&address, &why)),
            None => {
                self.recorded.borrow_mut().unfetched.insert(address);
                Ok(None)
            }
        }
    }

    /// The entry at a path whose read is already recorded.
    pub fn entry(&self, path: &RepoPath) -> Option<&'s Node> {
        self.index().entry(path)
    }

    /// Text that differs whenever the content of a fetched file does.
    pub fn version(&self, file: &RepoPath) -> Option<String> {
        self.index().version(file)
    }

    /// Whether `changes.ignore` covers a fetched file, by its path in its own repository.
    pub fn is_ignored_in_source(&self, file: &RepoPath) -> bool {
        split_mounted(file).is_some_and(|(_, path)| self.sources.settings.changes.ignore.cover(path))
    }
}

impl Revision {
    /// Fetches the sources that evaluations lacked. Returns whether those evaluations should be repeated.
    pub fn fetch<'a>(&self, addresses: impl Iterator<Item = &'a GitAddress>) -> bool {
        let Some(fetcher) = &self.fetcher else { return false };
        let addresses = BTreeSet::from_iter(addresses);
        if !addresses.is_empty() {
            fetcher.fetch(&addresses);
        }
        !addresses.is_empty()
    }
}
