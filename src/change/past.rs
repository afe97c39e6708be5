//! What only the base commit can tell: removed stacks, old state addresses and edges that are gone.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Removal, SuspectMove};
use crate::change::{Reason, Seed};
use crate::diagnostic::Result;
use crate::path::RepoPath;
use crate::project::graph::{Graph, StackId};
use crate::project::{self, Links, NotAStack, Project, StackLoader};
use crate::repo::git::{ChangeKind, Commit, FileChange};
use crate::repo::tree::{Kind, is_searched};
use crate::settings::Settings;
use crate::stack::Stack;
use crate::stack::reads::{CONFIG_FILES, Revision};
use crate::stack::terraform::Address;
use crate::stack::terragrunt::{Expansion, STACK_FILE, defines_stacks, discover};

/// Git's pairs of old and new paths. They are costly, and rarely needed.
pub type Renames<'a> = &'a dyn Fn() -> Result<Vec<(RepoPath, RepoPath)>>;

#[derive(Default)]
pub struct History {
    /// The stacks whose old state is to be destroyed.
    pub removals: Vec<Removal>,
    pub suspect_moves: Vec<SuspectMove>,
    /// Stacks that used something that its producer no longer provides.
    pub orphans: Vec<Seed>,
    /// Old states that `forget` or `moved` answers for.
    pub spared_states: Vec<Address>,
}

/// The project at the base: the old version of each stack that changed, and the rest as they are.
pub struct Before<'a> {
    pub now: &'a Project,
    pub settings: &'a Settings,
    pub commit: &'a Commit,
    pub stacks: Vec<Arc<Stack>>,
    pub graph: Graph,
    /// Today's stack for each old one whose state it took over.
    pub heirs: BTreeMap<StackId, StackId>,
}

impl History {
    /// Evaluates only the `touched` stacks in the old tree, and those that may be gone.
    pub fn compare(
        now: &Project,
        settings: &Settings,
        (commit, mut old): (&Commit, Revision),
        changes: &[FileChange],
        touched: &[StackId],
        renames: Renames,
    ) -> Result<Self> {
        let (mut candidates, stack_files) = vanished(now, &old, changes, settings);
        let expansion = Expansion::new(&mut old, stack_files);
        candidates.extend(expansion.units.keys().filter(|unit| now.id(unit).is_none()).cloned());
        candidates.extend(now.expansion.templates.difference(&expansion.templates).cloned());
        candidates.extend(touched.iter().map(|id| now.path(*id).clone()));
        let mut stacks = StackLoader::new(&old, &expansion).only(candidates).stacks;
        stacks.retain(|stack| {
            now.id(&stack.path).is_some() || is_gone(now, &stack.path) || became_template(now, stack)
        });
        if stacks
            .iter()
            .all(|old| now.id(&old.path).is_some_and(|id| provides_the_same(old, &now.stacks[id])))
        {
            return Ok(Self::default());
        }
        let added: Vec<StackId> =
            touched.iter().copied().filter(|id| project::find(&stacks, now.path(*id)).is_none()).collect();
        stacks.extend(
            now.ids().filter(|id| touched.binary_search(id).is_err()).map(|id| now.stacks[id].clone()),
        );
        stacks.sort_by(|a, b| a.path.cmp(&b.path));
        // A `depends_on` entry has to go with the stack that it names, so only the old file has that edge.
        let text = old.index.text(&settings.file());
        let old_settings = text.and_then(|text| Settings::parse(&settings.directory, &text).ok());
        let graph =
            Links::between(&stacks, &now.not_stacks, &expansion, old_settings.as_ref().unwrap_or(settings))
                .graph;
        let mut before = Before { now, settings, commit, stacks, graph, heirs: BTreeMap::new() };
        let (retired, suspect_moves) = before.moves(&added, changes, renames)?;
        Ok(Self {
            removals: before.removals(&retired),
            suspect_moves,
            orphans: before.orphans(),
            spared_states: before.spared_states(),
        })
    }
}

/// The directories that may have lost a configuration, and those that held a stack file.
fn vanished(
    now: &Project,
    old: &Revision,
    changes: &[FileChange],
    settings: &Settings,
) -> (Vec<RepoPath>, Vec<RepoPath>) {
    let (mut configs, mut stack_files) = (Vec::new(), now.expansion.stack_files.clone());
    let is_inside = |path: &RepoPath| path.is_within(&settings.directory);
    // A new stack may have come from elsewhere in the repository, as all do when the project is renamed.
    let may_have_arrived = changes.iter().any(|FileChange { path, kind }| {
        *kind == ChangeKind::Added && is_inside(path) && defines_stacks(path.name())
    });
    let matters = |change: &&FileChange| match change.kind {
        ChangeKind::Added => false,
        ChangeKind::Deleted if may_have_arrived => true,
        _ => is_inside(&change.path) || settings.directory.is_within(&change.path),
    };
    for FileChange { path, kind } in changes.iter().filter(matters) {
        if now.not_stacks.get(&path.directory()) == Some(&NotAStack::Template) {
            configs.push(path.directory());
        }
        if path.name() == STACK_FILE {
            stack_files.push(path.directory());
        } else if CONFIG_FILES.contains(&path.name()) {
            configs.extend((*kind == ChangeKind::Deleted).then(|| path.directory()));
        } else if now.sources.index.get(path).is_none_or(|node| node.kind == Kind::Directory) {
            // A submodule changes as a whole.
            let found =
                old.index.get(path).filter(|node| node.path == *path).map(|node| discover(&old.index, node));
            let found = found.unwrap_or_default();
            configs.extend(found.configs);
            stack_files.extend(found.stack_files);
        }
    }
    configs.retain(is_searched);
    stack_files
        .retain(|directory| is_searched(directory) && old.index.get(&directory.child(STACK_FILE)).is_some());
    crate::project::graph::sort_unique(&mut stack_files);
    (configs, stack_files)
}

/// A stack is gone only if that is certain: its configuration or its `unit` block no longer exists.
fn is_gone(now: &Project, path: &RepoPath) -> bool {
    let mut above = std::iter::successors(Some(path.clone()), RepoPath::parent);
    let under_broken_stack_file =
        above.any(|above| now.expansion.units.get(&above).is_some_and(|unit| unit.fault.is_some()));
    !under_broken_stack_file
        && now.expansion.units_of(path).is_none()
        && (!has_config(now, path) || now.expansion.is_output(path))
}

/// A link that is left in a stack's place is not searched, so it does not count.
pub fn has_config(now: &Project, path: &RepoPath) -> bool {
    now.sources.index.get(path).is_some_and(|directory| directory.path == *path)
        && now.sources.has_config(path)
}

/// Its configuration or its stack file is still there, but gives no stack any more.
pub fn became_template(now: &Project, old: &Stack) -> bool {
    match &old.generated_in {
        Some(origin) => now.expansion.passes_over(origin),
        None => {
            now.not_stacks.get(&old.path) == Some(&NotAStack::Template)
                || now.expansion.templates.contains(&old.path)
        }
    }
}

fn provides_the_same(old: &Stack, new: &Stack) -> bool {
    old.code.state == new.code.state && old.code.parameter_writes == new.code.parameter_writes
}

impl Before<'_> {
    /// The same stack in today's project, wherever it moved.
    pub fn today(&self, old: StackId) -> Option<StackId> {
        self.heirs.get(&old).copied().or_else(|| self.now.id(&self.stacks[old].path))
    }

    fn orphans(&self) -> Vec<Seed> {
        let orphans = self.graph.edges().iter().filter_map(|edge| {
            let (reader, producer) = (self.today(edge.from)?, self.today(edge.to));
            let kept = producer.is_some()
                && (!edge.is_hidden() || self.now.graph.upstream(reader).any(|now| Some(now.to) == producer));
            let reason =
                Reason::LostEdge { producer: self.stacks[edge.to].path.clone(), at: edge.span.clone() };
            (!kept).then(|| Seed::new(reader, vec![reason]))
        });
        orphans.collect()
    }
}
