//! The report as GitLab's Markdown.

use super::{Row, RunReport, Verdict};
use crate::diagnostic::counted;
use crate::gitlab::Ci;
use crate::output::markdown::{code, folded, inert, link, phrase};
use crate::output::plan::details;
use crate::plan::{Action, ListedChange, PlanSummary};

const UNFOLDED_OTHERS: usize = 8;
const LISTED_DESTROYS: usize = 10;
/// More rows than this that say only that they wait are folded, to leave the first screen to the changes.
const UNFOLDED_WAITING: usize = 5;

/// How much is written out.
#[derive(Clone, Copy)]
pub struct Detail {
    /// For each stack.
    pub addresses: usize,
    /// For each table.
    pub rows: usize,
}

impl Detail {
    pub const FULL: Self = Self { addresses: usize::MAX, rows: usize::MAX };
}

pub fn render(report: &RunReport, detail: Detail, ci: &Ci) -> String {
    let doubts = report.doubts().map(|doubts| format!(" {doubts}")).unwrap_or_default();
    let mut blocks = Vec::from_iter(report.unmerged().map(|line| format!("⚠️ {}", phrase(&line))));
    blocks.push(format!("**{}**{doubts}", report.totals()));
    blocks.extend(destruction(report));
    if report.elsewhere > 0 {
        let stacks = counted(report.elsewhere, "more stack");
        blocks.push(format!(
            "⏳ This run is split, and other parts of it plan {stacks}. They are not counted here."
        ));
    }
    if report.strays > 0 {
        blocks.push(format!(
            "⚠️ {} from no plan of this run: foreign, and left out.",
            counted(report.strays, "result file")
        ));
    }
    let (unchanged, rest): (Vec<_>, Vec<_>) =
        report.rows.iter().partition(|row| row.verdict == Verdict::NoChanges);
    let is_waiting = |row: &&Row| row.verdict != Verdict::Failed && row.entry.changes().is_none();
    let folds = rest.iter().copied().filter(is_waiting).count() > UNFOLDED_WAITING;
    let (waiting, open): (Vec<_>, Vec<_>) = rest.into_iter().partition(|row| folds && is_waiting(row));
    blocks.extend(table(report, &open, detail));
    let plans = open.iter().filter_map(|row| Some((row, row.entry.changes()?))).take(detail.rows);
    let addresses: Vec<_> = plans
        .filter(|_| detail.addresses > 0)
        .map(|(row, plan)| addresses(report, row, plan, detail))
        .collect();
    blocks.extend((!addresses.is_empty()).then(|| folded("What changes", &addresses.join("\n\n"))));
    blocks.extend(others(report, detail));
    let title = format!("{} with nothing to show yet", counted(waiting.len(), "stack"));
    blocks.extend(table(report, &waiting, detail).map(|table| folded(&title, &table)));
    let title = format!("{} with no changes", counted(unchanged.len(), "stack"));
    blocks.extend(table(report, &unchanged, detail).map(|table| folded(&title, &table)));
    blocks.extend(legend(report));
    let commit =
        ci.commit.as_ref().map(|commit| format!(" for {}", code(commit.short()))).unwrap_or_default();
    blocks.push(format!("<sub>{} by tgpipe{commit}</sub>", link("Planned", ci.pipeline_url.as_deref())));
    blocks.join("\n\n") + "\n"
}

fn destruction(report: &RunReport) -> Option<String> {
    let plans = || {
        report.rows.iter().filter_map(|row| Some((report.short(row.entry.step.path()), row.entry.changes()?)))
    };
    let total = plans().fold(0, |total: usize, (_, plan)| total.saturating_add(plan.destructive()));
    if total == 0 {
        let is_whole = report.elsewhere == 0 && report.doubts().is_none();
        let line = if is_whole {
            "✅ Nothing is destroyed or replaced."
        } else {
            "Nothing is destroyed or replaced in the plans so far."
        };
        return plans().next().map(|_| line.to_owned());
    }
    let mut lines = vec![format!("🔥 **{} destroyed or replaced:**\n", counted(total, "resource"))];
    // Each stack gets its share, so that a large one hides no other.
    let destroying: Vec<_> = plans().filter(|(_, plan)| plan.destructive() > 0).collect();
    let share = (LISTED_DESTROYS / destroying.len()).max(1);
    for (name, plan) in destroying.iter().take(LISTED_DESTROYS) {
        let listed = plan.listed.iter().filter(|change| change.action.is_destructive()).take(share);
        let mut changes = Vec::from_iter(
            listed.map(|change| format!("{} {}", change.action.verb(), code(&change.address))),
        );
        let rest = plan.destructive().saturating_sub(changes.len());
        changes.extend(
            (rest > 0).then(|| format!("{rest} {}", if changes.is_empty() { "in all" } else { "more" })),
        );
        lines.push(format!("- {}: {}", code(name), changes.join(", ")));
    }
    let rest = destroying.len().saturating_sub(LISTED_DESTROYS);
    lines.extend((rest > 0).then(|| format!("- and in {}", counted(rest, "more stack"))));
    Some(lines.join("\n"))
}

fn others(report: &RunReport, detail: Detail) -> Vec<String> {
    let lines =
        Vec::from_iter(report.others().iter().take(detail.rows).map(|line| format!("- {}", phrase(line))));
    let (open, rest) = lines.split_at(lines.len().min(UNFOLDED_OTHERS));
    let open = (!open.is_empty()).then(|| format!("**Besides this change**\n\n{}", open.join("\n")));
    open.into_iter()
        .chain((!rest.is_empty()).then(|| folded(&counted(rest.len(), "more stack"), &rest.join("\n"))))
        .collect()
}

fn table(report: &RunReport, rows: &[&Row], detail: Detail) -> Option<String> {
    let line = |row: &&Row| {
        let (step, job_url) =
            (&row.entry.step, row.entry.stored.as_ref().ok().and_then(|it| it.log_url.as_deref()));
        let hooks = row.entry.hooks().iter().map(|hook| code(hook));
        let plan =
            Vec::from_iter(row.counts().into_iter().chain(hooks).chain(row.remark.as_deref().map(phrase)))
                .join("<br>");
        let (name, verdict) = (link(&code(&report.short(step.path())), job_url), row.verdict.name());
        format!("\n| {name} | {}&nbsp;{verdict} | {plan} | {} |", symbol(row), phrase(&report.reason(step)))
    };
    let rest = rows.len().saturating_sub(detail.rows);
    let rest = if rest > 0 {
        format!("\n\nAnd {rest} more, in the artifact of the job `report`.")
    } else {
        String::new()
    };
    let lines: String = rows.iter().take(detail.rows).map(line).collect();
    (!rows.is_empty())
        .then(|| format!("| Stack | Verdict | Plan | Selected because it |\n|---|---|---|---|{lines}{rest}"))
}

fn symbol(row: &Row) -> &'static str {
    match row.verdict {
        Verdict::Failed => "❌",
        _ if row.entry.changes().is_some_and(|plan| plan.destructive() > 0) => "🔥",
        Verdict::Changes => "📝",
        Verdict::Pending => "🕓",
        Verdict::Provisional => "⚠️",
        Verdict::Deferred => "⏳",
        Verdict::NotRun => "⛔",
        Verdict::NoChanges => "✅",
    }
}

fn addresses(report: &RunReport, row: &Row, plan: &PlanSummary, detail: Detail) -> String {
    let mut lines = Vec::from_iter(row.entry.listed().take(detail.addresses).map(change_lines));
    let rest = (row.entry.listed().count() - lines.len()).saturating_add(plan.unlisted);
    lines.extend((rest > 0).then(|| format!("  and {rest} more")));
    lines.extend(row.entry.hooks().iter().map(|hook| format!("  run      {}", inert(hook))));
    format!("**{}**\n\n```diff\n{}\n```", code(&report.short(row.entry.step.path())), lines.join("\n"))
}

fn change_lines(change: &ListedChange) -> String {
    let sign = match change.action {
        Action::Destroy | Action::Replace => '-',
        Action::Create | Action::Import => '+',
        Action::Update | Action::Forget | Action::Move => ' ',
    };
    let (notes, values) = details(change);
    let notes = if notes.is_empty() { String::new() } else { format!("  ({})", inert(&notes.join("; "))) };
    let values = String::from_iter(values.iter().map(|value| format!("\n             {}", inert(value))));
    format!("{sign} {:<7}  {}{notes}{values}", change.action.verb(), inert(&change.address))
}

fn legend(report: &RunReport) -> Option<String> {
    let meanings = [
        (
            Verdict::Provisional,
            "*Provisional*: made on inputs that may differ. It is made again after the merge.",
        ),
        (Verdict::Deferred, "*Deferred*: cannot be made until an upstream stack is applied."),
        (Verdict::NotRun, "*Not run*: its job was skipped after a failure, or left nothing."),
    ];
    let used = Vec::from_iter(
        meanings.into_iter().filter(|(verdict, _)| report.count(*verdict) > 0).map(|(_, text)| text),
    );
    (!used.is_empty()).then(|| format!("<sub>{}</sub>", used.join("<br>")))
}
