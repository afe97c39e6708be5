//! Works out in memory what `terragrunt stack generate` would write.

mod members;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use members::{Autoinclude, Expanded, Member, MemberName};

use super::loader::VALUES_FILE;
use super::{Discovered, Experiment, discover};
use crate::diagnostic::{Diagnostic, Span};
use crate::hcl::eval::{Cause, Effect, Term, Value};
use crate::path::RepoPath;
use crate::stack::reads::{Read, Revision};

pub const STACK_FILE: &str = "terragrunt.stack.hcl";
const GENERATED_DIRECTORY: &str = ".terragrunt-stack";
const MAX_NESTING: usize = 16;
const MAX_GENERATED: usize = 100_000;

/// A directory that a `unit` or a `stack` block generates.
#[derive(Clone, Default)]
pub struct Generated {
    /// The directory of the outermost stack file, where generation starts.
    pub origin: RepoPath,
    pub values: Option<Value>,
    /// The stack files on the way here, and all that they read.
    pub reads: Arc<[Read]>,
    /// Why one of those paths is wholly unknown, and where.
    pub unknown_path: Option<(Arc<Cause>, Span)>,
    /// Why its configuration cannot be known.
    pub fault: Option<Diagnostic>,
    /// Those that generating its origin needs.
    pub experiments: BTreeSet<Experiment>,
    pub(super) autoinclude: Option<Autoinclude>,
    depth: usize,
    /// The same from a traced evaluation of the stack files, if that led to the same copy.
    pub traced: Option<Box<Generated>>,
    /// In that one: what the trace has noted, and whether it diverged.
    pub effects: Arc<[(Effect, Term)]>,
    pub has_diverged: bool,
}

impl Generated {
    fn without_values(&self) -> Self {
        let traced = self.traced.as_ref().map(|traced| Box::new(traced.without_values()));
        Self { values: None, autoinclude: None, traced, ..self.clone() }
    }
}

#[derive(Default)]
pub struct Expansion {
    /// A stack file that cannot be expanded stands here as one unit with a fault.
    pub units: BTreeMap<RepoPath, Generated>,
    /// Every directory in the tree that holds a stack file.
    pub stack_files: Vec<RepoPath>,
    /// The directories that are copied.
    pub templates: BTreeSet<RepoPath>,
    /// By the directory of each stack file that was expanded.
    members: BTreeMap<RepoPath, Vec<MemberName>>,
}

type Pending = VecDeque<(RepoPath, Generated)>;

impl Expansion {
    /// Expands the stack files in these directories, and tells `sources` of each copy.
    pub fn new(sources: &mut Revision, stack_files: Vec<RepoPath>) -> Self {
        let mut pending = outermost(sources, &stack_files);
        let mut expansion = Self { stack_files, ..Self::default() };
        while let Some((directory, parent)) = pending.pop_front() {
            match members::read(sources, &directory, &parent) {
                Expanded::Template => {}
                Expanded::Broken(generated) => _ = expansion.units.insert(directory, *generated),
                Expanded::Members(members) => {
                    expansion
                        .members
                        .insert(directory, members.iter().map(|member| member.name.clone()).collect());
                    members.into_iter().for_each(|member| expansion.add(sources, member, &mut pending));
                }
            }
        }
        // One command generates all the units of an origin.
        let mut needed = BTreeMap::<RepoPath, BTreeSet<Experiment>>::new();
        for unit in expansion.units.values() {
            needed.entry(unit.origin.clone()).or_default().extend(&unit.experiments);
        }
        expansion.units.values_mut().for_each(|unit| unit.experiments.clone_from(&needed[&unit.origin]));
        let mut named = BTreeMap::new();
        let autoincludes = expansion.units.values_mut().flat_map(|unit| {
            unit.autoinclude
                .iter_mut()
                .chain(unit.traced.iter_mut().flat_map(|traced| &mut traced.autoinclude))
        });
        for autoinclude in autoincludes {
            // Only now are the members of nested stacks known, which an `autoinclude` may name.
            let members_of =
                |directory: &RepoPath| expansion.members.get(directory).map_or(&[][..], Vec::as_slice);
            let names = named.entry(autoinclude.directory.clone()).or_insert_with_key(|directory| {
                members::variables(members_of(directory), &members_of, &|path| sources.index.absolute(path))
            });
            autoinclude.variables.splice(0..0, names.clone());
        }
        expansion
    }

    fn add(&mut self, sources: &mut Revision, member: Member, pending: &mut Pending) {
        let Member { name: MemberName { is_stack, path, .. }, original, mut generated, span } = member;
        let content = sources.index.get(original.as_ref().unwrap_or(&path));
        let Discovered { configs, stack_files } =
            content.map(|node| discover(&sources.index, node)).unwrap_or_default();
        let top = content.map(|node| node.path.clone()).unwrap_or_default();
        let fault = |message: &str, help: &str| Some(Diagnostic::error(message).at(span.clone()).help(help));
        if generated.depth > MAX_NESTING || sources.copies.len() > MAX_GENERATED {
            let message = format!(
                "over the limit: stack files nest more than {MAX_NESTING} deep or make over {MAX_GENERATED} units"
            );
            generated.fault = fault(&message, "look for a stack that contains itself");
            pending.retain(|(_, other)| other.origin != generated.origin);
        } else if !if is_stack { &stack_files } else { &configs }.contains(&top) {
            generated.fault = match original {
                Some(_) => fault("this source holds no Terragrunt configuration", "correct `source`"),
                None => fault(
                    "this source is not in the repository, so its dependencies are unknown",
                    "run `terragrunt stack generate` before tgpipe",
                ),
            };
        }
        if generated.fault.is_some() {
            self.units.insert(path, generated);
            return;
        }
        if original.is_some() {
            self.templates.insert(top.clone());
            sources.copies.insert(path.clone(), top.clone());
            sources
                .values_files
                .extend(generated.values.clone().map(|values| (path.child(VALUES_FILE), values)));
            let traced = generated.traced.as_ref().and_then(|traced| traced.values.clone());
            sources.traced_values_files.extend(traced.map(|values| (path.child(VALUES_FILE), values)));
        }
        // Terragrunt also runs the configurations that are copied along.
        let along = configs.iter().filter_map(|config| config.below(&top));
        for inner in along.filter(|inner| !inner.is_empty() && !inner.contains(GENERATED_DIRECTORY)) {
            self.units.entry(path.child(inner)).or_insert(generated.without_values());
        }
        // Depth first, so that a stack that contains itself meets the limit before it multiplies.
        if is_stack { pending.push_front((path, generated)) } else { _ = self.units.insert(path, generated) }
    }

    /// The units of the stack file in a directory, at any depth; `None` if there is no stack file.
    pub fn units_of(&self, directory: &RepoPath) -> Option<Vec<RepoPath>> {
        let expand =
            |member: &MemberName| self.units_of(&member.path).unwrap_or_else(|| vec![member.path.clone()]);
        Some(self.members.get(directory)?.iter().flat_map(expand).collect())
    }

    /// Whether a directory's stack file is there only to be copied.
    pub fn passes_over(&self, directory: &RepoPath) -> bool {
        !self.members.contains_key(directory)
            && !self.units.contains_key(directory)
            && self.stack_files.contains(directory)
    }

    /// Whether a configuration found on disk is a template, or left over from an earlier generation.
    pub fn supersedes(&self, directory: &RepoPath) -> bool {
        self.units.contains_key(directory) || self.is_output(directory) || self.is_template(directory)
    }

    pub fn is_template(&self, directory: &RepoPath) -> bool {
        !self.templates.is_empty() && directory.ancestors().any(|above| self.templates.contains(above))
    }

    /// Whether a directory is where a stack file writes.
    pub fn is_output(&self, directory: &RepoPath) -> bool {
        is_output(directory, |holder| self.members.contains_key(holder))
    }
}

/// The stack files that no other one copies or generates.
fn outermost(sources: &Revision, directories: &[RepoPath]) -> Pending {
    let untraced = |directory: &RepoPath| Generated { origin: directory.clone(), ..Generated::default() };
    let start = |directory| Generated {
        traced: sources.compares.then(|| Box::new(untraced(directory))),
        ..untraced(directory)
    };
    let mut nested = BTreeSet::new();
    for directory in directories {
        if let Expanded::Members(members) = members::read(sources, directory, &untraced(directory)) {
            let places =
                members.into_iter().flat_map(|member| member.original.into_iter().chain([member.name.path]));
            nested.extend(places.filter(|place| place != directory));
        }
    }
    let holders: BTreeSet<_> = directories.iter().map(RepoPath::as_str).collect();
    let is_top = |directory: &&RepoPath| {
        !nested.contains(*directory) && !is_output(directory, |holder| holders.contains(holder))
    };
    directories.iter().filter(is_top).map(|directory| (directory.clone(), start(directory))).collect()
}

fn is_output(directory: &RepoPath, has_stack_file: impl Fn(&str) -> bool) -> bool {
    let mut above = directory.ancestors().filter_map(|above| above.strip_suffix(GENERATED_DIRECTORY));
    above.any(|holder| has_stack_file(holder.trim_end_matches('/')))
}
