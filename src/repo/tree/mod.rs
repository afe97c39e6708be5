//! The repository's files, whether on disk or in a commit.

mod disk;
mod index;
mod mounts;

use std::io;

pub use disk::Disk;
pub use index::{Index, Lookup, Node, is_searched};
pub use mounts::{MOUNT_PREFIX, Mounts, is_mounted, split_mounted, without_ref};

use crate::path::RepoPath;

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Directory,
    Link,
}

/// A source of files. Callers resolve links themselves and pass only paths from a listing, so no implementation
/// follows a link out of the repository.
pub trait Tree: Send + Sync {
    /// The entries of a directory, in any order.
    fn list(&self, directory: &RepoPath) -> io::Result<Vec<(String, Kind)>>;

    /// A file's content; [`too_large`] past [`MAX_FILE_BYTES`].
    fn read(&self, file: &RepoPath) -> io::Result<Vec<u8>>;

    fn link_target(&self, link: &RepoPath) -> io::Result<String>;

    /// Whether a directory is a git submodule. Only a commit's tree can tell.
    fn is_submodule(&self, _: &RepoPath) -> bool {
        false
    }

    /// Text that differs whenever the content at a path does, if the tree can tell that cheaply.
    fn version(&self, _: &RepoPath) -> Option<String> {
        None
    }
}

pub fn too_large() -> io::Error {
    io::Error::new(
        io::ErrorKind::FileTooLarge,
        format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20),
    )
}

/// Decodes a file as UTF-8, or as UTF-16 if its byte order mark says so. Invalid bytes become U+FFFD.
pub fn decode(bytes: Vec<u8>) -> String {
    encoding_rs::UTF_8.decode(&bytes).0.into_owned()
}
