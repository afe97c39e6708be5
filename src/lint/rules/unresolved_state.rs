//! A state or parameter read whose producer cannot be worked out.

use super::{Finding, Linter};

pub fn check(linter: &Linter) -> Vec<Finding> {
    let project = linter.project;
    let unresolved = linter.stacks.iter().flat_map(|&id| {
        project.unresolved_reads(id, linter.settings).into_iter().map(move |(read, diagnostic)| {
            let name = match read.name_in_root.starts_with("module.") {
                true => format!("{}.{}", read.name_in_root, read.label),
                false => read.name_in_root.clone(),
            };
            Finding::new(project.path(id), diagnostic).named(name)
        })
    });
    unresolved.collect()
}
