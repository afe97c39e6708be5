//! Walks back through the deployed commits, each compared with the next, to find what the project has lost.
//! That costs what the history changed, and not the project's size for each commit.

use std::collections::{BTreeMap, BTreeSet};

use super::Comparer;
use super::past::{directories_above, expand, vanished};
use super::then::still_provides;
use crate::diagnostic::Result;
use crate::path::RepoPath;
use crate::project::StackLoader;
use crate::repo::git::{Commit, FileChange};
use crate::stack::reads::{CONFIG_FILES, Read, Revision};
use crate::stack::terraform::ByKey;
use crate::stack::terragrunt::{Discovered, Expansion, STACK_FILE};

pub struct Departures<'a> {
    comparer: &'a Comparer<'a>,
    /// Newest first, as far as the clone's history tells.
    commits: Vec<Commit>,
}

/// How far back to look for the version of a stack file that still had a unit.
pub const STACK_FILE_VERSIONS: usize = 16;

impl<'a> Departures<'a> {
    /// Looks at the last commits of `line` that may have had a stack in one of these directories.
    pub fn of_paths(comparer: &'a Comparer, paths: &[RepoPath], line: &[Commit]) -> Result<Self> {
        let configs = paths.iter().flat_map(|path| CONFIG_FILES.map(|name| (path.child(name), 1)));
        let stack_files =
            directories_above(paths).into_iter().map(|above| (above.child(STACK_FILE), STACK_FILE_VERSIONS));
        let mut commits = BTreeSet::new();
        for (file, count) in configs.chain(stack_files) {
            commits.extend(comparer.repository.earlier_versions(&file, line).take(count).cloned());
        }
        Self::new(comparer, commits)
    }

    pub fn new(comparer: &'a Comparer, mut unplaced: BTreeSet<Commit>) -> Result<Self> {
        let (mut branch, mut commits) =
            (comparer.repository.first_parents(comparer.repository.head()?), Vec::new());
        while let Some(commit) = branch.next().filter(|_| !unplaced.is_empty()) {
            commits.extend(unplaced.take(&commit));
        }
        commits.extend(unplaced);
        Ok(Self { comparer, commits })
    }

    /// The directories that may have been a stack and are not one now, each with the newest commit that has
    /// it.
    pub fn directories(&self) -> Result<BTreeMap<RepoPath, Commit>> {
        let now = self.comparer.project;
        let (mut gone, mut origins) = (BTreeMap::new(), Readers::default());
        origins.add_origins(&now.expansion);
        self.walk(|commit, mut old, changes| {
            let Discovered { configs, stack_files } = vanished(self.comparer, &old, changes);
            let expansion = expand(&mut old, [stack_files, origins.of(changes)].concat());
            origins.add_origins(&expansion);
            for directory in
                configs.into_iter().chain(expansion.units.into_keys()).filter(|path| now.id(path).is_none())
            {
                gone.entry(directory).or_insert_with(|| commit.clone());
            }
        })?;
        Ok(gone)
    }

    /// The stacks that once had a state or a parameter which they do not have today, by its key.
    pub fn providers(&self) -> Result<ByKey<RepoPath>> {
        let now = self.comparer.project;
        let (mut former, mut readers) = (BTreeSet::new(), Readers::default());
        now.stacks.iter().for_each(|stack| readers.add(&stack.path, stack.reads()));
        self.walk(|_, mut old, changes| {
            let Discovered { configs, stack_files } = vanished(self.comparer, &old, changes);
            let mut candidates = [configs, readers.of(changes)].concat();
            let expansion = expand(&mut old, [stack_files, directories_above(&candidates)].concat());
            candidates.extend(expansion.units.keys().filter(|unit| now.id(unit).is_none()).cloned());
            for stack in StackLoader::new(&old, &expansion).only(candidates).stacks {
                readers.add(&stack.path, stack.reads());
                if !still_provides(now, &stack) {
                    former.extend(stack.code.provided_keys().map(|key| (key.to_owned(), stack.path.clone())));
                }
            }
        })?;
        Ok(former.iter().map(|(key, stack)| (key.as_str(), stack.clone())).collect())
    }

    /// Visits each commit with its files, and what changed from it to the next newer one.
    fn walk(&self, mut visit: impl FnMut(&Commit, Revision, &[FileChange])) -> Result<()> {
        let Comparer { project, repository, .. } = self.comparer;
        let head = repository.head()?;
        for (commit, newer) in self.commits.iter().zip([&head].into_iter().chain(&self.commits)) {
            let changes = repository.changes_between(commit, newer)?;
            visit(commit, project.sources.at(self.comparer.index_at(commit)?), &changes);
        }
        Ok(())
    }
}

/// For each path that is read, the directories of the stacks or stack files that read it at some commit.
#[derive(Default)]
struct Readers(BTreeMap<RepoPath, BTreeSet<RepoPath>>);

impl Readers {
    fn add<'r>(&mut self, reader: &RepoPath, reads: impl Iterator<Item = &'r Read>) {
        reads.for_each(|read| _ = self.0.entry(read.path.clone()).or_default().insert(reader.clone()));
    }

    fn add_origins(&mut self, expansion: &Expansion) {
        // The units of one stack file share their list.
        let mut seen = BTreeSet::new();
        for unit in expansion.units.values().filter(|unit| seen.insert(unit.reads.as_ptr())) {
            self.add(&unit.origin, unit.reads.iter());
        }
    }

    /// The readers of any path at, above or below a changed path. That includes all that the changes touch.
    fn of(&self, changes: &[FileChange]) -> Vec<RepoPath> {
        let above: BTreeSet<_> = changes.iter().flat_map(|change| change.path.ancestors()).collect();
        let above = above.into_iter().filter_map(|place| self.0.get(place));
        let below =
            changes.iter().flat_map(|change| change.path.entries_below(&self.0)).map(|(_, readers)| readers);
        Vec::from_iter(BTreeSet::from_iter(above.chain(below).flatten().cloned()))
    }
}
