//! Makes root variables really unknown.
//!
//! The engine accepts no unknown for a root variable, but it does for a module's. So each declaration moves
//! into a small module that gives the variable back as an output, and `var.NAME` becomes that output. Addresses
//! stay as they are, and types, defaults and validations still apply.

use serde_json::{Map, Value, json};

use super::edits::{Edits, replaced};
use super::inputs::UnknownVariables;
use super::{UnknownReaches, expression};
use crate::diagnostic::{ErrorKind, Result};
use crate::engine::arguments::VARIABLE_FLAGS;
use crate::engine::call::Call;
use crate::engine::channel::EngineRun;
use crate::engine::code::{CodeFile, WorkingCode};
use crate::hcl::syntax::{Accessor, Block, Form, SourceText};

const MODULE: &str = "tgpipe_preview";
const DIRECTORY: &str = ".terragrunt-tgpipe-preview";

pub fn make_unknown(
    code: &WorkingCode,
    unknown: &UnknownVariables,
    edits: &mut Edits,
) -> Result<(), UnknownReaches> {
    let Some(root) = code.root().filter(|_| !unknown.is_empty()) else { return Ok(()) };
    // An ephemeral variable is in no plan, so its stand-in can stay.
    let is_ephemeral =
        |name: &str| root.blocks().any(|(_, block)| is_variable(block, name) && is_on(block, "ephemeral"));
    let moved: Vec<_> = unknown.keys().map(String::as_str).filter(|name| !is_ephemeral(name)).collect();
    let to_module = |name: &str, steps: &[Accessor]| {
        (name == "var" && moved.contains(&steps.first()?.name()?)).then(|| format!("module.{MODULE}"))
    };
    let directory = root.directory.join(DIRECTORY);
    for file in &root.files {
        if file.blocks().any(|block| moved.iter().any(|name| is_variable(block, name))) {
            let parts = if file.is_json() { split_json(file, &moved) } else { split_native(file, &moved) };
            let (kept, declarations) = parts.ok_or(UnknownReaches::UnreadableCode)?;
            edits.set(file.path.clone(), kept);
            // Under the same name, an override file stays one.
            edits.set(directory.join(file.path.file_name().unwrap_or_default()), declarations);
        }
        edits.redirect(file, &to_module)?;
    }
    let outputs = moved.iter().map(|name| format!("output \"{name}\" {{\n  value = var.{name}\n}}\n"));
    edits.set(directory.join(format!("{MODULE}.tf")), outputs.collect());
    let arguments =
        moved.iter().map(|name| format!("  {name} = {}\n", expression::of(&unknown[*name], "null")));
    let call =
        format!("module \"{MODULE}\" {{\n  source = \"./{DIRECTORY}\"\n{}}}\n", String::from_iter(arguments));
    edits.set(root.directory.join(format!("{MODULE}.tf")), call);
    Ok(())
}

/// Has the engine add the module to those that it knows.
pub fn install(call: &Call) -> Result<()> {
    let get = |flags: &[&str]| call.run(EngineRun::silently(&call.all_arguments().keeping("get", flags)));
    // OpenTofu may need the variables for the sources of other modules, and Terraform refuses them.
    if get(&[])?.code == 0 || get(&VARIABLE_FLAGS)?.code == 0 {
        return Ok(());
    }
    let arguments = call.all_arguments().keeping("get", &[]);
    call.run(EngineRun::exactly(&arguments))?;
    Err(ErrorKind::Io
        .error("the engine cannot load the code that was edited for the preview")
        .help("its error is above"))
}

fn is_variable(block: &Block, name: &str) -> bool {
    &*block.kind == "variable" && block.label(0) == name
}

fn is_on(block: &Block, flag: &str) -> bool {
    block.body.attribute(flag).is_some_and(|flag| flag.form == Form::Bool(true))
}

/// The file without the declarations, and the declarations. An unused variable is left in each one's place,
/// to take the stand-in, and the rest of the file keeps its line numbers.
fn split_native(file: &CodeFile, moved: &[&str]) -> Option<(String, String)> {
    let (source, mut remainders, mut declarations) = (SourceText::new(&file.text), Vec::new(), String::new());
    for block in file.blocks().filter(|block| moved.iter().any(|name| is_variable(block, name))) {
        let (range, name) = (source.block(block)?, block.label(0));
        // A validation that looks at anything else would not find that in the module.
        let looks_elsewhere = |inner: &&Block| {
            inner.body.references().iter().any(|it| it.root != "var" || it.name_at(0) != Some(name))
        };
        let dropped = block.body.blocks("validation").filter(looks_elsewhere).map(|validation| {
            source
                .block(validation)
                .map(|inner| (inner.start - range.start..inner.end - range.start, String::new()))
        });
        let text = &file.text[range.clone()];
        declarations += &(replaced(text, dropped.collect::<Option<_>>()?) + "\n");
        remainders.push((
            range,
            format!("variable \"{name}\" {{ default = null }}{}", "\n".repeat(text.matches('\n').count())),
        ));
    }
    Some((replaced(&file.text, remainders), declarations))
}

fn split_json(file: &CodeFile, moved: &[&str]) -> Option<(String, String)> {
    let (mut document, mut declarations): (Value, _) = (serde_json::from_str(&file.text).ok()?, Map::new());
    let groups = match document.get_mut("variable")? {
        Value::Array(groups) => groups.as_mut_slice(),
        group => std::slice::from_mut(group),
    };
    let declared = groups.iter_mut().filter_map(Value::as_object_mut).flatten();
    for (name, declaration) in declared.filter(|(name, _)| moved.contains(&name.as_str())) {
        let mut declaration = std::mem::replace(declaration, json!({"default": null}));
        let bodies = if declaration.is_array() { declaration.get_mut(0) } else { Some(&mut declaration) };
        bodies?.as_object_mut()?.remove("validation");
        declarations.insert(name.clone(), declaration);
    }
    Some((format!("{document:#}"), json!({"variable": declarations}).to_string()))
}
