//! Decides whether a fresh plan may be applied to undo drift.

use super::Assessment;
use crate::diagnostic::Diagnostic;
use crate::plan::{ListedChange, Plan, PlannedChange};
use crate::run::gate;
use crate::run::planning::Examined;
use crate::settings::Review;

/// What stops an apply that nobody looks at.
pub fn unattended(plan: &Plan, assessment: &Assessment) -> Vec<Diagnostic> {
    let destructive: Vec<_> = plan.destructive().collect();
    let destroys = refusal(&destructive, ", which automatic remediation never does")
        .map(|error| error.help("read the plan, and apply it through an apply pipeline"));
    let reverts = reverted(assessment).map(Diagnostic::error).map(|error| {
        error.help("name those attributes in the resource's `lifecycle { ignore_changes }`, so plans leave them alone")
    });
    destroys.into_iter().chain(reverts).collect()
}

/// What stops an apply that a person approved after reading `shown`, and what they should know of it.
pub fn approved(
    Examined { plan, secrets, .. }: &Examined,
    assessment: &Assessment,
    shown: &[ListedChange],
    review: Option<&Review>,
) -> Vec<Diagnostic> {
    let shown: std::collections::BTreeSet<_> =
        shown.iter().map(|it| (it.action, it.address.clone())).collect();
    let unseen: Vec<_> = plan
        .destructive()
        .filter(|it| !shown.contains(&(it.action, secrets.hide_in_address(&it.label()))))
        .collect();
    let forbidden = review.map(|review| gate::forbidden(plan, review)).unwrap_or_default();
    let diagnostics = [
        refusal(&unseen, " that the drift report did not show").map(|error| {
            error.help("run the drift pipeline again and read its report; what `drift.ignore` hides needs an apply pipeline")
        }),
        refusal(&forbidden, " that `review.allow_destroy` does not list")
            .map(|error| error.help("if that is intended, list the addresses in .tgpipe.yml")),
        reverted(assessment).map(Diagnostic::warning),
    ];
    diagnostics.into_iter().flatten().collect()
}

fn refusal(changes: &[&PlannedChange], qualifier: &str) -> Option<Diagnostic> {
    (!changes.is_empty()).then(|| Diagnostic::error(gate::describe(changes, qualifier)))
}

fn reverted(assessment: &Assessment) -> Option<String> {
    let lines: String = assessment.ignored.iter().map(|change| format!("\n  {}", change.label())).collect();
    (!lines.is_empty())
        .then(|| format!("the plan also reverts differences that `drift.ignore` expects:{lines}"))
}
