//! Opens a settings file that was written for an earlier version of tgpipe.
//!
//! Those versions could generate shell jobs. `runner: tgpipe` asked for the only kind of job that is left, so it
//! is dropped. A file that asks for shell jobs still opens, but no pipeline can be generated from it.

use serde::Deserialize;

use super::Settings;
use crate::diagnostic::{ErrorKind, Result};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(remote = "Self", rename_all = "lowercase")]
pub(super) enum Runner {
    Tgpipe,
    Shell,
}

impl Settings {
    /// `environments` used to be off by default. It stays off in a file that gives jobs an `environment` itself.
    pub(super) fn migrate(&mut self) {
        let has_own = self.keyword_blocks().any(|block| block.keys.contains_key("environment"));
        if has_own && self.source.as_written()["pipeline"]["environments"].is_null() {
            self.pipeline.environments = false;
        }
    }

    /// Fails with the upgrade step if the file asks for shell jobs.
    pub fn require_no_shell_jobs(&self) -> Result<()> {
        let replaced_script = || {
            self.keyword_blocks().find_map(|block| {
                let key = ["script", "run"].into_iter().find(|key| block.keys.contains_key(*key))?;
                Some((key, self.place_in(&block, &[key])))
            })
        };
        let (message, at, step) = if !self.pipeline.include.is_empty() {
            let step =
                "move the files that define your own hidden jobs to `pipeline.helpers`, and remove `include`";
            (
                "`pipeline.include` replaced the shell jobs".to_owned(),
                self.place(&[&"pipeline", &"include"]),
                step,
            )
        } else if self.pipeline.runner == Some(Runner::Shell) {
            (
                "`runner: shell` asks for shell jobs".to_owned(),
                self.place(&[&"pipeline", &"runner"]),
                "remove `runner`",
            )
        } else if let Some((key, at)) = replaced_script() {
            let step = "move those lines to `before_script`, `after_script` or `pipeline.checks`";
            (format!("`{key}` replaced the script of a shell job"), at, step)
        } else {
            return Ok(());
        };
        let error = ErrorKind::Settings.error(format!("{message}, and every job now runs `tgpipe job`"));
        Err(error.at(at).help(format!("{step}; and put tgpipe in the jobs' image")))
    }
}
