//! Walks back through some commits, each compared with the next, to find what the project has lost.
//! That costs what the history changed, and not the project's size for each commit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Comparer;
use super::past::{directories_above, expand, vanished};
use super::then::still_provides;
use crate::diagnostic::Result;
use crate::gitlab::names::{lock_key, may_be_altered};
use crate::path::RepoPath;
use crate::project::StackLoader;
use crate::repo::git::{Commit, FileChange};
use crate::stack::Stack;
use crate::stack::reads::{Read, Revision};
use crate::stack::terraform::ByKey;
use crate::stack::terragrunt::{Discovered, Expansion};

pub struct Departures<'a> {
    comparer: &'a Comparer<'a>,
    /// Newest first, as far as the clone's history tells.
    commits: Vec<Commit>,
}

impl<'a> Departures<'a> {
    /// Walks through these commits, which are ordered newest first.
    pub fn along(comparer: &'a Comparer, commits: &[Commit]) -> Self {
        Self { comparer, commits: commits.to_vec() }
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
        let (mut gone, mut origins) =
            (BTreeMap::new(), Readers::of_stack_files(&self.comparer.project.expansion));
        for step in self.walk()? {
            let Step { commit, mut old, changes } = step?;
            for directory in self.departed(&mut old, &changes, &mut origins, &|_| true).0 {
                gone.entry(directory).or_insert_with(|| commit.clone());
            }
        }
        Ok(gone)
    }

    /// For each of these environments, the newest commit that has its stack. It walks no further than it must.
    pub fn last_commits(&self, mut names: BTreeSet<String>) -> Result<BTreeMap<String, Commit>> {
        let now = self.comparer.project;
        let (mut found, mut origins) = (BTreeMap::new(), Readers::of_stack_files(&now.expansion));
        let above = directories_above(&Vec::from_iter(names.iter().filter_map(|name| RepoPath::new(name))));
        let has_altered = names.iter().any(|name| may_be_altered(name));
        let may_generate = |origin: &RepoPath| has_altered || above.binary_search(origin).is_ok();
        let mut walk = self.walk()?;
        while !names.is_empty()
            && let Some(step) = walk.next()
        {
            let Step { commit, mut old, changes } = step?;
            let (mut departed, expansion) = self.departed(&mut old, &changes, &mut origins, &may_generate);
            departed.retain(|path| names.contains(&lock_key(path)));
            if departed.is_empty() {
                continue;
            }
            // A configuration that is still there, as data for other stacks, was a stack while it had code.
            let was_a_stack = |stack: &&Arc<Stack>| {
                !now.not_stacks.contains_key(&stack.path)
                    || !stack.has_no_code()
                    || stack.has_code_beside(&old)
            };
            for stack in StackLoader::new(&old, &expansion).only(departed).stacks.iter().filter(was_a_stack) {
                found.extend(names.take(&lock_key(&stack.path)).map(|name| (name, commit.clone())));
            }
        }
        Ok(found)
    }

    /// The stacks that once had a state or a parameter which they do not have today, by its key.
    pub fn providers(&self) -> Result<ByKey<RepoPath>> {
        let mut former = BTreeSet::new();
        self.former_stacks(|_, stack| {
            former.extend(stack.code.provided_keys().map(|key| (key.to_owned(), stack.path.clone())))
        })?;
        Ok(former.iter().map(|(key, stack)| (key.as_str(), stack.clone())).collect())
    }

    /// Visits each version of a stack whose state or parameters are not those of today, with the last commit that
    /// has that version.
    pub fn former_stacks(&self, mut visit: impl FnMut(&Commit, &Stack)) -> Result<()> {
        let (now, mut readers) = (self.comparer.project, Readers::default());
        let stacks = now.stacks.iter().take_while(|_| !self.commits.is_empty());
        stacks.for_each(|stack| readers.add(&stack.path, stack.reads()));
        for step in self.walk()? {
            let Step { commit, mut old, changes } = step?;
            let Discovered { configs, stack_files } = vanished(self.comparer, &old, &changes);
            let mut candidates = [configs, readers.of(&changes)].concat();
            let expansion = expand(&mut old, [stack_files, directories_above(&candidates)].concat());
            candidates.extend(expansion.units.keys().filter(|unit| now.id(unit).is_none()).cloned());
            for stack in StackLoader::new(&old, &expansion).only(candidates).stacks {
                readers.add(&stack.path, stack.reads());
                if !still_provides(now, &stack) {
                    visit(commit, &stack);
                }
            }
        }
        Ok(())
    }

    /// The directories that may have been a stack before some changes and are not one now, and the units of the
    /// stack files that were expanded to find them.
    fn departed(
        &self,
        old: &mut Revision,
        changes: &[FileChange],
        origins: &mut Readers,
        may_generate: &dyn Fn(&RepoPath) -> bool,
    ) -> (Vec<RepoPath>, Expansion) {
        let Discovered { configs, stack_files } = vanished(self.comparer, old, changes);
        let stack_files = stack_files.into_iter().chain(origins.of(changes));
        let expansion = expand(old, stack_files.filter(may_generate).collect());
        origins.add_origins(&expansion);
        let directories = configs.into_iter().chain(expansion.units.keys().cloned());
        (directories.filter(|path| self.comparer.project.id(path).is_none()).collect(), expansion)
    }

    fn walk(&self) -> Result<impl Iterator<Item = Result<Step<'_>>>> {
        let Comparer { project, repository, .. } = self.comparer;
        let newer = [repository.head()?].into_iter().chain(self.commits.iter().cloned());
        Ok(self.commits.iter().zip(newer).map(|(commit, newer)| {
            let changes = repository.changes_between(commit, &newer)?;
            Ok(Step { commit, old: project.sources.at(self.comparer.index_at(commit)?), changes })
        }))
    }
}

/// One commit with its files, and what changed from it to the next newer one.
struct Step<'a> {
    commit: &'a Commit,
    old: Revision,
    changes: Vec<FileChange>,
}

/// For each path that is read, the directories of the stacks or stack files that read it at some commit.
#[derive(Default)]
struct Readers(BTreeMap<RepoPath, BTreeSet<RepoPath>>);

impl Readers {
    fn of_stack_files(expansion: &Expansion) -> Self {
        let mut readers = Self::default();
        readers.add_origins(expansion);
        readers
    }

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
