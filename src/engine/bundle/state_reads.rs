//! Reads again the states that a plan read through `terraform_remote_state`.
//!
//! The engine does the reading, in a small module of its own. That module needs no provider, so it is quick.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::encryption::Encryption;
use super::var_flags::flags_for;
use crate::diagnostic::{Diagnostic, Result, cannot};
use crate::disk::{remove_directory, write_file};
use crate::engine::Terragrunt;
use crate::engine::arguments::Arguments;
use crate::engine::call::Call;
use crate::engine::channel::EngineRun;
use crate::engine::code::{Module, files_in, is_automatic_var_file};
use crate::engine::upstream::parse_outputs;
use crate::hcl::syntax::literal;
use crate::plan::StateRead;

/// The outputs that each read gives now.
pub fn read_again(terragrunt: &Terragrunt, call: &Call, reads: &[StateRead]) -> Result<Vec<Value>> {
    let directory = terragrunt.scratch("state-reads");
    remove_directory(&directory).map_err(cannot("read the upstream states again"))?;
    let encryption = Encryption::of(&Module::read(&call.directory), call.variable("TF_ENCRYPTION"));
    write_file(&directory.join("main.tf"), module_for(reads, &call.directory) + &encryption.code)?;
    for (file, text) in
        files_in(&call.directory, is_automatic_var_file).iter().filter(|_| !encryption.code.is_empty())
    {
        fs::write(directory.join(file.file_name().unwrap_or_default()), text)
            .map_err(cannot("copy a var-file"))?;
    }
    let flags =
        flags_for(&encryption.variables, &call.all_arguments(), &call.directory, &directory.join("given"))?;
    let run = |arguments: Arguments| {
        let arguments = arguments.with(flags.iter().map(String::as_str));
        let mut run = EngineRun { directory: Some(directory.clone()), ..EngineRun::silently(&arguments) };
        run.variables.extend(["TF_WORKSPACE", "TF_DATA_DIR"].map(|name| (name.to_owned(), None)));
        call.run(EngineRun { is_quiet: false, ..run })
    };
    let is_read = run(Arguments::of("apply").with(["-auto-approve", "-input=false"]))?.code == 0;
    let printed =
        if is_read { parse_outputs(&run(Arguments::of("output").with(["-json"]))?.stdout) } else { None };
    let outputs =
        printed.and_then(|mut printed| Some(printed.remove("all")?.get("value")?.as_array()?.clone()));
    outputs.filter(|outputs| outputs.len() == reads.len()).ok_or_else(|| {
        Diagnostic::error("a state that the plan read cannot be read again, so its outputs may have changed")
            .help("the engine's error is above; pass a backend's credentials in environment variables")
    })
}

fn module_for(reads: &[StateRead], engine_directory: &Path) -> String {
    let (mut text, mut all) = (String::new(), Vec::new());
    for (index, read) in reads.iter().enumerate() {
        // OpenTofu's encryption settings name a read of the root module by its label.
        let is_plain = read.address == format!("data.terraform_remote_state.{}", read.label);
        let label = if is_plain { read.label.clone() } else { format!("tgpipe_{index}") };
        let mut config = read.config.clone();
        for name in ["path", "workspace_dir"].into_iter().filter(|_| read.backend == "local") {
            if let Some(Value::String(path)) = config.get_mut(name) {
                *path = engine_directory.join(&*path).to_string_lossy().into_owned();
            }
        }
        let [backend, config, workspace, defaults] =
            [read.backend.as_str().into(), config, read.workspace.as_deref().into(), read.defaults.clone()]
                .map(|it| literal(&it));
        text += &format!(
            "data \"terraform_remote_state\" \"{label}\" {{\n  backend = {backend}\n  config = {config}\n  \
             workspace = {workspace}\n  defaults = {defaults}\n}}\n"
        );
        all.push(format!("data.terraform_remote_state.{label}.outputs"));
    }
    text + &format!("output \"all\" {{\n  value = [{}]\n  sensitive = true\n}}\n", all.join(", "))
}
