//! Finds the first commit that a pending stack lacks.

use std::collections::BTreeMap;

use super::ancestry::Ancestry;
use super::spread::Spread;
use super::{Comparer, Reason};
use crate::diagnostic::Result;
use crate::path::RepoPath;
use crate::project::graph::StackId;
use crate::repo::git::Commit;

/// How far upstream the changed files are looked for.
const LONGEST_CHAIN: usize = 64;

/// For each pending stack, its deployed commit and the changed files that select it.
#[derive(Default)]
pub struct Lacks(BTreeMap<StackId, (Commit, Vec<RepoPath>)>);

impl Lacks {
    /// Notes a stack's own changed files, and those of the upstream stack whose change reaches it first.
    pub fn note(&mut self, stack: StackId, deployed: &Commit, spread: &Spread) {
        let reasons = |stack: StackId| spread.get(stack).map_or(&[][..], |affected| &affected.reasons);
        let chain =
            std::iter::successors(Some(stack), |stack| reasons(*stack).iter().find_map(Reason::upstream));
        let files = chain.take(LONGEST_CHAIN).flat_map(reasons).filter_map(Reason::file);
        self.0.extend(spread.get(stack).map(|_| (stack, (deployed.clone(), files.cloned().collect()))));
    }

    /// The first commit that each stack lacks. It takes one pass over the branch, back to the oldest deployed
    /// commit.
    pub fn first_commits(
        self,
        comparer: &Comparer,
        ancestry: &Ancestry,
    ) -> Result<BTreeMap<StackId, Commit>> {
        let oldest = self.0.values().filter_map(|(deployed, _)| ancestry.age(deployed)).max().unwrap_or(0);
        let wanted = self.0.values().flat_map(|(_, files)| files);
        let mut ages_by_file = BTreeMap::from_iter(wanted.map(|file| (file, Vec::new())));
        for (age, pair) in ancestry.line[..=oldest].windows(2).enumerate() {
            for change in comparer.repository.changes_between(&pair[1], &pair[0])? {
                ages_by_file.get_mut(&change.path).into_iter().for_each(|ages| ages.push(age));
            }
        }
        let first = |(stack, (deployed, files)): (&StackId, &(Commit, Vec<RepoPath>))| {
            let newest_had = ancestry.age(deployed)?;
            let since = |file| {
                ages_by_file[file][..ages_by_file[file].partition_point(|age| *age < newest_had)]
                    .last()
                    .copied()
            };
            let age = files.iter().filter_map(since).max().or(newest_had.checked_sub(1))?;
            Some((*stack, ancestry.line[age].clone()))
        };
        Ok(self.0.iter().filter_map(first).collect())
    }
}
