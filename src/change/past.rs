//! Step 3: evaluates stacks as they were at a base.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::diff::Diff;
use super::touched::Touched;
use super::{Comparer, Region, submodules};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::path::RepoPath;
use crate::project::graph::sort_unique;
use crate::project::{NotAStack, Project, StackLoader};
use crate::repo::git::{ChangeKind, Commit, FileChange};
use crate::repo::tree::{Kind, is_searched};
use crate::settings::Settings;
use crate::stack::Stack;
use crate::stack::reads::{CONFIG_FILES, Revision, is_inert};
use crate::stack::terragrunt::{
    Discovered, Expansion, STACK_FILE, defines_stacks, discover, discover_through_links,
};

/// The part of the project that a change touches, as it was at the base.
pub struct Past {
    pub commit: Commit,
    /// The old version of each touched stack that had one, and the stacks that are gone. Sorted by path.
    pub stacks: Vec<Arc<Stack>>,
    pub expansion: Expansion,
    /// The settings at the base. `None` if the settings file is unchanged.
    pub settings: Option<Arc<Settings>>,
    /// A warning for each changed submodule that could not be read. In apply mode that is an error instead.
    pub unread_submodules: Vec<Diagnostic>,
}

impl Past {
    pub fn evaluate(comparer: &Comparer, diff: &Diff, touched: &Touched, region: &Region) -> Result<Self> {
        let now = comparer.project;
        let mut old = now.sources.at(comparer.index_at(&diff.base.commit)?);
        old.compares = now.sources.compares;
        old.settings = diff.old_settings.clone().unwrap_or(old.settings);
        let unread_submodules = submodules::unreadable(comparer, &old.index, &diff.listed);
        if let Some(error) = unread_submodules.first().filter(|_| comparer.request.applies()) {
            return Err(error.clone());
        }
        let mut candidates: Vec<_> = touched.keys().map(|id| now.path(*id).clone()).collect();
        let expansion = match region {
            Region::Whole => {
                let Discovered { configs, stack_files } = vanished(comparer, &old, &diff.listed);
                let expansion = expand(&mut old, [&stack_files[..], &now.expansion.stack_files].concat());
                candidates.extend(configs);
                candidates.extend(expansion.units.keys().filter(|unit| now.id(unit).is_none()).cloned());
                candidates.extend(now.expansion.templates.difference(&expansion.templates).cloned());
                expansion
            }
            Region::Part(part) => {
                candidates.extend(part.gone.iter().cloned());
                expand(&mut old, directories_above(&candidates))
            }
        };
        let mut stacks = StackLoader::new(&old, &expansion).only(candidates).stacks;
        stacks.retain(|stack| {
            now.id(&stack.path).is_some()
                || is_gone(comparer, &stack.path)
                || lost_its_code(now, stack)
                || became_template(now, stack)
        });
        if matches!(region, Region::Whole) {
            rayon::spawn(|| drop(old));
        }
        Ok(Self {
            commit: diff.base.commit.clone(),
            stacks,
            expansion,
            settings: diff.old_settings.clone(),
            unread_submodules: unread_submodules
                .into_iter()
                .map(|it| it.with_severity(Severity::Warning))
                .collect(),
        })
    }

    /// The directories that its stacks declared a dependency on.
    pub fn upstream(&self) -> impl Iterator<Item = RepoPath> {
        let targets =
            self.stacks.iter().flat_map(|stack| &stack.dependencies).map(|dependency| &dependency.target);
        targets.flat_map(|target| self.expansion.units_of(target).unwrap_or_else(|| vec![target.clone()]))
    }
}

/// Expands the stack files of those directories that held one.
pub fn expand(old: &mut Revision, mut directories: Vec<RepoPath>) -> Expansion {
    directories
        .retain(|directory| is_searched(directory) && old.index.get(&directory.child(STACK_FILE)).is_some());
    sort_unique(&mut directories);
    Expansion::new(old, directories)
}

/// Where the stack files stand that could generate these directories.
pub fn directories_above(directories: &[RepoPath]) -> Vec<RepoPath> {
    let above: BTreeSet<_> = directories.iter().flat_map(RepoPath::ancestors).collect();
    above.into_iter().filter_map(RepoPath::new).collect()
}

/// The directories that may have lost a configuration, and those whose stack file changed.
pub fn vanished(
    Comparer { project: now, settings, .. }: &Comparer,
    old: &Revision,
    changes: &[FileChange],
) -> Discovered {
    let mut found = Discovered::default();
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
        if now.not_stacks.get(&path.directory()).is_some_and(|kind| *kind != NotAStack::Parent) {
            found.configs.push(path.directory());
        }
        if path.name() == STACK_FILE {
            found.stack_files.push(path.directory());
        } else if CONFIG_FILES.contains(&path.name()) {
            found.configs.extend((*kind == ChangeKind::Deleted).then(|| path.directory()));
        } else if now.sources.index.get(path).is_none_or(|node| node.kind == Kind::Directory) {
            // A submodule changes as a whole.
            let inside =
                old.index.get(path).filter(|node| node.path == *path).map(|node| discover(&old.index, node));
            let inside = inside.unwrap_or_default();
            found.configs.extend(inside.configs);
            found.stack_files.extend(inside.stack_files);
        }
    }
    // A link, or what it leads to, may have gone.
    let may_unlink = |FileChange { path, kind }: &FileChange| {
        *kind != ChangeKind::Added
            && (defines_stacks(path.name())
                || old.index.entry(path).is_some_and(|node| node.kind != Kind::File))
    };
    if changes.iter().any(may_unlink) {
        let mut linked = discover_through_links(old).unwrap_or_default();
        linked.configs.retain(|directory| now.id(directory).is_none());
        found.extend(linked);
    }
    found.configs.retain(|directory| is_searched(directory) && !is_inert(directory));
    found.stack_files.retain(|directory| !is_inert(directory));
    found
}

/// A stack is gone only if that is certain: its configuration or its `unit` block no longer exists.
fn is_gone(Comparer { project: now, absent, .. }: &Comparer, path: &RepoPath) -> bool {
    let is_in_doubt = |above: &str| {
        absent.contains(above) || now.expansion.units.get(above).is_some_and(|unit| unit.fault.is_some())
    };
    !path.ancestors().any(is_in_doubt)
        && now.expansion.units_of(path).is_none()
        && (!has_config(now, path) || now.expansion.is_output(path))
}

/// Whether a stack that had code is now only a file that others read. That removes it.
fn lost_its_code(now: &Project, old: &Stack) -> bool {
    now.not_stacks.get(&old.path) == Some(&NotAStack::Data) && !old.has_no_code() && !old.is_opaque
}

/// Whether a directory has a Terragrunt configuration now. A symbolic link in its place does not count,
/// because links are not searched.
pub fn has_config(now: &Project, path: &RepoPath) -> bool {
    now.sources.index.get(path).is_some_and(|directory| directory.path == *path)
        && now.sources.has_config(path)
}

/// Whether an old stack's configuration or stack file still exists, but is now only a template.
pub fn became_template(now: &Project, old: &Stack) -> bool {
    match &old.generated_in {
        Some(origin) => now.expansion.passes_over(origin),
        None => {
            now.not_stacks.get(&old.path) == Some(&NotAStack::Template)
                || now.expansion.templates.contains(&old.path)
        }
    }
}
