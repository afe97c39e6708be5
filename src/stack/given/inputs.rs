//! The root module's variables, from `inputs` and var-files.

use std::collections::BTreeSet;

use super::{GivenPart, InputAccess, Terms};
use crate::hcl::eval::{Term, Value};
use crate::hcl::syntax::{Attribute, Block, Name};
use crate::repo::tree::without_ref;
use crate::stack::reads::{Read, ReadKind, Recorder};
use crate::stack::terraform::{Modules, certainly_fits, value_in_var_file};
use crate::stack::terragrunt::{Config, Layer, Section};

/// Each input becomes an environment variable, and Linux refuses one over 128 KiB. This leaves room for escapes.
const SAFE_INPUT_SIZE: usize = 64 << 10;

/// Adds the variables that can matter. Returns the other inputs that are computed from something unknown.
pub fn add(
    terms: &mut Terms,
    recorder: &Recorder,
    (config, layers): (&Config, &[Layer]),
    modules: &Modules,
    programs: InputAccess,
) -> Vec<(Name, Term)> {
    let outlines = || modules.root.iter().map(|code| code.outline());
    let sees_all = programs == InputAccess::All
        || modules.incomplete
        || outlines().any(|outline| outline.uses_every_variable);
    let declarations = |name: &str| {
        let blocks = modules
            .root
            .iter()
            .filter_map(|code| code.file.body.blocks.get(*code.outline().declared.get(name)?));
        Vec::from_iter(blocks)
    };
    let is_used = |name: &str| {
        // An input with no declared variable can only be meant for a program.
        sees_all
            || outlines().any(|outline| outline.variables.contains(name))
            || programs == InputAccess::Undeclared && declarations(name).is_empty()
    };
    let is_required = |block: &&Block| block.body.attribute("default").is_none();
    let mut set = |name: &Name, fits: &dyn Fn(&Block) -> bool, term: &dyn Fn() -> Term| {
        // A plan fails if even an unused variable has no value, or one of the wrong type.
        let term = match is_used(name) || !declarations(name).into_iter().all(fits) {
            true => term(),
            false if declarations(name).iter().any(is_required) => Term::of("set", &[]),
            false => return,
        };
        terms.entry(GivenPart::Input(name.clone())).or_default().push(term);
    };

    let inputs = config.attribute("inputs").map_or(&Value::Null, |inputs| &inputs.value);
    let (certain, mut unused, mut oversized) = (inputs.certain_attributes(), Vec::new(), Vec::new());
    for (name, value) in certain.into_iter().flatten() {
        // A number or a bool arrives as its text.
        let term = || Term::of("input", &[value.to_text().map(Value::String).as_ref().unwrap_or(value)]);
        set(name, &|variable| certainly_fits(value, variable, true), &term);
        oversized.extend((value.weight() > SAFE_INPUT_SIZE).then(term));
        unused.extend((!value.is_known() && !is_used(name)).then(|| (name.clone(), term())));
    }
    let has_others = inputs.as_object().is_none() && *inputs != Value::Null;
    if has_others {
        let named = outlines().flat_map(|outline| outline.variables.iter().chain(outline.declared.keys()));
        for name in BTreeSet::from_iter(named) {
            if certain.is_none_or(|certain| !certain.contains_key(name)) {
                let takes_anything =
                    |variable: &Block| !is_required(&variable) && certainly_fits(inputs, variable, true);
                set(name, &takes_anything, &|| inputs.attribute_term(name));
            }
        }
    }
    // Flags are compared with their `extra_arguments` block.
    for layer in layers {
        let Layer::File(file) = layer else { continue };
        for Attribute { name, value } in &file.body.attributes {
            let fits =
                |variable: &Block| certainly_fits(&value_in_var_file(recorder, file, value), variable, false);
            set(name, &fits, &|| Term::of((without_ref(file.path.as_str()), value), &[]));
        }
    }
    // A plan fails if a required var-file is missing, whatever that file contained.
    let unseen = layers.iter().filter(|layer| matches!(layer, Layer::Unseen(_)));
    let rest = (has_others && (sees_all || programs == InputAccess::Undeclared)).then(|| inputs.rest_term());
    for term in unseen.map(|_| Term::of("unseen var-file", &[])).chain(rest).chain(oversized) {
        terms.entry(GivenPart::OtherInputs).or_default().push(term);
    }
    unused
}

/// Whether the unknown part of some generated code may refer to a variable that the known code does not.
/// That reference would be written in the block's file, or in a template.
pub fn may_be_used_in_holes(recorder: &Recorder, config: &Config, modules: &Modules, reads: &[Read]) -> bool {
    let has_holes = |block: &&Section| block.value("contents").is_some_and(|contents| !contents.is_known());
    let mut files: BTreeSet<_> =
        config.sections("generate").filter(has_holes).map(|block| &block.span.file).collect();
    if !files.is_empty() {
        files.extend(
            reads
                .iter()
                .filter(|read| matches!(read.kind, ReadKind::Data) && read.is_seen)
                .map(|read| &read.path),
        );
    }
    let is_unseen = |rest: &str| {
        let name =
            rest.split(|next: char| !next.is_alphanumeric() && !"_-".contains(next)).next().unwrap_or("");
        modules.root.iter().all(|code| !code.outline().variables.contains(name))
    };
    let mut texts = files.into_iter().filter_map(|file| recorder.text_in_directory(file));
    texts.any(|text| text.split("var.").skip(1).any(is_unseen))
}
