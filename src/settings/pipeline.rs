//! The `pipeline` section.

use schemars::JsonSchema;
use serde::Deserialize;

use super::migration::Runner;
use super::{JobKeys, or_default};

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PipelineSettings {
    /// `runner` and `include` are keys of earlier versions. `migration.rs` says what becomes of them.
    #[schemars(skip)]
    pub(super) runner: Option<Runner>,
    #[schemars(skip)]
    #[serde(deserialize_with = "or_default")]
    pub(super) include: Vec<serde_json::Value>,
    /// GitLab `include` entries with hidden jobs for your keywords to extend or refer to.
    #[serde(deserialize_with = "or_default")]
    pub helpers: Vec<serde_json::Value>,
    /// Keywords merged into every job.
    #[serde(deserialize_with = "or_default")]
    pub job: JobKeys,
    /// Keywords, after `job`, for the jobs that only read.
    #[serde(deserialize_with = "or_default")]
    pub plan: JobKeys,
    /// Keywords, after `job`, for the jobs that write.
    #[serde(deserialize_with = "or_default")]
    pub apply: JobKeys,
    /// Shell commands that can refuse a plan. They run from the repository's root, and `TGPIPE_PLAN_JSON` is
    /// the path of the plan's JSON.
    #[serde(deserialize_with = "or_default")]
    pub checks: Vec<String>,
    pub approval: Approval,
    /// Whether a merge request previews each stack after its upstream stacks, on their planned outputs.
    /// Otherwise all previews start at once. Default: true.
    pub ordered_plans: bool,
    /// Records a GitLab deployment for each apply, and compares each stack with its last one. Default: true.
    pub environments: bool,
    /// Whether a merge request's jobs name their stack's environment. A protected environment refuses the
    /// jobs of people who may not deploy. Default: true.
    pub plan_environments: bool,
    #[serde(deserialize_with = "or_default")]
    pub limits: Limits,
}

impl Default for PipelineSettings {
    fn default() -> Self {
        Self {
            runner: None,
            include: Vec::new(),
            helpers: Vec::new(),
            job: JobKeys::new(),
            plan: JobKeys::new(),
            apply: JobKeys::new(),
            checks: Vec::new(),
            approval: Approval::default(),
            ordered_plans: true,
            environments: true,
            plan_environments: true,
            limits: Limits::default(),
        }
    }
}

/// Which applies wait for someone to run their manual job.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(remote = "Self", rename_all = "lowercase")]
pub enum Approval {
    /// An apply is manual unless its plan is empty.
    #[default]
    Changes,
    /// An apply is manual unless its plan is empty, or the same as the one that its merge request showed.
    Reviewed,
    /// Every apply is manual.
    Each,
    /// One manual job releases the run.
    Once,
    /// Applies start by themselves.
    None,
}

/// Your GitLab's limits.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Entries in one job's `needs`. Default: 50.
    #[schemars(range(min = 2))]
    pub needs: usize,
    /// Jobs in one pipeline. Default: 500.
    #[schemars(range(min = 1))]
    pub jobs: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { needs: 50, jobs: 500 }
    }
}
