//! Compares the project with one commit.

use rayon::prelude::*;

use super::Findings;
use crate::change::{Base, Changed, ChangedFiles, History, Seed};
use crate::diagnostic::Result;
use crate::environment::Environment;
use crate::hcl::syntax::same_tokens;
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::StackId;
use crate::repo::git::{Against, ChangeKind, Commit, FileChange, Repository};
use crate::repo::tree::{Index, Kind};
use crate::settings::Settings;
use crate::stack::reads::Revision;

pub struct Comparer<'a> {
    pub project: &'a Project,
    pub settings: &'a Settings,
    pub repository: &'a Repository,
    pub environment: &'a Environment,
    pub ci: &'a crate::gitlab::Ci,
    pub ignore_formatting: bool,
}

/// The difference from one commit.
pub(super) struct Difference<'a> {
    commit: &'a Commit,
    against: Against,
    old: Revision,
    pub listed: Vec<FileChange>,
    pub changes: ChangedFiles,
}

impl Comparer<'_> {
    /// `listed` is git's list of changes since the base.
    pub fn since(&self, base: &Base, listed: Vec<FileChange>) -> Result<Findings> {
        let difference = self.difference(&base.commit, base.against, listed)?;
        let touched =
            difference.changes.touched(self.project, self.settings, &Vec::from_iter(self.project.ids()));
        let history = self.history(difference, &Vec::from_iter(touched.iter().map(|(id, _)| *id)))?;
        let mut findings = Findings {
            description: format!("compared with {} ({})", base.description, base.commit.short()),
            base: Some(base.commit.clone()),
            seeds: touched.into_iter().map(|(id, reasons)| Seed::new(id, reasons)).collect(),
            ..Findings::default()
        };
        findings.add(history);
        Ok(findings)
    }

    pub(super) fn difference<'c>(
        &self,
        commit: &'c Commit,
        against: Against,
        listed: Vec<FileChange>,
    ) -> Result<Difference<'c>> {
        let now = &self.project.sources.index;
        let old = Index::new(self.repository.tree(commit)?, &now.absolute(&RepoPath::root()));
        let describe = |FileChange { path, kind }: &FileChange| {
            let is_file = |index: &Index| index.entry(path).is_none_or(|node| node.kind == Kind::File);
            let only_formatting = self.ignore_formatting
                && *kind == ChangeKind::Modified
                && is_configuration(path.name())
                && old.text(path).zip(now.text(path)).is_some_and(|(old, new)| same_tokens(path, &old, &new));
            let is_file = is_file(now) && (*kind == ChangeKind::Added || is_file(&old));
            (path.clone(), Changed { only_formatting: only_formatting && is_file, is_file })
        };
        let mut changes =
            ChangedFiles { paths: listed.par_iter().map(describe).collect(), ..ChangedFiles::default() };
        for added in listed.iter().filter(|change| change.kind == ChangeKind::Added) {
            let above = std::iter::successors(added.path.parent(), RepoPath::parent);
            changes.new_directories.extend(above.take_while(|directory| old.get(directory).is_none()));
        }
        Ok(Difference { commit, against, old: Revision::new(old, self.environment), listed, changes })
    }

    pub(super) fn history(&self, difference: Difference, touched: &[StackId]) -> Result<History> {
        let Difference { commit, against, old, listed, .. } = difference;
        let renames = || self.repository.renames(commit, against);
        History::compare(self.project, self.settings, (commit, old), &listed, touched, &renames)
    }
}

fn is_configuration(name: &str) -> bool {
    [".hcl", ".tf", ".tofu", ".tfvars"].iter().any(|ending| name.trim_end_matches(".json").ends_with(ending))
}
