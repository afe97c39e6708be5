//! Changes what a job's clone has checked out, and makes clones for local runs.

use std::path::Path;

use super::objects::Commit;
use super::repository::Repository;
use super::repository::failure;
use crate::diagnostic::{ErrorKind, Result};
use crate::path::RepoPath;

impl Repository {
    /// Checks a commit out, over whatever a run has changed. A commit that the clone lacks is fetched.
    pub fn switch_to(&self, commit: &Commit) -> Result<()> {
        self.obtain(std::slice::from_ref(commit), &|_| {});
        self.change_checkout(&["checkout", "--quiet", "--force", "--detach", commit.as_str()]).map_err(
            |reason| {
                ErrorKind::Git.error(format!("cannot check out {commit}: {reason}")).help("retry the job")
            },
        )
    }

    /// Checks out the merge of HEAD and `target`, without moving any branch. Uncommitted changes are kept. Returns
    /// the previous checkout, for [`Self::return_to`]. After an error, the checkout is unchanged.
    pub fn merge(&self, target: &Commit) -> Result<String> {
        self.obtain(std::slice::from_ref(target), &|_| {});
        self.merge_base(target, "the target branch", &|_| {})?;
        let branch =
            self.git.as_ref().and_then(|git| git.run(&["symbolic-ref", "--quiet", "--short", "HEAD"]).ok());
        let before =
            branch.map_or(self.head()?.to_string(), |name| String::from_utf8_lossy(&name).trim().to_owned());
        let identity =
            ["-c", "user.name=tgpipe", "-c", "user.email=tgpipe@localhost", "-c", "commit.gpgSign=false"];
        let merge = ["merge", "--quiet", "--no-ff", "--no-edit", "--no-verify", target.as_str()];
        let detached = self.change_checkout(&["checkout", "--quiet", "--detach"]);
        let Err(reason) = detached.and_then(|()| self.change_checkout(&[&identity[..], &merge].concat()))
        else {
            return Ok(before);
        };
        let has_conflict = self.change_checkout(&["merge", "--abort"]).is_ok();
        self.return_to(&before)?;
        Err(ErrorKind::Git.error(match has_conflict {
            true => "the branch conflicts with its target".to_owned(),
            false => format!("git cannot merge the target: {reason}"),
        }))
    }

    /// Undoes [`Self::merge`].
    pub fn return_to(&self, before: &str) -> Result<()> {
        let switched = self.change_checkout(&["checkout", "--quiet", before, "--"]);
        switched.map_err(|reason| ErrorKind::Git.error(format!("cannot check out {before} again: {reason}")))
    }

    /// The address of the remote `origin`. It can contain a token.
    pub fn origin(&self) -> Option<String> {
        let printed = self.git.as_ref()?.run(&["remote", "get-url", "origin"]).ok()?;
        Some(String::from_utf8_lossy(&printed).trim().to_owned())
    }

    /// The directories of the work tree that git ignores as a whole.
    pub fn ignored_directories(&self) -> Vec<RepoPath> {
        let arguments = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let printed = self.git.as_ref().and_then(|git| git.run(&arguments).ok()).unwrap_or_default();
        String::from_utf8_lossy(&printed)
            .split('\0')
            .filter_map(|it| RepoPath::new(it.strip_suffix('/')?))
            .collect()
    }

    /// Makes an empty directory a clone with this one's objects, HEAD and `origin`. No file is checked out.
    pub fn share_with(&self, directory: &Path) -> Result<()> {
        let git = self.git.as_ref().ok_or_else(|| ErrorKind::Git.error("git is not installed"))?;
        let place = &*directory.to_string_lossy();
        git.run(&["clone", "--quiet", "--shared", "--no-checkout", "--", ".", place]).map_err(failure)?;
        // Both are only for configurations that ask git. A repository with no commit has nothing to reset.
        self.origin().and_then(|url| git.run(&["-C", place, "remote", "set-url", "--", "origin", &url]).ok());
        let _ = git.run(&["-C", place, "reset", "--quiet"]);
        Ok(())
    }

    fn change_checkout(&self, arguments: &[&str]) -> Result<(), String> {
        let git = self.git.as_ref().ok_or("git is not installed")?;
        let submodules = match self.access.submodule_strategy.as_deref() {
            Some("normal") => Some(&["submodule", "update", "--init"][..]),
            Some("recursive") => Some(&["submodule", "update", "--init", "--recursive"][..]),
            _ => None,
        };
        let mut commands = [arguments].into_iter().chain(submodules);
        commands.try_for_each(|arguments| git.run(arguments).map(drop)).map_err(|error| error.to_string())
    }
}
