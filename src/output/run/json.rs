//! The report for programs.

use serde_json::{Value, json};

use super::{Row, RunReport};
use crate::diagnostic::{Diagnostic, Result};
use crate::output::json::document;
use crate::output::phrase::plain;
use crate::plan::ListedChange;

pub fn render(report: &RunReport, diagnostics: &[Diagnostic]) -> Result<Vec<u8>> {
    let stack = |Row { entry, verdict, remark }: &Row| {
        json!({
            "path": entry.step.path(),
            "removed": entry.step.destroys(),
            "verdict": verdict.name(),
            "remark": remark.as_deref().map(plain),
            "reason": plain(&report.reason(&entry.step)),
            "counts": entry.changes().map_or(json!({}), |plan| json!(plan.counts)),
            "changes": Vec::from_iter(entry.listed().map(change)),
            "unlisted": entry.changes().map_or(0, |plan| plan.unlisted),
            "hooks": entry.hooks(),
        })
    };
    document(
        diagnostics,
        json!({"summary": report.totals(), "stacks": Vec::from_iter(report.rows.iter().map(stack))}),
    )
}

fn change(change: &ListedChange) -> Value {
    let attributes = change.attributes.iter().map(|attribute| match &attribute.values {
        Some([old, new]) => json!({"name": attribute.name, "old": old, "new": new}),
        None => json!({"name": attribute.name}),
    });
    json!({"action": change.action, "address": change.address, "attributes": Vec::from_iter(attributes), "moved_from": change.moved_from})
}
