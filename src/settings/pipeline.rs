//! The `pipeline` section.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{JobKeys, or_default};

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PipelineSettings {
    /// GitLab `include` entries that define your own `.terragrunt-*` jobs, instead of the embedded ones.
    #[serde(deserialize_with = "or_default")]
    pub include: Vec<serde_json::Value>,
    /// Keywords merged into every job.
    #[serde(deserialize_with = "or_default")]
    pub job: JobKeys,
    pub approval: Approval,
    /// Whether plan mode plans a stack after its upstream stacks, or all at once.
    pub ordered_plans: bool,
    /// Records one GitLab deployment per stack, and selects each stack against its own.
    pub environments: bool,
    #[serde(deserialize_with = "or_default")]
    pub limits: Limits,
}

impl Default for PipelineSettings {
    fn default() -> Self {
        Self {
            include: Vec::new(),
            job: JobKeys::new(),
            approval: Approval::default(),
            ordered_plans: true,
            environments: false,
            limits: Limits::default(),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    /// Every apply is manual.
    #[default]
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
