//! What a stack's jobs read before Terragrunt starts, in their `before_script` and in the helpers that they use.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Recorder, substitute};
use crate::path::RepoPath;
use crate::settings::{Access, refers_to_helpers};

impl Recorder<'_> {
    /// Records the helpers, and the scripts and var-files that are named. `bases` are where the engine may run.
    pub fn job_scripts(&self, bases: &[RepoPath]) {
        let (settings, helpers) = (&self.sources.settings, self.sources.helper_files());
        let mut blocks = settings.keywords_for(self.stack, Access::Reads);
        blocks.extend(settings.keywords_for(self.stack, Access::Writes));
        let scripts = blocks.iter().filter_map(|keys| keys.get("before_script"));
        for script in BTreeSet::from_iter(scripts.map(|script| items(script).join("\n"))) {
            self.job_script(&script, bases);
        }
        if helpers.are_global
            || !helpers.reads.is_empty() && blocks.iter().any(|keys| refers_to_helpers(keys))
        {
            self.recorded.borrow_mut().reads.extend_from_slice(&helpers.reads);
            self.job_script(&helpers.script, bases);
        }
    }

    fn job_script(&self, script: &str, bases: &[RepoPath]) {
        let (at, variables) = (self.settings_span(), self.job_variables());
        // A variable that the settings do not set stays as it is written.
        let versions = [&variables.plan, &variables.apply].map(|given| {
            let value = |name: &str| match given.get(name) {
                Some(variable) => Some(variable.text.clone()),
                None if name == "STACK_PATH" => Some(format!("./{}", self.stack.as_str())),
                None => Some(format!("${{{name}}}")),
            };
            substitute(&substitute(script, value).concat(), value).concat()
        });
        BTreeSet::from(versions).iter().for_each(|version| self.files_in_job_script(version, &at));
        for line in script.lines().filter(|line| line.contains("TF_CLI_ARGS")) {
            let flags = self.expanded_line(line);
            bases.iter().for_each(|base| self.paths_in(&flags, base, &at));
        }
    }
}

/// The texts of a script, which is text or a list of scripts.
fn items(script: &Value) -> Vec<&str> {
    script.as_str().into_iter().chain(script.as_array().into_iter().flatten().flat_map(items)).collect()
}
