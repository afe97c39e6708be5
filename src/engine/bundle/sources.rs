//! Digests of the remote modules that a run has downloaded. A branch, a tag or a version range can move.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::needed::HookTexts;
use super::watch::change_time;
use crate::diagnostic::{Diagnostic, Result, printable};
use crate::digest::Digest;
use crate::engine::Terragrunt;
use crate::engine::call::Call;
use crate::engine::places::{DOWNLOAD_MARK, Places};
use crate::stack::reads::VALUES_FILE;
use crate::stack::terragrunt::AUTOINCLUDE_FILE;

const OWN_SOURCE: &str = "terraform.source";
const UNIT_SOURCE: &str = "unit.source";

/// By `terraform.source` for the stack's own, by `unit.source` for a generated unit's, and by `module.NAME` for each
/// that the engine installed.
#[derive(Clone, Serialize, Deserialize)]
pub struct SourceDigests(pub BTreeMap<String, Digest>);

impl SourceDigests {
    pub(in crate::engine) fn of(terragrunt: &Terragrunt, call: &Call) -> Self {
        let installed = fs::read_dir(call.data_directory().join("modules")).into_iter().flatten().flatten();
        let installed = installed.filter(|entry| entry.path().is_dir()).map(|entry| {
            (format!("module.{}", entry.file_name().to_string_lossy()), digest_of(&entry.path(), &|_| true))
        });
        let own = [(OWN_SOURCE, own_source(terragrunt, call)), (UNIT_SOURCE, terragrunt.unit_source.clone())];
        let own = own.into_iter().filter_map(|(name, digest)| Some((name.to_owned(), digest?)));
        Self(installed.chain(own).collect())
    }

    /// The files of a unit that has just been generated, except the two that may hold this job's own values.
    pub(in crate::engine) fn of_unit(directory: &Path) -> Digest {
        digest_of(directory, &|file| {
            ![VALUES_FILE, AUTOINCLUDE_FILE].iter().any(|name| file.file_name() == *name)
        })
    }

    pub(in crate::engine) fn require_same_as(&self, planned: &Self) -> Result<()> {
        let mut names = planned.0.keys().chain(self.0.keys());
        let Some(name) = names.find(|name| planned.0.get(*name) != self.0.get(*name)) else { return Ok(()) };
        Err(Diagnostic::error(format!(
            "the files of `{}` are no longer those that were planned",
            printable(name)
        ))
        .help(
            "pin that source to a commit or an exact version, because its branch, tag or version has moved",
        ))
    }
}

/// What Terragrunt downloaded, without what it or a hook has laid over that.
fn own_source(terragrunt: &Terragrunt, call: &Call) -> Option<Digest> {
    let execution = &terragrunt.execution;
    let copy = Places::around(&call.directory, terragrunt.site.root).copy?;
    let downloaded_at = change_time(&fs::metadata(copy.join(DOWNLOAD_MARK)).ok()?);
    let hooks = HookTexts::of(terragrunt, &call.directory, |hook| hook.may_run_for("init-from-module"));
    let is_downloaded = |entry: &DirEntry| {
        let is_laid_over = entry.path().strip_prefix(&call.directory).is_ok_and(|name| {
            terragrunt.directory.join(name).exists()
                || execution.generated_files.contains(&*name.to_string_lossy())
        });
        !is_laid_over
            && !hooks.name(entry.path())
            && fs::symlink_metadata(entry.path())
                .is_ok_and(|metadata| change_time(&metadata) <= downloaded_at)
    };
    execution.remote_source.as_ref().map(|_| digest_of(&copy, &is_downloaded))
}

fn digest_of(directory: &Path, counts: &dyn Fn(&DirEntry) -> bool) -> Digest {
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !matches!(&*name, ".git" | ".terraform" | ".terraform.lock.hcl") && !name.starts_with(".terragrunt-")
    };
    let entries =
        WalkDir::new(directory).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_source);
    let files: Vec<_> =
        entries.flatten().filter(|entry| !entry.file_type().is_dir() && counts(entry)).collect();
    let digests = files.par_iter().map(|file| {
        let name = file.path().strip_prefix(directory).unwrap_or(file.path()).to_string_lossy();
        (name, file.path().is_file().then(|| Digest::of_file(file.path()).ok()))
    });
    Digest::of_value(&digests.collect::<Vec<_>>())
}
