//! The files that planning builds, such as an `archive_file`. A saved plan names them and does not hold them.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::SavedPlan;
use super::exchange::{ChangeTime, change_time};
use crate::diagnostic::{Diagnostic, Result};
use crate::job::cannot;
use crate::job::review::printable;
use crate::stack::terraform::is_code_file;

const NAMED_WHEN_TOO_LARGE: usize = 5;
/// Terragrunt names a working copy by two SHA-1 hashes, in base64.
const HASH_LENGTH: usize = 27;
const LARGEST_LOG_IN: u64 = 64 << 10;

/// Where an engine runs. Each path is absolute, and each may differ from job to job.
#[derive(Serialize, Deserialize)]
pub struct Places {
    pub checkout: PathBuf,
    /// The top of Terragrunt's working copy, unless the engine runs in the checkout itself.
    pub copy: Option<PathBuf>,
    /// The engine's own.
    pub directory: PathBuf,
}

struct BuiltFile {
    path: PathBuf,
    bytes: u64,
}

impl Places {
    pub fn around(directory: PathBuf, checkout: &Path) -> Self {
        let is_hash = |path: &Path| path.file_name().is_some_and(|name| name.len() == HASH_LENGTH);
        let copies = directory.ancestors().filter(|path| is_hash(path) && path.parent().is_some_and(is_hash));
        let copy = copies.filter(|path| !checkout.starts_with(path)).last().map(Path::to_owned);
        Self { checkout: checkout.to_owned(), copy, directory }
    }

    /// The directories that files are taken from and put into, each with the name of its archive.
    fn roots(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        [("checkout", &*self.checkout)].into_iter().chain(self.copy.as_deref().map(|copy| ("copy", copy)))
    }
}

pub fn pack(
    places: &Places,
    since: ChangeTime,
    saved: &SavedPlan,
    max_bytes: u64,
    job_token: Option<&str>,
) -> Result<()> {
    let found: Vec<_> = places
        .roots()
        .map(|(name, root)| (name, root, changed_under(root, since, places, job_token)))
        .collect();
    let mut all: Vec<_> =
        found.iter().flat_map(|(_, root, files)| files.iter().map(move |file| (root, file))).collect();
    let total: u64 = all.iter().map(|(_, file)| file.bytes).sum();
    if total > max_bytes {
        all.sort_by_key(|(_, file)| std::cmp::Reverse(file.bytes));
        let largest = all.iter().take(NAMED_WHEN_TOO_LARGE).map(|(root, file)| {
            let name = file.path.strip_prefix(root).unwrap_or(&file.path).to_string_lossy();
            format!("\n  {:>6} MiB  {}", file.bytes >> 20, printable(&name))
        });
        let message = format!(
            "planning built {} MiB of files, and at most {} MiB may travel to the apply. The largest:{}",
            total >> 20,
            max_bytes >> 20,
            String::from_iter(largest)
        );
        return Err(Diagnostic::error(message).help(
            "build what the apply does not need outside the checkout, or upload it in an earlier job",
        ));
    }
    for (name, root, files) in found {
        write_archive(&saved.archive(name), root, &files)
            .map_err(cannot("save the files that the plan built"))?;
    }
    Ok(())
}

/// Replaces any file of the same name, and writes nowhere but under the roots.
pub fn unpack(places: &Places, saved: &SavedPlan) -> Result<()> {
    for (name, root) in places.roots() {
        let unpack = |file| tar::Archive::new(BufReader::new(file)).unpack(root);
        File::open(saved.archive(name)).and_then(unpack).map_err(|error| {
            cannot("put back the files that the plan built")(error).help("run the plan job again")
        })?;
    }
    Ok(())
}

fn changed_under(root: &Path, since: ChangeTime, places: &Places, job_token: Option<&str>) -> Vec<BuiltFile> {
    let is_searched = |entry: &DirEntry| may_be_built(entry) && places.copy.as_deref() != Some(entry.path());
    // What this job cannot list, its engine cannot have written.
    let entries = WalkDir::new(root).min_depth(1).into_iter().filter_entry(is_searched).flatten();
    let files = entries.filter(|entry| entry.file_type().is_file() || entry.file_type().is_symlink());
    let changed = Vec::from_iter(files).into_par_iter().filter_map(|entry| {
        let metadata = fs::symlink_metadata(entry.path()).ok().filter(|it| change_time(it) >= since)?;
        Some(BuiltFile { bytes: metadata.len(), path: entry.into_path() })
    });
    changed.filter(|file| !job_token.is_some_and(|token| file.holds(token))).collect()
}

impl BuiltFile {
    /// A file with the job's token is a log-in. It is dead by the apply, and would replace that job's own.
    fn holds(&self, token: &str) -> bool {
        let content =
            (self.bytes <= LARGEST_LOG_IN && !self.path.is_symlink()).then(|| fs::read(&self.path).ok());
        content.flatten().is_some_and(|content| memchr::memmem::find(&content, token.as_bytes()).is_some())
    }
}

/// Leaves out code, which the plan holds, and the tools' own files. `.terraform` holds providers and the backend's credentials.
fn may_be_built(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_in_data_directory = entry.path().parent().is_some_and(|parent| parent.ends_with(".terraform"));
    let is_left_out = matches!(&*name, ".git" | ".tgpipe" | ".terraform.lock.hcl")
        || name.starts_with(".terragrunt-") && name != ".terragrunt-stack"
        || name.contains(".tfstate")
        || entry.file_type().is_file() && is_code_file(&name)
        || is_in_data_directory && name != "modules";
    !is_left_out
}

fn write_archive(archive: &Path, root: &Path, files: &[BuiltFile]) -> io::Result<()> {
    let mut builder = tar::Builder::new(BufWriter::new(File::create(archive)?));
    builder.follow_symlinks(false);
    for BuiltFile { path, .. } in files {
        builder.append_path_with_name(path, path.strip_prefix(root).map_err(io::Error::other)?)?;
    }
    builder.into_inner()?.flush()
}
