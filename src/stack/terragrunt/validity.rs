//! Checks the rules of Terragrunt that tgpipe's evaluation does not enforce, because breaking them changes no edge.
//!
//! A file that may break a rule is compared by its bytes, so that an edit which breaks a stack still selects it.

use std::collections::{BTreeMap, BTreeSet};

use super::STACK_FILE;
use crate::hcl::syntax::{Accessor, Body, Expression, File, Form, Reference};

/// Functions that tgpipe evaluates, and that some supported versions of Terragrunt do not have or
/// refuse for ordinary arguments.
const MISSING_FUNCTIONS: [&str; 9] = [
    "nonsensitive",
    "base64gunzip",
    "cidrcontains",
    "constraint_check",
    "deep_merge",
    "mark_as_read",
    "mark_glob_as_read",
    "templatestring",
    "urldecode",
];
const MEMBER_ARGUMENTS: [&str; 7] = [
    "source",
    "path",
    "values",
    "no_dot_terragrunt_stack",
    "no_validation",
    "update_source_with_cas",
    "enabled",
];

/// Whether a configuration or a stack file certainly follows these rules. False does not mean that it breaks one.
pub fn is_certainly_valid(file: &File) -> bool {
    let calls_missing = |inner: &Expression| matches!(&inner.form, Form::Call(call) if MISSING_FUNCTIONS.contains(&&*call.name));
    let body = &file.body;
    file.is_well_formed()
        && body.bodies().all(has_distinct_blocks)
        && !body.expressions().any(|value| value.any(&calls_missing))
        && refers_only_to_what_is_ready(body)
        && body.blocks("locals").all(|block| has_an_order(&block.body))
        && (file.path.name() != STACK_FILE || has_only_members(body))
}

fn has_distinct_blocks(body: &Body) -> bool {
    let mut seen = BTreeSet::new();
    body.blocks.iter().all(|block| seen.insert((&block.kind, &block.labels)))
}

/// Whether each block refers only to what Terragrunt has evaluated before it. The order is includes and features,
/// then locals, then dependencies, then the rest.
fn refers_only_to_what_is_ready(body: &Body) -> bool {
    body.blocks.iter().all(|block| {
        block.body.references().iter().all(|reference| match (&*block.kind, reference.root) {
            ("include" | "feature", root) => root == "values",
            // Until the dependencies are read, an included file may show only its locals.
            (_, "include") => [0, 1].iter().any(|step| reference.name_at(*step) == Some("locals")),
            ("locals", root) => matches!(root, "local" | "feature" | "values"),
            _ => true,
        })
    })
}

/// Whether Terragrunt can order the locals. It goes by each `local.NAME` that is written, even in a branch that is
/// not taken.
fn has_an_order(locals: &Body) -> bool {
    // What each local still waits for. `None` is a reference that names no local.
    let mut waiting = BTreeMap::<&str, BTreeSet<Option<&str>>>::new();
    let mut users = BTreeMap::<&str, Vec<&str>>::new();
    for local in &locals.attributes {
        let references = local.value.references().into_iter().filter(|reference| reference.root == "local");
        let needed = BTreeSet::from_iter(references.map(local_name));
        needed.iter().flatten().for_each(|name| users.entry(name).or_default().push(&local.name));
        waiting.insert(&local.name, needed);
    }
    let mut ready =
        Vec::from_iter(waiting.iter().filter(|(_, needed)| needed.is_empty()).map(|(name, _)| *name));
    while let Some(name) = ready.pop() {
        for user in users.remove(name).unwrap_or_default() {
            let needed = waiting.entry(user).or_default();
            ready.extend((needed.remove(&Some(name)) && needed.is_empty()).then_some(user));
        }
    }
    waiting.values().all(BTreeSet::is_empty)
}

fn local_name(reference: Reference<'_>) -> Option<&str> {
    if let Accessor::Attribute(name) = reference.steps.first()? { Some(name) } else { None }
}

/// Whether a stack file has only the blocks and arguments that show in what it generates.
fn has_only_members(body: &Body) -> bool {
    body.attributes.is_empty()
        && body.blocks.iter().all(|block| match &*block.kind {
            "locals" | "include" => true,
            "unit" | "stack" => {
                block.labels.len() == 1
                    && block
                        .body
                        .attributes
                        .iter()
                        .all(|argument| MEMBER_ARGUMENTS.contains(&&*argument.name))
                    && block.body.blocks.iter().all(|inner| {
                        matches!(&*inner.kind, "autoinclude" | "expansion")
                            && inner.body.blocks("locals").next().is_none()
                    })
            }
            _ => false,
        })
}
