//! Loads a project: evaluates its stacks, and links them into a graph.

mod actual_handoffs;
#[cfg(test)]
mod fuzz;
pub mod graph;
mod idle_settings;
mod links;
mod load;
mod missing_edges;
mod preparation;
mod producers;
mod shared_states;
mod short_names;
mod warnings;
mod workspace;
mod writers;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

pub use actual_handoffs::{ActualHandoff, known_read_keys};
pub use idle_settings::UnmatchedGlob;
pub use links::{Links, Problem, ProblemKind};
pub use load::{Loaded, NotAStack, StackLoader};
pub use missing_edges::{EdgeFinder, MissingEdge};
pub use preparation::Preparation;
pub use producers::Owner;
pub use shared_states::shared_state_error;
pub use warnings::is_allowed;
pub use workspace::Workspace;

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::path::RepoPath;
use crate::project::graph::{EdgeKind, Graph, StackId, Wait, sort_unique};
use crate::repo::tree::is_mounted;
use crate::stack::Stack;
use crate::stack::reads::{Read, ReadKind, Revision};
use crate::stack::terragrunt::{Expansion, discover, discover_through_links};

/// All stacks under one settings file, and the dependencies between them. It does not change once loaded.
pub struct Project {
    pub sources: Revision,
    pub expansion: Expansion,
    /// Sorted by path.
    pub stacks: Vec<Arc<Stack>>,
    /// Directories whose configuration is there for other stacks to use.
    pub not_stacks: BTreeMap<RepoPath, NotAStack>,
    pub graph: Graph,
    /// The order that `after` asks for.
    pub waits: Vec<Wait>,
    /// For each stack, the errors in its dependencies, such as a cycle or a missing stack.
    pub problems: Vec<Vec<Problem>>,
    /// For each stack, the owner of each state or parameter that it reads.
    pub owners: Vec<Vec<Owner>>,
    /// An error for each line of Terragrunt's filter files that tgpipe cannot follow, unless a comment accepts it.
    pub unfollowed_filters: Vec<Diagnostic>,
    needs_preparation: bool,
}

impl Project {
    pub fn load(mut sources: Revision) -> Result<Self> {
        let settings = &*sources.settings.clone();
        let top = sources.index.get(&settings.directory);
        let top = top.ok_or_else(|| ErrorKind::Io.error(format!("cannot read {}", settings.directory)))?;
        let mut found = discover(&sources.index, top);
        found.extend(discover_through_links(&sources)?);
        let expansion = Expansion::new(&mut sources, found.stack_files);
        let on_disk = found.configs.into_iter().filter(|directory| !expansion.supersedes(directory));
        let directories = on_disk.chain(expansion.units.keys().cloned()).collect();
        let loader = StackLoader::new(&sources, &expansion);
        let Loaded { stacks, not_stacks } = loader.with_upstream(directories, settings);
        let mut unfollowed_filters = loader.filters.unfollowed;
        unfollowed_filters.retain(|error| {
            !error.span.as_ref().is_some_and(|at| is_allowed(&sources.index, at, "unknown-filter"))
        });
        let (Links { graph, mut problems, owners }, (shared_states, needs_preparation)) = rayon::join(
            || Links::between(&stacks, &not_stacks, &expansion, settings),
            || (shared_states::problems(&stacks, &sources.index), Preparation::is_needed(&stacks)),
        );
        shared_states.into_iter().for_each(|(stack, problem)| problems[stack].push(problem));
        let waits = links::waits(&stacks, settings);
        Ok(Self {
            needs_preparation,
            sources,
            expansion,
            stacks,
            not_stacks,
            graph,
            waits,
            problems,
            owners,
            unfollowed_filters,
        })
    }

    /// Evaluates those of the directories that hold a stack which is not part of the project.
    pub fn stacks_outside(&self, project: &RepoPath, mut directories: Vec<RepoPath>) -> Vec<Arc<Stack>> {
        directories.retain(|directory| !directory.is_within(project) && self.id(directory).is_none());
        StackLoader::new(&self.sources, &self.expansion).only(directories).stacks
    }

    /// Whether a stack file has a remote unit or stack that `sources.fetch` would let tgpipe read.
    pub fn needs_fetching(&self) -> bool {
        self.expansion.has_unfetched_members()
    }

    pub fn ids(&self) -> std::ops::Range<StackId> {
        0..self.stacks.len()
    }

    pub fn id(&self, path: &RepoPath) -> Option<StackId> {
        find(&self.stacks, path)
    }

    pub fn path(&self, stack: StackId) -> &RepoPath {
        &self.stacks[stack].path
    }

    /// Each stack's layer when all of them run.
    pub fn layers(&self) -> Vec<usize> {
        self.graph.layers(|_| true, &self.waits)
    }

    /// The repository's files that a stack reads. To evaluate a configuration that is read, Terragrunt also
    /// parses those of that configuration's dependencies.
    pub fn files(&self, stack: StackId) -> Vec<&RepoPath> {
        let borrowed = self.graph.upstream(stack).filter(|edge| edge.kind == EdgeKind::Borrowed);
        let parsed = borrowed
            .flat_map(|edge| self.stacks[edge.to].reads())
            .filter(|read| matches!(read.kind, ReadKind::Config));
        let files = self.stacks[stack].reads().chain(parsed).filter_map(Read::file);
        let mut files = files.filter(|file| !is_mounted(file)).collect();
        sort_unique(&mut files);
        files
    }

    /// The reads of the engine's and Terragrunt's version files in each directory above one of these stacks.
    pub fn version_reads(&self, stacks: impl IntoIterator<Item = StackId>) -> BTreeMap<&str, Arc<[Read]>> {
        let mut reads = BTreeMap::new();
        for stack in stacks {
            for above in self.path(stack).ancestors().skip(1) {
                let Entry::Vacant(entry) = reads.entry(above) else { break };
                entry.insert(self.sources.version_reads(&RepoPath::root().child(above)));
            }
        }
        reads
    }

    /// The deepest directory that is above every stack.
    pub fn shared_parent(&self) -> RepoPath {
        let parents = self.stacks.iter().map(|stack| &stack.path);
        parents
            .fold(None, |shared: Option<RepoPath>, path| match shared {
                Some(shared) if path.below(&shared).is_some_and(|rest| !rest.is_empty()) => Some(shared),
                Some(shared) => Some(shared.shared_with(&path.directory())),
                None => Some(path.directory()),
            })
            .unwrap_or_default()
    }
}

pub fn find(stacks: &[Arc<Stack>], path: &RepoPath) -> Option<StackId> {
    stacks.binary_search_by(|stack| stack.path.cmp(path)).ok()
}
