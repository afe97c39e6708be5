//! The `stacks` entries: settings for some stacks only.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Approval, Globs, JobKeys, Settings, or_default};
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
}

/// The `variables` that the settings give one stack's jobs.
#[derive(Default, PartialEq)]
pub struct JobVariables {
    /// For the jobs that only read.
    pub plan: BTreeMap<String, JobVariable>,
    /// For the jobs that write.
    pub apply: BTreeMap<String, JobVariable>,
}

#[derive(Clone, PartialEq)]
pub struct JobVariable {
    pub text: String,
    /// Whether GitLab replaces each `$NAME` in it.
    pub expands: bool,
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

    pub fn job_variables(&self, stack: &RepoPath) -> JobVariables {
        let jobs = [&self.pipeline.job].into_iter().chain(self.rules_for(stack).map(|rule| &rule.job));
        let written = jobs.filter_map(|job| job.get("variables")?.as_object()).flatten();
        let variables = written.map(|(name, entry)| {
            let value = entry.get("value").unwrap_or(entry);
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            (
                name.clone(),
                JobVariable { text, expands: entry.get("expand").is_none_or(|flag| *flag != false) },
            )
        });
        let plan: BTreeMap<_, _> = variables.collect();
        JobVariables { apply: plan.clone(), plan }
    }
}
