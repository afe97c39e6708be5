//! The root module's variables, from `inputs` and var-files.

use std::collections::BTreeSet;

use super::{GivenPart, Programs, Terms};
use crate::hcl::eval::{Term, Value};
use crate::hcl::syntax::Name;
use crate::repo::tree::without_ref;
use crate::stack::terraform::Modules;
use crate::stack::terragrunt::{Config, Layer};

/// Adds the variables that can matter, and gives back the other inputs that are computed from something unknown.
pub fn add(
    terms: &mut Terms,
    config: &Config,
    layers: &[Layer],
    modules: &Modules,
    programs: Programs,
) -> Vec<(Name, Term)> {
    let outlines = || modules.root.iter().map(|code| code.outline());
    let sees_all = programs == Programs::Opaque
        || modules.incomplete
        || outlines().any(|outline| outline.uses_every_variable);
    let default_of = |name: &str| outlines().find_map(|outline| outline.declared.get(name).copied());
    let is_used = |name: &str| {
        // An input that no variable takes can only be meant for a program.
        sees_all
            || outlines().any(|outline| outline.variables.contains(name))
            || programs == Programs::Plain && default_of(name).is_none()
    };
    let mut set = |name: &Name, term: &dyn Fn() -> Term| {
        let term = match is_used(name) {
            true => term(),
            // A plan fails if it has no value, whether or not it is used.
            false if default_of(name) == Some(false) => Term::of("set", &[]),
            false => return,
        };
        terms.entry(GivenPart::Input(name.clone())).or_default().push(term);
    };

    let inputs = config.attribute("inputs").map_or(&Value::Null, |inputs| &inputs.value);
    let (certain, mut unused) = (inputs.certain_attributes(), Vec::new());
    for (name, value) in certain.into_iter().flatten() {
        // A number or a bool arrives as its text.
        let term = || Term::of("input", &[value.to_text().map(Value::String).as_ref().unwrap_or(value)]);
        set(name, &term);
        unused.extend((!value.is_known() && !is_used(name)).then(|| (name.clone(), term())));
    }
    let has_others = inputs.as_object().is_none() && *inputs != Value::Null;
    if has_others {
        let wanted: BTreeSet<_> = outlines().flat_map(|outline| &outline.variables).collect();
        for name in
            wanted.into_iter().filter(|name| certain.is_none_or(|certain| !certain.contains_key(*name)))
        {
            set(name, &|| inputs.attribute_term(name));
        }
    }
    // Flags are compared with their `extra_arguments` block.
    for layer in layers {
        let Layer::File(file) = layer else { continue };
        for attribute in &file.body.attributes {
            set(&attribute.name, &|| Term::of((without_ref(file.path.as_str()), &attribute.value), &[]));
        }
    }
    if has_others && (sees_all || programs == Programs::Plain) {
        terms.insert(GivenPart::OtherInputs, vec![inputs.rest_term()]);
    }
    unused
}
