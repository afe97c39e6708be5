//! The search for a file in the directories above a stack. Stacks in one directory share its result.

use std::sync::Arc;

use super::Recorder;
use super::recorder::{LOOKUP_WORK, Recorded};
use crate::diagnostic::Span;
use crate::hcl::eval::Budget;
use crate::path::RepoPath;
use crate::repo::tree::Lookup;

/// The path that a search found, and what it looked at on the way.
pub(super) type ParentSearch = Arc<(Option<RepoPath>, Recorded)>;

impl Recorder<'_> {
    /// The first of the names that exists in a directory or above it.
    pub fn find_upwards(&self, start: RepoPath, names: &[&str], at: &Span) -> Option<RepoPath> {
        let search = |recorder: &Recorder, start: &RepoPath| {
            let directories = std::iter::successors(Some(start.clone()), RepoPath::parent);
            let mut paths =
                directories.flat_map(|directory| names.iter().filter_map(move |name| directory.join(name)));
            paths.find(|path| !matches!(recorder.probe(path, at), Lookup::Missing(_)))
        };
        // What stack files generate changes while they are expanded.
        if !self.sources.copies.is_empty() || !self.sources.values_files.is_empty() {
            return search(self, &start);
        }
        let key = (start, names.join("\0"));
        let shared = self.sources.parent_searches.get(&key, || {
            let recorder = Recorder::new(self.sources, &key.0, Budget::FULL);
            Arc::new((search(&recorder, &key.0), recorder.finish()))
        });
        let (found, Recorded { reads, diagnostics, .. }) = &*shared;
        self.budget.spend(reads.len() * LOOKUP_WORK, || at.clone()).ok()?;
        reads.iter().for_each(|read| self.record(&read.path, read.kind.clone(), at));
        diagnostics.iter().for_each(|error| self.report(error.clone()));
        found.clone()
    }
}
