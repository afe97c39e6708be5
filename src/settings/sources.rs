//! The `sources` section: units, stacks and modules that come from other repositories.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SourceSettings {
    /// Fetch git sources, and read them like local ones.
    pub fetch: bool,
    /// How many seconds one source may take. Default: 60.
    pub timeout: NonZeroU32,
    /// How many MiB one source may take on disk. Default: 256.
    pub max_size: NonZeroU32,
}

impl Default for SourceSettings {
    fn default() -> Self {
        let positive = |number| NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN);
        Self { fetch: false, timeout: positive(60), max_size: positive(256) }
    }
}
