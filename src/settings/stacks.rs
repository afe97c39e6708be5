//! The `stacks` entries: settings for some stacks only.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::depends_on::{DependsOn, DependsOnItem};
use super::glob_index::GlobIndex;
use super::{Approval, Globs, JobKeys, Review, Settings, or_default};
use crate::path::RepoPath;

/// The index of the entries' `match` globs, which is built when it is first needed.
pub(super) type EntriesByMatch = OnceLock<GlobIndex>;

/// One entry of `stacks`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StackRule {
    /// The stacks that this entry is about.
    #[serde(rename = "match")]
    pub stacks: Globs,
    /// Stacks to wait for. Setting it, even to `[]`, stops the reports of dependencies that cannot be resolved.
    pub depends_on: Option<Vec<DependsOnItem>>,
    /// Files that select these stacks. Setting it, even to `[]`, stops an unknown path from matching every file.
    pub watch: Option<Globs>,
    /// Stacks whose applies come first when they are in the same run. It selects nothing.
    #[serde(default)]
    pub after: Globs,
    pub approval: Option<Approval>,
    /// Keywords merged into these stacks' jobs.
    #[serde(default, deserialize_with = "or_default")]
    pub job: JobKeys,
    /// Keywords, after `job`, for their jobs that only read.
    #[serde(default, deserialize_with = "or_default")]
    pub plan: JobKeys,
    /// Keywords, after `job`, for their jobs that write.
    #[serde(default, deserialize_with = "or_default")]
    pub apply: JobKeys,
    /// The `deployment_tier` of their environments, which GitLab otherwise guesses from the name.
    pub tier: Option<Tier>,
    /// Adds to `review.allow_destroy` for these stacks.
    #[serde(default, deserialize_with = "or_default")]
    pub allow_destroy: Vec<String>,
}

impl StackRule {
    /// The items of `depends_on`, if it is set.
    pub fn dependencies(&self) -> impl Iterator<Item = &DependsOn> + Clone {
        self.depends_on.iter().flatten().map(|item| &item.0)
    }
}

/// GitLab's deployment tiers.
#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(remote = "Self", rename_all = "lowercase")]
pub enum Tier {
    Production,
    Staging,
    Testing,
    Development,
    Other,
}

impl Serialize for Tier {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// The order that one `after` list asks for, as positions in a list of stacks. Both lists are sorted.
pub struct AfterGroup {
    /// The first entry that has this `after` list.
    pub entry: usize,
    /// The stacks that such an entry matches, unless they are awaited themselves.
    pub waiting: Vec<usize>,
    pub awaited: Arc<[usize]>,
}

impl Settings {
    /// The entries that match a stack, in the file's order.
    pub fn rules_for(&self, stack: &RepoPath) -> impl Iterator<Item = &StackRule> {
        self.entries_for(stack).into_iter().map(|entry| &self.stacks[entry])
    }

    /// The positions in `stacks` of the entries that match a stack. It does not try the other entries.
    pub fn entries_for(&self, stack: &RepoPath) -> Vec<usize> {
        if self.stacks.is_empty() {
            return Vec::new();
        }
        let matches = self.stacks.iter().map(|rule| &rule.stacks);
        let route = self.directory.route_to(stack);
        let mut entries = self.entries_by_match.get_or_init(|| GlobIndex::new(matches)).candidates(&route);
        entries.retain(|entry| self.stacks[*entry].stacks.cover(&route));
        entries
    }

    /// For each entry that passes the test and matches some of the paths, the positions of those paths.
    pub fn paths_by_entry(
        &self,
        paths: &[&RepoPath],
        wanted: impl Fn(&StackRule) -> bool,
    ) -> BTreeMap<usize, Vec<usize>> {
        let mut matched = BTreeMap::<_, Vec<_>>::new();
        for (position, path) in paths.iter().enumerate() {
            let entries = self.entries_for(path).into_iter().filter(|entry| wanted(&self.stacks[*entry]));
            entries.for_each(|entry| matched.entry(entry).or_default().push(position));
        }
        matched
    }

    /// For each set of globs, the positions of the paths that pass `test`, which is [`Self::covers`] or
    /// [`Self::reaches`]. The cost follows the number of matches, and not globs times paths.
    pub fn matching(
        &self,
        list: &[&Globs],
        paths: &[&RepoPath],
        test: fn(&Self, &Globs, &RepoPath) -> bool,
    ) -> Vec<Arc<[usize]>> {
        let (mut distinct, mut numbers) = (Vec::new(), FxHashMap::default());
        for globs in list {
            numbers.entry(globs.written()).or_insert_with(|| {
                distinct.push(*globs);
                distinct.len() - 1
            });
        }
        let (index, mut matched) =
            (GlobIndex::new(distinct.iter().copied()), vec![Vec::new(); distinct.len()]);
        for (position, path) in paths.iter().enumerate().take_while(|_| !list.is_empty()) {
            let candidates = index.candidates(&self.directory.route_to(path)).into_iter();
            let passing = candidates.filter(|number| test(self, distinct[*number], path));
            passing.for_each(|number| matched[number].push(position));
        }
        let matched = Vec::from_iter(matched.into_iter().map(Arc::<[usize]>::from));
        list.iter().map(|globs| matched[numbers[globs.written()]].clone()).collect()
    }

    /// What `after` asks of these stacks. Entries with the same `after` list form one group.
    pub fn after_groups(&self, stacks: &[&RepoPath]) -> Vec<AfterGroup> {
        let (mut matched, mut first_entries) = (BTreeMap::<_, Vec<_>>::new(), FxHashMap::default());
        for (entry, positions) in self.paths_by_entry(stacks, |rule| !rule.after.is_empty()) {
            let first = *first_entries.entry(self.stacks[entry].after.written()).or_insert(entry);
            matched.entry(first).or_default().extend(positions);
        }
        let lists = Vec::from_iter(matched.keys().map(|entry| &self.stacks[*entry].after));
        let groups = matched.into_iter().zip(self.matching(&lists, stacks, Self::covers));
        let groups = groups.map(|((entry, mut waiting), awaited)| {
            waiting.sort_unstable();
            waiting.dedup();
            waiting.retain(|position| awaited.binary_search(position).is_err());
            AfterGroup { entry, waiting, awaited }
        });
        groups.filter(|group| !group.waiting.is_empty() && !group.awaited.is_empty()).collect()
    }

    pub fn has_depends_on(&self, stack: &RepoPath) -> bool {
        self.rules_for(stack).any(|rule| rule.depends_on.is_some())
    }

    pub fn has_empty_depends_on(&self, stack: &RepoPath) -> bool {
        self.rules_for(stack).any(|rule| rule.depends_on.as_ref().is_some_and(Vec::is_empty))
    }

    pub fn has_watch(&self, stack: &RepoPath) -> bool {
        self.rules_for(stack).any(|rule| rule.watch.is_some())
    }

    pub fn approval_for(&self, stack: &RepoPath) -> Approval {
        self.rules_for(stack).filter_map(|rule| rule.approval).last().unwrap_or(self.pipeline.approval)
    }

    /// The review gate for one stack, if there is a gate.
    pub fn review_for(&self, stack: &RepoPath) -> Option<Review> {
        let mut review = self.review.clone()?;
        review
            .allow_destroy
            .extend(self.rules_for(stack).flat_map(|rule| rule.allow_destroy.iter().cloned()));
        Some(review)
    }
}
