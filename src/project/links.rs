//! Turns what each stack declares and reads into edges.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::NotAStack;
use super::producers::{Owner, Producers};
use crate::diagnostic::{Diagnostic, Span, nearest};
use crate::path::RepoPath;
use crate::project::graph::{Edge, EdgeKind, Graph, Role, StackId, Wait, numbering};
use crate::settings::{self, AfterGroup, Globs, Settings};
use crate::stack::Stack;
use crate::stack::terraform::Handoff;
use crate::stack::terragrunt::Expansion;

/// How many missing dependencies get a suggested name. Each suggestion costs a pass over all stacks.
const MAX_SUGGESTIONS: usize = 100;

/// The result of linking stacks: the graph, each stack's errors, and the owners of what each stack reads.
pub struct Links {
    pub graph: Graph,
    pub problems: Vec<Vec<Problem>>,
    pub owners: Vec<Vec<Owner>>,
}

/// An error in a stack's relation to other stacks.
#[derive(Clone)]
pub struct Problem {
    pub kind: ProblemKind,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, PartialEq, Eq)]
pub enum ProblemKind {
    Cycle,
    Missing(RepoPath),
    UnknownEdge,
    /// Another stack keeps its state at the same address.
    SharedState,
}

struct Linker<'a> {
    stacks: &'a [Arc<Stack>],
    ids: FxHashMap<&'a RepoPath, StackId>,
    not_stacks: &'a BTreeMap<RepoPath, NotAStack>,
    expansion: &'a Expansion,
    settings: &'a Settings,
    edges: Vec<Edge>,
    problems: Vec<Vec<Problem>>,
    suggestions_left: usize,
}

impl Links {
    pub fn between(
        stacks: &[Arc<Stack>],
        not_stacks: &BTreeMap<RepoPath, NotAStack>,
        expansion: &Expansion,
        settings: &Settings,
    ) -> Self {
        Self::link(stacks, not_stacks, expansion, settings, MAX_SUGGESTIONS)
    }

    /// Only the graph, for callers that do not report errors.
    pub fn graph(stacks: &[Arc<Stack>], expansion: &Expansion, settings: &Settings) -> Graph {
        Self::link(stacks, &BTreeMap::new(), expansion, settings, 0).graph
    }

    fn link(
        stacks: &[Arc<Stack>],
        not_stacks: &BTreeMap<RepoPath, NotAStack>,
        expansion: &Expansion,
        settings: &Settings,
        suggestions_left: usize,
    ) -> Self {
        let ids = stacks.iter().enumerate().map(|(id, stack)| (&stack.path, id)).collect();
        let problems = vec![Vec::new(); stacks.len()];
        let mut linker = Linker {
            stacks,
            ids,
            not_stacks,
            expansion,
            settings,
            edges: Vec::new(),
            problems,
            suggestions_left,
        };
        (0..stacks.len()).for_each(|stack| linker.declared(stack));
        linker.listed_in_settings();
        let mut owners = linker.hidden();
        let Linker { mut edges, mut problems, .. } = linker;
        // Edges are accepted in this order. In a cycle, the one that asks for a second pass must be the last.
        if edges.iter().any(|edge| edge.kind == EdgeKind::SecondPass) {
            edges.sort_by_key(|edge| edge.kind == EdgeKind::SecondPass);
        }
        let graph = without_far_fetched_cycles(Graph::new(stacks.len(), edges), stacks, &mut owners);
        for members in &graph.cycles {
            let problem = cycle_problem(&graph, stacks, members);
            members.iter().for_each(|member| problems[*member].push(problem.clone()));
        }
        Self { graph, problems, owners }
    }
}

impl Linker<'_> {
    fn add(&mut self, from: StackId, to: StackId, kind: EdgeKind, span: &Span, read: Option<usize>) {
        self.edges.push(Edge { from, to, kind, role: Role::Orders, span: span.clone(), read });
    }

    fn declared(&mut self, from: StackId) {
        for dependency in &self.stacks[from].dependencies {
            let kind = if dependency.borrowed { EdgeKind::Borrowed } else { EdgeKind::Dependency };
            if let Some(&to) = self.ids.get(&dependency.target) {
                self.add(from, to, kind, &dependency.block, None);
            } else if let Some(units) = self.expansion.units_of(&dependency.target) {
                let units: Vec<_> = units.iter().filter_map(|unit| self.ids.get(unit).copied()).collect();
                units
                    .into_iter()
                    .filter(|to| *to != from)
                    .for_each(|to| self.add(from, to, kind, &dependency.block, None));
            } else {
                self.missing(from, &dependency.target, &dependency.shown, &dependency.block);
            }
        }
    }

    fn missing(&mut self, from: StackId, target: &RepoPath, shown: &RepoPath, at: &Span) {
        let may_suggest = self.suggestions_left > 0;
        self.suggestions_left = self.suggestions_left.saturating_sub(1);
        let paths =
            self.stacks.iter().map(|stack| &stack.path).filter(|path| **path != self.stacks[from].path);
        let help = match self.not_stacks.get(target) {
            Some(NotAStack::Parent) => {
                "other stacks include its configuration and it has no code; depend on one of them".into()
            }
            Some(NotAStack::Data) => {
                "it has no code, and other stacks only read it; remove the dependency".into()
            }
            Some(NotAStack::Template) => {
                "it needs `values`; depend on the unit that a stack file makes of it".into()
            }
            None => match may_suggest.then(|| likely_meant(target, paths)).flatten() {
                Some(meant) => format!("did you mean {meant}? Otherwise remove the dependency"),
                None => "correct the path, or remove the dependency".to_owned(),
            },
        };
        let diagnostic =
            Diagnostic::error(format!("the dependency {shown} is not a stack")).at(at.clone()).help(help);
        self.problems[from].push(Problem { kind: ProblemKind::Missing(shown.clone()), diagnostic });
    }

    /// Adds the edges of the `depends_on` setting. Setting it also accepts dependencies whose path is unknown.
    fn listed_in_settings(&mut self) {
        let (settings, stacks) = (self.settings, self.stacks);
        let paths = Vec::from_iter(stacks.iter().map(|stack| &stack.path));
        let readers = settings.paths_by_entry(&paths, |rule| rule.depends_on.is_some());
        let items = readers.keys().flat_map(|&entry| {
            settings.stacks[entry].dependencies().enumerate().map(move |(nth, item)| (entry, nth, item))
        });
        // A stack's own path is never a glob, whatever characters it has.
        let path_of = |written: &str| settings.directory.join(written).unwrap_or_default();
        let written = items.clone().map(|(.., item)| &item.path);
        let globs = BTreeSet::from_iter(written.filter(|path| !self.ids.contains_key(&path_of(path))));
        let compiled = Vec::from_iter(globs.iter().map(|glob| Globs::new([*glob]).unwrap_or_default()));
        let matched = settings.matching(&Vec::from_iter(&compiled), &paths, Settings::covers);
        let matched = BTreeMap::from_iter(globs.into_iter().zip(matched));
        for (entry, nth, item) in items {
            let (path, span) =
                (path_of(&item.path), settings.place(&[&"stacks", &entry, &"depends_on", &nth]));
            let named = self.ids.get(&path).copied();
            let targets = matched.get(&item.path).map_or(named.as_slice(), |matched| matched);
            let kind = if item.second_pass { EdgeKind::SecondPass } else { EdgeKind::Dependency };
            for &from in &readers[&entry] {
                if targets.is_empty() {
                    self.missing(from, &path, &path, &span);
                }
                // An entry for `prod/**` may name a stack in `prod`.
                let others = targets.iter().filter(|to| **to != from);
                others.for_each(|to| self.add(from, *to, kind, &span, None));
            }
        }
        let mut is_vouched = vec![false; stacks.len()];
        readers.values().flatten().for_each(|from| is_vouched[*from] = true);
        for (from, stack) in stacks.iter().enumerate().filter(|(from, _)| !is_vouched[*from]) {
            self.problems[from].extend(stack.unknown_edges.iter().map(|edge| {
                Problem {
                    kind: ProblemKind::UnknownEdge,
                    diagnostic: Diagnostic::error(format!(
                        "this dependency is unknown: its path {}",
                        edge.why
                    ))
                    .at(edge.span.clone())
                    .help(format!(
                        "say what it depends on: {}",
                        settings.stack_entry(&stack.path, "depends_on: [PATH]")
                    )),
                }
            }));
        }
    }

    fn hidden(&mut self) -> Vec<Vec<Owner>> {
        let stacks = self.stacks;
        if stacks.iter().all(|stack| stack.code.hidden_reads.is_empty()) {
            return stacks.iter().map(|_| Vec::new()).collect();
        }
        let (producers, first) = (Producers::new(stacks), self.edges.len());
        let owners = stacks.iter().enumerate().map(|(from, stack)| {
            let reads = stack.code.hidden_reads.iter().enumerate().map(|(index, read)| {
                let owner = producers.owner(from, &read.of, &read.place);
                let kind =
                    if matches!(read.of, Handoff::State(_)) { EdgeKind::State } else { EdgeKind::Parameter };
                owner
                    .stacks()
                    .iter()
                    .filter(|to| **to != from)
                    .for_each(|to| self.add(from, *to, kind, &read.span, Some(index)));
                owner
            });
            reads.collect()
        });
        let owners = owners.collect();
        // Of two reads that form a cycle, the one that is added later gets the second pass. That should be
        // the one that goes against the directory numbers.
        let pattern = self.settings.lint.number_pattern.as_ref().map(|pattern| &pattern.0);
        self.edges[first..].sort_by_cached_key(|edge| {
            let follows = numbering::compare(&stacks[edge.from].path, &stacks[edge.to].path, pattern)
                == Some(Ordering::Greater);
            (!follows, edge.from, edge.to)
        });
        owners
    }
}

/// Two accounts often use the same keys. A read that fits only by its key, goes through another role and
/// would also close a cycle is more likely of the other account's state, so it is reported and not linked.
fn without_far_fetched_cycles(graph: Graph, stacks: &[Arc<Stack>], owners: &mut [Vec<Owner>]) -> Graph {
    let far_fetched = |edge: &Edge| {
        let read = edge.read.filter(|_| edge.role == Role::ClosesCycle)?;
        let Handoff::State(Some(address)) = &stacks[edge.from].code.hidden_reads[read].of else {
            return None;
        };
        address.seems_foreign_to(stacks[edge.to].code.state.as_ref()?).then_some((edge.from, read))
    };
    let mut dropped: FxHashSet<_> = graph.edges().iter().filter_map(far_fetched).collect();
    dropped.retain(|(reader, read)| owners[*reader][*read].stacks().len() == 1);
    if dropped.is_empty() {
        return graph;
    }
    dropped.iter().for_each(|(reader, read)| owners[*reader][*read] = Owner::Unknown);
    let kept = graph
        .edges()
        .iter()
        .filter(|edge| edge.read.is_none_or(|read| !dropped.contains(&(edge.from, read))));
    Graph::new(stacks.len(), kept.cloned().collect())
}

/// A stack whose path is nearly the same, or failing that the closest one of the same name.
fn likely_meant<'a>(target: &RepoPath, paths: impl Iterator<Item = &'a RepoPath> + Clone) -> Option<String> {
    let directory = target.directory();
    let siblings =
        paths.clone().filter(|path| path.below(&directory).is_some_and(|name| !name.contains('/')));
    let sibling = nearest(target.name(), siblings.map(RepoPath::name)).map(|name| directory.child(name));
    let namesakes = paths.filter(|path| path.name() == target.name());
    let namesake =
        || namesakes.min_by_key(|path| strsim::levenshtein(path.as_str(), target.as_str())).cloned();
    sibling.or_else(namesake).map(|path| path.to_string())
}

fn cycle_problem(graph: &Graph, stacks: &[Arc<Stack>], members: &[StackId]) -> Problem {
    let first = members[0];
    let route = graph.route(first, first, |edge| edge.role == Role::InCycle).unwrap_or_default();
    let edge =
        graph.upstream(first).find(|edge| edge.role == Role::InCycle && route.get(1) == Some(&edge.to));
    let mut help =
        "remove one of these dependencies, or move what both sides need into a stack of its own".to_owned();
    let mut edges = members.iter().flat_map(|member| graph.upstream(*member));
    if edges.any(|edge| edge.role == Role::InCycle && edge.span.file.name() == settings::FILE_NAME) {
        help += "; to apply a stack a second time instead, write its `depends_on` item as `{path: PATH, second_pass: true}`";
    }
    let diagnostic = Diagnostic::error(format!("dependency cycle: {}", route_in_words(stacks, &route)))
        .at(edge.map(|edge| edge.span.clone()))
        .help(help);
    Problem { kind: ProblemKind::Cycle, diagnostic }
}

/// The order that the `after` setting asks for. A stack that matches on both sides is only waited for.
pub fn waits(stacks: &[Arc<Stack>], settings: &Settings) -> Vec<Wait> {
    let groups = settings.after_groups(&Vec::from_iter(stacks.iter().map(|stack| &stack.path)));
    let wait = |AfterGroup { entry, waiting, awaited }| Wait {
        waiting,
        awaited: awaited.to_vec(),
        span: settings.place(&[&"stacks", &entry, &"after"]),
    };
    groups.into_iter().map(wait).collect()
}

pub(super) fn route_in_words(stacks: &[Arc<Stack>], route: &[StackId]) -> String {
    const SHOWN: usize = 20;
    let mut names: Vec<_> = route.iter().map(|stack| stacks[*stack].path.to_string()).collect();
    if names.len() > SHOWN {
        names.splice(SHOWN - 1..names.len() - 1, [format!("({} more)", names.len() - SHOWN)]);
    }
    names.join(" -> ")
}
