//! A read of a state that no stack here owns.

use super::{Finding, Linter};
use crate::diagnostic::Diagnostic;
use crate::project::Owner;
use crate::stack::terraform::Handoff;

pub fn check(linter: &Linter) -> Vec<Finding> {
    let project = linter.project;
    let external = linter.stacks.iter().flat_map(|&id| {
        let reads = project.stacks[id].code.hidden_reads.iter().zip(&project.owners[id]);
        reads.filter_map(move |(read, owner)| {
            let (Handoff::State(Some(address)), Owner::External) = (&read.of, owner) else { return None };
            let diagnostic = Diagnostic::error(format!("no stack here owns the state {address}"))
                .at(read.span.clone())
                .help("correct the address, or put `# tgpipe: allow external-state` above the block");
            Some(Finding::new(project.path(id), diagnostic).named(address.to_string()))
        })
    });
    external.collect()
}
