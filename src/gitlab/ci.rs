//! GitLab's predefined variables, read once.

use std::path::PathBuf;

use crate::environment::Environment;
use crate::repo::git::{Commit, GitAccess};

/// The job that this process runs in. Outside GitLab nearly all of it is empty.
pub struct Ci {
    /// Whether this is a GitLab job at all.
    pub is_job: bool,
    pub trigger: Trigger,
    /// The branch or the tag that the pipeline runs for.
    pub ref_name: Option<String>,
    /// Not set for a tag or a merge request.
    pub branch: Option<String>,
    pub default_branch: Option<String>,
    /// The branch's tip before the push.
    pub before: CommitVariable,
    /// Where the branch left the default one.
    pub fork_point: CommitVariable,
    /// The major and the minor number.
    pub server_version: Option<(u32, u32)>,
    /// Or why the API cannot be asked.
    pub api: Result<ApiAccess, String>,
    pub project_directory: Option<PathBuf>,
    pub project_path: Option<String>,
    pub job_url: Option<String>,
    pub pipeline_url: Option<String>,
    pub pipeline_id: Option<u64>,
    /// Whether another pipeline of this project triggered this one.
    pub is_child: bool,
    pub job_name: Option<String>,
    pub commit: Option<Commit>,
    /// The project that has the merge request, and its number there.
    pub merge_request: Option<(String, u64)>,
    /// The branch that the merge request is to be merged into.
    pub target_branch: Option<String>,
    /// The merge request's last commit. In a pipeline on a merge result, that is not `commit`.
    pub source_commit: Option<Commit>,
    /// Whether the commit's message is that of a merge that GitLab made.
    pub names_a_merge_request: bool,
    /// Whether any of the variables for the API is set. If none is, this only imitates a job.
    pub has_server: bool,
}

/// What started the pipeline.
pub enum Trigger {
    MergeRequest(MergeRequestCheckout),
    Push,
    Tag,
    /// A person, the API, a schedule or another pipeline.
    Other,
}

/// What a merge request's pipeline has checked out.
pub enum MergeRequestCheckout {
    /// The source branch as it is.
    Source {
        diff_base: CommitVariable,
    },
    /// Its merge with the target.
    Merged {
        target: CommitVariable,
    },
    Unknown,
}

/// A variable that should name a commit.
pub struct CommitVariable {
    pub name: &'static str,
    pub commit: Option<Commit>,
    /// GitLab writes zeros where there is no such commit.
    pub is_zeros: bool,
}

/// Deliberately not `Debug`: it holds a token.
pub struct ApiAccess {
    /// Without a final slash.
    pub url: String,
    pub project: String,
    pub job_token: String,
}

impl Ci {
    pub fn read(environment: &Environment) -> Self {
        let text = |name| environment.non_empty(name).map(str::to_owned);
        let number = |name| environment.get(name)?.parse().ok();
        let id = |name| environment.get(name)?.parse().ok();
        let required = |name| text(name).ok_or_else(|| format!("{name} is not set"));
        let api = || {
            Ok(ApiAccess {
                url: required("CI_API_V4_URL")?.trim_end_matches('/').to_owned(),
                project: required("CI_PROJECT_ID")?,
                job_token: required("CI_JOB_TOKEN")?,
            })
        };
        Self {
            is_job: text("GITLAB_CI").is_some(),
            trigger: Trigger::read(environment),
            ref_name: text("CI_COMMIT_REF_NAME").or_else(|| text("CI_COMMIT_BRANCH")),
            branch: text("CI_COMMIT_BRANCH"),
            default_branch: text("CI_DEFAULT_BRANCH"),
            before: CommitVariable::read("CI_COMMIT_BEFORE_SHA", environment),
            fork_point: CommitVariable::read("CI_COMMIT_DEFAULT_BRANCH_BASE_SHA", environment),
            server_version: number("CI_SERVER_VERSION_MAJOR").zip(number("CI_SERVER_VERSION_MINOR")),
            api: api(),
            project_directory: text("CI_PROJECT_DIR").map(PathBuf::from),
            project_path: text("CI_PROJECT_PATH"),
            job_url: text("CI_JOB_URL"),
            pipeline_url: text("CI_PIPELINE_URL"),
            pipeline_id: id("CI_PIPELINE_ID"),
            is_child: environment.get("CI_PIPELINE_SOURCE") == Some("parent_pipeline"),
            job_name: text("CI_JOB_NAME"),
            target_branch: text("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"),
            source_commit: ["CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", "CI_COMMIT_SHA"]
                .into_iter()
                .find_map(|name| Commit::parse(environment.get(name)?)),
            names_a_merge_request: environment
                .get("CI_COMMIT_MESSAGE")
                .is_some_and(|it| it.contains("See merge request")),
            has_server: ["CI_API_V4_URL", "CI_PROJECT_ID", "CI_JOB_TOKEN"]
                .into_iter()
                .any(|name| text(name).is_some()),
            commit: environment.get("CI_COMMIT_SHA").and_then(Commit::parse),
            merge_request: (text("CI_MERGE_REQUEST_PROJECT_ID").or_else(|| text("CI_PROJECT_ID")))
                .zip(id("CI_MERGE_REQUEST_IID")),
        }
    }

    /// Whether the server is known to have at least this version.
    pub fn is_at_least(&self, version: (u32, u32)) -> bool {
        self.server_version.is_some_and(|own| own >= version)
    }

    /// How git may be run here.
    pub fn git_access(&self, environment: &Environment) -> GitAccess {
        GitAccess {
            job_checkout: self.project_directory.clone().filter(|_| self.is_job),
            may_ask: self.is_job,
            submodule_strategy: environment.get("GIT_SUBMODULE_STRATEGY").map(str::to_owned),
            ..GitAccess::read(environment)
        }
    }
}

impl Trigger {
    fn read(environment: &Environment) -> Self {
        let commit = |name| CommitVariable::read(name, environment);
        let event = environment.non_empty("CI_MERGE_REQUEST_EVENT_TYPE");
        let merge_request = Self::MergeRequest(match event {
            None | Some("detached") => {
                MergeRequestCheckout::Source { diff_base: commit("CI_MERGE_REQUEST_DIFF_BASE_SHA") }
            }
            Some("merged_result" | "merge_train") => {
                MergeRequestCheckout::Merged { target: commit("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") }
            }
            Some(_) => MergeRequestCheckout::Unknown,
        });
        let has_merge_request = event.or(environment.non_empty("CI_MERGE_REQUEST_DIFF_BASE_SHA")).is_some();
        match environment.non_empty("CI_PIPELINE_SOURCE") {
            Some("merge_request_event") => merge_request,
            Some("parent_pipeline") | None if has_merge_request => merge_request,
            Some("push") if environment.non_empty("CI_COMMIT_TAG").is_some() => Self::Tag,
            Some("push") => Self::Push,
            _ => Self::Other,
        }
    }
}

impl CommitVariable {
    fn read(name: &'static str, environment: &Environment) -> Self {
        let text = environment.non_empty(name);
        let is_zeros = text.is_some_and(|id| id.bytes().all(|digit| digit == b'0'));
        Self { name, commit: text.and_then(Commit::parse), is_zeros }
    }
}
