//! Variables at apply. The plan holds their values, but Terragrunt works them out and passes them again, and
//! OpenTofu refuses any that differs: a path, a time, or an input that a var-file overrode.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{ErrorKind, Result};
use crate::environment::Environment;
use crate::job::cannot;
use crate::stack::terraform::is_code_file;

const VARIABLE_FLAGS: [&str; 2] = ["-var", "-var-file"];
/// The other flags of `apply` whose value may be the next word.
const FLAGS_WITH_A_VALUE: [&str; 10] = [
    "-backup",
    "-deprecation",
    "-exclude",
    "-json-into",
    "-lock-timeout",
    "-parallelism",
    "-replace",
    "-state",
    "-state-out",
    "-target",
];
const SET_ASIDE: &str = ".set-aside";

#[derive(Default, Serialize, Deserialize)]
pub struct PlannedVariables {
    /// The plan has their values, so the apply is not given them.
    settled: BTreeSet<String>,
    /// The apply has to be given them: ephemeral ones, and those that its encryption needs.
    needed: BTreeSet<String>,
}

/// Var-files that are out of the engine's sight until this is dropped.
pub struct SetAside(Vec<PathBuf>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct VariablesInPlan {
    variables: BTreeMap<String, IgnoredAny>,
    configuration: DeclaredInRoot,
    /// Only Terraform writes it.
    applyable: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeclaredInRoot {
    root_module: Declarations,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Declarations {
    variables: BTreeMap<String, Declaration>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Declaration {
    ephemeral: bool,
}

impl PlannedVariables {
    pub fn of(plan_json: &[u8], environment: &Environment) -> Result<Self> {
        // The parser's message could quote a value.
        let plan: VariablesInPlan = serde_json::from_slice(plan_json)
            .map_err(|_| ErrorKind::Io.error("the engine's JSON is not a well-formed plan"))?;
        // Terraform takes the plan's values by itself, and does not say which variables are ephemeral.
        if plan.applyable.is_some() {
            return Ok(Self::default());
        }
        let code = files_here(is_code_file);
        let mut encryption: String =
            code.map(|(_, text)| text).filter(|text| text.contains("key_provider")).collect();
        encryption += environment.get("TF_ENCRYPTION").unwrap_or_default();
        let declared = plan.configuration.root_module.variables.into_iter();
        let needed =
            declared.filter(|(name, it)| it.ephemeral || encryption.contains(&format!("var.{name}")));
        let needed: BTreeSet<_> = needed.map(|(name, _)| name).collect();
        Ok(Self {
            settled: plan.variables.into_keys().filter(|name| !needed.contains(name)).collect(),
            needed,
        })
    }

    pub fn withhold(&self, engine: &mut Command) -> Result<SetAside> {
        self.settled.iter().for_each(|name| _ = engine.env_remove(format!("TF_VAR_{name}")));
        let is_loaded_unasked = |name: &str| {
            let name = name.trim_end_matches(".json");
            name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
        };
        let mentions = |text: &str, names: &BTreeSet<String>| {
            text.split(|next: char| !next.is_alphanumeric() && !"_-".contains(next))
                .any(|word| names.contains(word))
        };
        let mut set_aside = SetAside(Vec::new());
        for (file, text) in Vec::from_iter(files_here(is_loaded_unasked)) {
            if mentions(&text, &self.settled) && !mentions(&text, &self.needed) {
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

/// The arguments that give variables.
pub fn variable_arguments(arguments: &[OsString]) -> Vec<OsString> {
    let gives_one = |(index, word): &(usize, &OsString)| {
        is_variable_flag(word) || follows(arguments, *index, &VARIABLE_FLAGS)
    };
    arguments.iter().enumerate().filter(gives_one).map(|(_, word)| word.clone()).collect()
}

/// Of `["-var", "x=1"]`, Terragrunt drops only the first word when it applies a saved plan.
pub fn without_variables(arguments: &[OsString], plan_file: &Path) -> Vec<OsString> {
    let is_kept = |(index, word): &(usize, &OsString)| {
        let is_flag = word.as_encoded_bytes().starts_with(b"-") && !is_variable_flag(word);
        is_flag || *word == "apply" || follows(arguments, *index, &FLAGS_WITH_A_VALUE)
    };
    let kept = arguments.iter().enumerate().filter(is_kept).map(|(_, word)| word.clone());
    kept.chain([plan_file.into()]).collect()
}

fn is_variable_flag(word: &OsString) -> bool {
    VARIABLE_FLAGS.contains(&word.to_string_lossy().split('=').next().unwrap_or_default())
}

fn follows(arguments: &[OsString], index: usize, flags: &[&str]) -> bool {
    index.checked_sub(1).is_some_and(|before| flags.iter().any(|flag| arguments[before] == *flag))
}

/// Files of the engine's directory, with their text.
fn files_here(is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = (PathBuf, String)> {
    let entries = fs::read_dir(".").into_iter().flatten().flatten();
    let wanted = entries.filter(move |entry| is_wanted(&entry.file_name().to_string_lossy()));
    wanted.filter_map(|entry| Some((entry.path(), crate::repo::tree::decode(fs::read(entry.path()).ok()?))))
}

fn aside(file: &Path) -> OsString {
    OsString::from_iter([file.as_os_str(), SET_ASIDE.as_ref()])
}
