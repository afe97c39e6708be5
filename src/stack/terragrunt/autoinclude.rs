//! Evaluates an `autoinclude` block, and merges it over a unit's configuration.

use std::sync::Arc;

use super::config::{Config, Field, Merge, Section};
use super::iteration::block_label;
use super::loader::Loader;
use super::scope::{FileScope, Place};
use crate::diagnostic::Span;
use crate::hcl::eval::{Scope, Value};
use crate::hcl::syntax::{Body, File, Form, Name};
use crate::path::RepoPath;

pub(super) type ScopeVariables = Vec<(&'static str, Value)>;

/// Blocks that are written in a stack file and evaluated in a unit, with the variables that they can use.
#[derive(Clone)]
pub struct Autoinclude {
    pub file: Arc<File>,
    /// The position of the blocks in the file, as a block's index at each level.
    pub route: Vec<usize>,
    /// The directory of the stack file, whose units and stacks the blocks may refer to.
    pub directory: RepoPath,
    pub variables: ScopeVariables,
}

impl Autoinclude {
    pub fn body(&self) -> &Body {
        self.route.iter().fold(&self.file.body, |body, index| &body.blocks[*index].body)
    }
}

impl Config {
    /// Merges shallowly, except that a replaced `dependency` also loses its edge.
    pub(super) fn merge_autoinclude(&mut self, over: Config) {
        let is_replaced = |under: &Section| {
            let mut replacing =
                over.sections("dependency").filter(|block| block.field("config_path").is_some());
            &*under.kind == "dependency"
                && replacing.any(|block| block_label(&block.label) == block_label(&under.label))
        };
        self.sections.retain(|under| !is_replaced(under));
        self.merge(over, Merge::Shallow);
    }
}

impl Loader<'_> {
    /// Evaluates an `autoinclude`. Its functions run in the stack file's directory from Terragrunt 1.0.8, and in
    /// the unit's before that. Both are evaluated, and the older result is used where the newer one fails or names
    /// no stack.
    pub(super) fn autoinclude(&self, written: &Autoinclude) -> Config {
        let (file, body) = (&written.file.path, written.body());
        let in_unit = FileScope::new(self, (file, body), Place::alone(self.directory), &written.variables);
        let older = in_unit.config();
        if !body.expressions().any(|value| value.any(&|inner| matches!(inner.form, Form::Call(_)))) {
            return older;
        }
        // Only `dependency` is resolved later, in the unit.
        let waiting = in_unit.variable("dependency", &Span::start_of(file)).map(|all| ("dependency", all));
        let variables = Vec::from_iter(written.variables.iter().cloned().chain(waiting));
        let mut config =
            FileScope::new(self, (file, body), Place::alone(&written.directory), &variables).config();
        let attributes = Section::of_attributes("autoinclude", older.attributes, Span::start_of(file));
        if fill_failures(&mut config.attributes, &attributes.fields) {
            config.replaced.push(attributes);
        }
        for older in older.sections {
            let mut same = config.sections.iter_mut();
            let Some(newer) = same.find(|newer| newer.span == older.span && newer.label == older.label)
            else {
                if self.names_stacks(&older) { &mut config.sections } else { &mut config.replaced }
                    .push(older);
                continue;
            };
            if !fill_failures(&mut newer.fields, &older.fields) {
                continue;
            }
            match (self.names_stacks(newer), self.names_stacks(&older)) {
                (false, true) => config.replaced.push(std::mem::replace(newer, older)),
                (true, true) => config.sections.insert(0, older),
                _ => config.replaced.push(older),
            }
        }
        config
    }

    /// Whether a block declares dependencies, and all of them are there.
    fn names_stacks(&self, block: &Section) -> bool {
        let Some(Field { value, span, .. }) = block.field("config_path").or(block.field("paths")) else {
            return false;
        };
        value.as_items().unwrap_or(std::slice::from_ref(value)).iter().all(|path| {
            let target = path.as_str().and_then(|text| self.target(self.directory, text, span));
            target.is_some_and(|target| self.holds_stacks(&target.directory))
        })
    }
}

/// Replaces each field that fails with its older value. Returns whether any field differed between the two.
fn fill_failures(newer: &mut [Field], older: &[Field]) -> bool {
    let older_of = |name: &Name| older.iter().rfind(|field| field.name == *name);
    let mut differed = false;
    for field in newer {
        let Some(older) = older_of(&field.name).filter(|older| older.value != field.value) else { continue };
        differed = true;
        if field.is_failure() {
            field.value = older.value.clone();
        }
    }
    differed
}
