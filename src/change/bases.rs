//! Chooses the commit to compare with.

use crate::diagnostic::{Diagnostic, Result};
use crate::environment::Environment;
use crate::repo::git::{Against, Commit, Repository};

#[derive(Clone, Debug)]
pub struct Base {
    pub commit: Commit,
    pub against: Against,
    /// Such as "the merge base with main".
    pub description: String,
}

#[derive(Clone, Debug)]
pub enum Choice {
    Base(Base),
    /// `warning` is set where a base was to be expected.
    Everything {
        why: String,
        warning: bool,
    },
}

pub fn choose_base(
    repository: &Repository,
    flag: Option<&str>,
    environment: &Environment,
    progress: &dyn Fn(&str),
) -> Result<Choice> {
    match flag {
        Some(revision) => named_base(repository, revision, progress).map(Choice::Base),
        None if environment.is_gitlab() => Ok(Pipeline { repository, environment, progress }.choose()),
        None => Ok(everything("no base was given")),
    }
}

fn everything(why: &str) -> Choice {
    Choice::Everything { why: why.into(), warning: false }
}

fn named_base(repository: &Repository, revision: &str, progress: &dyn Fn(&str)) -> Result<Base> {
    repository.head()?;
    let fetched = || repository.obtain(&[Commit::parse(revision)?], progress).pop_first();
    let named = repository.resolve(revision)?.or_else(fetched).ok_or_else(|| {
        Diagnostic::error(format!("the base `{revision}` is not a commit in this repository"))
            .help("check its spelling, or fetch it first: a shallow clone holds only one branch")
    })?;
    let commit = repository.merge_base(&named, revision, progress)?;
    Ok(Base { commit, against: Against::WorkTree, description: format!("the merge base with {revision}") })
}

/// The GitLab pipeline that this job is part of. Its errors say why there is no base.
struct Pipeline<'a> {
    repository: &'a Repository,
    environment: &'a Environment,
    progress: &'a dyn Fn(&str),
}

impl Pipeline<'_> {
    fn choose(&self) -> Choice {
        let is_set = |name| self.environment.non_empty(name).is_some();
        let has_merge_request =
            is_set("CI_MERGE_REQUEST_DIFF_BASE_SHA") || is_set("CI_MERGE_REQUEST_EVENT_TYPE");
        let base = match self.environment.non_empty("CI_PIPELINE_SOURCE") {
            Some("merge_request_event") => self.merge_request(),
            Some("parent_pipeline") | None if has_merge_request => self.merge_request(),
            Some("push") if is_set("CI_COMMIT_TAG") => {
                return everything("a tag has nothing to compare with");
            }
            Some("push") => self.push(),
            _ => return everything("this pipeline was not started by a push or a merge request"),
        };
        base.map_or_else(|why| Choice::Everything { why, warning: true }, Choice::Base)
    }

    fn merge_request(&self) -> Result<Base, String> {
        match self.environment.non_empty("CI_MERGE_REQUEST_EVENT_TYPE") {
            None | Some("detached") => {
                self.base_in("CI_MERGE_REQUEST_DIFF_BASE_SHA", "the merge request's base")
            }
            // HEAD is a merge with the target, whose own changes the request's base would add.
            Some("merged_result" | "merge_train") => {
                self.base_in("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "the merge request's target")
            }
            Some(_) => Err("CI_MERGE_REQUEST_EVENT_TYPE names an unknown kind of pipeline".into()),
        }
    }

    fn push(&self) -> Result<Base, String> {
        let before = self.environment.non_empty("CI_COMMIT_BEFORE_SHA");
        if before.is_some_and(|id| id.bytes().all(|digit| digit == b'0')) {
            return Err("the first push of a branch has no base".into());
        }
        let default =
            self.environment.non_empty("CI_DEFAULT_BRANCH").ok_or("CI_DEFAULT_BRANCH is not set")?;
        let base = if self.environment.get("CI_COMMIT_BRANCH") == Some(default) {
            self.base_in("CI_COMMIT_BEFORE_SHA", "the commit before this push")?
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
        self.base_in("CI_COMMIT_DEFAULT_BRANCH_BASE_SHA", description).or_else(|_| {
            (self.progress)("fetching the default branch");
            let tip =
                self.repository.remote_branch(default).ok_or("the default branch could not be fetched")?;
            let commit = self.repository.merge_base(&tip, "the default branch", self.progress);
            let commit = commit.map_err(|error| error.message.clone())?;
            Ok(Base { commit, against: Against::Head, description: description.into() })
        })
    }

    fn base_in(&self, variable: &str, description: &str) -> Result<Base, String> {
        let commit = self.environment.get(variable).and_then(Commit::parse);
        let commit = commit.ok_or_else(|| format!("{variable} names no commit"))?;
        if self.repository.obtain(std::slice::from_ref(&commit), self.progress).is_empty() {
            return Err(format!(
                "{description} ({}) is not in this clone and could not be fetched",
                commit.short()
            ));
        }
        Ok(Base { commit, against: Against::Head, description: description.into() })
    }
}
