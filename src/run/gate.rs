//! The "nothing is destroyed by accident" gate.

use crate::diagnostic::{Diagnostic, Severity, counted};
use crate::plan::{Plan, PlannedChange};
use crate::settings::Review;

/// A longer list would push the verdict past GitLab's limit on a log.
const MOST_LISTED: usize = 500;

/// What lifts the gate, or would.
pub enum Excuse<'a> {
    /// The flag or the variable that has lifted it.
    Given(&'a str),
    /// The variable, and the value, that would lift it.
    Possible(&'a str),
}

/// An error among these refuses the plan.
pub fn judge(plan: &Plan, review: &Review, excuse: Excuse) -> Vec<Diagnostic> {
    let forbidden = forbidden(plan, review);
    let finding = describe(&forbidden, " that `review.allow_destroy` does not list");
    let verdict = match excuse {
        _ if plan.destructive().next().is_none() => None,
        _ if forbidden.is_empty() => Some(Diagnostic::new(
            Severity::Note,
            "`review.allow_destroy` allows every destroy and replacement",
        )),
        Excuse::Given(name) => {
            Some(Diagnostic::warning(format!("the gate is overridden by {name}; {finding}")))
        }
        Excuse::Possible(variable) => Some(Diagnostic::error(finding).help(format!(
            "if that is intended, list the addresses in .tgpipe.yml, or run once with {variable}"
        ))),
    };
    warnings(plan, review).into_iter().chain(verdict).collect()
}

/// The destroys and replacements that the settings do not allow.
pub fn forbidden<'a>(plan: &'a Plan, review: &Review) -> Vec<&'a PlannedChange> {
    let allowed = |address: &str| review.allow_destroy.iter().any(|pattern| matches(pattern, address));
    plan.destructive().filter(|change| !allowed(&change.address)).collect()
}

/// Finishes a sentence about destructive changes, and lists them.
pub fn describe(changes: &[&PlannedChange], qualifier: &str) -> String {
    let listed =
        changes.iter().take(MOST_LISTED).map(|it| format!("\n  {} {}", it.action.verb(), it.label()));
    let rest = (changes.len() > MOST_LISTED).then(|| format!("\n  and {} more", changes.len() - MOST_LISTED));
    let lines: String = listed.chain(rest).collect();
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
