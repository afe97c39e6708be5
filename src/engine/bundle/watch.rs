//! Tells which files were written during a run, and in which part of it.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use walkdir::{DirEntry, WalkDir};

use crate::engine::call::Call;
use crate::engine::places::Places;
use crate::engine::{Terragrunt, locked};
use crate::stack::reads::is_code_file;
use crate::stack::terragrunt::GENERATED_DIRECTORY;

/// When a file last changed in any way. Unlike the time of modification, no program can set it.
pub type ChangeTime = (i64, i64);

pub fn change_time(metadata: &Metadata) -> ChangeTime {
    (metadata.ctime(), metadata.ctime_nsec())
}

/// The files that a plan could need, in the checkout and in the working copy.
pub type Listing = BTreeMap<PathBuf, ChangeTime>;

#[derive(Default)]
pub struct FileWatch(Mutex<Listings>);

#[derive(Default)]
pub struct Listings {
    /// Before Terragrunt started.
    pub start: Listing,
    /// Once Terragrunt had copied and generated its files, and `init` had run.
    pub ready: Option<Listing>,
    pub engine_start: Listing,
    pub engine_end: Listing,
}

impl FileWatch {
    pub fn start(terragrunt: &Terragrunt) -> Self {
        let root = terragrunt.site.root;
        Self(Mutex::new(Listings { start: marked(terragrunt, root), ..Listings::default() }))
    }

    pub fn note_init(&self, terragrunt: &Terragrunt, call: &Call) {
        locked(&self.0).ready.get_or_insert_with(|| marked(terragrunt, &call.directory));
    }

    pub fn note_engine_start(&self, terragrunt: &Terragrunt, call: &Call) {
        locked(&self.0).engine_start = marked(terragrunt, &call.directory);
    }

    pub fn note_engine_end(&self, terragrunt: &Terragrunt, call: &Call) {
        locked(&self.0).engine_end = marked(terragrunt, &call.directory);
    }

    pub fn listings(&self) -> impl std::ops::Deref<Target = Listings> {
        locked(&self.0)
    }
}

/// Lists the files, and waits for the file system's clock to tick, so that every later write shows.
fn marked(terragrunt: &Terragrunt, directory: &Path) -> Listing {
    let (listing, mark) =
        (list(&Places::around(directory, terragrunt.site.root)), terragrunt.scratch("clock"));
    let stamp = || fs::write(&mark, "-").and_then(|()| fs::metadata(&mark)).map(|it| change_time(&it)).ok();
    let first = stamp();
    for _ in (0..1500).take_while(|_| first.is_some() && stamp() == first) {
        std::thread::sleep(Duration::from_millis(2));
    }
    listing
}

pub fn list(places: &Places) -> Listing {
    let is_searched = |entry: &DirEntry| may_be_built(entry) && places.copy.as_deref() != Some(entry.path());
    let roots = [&places.checkout].into_iter().chain(&places.copy);
    // What this job cannot list, its engine cannot have written.
    let entries = roots
        .flat_map(|root| WalkDir::new(root).min_depth(1).into_iter().filter_entry(is_searched).flatten());
    let files = entries.filter(|entry| entry.file_type().is_file() || entry.file_type().is_symlink());
    files
        .filter_map(|entry| Some((change_time(&fs::symlink_metadata(entry.path()).ok()?), entry.into_path())))
        .map(|(time, path)| (path, time))
        .collect()
}

/// Leaves out code, which the plan holds, and the tools' own files. `.terraform` holds providers and the
/// backend's credentials.
fn may_be_built(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_in_data_directory = entry.path().parent().is_some_and(|parent| parent.ends_with(".terraform"));
    let is_left_out = matches!(&*name, ".git" | ".tgpipe" | ".terraform.lock.hcl")
        || name.starts_with(".terragrunt-") && name != GENERATED_DIRECTORY
        || name.contains(".tfstate")
        || entry.file_type().is_file() && is_code_file(&name)
        || is_in_data_directory && matches!(&*name, "providers" | "plugins" | "plugin_path" | "environment");
    !is_left_out
}
