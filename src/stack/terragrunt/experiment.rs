//! Features that Terragrunt 1.1 has on, and that 1.0 ignores or refuses unless `TG_EXPERIMENT` names them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Experiment {
    /// `update_source_with_cas`
    Cas,
    /// `autoinclude`, a stack file's `include`, and a dependency on a stack file's directory.
    StackDependencies,
}

impl Experiment {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cas => "cas",
            Self::StackDependencies => "stack-dependencies",
        }
    }
}
