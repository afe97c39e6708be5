//! GitLab's record of where each stack, present or gone, was last deployed.

use std::collections::{BTreeMap, BTreeSet};

use super::Comparer;
use crate::diagnostic::{Diagnostic, counted};
use crate::gitlab::Deployment;
use crate::gitlab::names::lock_key;
use crate::path::RepoPath;
use crate::repo::git::Commit;

/// By the environment's name.
pub type LastDeployments = BTreeMap<String, Deployment>;

#[derive(Default)]
pub struct Records {
    /// `None` until the first question, which is asked even about no stack.
    asked: Option<BTreeSet<String>>,
    last: LastDeployments,
    /// The deployed commits that the clone has, or could fetch.
    pub commits: BTreeSet<Commit>,
}

impl Records {
    /// Asks about the stacks that have not been asked about, and tells whether that brought more commits.
    pub fn ask(
        &mut self,
        comparer: &Comparer,
        stacks: impl Iterator<Item = RepoPath>,
    ) -> Result<bool, String> {
        let (is_first, known) = (self.asked.is_none(), self.commits.len());
        let mut keys: Vec<_> = stacks.map(|stack| lock_key(&stack)).collect();
        let asked = self.asked.get_or_insert_default();
        keys.retain(|key| !self.last.contains_key(key) && asked.insert(key.clone()));
        if keys.is_empty() && !is_first {
            return Ok(false);
        }
        let mut answer = (comparer.request.deployments)(&keys)?;
        answer.retain(|key, _| !self.last.contains_key(key));
        let commits = answer.values().filter(|record| record.same_ref).map(|record| record.commit.clone());
        self.commits.extend(comparer.repository.obtain(&Vec::from_iter(commits), comparer.request.progress));
        self.last.extend(answer);
        Ok(self.commits.len() > known)
    }

    fn on_this_branch(&self, stack: &RepoPath) -> Option<&Commit> {
        self.last.get(&lock_key(stack)).filter(|record| record.same_ref).map(|record| &record.commit)
    }

    /// The commit of a stack's last deployment, if that was from this branch and can be compared with.
    pub fn deployed(&self, stack: &RepoPath) -> Option<&Commit> {
        self.on_this_branch(stack).filter(|commit| self.commits.contains(commit))
    }

    /// The environments, as the directories that they are named after.
    pub fn directories(&self) -> impl Iterator<Item = RepoPath> {
        self.last.keys().filter_map(|key| RepoPath::new(key))
    }

    /// The warning for the stacks whose deployed commit cannot be had.
    pub fn lost_commits<'s>(&self, stacks: impl Iterator<Item = &'s RepoPath>) -> Option<Diagnostic> {
        let lost = stacks.filter_map(|stack| Some((stack, self.on_this_branch(stack)?)));
        let lost: Vec<_> = lost.filter(|(_, commit)| !self.commits.contains(commit)).collect();
        let warning = Diagnostic::warning(format!(
            "the last deployment of {} is at a commit that could not be fetched, such as {}",
            counted(lost.len(), "stack"),
            lost.first()?.1.short()
        ));
        let help = "such a stack counts as never deployed; a force push can lose a commit";
        Some(lost.iter().fold(warning.help(help), |warning, (stack, _)| warning.about(stack)))
    }
}
