//! The environment variables that the stacks read.

use std::collections::{BTreeMap, BTreeSet};

use crate::hcl::syntax::{self, Expression, Form};
use crate::project::Project;
use crate::stack::reads::ReadKind;

/// Each name that a `get_env()` spells out, and whether every such call has a default.
/// It goes by the text, since a branch that is not taken here may be taken in a job.
pub fn read_by(project: &Project) -> BTreeMap<String, bool> {
    let reads = project.stacks.iter().flat_map(|stack| stack.reads());
    let configs = reads.filter(|read| matches!(read.kind, ReadKind::Config)).map(|read| &read.path);
    let mut found = BTreeMap::new();
    for path in configs.collect::<BTreeSet<_>>() {
        if let Some(Ok(file)) = project.sources.index.text(path).map(|text| syntax::parse(path, &text)) {
            file.body.walk(&mut |expression| note_variable(expression, &mut found));
        }
    }
    found
}

fn note_variable(expression: &Expression, found: &mut BTreeMap<String, bool>) {
    if let Form::Call(call) = &expression.form
        && &*call.name == "get_env"
        && let [Expression { form: Form::String(name), .. }, default @ ..] = &call.arguments[..]
    {
        *found.entry(name.to_string()).or_insert(true) &= !default.is_empty();
    }
}
