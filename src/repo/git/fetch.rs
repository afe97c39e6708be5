//! Fetches what a clone lacks. Git's messages about a fetch can contain a token, so they are never shown.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::command::{TIME_LIMIT, finish, query, within};
use super::objects::{Commit, ObjectId};
use super::repository::Repository;
use crate::diagnostic::counted;

const ORIGIN: &str = "origin";
/// Git's default upload program, spelled out so that no setting can name another one.
const UPLOAD_PACK: &str = "--upload-pack=git-upload-pack";
/// Files that an evaluation is likely to read. Any other is fetched when it is asked for.
const CONFIGURATION: [&str; 7] = [".hcl", ".tf", ".tofu", ".tfvars", ".json", ".yaml", ".yml"];

impl Repository {
    /// Fetches the missing commits from `origin`, and returns those of the commits that are then present.
    pub fn obtain(&self, commits: &[Commit], progress: &dyn Fn(&str)) -> BTreeSet<Commit> {
        let wanted: BTreeSet<_> = commits.iter().cloned().collect();
        let (mut present, missing): (BTreeSet<_>, _) =
            wanted.into_iter().partition(|commit| self.has(commit));
        if !missing.is_empty() {
            progress(&format!("fetching {}", counted(missing.len(), "commit")));
            self.fetch_commits(&missing.iter().map(Commit::as_str).collect::<Vec<_>>());
            present.extend(missing.into_iter().filter(|commit| self.has(commit)));
        }
        present
    }

    /// Fetches commits. One commit that is gone fails its whole batch, so a failed batch is halved.
    fn fetch_commits(&self, ids: &[&str]) {
        let options: &[&str] = if self.shallow_ends().is_empty() { &[] } else { &["--depth=1"] };
        let start = Instant::now();
        let time_left = || TIME_LIMIT.saturating_sub(start.elapsed());
        let answers =
            || self.succeeds(&["ls-remote", UPLOAD_PACK, ORIGIN, "HEAD"], String::new(), time_left());
        let mut batches = vec![ids];
        while let Some(batch) = batches.pop() {
            let is_fetched = self.fetch(ORIGIN, options, batch.iter().copied(), time_left());
            if !is_fetched && batch.len() > 1 && (batch.len() < ids.len() || answers()) {
                batches.extend(batch.chunks(batch.len().div_ceil(2)));
            }
        }
    }

    /// The tip that a branch has on `origin` now. `None` if it cannot be fetched.
    pub fn fetched_branch(&self, branch: &str) -> Option<Commit> {
        self.fetch_branch(branch).filter(|(_, is_fresh)| *is_fresh).map(|(tip, _)| tip)
    }

    /// Brings `origin/BRANCH` up to date if possible, and returns its tip.
    pub fn remote_branch(&self, branch: &str) -> Option<Commit> {
        self.fetch_branch(branch).map(|(tip, _)| tip)
    }

    /// The tip of `origin/BRANCH`, and whether the fetch succeeded.
    fn fetch_branch(&self, branch: &str) -> Option<(Commit, bool)> {
        let tracking = format!("refs/remotes/{ORIGIN}/{branch}");
        if !git2::Reference::is_valid_name(&tracking.replace('\0', " ")) {
            return None;
        }
        let is_fresh =
            self.fetch(ORIGIN, &[], [format!("+refs/heads/{branch}:{tracking}").as_str()], TIME_LIMIT);
        Some((self.backend.resolve(&tracking).ok()??, is_fresh))
    }

    pub(super) fn deepen(&self, ends: &[Commit], option: &str) -> bool {
        self.fetch(ORIGIN, &[option], ends.iter().map(Commit::as_str), TIME_LIMIT)
    }

    /// Fetches trees or files that a partial clone left out.
    pub(super) fn fetch_promised<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> bool {
        self.promisor
            .as_ref()
            .is_some_and(|remote| self.fetch(remote, &["--filter=blob:none"], ids, TIME_LIMIT))
    }

    /// Fetches a tree's configuration files at once, which saves a partial clone one round trip for each. If that
    /// fails, the later read reports it.
    pub(super) fn prefetch(&self, tree: &ObjectId) -> Option<()> {
        let git = self.promisor.as_ref().and(self.git.as_ref())?;
        let objects =
            query(git.offline(&["rev-list", "--objects", "--missing=print", tree.as_str()])).ok()?;
        let missing: BTreeSet<_> = objects.lines().filter_map(|line| line.strip_prefix('?')).collect();
        missing.first()?;
        // `MODE TYPE ID\tPATH`
        let files = query(git.command(&["ls-tree", "-r", "-z", tree.as_str()])).ok()?;
        let likely =
            files.split('\0').filter(|file| CONFIGURATION.iter().any(|ending| file.ends_with(ending)));
        let ids = likely.filter_map(|file| file.split([' ', '\t']).nth(2)).filter(|id| missing.contains(id));
        self.fetch_promised(ids.collect::<BTreeSet<_>>()).then_some(())
    }

    fn fetch<'a>(
        &self,
        remote: &str,
        options: &[&str],
        wanted: impl IntoIterator<Item = &'a str>,
        limit: Duration,
    ) -> bool {
        let input: String = wanted.into_iter().flat_map(|name| [name, "\n"]).collect();
        let mut arguments = Vec::new();
        if options.iter().any(|option| option.starts_with("--filter")) {
            // The server would leave out whatever belongs to a commit that we say we have.
            arguments.extend(["-c", "fetch.negotiationAlgorithm=noop"]);
        }
        arguments.extend(["fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules"]);
        arguments.extend(["--no-write-fetch-head", UPLOAD_PACK, "--stdin"]);
        arguments.extend(options.iter().chain(&["--", remote]));
        !input.is_empty() && self.succeeds(&arguments, input, limit)
    }

    fn succeeds(&self, arguments: &[&str], input: String, limit: Duration) -> bool {
        let git = self.git.as_ref().filter(|_| !limit.is_zero());
        git.is_some_and(|git| {
            finish(git.command(arguments), input, &within(limit)).is_ok_and(|run| run.status.success())
        })
    }
}
