//! A remote source with no ref or version, which can change with no commit here.

use super::{Finding, Linter};
use crate::diagnostic::{Diagnostic, Span};
use crate::hcl::syntax::{Block, Form};
use crate::repo::remote::{SourceOf, WrittenSource, is_registry_address};
use crate::repo::tree::is_mounted;

pub fn check(linter: &Linter) -> Vec<Finding> {
    let mut found = Vec::new();
    for stack in linter.stacks.iter().map(|id| &linter.project.stacks[*id]) {
        let finding = |at: Span, what: &str| {
            let diagnostic =
                Diagnostic::error("this source has no ref or version, so it can change with no commit here");
            let name = format!("{what} in {}", linter.settings.directory.route_to(&at.file));
            let help = "add `?ref=TAG` to a git source, or a version to one from a registry";
            Finding::new(&stack.path, diagnostic.at(at).help(help)).named(name)
        };
        // An unpinned source in another repository cannot be fixed here.
        let own = stack.unpinned_sources.iter().filter(|source| !is_mounted(&source.at.file));
        found.extend(
            own.map(|source| finding(source.at.clone(), "source").allowed_at([source.block.clone()])),
        );
        for file in stack.code.files().map(|code| &code.file).filter(|file| !is_mounted(&file.path)) {
            let calls = file.body.blocks("module").filter(|call| is_unpinned(call));
            found.extend(
                calls.map(|call| finding(file.span(call.position), &format!("module.{}", call.label(0)))),
            );
        }
    }
    found
}

fn is_unpinned(call: &Block) -> bool {
    let Some(Form::String(source)) = call.body.attribute("source").map(|source| &source.form) else {
        return false;
    };
    WrittenSource::split(source).is_unpinned(SourceOf::Call)
        || is_registry_address(source) && call.body.attribute("version").is_none()
}
