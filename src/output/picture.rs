//! The graph as a drawing, before it is written in any language. Arrows point in the order of a run.

use std::collections::{BTreeMap, BTreeSet};

use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::{Edge, Role, StackId};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Grouping {
    Layer,
    /// The first directory below the one that all stacks share
    Account,
}

pub struct Picture<'a> {
    pub grouping: Grouping,
    pub groups: Vec<Group<'a>>,
    pub arrows: Vec<Arrow<'a>>,
}

pub struct Group<'a> {
    /// `None` for the stacks that are in no account.
    pub title: Option<String>,
    pub nodes: Vec<StackBox<'a>>,
}

pub struct StackBox<'a> {
    pub id: StackId,
    pub path: &'a RepoPath,
    /// The directories above it that its group does not name.
    pub above: String,
    pub name: String,
    pub is_selected: bool,
}

pub struct Arrow<'a> {
    pub upstream: (StackId, &'a RepoPath),
    pub dependent: (StackId, &'a RepoPath),
    pub line: Line,
    /// Both of its ends are selected.
    pub is_selected: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Line {
    Declared,
    Hidden,
    After,
    ClosesCycle,
    InCycle,
}

pub struct Paint {
    pub fill: &'static str,
    pub border: &'static str,
}

pub const STACK: Paint = Paint { fill: "#ffffff", border: "#94a3b8" };
pub const SELECTED: Paint = Paint { fill: "#fde68a", border: "#b45309" };
pub const GROUP: Paint = Paint { fill: "#f1f5f9", border: "#e2e8f0" };
pub const TEXT: &str = "#0f172a";
pub const FAINT_TEXT: &str = "#64748b";

impl<'a> Picture<'a> {
    pub fn new(project: &'a Project, grouping: Grouping, is_selected: &dyn Fn(StackId) -> bool) -> Self {
        let (shared, layers) = (project.shared_parent(), project.layers());
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for id in project.ids() {
            let short = printable(&project.path(id).shortened(&shared));
            let (place, rest) = match (grouping, short.split_once('/')) {
                (Grouping::Layer, _) => ((layers[id], Some(format!("Layer {}", layers[id]))), &*short),
                (Grouping::Account, Some((account, rest))) => ((0, Some(account.to_owned())), rest),
                (Grouping::Account, None) => ((0, None), &*short),
            };
            let (above, name) = rest.rsplit_once('/').unwrap_or(("", rest));
            let (above, name) = (above.to_owned(), name.to_owned());
            let node = StackBox { id, path: project.path(id), above, name, is_selected: is_selected(id) };
            groups.entry(place).or_default().push(node);
        }
        // Order passes through the groups' own edges, so only their ends are joined.
        let waits = project.waits.iter().flat_map(|wait| {
            let last = wait.awaited.iter().filter(|stack| {
                project
                    .graph
                    .downstream(**stack)
                    .all(|edge| wait.awaited.binary_search(&edge.from).is_err() || edge.role != Role::Orders)
            });
            let first = wait.waiting.iter().filter(|stack| {
                project
                    .graph
                    .upstream(**stack)
                    .all(|edge| !wait.holds_back(edge.to) || edge.role != Role::Orders)
            });
            let (last, first): (Vec<_>, Vec<_>) = (last.copied().collect(), first.copied().collect());
            // An arrow for each pair would hide the picture, so each end gets one.
            let ends = if last.is_empty() || first.is_empty() { 0 } else { last.len().max(first.len()) };
            (0..ends).map(move |index| (last[index % last.len()], first[index % first.len()], Line::After))
        });
        let distinct: BTreeSet<_> = project
            .graph
            .edges()
            .iter()
            .map(|edge| (edge.to, edge.from, Line::of(edge)))
            .chain(waits)
            .collect();
        let arrows = distinct.into_iter().map(|(upstream, dependent, line)| Arrow {
            upstream: (upstream, project.path(upstream)),
            dependent: (dependent, project.path(dependent)),
            line,
            is_selected: is_selected(upstream) && is_selected(dependent),
        });
        let groups = groups.into_iter().map(|((_, title), nodes)| Group { title, nodes });
        Self { grouping, groups: groups.collect(), arrows: arrows.collect() }
    }

    /// The kinds of line that are drawn, for the legend.
    pub fn lines(&self) -> BTreeSet<Line> {
        self.arrows.iter().map(|arrow| arrow.line).collect()
    }

    pub fn selected(&self) -> impl Iterator<Item = &StackBox<'a>> {
        self.groups.iter().flat_map(|group| &group.nodes).filter(|node| node.is_selected)
    }
}

impl Line {
    fn of(edge: &Edge) -> Self {
        match edge.role {
            Role::ClosesCycle => Self::ClosesCycle,
            _ if edge.is_hidden() => Self::Hidden,
            Role::InCycle => Self::InCycle,
            Role::Orders => Self::Declared,
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Declared => "declared dependency",
            Self::Hidden => "state or parameter read",
            Self::After => "applied after, by the settings",
            Self::ClosesCycle => "read that closes a cycle",
            Self::InCycle => "dependency cycle",
        }
    }

    pub fn colour(self) -> &'static str {
        match self {
            Self::Declared => "#94a3b8",
            Self::Hidden => "#2563eb",
            Self::After => "#059669",
            Self::ClosesCycle | Self::InCycle => "#dc2626",
        }
    }

    /// A stretch of the line, in characters.
    pub fn sample(self) -> &'static str {
        match self {
            Self::Declared | Self::InCycle => "───",
            Self::Hidden | Self::After => "– – –",
            Self::ClosesCycle => "• • •",
        }
    }
}

impl Arrow<'_> {
    pub fn colour(&self) -> &'static str {
        if self.is_selected && self.line == Line::Declared { SELECTED.border } else { self.line.colour() }
    }

    pub fn width(&self) -> u8 {
        if self.is_selected || self.line >= Line::ClosesCycle { 2 } else { 1 }
    }
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{FFFD}")
}
