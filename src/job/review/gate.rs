//! The "nothing is destroyed by accident" gate.

use super::{Plan, PlannedChange};
use crate::diagnostic::{Diagnostic, counted};
use crate::settings::Review;

/// The destroys and replacements that the settings do not allow.
pub fn forbidden<'a>(plan: &'a Plan, review: &Review) -> Vec<&'a PlannedChange> {
    let allowed = |address: &str| review.allow_destroy.iter().any(|pattern| matches(pattern, address));
    plan.destructive().filter(|change| !allowed(&change.address)).collect()
}

/// Finishes a sentence about destructive changes, and lists them.
pub fn describe(changes: &[&PlannedChange], qualifier: &str) -> String {
    let lines: String = changes.iter().map(|it| format!("\n  {} {}", it.action.verb(), it.label())).collect();
    format!("the plan destroys or replaces {}{qualifier}:{lines}", counted(changes.len(), "resource"))
}

pub fn warnings(plan: &Plan, review: &Review) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    if !plan.complete {
        warnings.push(
            Diagnostic::warning("the plan is incomplete: it is targeted, or it defers changes")
                .help("plan and review again after this apply, to see the rest"),
        );
    }
    if plan.resource_count > review.max_resources {
        let resources = counted(plan.resource_count, "resource");
        let limit = review.max_resources;
        warnings.push(
            Diagnostic::warning(format!("the stack has {resources}, and `review.max_resources` is {limit}"))
                .help("split the stack to keep its plans fast and its mistakes small, or raise the limit"),
        );
    }
    warnings
}

/// Only `*` is special: addresses are full of brackets, quotes and dots.
fn matches(pattern: &str, address: &str) -> bool {
    let mut literals = pattern.split('*');
    let Some(rest) = literals.next().and_then(|first| address.strip_prefix(first)) else { return false };
    let Some(last) = literals.next_back() else { return rest.is_empty() };
    let rest = literals.try_fold(rest, |rest, literal| Some(rest.split_once(literal)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}
