//! Gives each `terraform_remote_state` block the planned outputs of the state that it reads.
//!
//! The block still reads the real state, for the outputs that do not change. References to it go through a
//! local that lays the changes over those. Which state an instance reads is known only while the engine plans,
//! so that question is asked in HCL too.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::edits::Edits;
use super::{Preview, UnknownReaches, expression};
use crate::engine::code::{CodeFile, Module, WorkingCode};
use crate::engine::state::URL_TRIMMINGS;
use crate::engine::{MadePlan, StateLocation};
use crate::hcl::syntax::{Accessor, Block, SourceText, quoted};
use crate::path::RepoPath;
use crate::plan::OutputChanges;

pub const DATA_SOURCE: &str = "terraform_remote_state";
const EMPTY_STATE: &str = r#"{"version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "tgpipe-preview", "outputs": {}, "resources": []}"#;

/// An upstream state whose outputs change.
pub struct OfferedState<'a> {
    stack: &'a RepoPath,
    location: &'a StateLocation,
    pub outputs: &'a OutputChanges,
    /// For a state that does not exist yet, the empty one that is read in its place.
    substitute: Option<PathBuf>,
}

pub fn offered<'a>(preview: &'a Preview) -> Vec<OfferedState<'a>> {
    let changing =
        preview.upstream.iter().filter(|(_, planned)| planned.is_new || !planned.outputs.is_empty());
    let states = changing.enumerate().filter_map(|(index, (stack, planned))| {
        let location = planned.state.as_ref().filter(|location| location.can_be_recognised())?;
        let substitute =
            planned.is_new.then(|| preview.terragrunt.scratch(&format!("empty-{index}.tfstate")));
        Some(OfferedState { stack, location, outputs: &planned.outputs, substitute })
    });
    states.collect()
}

/// The stacks whose planned outputs a plan got in this way.
pub fn read_by(plan: &MadePlan, preview: &Preview) -> BTreeSet<RepoPath> {
    let is_read = |state: &OfferedState| {
        plan.reads.states.iter().any(|read| {
            let is_substitute =
                state.substitute.as_ref().is_some_and(|path| read.config["path"] == *path.to_string_lossy());
            is_substitute || state.location.is_read_by(read, preview.terragrunt.site.root)
        })
    };
    offered(preview).into_iter().filter(is_read).map(|state| state.stack.clone()).collect()
}

pub fn is_read(block: &Block) -> bool {
    &*block.kind == "data" && block.label(0) == DATA_SOURCE
}

pub fn give_planned_outputs(
    code: &WorkingCode,
    states: &[OfferedState],
    checkout: &str,
    edits: &mut Edits,
) -> Result<(), UnknownReaches> {
    let mut edited = BTreeSet::new();
    for module in code.0.values().filter(|module| !states.is_empty() && edited.insert(&module.directory)) {
        if module.files.iter().any(|file| file.tree.is_none() && file.text.contains(DATA_SOURCE)) {
            return Err(UnknownReaches::UnreadableCode);
        }
        if module.blocks().any(|(_, block)| is_read(block)) {
            edit_module(module, states, checkout, edits)?;
        }
    }
    states
        .iter()
        .filter_map(|state| state.substitute.clone())
        .for_each(|path| edits.set(path, EMPTY_STATE.into()));
    Ok(())
}

fn edit_module(
    module: &Module,
    states: &[OfferedState],
    checkout: &str,
    edits: &mut Edits,
) -> Result<(), UnknownReaches> {
    let labels: BTreeSet<_> =
        module.blocks().filter(|(_, it)| is_read(it)).map(|(_, block)| block.label(1)).collect();
    let to_local = |name: &str, steps: &[Accessor]| {
        let label = steps.get(1)?.name().filter(|label| labels.contains(label))?;
        (name == "data" && steps[0].name() == Some(DATA_SOURCE)).then(|| format!("local.tgpipe_read_{label}"))
    };
    module.files.iter().try_for_each(|file| edits.redirect(file, &to_local))?;
    let files: Vec<_> = module.files.iter().map(|file| edits.current(file)).collect();
    let (mut locals, mut overrides) = (String::new(), String::new());
    for label in labels {
        let blocks = files.iter().flat_map(|file| file.blocks().map(move |block| (file, block)));
        let blocks: Vec<_> = blocks.filter(|(_, block)| is_read(block) && block.label(1) == label).collect();
        let has = |name: &str| blocks.iter().any(|(_, block)| block.body.attribute(name).is_some());
        let (all, one) = (format!("data.{DATA_SOURCE}.{label}"), with_planned_outputs(states, checkout));
        let can_be_disabled = blocks
            .iter()
            .flat_map(|(_, it)| it.body.blocks("lifecycle"))
            .any(|it| it.body.attribute("enabled").is_some());
        let instances = match () {
            () if has("for_each") => format!("{{for instance, read in {all} : instance => {one}}}"),
            () if has("count") => format!("[for read in {all} : {one}]"),
            () if can_be_disabled => format!("one([for read in [{all}] : {one} if read != null])"),
            () => format!("[for read in [{all}] : {one}][0]"),
        };
        locals +=
            &format!("  tgpipe_read_{label} = {{{DATA_SOURCE} = {{{} = {instances}}}}}\n", quoted(label));
        overrides.extend(substitution(label, &blocks, states, checkout));
    }
    edits.set(module.directory.join("tgpipe_preview_states.tf"), format!("locals {{\n{locals}}}\n"));
    if !overrides.is_empty() {
        // Override files are read in the order of their names.
        edits.set(module.directory.join("zzz_tgpipe_preview_override.tf"), overrides);
    }
    Ok(())
}

/// An expression for the instance `read`, with the planned outputs of its state.
fn with_planned_outputs(states: &[OfferedState], checkout: &str) -> String {
    let planned = states.iter().map(|state| {
        let outputs = expression::edited(state.outputs, "read.outputs");
        format!("[for chosen in [0] : merge(read.defaults, {outputs}) if {}], ", is_of(state, checkout))
    });
    format!("merge(read, {{outputs = concat({}[read.outputs])[0]}})", String::from_iter(planned))
}

/// A condition on `read` that does what [`StateLocation::is_read_by`] does.
fn is_of(state: &OfferedState, checkout: &str) -> String {
    let StateLocation { backend, workspace, settings } = state.location;
    let mut tests = vec![
        format!("read.backend == {}", quoted(backend)),
        format!("sha256(coalesce(read.workspace, \"default\")) == \"{workspace}\""),
    ];
    for (name, digest) in settings {
        let value = format!("read.config.{name}");
        let value = match (backend.as_str(), name.as_str()) {
            ("local", "path") => format!("replace(abspath({value}), {}, \"\")", quoted(checkout)),
            ("http", "address") => {
                format!("replace({value}, {}, \"\")", quoted(&format!("/{URL_TRIMMINGS}/")))
            }
            _ => value,
        };
        tests.push(format!("sha256(trim({value}, \"/\")) == \"{digest}\""));
    }
    let substitute = state
        .substitute
        .iter()
        .map(|path| format!(" || try(read.config.path, \"\") == {}", quoted(&path.to_string_lossy())));
    let test = format!("(try({}, false){})", tests.join(" && "), String::from_iter(substitute));
    // A secret among a backend's settings would otherwise make all outputs sensitive.
    format!("try(nonsensitive({test}), {test})")
}

/// An override that makes a block read an empty state in place of one that does not exist yet.
fn substitution(
    label: &str,
    blocks: &[(&CodeFile, &Block)],
    states: &[OfferedState],
    checkout: &str,
) -> Option<String> {
    let missing: Vec<_> =
        states.iter().filter_map(|state| Some((state, state.substitute.as_ref()?))).collect();
    missing.first().filter(|_| blocks.iter().all(|(file, _)| !file.is_json()))?;
    let is_override = |file: &CodeFile| {
        file.path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with("override"))
    };
    let written = |name: &str| {
        let values = blocks.iter().filter_map(|(file, block)| {
            Some((is_override(file), SourceText::new(&file.text).value_of(block, name)?))
        });
        format!("{name} = ({}\n)", values.max_by_key(|(wins, _)| *wins).map_or("null", |(_, text)| text))
    };
    let names = ["backend", "config", "workspace"];
    let substitutes = missing.iter().map(|(state, path)| {
        let arguments = format!(
            "{{backend = \"local\", config = {{path = {}}}, workspace = null}}",
            quoted(&path.to_string_lossy())
        );
        format!("[for chosen in [0] : {arguments} if {}], ", is_of(state, checkout))
    });
    let chosen = format!(
        "[for read in [{{{}}}] : concat({}[read])[0]][0]",
        names.map(written).join(", "),
        String::from_iter(substitutes)
    );
    let arguments = names.map(|name| format!("  {name} = {chosen}.{name}\n"));
    Some(format!("data \"{DATA_SOURCE}\" \"{label}\" {{\n{}}}\n", arguments.concat()))
}
