//! The earlier versions of a file on this branch.

use std::collections::BTreeSet;

use super::objects::{self, Commit, ObjectId};
use super::repository::Repository;
use super::snapshot::Snapshot;
use crate::path::RepoPath;

const MAX_COMMITS: usize = 10_000;

impl Repository {
    /// `tip` and its first parents, newest first, as far as the clone has them.
    pub fn first_parents(&self, tip: Commit) -> impl Iterator<Item = Commit> {
        let parent = |commit: &Commit| {
            objects::first_parent(&self.backend.object(&commit.0).ok()??).filter(|parent| self.has(parent))
        };
        std::iter::successors(Some(tip), parent).take(MAX_COMMITS)
    }

    /// The last commit of each earlier version of a file, among commits that are ordered newest first.
    pub fn earlier_versions<'a>(
        &'a self,
        file: &'a RepoPath,
        commits: &'a [Commit],
    ) -> impl Iterator<Item = &'a Commit> {
        let mut newer = commits.first().and_then(|tip| self.blob(tip, file));
        commits.iter().filter(move |commit| {
            let blob = self.blob(commit, file);
            std::mem::replace(&mut newer, blob.clone()) != blob && blob.is_some()
        })
    }

    /// The commits that changed a file in the branches that the first `merges` commits of `line` merged, each with the
    /// position of its merge in `line`.
    pub fn versions_in_merged_branches(
        &self,
        file: &RepoPath,
        line: &[Commit],
        merges: usize,
    ) -> Vec<(usize, Commit)> {
        let (mut seen, mut found) = (BTreeSet::from_iter(line.iter().cloned()), Vec::new());
        for (position, merge) in line.iter().enumerate().take(merges).rev() {
            let merged = self.parents_of(merge).into_iter().skip(1).collect();
            found.extend(self.versions_behind(file, merged, &mut seen).into_iter().map(|it| (position, it)));
        }
        found
    }

    /// The commits that changed a file, among `pending` and their ancestors. The search stops at those that are `seen`.
    pub fn versions_behind(
        &self,
        file: &RepoPath,
        mut pending: Vec<Commit>,
        seen: &mut BTreeSet<Commit>,
    ) -> Vec<Commit> {
        let mut found = Vec::new();
        while let Some(commit) = pending.pop() {
            if !self.has(&commit) || !seen.insert(commit.clone()) {
                continue;
            }
            let (parents, blob) = (self.parents_of(&commit), self.blob(&commit, file));
            if blob.is_some() && parents.iter().all(|parent| self.blob(parent, file) != blob) {
                found.push(commit);
            }
            pending.extend(parents);
        }
        found
    }

    fn parents_of(&self, commit: &Commit) -> Vec<Commit> {
        Vec::from_iter(objects::parents(&self.object(&commit.0).unwrap_or_default()))
    }

    /// Every name that the repository's root has held, at HEAD and its first parents. `None` if those are not all
    /// in the clone, or cannot be read.
    pub fn names_in_root(&self) -> Option<BTreeSet<String>> {
        let commits = Vec::from_iter(self.first_parents(self.head().ok()?));
        if objects::first_parent(&self.object(&commits.last()?.0).ok()?).is_some() {
            return None;
        }
        let mut names = BTreeSet::new();
        for commit in &commits {
            let root = self.directory(&self.root_id(commit).ok()?).ok()?;
            names.extend(root.entries().map(|(name, _)| name.to_owned()));
        }
        Some(names)
    }

    fn blob(&self, commit: &Commit, file: &RepoPath) -> Option<ObjectId> {
        let (entry, rest) = Snapshot::new(self, commit).ok()?.descend(file).ok()??;
        rest.is_empty().then_some(entry.id)
    }
}
