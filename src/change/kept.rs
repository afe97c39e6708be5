//! Tells whether a stack that is gone was moved or forgotten, or has handed its state on.
//!
//! Its last deployment stays on record for good, while the `moved` or `forget` entry may be deleted later, and the
//! stack that took over its state may move again. So this asks the history, and not only today's files.

use std::collections::BTreeSet;

use super::departures::Departures;
use super::records::Records;
use super::renames::has_same_state;
use super::{Comparer, past_settings};
use crate::diagnostic::Result;
use crate::path::RepoPath;
use crate::repo::git::Commit;
use crate::settings::Settings;
use crate::stack::Stack;
use crate::stack::terraform::ByKey;

struct History<'a> {
    comparer: &'a Comparer<'a>,
    records: &'a Records<'a>,
    /// Each earlier version of the settings, with the age of the last commit that has it.
    settings: Vec<(usize, Settings)>,
}

/// The paths of the stacks whose resources stay. Each stack comes with the last commit that is known to have it.
pub fn among(
    comparer: &Comparer,
    records: &Records,
    gone: &[(&Stack, &Commit)],
) -> Result<BTreeSet<RepoPath>> {
    let ancestry = &records.ancestry;
    let age = |commit| ancestry.age(commit).unwrap_or(ancestry.line.len() - 1);
    let gone = Vec::from_iter(gone.iter().map(|(stack, last)| (*stack, age(last))));
    let Some(oldest) = gone.iter().map(|(_, last)| *last).max() else { return Ok(BTreeSet::new()) };
    let history = History::new(comparer, records, &ancestry.line[..=oldest]);
    let (answered, others): (Vec<_>, Vec<_>) =
        gone.into_iter().partition(|(stack, last)| history.was_answered(&stack.path, *last));
    let answered = answered.into_iter().map(|(stack, _)| stack.path.clone());
    Ok(answered.chain(history.taken_over(&others)?).collect())
}

impl<'a> History<'a> {
    fn new(comparer: &'a Comparer, records: &'a Records, line: &[Commit]) -> Self {
        let Comparer { repository, settings, request, .. } = comparer;
        let read = |commit: &Commit| {
            let old = comparer.index_at(commit).ok()?;
            let old = past_settings::read(request.filter.directory, &settings.directory, &old).ok();
            records.ancestry.age(commit).zip(old)
        };
        let files =
            BTreeSet::from_iter(past_settings::places(request.filter.directory).chain([settings.file()]));
        let versions = files.iter().flat_map(|file| repository.earlier_versions(file, line));
        Self { comparer, records, settings: versions.filter_map(read).collect() }
    }

    /// The earlier versions of the settings that are newer than the commit of this age.
    fn settings_after(&self, last: usize) -> impl Iterator<Item = &Settings> {
        self.settings.iter().filter(move |(age, _)| *age < last).map(|(_, settings)| settings)
    }

    /// Whether an entry has since forgotten a stack, or moved it to a path where it lived on.
    fn was_answered(&self, stack: &RepoPath, last: usize) -> bool {
        let lived_on = |path: &RepoPath| {
            path != stack && (self.records.has(path) || !path.is_within(&self.comparer.settings.directory))
        };
        self.settings_after(last).any(|settings| {
            let later = settings.later_paths(stack);
            later.iter().any(lived_on)
                || later.iter().chain([stack]).any(|it| settings.covers(&settings.forget, it))
        })
    }

    /// The stacks whose state another stack has had since, which was deployed, moved or forgotten in its turn.
    fn taken_over(&self, gone: &[(&Stack, usize)]) -> Result<BTreeSet<RepoPath>> {
        let (ancestry, mut taken_over) = (&self.records.ancestry, BTreeSet::new());
        let with_state = gone.iter().filter_map(|it| Some((&*it.0.code.state.as_ref()?.key, *it)));
        let oldest = with_state.clone().map(|(_, (_, last))| last).max().unwrap_or(0);
        let by_key = ByKey::from_iter(with_state);
        Departures::along(self.comparer, &ancestry.line[1..=oldest]).former_stacks(|commit, heir| {
            let (Some(age), Some(state)) = (ancestry.age(commit), &heir.code.state) else { return };
            let has_entry = |settings: &Settings| {
                settings.covers(&settings.forget, &heir.path) || !settings.later_paths(&heir.path).is_empty()
            };
            let is_heir_of = |(stack, last): &&(&Stack, usize)| {
                let mut since = self.settings_after(age).chain([self.comparer.settings]);
                stack.path != heir.path
                    && has_same_state(stack, heir)
                    && (age < *last && self.records.has(&heir.path) || age <= *last && since.any(has_entry))
            };
            taken_over.extend(by_key.get(&state.key).iter().filter(is_heir_of).map(|it| it.0.path.clone()));
        })?;
        Ok(taken_over)
    }
}
