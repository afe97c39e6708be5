//! Tells whether a stack that is gone was moved or forgotten, or has handed its state on.
//!
//! Its last deployment stays on record for good, while the `moved` or `forget` entry may be deleted later, and the
//! stack that took over its state may move again. So this asks the history, and not only today's files.

use std::collections::BTreeSet;

use super::departures::Departures;
use super::records::Records;
use super::renames::has_same_state;
use super::{Comparer, Removal, past_settings};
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
    let history = History::since(comparer, records, gone.iter().map(|(_, last)| *last));
    let (answered, others): (Vec<_>, Vec<_>) = (gone.iter())
        .map(|(stack, last)| (*stack, history.age(last)))
        .partition(|(stack, last)| history.was_answered(&stack.path, *last));
    let answered = answered.into_iter().map(|(stack, _)| stack.path.clone());
    Ok(answered.chain(history.taken_over(&others)?).collect())
}

/// Those of the paths that an entry has forgotten or moved since the commit that each comes with.
pub fn answered<'p>(
    comparer: &Comparer,
    records: &Records,
    mut paths: BTreeSet<(&'p RepoPath, &'p Commit)>,
) -> BTreeSet<(&'p RepoPath, &'p Commit)> {
    let history = History::since(comparer, records, paths.iter().map(|(_, last)| *last));
    paths.retain(|(path, last)| history.was_answered(path, history.age(last)));
    paths
}

/// Objects to each removal that an entry covered only in a merged branch. That may have been a draft, or the
/// default branch itself: a fast-forward to a branch that has merged it makes its commits second parents.
pub fn object_to_merged_entries(comparer: &Comparer, records: &Records, removals: &mut [Removal]) {
    let (history, settings) = (History::since(comparer, records, std::iter::empty()), comparer.settings);
    let Some(oldest) = removals.iter().map(|removal| history.age(&removal.commit)).max() else { return };
    let versions =
        comparer.repository.versions_in_merged_branches(&settings.file(), &records.ancestry.line, oldest);
    let versions = Vec::from_iter(
        versions.iter().filter_map(|(age, commit)| Some((*age, commit, settings_at(comparer, commit)?))),
    );
    for removal in removals.iter_mut().filter(|it| !settings.covers(&settings.destroy, &it.stack.path)) {
        let (path, last) = (&removal.stack.path, history.age(&removal.commit));

        // An entry that the merge itself has was in force on the default branch, and has been judged.
        let was_merged = |age: usize| {
            settings_at(comparer, &records.ancestry.line[age]).is_some_and(|it| it.hands_on(path))
        };
        let draft =
            versions.iter().find(|(age, _, old)| *age < last && old.hands_on(path) && !was_merged(*age));
        if let Some((_, commit, _)) = draft {
            object(removal, &format!("the merged commit {}", commit.short()), settings);
        }
    }
}

/// Tells a merge request of each removal that one of its own commits has listed. After the merge, that commit
/// stops the destroy, unless it is squashed away.
pub fn object_to_drafts(comparer: &Comparer, base: &Commit, removals: &mut [Removal]) -> Result<()> {
    let Comparer { repository, settings, .. } = comparer;
    if removals.is_empty() {
        return Ok(());
    }
    let mut on_target = repository.first_parents(base.clone()).collect();
    let drafts = repository.versions_behind(&settings.file(), vec![repository.head()?], &mut on_target);
    let drafts =
        Vec::from_iter(drafts.iter().filter_map(|commit| Some((commit, settings_at(comparer, commit)?))));
    for removal in removals.iter_mut().filter(|it| !settings.covers(&settings.destroy, &it.stack.path)) {
        if let Some((commit, _)) = drafts.iter().find(|(_, old)| old.hands_on(&removal.stack.path)) {
            object(removal, &format!("this branch's commit {}", commit.short()), settings);
        }
    }
    Ok(())
}

fn object(removal: &mut Removal, commit: &str, settings: &Settings) {
    let why = format!("{commit} listed it under `moved` or `forget`");
    let remedy =
        format!("if it is to be destroyed, add `destroy: [{}]`", settings.spell(&removal.stack.path));
    removal.objections.push(removal.objection(why, &remedy, settings));
}

fn settings_at(comparer: &Comparer, commit: &Commit) -> Option<Settings> {
    let Comparer { settings, request, .. } = comparer;
    past_settings::read(request.filter.directory, &settings.directory, &comparer.index_at(commit).ok()?).ok()
}

impl<'a> History<'a> {
    /// The history back to the oldest of these commits.
    fn since<'c>(
        comparer: &'a Comparer,
        records: &'a Records,
        commits: impl Iterator<Item = &'c Commit>,
    ) -> Self {
        let Comparer { repository, settings, request, .. } = comparer;
        let history = Self { comparer, records, settings: Vec::new() };
        let line = &records.ancestry.line[..commits.map(|commit| history.age(commit) + 1).max().unwrap_or(0)];
        let files =
            BTreeSet::from_iter(past_settings::places(request.filter.directory).chain([settings.file()]));
        let versions = files.iter().flat_map(|file| repository.earlier_versions(file, line));
        let settings = versions
            .filter_map(|commit| Some((history.age(commit), settings_at(comparer, commit)?)))
            .collect();
        Self { settings, ..history }
    }

    /// A commit that is not among the first parents counts as the oldest.
    fn age(&self, commit: &Commit) -> usize {
        let ancestry = &self.records.ancestry;
        ancestry.age(commit).unwrap_or(ancestry.line.len() - 1)
    }

    /// The versions of the settings that are newer than the commit of this age, with today's.
    fn settings_after(&self, last: usize) -> impl Iterator<Item = &Settings> {
        let earlier = self.settings.iter().filter(move |(age, _)| *age < last).map(|(_, settings)| settings);
        earlier.rev().chain([self.comparer.settings])
    }

    /// Whether entries have since forgotten a stack, or moved it to a path where it lived on or was forgotten.
    fn was_answered(&self, stack: &RepoPath, last: usize) -> bool {
        let lived_on = |path: &RepoPath| {
            path != stack && (self.records.has(path) || !path.is_within(&self.comparer.settings.directory))
        };
        let mut paths = BTreeSet::from([stack.clone()]);
        self.settings_after(last).any(|settings| {
            paths.extend(Vec::from_iter(paths.iter().flat_map(|path| settings.later_paths(path))));
            paths.iter().any(|path| lived_on(path) || settings.covers(&settings.forget, path))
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
                let mut since = self.settings_after(age);
                stack.path != heir.path
                    && has_same_state(stack, heir)
                    && (age < *last && self.records.has(&heir.path) || age <= *last && since.any(has_entry))
            };
            taken_over.extend(by_key.get(&state.key).iter().filter(is_heir_of).map(|it| it.0.path.clone()));
        })?;
        Ok(taken_over)
    }
}
