//! Digests the configuration's attributes and blocks, other than `inputs`. That includes those that tgpipe does not
//! know.

use std::hash::Hash;

use super::{GivenPart, Terms};
use crate::hcl::eval::{Effect, Term, TermBuilder, Value};
use crate::hcl::syntax::{File, Name};
use crate::stack::terraform::Modules;
use crate::stack::terragrunt::{Config, Section, block_label};

pub fn add(terms: &mut Terms, config: &Config, modules: &Modules) {
    let mut add = |part, term| terms.entry(part).or_default().push(term);
    for field in &config.attributes {
        // The files of a known `generate` attribute are among the blocks.
        let is_lifted = &*field.name == "generate"
            && field
                .value
                .as_object()
                .is_some_and(|files| files.values().all(|file| file.as_object().is_some()));
        if &*field.name != "inputs" && !is_lifted {
            add(
                GivenPart::Setting(field.name.clone(), Name::default()),
                Term::of("attribute", &[&field.value]),
            );
        }
    }
    let mut order = Vec::new();
    for section in config.sections.iter().chain(&config.replaced) {
        match &*section.kind {
            // A feature is compared through the values that use it, and only `scaffold` reads a catalog.
            "feature" | "catalog" => add(GivenPart::Effect(Effect::UnusedBlock), term_of(section, modules)),
            "terraform" if section.label.is_empty() => section.fields.iter().for_each(|field| {
                add(GivenPart::Terraform(field.name.clone()), Term::of("attribute", &[&field.value]))
            }),
            kind => {
                order.extend(
                    (kind == "extra_arguments" || kind.ends_with("_hook")).then_some((kind, &section.label)),
                );
                add(
                    GivenPart::Setting(section.kind.clone(), block_label(&section.label).into()),
                    term_of(section, modules),
                );
            }
        }
    }
    if order.len() > 1 {
        add(GivenPart::Order, Term::of(order, &[]));
    }
}

fn term_of(section: &Section, modules: &Modules) -> Term {
    let mut fields: Vec<_> = section.fields.iter().collect();
    fields.sort_by_key(|field| &field.name);
    let mut builder = TermBuilder::new((&section.label, &section.context));
    for field in
        fields.into_iter().filter(|field| &*field.name != "contents" || !is_parsed_code(section, modules))
    {
        field.name.hash(&mut builder);
        builder.value(&field.value);
    }
    builder.finish()
}

/// Whether a block generates code that is compared as code, by its tokens.
fn is_parsed_code(section: &Section, modules: &Modules) -> bool {
    let name = section.value("path").and_then(Value::as_str).map(|name| name.trim_start_matches("./"));
    // Every position in generated code is the position of its `generate` block.
    let is_from_here =
        |file: &File| file.body.blocks.first().is_some_and(|block| file.span(block.position) == section.span);
    &*section.kind == "generate"
        && section.fields.iter().all(|field| field.value.is_known())
        && modules.root.iter().any(|code| {
            Some(&*code.name) == name && code.outline().is_well_formed && is_from_here(&code.file)
        })
}
