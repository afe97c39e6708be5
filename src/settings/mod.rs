//! `.tgpipe.yml`. The doc comments here are the descriptions in `tgpipe schema`.

mod faults;
mod moved;
mod patterns;
pub mod yaml;

use std::collections::BTreeMap;

pub use patterns::{Globs, Pattern};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::diagnostic::{Result, Span};
use crate::path::RepoPath;

pub const FILE_NAME: &str = ".tgpipe.yml";

/// GitLab job keywords, as the user wrote them.
pub type JobKeys = serde_json::Map<String, serde_json::Value>;

/// Settings for tgpipe. Paths and globs are relative to this file.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The project: the directory that holds the file.
    #[serde(skip)]
    pub directory: RepoPath,
    #[serde(skip)]
    text: String,
    /// Stacks that get no job. Changes and order still pass through them.
    pub exclude: Globs,
    #[serde(deserialize_with = "or_default")]
    pub changes: ChangeSettings,
    #[serde(deserialize_with = "or_default")]
    pub pipeline: PipelineSettings,
    /// Settings for some stacks. Later entries win.
    #[serde(deserialize_with = "or_default")]
    pub stacks: Vec<StackRule>,
    #[serde(deserialize_with = "or_default")]
    pub lint: Lint,
    /// When present, even empty, plan jobs run `tgpipe review`.
    #[serde(deserialize_with = "present")]
    pub review: Option<Review>,
    #[serde(deserialize_with = "or_default")]
    pub drift: Drift,
    /// Stacks whose state has been migrated to a new address.
    #[serde(deserialize_with = "or_default")]
    pub moved: Vec<Move>,
    /// Removed stacks whose resources are left alone.
    pub forget: Globs,
    /// Stacks whose old state is destroyed although they look renamed or moved.
    pub destroy: Globs,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChangeSettings {
    /// Files in a stack's or a module's directory that select nothing. Default: `**/*.md`.
    pub ignore: Globs,
    /// Files that select every stack.
    pub select_all: Globs,
    pub dependents: Dependents,
}

impl Default for ChangeSettings {
    fn default() -> Self {
        let ignore = Globs::new(["**/*.md"]).unwrap_or_default();
        Self { ignore, select_all: Globs::default(), dependents: Dependents::default() }
    }
}

/// Which dependents of a changed stack are selected with it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Dependents {
    #[default]
    All,
    Direct,
    None,
}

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
    pub approval: Option<Approval>,
    /// Keywords merged into these stacks' jobs.
    #[serde(default, deserialize_with = "or_default")]
    pub job: JobKeys,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Lint {
    /// A rule's level, by its name.
    #[serde(deserialize_with = "or_default")]
    pub rules: BTreeMap<String, Level>,
    /// Named layers, first to last. No stack may depend on a later layer.
    #[serde(deserialize_with = "or_default")]
    pub layers: Vec<NamedLayer>,
    /// How a directory's name starts with its number. Default: `^\d+[-_.]`.
    pub number_pattern: Option<Pattern>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
    Off,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedLayer {
    pub name: String,
    #[serde(rename = "match")]
    pub stacks: Globs,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    /// Resource addresses that may be destroyed or replaced; `*` stands for any text.
    #[serde(deserialize_with = "or_default")]
    pub allow_destroy: Vec<String>,
    /// A stack with more resources gets a warning. Default: 500.
    pub max_resources: usize,
}

impl Default for Review {
    fn default() -> Self {
        Self { allow_destroy: Vec::new(), max_resources: 500 }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Drift {
    /// Regular expressions for expected differences, matched against `address.attribute`.
    #[serde(deserialize_with = "or_default")]
    pub ignore: Vec<Pattern>,
    /// How many stacks are checked at once. Default: 8.
    #[schemars(range(min = 1))]
    pub concurrency: usize,
    pub remediate: Remediate,
}

impl Default for Drift {
    fn default() -> Self {
        Self { ignore: Vec::new(), concurrency: 8, remediate: Remediate::default() }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Remediate {
    /// Only report.
    #[default]
    Never,
    /// Apply after an approval.
    Manual,
    /// Apply, unless that would destroy or replace something.
    Auto,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Move {
    pub from: String,
    pub to: String,
}

fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Review>, D::Error> {
    or_default(deserializer).map(Some)
}

/// A section whose keys are all commented out is null.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl Settings {
    pub fn parse(directory: &RepoPath, text: &str) -> Result<Self> {
        let file = directory.child(FILE_NAME);
        let settings =
            Self { directory: directory.clone(), text: text.to_owned(), ..yaml::parse(&file, text)? };
        match settings.fault() {
            Some((key, fault)) => Err(fault.at(yaml::span_of(&file, text, key))),
            None => Ok(settings),
        }
    }

    pub fn file(&self) -> RepoPath {
        self.directory.child(FILE_NAME)
    }

    pub fn span_of(&self, word: &str) -> Span {
        yaml::span_of(&self.file(), &self.text, word)
    }

    /// A path as it is written in the file, for a remedy to quote.
    pub fn spell(&self, path: &RepoPath) -> String {
        serde_json::Value::from(self.directory.route_to(path)).to_string()
    }

    /// A `stacks` entry, for a remedy to quote.
    pub fn stack_entry(&self, stacks: &RepoPath, setting: &str) -> String {
        format!("add `stacks: [{{match: {}, {setting}}}]` to {}", self.spell(stacks), self.file())
    }

    pub fn has_watch(&self, stack: &RepoPath) -> bool {
        self.rules_for(stack).any(|rule| rule.watch.is_some())
    }

    /// The globs that pick today's stacks.
    pub fn stack_globs(&mut self) -> impl Iterator<Item = &mut Globs> {
        let (rules, layers) = (self.stacks.iter_mut(), self.lint.layers.iter_mut());
        rules
            .map(|rule| &mut rule.stacks)
            .chain(layers.map(|layer| &mut layer.stacks))
            .chain([&mut self.exclude])
    }

    /// Whether one of the file's globs covers a path.
    pub fn covers(&self, globs: &Globs, path: &RepoPath) -> bool {
        !globs.is_empty() && globs.cover(&self.directory.route_to(path))
    }

    /// Whether a glob covers a file or a directory that holds it.
    pub fn reaches(&self, globs: &Globs, file: &RepoPath) -> bool {
        let route = self.directory.route_to(file);
        let directories = route.match_indices('/').map(|(slash, _)| &route[..slash]);
        !globs.is_empty()
            && directories.chain([&*route]).any(|path| !path.ends_with("..") && globs.cover(path))
    }

    /// The `stacks` entries about a stack, in the file's order.
    pub fn rules_for(&self, stack: &RepoPath) -> impl Iterator<Item = &StackRule> {
        self.stacks.iter().filter(|rule| self.covers(&rule.stacks, stack))
    }
}
