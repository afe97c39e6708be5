//! Sources in other git repositories. A fetched one is mounted in every [`Index`](crate::repo::tree::Index),
//! so that it is read like a directory of this repository.
//!
//! Evaluation never waits for the network. It notes the addresses that it lacks; its caller fetches them all
//! at once, and evaluates again.

mod address;
mod cache;
mod credentials;
mod download;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{io, thread};

pub use address::{GitAddress, GitSource, SourceOf, WrittenSource, is_registry_address};
use credentials::OwnServer;
use download::Download;

use crate::diagnostic::counted;
use crate::environment::Environment;
use crate::memo::Memo;
use crate::path::RepoPath;
use crate::repo::git::GitAccess;
use crate::repo::tree::Mounts;
use crate::settings::SourceSettings;

const FETCHED_TOGETHER: usize = 8;
/// A host is not contacted again after this many fetches have timed out with no reply.
const MAX_SILENCES: usize = 3;

/// Where a source's repository is mounted, or why it could not be fetched.
type FetchOutcome = Result<RepoPath, Arc<str>>;

pub struct Fetcher {
    pub mounts: Arc<Mounts>,
    outcomes: Memo<GitAddress, Arc<OnceLock<FetchOutcome>>>,
    branches: Memo<GitAddress, Arc<OnceLock<bool>>>,
    silences: Mutex<BTreeMap<String, usize>>,
    server: OwnServer,
    access: GitAccess,
    /// Whether the user has configured how to run `ssh`.
    has_own_ssh: bool,
    timeout: Duration,
    max_mebibytes: u64,
    /// The cache's directory, which is created when it is first needed.
    cache: OnceLock<io::Result<PathBuf>>,
    environment: Environment,
    repository: PathBuf,
    progress: Box<dyn Fn(&str) + Send + Sync>,
}

impl Fetcher {
    pub fn new(
        settings: &SourceSettings,
        repository: &Path,
        environment: &Environment,
        progress: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        // A job's askpass program would send its token to any host.
        let access = GitAccess::read(environment);
        Self {
            mounts: Arc::default(),
            outcomes: Memo::default(),
            branches: Memo::default(),
            silences: Mutex::default(),
            server: OwnServer::read(environment),
            access,
            has_own_ssh: ["GIT_SSH", "GIT_SSH_COMMAND"]
                .iter()
                .any(|name| environment.non_empty(name).is_some()),
            timeout: Duration::from_secs(settings.timeout.get().into()),
            max_mebibytes: settings.max_size.get().into(),
            cache: OnceLock::new(),
            environment: environment.clone(),
            repository: repository.to_owned(),
            progress: Box::new(progress),
        }
    }

    /// The result of fetching an address; `None` until it has been fetched.
    pub fn outcome(&self, address: &GitAddress) -> Option<FetchOutcome> {
        self.outcomes.get(address, Arc::default).get().cloned()
    }

    /// Whether the ref of an address that has been fetched is a branch. If the server does not say, it may be.
    pub fn may_be_branch(&self, address: &GitAddress) -> bool {
        let ask = || Download::new(self, address).and_then(|download| download.is_branch()).unwrap_or(true);
        !address.reference.as_deref().is_some_and(address::is_commit_id)
            && *self.branches.get(address, Arc::default).get_or_init(ask)
    }

    /// Fetches each address that has no outcome yet. It waits for those that another thread is fetching.
    pub fn fetch(&self, addresses: &BTreeSet<&GitAddress>) {
        let (pending, done) = (Mutex::new(addresses.iter()), AtomicUsize::new(0));
        let next = || pending.lock().unwrap_or_else(PoisonError::into_inner).next();
        let show =
            |done| (self.progress)(&format!("fetched {done} of {}", counted(addresses.len(), "source")));
        let work = || {
            while let Some(address) = next() {
                let mount = || self.mount(address).map_err(|error| error.to_string().into());
                self.outcomes.get(*address, Arc::default).get_or_init(mount);
                show(done.fetch_add(1, Ordering::Relaxed) + 1);
            }
        };
        show(0);
        thread::scope(|scope| {
            // This thread works too, so it does not matter if another cannot be started.
            (1..addresses.len().min(FETCHED_TOGETHER))
                .for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
            work();
        });
        (self.progress)("");
    }

    fn mount(&self, address: &GitAddress) -> io::Result<RepoPath> {
        if let Some(objection) = self.server.objection_to(address) {
            return Err(io::Error::other(objection));
        }
        let silences = || self.silences.lock().unwrap_or_else(PoisonError::into_inner);
        if silences().get(&address.authority).is_some_and(|count| *count >= MAX_SILENCES) {
            return Err(io::Error::other(
                "its host did not answer for other sources, and was not asked again",
            ));
        }
        let tree = Download::new(self, address)?.tree().inspect_err(|error| {
            if error.kind() == io::ErrorKind::HostUnreachable {
                *silences().entry(address.authority.clone()).or_default() += 1;
            }
        })?;
        let point = address.mount_point();
        self.mounts.add(&point, tree);
        Ok(point)
    }

    fn cache(&self) -> io::Result<&Path> {
        let found = self.cache.get_or_init(|| cache::directory(&self.environment, &self.repository));
        found.as_deref().map_err(|error| io::Error::other(error.to_string()))
    }
}
