//! The files with which version managers choose the engine and Terragrunt. Each applies to the stacks below it.

use std::sync::Arc;

use super::{Read, ReadKind, Recorder, Revision};
use crate::diagnostic::Span;
use crate::hcl::eval::Budget;
use crate::path::RepoPath;

/// The version files of tenv, tfenv, tofuenv, tgenv, tfswitch, tgswitch, asdf and mise.
const VERSION_FILES: [&str; 15] = [
    ".terraform-version",
    ".opentofu-version",
    ".terragrunt-version",
    ".tfswitchrc",
    ".tfswitch.toml",
    ".tgswitchrc",
    ".tgswitch.toml",
    ".tool-versions",
    "mise.toml",
    "mise.lock",
    ".mise.toml",
    "mise/config.toml",
    ".mise/config.toml",
    ".config/mise.toml",
    ".config/mise/config.toml",
];

/// The files of mise for one environment, and those that it merges.
const VERSION_GLOBS: [&str; 2] = ["{,.}mise.*.toml", ".config/mise/conf.d/*.toml"];

impl Revision {
    /// The reads of the version files in one directory, whether or not they exist.
    ///
    /// They are not stored with each stack, because thousands of stacks share them. A version file in a stack's
    /// own directory is read with that directory.
    pub fn version_reads(&self, directory: &RepoPath) -> Arc<[Read]> {
        self.tool_versions.get(directory, || {
            let recorder = Recorder::new(self, directory, Budget::FULL);
            for path in VERSION_FILES.map(|name| directory.child(name)) {
                recorder.file(&path, ReadKind::Data, &Span::start_of(&path));
            }
            for pattern in VERSION_GLOBS {
                let _ = recorder.glob(directory, pattern, &Span::start_of(&directory.child(pattern)));
            }
            recorder.finish().reads.into()
        })
    }
}
