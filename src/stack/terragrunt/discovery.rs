//! Finds the directories that have a configuration or a stack file.

use rayon::prelude::*;

use super::STACK_FILE;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::hcl::eval::Budget;
use crate::path::RepoPath;
use crate::repo::tree::{Index, Kind, Node};
use crate::stack::reads::{CONFIG_FILES, Recorder, Revision, SCAFFOLD_DIRECTORY};

/// The limit on directories that are reached through links. Links to links can multiply the routes to a directory.
const MAX_LINKED_DIRECTORIES: usize = 50_000;

#[derive(Default)]
pub struct Discovered {
    /// The directories with a configuration. Those that cannot be listed are included, so that loading them reports
    /// the error.
    pub configs: Vec<RepoPath>,
    pub stack_files: Vec<RepoPath>,
}

/// Whether a file of this name defines one or more stacks.
pub fn defines_stacks(name: &str) -> bool {
    CONFIG_FILES.contains(&name) || name == STACK_FILE
}

/// Searches a directory and those below it. Like Terragrunt, it follows no linked directory.
pub fn discover(index: &Index, directory: &Node) -> Discovered {
    let Ok(children) = index.children(directory) else {
        return Discovered { configs: vec![directory.path.clone()], stack_files: Vec::new() };
    };
    let mut here = Discovered::among(children, &directory.path);
    let subdirectories: Vec<_> = children.iter().filter(|child| may_hold_stacks(child)).collect();
    let found: Vec<_> = subdirectories.into_par_iter().map(|child| discover(index, child)).collect();
    found.into_iter().for_each(|below| here.extend(below));
    here
}

/// What the `symlinks` experiment adds to [`discover`] in the project: each linked directory, under the link's path.
pub fn discover_through_links(sources: &Revision) -> Result<Discovered> {
    let (index, project, mut found) = (&sources.index, &sources.settings.directory, Discovered::default());
    let top = index
        .get(project)
        .filter(|_| Recorder::new(sources, project, Budget::FULL).has_experiment("symlinks"));
    // A directory, the path that leads to it, and the links on that path.
    let mut pending = Vec::from_iter(top.map(|top| (top, project.clone(), Vec::<&RepoPath>::new())));
    let mut linked = 0;
    while let Some((directory, path, links)) = pending.pop() {
        let children = index.children(directory).unwrap_or_default();
        if let Some(link) = links.first() {
            found.extend(Discovered::among(children, &path));
            linked += 1;
            if linked > MAX_LINKED_DIRECTORIES {
                let message =
                    format!("over the limit: links lead to more than {MAX_LINKED_DIRECTORIES} directories");
                return Err(Diagnostic::error(message)
                    .at(Span::start_of(link))
                    .help("remove links that lead to other links"));
            }
        }
        for child in children.iter().filter(|child| child.kind != Kind::File) {
            let links = Vec::from_iter(
                links.iter().copied().chain((child.kind == Kind::Link).then_some(&child.path)),
            );
            let loops = |target: &Node| {
                child.kind == Kind::Link && links.iter().any(|link| link.is_within(&target.path))
            };
            let target = index.get(&child.path).filter(|target| may_hold_stacks(target) && !loops(target));
            pending.extend(target.map(|target| (target, path.child(child.path.name()), links)));
        }
    }
    Ok(found)
}

fn may_hold_stacks(node: &Node) -> bool {
    node.is_searched_directory() && node.path.name() != SCAFFOLD_DIRECTORY
}

impl Discovered {
    fn among(children: &[Node], directory: &RepoPath) -> Self {
        let holds = |names: &[&str]| {
            let found = children
                .iter()
                .any(|child| child.kind != Kind::Directory && names.contains(&child.path.name()));
            Vec::from_iter(found.then(|| directory.clone()))
        };
        Self { configs: holds(&CONFIG_FILES), stack_files: holds(&[STACK_FILE]) }
    }

    pub fn extend(&mut self, more: Self) {
        self.configs.extend(more.configs);
        self.stack_files.extend(more.stack_files);
    }
}
