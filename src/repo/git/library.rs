//! The backend that needs no `git` executable: libgit2.

use std::io;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use git2::{DiffOptions, ErrorCode, IndexEntryExtendedFlag, Oid};

use super::backend::{Checkout, GitBackend, Placeholder, repo_path};
use super::objects::{Commit, FileMode, ObjectId, TreeEntry};
use crate::path::RepoPath;
use crate::repo::tree::{MAX_FILE_BYTES, too_large};

pub struct Library(Mutex<git2::Repository>);

impl Library {
    #[allow(unsafe_code, reason = "libgit2 has no safe way to accept one repository of another user")]
    pub fn open(root: &Path, any_owner: bool) -> Result<Self, git2::Error> {
        static OPENING: Mutex<()> = Mutex::new(());
        let _alone = OPENING.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the switch is a global that is read when a repository is opened, and the lock covers both.
        unsafe { git2::opts::set_verify_owner_validation(!any_owner)? };
        // Nor does git hash each object that it reads, which takes longer than unpacking it.
        git2::opts::strict_hash_verification(false);
        git2::Repository::open(root).map(|repository| Self(Mutex::new(repository)))
    }

    fn with<T>(&self, ask: impl FnOnce(&git2::Repository) -> Result<T, git2::Error>) -> io::Result<T> {
        let repository = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        ask(&repository).map_err(|error| io::Error::other(error.message().to_owned()))
    }
}

fn found<T>(result: Result<T, git2::Error>) -> Result<Option<T>, git2::Error> {
    match result {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn oid(commit: &Commit) -> Result<Oid, git2::Error> {
    commit.as_str().parse()
}

fn commit(oid: Oid) -> Commit {
    Commit(ObjectId::from_bytes(oid.as_bytes()))
}

impl GitBackend for Library {
    fn object(&self, id: &ObjectId) -> io::Result<Option<Vec<u8>>> {
        let Ok(id) = id.as_str().parse() else { return Ok(None) };
        let content = self.with(|repository| {
            let objects = repository.odb()?;
            Ok(match found(objects.read_header(id))? {
                None => None,
                Some((size, _)) if size as u64 > MAX_FILE_BYTES => Some(Err(too_large())),
                Some(_) => Some(Ok(objects.read(id)?.data().to_vec())),
            })
        });
        content?.transpose()
    }

    fn resolve(&self, revision: &str) -> io::Result<Option<Commit>> {
        self.with(|repository| {
            let named = repository.revparse_single(revision).and_then(|object| object.peel_to_commit());
            Ok(named.ok().map(|named| commit(named.id())))
        })
    }

    fn merge_bases(&self, one: &Commit, other: &Commit) -> io::Result<Vec<Commit>> {
        self.with(|repository| {
            let bases = found(repository.merge_bases(oid(one)?, oid(other)?))?;
            Ok(bases.iter().flat_map(|bases| bases.iter().copied().map(commit)).collect())
        })
    }

    fn commits_since(&self, known: &[Commit], tips: [&Commit; 2]) -> io::Result<Vec<Commit>> {
        self.with(|repository| {
            let mut walk = repository.revwalk()?;
            tips.into_iter().try_for_each(|tip| walk.push(oid(tip)?))?;
            known.iter().try_for_each(|known| walk.hide(oid(known)?))?;
            walk.map(|id| id.map(commit)).collect()
        })
    }
}

impl Checkout for Library {
    fn touched(&self) -> io::Result<Vec<RepoPath>> {
        self.with(|repository| {
            let head = repository.head()?.peel_to_tree()?;
            let staged = repository.diff_tree_to_index(Some(&head), None, None)?;
            let mut options = DiffOptions::new();
            options.include_untracked(true).recurse_untracked_dirs(true).ignore_submodules(true);
            let unstaged = repository.diff_index_to_workdir(None, Some(&mut options))?;
            let deltas = staged.deltas().chain(unstaged.deltas());
            Ok(deltas.filter_map(|delta| repo_path(delta.new_file().path_bytes()?)).collect())
        })
    }

    fn placeholders(&self) -> io::Result<Vec<Placeholder>> {
        let placeholder = |indexed: git2::IndexEntry| {
            let is_omitted = indexed.flags_extended & IndexEntryExtendedFlag::SKIP_WORKTREE.bits() != 0;
            let mode = Some(FileMode::from_bits(indexed.mode))
                .filter(|&mode| is_omitted || mode == FileMode::Submodule)?;
            let entry = TreeEntry { mode, id: ObjectId::from_bytes(indexed.id.as_bytes()) };
            Some(Placeholder { path: repo_path(&indexed.path)?, entry, is_omitted })
        };
        self.with(|repository| Ok(repository.index()?.iter().filter_map(placeholder).collect()))
    }
}
