//! The GitLab keywords that users give jobs: `job`, `plan` and `apply`.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::Value;

use super::Settings;
use super::yaml::REFERENCE;
use crate::diagnostic::Span;
use crate::environment::Environment;
use crate::path::RepoPath;

/// GitLab job keywords, as the user wrote them.
pub type JobKeys = serde_json::Map<String, Value>;

/// What a job may do to the infrastructure.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Reads,
    Writes,
}

/// One `job`, `plan` or `apply` block of the settings file.
pub struct KeywordBlock<'a> {
    pub keys: &'a JobKeys,
    pub name: &'static str,
    /// The index of its `stacks` entry. `None` for a block under `pipeline`.
    entry: Option<usize>,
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
    pub fn keyword_blocks(&self) -> impl Iterator<Item = KeywordBlock<'_>> {
        let pipeline = (None, [&self.pipeline.job, &self.pipeline.plan, &self.pipeline.apply]);
        let entries = self.stacks.iter().enumerate();
        let entries = entries.map(|(entry, rule)| (Some(entry), [&rule.job, &rule.plan, &rule.apply]));
        [pipeline].into_iter().chain(entries).flat_map(|(entry, blocks)| {
            BLOCK_NAMES.into_iter().zip(blocks).map(move |(name, keys)| KeywordBlock { keys, name, entry })
        })
    }

    /// For each entry of `pipeline.helpers`, the file that it names, if it names one of this repository.
    pub fn local_helpers(&self) -> impl Iterator<Item = Option<RepoPath>> {
        let paths = self.pipeline.helpers.iter().map(local_include);
        paths.map(|path| RepoPath::new(path.filter(|path| !path.contains(['*', '$']))?))
    }

    /// Where a key of a block stands in the file.
    pub fn place_in(&self, block: &KeywordBlock, keys: &[&str]) -> Span {
        let mut route: Vec<&dyn Display> = match &block.entry {
            Some(entry) => vec![&"stacks", entry, &block.name],
            None => vec![&"pipeline", &block.name],
        };
        route.extend(keys.iter().map(|key| key as &dyn Display));
        self.place(&route)
    }

    /// The keywords for a job of a stack. Later ones win.
    pub fn keywords_for(&self, stack: &RepoPath, access: Access) -> Vec<&JobKeys> {
        let pick = |job, plan, apply| [job, if access == Access::Reads { plan } else { apply }];
        let rules = self.rules_for(stack);
        let pipeline = pick(&self.pipeline.job, &self.pipeline.plan, &self.pipeline.apply);
        pipeline.into_iter().chain(rules.flat_map(|rule| pick(&rule.job, &rule.plan, &rule.apply))).collect()
    }

    pub fn job_variables(&self, stack: &RepoPath) -> JobVariables {
        let variables = |access| {
            let blocks = self.keywords_for(stack, access).into_iter();
            let written = blocks.filter_map(|keys| keys.get("variables")?.as_object()).flatten();
            written.map(|(name, entry)| (name.clone(), JobVariable::of(entry))).collect()
        };
        JobVariables { plan: variables(Access::Reads), apply: variables(Access::Writes) }
    }

    /// The keywords that set up a stack's jobs and differ in the `later` settings.
    pub fn set_up_changed_in(&self, later: &Self, stack: &RepoPath) -> Vec<&'static str> {
        let sides = [Access::Reads, Access::Writes]
            .map(|access| [self, later].map(|it| it.keywords_for(stack, access)));
        let differs = |name: &&str| {
            sides.iter().any(|[old, new]| {
                old.iter().rev().find_map(|keys| keys.get(*name))
                    != new.iter().rev().find_map(|keys| keys.get(*name))
            })
        };
        SET_UP_KEYWORDS.into_iter().filter(differs).collect()
    }

    /// A job's variables, without those that the settings give the jobs of this stack.
    pub fn without_job_variables(&self, stack: &RepoPath, environment: &Environment) -> Environment {
        let JobVariables { plan, apply } = self.job_variables(stack);
        environment
            .iter()
            .filter(|(name, _)| !plan.contains_key(*name) && !apply.contains_key(*name))
            .collect()
    }

    /// The name of a variable that a `stacks` entry sets for this stack's jobs, and that is missing or
    /// different in the `later` settings.
    pub fn variable_lost_in(&self, later: &Self, stack: &RepoPath) -> Option<String> {
        let blocks = self.rules_for(stack).flat_map(|rule| [&rule.job, &rule.plan, &rule.apply]);
        let mut names =
            blocks.filter_map(|keys| keys.get("variables")?.as_object()).flat_map(|given| given.keys());
        let (old, new) = (self.job_variables(stack), later.job_variables(stack));
        names
            .find(|name| {
                (old.plan.get(*name), old.apply.get(*name)) != (new.plan.get(*name), new.apply.get(*name))
            })
            .cloned()
    }

    /// Restores what deserialising loses: each `!reference` tag, and the exact text of each variable's value.
    pub(super) fn restore_keywords(&mut self) {
        let written = self.source.as_written();
        let pipeline = &mut self.pipeline;
        let pipeline = (&written["pipeline"], [&mut pipeline.job, &mut pipeline.plan, &mut pipeline.apply]);
        let entries = self.stacks.iter_mut().enumerate();
        let entries = entries.map(|(entry, rule)| {
            (&written["stacks"][entry], [&mut rule.job, &mut rule.plan, &mut rule.apply])
        });
        for (written, blocks) in [pipeline].into_iter().chain(entries) {
            for (name, keys) in BLOCK_NAMES.into_iter().zip(blocks) {
                // A map whose entries are all commented out is null, and would replace tgpipe's own map.
                keys.retain(|key, value| !(value.is_null() && matches!(&**key, "variables" | "artifacts")));
                keys.iter_mut()
                    .for_each(|(key, value)| restore(value, &written[name][key], key == "variables"));
            }
        }
    }
}

/// The keywords, besides `variables`, that decide which tools a job runs and what those get.
pub(super) const SET_UP_KEYWORDS: [&str; 3] = ["image", "extends", "before_script"];

/// The path in an item of GitLab's `include`, if the item is for this repository.
pub fn local_include(item: &Value) -> Option<&str> {
    item.get("local").unwrap_or(item).as_str().filter(|path| !path.contains(':'))
}

/// Whether a block has `extends` or a `!reference`.
pub fn refers_to_helpers(keys: &JobKeys) -> bool {
    fn has_reference(value: &Value) -> bool {
        value.as_array().is_some_and(|items| items.iter().any(has_reference))
            || value.as_object().is_some_and(refers_to_helpers)
    }
    keys.contains_key("extends") || keys.contains_key(REFERENCE) || keys.values().any(has_reference)
}

const BLOCK_NAMES: [&str; 3] = ["job", "plan", "apply"];

impl JobVariable {
    fn of(entry: &Value) -> Self {
        let text = match entry.get("value").unwrap_or(entry) {
            Value::String(text) => text.clone(),
            // Only GitLab knows what a `!reference` gives, so it counts as a variable that is not set here.
            other => format!("${{TGPIPE_REFERENCE}}{other}"),
        };
        Self { text, expands: entry.get("expand").is_none_or(|flag| *flag != false) }
    }
}

fn restore(value: &mut Value, written: &Value, keeps_text: bool) {
    match value {
        _ if written.get(REFERENCE).is_some() => *value = written.clone(),
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| restore(item, &written[index], keeps_text));
        }
        Value::Object(keys) => {
            keys.iter_mut()
                .for_each(|(key, item)| restore(item, &written[key], keeps_text && key != "expand"));
        }
        _ if keeps_text && written.is_string() => *value = written.clone(),
        _ => {}
    }
}
