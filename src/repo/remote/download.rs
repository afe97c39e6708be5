//! Gets the commit that one address names: from the cache, or with git, within a deadline and a size.

use std::path::Path;
use std::time::Instant;
use std::{fs, io};

use super::cache::Shelf;
use super::{Fetcher, GitAddress};
use crate::repo::git::{Commit, Git, Repository, finish, query};
use crate::repo::tree::Tree;

/// The most files and directories in a fetched commit. A few small trees can name one another so that they expand
/// to billions.
const MAX_ENTRIES: usize = 200_000;
/// The variable that passes the address to git. That way the address is never an option, and no other user sees its
/// password.
const ADDRESS_VARIABLE: &str = "TGPIPE_SOURCE_ADDRESS";
const REMOTE: &str = "tgpipe-source";
const FETCHED: &str = "refs/fetched";

pub struct Download<'a> {
    fetcher: &'a Fetcher,
    address: &'a GitAddress,
    shelf: Shelf,
    start: Instant,
}

impl<'a> Download<'a> {
    pub fn new(fetcher: &'a Fetcher, address: &'a GitAddress) -> io::Result<Self> {
        Ok(Self { fetcher, address, shelf: Shelf::open(fetcher.cache()?, address)?, start: Instant::now() })
    }

    pub fn tree(&self) -> io::Result<Box<dyn Tree>> {
        if let Some(commit) = self.cached()? {
            let opened =
                self.shelf.is_intact(&commit).then(|| self.open(&self.shelf.place_of(&commit), &commit));
            match opened {
                Some(Ok(tree)) => return Ok(tree),
                _ => _ = self.shelf.discard(&commit),
            }
        }
        let commit = match self.fetch("sha1") {
            Err(error) if error.to_string().contains("mismatched algorithms") => self.fetch("sha256"),
            fetched => fetched,
        }?;
        self.open(&self.shelf.place_of(&commit), &commit)
    }

    /// Whether the server has a branch of the ref's name.
    pub fn is_branch(&self) -> io::Result<bool> {
        let (draft, branch) = (self.shelf.draft()?, format!("refs/heads/{}", self.reference()));
        Ok(!self.git(draft.path(), &["ls-remote", "--", REMOTE, &branch])?.is_empty())
    }

    fn reference(&self) -> &str {
        self.address.reference.as_deref().unwrap_or("HEAD")
    }

    fn may_be_a_commit(&self) -> bool {
        self.reference().len() >= 4 && self.reference().bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    /// The cached commit that the address names. A branch or a tag may have moved, so the server is asked for its
    /// commit.
    fn cached(&self) -> io::Result<Option<Commit>> {
        let (mut kept, name) = (self.shelf.commits(), self.reference());
        if kept.is_empty() || Commit::parse(name).is_some() {
            return Ok(Commit::parse(name).filter(|commit| kept.contains(commit)));
        }
        let draft = self.shelf.draft()?;
        let listing = self.git(draft.path(), &["ls-remote", "--", REMOTE, name, &format!("{name}^{{}}")])?;
        let listed = |full: String| listing.lines().find_map(|line| line.strip_suffix(&format!("\t{full}")));
        // In git's own order. A tag's second line has its commit.
        let named = ["", "refs/", "refs/tags/", "refs/heads/"].iter().find_map(|kind| {
            listed(format!("{kind}{name}^{{}}")).or_else(|| listed(format!("{kind}{name}")))
        });
        let start = named.or(self.may_be_a_commit().then_some(name));
        kept.retain(|commit| start.is_some_and(|start| commit.to_string().starts_with(start)));
        Ok(kept.pop().filter(|_| kept.is_empty()))
    }

    fn fetch(&self, object_format: &str) -> io::Result<Commit> {
        let draft = self.shelf.draft()?;
        let (place, name) = (draft.path(), self.reference());
        self.git(place, &["init", "--quiet", "--bare", "--template=", "--object-format", object_format])?;
        let git = |arguments: &[&str]| self.git(place, &[&["--git-dir=."], arguments].concat());
        let fetch = |arguments: &[&str]| {
            let options =
                ["--quiet", "--keep", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"];
            git(&[&["fetch"], &options[..], arguments].concat())
        };
        let fetched = match fetch(&["--depth=1", "--", REMOTE, &format!("{name}:{FETCHED}")]) {
            // No server finds a commit by the start of its id, and some not by all of it.
            Err(error) if self.may_be_a_commit() && error.kind() == io::ErrorKind::Other => {
                fetch(&["--", REMOTE, "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"]).map(|_| name)
            }
            outcome => outcome.map(|_| FETCHED),
        }?;
        let id = git(&["rev-parse", "--verify", "--quiet", &format!("{fetched}^{{commit}}")]);
        let commit = id.ok().and_then(|id| Commit::parse(id.trim()));
        let commit = commit.ok_or_else(|| io::Error::other("the repository has no such commit"))?;
        if self.repository(place)?.has_more_entries_than(MAX_ENTRIES, &commit)? {
            return Err(io::Error::other(format!("it is over the limit of {MAX_ENTRIES} files")));
        }
        self.shelf.keep(&draft, &commit).map(|()| commit)
    }

    fn repository(&self, place: &Path) -> io::Result<Repository> {
        Repository::open(place, &self.fetcher.access).map_err(|error| io::Error::other(error.message.clone()))
    }

    fn open(&self, place: &Path, commit: &Commit) -> io::Result<Box<dyn Tree>> {
        self.repository(place)?.tree(commit).map_err(|error| io::Error::other(error.message.clone()))
    }

    /// Runs git in an unfinished download, and returns its output.
    fn git(&self, draft: &Path, arguments: &[&str]) -> io::Result<String> {
        let Fetcher { server, access, .. } = self.fetcher;
        let git = Git::find(draft, false, access).ok_or_else(|| io::Error::other("git is not installed"))?;
        let (url, token) = (
            format!("--config-env=remote.{REMOTE}.url={ADDRESS_VARIABLE}"),
            server.token_settings(self.address),
        );
        let settings = token.iter().flat_map(|setting| ["-c", setting]).chain([&*url]);
        let mut command = git.command(&Vec::from_iter(settings.chain(arguments.iter().copied())));
        command.env(ADDRESS_VARIABLE, self.address.url());
        command.env("GIT_ALLOW_PROTOCOL", server.protocols_for(self.address));
        if arguments.contains(&REMOTE)
            && !self.fetcher.has_own_ssh
            && query(git.command(&["config", "core.sshCommand"]))?.is_empty()
        {
            command.env("GIT_SSH_COMMAND", "ssh -o BatchMode=yes");
        }
        let output = finish(command, String::new(), &|printed| self.within_limits(draft, printed))?;
        if !output.status.success() {
            return Err(io::Error::other(
                server.reason_in(&String::from_utf8_lossy(&output.stderr), self.address),
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn within_limits(&self, draft: &Path, printed: u64) -> io::Result<()> {
        let Fetcher { timeout, max_mebibytes, .. } = *self.fetcher;
        // What git receives goes into a pack as it arrives.
        let packs = fs::read_dir(draft.join("objects/pack")).into_iter().flatten().flatten();
        let received: u64 = packs.filter_map(|pack| Some(pack.metadata().ok()?.len())).sum();
        if received + printed > max_mebibytes << 20 {
            let message =
                format!("it is over the limit of {max_mebibytes} MiB, which `sources.max_size` sets");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        if self.start.elapsed() > timeout {
            let kind = if received == 0 { io::ErrorKind::HostUnreachable } else { io::ErrorKind::TimedOut };
            let message =
                format!("it took more than the {} s that `sources.timeout` allows", timeout.as_secs());
            return Err(io::Error::new(kind, message));
        }
        Ok(())
    }
}
