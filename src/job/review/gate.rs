//! The "nothing is destroyed by accident" gate.

use super::{Plan, PlannedChange};
use crate::diagnostic::{Diagnostic, Result, counted};
use crate::job::JobLog;
use crate::settings::Review;

pub const OVERRIDE_VARIABLE: &str = "TGPIPE_ALLOW_DESTROY";

/// Fails unless the plan may be applied. `excuse` names what overrides the gate, if anything does.
pub fn enforce(plan: &Plan, review: &Review, excuse: Option<&str>, log: &dyn JobLog) -> Result<()> {
    log.diagnose(&warnings(plan, review));
    let forbidden = forbidden(plan, review);
    if forbidden.is_empty() {
        if plan.destructive().next().is_some() {
            log.print("\n`review.allow_destroy` allows every destroy and replacement.\n");
        }
        return Ok(());
    }
    let finding = describe(&forbidden, " that `review.allow_destroy` does not list");
    let Some(excuse) = excuse else {
        return Err(Diagnostic::error(finding).help(format!(
            "if that is intended, list the addresses in .tgpipe.yml, or run once with {OVERRIDE_VARIABLE}=true"
        )));
    };
    log.diagnose(&[Diagnostic::warning(format!("the gate is overridden by {excuse}; {finding}"))]);
    Ok(())
}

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

fn warnings(plan: &Plan, review: &Review) -> Vec<Diagnostic> {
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
