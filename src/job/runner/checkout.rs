//! The job's own clone, which is shallow as a rule.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::diagnostic::{ErrorKind, Result};
use crate::environment::Environment;
use crate::repo::git::Commit;

pub struct Checkout<'a> {
    pub root: &'a Path,
    pub environment: &'a Environment,
}

impl Checkout<'_> {
    pub fn switch_to_old(&self, commit: &Commit) -> Result<()> {
        let id = &commit.to_string();
        let is_here = self.git(&["cat-file", "-e", &format!("{id}^{{commit}}")]).is_ok();
        let fetched = if is_here {
            Ok(String::new())
        } else {
            self.git(&["fetch", "-q", "--no-tags", "--depth=1", "origin", id])
        };
        fetched.and_then(|_| self.switch(&[id])).map_err(|reason| {
            ErrorKind::Git
                .error(format!("cannot check out {id}, which still has the stack: {reason}"))
                .help("retry, or destroy the stack by hand from a checkout that has it")
        })
    }

    /// Over whatever the engine has changed, such as a lock file.
    pub fn switch_back(&self, commit: &Commit) -> Result<()> {
        let switched = self.switch(&["--force", &commit.to_string()]);
        switched.map_err(|reason| ErrorKind::Git.error(format!("cannot check out {commit} again: {reason}")))
    }

    fn switch(&self, arguments: &[&str]) -> Result<(), String> {
        self.git(&[&["checkout", "-q", "--detach"], arguments].concat())?;
        match self.environment.get("GIT_SUBMODULE_STRATEGY") {
            Some("normal") => self.git(&["submodule", "update", "--init"]).map(drop),
            Some("recursive") => self.git(&["submodule", "update", "--init", "--recursive"]).map(drop),
            _ => Ok(()),
        }
    }

    /// In a shallow clone only a yes can be trusted.
    pub fn precedes(&self, first: &Commit, second: &Commit) -> bool {
        first == second
            || self.git(&["merge-base", "--is-ancestor", &first.to_string(), &second.to_string()]).is_ok()
    }

    pub fn fetch_history(&self, commits: [&Commit; 2]) -> Result<(), String> {
        let is_shallow = self.git(&["rev-parse", "--is-shallow-repository"])?.trim() == "true";
        let [first, second] = commits.map(Commit::to_string);
        let depth = is_shallow.then_some("--unshallow");
        let arguments = [&["fetch", "-q", "--no-tags"], depth.as_slice(), &["origin", &first, &second]];
        self.git(&arguments.concat()).map(drop)
    }

    pub fn remote_tip(&self, branch: &str) -> Result<Option<Commit>, String> {
        let listed = self.git(&["ls-remote", "origin", &format!("refs/heads/{branch}")])?;
        Ok(listed.split_whitespace().next().and_then(Commit::parse))
    }

    /// The lines of committed Terragrunt files that hold a word; `None` if git cannot tell.
    pub fn lines_with(&self, word: &str) -> Option<String> {
        let mut grep = self.command(&["grep", "-h", "-F", word, "--", "*.hcl", "*.hcl.json"]);
        let output = grep.output().ok().filter(|output| matches!(output.status.code(), Some(0 | 1)))?;
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Its output, or its reason for failing.
    fn git(&self, arguments: &[&str]) -> Result<String, String> {
        let output = self.command(arguments).output().map_err(|error| format!("cannot run git: {error}"))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        // A remote's URL can hold a token.
        let said = String::from_utf8_lossy(&output.stderr);
        Err(said.lines().find(|line| !line.contains("://")).unwrap_or("git failed").to_owned())
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        // A runner may clone as one user and run the job as another.
        git.arg("-c").arg(format!("safe.directory={}", self.root.display())).args(arguments);
        git.current_dir(self.root).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
        git
    }
}
