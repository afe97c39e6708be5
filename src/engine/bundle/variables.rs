//! Variables at apply. The plan holds their values, but Terragrunt works them out and passes them again, and
//! OpenTofu refuses any that differs: a path, a time, or an input that a var-file overrode.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::encryption::Encryption;
use super::var_flags::{flags_for, narrowed};
use crate::diagnostic::{Result, cannot};
use crate::disk::write_file;
use crate::engine::MadePlan;
use crate::engine::call::Call;
use crate::engine::channel::EngineRun;
use crate::engine::code::{Module, files_in, is_automatic_var_file};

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
        let (root, outside) =
            (Module::read(&plan.engine.places.directory), plan.engine.encryption.as_deref());
        let encryption = Encryption::of(&root, outside);
        // Settings in JSON, and those that tgpipe cannot parse, are searched as text.
        let unparsed = root.files.iter().filter(|file| file.is_json() || file.tree.is_none());
        let texts: String = unparsed
            .map(|file| &*file.text)
            .chain(outside)
            .filter(|text| text.contains("key_provider"))
            .collect();
        let is_needed = |name: &String| {
            ephemeral.contains(name)
                || encryption.variables.contains(name)
                || texts.contains(&format!("var.{name}"))
        };
        let (needed, planned) = plan.variables.names.iter().cloned().partition(is_needed);
        Self { planned, needed }
    }

    pub fn are_needed(&self) -> bool {
        !self.needed.is_empty()
    }

    /// The flags of a call that give the needed variables. Copies of var-files go into `copies`.
    pub fn needed_flags(&self, call: &Call, copies: &Path) -> Result<Vec<String>> {
        flags_for(&self.needed, &call.arguments, &call.directory, copies)
    }

    pub fn withhold(&self, directory: &Path, engine: &mut EngineRun) -> Result<SetAside> {
        engine.variables.extend(self.planned.iter().map(|name| (format!("TF_VAR_{name}"), None)));
        let mut set_aside = SetAside(Vec::new());
        for (file, text) in files_in(directory, is_automatic_var_file) {
            let is_needed = mentions(&text, &self.needed);
            let kept = is_needed.then(|| narrowed(&file, &text, &self.needed)).flatten();
            if mentions(&text, &self.planned) && (kept.is_some() || !is_needed) {
                fs::rename(&file, aside(&file)).map_err(cannot("set a var-file aside"))?;
                set_aside.0.push(file.clone());
                kept.iter().try_for_each(|text| write_file(&file, text))?;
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
