//! A plan as text for people: addresses and attribute names, never values.

use anstyle::{AnsiColor, Style};

use super::{Action, Plan, PlannedChange, printable};
use crate::diagnostic::counted;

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

/// Only the counts that are not zero.
pub fn in_brief(plan: &Plan) -> String {
    let actions = Action::ALL.into_iter().filter(|action| plan.count(*action) > 0);
    let outputs =
        (!plan.outputs.is_empty()).then(|| format!("{} to change", counted(plan.outputs.len(), "output")));
    let counts =
        Vec::from_iter(actions.map(|it| format!("{} to {}", plan.count(it), it.verb())).chain(outputs));
    match (counts.is_empty(), plan.is_empty()) {
        (false, _) => counts.join(", "),
        (true, true) => "no changes".into(),
        (true, false) => "changes to something other than resources".into(),
    }
}

/// One change, with its verb in colour.
pub fn line(action: Action, label: &str, notes: &[String]) -> String {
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

/// Names the first few attributes, and counts the rest.
pub fn attribute_list(attributes: &[String]) -> Option<String> {
    let (listed, rest) = attributes.split_at(attributes.len().min(LISTED_ATTRIBUTES));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    (!listed.is_empty()).then(|| listed.join(", ") + &more)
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
    let notes = [
        attribute_list(&change.attributes()).map(|attributes| format!("{cause}{attributes}")),
        change.moved_from.as_ref().map(|previous| format!("was {}", printable(previous))),
        (change.imported && change.action != Action::Import).then(|| "imported".to_owned()),
    ];
    notes.into_iter().flatten().collect()
}
