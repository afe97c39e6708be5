//! Variables at apply. The plan holds their values, but Terragrunt works them out and passes them again, and
//! OpenTofu refuses any that differs: a path, a time, or an input that a var-file overrode.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Result, cannot};
use crate::engine::MadePlan;
use crate::engine::call::Call;
use crate::engine::channel::EngineRun;
use crate::engine::code::{files_in, is_automatic_var_file};
use crate::stack::reads::is_code_file;

const SET_ASIDE: &str = ".set-aside";

#[derive(Default, Serialize, Deserialize)]
pub struct PlannedVariables {
    /// The plan has their values, so the apply is not given them.
    planned: BTreeSet<String>,
    /// The apply has to be given them: ephemeral ones, and those that its encryption needs.
    needed: BTreeSet<String>,
}

/// Var-files that are out of the engine's sight until this is dropped.
pub struct SetAside(Vec<PathBuf>);

impl PlannedVariables {
    pub fn of(plan: &MadePlan) -> Self {
        // Terraform takes the plan's values by itself, and does not say which variables are ephemeral.
        let Some(ephemeral) = &plan.variables.ephemeral else { return Self::default() };
        let code = files_in(&plan.engine.places.directory, is_code_file).into_iter().map(|(_, text)| text);
        let encryption: String =
            code.filter(|text| text.contains("key_provider")).chain(plan.engine.encryption.clone()).collect();
        let is_needed =
            |name: &String| ephemeral.contains(name) || encryption.contains(&format!("var.{name}"));
        let (needed, planned) = plan.variables.names.iter().cloned().partition(is_needed);
        Self { planned, needed }
    }

    pub fn are_needed(&self) -> bool {
        !self.needed.is_empty()
    }

    /// The `-var` and `-var-file` flags of a call that give a needed variable.
    pub fn needed_flags(&self, call: &Call) -> Vec<String> {
        let is_needed =
            |pair: &&str| pair.split_once('=').is_some_and(|(name, _)| self.needed.contains(name));
        let has_needed = |file: &&str| {
            fs::read_to_string(call.directory.join(file)).is_ok_and(|it| mentions(&it, &self.needed))
        };
        let files =
            call.arguments.values("var-file").filter(has_needed).map(|file| format!("-var-file={file}"));
        files
            .chain(call.arguments.values("var").filter(is_needed).map(|pair| format!("-var={pair}")))
            .collect()
    }

    pub fn withhold(&self, directory: &Path, engine: &mut EngineRun) -> Result<SetAside> {
        engine.variables.extend(self.planned.iter().map(|name| (format!("TF_VAR_{name}"), None)));
        let mut set_aside = SetAside(Vec::new());
        for (file, text) in files_in(directory, is_automatic_var_file) {
            if mentions(&text, &self.planned) && !mentions(&text, &self.needed) {
                fs::rename(&file, aside(&file)).map_err(cannot("set a var-file aside"))?;
                set_aside.0.push(file);
            }
        }
        Ok(set_aside)
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        self.0.iter().for_each(|file| _ = fs::rename(aside(file), file));
    }
}

fn aside(file: &Path) -> OsString {
    OsString::from_iter([file.as_os_str(), SET_ASIDE.as_ref()])
}

fn mentions(text: &str, names: &BTreeSet<String>) -> bool {
    text.split(|next: char| !next.is_alphanumeric() && !"_-".contains(next)).any(|word| names.contains(word))
}
