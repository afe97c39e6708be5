//! A change that leaves a stack's state behind.

use super::{Finding, Linter};
use crate::change::SuspectMove;

pub fn check(linter: &Linter) -> Vec<Finding> {
    let is_reported = |suspect: &&SuspectMove| match suspect.to {
        Some(to) => linter.stacks.binary_search(&to).is_ok(),
        None => linter.filter.leaves_out(&suspect.from).is_none(),
    };
    let moves = linter
        .moves
        .unwrap_or_default()
        .iter()
        .filter(is_reported)
        .filter(|suspect| suspect.diagnostic.is_error());
    let finding = |suspect: &SuspectMove| {
        let stack = suspect.to.map_or(&suspect.from, |to| linter.project.path(to));
        Finding::new(stack, suspect.diagnostic.clone()).other(&suspect.from)
    };
    moves.map(finding).collect()
}
