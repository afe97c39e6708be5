//! Evaluates configurations in parallel, and tells the stacks among them from the rest.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::Diagnostic;
use crate::hcl::eval::Budget;
use crate::path::RepoPath;
use crate::project::graph::sort_unique;
use crate::settings::Settings;
use crate::stack::Stack;
use crate::stack::reads::{CONFIG_FILES, ReadKind, Revision};
use crate::stack::terraform::CodeCache;
use crate::stack::terragrunt::{Exclusion, Expansion, FilterFiles};

/// The work limit for a stack's first evaluation, which is enough for nearly every stack. The others are
/// evaluated again with the full limit. So a runaway loop in a shared file reaches the full limit only a few
/// times, and not once for each stack.
const FIRST_TRY: usize = Budget::FULL / 256;
const RETRIED_TOGETHER: usize = 4;
/// With longer tasks, one thread is left working alone at the end.
const STACKS_PER_TASK: usize = 32;

/// Why a directory with a Terragrunt configuration is not a stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NotAStack {
    /// Other stacks include it.
    Parent,
    /// It has no code, and other stacks only read it with `read_terragrunt_config`.
    Data,
    /// It needs `values` that only a stack file supplies.
    Template,
}

pub struct Loaded {
    pub stacks: Vec<Arc<Stack>>,
    pub not_stacks: BTreeMap<RepoPath, NotAStack>,
}

pub struct StackLoader<'a> {
    sources: &'a Revision,
    expansion: &'a Expansion,
    cache: CodeCache,
    pub(super) filters: FilterFiles,
}

impl<'a> StackLoader<'a> {
    pub fn new(sources: &'a Revision, expansion: &'a Expansion) -> Self {
        let filters = FilterFiles::read(&sources.index, &sources.settings.directory);
        Self { sources, expansion, cache: CodeCache::default(), filters }
    }

    /// Loads those of the directories that have a configuration.
    pub fn only(&self, mut directories: Vec<RepoPath>) -> Loaded {
        directories
            .retain(|directory| self.expansion.units.contains_key(directory) || self.holds_config(directory));
        self.classify(self.evaluate(directories))
    }

    /// Loads the directories, and also the stacks outside the project that they depend on, because changes pass
    /// through those too.
    pub fn with_upstream(&self, directories: Vec<RepoPath>, settings: &Settings) -> Loaded {
        let (mut stacks, mut seen, mut checked) = (self.evaluate(directories), FxHashSet::default(), 0);
        while checked < stacks.len() {
            let targets =
                stacks[checked..].iter().flat_map(|stack| &stack.dependencies).map(|edge| &edge.target);
            let outside = targets
                .filter(|target| !target.is_within(&settings.directory) && seen.insert((*target).clone()));
            let outside = outside.filter(|target| self.holds_config(target)).cloned().collect();
            checked = stacks.len();
            stacks.extend(self.evaluate(outside));
        }
        self.classify(stacks)
    }

    fn holds_config(&self, directory: &RepoPath) -> bool {
        !self.expansion.supersedes(directory) && self.sources.has_config(directory)
    }

    /// Evaluates the directories. A stack that needs a remote source is evaluated again once that is fetched,
    /// and may then need further sources.
    fn evaluate(&self, mut directories: Vec<RepoPath>) -> Vec<Arc<Stack>> {
        sort_unique(&mut directories);
        let mut stacks = self.evaluate_once(&directories);
        while self.sources.fetch(stacks.iter().flat_map(|stack| &stack.unfetched)) {
            let lacking = stacks.extract_if(.., |stack| !stack.unfetched.is_empty());
            let again = Vec::from_iter(lacking.map(|stack| stack.path.clone()));
            stacks.extend(self.evaluate_once(&again));
        }
        stacks
    }

    fn evaluate_once(&self, directories: &[RepoPath]) -> Vec<Arc<Stack>> {
        let load = |path: &RepoPath, work| {
            let mut stack =
                Stack::load(self.sources, &self.cache, path, self.expansion.units.get(path), work);
            // A stack file that cannot be expanded is represented by one placeholder stack, and a filter for
            // units does not apply to that.
            let is_unit = !self.expansion.stands_for_stack_file(path);
            if let Some(line) = self.filters.leave_out(path).filter(|_| is_unit) {
                stack.exclusion = Some(Box::new(Exclusion::from_everything(line)));
            }
            Arc::new(stack)
        };
        let mut stacks: Vec<_> =
            directories.par_iter().with_max_len(STACKS_PER_TASK).map(|path| load(path, FIRST_TRY)).collect();
        let mut heavy = BTreeMap::<_, Vec<_>>::new();
        for stack in &mut stacks {
            if let Some(place) = stack.ran_out_at.clone() {
                heavy.entry(place.file).or_default().push(stack);
            }
        }
        for alike in heavy.values_mut() {
            let mut size = RETRIED_TOGETHER;
            let mut rest = alike.as_mut_slice();
            while !rest.is_empty() {
                let batch;
                (batch, rest) = rest.split_at_mut(size.min(rest.len()));
                batch.par_iter_mut().for_each(|stack| **stack = load(&stack.path, Budget::FULL));
                if batch.iter().all(|stack| stack.ran_out_at.is_some()) {
                    rest.iter_mut()
                        .filter_map(|stack| Arc::get_mut(stack))
                        .for_each(|stack| stack.diagnostics.clone_from(&batch[0].diagnostics));
                    break;
                }
                size *= 2;
            }
        }
        stacks
    }

    /// The configurations with no code that another stack reads, and that no stack depends on.
    fn read_only_as_data(&self, stacks: &[Arc<Stack>]) -> FxHashSet<RepoPath> {
        let is_bare = |stack: &&Arc<Stack>| {
            stack.generated_in.is_none() && stack.has_no_code() && !stack.has_code_beside(self.sources)
        };
        let mut bare: FxHashMap<_, _> =
            stacks.iter().filter(is_bare).map(|stack| (&stack.path, &stack.config)).collect();
        let stacks = stacks.iter().take(if bare.is_empty() { 0 } else { stacks.len() });
        stacks
            .clone()
            .flat_map(|stack| &stack.dependencies)
            .for_each(|dependency| _ = bare.remove(&dependency.target));
        let bare = FxHashSet::from_iter(bare.into_values());
        let read = stacks.flat_map(|stack| {
            stack.reads().filter(|read| matches!(read.kind, ReadKind::Config) && read.path != stack.config)
        });
        read.filter(|read| bare.contains(&read.path)).map(|read| read.path.clone()).collect()
    }

    fn classify(&self, mut stacks: Vec<Arc<Stack>>) -> Loaded {
        stacks.sort_by(|a, b| a.path.cmp(&b.path));
        // Each included configuration, and whether a stack below it includes it.
        let mut included = FxHashMap::<RepoPath, bool>::default();
        for stack in &stacks {
            for file in stack
                .included
                .iter()
                .filter(|file| CONFIG_FILES.contains(&file.name()) && **file != stack.config)
            {
                *included.entry(file.clone()).or_default() |= stack.path.is_within(&file.directory());
            }
        }
        let (data, mut not_stacks) = (self.read_only_as_data(&stacks), BTreeMap::new());
        stacks.retain_mut(|stack| {
            let is_parent = |from_below: &bool| {
                (*from_below || stack.sources.is_empty()) && !stack.has_code_beside(self.sources)
            };
            let other = match included.get(&stack.config) {
                Some(from_below) if stack.generated_in.is_none() && is_parent(from_below) => {
                    NotAStack::Parent
                }
                _ if stack.is_template => NotAStack::Template,
                _ if data.contains(&stack.config) => NotAStack::Data,
                Some(true) => {
                    let message = format!(
                        "{} counts as a stack although others include it, because code stands beside it",
                        stack.path
                    );
                    let warning = Diagnostic::warning(message)
                        .at(stack.span())
                        .help("if it is only a parent, list it under `exclude` in .tgpipe.yml");
                    Arc::get_mut(stack).into_iter().for_each(|stack| stack.diagnostics.push(warning.clone()));
                    return true;
                }
                _ => return true,
            };
            not_stacks.insert(stack.path.clone(), other);
            false
        });
        Loaded { stacks, not_stacks }
    }
}
