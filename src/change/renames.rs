//! Finds the new stack that a removed one most looks like.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Comparer;
use super::diff::Diff;
use crate::diagnostic::Result;
use crate::path::RepoPath;
use crate::project::graph::StackId;
use crate::repo::git::{ChangeKind, FileChange};
use crate::stack::Stack;
use crate::stack::reads::CONFIG_FILES;
use crate::stack::terraform::{Address, Likeness};
use crate::stack::terragrunt::Source;

/// Hundreds of stacks can share a sign, such as a module. Only this many, with the nearest paths, are compared.
const COMPARED_PER_SIGN: usize = 16;

/// The stacks that are new since a base, in the project and elsewhere.
pub struct Newcomers<'a> {
    project: &'a RepoPath,
    /// Sorted by path.
    stacks: Vec<Arc<Stack>>,
    by_sign: FxHashMap<Sign, Vec<usize>>,
    /// For an old directory, those that git finds its files in.
    paired: BTreeMap<RepoPath, Vec<RepoPath>>,
}

/// Something that a stack may keep when it is renamed.
#[derive(PartialEq, Eq, Hash)]
enum Sign {
    Directory(RepoPath),
    StateKey(String),
    /// The stack's name, or more of the end of its path.
    Ending(String),
    Code(Source),
    NameAndCode(String, Source),
}

/// What two stacks have in common, with the strongest evidence first. The paths count before git's pairing,
/// because accounts often have identical files, and git pairs those at random.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Resemblance {
    same_key: bool,
    /// How many words of the old path are also in the new one.
    shared_words: usize,
    /// How many are there in a longer or a shorter form, as `prod` and `production`.
    similar_words: usize,
    /// How many directories at the start of the two paths are the same.
    shared_directories: usize,
    same_name: bool,
    is_paired: bool,
    same_source: bool,
}

impl<'a> Newcomers<'a> {
    pub fn new(comparer: &Comparer<'a>, diff: &Diff, added: impl Iterator<Item = StackId>) -> Result<Self> {
        let (now, project) = (comparer.project, &comparer.settings.directory);
        let is_new_config = |change: &&FileChange| {
            change.kind == ChangeKind::Added && CONFIG_FILES.contains(&change.path.name())
        };
        let configs = diff.listed.iter().filter(is_new_config).map(|config| config.path.directory());
        let mut stacks: Vec<_> = added
            .map(|new| now.stacks[new].clone())
            .chain(now.stacks_outside(project, configs.collect()))
            .collect();
        stacks.sort_by(|a, b| a.path.cmp(&b.path));
        let (mut by_sign, mut paired) = (FxHashMap::<_, Vec<_>>::default(), BTreeMap::<_, Vec<_>>::new());
        for (index, stack) in stacks.iter().enumerate() {
            signs(stack).into_iter().for_each(|sign| by_sign.entry(sign).or_default().push(index));
        }
        if !stacks.is_empty() {
            for (from, to) in
                comparer.repository.renames(&diff.base.commit, diff.base.against, &diff.listed)?
            {
                paired.entry(from.directory()).or_default().push(to.directory());
            }
        }
        Ok(Self { project, stacks, by_sign, paired })
    }

    /// Pairs each removed stack with the new one that it most looks like. A new stack is not offered to one removed
    /// stack if another looks more like it, so deleting `dev/db` does not make `prod/rds` its heir.
    pub fn pair<'o>(&self, removed: &[&'o Stack]) -> Vec<(&'o Stack, &Stack)> {
        let candidates = removed.iter().enumerate().flat_map(|(old, stack)| {
            self.alike(stack).into_iter().map(move |(resemblance, new)| (Reverse(resemblance), new, old))
        });
        let (mut pairs, mut best) = (BTreeMap::new(), FxHashMap::default());
        for (Reverse(resemblance), new, old) in BTreeSet::from_iter(candidates) {
            if !pairs.contains_key(&old) && *best.entry(new).or_insert(resemblance) == resemblance {
                pairs.insert(old, new);
            }
        }
        pairs.into_iter().map(|(old, new)| (removed[old], &*self.stacks[new])).collect()
    }

    /// The new stacks that a removed one may have become, by their index.
    fn alike(&self, old: &Stack) -> Vec<(Resemblance, usize)> {
        let paired = self.paired.get(&old.path).map_or(&[][..], Vec::as_slice);
        let signs = signs(old).into_iter().chain(paired.iter().cloned().map(Sign::Directory));
        let sharing = signs.filter_map(|sign| self.by_sign.get(&sign)).flat_map(|all| {
            let nearest = all.partition_point(|new| self.stacks[*new].path < old.path);
            all.iter().skip(nearest.saturating_sub(COMPARED_PER_SIGN / 2)).take(COMPARED_PER_SIGN)
        });
        let sharing = BTreeSet::from_iter(sharing).into_iter();
        sharing.filter_map(|new| Some((self.likeness(old, &self.stacks[*new], paired)?, *new))).collect()
    }

    /// `None` if two stacks have too little in common for one to be the other renamed.
    fn likeness(&self, old: &Stack, new: &Stack, paired: &[RepoPath]) -> Option<Resemblance> {
        let same_source = old.sources.iter().any(|source| source.is_known() && new.sources.contains(source))
            || old.generated_in.is_some() && old.config == new.config;
        let same_key = states(old, new)
            .is_some_and(|(old, new)| old.has_known_key() && old.likeness(new) != Likeness::Different);
        let (same_name, is_paired) = (old.path.name() == new.path.name(), paired.contains(&new.path));
        let is_enough = match [old, new].map(|stack| stack.path.is_within(self.project)) {
            [true, true] => same_key || same_name || is_paired || same_source,
            [false, false] => false,
            // Projects share boilerplate and modules. A state that is still in use has a guard of its own.
            _ => !has_same_state(old, new) && (same_key || same_name && (is_paired || same_source)),
        };
        let (old_words, new_words) = (words(&old.path), words(&new.path));
        let count = |fits: fn(&str, &str) -> bool| {
            old_words.iter().filter(|word| new_words.iter().any(|other| fits(word, other))).count()
        };
        is_enough.then(|| Resemblance {
            same_key,
            shared_words: count(|old, new| old == new),
            similar_words: count(|old, new| {
                old.len().min(new.len()) > 2 && (old.starts_with(new) || new.starts_with(old))
            }),
            shared_directories: old.path.shared_with(&new.path).segments().count(),
            same_name,
            is_paired,
            same_source,
        })
    }
}

/// The words of a path. `non-prod` and `pre-prod` are one word each, because they are not `prod`.
fn words(path: &RepoPath) -> Vec<String> {
    let mut words = Vec::<String>::new();
    for word in path.as_str().split(['/', '-', '_', '.']).filter(|word| !word.is_empty()) {
        match words.last_mut().filter(|last| matches!(last.as_str(), "non" | "pre")) {
            Some(prefix) => prefix.push_str(word),
            None => words.push(word.to_owned()),
        }
    }
    words
}

fn signs(stack: &Stack) -> Vec<Sign> {
    let name = stack.path.name();
    let mut signs = vec![Sign::Directory(stack.path.clone())];
    let path = stack.path.as_str();
    let endings = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]).chain([path]);
    signs.extend(endings.map(|ending| Sign::Ending(ending.to_owned())));
    signs.extend(stack.code.state.as_ref().map(|state| Sign::StateKey(state.key.clone())));
    for code in stack.sources.iter().cloned().chain([Source::Local(stack.config.clone())]) {
        signs.extend([Sign::NameAndCode(name.to_owned(), code.clone()), Sign::Code(code)]);
    }
    signs
}

pub fn states<'a>(old: &'a Stack, new: &'a Stack) -> Option<(&'a Address, &'a Address)> {
    old.code.state.as_ref().zip(new.code.state.as_ref())
}

pub fn has_same_state(old: &Stack, new: &Stack) -> bool {
    states(old, new).is_some_and(|(old, new)| !old.is_private && old.likeness(new) == Likeness::Same)
}
