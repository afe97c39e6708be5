//! The operations that both libgit2 and the `git` executable provide.

use std::io;

use super::objects::{Commit, ObjectId, TreeEntry};
use crate::path::RepoPath;

/// Reads objects and history.
pub trait GitBackend: Send + Sync {
    /// An object's content if it is in the clone, or [`crate::repo::tree::too_large`].
    fn object(&self, id: &ObjectId) -> io::Result<Option<Vec<u8>>>;

    fn resolve(&self, revision: &str) -> io::Result<Option<Commit>>;

    fn merge_bases(&self, one: &Commit, other: &Commit) -> io::Result<Vec<Commit>>;

    /// The commits that `tips` reach and `known` do not.
    fn commits_since(&self, known: &[Commit], tips: [&Commit; 2]) -> io::Result<Vec<Commit>>;
}

/// Reads the index and the work tree.
pub trait Checkout {
    /// Every path that is staged, modified, or untracked and not ignored. Submodules may be left out.
    fn touched(&self) -> io::Result<Vec<RepoPath>>;

    /// The index entries that have no file on disk: submodules, and the files that a sparse checkout omits.
    fn placeholders(&self) -> io::Result<Vec<Placeholder>>;
}

#[derive(Clone)]
pub struct Placeholder {
    pub path: RepoPath,
    pub entry: TreeEntry,
    pub is_omitted: bool,
}

pub fn repo_path(bytes: &[u8]) -> Option<RepoPath> {
    RepoPath::new(&String::from_utf8_lossy(bytes))
}
