//! The report for a terminal.

use super::{RunReport, Verdict};
use crate::diagnostic::counted;
use crate::output::phrase::plain;
use crate::output::plan;
use crate::output::style::{FAINT, HEADING, REMOVED, STACK, paint};

pub fn render(report: &RunReport) -> String {
    let mut text = report.unmerged().map(|line| plain(&line) + "\n").unwrap_or_default();
    let doubts = report.doubts().map(|doubts| format!(" {doubts}")).unwrap_or_default();
    text += &format!("{}{doubts}\n", paint(HEADING, report.totals()));
    let destructive = report.rows.iter().filter_map(|row| row.entry.changes()).map(|plan| plan.destructive());
    let destructive = destructive.fold(0, usize::saturating_add);
    if destructive > 0 {
        text += &format!(
            "{}\n",
            paint(REMOVED, format!("{} destroyed or replaced.", counted(destructive, "resource")))
        );
    }
    let (unchanged, notable): (Vec<_>, Vec<_>) =
        report.rows.iter().partition(|row| row.verdict == Verdict::NoChanges);
    for row in notable {
        let words = Some(row.in_words()).filter(|words| !words.is_empty()).map(|words| format!(" ({words})"));
        let name = paint(STACK, report.short(row.entry.step.path()));
        text += &format!("\n{name}: {}{}\n", row.verdict.name(), words.unwrap_or_default());
        text.extend(row.entry.listed().map(plan::listed_lines));
        let unlisted = row.entry.changes().map_or(0, |plan| plan.unlisted);
        text.extend((unlisted > 0).then(|| format!("  and {unlisted} more\n")));
        text.extend(row.entry.hooks().iter().map(|hook| format!("  run      {}\n", plain(hook))));
    }
    let unchanged = Vec::from_iter(unchanged.iter().map(|row| report.short(row.entry.step.path())));
    text.extend(
        (!unchanged.is_empty())
            .then(|| format!("\n{}\n", paint(FAINT, format!("No changes: {}", unchanged.join(", "))))),
    );
    let others = String::from_iter(report.others().iter().map(|line| plain(line) + "\n"));
    if others.is_empty() { text } else { format!("{text}\n{others}") }
}
