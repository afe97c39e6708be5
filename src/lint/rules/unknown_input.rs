//! An input in the stack's own file that its code does not declare. Terraform silently ignores such an input.

use rayon::prelude::*;

use super::{Finding, Linter};
use crate::diagnostic::{Diagnostic, nearest};
use crate::hcl::syntax::{self, Expression, Form, HOLE};
use crate::repo::tree::{Index, is_mounted};
use crate::stack::Stack;

pub fn check(linter: &Linter) -> Vec<Finding> {
    let (stacks, index) = (&linter.project.stacks, &linter.project.sources.index);
    linter.stacks.par_iter().flat_map_iter(|id| of_stack(&stacks[*id], index).unwrap_or_default()).collect()
}

fn of_stack(stack: &Stack, index: &Index) -> Option<Vec<Finding>> {
    let code = &stack.code;
    let blocks = code.root.iter().flat_map(|code| code.file.body.blocks("variable"));
    let mut declared = Vec::from_iter(blocks.map(|block| block.label(0)));
    if code.incomplete
        || code.root.is_empty()
        || is_mounted(&stack.config)
        || declared.iter().any(|name| name.contains(HOLE))
    {
        return None;
    }
    declared.sort_unstable();
    let file = syntax::parse(&stack.config, &index.text(&stack.config)?).ok()?;
    let inputs = file.body.attribute("inputs")?;
    let unknown = keys(inputs).into_iter().filter_map(|key| {
        let Form::String(name) = &key.form else { return None };
        declared.binary_search(&&**name).err()?;
        let help = match nearest(name, declared.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`? Otherwise remove the input"),
            None => "remove the input, or declare a variable for it".to_owned(),
        };
        let diagnostic =
            Diagnostic::error(format!("the code declares no variable `{name}`, so this input does nothing"));
        let finding = Finding::new(&stack.path, diagnostic.at(file.span(key.position)).help(help));
        Some(finding.named(&**name).allowed_at([file.span(inputs.position)]))
    });
    Some(unknown.collect())
}

/// The keys that are written out in an object, or in the objects that make it up.
fn keys(inputs: &Expression) -> Vec<&Expression> {
    match &inputs.form {
        Form::Object(entries) => entries.iter().map(|(key, _)| key).collect(),
        Form::Call(call) if matches!(&*call.name, "merge" | "deep_merge") => {
            call.arguments.iter().flat_map(keys).collect()
        }
        Form::Conditional(parts) => parts[1..].iter().flat_map(keys).collect(),
        _ => Vec::new(),
    }
}
