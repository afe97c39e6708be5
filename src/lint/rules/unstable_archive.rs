//! Finds an `archive_file` that packs Terragrunt's manifests, and so has another hash in every checkout.

use super::{Finding, Linter};
use crate::diagnostic::Diagnostic;
use crate::repo::tree::is_mounted;
use crate::stack::terraform::UnstableArchive;

const EXCLUDES: &str = r#"excludes = ["**/.terragrunt-*"]"#;

pub fn check(linter: &Linter) -> Vec<Finding> {
    let stacks = linter.stacks.iter().map(|id| &linter.project.stacks[*id]);
    let found = stacks.flat_map(|stack| {
        // Code in another repository cannot be fixed here.
        let own = stack.code.unstable_archives.iter().filter(|archive| !is_mounted(&archive.at.file));
        own.map(|UnstableArchive { name, holds_working_directory, at }| {
            let message = format!("the archive `{name}` packs files that Terragrunt writes, so its hash differs in every checkout");
            let help = match holds_working_directory {
                true => format!("pack a directory that holds neither the stack nor its module, and add `{EXCLUDES}`"),
                false => format!("add `{EXCLUDES}`"),
            };
            Finding::new(&stack.path, Diagnostic::error(message).at(at.clone()).help(help)).named(name)
        })
    });
    found.collect()
}
