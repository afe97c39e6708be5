//! Features that Terragrunt 1.1 has on, and that 1.0 ignores or refuses unless `TG_EXPERIMENT` names them.

use serde::{Deserialize, Serialize};

use super::loader::AUTOINCLUDE_FILE;
use super::{STACK_FILE, discover};
use crate::hcl::syntax::{self, Block};
use crate::path::RepoPath;
use crate::repo::tree::Index;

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

/// Whether any file under a directory uses what Terragrunt 1.0 silently ignores without
/// [`Experiment::StackDependencies`]. After `terragrunt stack generate`, this sees the files of remote sources too.
pub fn uses_stack_dependencies(index: &Index, directory: &RepoPath) -> bool {
    let found = index.get(directory).map(|node| discover(index, node)).unwrap_or_default();
    let needs_it =
        |block: &Block| &*block.kind == "include" || block.body.blocks("autoinclude").next().is_some();
    let mut stack_files = found.stack_files.iter().filter_map(|directory| {
        let path = directory.child(STACK_FILE);
        syntax::parse(&path, &index.text(&path)?).ok()
    });
    found.configs.iter().any(|unit| index.get(&unit.child(AUTOINCLUDE_FILE)).is_some())
        || stack_files.any(|file| file.body.blocks.iter().any(needs_it))
}
