//! The `changes` section: what counts as a change, and how far it reaches.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::Globs;

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChangeSettings {
    /// Files in a stack's or a module's directory that select nothing. Default: `**/*.md`.
    pub ignore: Globs,
    /// Files that select every stack.
    pub select_all: Globs,
    pub compare: Comparison,
    pub dependents: Dependents,
}

impl Default for ChangeSettings {
    fn default() -> Self {
        let ignore = Globs::new(["**/*.md"]).unwrap_or_default();
        Self {
            ignore,
            select_all: Globs::default(),
            compare: Comparison::default(),
            dependents: Dependents::default(),
        }
    }
}

/// What makes a stack count as changed.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(remote = "Self", rename_all = "lowercase")]
pub enum Comparison {
    /// A file that the stack reads has changed
    #[default]
    Files,
    /// Such a file has changed, and so has a value or code that the stack uses
    Values,
}

/// Which dependents of a changed stack are selected with it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(remote = "Self", rename_all = "lowercase")]
pub enum Dependents {
    /// All of them, direct and indirect
    #[default]
    All,
    /// Only those that use an output which the change can affect
    Outputs,
    /// Only the direct dependents
    Direct,
    /// None of them
    None,
}

impl Serialize for Comparison {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl Serialize for Dependents {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}
