//! Finds stacks by the short names that jobs and reports show, such as `prod/dns` for `live/prod/dns`.

use super::Project;
use crate::diagnostic::{ErrorKind, Result};
use crate::path::RepoPath;

const LISTED_CANDIDATES: usize = 10;

impl Project {
    /// The stack under `directory` whose path ends in `name`. The name that its jobs have wins over any other.
    /// It is an error if several stacks fit.
    pub fn stack_named(&self, name: &str, directory: &RepoPath) -> Result<Option<&RepoPath>> {
        let name = name.trim_matches('/');
        let (ending, as_in_jobs) = (format!("/{name}"), self.shared_parent().child(name));
        let paths = self.stacks.iter().map(|stack| &stack.path);
        let fitting =
            Vec::from_iter(paths.filter(|it| it.is_within(directory) && it.as_str().ends_with(&ending)));
        match fitting.iter().find(|path| ***path == as_in_jobs) {
            None if fitting.len() > 1 => {
                let listed = Vec::from_iter(fitting.iter().take(LISTED_CANDIDATES).map(|path| path.as_str()));
                let more = if fitting.len() > listed.len() { ", or another" } else { "" };
                let error = ErrorKind::Usage
                    .error(format!("{name} does not name one stack: it fits {}", fitting.len()));
                Err(error.help(format!("did you mean {}{more}?", listed.join(" or "))))
            }
            exact => Ok(exact.or(fitting.first()).copied()),
        }
    }
}
