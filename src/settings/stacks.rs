//! The `stacks` entries: settings for some stacks only.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Approval, Globs, JobKeys, Review, Settings, or_default};
use crate::path::RepoPath;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StackRule {
    /// The stacks that this entry is about.
    #[serde(rename = "match")]
    pub stacks: Globs,
    /// Stacks to wait for. It also vouches for dependency paths and state reads that are unknown.
    pub depends_on: Option<Vec<String>>,
    /// Files that select these stacks. It also answers a read whose path is unknown.
    pub watch: Option<Globs>,
    /// Stacks whose applies come first when they are in the same run. It selects nothing.
    #[serde(default)]
    pub after: Globs,
    pub approval: Option<Approval>,
    /// Keywords merged into these stacks' jobs.
    #[serde(default, deserialize_with = "or_default")]
    pub job: JobKeys,
    /// Keywords, after `job`, for their jobs that only read.
    #[serde(default, deserialize_with = "or_default")]
    pub plan: JobKeys,
    /// Keywords, after `job`, for their jobs that write.
    #[serde(default, deserialize_with = "or_default")]
    pub apply: JobKeys,
    /// The `deployment_tier` of their environments, which GitLab otherwise guesses from the name.
    pub tier: Option<Tier>,
    /// Adds to `review.allow_destroy` for these stacks.
    #[serde(default, deserialize_with = "or_default")]
    pub allow_destroy: Vec<String>,
}

/// GitLab's deployment tiers.
#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(remote = "Self", rename_all = "lowercase")]
pub enum Tier {
    Production,
    Staging,
    Testing,
    Development,
    Other,
}

impl Serialize for Tier {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl Settings {
    /// The entries about a stack, in the file's order.
    pub fn rules_for(&self, stack: &RepoPath) -> impl Iterator<Item = &StackRule> {
        let route = if self.stacks.is_empty() { String::new() } else { self.directory.route_to(stack) };
        self.stacks.iter().filter(move |rule| rule.stacks.cover(&route))
    }

    pub fn has_watch(&self, stack: &RepoPath) -> bool {
        self.rules_for(stack).any(|rule| rule.watch.is_some())
    }

    pub fn approval_for(&self, stack: &RepoPath) -> Approval {
        self.rules_for(stack).filter_map(|rule| rule.approval).last().unwrap_or(self.pipeline.approval)
    }

    /// The review gate for one stack, if there is a gate.
    pub fn review_for(&self, stack: &RepoPath) -> Option<Review> {
        let mut review = self.review.clone()?;
        review
            .allow_destroy
            .extend(self.rules_for(stack).flat_map(|rule| rule.allow_destroy.iter().cloned()));
        Some(review)
    }
}
