//! The selected stacks by layer, each with its reason.

use super::graph::awaited;
use super::phrase::plain;
use super::reason::{describe, passed_over};
use super::style::{CHANGED, FAINT, HEADING, REMOVED, STACK, paint};
use crate::change::{Reason, Selection};
use crate::diagnostic::counted;
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::{StackId, reachable};
use crate::stack::reads::ReadKind;

/// Longer names push their own reason to the right, not everyone's.
const WIDEST_COLUMN: usize = 56;
const MAX_PASSED_OVER: usize = 100;

/// "3 of 19 stacks in 2 layers, compared with ...".
fn headline(project: &Project, selection: &Selection) -> String {
    let layers = selection.by_layer();
    let selected = layers.iter().map(Vec::len).sum::<usize>();
    let mut line = format!("{selected} of {}", counted(project.stacks.len(), "stack"));
    if selected > 0 {
        line += &format!(" in {}", counted(layers.len(), "layer"));
    }
    if !selection.removals.is_empty() {
        line += &format!(", and {} removed", selection.removals.len());
    }
    format!("{}, {}", paint(HEADING, line), selection.description)
}

pub fn render(project: &Project, selection: &Selection) -> String {
    let (shared, layers) = (project.shared_parent(), selection.by_layer());
    let name = |path: &RepoPath| path.shortened(&shared);
    let lengths = layers.iter().flatten().map(|stack| name(project.path(*stack)).chars().count());
    let width = lengths.filter(|length| *length <= WIDEST_COLUMN).max().unwrap_or(0);
    let mut text = String::new();
    if !shared.is_root() && !layers.is_empty() {
        text += &format!("{}\n\n", paint(FAINT, format!("Stacks are under {shared}/")));
    }
    for (number, stacks) in layers.iter().enumerate() {
        text += &format!("{}\n", paint(HEADING, format!("Layer {number}")));
        for &stack in stacks {
            let own = name(project.path(stack));
            let why = explanation(project, selection, stack, &name);
            let gap = if why.is_empty() { 0 } else { width.saturating_sub(own.chars().count()) + 2 };
            text += &format!("  {}{}{why}\n", paint(STACK, own), " ".repeat(gap));
        }
        text += "\n";
    }
    if !selection.removals.is_empty() {
        text += &format!("{}\n", paint(HEADING, "Removed, to be destroyed after an approval"));
        text.extend(
            selection
                .removals
                .iter()
                .map(|removal| format!("  {}\n", paint(REMOVED, name(&removal.stack.path)))),
        );
        text += "\n";
    }
    let left_out =
        project.ids().filter(|stack| selection.is_affected(*stack) && !selection.has_job(*stack)).count();
    text += &format!("{}\n", headline(project, selection));
    if left_out > 0 {
        text += &format!(
            "{}\n",
            paint(
                FAINT,
                format!("Affected but left out: {}; `tgpipe why STACK` says why", counted(left_out, "stack"))
            )
        );
    }
    let named = selection.passed_over.iter().take(MAX_PASSED_OVER);
    text.extend(named.map(|it| format!("{} {}\n", paint(STACK, name(&it.path)), plain(&passed_over(it)))));
    let rest = selection.passed_over.len().saturating_sub(MAX_PASSED_OVER);
    text.extend((rest > 0).then(|| format!("The same holds for {}\n", counted(rest, "more excluded stack"))));
    text + &spared(project, selection)
}

/// The stacks that selecting by files would have run.
fn spared(project: &Project, selection: &Selection) -> String {
    let touched: Vec<_> = project
        .ids()
        .filter(|stack| selection.is_affected(*stack) || selection.spared.contains_key(stack))
        .collect();
    let is_spared = |stack: &StackId| !selection.is_affected(*stack) && selection.left_out[*stack].is_none();
    let by_value = touched.iter().filter(|stack| is_spared(stack)).count();
    let downstream = match selection.follows_outputs {
        true => reachable(&touched, |stack| project.graph.downstream(stack).map(|edge| edge.from)),
        false => Default::default(),
    };
    let by_outputs =
        downstream.iter().filter(|stack| is_spared(stack) && !selection.spared.contains_key(stack)).count();
    let counts = [
        (by_value, "stack", "given the same values"),
        (by_outputs, "dependent", "using no output that can change"),
    ];
    let counts = counts
        .iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, why)| format!("{} {why}", counted(*count, noun)));
    let counts = counts.reduce(|first, second| format!("{first}, and {second}"));
    counts.map(|counts| format!("{}\n", paint(FAINT, format!("Spared: {counts}")))).unwrap_or_default()
}

fn explanation(
    project: &Project,
    selection: &Selection,
    stack: StackId,
    name: &dyn Fn(&RepoPath) -> String,
) -> String {
    let own = project.path(stack);
    let mut parts = Vec::new();
    match selection.reasons(stack) {
        [] | [Reason::Everything, ..] => {}
        [first, rest @ ..] => {
            parts.push(match first {
                Reason::Changed { file, .. } if file.is_within(own) && file != own => {
                    paint(CHANGED, format!("{} changed", own.route_to(file)))
                }
                Reason::Changed { file, read }
                    if matches!(read.kind, ReadKind::Under(_) | ReadKind::Anything) =>
                {
                    paint(CHANGED, format!("may read {file}"))
                }
                Reason::Changed { file, .. } => paint(CHANGED, format!("{file} changed")),
                Reason::Differs { what, .. } => paint(CHANGED, format!("{what} changed")),
                Reason::JobVariable { name, .. } => paint(CHANGED, format!("job variable {name} changed")),
                other => paint(anstyle::Style::new(), describe(&other.cause(project), name)),
            });
            parts.extend((!rest.is_empty()).then(|| paint(FAINT, format!("+{} more", rest.len()))));
        }
    }
    let lacks = selection.standings.as_ref().and_then(|standings| standings.get(own)?.lacks.as_ref());
    parts.extend(lacks.map(|commit| paint(FAINT, format!("(owed since {})", commit.short()))));
    let waits = selection.waits.iter().filter(|wait| wait.holds_back(stack));
    parts.extend(waits.map(|wait| paint(FAINT, format!("(applied after {})", awaited(project, wait, name)))));
    if selection.second_pass(stack).is_some() {
        let when = if selection.in_first_pass(stack) {
            "(applied again in a second pass)"
        } else {
            "(applied in a second pass)"
        };
        parts.push(paint(FAINT, when));
    }
    parts.join(" ")
}
