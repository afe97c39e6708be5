//! Tells whether a stack that is gone was moved or forgotten when it went.
//!
//! Its last deployment stays on record for good, while the `moved` or `forget` entry may be deleted later, and the
//! stack that took over its state may move again. So this asks the history, and not only today's files.

use std::cell::OnceCell;

use super::past::{expand, vanished};
use super::records::Records;
use super::renames::has_same_state;
use super::{Comparer, past_settings};
use crate::diagnostic::Result;
use crate::path::RepoPath;
use crate::project::StackLoader;
use crate::repo::git::Commit;
use crate::settings::Settings;
use crate::stack::Stack;
use crate::stack::terragrunt::Discovered;

pub struct History<'a> {
    comparer: &'a Comparer<'a>,
    records: &'a Records<'a>,
    /// How far back the settings are read.
    oldest: usize,
    /// Each earlier version of the settings, with the age of the last commit that has it.
    settings: OnceCell<Vec<(usize, Settings)>>,
}

impl<'a> History<'a> {
    pub fn new<'c>(
        comparer: &'a Comparer,
        records: &'a Records,
        deployed: impl Iterator<Item = &'c Commit>,
    ) -> Self {
        let ages =
            deployed.map(|commit| records.ancestry.age(commit).unwrap_or(records.ancestry.line.len() - 1));
        Self { comparer, records, oldest: ages.max().unwrap_or(0), settings: OnceCell::new() }
    }

    /// Whether a stack was moved or forgotten when it was removed, so that its resources stay. `last` is the
    /// last commit that had it.
    pub fn keeps(&self, stack: &Stack, last: &Commit) -> Result<bool> {
        let Some(removal) = self.records.ancestry.age(last).and_then(|age| age.checked_sub(1)) else {
            return Ok(false);
        };
        let mut since_removal = self.versions().iter().take_while(|(age, _)| *age <= removal);
        let was_answered = since_removal.any(|(_, settings)| {
            let later = settings.later_paths(&stack.path);
            let lived_on = |path: &RepoPath| {
                *path != stack.path
                    && (self.records.has(path) || !path.is_within(&self.comparer.settings.directory))
            };
            later.iter().any(lived_on)
                || later.iter().chain([&stack.path]).any(|it| settings.covers(&settings.forget, it))
        });
        Ok(was_answered || self.was_taken_over(stack, last, &self.records.ancestry.line[removal])?)
    }

    fn versions(&self) -> &[(usize, Settings)] {
        let Comparer { repository, settings, request, .. } = self.comparer;
        let (ancestry, file) = (&self.records.ancestry, settings.file());
        self.settings.get_or_init(|| {
            let read = |commit: &Commit| {
                let old = self.comparer.index_at(commit).ok()?;
                ancestry
                    .age(commit)
                    .zip(past_settings::read(request.filter.directory, &settings.directory, &old).ok())
            };
            let files = past_settings::places(request.filter.directory)
                .filter(|place| *place != file)
                .chain([file.clone()]);
            let mut versions = Vec::new();
            files.for_each(|file| {
                versions.extend(
                    repository.earlier_versions(&file, &ancestry.line[..=self.oldest]).filter_map(read),
                )
            });
            versions.sort_by_key(|(age, _)| *age);
            versions
        })
    }

    /// Whether the commit that removed it added a stack with its state, which has been deployed since.
    fn was_taken_over(&self, stack: &Stack, last: &Commit, removal: &Commit) -> Result<bool> {
        let mut after = self.comparer.project.sources.at(self.comparer.index_at(removal)?);
        // The comparison runs backwards, so the stacks that the commit added show up as removed.
        let changes = self.comparer.repository.changes_between(removal, last)?;
        let Discovered { mut configs, stack_files } = vanished(self.comparer, &after, &changes);
        let expansion = expand(&mut after, stack_files);
        configs.extend(expansion.units.keys().cloned());
        configs.retain(|path| *path != stack.path && self.records.has(path));
        Ok(StackLoader::new(&after, &expansion)
            .only(configs)
            .stacks
            .iter()
            .any(|heir| has_same_state(stack, heir)))
    }
}
