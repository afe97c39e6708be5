//! What a stack's jobs read before Terragrunt starts, in their `before_script` and in the helpers that they use.

use serde_json::Value;

use super::{ReadKind, Recorder};
use crate::path::RepoPath;
use crate::settings::{Access, refers_to_helpers};

impl Recorder<'_> {
    /// Records the helpers, and the scripts and var-files that are named. `bases` are where the engine may run.
    pub fn job_scripts(&self, bases: &[RepoPath]) {
        let settings = &self.sources.settings;
        let mut blocks = settings.keywords_for(self.stack, Access::Reads);
        blocks.extend(settings.keywords_for(self.stack, Access::Writes));
        let scripts = blocks.iter().filter_map(|keys| keys.get("before_script"));
        scripts.flat_map(lines).for_each(|line| self.job_line(line, bases));

        let uses_helpers = || blocks.iter().any(|keys| refers_to_helpers(keys));
        for helper in settings.local_helpers().flatten().filter(|_| uses_helpers()) {
            self.seeing(false, || self.file(&helper, ReadKind::Data, &self.settings_span()));
            let text = self.index().text(&helper).unwrap_or_default();
            let may_name_input = |line: &&str| {
                ["TF_CLI_ARGS", ".tfvars", ".sh", ".env"].iter().any(|sign| line.contains(sign))
            };
            text.lines().filter(may_name_input).for_each(|line| self.job_line(line, bases));
        }
    }

    fn job_line(&self, line: &str, bases: &[RepoPath]) {
        let at = self.settings_span();
        self.files_in_job_line(line, &at);
        if line.contains("TF_CLI_ARGS") {
            let flags = self.expanded_line(line);
            bases.iter().for_each(|base| self.paths_in(&flags, base, &at));
        }
    }
}

/// The lines of a script, which is text or a list of scripts.
fn lines(script: &Value) -> Vec<&str> {
    let in_list = script.as_array().into_iter().flatten().flat_map(lines);
    script.as_str().into_iter().flat_map(str::lines).chain(in_list).collect()
}
