//! The work tree, completed with what a sparse checkout leaves off the disk.

use std::collections::BTreeMap;
use std::io;

use rustc_hash::FxHashMap;

use super::objects::ObjectId;
use super::repository::{Repository, failure};
use super::snapshot::Snapshot;
use crate::diagnostic::Result;
use crate::path::RepoPath;
use crate::repo::tree::{Disk, Kind, Tree};

impl Repository {
    pub fn work_tree(&self) -> Result<Box<dyn Tree>> {
        if let Some(commit) = &self.pinned {
            return self.tree(commit);
        }
        let disk = Disk::new(&self.root);
        let Some(head) = self.may_be_sparse().then(|| self.head().ok()).flatten() else {
            return Ok(Box::new(disk));
        };
        let head = Snapshot::new(self, &head).map_err(failure)?;
        let mut tree = Sparse { disk, head, files: FxHashMap::default(), directories: FxHashMap::default() };
        for placeholder in self.checkout(|checkout| checkout.placeholders()).map_err(failure)? {
            if placeholder.is_omitted && self.root.join(placeholder.path.as_str()).symlink_metadata().is_err()
            {
                tree.add(placeholder.path, placeholder.entry.mode.kind(), placeholder.entry.id);
            }
        }
        Ok(Box::new(tree))
    }
}

struct Sparse {
    disk: Disk,
    head: Snapshot,
    files: FxHashMap<RepoPath, ObjectId>,
    directories: FxHashMap<RepoPath, BTreeMap<String, Kind>>,
}

impl Sparse {
    fn add(&mut self, mut path: RepoPath, mut kind: Kind, id: ObjectId) {
        if kind == Kind::Directory {
            self.directories.entry(path.clone()).or_default();
        } else {
            self.files.insert(path.clone(), id);
        }
        while let Some(parent) = path.parent() {
            if self.directories.entry(parent.clone()).or_default().insert(path.name().into(), kind).is_some()
            {
                break;
            }
            (path, kind) = (parent, Kind::Directory);
        }
    }
}

impl Tree for Sparse {
    fn list(&self, directory: &RepoPath) -> io::Result<Vec<(String, Kind)>> {
        let Some(mut entries) = self.directories.get(directory).cloned() else {
            return self.disk.list(directory);
        };
        match self.disk.list(directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            on_disk => entries.extend(on_disk?),
        }
        Ok(entries.into_iter().collect())
    }

    fn read(&self, file: &RepoPath) -> io::Result<Vec<u8>> {
        self.files.get(file).map_or_else(|| self.disk.read(file), |id| self.head.content(id))
    }

    fn link_target(&self, link: &RepoPath) -> io::Result<String> {
        match self.files.get(link) {
            Some(id) => Ok(String::from_utf8_lossy(&self.head.content(id)?).into_owned()),
            None => self.disk.link_target(link),
        }
    }
}
