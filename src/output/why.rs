//! The chain from a changed file to one stack, or why there is none.

use super::graph::awaited;
use super::reason::describe;
use super::style::{CHANGED, FAINT, HEADING, STACK, paint};
use crate::change::{Reason, Selection, Spared};
use crate::diagnostic::{Span, counted};
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::{StackId, reachable};
use crate::stack::given::Given;

const OTHER_REASONS_SHOWN: usize = 10;

pub fn render(project: &Project, selection: &Selection, stack: StackId) -> String {
    let name = paint(HEADING, project.path(stack));
    let shared = &project.shared_parent();
    let Some((first, others)) = selection.reasons(stack).split_first() else {
        return not_selected(project, selection, stack, &name);
    };
    let mut text = match &selection.left_out[stack] {
        Some(why) => format!("{name} is affected, but gets no job: {why}.\n"),
        None => {
            format!("{name} is selected, in layer {}, {}.\n", selection.layers[stack], selection.description)
        }
    };
    let waits = selection.waits.iter().filter(|wait| wait.holds_back(stack)).map(|wait| {
        let awaited = paint(anstyle::Style::new(), awaited(project, wait, &|path| path.shortened(shared)));
        format!("`after` at {} holds its apply back for {awaited}. That selects nothing.\n", wait.span)
    });
    text.extend(waits);
    if matches!(first, Reason::Everything) {
        return text;
    }
    let upstream = |(_, reason): &(StackId, &Reason)| match reason {
        Reason::Upstream(edge) => Some((edge.to, selection.reasons(edge.to).first()?)),
        _ => None,
    };
    let mut chain: Vec<_> =
        std::iter::successors(Some((stack, first)), upstream).take(project.stacks.len()).collect();
    chain.reverse();
    text += "\n";

    if let Some((
        _,
        Reason::Changed { file, .. }
        | Reason::Setting { file, .. }
        | Reason::Differs { file, .. }
        | Reason::JobVariable { file, .. },
    )) = chain.first()
    {
        text += &format!("  {}\n", paint(CHANGED, format!("{file} changed")));
    }
    text.extend(chain.into_iter().map(|(stack, reason)| step(project, shared, stack, reason, "  -> ")));
    if !others.is_empty() {
        text += &format!("\n{}\n", paint(HEADING, "Also"));
        text.extend(
            others
                .iter()
                .take(OTHER_REASONS_SHOWN)
                .map(|reason| step(project, shared, stack, reason, "   - ")),
        );
        text.extend(
            (others.len() > OTHER_REASONS_SHOWN)
                .then(|| format!("     and {} more\n", others.len() - OTHER_REASONS_SHOWN)),
        );
    }
    if selection.second_pass(stack).is_some() {
        text += "\nA read closes a cycle, so apply mode runs this stack in a second pass, after that read's producer.\n";
    }
    text
}

fn step(project: &Project, shared: &RepoPath, stack: StackId, reason: &Reason, bullet: &str) -> String {
    let show = |path: &RepoPath| paint(anstyle::Style::new(), path.shortened(shared));
    let place = place_of(reason).map(|at| format!("     {}\n", paint(FAINT, format!("at {at}"))));
    let name = paint(STACK, project.path(stack).shortened(shared));
    format!("{bullet}{name} {}\n{}", describe(&reason.cause(project), &show), place.unwrap_or_default())
}

pub(super) fn place_of(reason: &Reason) -> Option<&Span> {
    match reason {
        Reason::Changed { read, .. } => Some(&read.at),
        Reason::Upstream(edge) => Some(&edge.span),
        Reason::LostEdge { at, .. } => Some(at),
        _ => None,
    }
}

fn not_selected(project: &Project, selection: &Selection, stack: StackId, name: &str) -> String {
    let upstream = reachable(&[stack], |next| project.graph.upstream(next).map(|edge| edge.to));
    let upstream: Vec<_> =
        project.ids().filter(|other| upstream.contains(other) && *other != stack).collect();
    let about_upstream = match upstream.iter().find(|other| selection.is_affected(**other)) {
        _ if upstream.is_empty() => "It has no upstream stack.".to_owned(),
        None => format!("Nor is any stack upstream of it affected ({}).", counted(upstream.len(), "stack")),
        Some(other) if selection.follows_outputs => {
            format!(
                "{} is affected, but no output that leads to this stack can change.",
                project.path(*other)
            )
        }
        Some(other)
            if selection.in_first_pass(*other)
                && project.ids().all(|stack| selection.second_pass(stack).is_none()) =>
        {
            format!("{} is affected, but `dependents` does not carry that this far.", project.path(*other))
        }
        Some(other) => format!(
            "{} is affected, but nothing carries that on to this stack's inputs.",
            project.path(*other)
        ),
    };
    let left_out =
        selection.left_out[stack].as_ref().map(|why| format!("It would get no job anyway: {why}.\n"));
    let about_files = match selection.spared.get(&stack).zip(project.stacks[stack].given.as_deref()) {
        Some((spared, given)) => what_was_compared(spared, given),
        None => "Nothing that it reads changed, ignored files aside. ".to_owned(),
    };
    format!(
        "{name} is not selected, {}.\n{about_files}{about_upstream}\n{}",
        selection.description,
        left_out.unwrap_or_default()
    )
}

fn what_was_compared(spared: &Spared, given: &Given) -> String {
    let files: String = spared
        .files
        .iter()
        .map(|file| format!("  {}\n", paint(CHANGED, format!("{file} changed"))))
        .collect();
    let ((inputs, settings), code) = (given.size(), given.modules.files().count());
    format!(
        "\n{files}\nIt is given what it was given before: {} that it can use, {} and {} of code.\n",
        counted(inputs, "input"),
        counted(settings, "other setting"),
        counted(code, "file")
    )
}
