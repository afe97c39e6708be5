//! The directories that the engine runs in, and which stack each belongs to.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use crate::path::RepoPath;

const CACHE_DIRECTORY: &str = ".terragrunt-cache";
/// Terragrunt writes it at the top of a working copy, as soon as it has downloaded the source.
pub const DOWNLOAD_MARK: &str = ".terragrunt-source-version";

/// Where the engine runs for one stack. Each path is absolute, and each may differ from job to job.
#[derive(Clone, Serialize, Deserialize)]
pub struct Places {
    pub checkout: PathBuf,
    /// The top of Terragrunt's working copy, unless the engine runs in the checkout itself.
    pub copy: Option<PathBuf>,
    /// The engine's own directory.
    pub directory: PathBuf,
}

impl Places {
    pub fn around(directory: &Path, checkout: &Path) -> Self {
        let mut above = directory.ancestors().take_while(|path| !checkout.starts_with(path));
        let copy = above.find(|path| path.join(DOWNLOAD_MARK).is_file()).map(Path::to_owned);
        Self { checkout: checkout.to_owned(), copy, directory: directory.to_owned() }
    }
}

/// Whether Terragrunt made a directory only to read outputs in it. A working copy lies deeper in the cache.
pub fn is_temporary(directory: &Path) -> bool {
    directory.parent().is_some_and(|parent| parent.ends_with(CACHE_DIRECTORY))
}

/// Tells for which stack Terragrunt runs the engine in a directory.
pub struct Owners {
    checkout: PathBuf,
    stacks: Vec<KnownStack>,
}

struct KnownStack {
    path: RepoPath,
    /// With links resolved.
    directory: PathBuf,
    /// The name of the directory for its working copies, which may be anywhere.
    hash: String,
}

impl Owners {
    /// The first of two stacks in one directory owns it.
    pub fn new<'a>(checkout: &Path, stacks: impl Iterator<Item = &'a RepoPath>) -> Self {
        let known = stacks.map(|path| {
            let directory = if path.is_root() { checkout.to_owned() } else { checkout.join(path.as_str()) };
            KnownStack {
                path: path.clone(),
                hash: BASE64_URL_SAFE_NO_PAD.encode(Sha1::digest(directory.as_os_str().as_bytes())),
                directory: directory.canonicalize().unwrap_or(directory),
            }
        });
        Self { checkout: checkout.to_owned(), stacks: known.collect() }
    }

    pub fn of(&self, directory: &Path) -> Option<RepoPath> {
        let inside = directory.strip_prefix(&self.checkout).unwrap_or(directory);
        let is_named = |stack: &&KnownStack| inside.iter().any(|name| *name == *stack.hash);
        let cache = directory
            .ancestors()
            .filter(|path| path.ends_with(CACHE_DIRECTORY) && path.starts_with(&self.checkout));
        let own = cache.last().and_then(Path::parent).unwrap_or(directory);
        let known =
            self.stacks.iter().find(is_named).or_else(|| self.stacks.iter().find(|it| it.directory == own));
        known
            .map(|stack| stack.path.clone())
            .or_else(|| RepoPath::new(own.strip_prefix(&self.checkout).ok()?.to_str()?))
    }
}
