//! What [`compute`](super::compute) is asked.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use super::records::LastDeployments;
use super::removals::Survivors;
use super::{Filter, touched};
use crate::diagnostic::{ErrorKind, Result};
use crate::gitlab::Ci;
use crate::path::RepoPath;
use crate::project::Project;
use crate::repo::git::{Commit, Repository};
use crate::repo::tree::Index;
use crate::settings::{Comparison, Dependents, Settings};
use crate::stack::terragrunt::TerragruntAction;

pub struct Request<'a> {
    pub project: &'a Project,
    pub settings: &'a Settings,
    /// `None` if there is no git repository. One that cannot be opened matters only if it is needed.
    pub repository: Option<&'a Result<Repository>>,
    pub ci: &'a Ci,
    pub question: Question,
    pub filter: Filter<'a>,
    pub deployments: &'a AskDeployments<'a>,
    pub progress: &'a (dyn Fn(&str) + Sync),
}

/// Gives the last deployments of these environments and of any others that it meets, or why it cannot.
type AskDeployments<'a> = dyn Fn(&[String]) -> Result<LastDeployments, String> + Sync + 'a;

/// Which change to select for, and how far it reaches.
pub struct Question {
    /// A revision whose merge base is compared with the work tree.
    pub base: Option<String>,
    /// Whether GitLab's variables choose the base when nothing else here does.
    pub finds_base: bool,
    pub all: bool,
    /// Files to take as changed.
    pub changed: Vec<RepoPath>,
    pub compare: Comparison,
    pub dependents: Dependents,
    pub ignore_formatting: bool,
}

impl Question {
    /// Whether answering it takes what each stack is given, which the project has to be loaded with.
    pub fn needs_what_is_given(&self, ci: &Ci) -> bool {
        let has_base = self.base.is_some() || ci.is_job && self.finds_base;
        let follows_outputs =
            self.dependents == Dependents::Outputs && (has_base || !self.changed.is_empty());
        !self.all && (follows_outputs || has_base && self.compare == Comparison::Values)
    }
}

/// A request that has commits to compare with, and what all its comparisons share.
pub struct Comparer<'a> {
    pub request: &'a Request<'a>,
    pub project: &'a Project,
    pub settings: &'a Settings,
    pub repository: &'a Repository,
    pub boundaries: FxHashSet<&'a str>,
    /// The stacks and stack files that git has and the checkout lacks. They are not removed.
    pub absent: &'a BTreeSet<RepoPath>,
    pub survivors: OnceLock<Survivors>,
}

impl<'a> Request<'a> {
    /// Whether this is a GitLab job that is left to find its own base.
    pub(super) fn is_automatic(&self) -> bool {
        let Question { base, finds_base, all, changed, .. } = &self.question;
        self.ci.is_job && *finds_base && base.is_none() && !all && changed.is_empty()
    }

    pub(super) fn applies(&self) -> bool {
        self.filter.action == TerragruntAction::Apply
    }

    pub(super) fn follows_outputs(&self) -> bool {
        self.question.dependents == Dependents::Outputs
    }

    pub(super) fn uses_deployments(&self) -> bool {
        self.applies()
            && self.settings.pipeline.environments
            && self.is_automatic()
            && self.repository.is_some()
    }

    pub(super) fn comparer(&'a self, absent: &'a BTreeSet<RepoPath>) -> Result<Comparer<'a>> {
        let Self { project, settings, .. } = *self;
        let (repository, boundaries) = (self.git()?, touched::boundaries(project));
        Ok(Comparer {
            request: self,
            project,
            settings,
            repository,
            boundaries,
            absent,
            survivors: OnceLock::new(),
        })
    }

    pub(super) fn git(&self) -> Result<&'a Repository> {
        let missing = || {
            ErrorKind::Usage
                .error("`--base` needs a git repository")
                .help("use `--changed PATH` or `--all` here")
        };
        self.repository.ok_or_else(missing)?.as_ref().map_err(Clone::clone)
    }
}

impl Comparer<'_> {
    /// A commit's files, as if they stood where the checkout does.
    pub fn index_at(&self, commit: &Commit) -> Result<Index> {
        Ok(Index::new(self.repository.tree(commit)?, &self.project.sources.index.absolute(&RepoPath::root())))
    }

    pub fn survivors(&self) -> &Survivors {
        self.survivors.get_or_init(|| Survivors::new(self.project, &self.settings.directory))
    }
}
