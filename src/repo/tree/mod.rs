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

/// A source of files. Callers resolve links themselves and pass only paths that a listing gave them,
/// so no implementation follows a link out of the repository.
pub trait Tree: Send + Sync {
    /// The entries of a directory, in any order.
    fn list(&self, directory: &RepoPath) -> io::Result<Vec<(String, Kind)>>;

    /// A file's content; [`too_large`] past [`MAX_FILE_BYTES`].
    fn read(&self, file: &RepoPath) -> io::Result<Vec<u8>>;

    fn link_target(&self, link: &RepoPath) -> io::Result<String>;

    /// Text that differs whenever what stands at a path does, if the tree has that at hand.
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

/// Text as editors save it: with or without a byte order mark, and not always valid UTF-8.
pub fn decode(bytes: Vec<u8>) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes[2..].chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
        String::from_utf16_lossy(&units)
    };
    match bytes.as_slice() {
        [0xFF, 0xFE, ..] => utf16(u16::from_le_bytes),
        [0xFE, 0xFF, ..] => utf16(u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] => String::from_utf8_lossy(rest).into_owned(),
        _ => {
            String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
        }
    }
}
