//! The whole graph as text.

use super::reason::verb;
use super::style::{CHANGED, FAINT, HEADING, STACK, paint};
use crate::change::Link;
use crate::diagnostic::counted;
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::{Edge, StackId, Wait};

/// One edge for each pair of stacks and each way in which they are joined.
pub fn distinct_edges(project: &Project, stack: StackId) -> Vec<&Edge> {
    let mut edges: Vec<_> = project.graph.upstream(stack).collect();
    edges.sort_by_key(|edge| (verb(Link::of(edge)), edge.to));
    edges.dedup_by_key(|edge| (verb(Link::of(edge)), edge.to));
    edges
}

/// "dev/net and 3 more"
pub fn awaited(project: &Project, wait: &Wait, name: &dyn Fn(&RepoPath) -> String) -> String {
    let more =
        if wait.awaited.len() > 1 { format!(" and {} more", wait.awaited.len() - 1) } else { String::new() };
    name(project.path(wait.awaited[0])) + &more
}

pub fn text(project: &Project, is_selected: &dyn Fn(StackId) -> bool) -> String {
    let (shared, layers) = (project.shared_parent(), project.layers());
    let mut ordered: Vec<_> = project.ids().collect();
    ordered.sort_by_key(|stack| layers[*stack]);
    let mut text = if shared.is_root() {
        String::new()
    } else {
        format!("{}\n\n", paint(FAINT, format!("Stacks are under {shared}/")))
    };
    let (mut declared, mut hidden) = (0, 0);
    for layer in ordered.chunk_by(|a, b| layers[*a] == layers[*b]) {
        text += &format!("{}\n", paint(HEADING, format!("Layer {}", layers[layer[0]])));
        for &stack in layer {
            let name = project.path(stack).shortened(&shared);
            text += &if is_selected(stack) {
                format!("{}\n", paint(CHANGED, format!("* {name}")))
            } else {
                format!("  {}\n", paint(STACK, name))
            };
            for edge in distinct_edges(project, stack) {
                *(if edge.is_hidden() { &mut hidden } else { &mut declared }) += 1;
                let line = format!("{} {}", verb(Link::of(edge)), project.path(edge.to).shortened(&shared));
                text += &format!("      {}\n", paint(FAINT, line));
            }
            for wait in project.waits.iter().filter(|wait| wait.holds_back(stack)) {
                let line =
                    format!("is applied after {}", awaited(project, wait, &|path| path.shortened(&shared)));
                text += &format!("      {}\n", paint(FAINT, line));
            }
        }
        text += "\n";
    }
    let selected = project.ids().filter(|stack| is_selected(*stack)).count();
    let selected = if selected > 0 { format!("; * marks the {selected} selected") } else { String::new() };
    let totals = format!(
        "{}, {}, {}",
        counted(ordered.len(), "stack"),
        counted(declared, "declared edge"),
        counted(hidden, "hidden edge")
    );
    text + &format!("{}{selected}\n", paint(HEADING, totals))
}
