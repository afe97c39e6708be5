//! The files of one commit.

use std::io;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::objects::{Commit, FileMode, ObjectId, TreeEntry};
use super::repository::{Repository, failure};
use crate::diagnostic::Result;
use crate::path::RepoPath;
use crate::repo::tree::{Kind, Tree};

impl Repository {
    /// The files of a commit. A submodule is read from its checked-out repository, which fetches the commit if it
    /// must. One that is not checked out is empty.
    pub fn tree(&self, commit: &Commit) -> Result<Box<dyn Tree>> {
        Ok(Box::new(Snapshot::new(self, commit).map_err(failure)?))
    }

    /// Whether a commit has more files and directories than a limit. Each counts as often as it appears.
    pub fn has_more_entries_than(&self, limit: usize, commit: &Commit) -> io::Result<bool> {
        let (mut pending, mut count) = (vec![self.root_id(commit)?], 0);
        while let Some(id) = pending.pop().filter(|_| count <= limit) {
            for (_, entry) in self.directory(&id)?.entries() {
                pending.extend((entry.mode == FileMode::Directory).then(|| entry.id.clone()));
                count += 1;
            }
        }
        Ok(count > limit)
    }
}

pub struct Snapshot {
    repository: Repository,
    root: ObjectId,
    prefetched: OnceLock<Option<()>>,
    submodules: Mutex<FxHashMap<RepoPath, Option<Arc<Snapshot>>>>,
}

impl Snapshot {
    pub fn new(repository: &Repository, commit: &Commit) -> io::Result<Self> {
        let root = repository.root_id(commit)?;
        repository.directory(&root)?;
        Ok(Self {
            repository: repository.clone(),
            root,
            prefetched: OnceLock::new(),
            submodules: Mutex::default(),
        })
    }

    /// Follows a path as far as this repository's directories go: the entry there, and the rest of the path.
    pub fn descend<'a>(&self, path: &'a RepoPath) -> io::Result<Option<(TreeEntry, &'a str)>> {
        let mut entry = TreeEntry { mode: FileMode::Directory, id: self.root.clone() };
        let mut rest = path.as_str();
        while !rest.is_empty() && entry.mode == FileMode::Directory {
            let (name, below) = rest.split_once('/').unwrap_or((rest, ""));
            let Some(next) = self.repository.directory(&entry.id)?.get(name).cloned() else {
                return Ok(None);
            };
            (entry, rest) = (next, below);
        }
        Ok(Some((entry, rest)))
    }

    pub fn content(&self, id: &ObjectId) -> io::Result<Vec<u8>> {
        self.prefetched.get_or_init(|| self.repository.prefetch(&self.root));
        self.repository.object(id)
    }

    /// The submodule that `path` leads into, with `rest` still to go.
    fn submodule(&self, path: &RepoPath, rest: &str, id: ObjectId) -> io::Result<Option<Arc<Self>>> {
        let directory =
            RepoPath::new(path.as_str().strip_suffix(rest).unwrap_or_default()).unwrap_or_default();
        let mut known = self.submodules.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(snapshot) = known.get(&directory) {
            return Ok(snapshot.clone());
        }
        let commit = Commit(id);
        let has_commit =
            |repository: &Repository| !repository.obtain(std::slice::from_ref(&commit), &|_| {}).is_empty();
        let repository = self.repository.submodule(&directory)?.filter(has_commit);
        let snapshot =
            repository.map(|repository| Self::new(&repository, &commit)).transpose()?.map(Arc::new);
        known.insert(directory, snapshot.clone());
        Ok(snapshot)
    }
}

impl Tree for Snapshot {
    fn list(&self, directory: &RepoPath) -> io::Result<Vec<(String, Kind)>> {
        match self.descend(directory)? {
            Some((TreeEntry { mode: FileMode::Directory, id }, _)) => {
                let directory = self.repository.directory(&id)?;
                Ok(directory.entries().map(|(name, entry)| (name.to_owned(), entry.mode.kind())).collect())
            }
            Some((TreeEntry { mode: FileMode::Submodule, id }, rest)) => {
                match self.submodule(directory, rest, id)? {
                    Some(submodule) => submodule.list(&RepoPath::root().child(rest)),
                    None if rest.is_empty() => Ok(Vec::new()),
                    None => Err(io::ErrorKind::NotFound.into()),
                }
            }
            Some(_) => Err(io::ErrorKind::NotADirectory.into()),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn read(&self, file: &RepoPath) -> io::Result<Vec<u8>> {
        match self.descend(file)? {
            Some((TreeEntry { mode: FileMode::Directory | FileMode::Submodule, .. }, "")) => {
                Err(io::ErrorKind::IsADirectory.into())
            }
            Some((TreeEntry { mode: FileMode::Submodule, id }, rest)) => {
                let submodule = self.submodule(file, rest, id)?.ok_or(io::ErrorKind::NotFound)?;
                submodule.read(&RepoPath::root().child(rest))
            }
            Some((entry, "")) => self.content(&entry.id),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn link_target(&self, link: &RepoPath) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.read(link)?).into_owned())
    }

    fn is_submodule(&self, path: &RepoPath) -> bool {
        let Ok(Some((TreeEntry { mode: FileMode::Submodule, id }, rest))) = self.descend(path) else {
            return false;
        };
        let inner = || self.submodule(path, rest, id).ok().flatten();
        rest.is_empty() || inner().is_some_and(|inner| inner.is_submodule(&RepoPath::root().child(rest)))
    }

    /// For a path inside a submodule, the version is the submodule's commit.
    fn version(&self, path: &RepoPath) -> Option<String> {
        let (TreeEntry { mode, id }, _) = self.descend(path).ok()??;
        Some(format!("{mode:?} {}", id.as_str()))
    }
}
