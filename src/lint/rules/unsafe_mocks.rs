//! Mock outputs that an apply may use.

use rustc_hash::FxHashSet;

use super::{Finding, Linter};
use crate::diagnostic::Diagnostic;
use crate::stack::terragrunt::block_label;

const HELP: &str = r#"add `mock_outputs_allowed_terraform_commands = ["init", "validate", "plan", "show"]`"#;

pub fn check(linter: &Linter) -> Vec<Finding> {
    let mut found = Vec::new();
    for stack in linter.stacks.iter().map(|id| &linter.project.stacks[*id]) {
        let mut labels = FxHashSet::default();
        // A block replaces an included block with the same label, including its mocks.
        let in_force =
            stack.dependencies.iter().rev().filter(|one| one.borrowed || labels.insert(&one.label));
        for dependency in in_force {
            let Some(mocks) = dependency.mocks.as_ref().filter(|mocks| mocks.reach_apply) else { continue };
            if mocks.outputs.as_ref().is_none_or(|outputs| !outputs.is_empty()) {
                let message =
                    format!("an apply may use the mock outputs of `{}`", block_label(&dependency.label));
                let diagnostic = Diagnostic::error(message).at(dependency.block.clone()).help(HELP);
                // A path that leads to no stack may be made of a secret.
                let exists = linter.project.sources.index.get(&dependency.target).is_some()
                    || linter.project.id(&dependency.target).is_some();
                let target = if exists { &dependency.target } else { &dependency.shown };
                found.push(Finding::new(&stack.path, diagnostic).other(target));
            }
        }
    }
    found
}
