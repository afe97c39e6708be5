//! Changes what a job's clone has checked out.

use super::objects::Commit;
use super::repository::Repository;
use crate::diagnostic::{ErrorKind, Result};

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
