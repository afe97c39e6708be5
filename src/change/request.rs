//! What [`compute`](super::compute) is asked.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;

use super::removals::Survivors;
use super::{Base, Filter, RecordSource, Standings, touched};
use crate::diagnostic::{ErrorKind, Result};
use crate::gitlab::Ci;
use crate::path::RepoPath;
use crate::project::Project;
use crate::repo::git::{Commit, Repository};
use crate::repo::tree::Index;
use crate::settings::{Comparison, Dependents, Settings};
use crate::stack::terragrunt::TerragruntAction;

/// Everything that a selection is computed from.
pub struct Request<'a> {
    pub project: &'a Project,
    pub settings: &'a Settings,
    /// `None` if there is no git repository. One that cannot be opened matters only if it is needed.
    pub repository: Option<&'a Result<Repository>>,
    pub ci: &'a Ci,
    pub question: Question,
    pub filter: Filter<'a>,
    pub records: RecordUse<'a>,
    pub progress: &'a (dyn Fn(&str) + Sync),
}

/// What a selection does with the stacks' deployments.
#[derive(Clone, Copy, Default)]
pub enum RecordUse<'a> {
    #[default]
    Ignore,
    /// Each stack is compared with its own last deployment.
    Compare(&'a RecordSource),
    /// The standings are known, and do not change what is selected.
    Attach(&'a Arc<Standings>),
    /// These are the standings on a merge request's target. Its pending stacks that are upstream of the change
    /// are selected too.
    AddPending(&'a Arc<Standings>),
}

/// How the commit to compare with is chosen.
#[derive(Clone, Default)]
pub enum BaseRule {
    /// GitLab's variables choose it, unless stacks or files are asked for by name.
    #[default]
    Automatic,
    /// The merge base of this revision is compared with the work tree.
    Revision(String),
    Exactly(Base),
    None,
}

/// Which change to select for, and how far it reaches.
pub struct Question {
    pub base: BaseRule,
    pub all: bool,
    /// Files to take as changed.
    pub changed: Vec<RepoPath>,
    pub compare: Comparison,
    pub dependents: Dependents,
    pub ignore_formatting: bool,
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
        let Question { base, all, changed, .. } = &self.question;
        self.ci.is_job && matches!(base, BaseRule::Automatic) && !all && changed.is_empty()
    }

    pub(super) fn applies(&self) -> bool {
        self.filter.action == TerragruntAction::Apply
    }

    pub(super) fn follows_outputs(&self) -> bool {
        self.question.dependents == Dependents::Outputs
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
        self.survivors.get_or_init(|| Survivors::new(self))
    }
}
