//! Step 1: chooses the commit to compare with.

use super::{BaseRule, Request};
use crate::diagnostic::{ErrorKind, Result};
use crate::gitlab::{Ci, CommitVariable, MergeRequestCheckout, Trigger};
use crate::repo::git::{Against, Commit, Repository};

/// A commit to compare with.
#[derive(Clone)]
pub struct Base {
    pub commit: Commit,
    pub against: Against,
    /// Such as "the merge base with main".
    pub description: String,
}

pub enum BaseChoice {
    One(Base),
    None(NoBase),
}

/// Why there is no base. Each text completes "because ...".
pub enum NoBase {
    Expected(&'static str),
    Unexpected(String),
}

impl Base {
    /// A commit that HEAD is compared with.
    pub fn new(commit: &Commit, description: &str) -> Self {
        Self { commit: commit.clone(), against: Against::Head, description: description.into() }
    }

    pub fn deployed(commit: &Commit) -> Self {
        Self::new(commit, "a deployed commit")
    }
}

pub fn choose(request: &Request) -> Result<BaseChoice> {
    let Request { ci, progress, question, .. } = request;
    Ok(match &question.base {
        BaseRule::Revision(revision) => BaseChoice::One(named_base(request.git()?, revision, progress)?),
        BaseRule::Exactly(base) => BaseChoice::One(base.clone()),
        _ if question.all => everything("all were asked for"),
        _ if !request.is_automatic() => everything("no base was given"),
        _ if request.repository.is_none() => {
            BaseChoice::None(NoBase::Unexpected("there is no git repository".into()))
        }
        _ => BaseInGitLab { repository: request.git()?, ci, progress }.choose(),
    })
}

fn everything(why: &'static str) -> BaseChoice {
    BaseChoice::None(NoBase::Expected(why))
}

fn named_base(repository: &Repository, revision: &str, progress: &dyn Fn(&str)) -> Result<Base> {
    repository.head()?;
    let fetched = || repository.obtain(&[Commit::parse(revision)?], progress).pop_first();
    let named = repository.resolve(revision)?.or_else(fetched).ok_or_else(|| {
        ErrorKind::Git
            .error(format!("the base `{revision}` is not a commit in this repository"))
            .help("check its spelling, or fetch it first: a shallow clone holds only one branch")
    })?;
    let commit = repository.merge_base(&named, revision, progress)?;
    Ok(Base { commit, against: Against::WorkTree, description: format!("the merge base with {revision}") })
}

/// The GitLab pipeline that this job is part of. Its errors say why there is no base.
struct BaseInGitLab<'a> {
    repository: &'a Repository,
    ci: &'a Ci,
    progress: &'a dyn Fn(&str),
}

impl BaseInGitLab<'_> {
    fn choose(&self) -> BaseChoice {
        let base = match &self.ci.trigger {
            Trigger::MergeRequest(checkout) => self.merge_request(checkout),
            Trigger::Push => self.push(),
            Trigger::Tag => return everything("a tag has nothing to compare with"),
            Trigger::Other => {
                return everything("this pipeline was not started by a push or a merge request");
            }
        };
        base.map_or_else(|why| BaseChoice::None(NoBase::Unexpected(why)), BaseChoice::One)
    }

    fn merge_request(&self, checkout: &MergeRequestCheckout) -> Result<Base, String> {
        match checkout {
            MergeRequestCheckout::Source { diff_base } => self.base_in(diff_base, "the merge request's base"),
            // HEAD is a merge with the target, whose own changes the request's base would add.
            MergeRequestCheckout::Merged { target } => self.base_in(target, "the merge request's target"),
            MergeRequestCheckout::Unknown => {
                Err("CI_MERGE_REQUEST_EVENT_TYPE names an unknown kind of pipeline".into())
            }
        }
    }

    fn push(&self) -> Result<Base, String> {
        if self.ci.before.is_zeros {
            return Err("the first push of a branch has no base".into());
        }
        let default = self.ci.default_branch.as_ref().ok_or("CI_DEFAULT_BRANCH is not set")?;
        let base = if self.ci.branch.as_ref() == Some(default) {
            self.base_in(&self.ci.before, "the commit before this push")?
        } else {
            self.fork_from(default)?
        };
        if self.repository.head().is_ok_and(|head| head == base.commit) {
            return Err(format!("{} is HEAD itself, so it cannot show what was pushed", base.description));
        }
        Ok(base)
    }

    fn fork_from(&self, default: &str) -> Result<Base, String> {
        let description = "the merge base with the default branch";
        self.base_in(&self.ci.fork_point, description).or_else(|_| {
            (self.progress)("fetching the default branch");
            let tip =
                self.repository.remote_branch(default).ok_or("the default branch could not be fetched")?;
            let commit = self.repository.merge_base(&tip, "the default branch", self.progress);
            let commit = commit.map_err(|error| error.message.clone())?;
            Ok(Base { commit, against: Against::Head, description: description.into() })
        })
    }

    fn base_in(&self, variable: &CommitVariable, description: &str) -> Result<Base, String> {
        let commit = variable.commit.clone().ok_or_else(|| format!("{} names no commit", variable.name))?;
        if self.repository.obtain(std::slice::from_ref(&commit), self.progress).is_empty() {
            return Err(format!(
                "{description} ({}) is not in this clone and could not be fetched",
                commit.short()
            ));
        }
        Ok(Base { commit, against: Against::Head, description: description.into() })
    }
}
