//! Works out in memory what `terragrunt stack generate` would write.

mod blocks;
mod generated;
mod members;
mod outermost;
mod own_jobs;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use blocks::MemberName;
pub use generated::Generated;
use members::{Expanded, Member};

use super::{Discovered, Experiment, discover};
use crate::diagnostic::Diagnostic;
use crate::path::RepoPath;
use crate::repo::remote::GitAddress;
use crate::repo::tree::is_mounted;
use crate::stack::reads::Revision;
use crate::stack::reads::VALUES_FILE;

pub const STACK_FILE: &str = "terragrunt.stack.hcl";
pub const GENERATED_DIRECTORY: &str = ".terragrunt-stack";
const MAX_NESTING: usize = 16;
const MAX_GENERATED: usize = 100_000;
const NOT_HERE: &str = "this source is not in the repository, so its dependencies are unknown";

#[derive(Default)]
pub struct Expansion {
    /// The generated units. A stack file that cannot be expanded appears here as one unit with a fault.
    pub units: BTreeMap<RepoPath, Generated>,
    /// Every directory in the tree that has a stack file.
    pub stack_files: Vec<RepoPath>,
    /// The directories that are copied.
    pub templates: BTreeSet<RepoPath>,
    /// The units and stacks of each expanded stack file, by its directory.
    members: BTreeMap<RepoPath, Vec<MemberName>>,
    /// The stack files that another origin copies.
    nested: BTreeSet<RepoPath>,
    unfetched: BTreeSet<GitAddress>,
    unexpanded: BTreeSet<RepoPath>,
}

type Pending = VecDeque<(RepoPath, Generated)>;

impl Expansion {
    /// Expands the stack files in these directories, and registers each copy in `sources`.
    pub fn new(sources: &mut Revision, stack_files: Vec<RepoPath>) -> Self {
        let (mut origins, named) = outermost::find(sources, &stack_files);
        loop {
            let mut expansion = Self::starting_at(sources, &origins);
            // A source that depends on `values` shows only now.
            let count = origins.len();
            origins.retain(|origin| !expansion.nested.contains(origin));
            if !sources.fetch(expansion.unfetched.iter()) && origins.len() == count {
                expansion.templates.extend(named);
                return Self { stack_files, ..expansion };
            }
            sources.copies.clear();
            sources.values_files.clear();
        }
    }

    fn starting_at(sources: &mut Revision, origins: &[RepoPath]) -> Self {
        let start = |origin: &RepoPath| (origin.clone(), Generated::start(sources, origin, origin));
        let (mut expansion, mut pending) = (Self::default(), Pending::from_iter(origins.iter().map(start)));
        while let Some((directory, parent)) = pending.pop_front() {
            match members::read(sources, &directory, &parent) {
                Expanded::Template => {}
                Expanded::Broken(generated) => {
                    expansion.unexpanded.insert(directory.clone());
                    expansion.units.insert(directory, *generated);
                }
                Expanded::Members(members, unfetched) => {
                    expansion.unfetched.extend(unfetched);
                    expansion
                        .members
                        .insert(directory, members.iter().map(|member| member.name.clone()).collect());
                    members.into_iter().for_each(|member| expansion.add(sources, member, &mut pending));
                }
            }
        }
        expansion.follow_job_variables(sources);
        expansion.share_experiments();
        expansion.name_members(sources);
        expansion
    }

    /// Makes all units of an origin need the same experiments, because one command generates them all.
    fn share_experiments(&mut self) {
        let mut needed = BTreeMap::<RepoPath, BTreeSet<Experiment>>::new();
        for unit in self.units.values() {
            needed.entry(unit.origin.clone()).or_default().extend(&unit.experiments);
        }
        self.units.values_mut().for_each(|unit| unit.experiments.clone_from(&needed[&unit.origin]));
    }

    /// Adds the variables `unit` and `stack` to each `autoinclude`. The members of nested stacks are known only
    /// after expansion.
    fn name_members(&mut self, sources: &Revision) {
        let mut named = BTreeMap::new();
        let autoincludes = self.units.values_mut().flat_map(|unit| {
            unit.autoinclude
                .iter_mut()
                .chain(unit.traced.iter_mut().flat_map(|traced| &mut traced.autoinclude))
        });
        for autoinclude in autoincludes {
            let members_of =
                |directory: &RepoPath| self.members.get(directory).map_or(&[][..], Vec::as_slice);
            let names = named.entry(autoinclude.directory.clone()).or_insert_with_key(|directory| {
                blocks::variables(members_of(directory), &members_of, &|path| sources.index.absolute(path))
            });
            autoinclude.variables.splice(0..0, names.clone());
        }
    }

    fn add(&mut self, sources: &mut Revision, member: Member, pending: &mut Pending) {
        let Member { name: MemberName { is_stack, path, .. }, mut generated, may_be_plain, span } = member;
        let is_copy = generated.original.is_some();
        let content = sources.index.get(generated.original_path().unwrap_or(&path));
        let Discovered { configs, stack_files } =
            content.map(|node| discover(&sources.index, node)).unwrap_or_default();
        let top = content.map(|node| node.path.clone()).unwrap_or_default();
        let (has_config, has_stack_file) = (configs.contains(&top), stack_files.contains(&top));
        let is_plain = may_be_plain && content.is_some();
        let is_stack = if is_plain { has_stack_file && (is_stack || !has_config) } else { is_stack };
        let fault = |message: &str, help: &str| Some(Diagnostic::error(message).at(span.clone()).help(help));
        if generated.depth > MAX_NESTING || sources.copies.len() > MAX_GENERATED {
            let message = format!(
                "over the limit: stack files nest more than {MAX_NESTING} deep or make over {MAX_GENERATED} units"
            );
            generated.fault = fault(&message, "look for a stack that contains itself");
            pending.retain(|(_, other)| other.origin != generated.origin);
        } else if !is_plain && !(if is_stack { has_stack_file } else { has_config }) {
            generated.fault = match (is_copy, &sources.fetcher) {
                (true, _) => fault("this source holds no Terragrunt configuration", "correct `source`"),
                (false, None) => fault(
                    NOT_HERE,
                    "set `sources: {fetch: true}` in .tgpipe.yml if it is in git, \
                     or run `terragrunt stack generate` before tgpipe",
                ),
                (false, Some(_)) => fault(NOT_HERE, "run `terragrunt stack generate` before tgpipe"),
            };
        }
        if generated.fault.is_some() {
            self.unexpanded.extend(is_stack.then(|| path.clone()));
            self.units.insert(path, generated);
            return;
        }
        if is_copy {
            let is_template = !is_mounted(&top) && (has_config || has_stack_file || !configs.is_empty());
            self.templates.extend(is_template.then(|| top.clone()));
            self.nested.extend((is_stack && top != generated.origin).then(|| top.clone()));
            sources.copies.insert(path.clone(), top.clone());
            sources.values_files.extend(generated.values_file().map(|file| (path.child(VALUES_FILE), file)));
        }
        // Terragrunt also runs the configurations that are copied along.
        let along = configs.iter().filter_map(|config| config.below(&top));
        for inner in along.filter(|inner| !inner.is_empty() && !inner.contains(GENERATED_DIRECTORY)) {
            self.units.entry(path.child(inner)).or_insert(generated.without_values());
        }
        if is_stack {
            // Depth first, so that a stack that contains itself meets the limit before it multiplies.
            pending.push_front((path, generated));
        } else if has_config {
            self.units.insert(path, generated);
        }
    }

    /// Whether one of [`Self::units`] stands for all the units of a stack file that cannot be expanded.
    pub fn stands_for_stack_file(&self, unit: &RepoPath) -> bool {
        self.unexpanded.contains(unit)
    }

    /// Whether a stack file names a unit or a stack in a git repository that has not been fetched.
    pub fn has_unfetched_members(&self) -> bool {
        !self.unfetched.is_empty()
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
        !self.members.is_empty() && is_output(directory, |holder| self.members.contains_key(holder))
    }
}

fn is_output(directory: &RepoPath, has_stack_file: impl Fn(&str) -> bool) -> bool {
    let mut above = directory.ancestors().filter_map(|above| above.strip_suffix(GENERATED_DIRECTORY));
    above.any(|holder| has_stack_file(holder.trim_end_matches('/')))
}
