//! OpenTofu's state encryption: the part of a root module that it rests on.

use std::collections::BTreeSet;

use crate::engine::code::Module;
use crate::hcl::syntax::{self, Block, Reference, SourceText};

pub struct Encryption {
    /// The `encryption` blocks, with the variables and locals that they use.
    pub code: String,
    /// The names of those variables.
    pub variables: BTreeSet<String>,
}

impl Encryption {
    /// `from_environment` is the text of `TF_ENCRYPTION`.
    pub fn of(root: &Module, from_environment: Option<&str>) -> Self {
        let native = || root.blocks().filter(|(file, _)| !file.is_json());
        let outside = from_environment.and_then(|text| syntax::parse(&Default::default(), text).ok());
        let (mut code, mut pending) =
            (String::new(), outside.as_ref().map_or(Vec::new(), |it| it.body.references()));
        for (file, terraform) in native().filter(|(_, block)| &*block.kind == "terraform") {
            for block in terraform.body.blocks("encryption") {
                code += &format!("terraform {{\n{}\n}}\n", source_of(&file.text, block));
                pending.extend(block.body.references());
            }
        }
        let (mut copied, mut variables) = (BTreeSet::new(), BTreeSet::new());
        while let Some(reference @ Reference { root: kind, .. }) = pending.pop() {
            let Some(name) = reference.name_at(0).filter(|name| copied.insert((kind, *name))) else {
                continue;
            };
            variables.extend((kind == "var").then(|| name.to_owned()));
            for (file, block) in native() {
                match (kind, &*block.kind, block.body.attribute(name)) {
                    ("var", "variable", _) if block.label(0) == name => {
                        code += &format!("{}\n", source_of(&file.text, block))
                    }
                    ("local", "locals", Some(value)) => {
                        let source = SourceText::new(&file.text).value_of(block, name).unwrap_or("null");
                        code += &format!("locals {{\n{name} ={source}\n}}\n");
                        pending.extend(value.references());
                    }
                    _ => {}
                }
            }
        }
        Self { code, variables }
    }
}

fn source_of<'t>(text: &'t str, block: &Block) -> &'t str {
    SourceText::new(text).block(block).map_or("", |range| &text[range])
}
