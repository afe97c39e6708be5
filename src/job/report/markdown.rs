//! The report as GitLab's Markdown.
//!
//! Text from the repository stands only in code, where GitLab sees no markup, mention or reference, and never
//! at the start of a line, where it could be a quick action.

use super::result::{ListedChange, PlanSummary};
use super::verdict::{Row, RunReport, Verdict};
use crate::diagnostic::counted;
use crate::gitlab::Ci;
use crate::job::review::{Action, printable, summary};

const LISTED_DESTROYS: usize = 10;
/// More rows than this that say only that they wait are folded, to leave the first screen to the changes.
const UNFOLDED_WAITING: usize = 5;
const LONGEST_TEXT: usize = 300;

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
    let mut blocks = vec![format!("**{}**{doubts}", report.totals())];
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
    blocks.extend(table(&open, detail));
    let plans = open.iter().filter_map(|row| Some((row, row.entry.changes()?))).take(detail.rows);
    let addresses: Vec<_> =
        plans.filter(|_| detail.addresses > 0).map(|(row, plan)| addresses(row, plan, detail)).collect();
    blocks.extend((!addresses.is_empty()).then(|| folded("What changes", &addresses.join("\n\n"))));
    let title = format!("{} with nothing to show yet", counted(waiting.len(), "stack"));
    blocks.extend(table(&waiting, detail).map(|table| folded(&title, &table)));
    let title = format!("{} with no changes", counted(unchanged.len(), "stack"));
    blocks.extend(table(&unchanged, detail).map(|table| folded(&title, &table)));
    blocks.extend(legend(report));
    let commit =
        ci.commit.as_ref().map(|commit| format!(" for {}", code(commit.short()))).unwrap_or_default();
    blocks.push(format!("<sub>{} by tgpipe{commit}</sub>", link("Planned", ci.pipeline_url.as_deref())));
    blocks.join("\n\n") + "\n"
}

fn destruction(report: &RunReport) -> Option<String> {
    let plans = || report.rows.iter().filter_map(|row| Some((&row.entry.stack.name, row.entry.changes()?)));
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

fn table(rows: &[&Row], detail: Detail) -> Option<String> {
    let line = |row: &&Row| {
        let (stack, job_url) =
            (&row.entry.stack, row.entry.result().and_then(|result| result.job_url.as_deref()));
        let plan =
            Vec::from_iter(row.counts().into_iter().chain(row.remark.as_deref().map(phrase))).join("<br>");
        let (name, verdict) = (link(&code(&stack.name), job_url), row.verdict.name());
        format!("\n| {name} | {}&nbsp;{verdict} | {plan} | {} |", symbol(row), phrase(&stack.reason))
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
        Verdict::Provisional => "⚠️",
        Verdict::Deferred => "⏳",
        Verdict::NotRun => "⛔",
        Verdict::NoChanges => "✅",
    }
}

fn addresses(row: &Row, plan: &PlanSummary, detail: Detail) -> String {
    let outputs = plan
        .changed_outputs
        .iter()
        .map(|(name, action)| change_line(*action, &format!("output.{name}"), None));
    let all = plan
        .listed
        .iter()
        .map(|change| change_line(change.action, &change.address, notes(change)))
        .chain(outputs);
    let mut lines: Vec<_> = all.take(detail.addresses).collect();
    let rest = (plan.listed.len() + plan.changed_outputs.len() - lines.len()).saturating_add(plan.unlisted);
    lines.extend((rest > 0).then(|| format!("  and {rest} more")));
    format!("**{}**\n\n```diff\n{}\n```", code(&row.entry.stack.name), lines.join("\n"))
}

fn change_line(action: Action, address: &str, notes: Option<String>) -> String {
    let sign = match action {
        Action::Destroy | Action::Replace => '-',
        Action::Create | Action::Import => '+',
        Action::Update | Action::Forget | Action::Move => ' ',
    };
    let notes = notes.map(|notes| format!("  ({})", inert(&notes))).unwrap_or_default();
    format!("{sign} {:<7}  {}{notes}", action.verb(), inert(address))
}

fn notes(change: &ListedChange) -> Option<String> {
    let cause = if change.action == Action::Replace { "forced by " } else { "" };
    let attributes = summary::attribute_list(&Vec::from_iter(change.attributes.iter().cloned()));
    let moved = change.moved_from.as_ref().map(|previous| format!("was {previous}"));
    let notes = Vec::from_iter(attributes.map(|list| format!("{cause}{list}")).into_iter().chain(moved));
    (!notes.is_empty()).then(|| notes.join("; "))
}

fn legend(report: &RunReport) -> Option<String> {
    let meanings = [
        (
            Verdict::Provisional,
            "*Provisional*: made on inputs that will differ. It is made again after the merge.",
        ),
        (Verdict::Deferred, "*Deferred*: cannot be made until an upstream stack is deployed."),
        (Verdict::NotRun, "*Not run*: its job was skipped after a failure, or left nothing."),
    ];
    let used = Vec::from_iter(
        meanings.into_iter().filter(|(verdict, _)| report.count(*verdict) > 0).map(|(_, text)| text),
    );
    (!used.is_empty()).then(|| format!("<sub>{}</sub>", used.join("<br>")))
}

fn folded(title: &str, content: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{content}\n\n</details>")
}

/// Only a plain web address becomes a link: a result file may have been tampered with.
fn link(text: &str, url: Option<&str>) -> String {
    let is_plain = |url: &&str| {
        (url.starts_with("https://") || url.starts_with("http://"))
            && url.chars().all(|next| next.is_ascii_alphanumeric() || "-._~:/%".contains(next))
    };
    url.filter(is_plain).map_or(text.to_owned(), |url| format!("[{text}]({url})"))
}

/// Words with names in backticks. Any other word that is not plainly a word becomes code too.
fn phrase(text: &str) -> String {
    let word = |word: &str| {
        let bare = word.trim_end_matches([',', ':', '.']);
        if bare.chars().all(|next| next.is_ascii_alphanumeric() || next == '\'') {
            word.to_owned()
        } else {
            code(word)
        }
    };
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => Vec::from_iter(piece.split(' ').map(word)).join(" "),
        _ => code(piece),
    };
    // Two spans that touch would make one with a longer fence.
    String::from_iter(text.split('`').enumerate().map(piece)).replace("``", "` `")
}

fn code(text: &str) -> String {
    format!("`{}`", if text.is_empty() { " ".into() } else { inert(text) })
}

/// Without what could end a line, a code span, a table's cell or a comment. The end of a long name says most.
fn inert(text: &str) -> String {
    let safe = printable(text).replace('`', "'").replace('|', "¦").replace("<!--", "<!‐‐");
    let excess = safe.chars().count().saturating_sub(LONGEST_TEXT);
    if excess == 0 { safe } else { String::from_iter(['…'].into_iter().chain(safe.chars().skip(excess))) }
}
