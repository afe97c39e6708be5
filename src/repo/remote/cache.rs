//! Where fetched commits are kept. Each is a bare repository that is built aside and renamed into place, and
//! then never changes, so processes share the cache without a lock.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::GitAddress;
use crate::digest::Digest;
use crate::environment::Environment;
use crate::repo::git::Commit;

/// The file that contains a digest of a cached repository's objects.
const SEAL_FILE: &str = "tgpipe-seal";

/// The cached commits of one address.
pub struct Shelf(PathBuf);

/// The cache's directory: the first usual place that this user owns. It is never inside the repository, where a
/// commit could fill it.
pub fn directory(environment: &Environment, repository: &Path) -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let variable = |name| environment.non_empty(name).map(Path::new);
    let places = [
        variable("XDG_CACHE_HOME").map(|cache| cache.join("tgpipe/sources")),
        variable("HOME").map(|home| home.join(".cache/tgpipe/sources")),
        Some(variable("TMPDIR").unwrap_or(Path::new("/tmp")).join(format!("tgpipe-sources-{user}"))),
    ];
    let is_outside = |place: &PathBuf| {
        let existing = place.ancestors().find_map(|above| above.canonicalize().ok());
        place.is_absolute() && existing.is_some_and(|real| !real.starts_with(repository))
    };
    let is_usable = |place: &PathBuf| {
        DirBuilder::new().recursive(true).mode(0o700).create(place).is_ok()
            && place.symlink_metadata().is_ok_and(|metadata| metadata.uid() == user)
            && TempDir::new_in(place).is_ok()
    };
    let found = places.into_iter().flatten().filter(is_outside).find(is_usable);
    found
        .ok_or_else(|| io::Error::other("there is no place for the cache; set XDG_CACHE_HOME to a directory"))
}

impl Shelf {
    pub fn open(cache: &Path, address: &GitAddress) -> io::Result<Self> {
        let directory = cache.join(Digest::of(address.repository()).shortened(32).as_str());
        // Anything but a directory here is damage. This call never removes a directory.
        let _ = fs::remove_file(&directory);
        fs::create_dir_all(&directory)?;
        Ok(Self(directory))
    }

    pub fn commits(&self) -> Vec<Commit> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.filter_map(|entry| Commit::parse(entry.file_name().to_str()?)).collect()
    }

    pub fn place_of(&self, commit: &Commit) -> PathBuf {
        self.0.join(commit.to_string())
    }

    pub fn draft(&self) -> io::Result<TempDir> {
        TempDir::with_prefix_in("draft-", &self.0)
    }

    /// Moves a finished download into the cache. Another process may have been faster, and its copy is as good.
    pub fn keep(&self, draft: &TempDir, commit: &Commit) -> io::Result<()> {
        let place = self.place_of(commit);
        if place.exists() && !self.is_intact(commit) {
            let _ = self.discard(commit);
        }
        fs::write(draft.path().join(SEAL_FILE), seal_of(draft.path())?.as_str())?;
        fs::rename(draft, &place).or_else(|error| if place.exists() { Ok(()) } else { Err(error) })
    }

    /// Whether a cached commit's objects are still as they were fetched. libgit2 is not safe to use on a damaged
    /// pack.
    pub fn is_intact(&self, commit: &Commit) -> bool {
        let place = self.place_of(commit);
        let sealed = fs::read_to_string(place.join(SEAL_FILE));
        sealed.is_ok_and(|sealed| seal_of(&place).is_ok_and(|now| now.as_str() == sealed))
    }

    pub fn discard(&self, commit: &Commit) -> io::Result<()> {
        let aside = self.draft()?;
        fs::rename(self.place_of(commit), aside.path().join("damaged"))
    }
}

fn seal_of(repository: &Path) -> io::Result<Digest> {
    let entries = walkdir::WalkDir::new(repository.join("objects")).sort_by_file_name().into_iter();
    let files = entries.flatten().filter(|entry| entry.file_type().is_file());
    let digests = files
        .map(|file| Ok((file.file_name().to_string_lossy().into_owned(), Digest::of_file(file.path())?)));
    Ok(Digest::of_value(&digests.collect::<io::Result<Vec<_>>>()?))
}
