//! The work tree.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{Kind, MAX_FILE_BYTES, Tree, too_large};
use crate::path::RepoPath;

const SMALL_FILE_BYTES: u64 = 64 << 10;

pub struct Disk {
    root: PathBuf,
}

impl Disk {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }
}

impl Tree for Disk {
    fn list(&self, directory: &RepoPath) -> io::Result<Vec<(String, Kind)>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(self.root.join(directory.as_str()))? {
            let entry = entry?;
            let kind = match entry.file_type()? {
                kind if kind.is_dir() => Kind::Directory,
                kind if kind.is_symlink() => Kind::Link,
                kind if kind.is_file() => Kind::File,
                // Git cannot store a pipe or a device, and reading one may never end.
                _ => continue,
            };
            let name = entry.file_name().into_string().unwrap_or_else(|name| name.to_string_lossy().into());
            entries.push((name, kind));
        }
        Ok(entries)
    }

    fn read(&self, file: &RepoPath) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(4096);
        let file = File::open(self.root.join(file.as_str()))?;
        // Nearly every file is small, and then no system call for its size is needed.
        if (&file).take(SMALL_FILE_BYTES).read_to_end(&mut bytes)? as u64 == SMALL_FILE_BYTES {
            if file.metadata()?.len() > MAX_FILE_BYTES {
                return Err(too_large());
            }
            file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        }
        if bytes.len() as u64 > MAX_FILE_BYTES { Err(too_large()) } else { Ok(bytes) }
    }

    fn link_target(&self, link: &RepoPath) -> io::Result<String> {
        Ok(fs::read_link(self.root.join(link.as_str()))?.to_string_lossy().into_owned())
    }
}
