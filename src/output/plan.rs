//! A plan as text for people.

use std::collections::BTreeMap;

use anstyle::{AnsiColor, Style};

use super::phrase::first_few;
use crate::diagnostic::{counted, printable};
use crate::plan::{Action, ListedChange, Plan, PlanSummary, PlannedChange};

/// How many harmless changes of one kind are listed. Destructive ones are never cut.
const LISTED_CHANGES: usize = 100;
const LISTED_ATTRIBUTES: usize = 6;

pub fn render(plan: &Plan) -> String {
    if plan.resources.is_empty() && plan.outputs.is_empty() {
        return format!("No changes to {}.\n", counted(plan.resource_count, "resource"));
    }
    let bold = Style::new().bold();
    let mut text = format!("{bold}Plan: {}.{bold:#}\n\n", totals(plan));
    let mut changes: Vec<_> = plan.resources.iter().collect();
    changes.sort_by_key(|change| change.action);
    for group in changes.chunk_by(|a, b| a.action == b.action) {
        let is_listed = |(index, change): &(usize, &&PlannedChange)| {
            *index < LISTED_CHANGES || change.action.is_destructive()
        };
        let listed: Vec<_> = group.iter().enumerate().take_while(is_listed).collect();
        text.extend(listed.iter().map(|(_, change)| line(change.action, &change.label(), &notes(change))));
        if group.len() > listed.len() {
            text += &format!("  ... and {} more\n", group.len() - listed.len());
        }
    }
    text.extend(plan.outputs.iter().map(|output| line(output.action, &output.label(), &[])));
    if plan.late_reads > 0 {
        text += &format!("\n{} will be read during the apply.\n", counted(plan.late_reads, "data source"));
    }
    text
}

/// The counts for the merge request's Terraform widget.
pub fn gitlab_report(plan: &Plan) -> String {
    let with_replaced = |action: Action| plan.count(action) + plan.count(Action::Replace);
    let (create, update, delete) =
        (with_replaced(Action::Create), plan.count(Action::Update), with_replaced(Action::Destroy));
    format!("{}\n", serde_json::json!({"create": create, "update": update, "delete": delete}))
}

/// Such as "1 to create", for each action that occurs.
pub fn counts_in_words(counts: &BTreeMap<Action, usize>) -> Vec<String> {
    Action::ALL
        .iter()
        .filter_map(|action| Some(format!("{} to {}", counts.get(action)?, action.verb())))
        .collect()
}

/// Such as "1 to create, 2 outputs to change". `hooks` are the apply hooks that are new or changed.
pub fn in_brief(plan: &PlanSummary, hooks: &[String]) -> String {
    let mut counts = counts_in_words(&plan.counts);
    counts.extend(
        (!plan.outputs.is_empty()).then(|| format!("{} to change", counted(plan.outputs.len(), "output"))),
    );
    counts.extend(
        (counts.is_empty() && !plan.is_empty).then(|| "changes to something other than resources".into()),
    );
    counts.extend(
        (!hooks.is_empty()).then(|| format!("{} to run", counted(hooks.len(), "new or changed hook"))),
    );
    if counts.is_empty() { "no changes".into() } else { counts.join(", ") }
}

/// What stands in brackets after a change, and the lines below it if its values are shown.
pub fn details(change: &ListedChange) -> (Vec<String>, Vec<String>) {
    let cause = if change.action == Action::Replace { "forced by " } else { "" };
    let names = change.attributes.iter().map(|it| it.name.clone()).filter(|name| !name.is_empty());
    let names =
        Some(first_few(names, LISTED_ATTRIBUTES, change.unlisted_attributes)).filter(|list| !list.is_empty());
    let notes = [
        names.map(|list| format!("{cause}{list}")),
        change.moved_from.as_ref().map(|previous| format!("was {previous}")),
    ];
    let values = change.attributes.iter().filter_map(|attribute| {
        let ([old, new], name) =
            (attribute.values.as_ref()?, if attribute.name.is_empty() { "value" } else { &attribute.name });
        Some(format!("{name}: {old} -> {new}"))
    });
    (notes.into_iter().flatten().collect(), values.collect())
}

/// A change of a summary, for a terminal.
pub fn listed_lines(change: &ListedChange) -> String {
    let (notes, values) = details(change);
    let first = line(
        change.action,
        &printable(&change.address),
        &Vec::from_iter(notes.iter().map(|it| printable(it))),
    );
    first + &String::from_iter(values.iter().map(|value| format!("             {}\n", printable(value))))
}

/// One change, with its verb in colour.
fn line(action: Action, label: &str, notes: &[String]) -> String {
    let colour = match action {
        Action::Destroy | Action::Replace => AnsiColor::Red,
        Action::Update => AnsiColor::Yellow,
        Action::Create => AnsiColor::Green,
        Action::Forget | Action::Import | Action::Move => AnsiColor::Cyan,
    }
    .on_default();
    let notes = if notes.is_empty() { String::new() } else { format!("  ({})", notes.join("; ")) };
    format!("  {colour}{:<7}{colour:#}  {label}{notes}\n", action.verb())
}

fn totals(plan: &Plan) -> String {
    let always = [Action::Create, Action::Update, Action::Replace, Action::Destroy];
    let rare = [Action::Move, Action::Import, Action::Forget].into_iter().filter(|it| plan.count(*it) > 0);
    let mut totals: Vec<_> =
        always.into_iter().chain(rare).map(|it| format!("{} to {}", plan.count(it), it.verb())).collect();
    if !plan.outputs.is_empty() {
        totals.push(format!("{} to change", counted(plan.outputs.len(), "output")));
    }
    totals.join(", ")
}

fn notes(change: &PlannedChange) -> Vec<String> {
    let cause = if change.action == Action::Replace { "forced by " } else { "" };
    let names = change.causes().into_iter().map(|(path, _)| printable(&path.join(".")));
    let names = Some(first_few(names, LISTED_ATTRIBUTES, 0)).filter(|list| !list.is_empty());
    let notes = [
        names.map(|list| format!("{cause}{list}")),
        change.moved_from.as_ref().map(|previous| format!("was {}", printable(previous))),
        (change.imported && change.action != Action::Import).then(|| "imported".to_owned()),
    ];
    notes.into_iter().flatten().collect()
}
