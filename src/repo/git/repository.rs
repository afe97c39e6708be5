//! Opens a repository with the backend that can read it, and reads its objects.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};
use std::{fs, io};

use rustc_hash::FxHashMap;

use super::backend::{Checkout, GitBackend};
use super::changes::Suspects;
use super::command::{Git, GitAccess};
use super::executable::Executable;
use super::library::Library;
use super::objects::{self, Commit, Directory, ObjectId};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, shell_word};
use crate::path::RepoPath;

/// An open repository. It is cheap to clone, and usable from any thread.
#[derive(Clone)]
pub struct Repository {
    pub(super) root: PathBuf,
    pub(super) backend: Arc<dyn GitBackend>,
    pub(super) git: Option<Git>,
    /// The remote that has the objects which a partial clone left out.
    pub(super) promisor: Option<String>,
    pub(super) access: Arc<GitAccess>,
    /// The paths that may differ from HEAD, once they have been looked for.
    pub(super) uncommitted: Arc<OnceLock<Result<Suspects, Arc<io::Error>>>>,
    /// The commit that stands for both HEAD and the work tree, if one was chosen.
    pub(super) pinned: Option<Commit>,
    /// The parsed tree objects. All commits share them, since they have most directories in common.
    directories: Arc<RwLock<FxHashMap<ObjectId, Arc<Directory>>>>,
}

impl Repository {
    pub fn open(root: &Path, access: &GitAccess) -> Result<Self> {
        let root = root.canonicalize().map_err(failure)?;
        let any_owner = is_job_checkout(&root, access);
        let git = Git::find(&root, any_owner, access);
        let promisor = promisor(&root);
        // libgit2 fetches nothing on demand, and from a linked work tree it misses that a clone is shallow.
        let is_linked = git_directory(&root).join("commondir").exists();
        let prefers_git =
            promisor.is_some() || (is_linked && common_directory(&root).join("shallow").exists());
        let backend: Arc<dyn GitBackend> = match (Library::open(&root, any_owner), &git) {
            (Ok(library), _) if !prefers_git || git.is_none() => Arc::new(library),
            (_, Some(git)) => Arc::new(Executable::open(git).map_err(|error| match error.kind() {
                io::ErrorKind::PermissionDenied => foreign_owner(&root),
                _ => failure(error),
            })?),
            (Err(error), None) if error.code() == git2::ErrorCode::Owner => return Err(foreign_owner(&root)),
            (library, None) => {
                let reason = library.err().map(|error| error.message().to_owned()).unwrap_or_default();
                return Err(failure(needs_git(reason)));
            }
        };
        let access = Arc::new(access.clone());
        Ok(Self {
            root,
            backend,
            git,
            promisor,
            access,
            uncommitted: Arc::default(),
            pinned: None,
            directories: Arc::default(),
        })
    }

    /// The same repository, as if a commit were checked out and nothing were changed.
    pub fn at(&self, commit: &Commit) -> Result<Self> {
        Ok(Self { pinned: Some(commit.clone()), ..self.reopen()? })
    }

    /// Opens the repository again. libgit2 reads where a shallow history ends only when it opens the repository.
    pub(super) fn reopen(&self) -> Result<Self> {
        Self::open(&self.root, &self.access)
    }

    /// The repository that is checked out in a submodule's directory.
    pub(super) fn submodule(&self, path: &RepoPath) -> io::Result<Option<Self>> {
        let root = self.root.join(path.as_str());
        if !is_real(&root) || !root.join(".git").exists() {
            return Ok(None);
        }
        let opened = Self::open(&root, &self.access);
        opened.map(Some).map_err(|error| io::Error::other(format!("submodule {path}: {}", error.message)))
    }

    /// Asks about the index or the work tree. It prefers the executable, which scans a large work tree faster and
    /// reads every kind of index.
    pub(super) fn checkout<T>(&self, ask: impl FnOnce(&dyn Checkout) -> io::Result<T>) -> io::Result<T> {
        if let Some(git) = &self.git {
            return ask(git);
        }
        // A separate handle, so that a long scan does not delay the reading of objects.
        let library = Library::open(&self.root, is_job_checkout(&self.root, &self.access));
        library.map_err(io::Error::other).and_then(|library| ask(&library)).map_err(needs_git)
    }

    pub(super) fn has(&self, commit: &Commit) -> bool {
        self.backend
            .object(&commit.0)
            .is_ok_and(|object| object.as_deref().and_then(objects::tree_of).is_some())
    }

    pub(super) fn object(&self, id: &ObjectId) -> io::Result<Vec<u8>> {
        let mut object = self.backend.object(id)?;
        if object.is_none() && self.fetch_promised([id.as_str()]) {
            object = self.backend.object(id)?;
        }
        object.ok_or_else(|| {
            let reason = format!("git object {} is not in this clone and could not be fetched", id.as_str());
            if self.git.is_some() { io::Error::other(reason) } else { needs_git(reason) }
        })
    }

    pub(super) fn root_id(&self, commit: &Commit) -> io::Result<ObjectId> {
        objects::tree_of(&self.object(&commit.0)?).ok_or_else(|| damaged(&commit.0))
    }

    pub(super) fn directory(&self, id: &ObjectId) -> io::Result<Arc<Directory>> {
        if let Some(known) = self.directories.read().unwrap_or_else(PoisonError::into_inner).get(id) {
            return Ok(Arc::clone(known));
        }
        let directory = Arc::new(Directory::parse(id, &self.object(id)?).ok_or_else(|| damaged(id))?);
        self.directories
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(id.clone(), Arc::clone(&directory));
        Ok(directory)
    }

    /// The commits whose parents a shallow clone left out.
    pub(super) fn shallow_ends(&self) -> Vec<Commit> {
        let list = fs::read_to_string(common_directory(&self.root).join("shallow")).unwrap_or_default();
        list.lines().filter_map(Commit::parse).collect()
    }

    pub fn is_shallow(&self) -> bool {
        !self.shallow_ends().is_empty()
    }

    pub(super) fn may_be_sparse(&self) -> bool {
        git_directory(&self.root).join("info/sparse-checkout").exists()
    }
}

/// Whether a path exists and leads through no link.
pub fn is_real(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

pub fn failure(error: io::Error) -> Diagnostic {
    let help = match error.kind() {
        io::ErrorKind::Unsupported => "install git, which this kind of clone needs, or use a plain clone",
        _ => "check that `git status` and `git fetch` work here, or clone the repository again",
    };
    ErrorKind::Git.error(format!("cannot read the git repository: {error}")).help(help)
}

fn needs_git(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, reason.to_string())
}

fn damaged(id: &ObjectId) -> io::Error {
    io::Error::other(format!("git object {} is damaged", id.as_str()))
}

fn foreign_owner(root: &Path) -> Diagnostic {
    let word = shell_word(&root.to_string_lossy());
    ErrorKind::Git
        .error("the git repository belongs to another user")
        .help(format!("if you trust it, run: git config --global --add safe.directory {word}"))
}

/// Whether a repository is the job's checkout. The runner clones as one user, and the job's image often runs as
/// another.
fn is_job_checkout(root: &Path, access: &GitAccess) -> bool {
    let project = access.job_checkout.as_ref().and_then(|path| fs::canonicalize(path).ok());
    project.is_some_and(|project| root.starts_with(project))
}

/// The git directory of a checkout. In a linked work tree or a submodule, `.git` is a file that names that
/// directory.
fn git_directory(root: &Path) -> PathBuf {
    let pointer = fs::read_to_string(root.join(".git")).unwrap_or_default();
    root.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim))
}

fn common_directory(root: &Path) -> PathBuf {
    let own = git_directory(root);
    own.join(fs::read_to_string(own.join("commondir")).unwrap_or_default().trim())
}

fn promisor(root: &Path) -> Option<String> {
    let config = git2::Config::open(&common_directory(root).join("config")).ok()?;
    config.get_string("extensions.partialclone").ok().or_else(|| {
        let mut entries = config.entries(Some(r"^remote\..*\.promisor$")).ok()?;
        let key = entries.next()?.ok()?.name().ok()?;
        let remote = key.strip_prefix("remote.")?.strip_suffix(".promisor")?;
        config.get_bool(key).ok()?.then(|| remote.to_owned())
    })
}
