//! `.tgpipe.yml`. The doc comments here are the descriptions in `tgpipe schema`.

mod changes;
mod depends_on;
mod faults;
mod glob_index;
mod keywords;
mod migration;
mod moved;
mod past;
mod patterns;
mod pipeline;
mod sources;
mod stacks;
mod words;
pub mod yaml;

use std::collections::BTreeMap;

pub use changes::*;
pub use keywords::*;
use migration::Runner;
use moved::{Move, MovesByOrigin};
pub use patterns::{Globs, Pattern};
pub use pipeline::*;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
pub use sources::SourceSettings;
pub use stacks::*;
use yaml::{Route, YamlFile};

use crate::diagnostic::{Result, Span};
use crate::digest::Digest;
use crate::path::RepoPath;

pub const FILE_NAME: &str = ".tgpipe.yml";

/// Settings for tgpipe. Paths and globs are relative to this file.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The project: the directory that holds the file.
    #[serde(skip)]
    pub directory: RepoPath,
    #[serde(skip)]
    source: YamlFile,
    #[serde(skip)]
    moves_by_origin: MovesByOrigin,
    #[serde(skip)]
    entries_by_match: EntriesByMatch,
    /// Stacks that get no job. Changes and order still pass through them.
    pub exclude: Globs,
    #[serde(deserialize_with = "or_default")]
    pub changes: ChangeSettings,
    #[serde(deserialize_with = "or_default")]
    pub sources: SourceSettings,
    #[serde(deserialize_with = "or_default")]
    pub pipeline: PipelineSettings,
    /// Settings for some stacks only. Of several entries that match a stack, the later one wins.
    #[serde(deserialize_with = "or_default")]
    pub stacks: Vec<StackRule>,
    #[serde(deserialize_with = "or_default")]
    pub lint: Lint,
    /// The review gate. If this key is present, a plan fails when it destroys or replaces a resource that is
    /// not listed.
    #[serde(deserialize_with = "present")]
    pub review: Option<Review>,
    #[serde(deserialize_with = "or_default")]
    pub drift: Drift,
    #[serde(deserialize_with = "or_default")]
    pub report: ReportSettings,
    /// Stacks whose state has been migrated to a new address.
    #[serde(deserialize_with = "or_default")]
    pub moved: Vec<Move>,
    /// Removed stacks whose resources are left alone.
    pub forget: Globs,
    /// Stacks whose old resources are destroyed, although the change looks like a move.
    pub destroy: Globs,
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
#[serde(remote = "Self", rename_all = "lowercase")]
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

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReportSettings {
    /// Shows the old and the new value of each changed attribute in reports, unless it is a secret.
    pub values: bool,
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
    /// Whether drift fails the pipeline. Otherwise only the report's job shows it. Default: true.
    pub fail: bool,
}

impl Default for Drift {
    fn default() -> Self {
        Self { ignore: Vec::new(), concurrency: 8, remediate: Remediate::default(), fail: true }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(remote = "Self", rename_all = "lowercase")]
pub enum Remediate {
    /// Only report.
    #[default]
    Never,
    /// Apply after an approval.
    Manual,
    /// Apply, unless that would destroy or replace something.
    Auto,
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
        let source = YamlFile::new(directory.child(FILE_NAME), text);
        let settings = Self::from_file(source.parse()?, directory, source);
        settings.fault().map_or(Ok(settings), Err)
    }

    fn from_file(parsed: Self, directory: &RepoPath, source: YamlFile) -> Self {
        let mut settings = Self { directory: directory.clone(), source, ..parsed };
        settings.restore_keywords();
        settings.restore_depends_on();
        settings.migrate();
        settings
    }

    pub fn file(&self) -> RepoPath {
        self.directory.child(FILE_NAME)
    }

    /// A digest of the file's text. A missing file counts as an empty one.
    pub fn digest(&self) -> Digest {
        Digest::of(self.source.text().trim()).shortened(16)
    }

    /// Where a key or an item stands in the file.
    pub fn place(&self, route: Route) -> Span {
        self.source.place(route)
    }

    /// A path in quotes and relative to the settings file, for use in a help message.
    pub fn spell(&self, path: &RepoPath) -> String {
        serde_json::Value::from(self.directory.route_to(path)).to_string()
    }

    /// Advice to add a `stacks` entry with this setting, for use in a help message.
    pub fn stack_entry(&self, stacks: &RepoPath, setting: &str) -> String {
        format!("add `stacks: [{{match: {}, {setting}}}]` to {}", self.spell(stacks), self.file())
    }

    /// All globs of the file that select among the current stacks.
    pub fn stack_globs(&mut self) -> impl Iterator<Item = &mut Globs> {
        let (rules, layers) = (self.stacks.iter_mut(), self.lint.layers.iter_mut());
        rules
            .flat_map(|rule| [&mut rule.stacks, &mut rule.after])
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
}
