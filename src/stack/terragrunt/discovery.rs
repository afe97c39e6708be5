//! Finds the directories that hold a configuration or a stack file.

use rayon::prelude::*;

use super::STACK_FILE;
use crate::path::RepoPath;
use crate::repo::tree::{Index, Kind, Node};
use crate::stack::reads::CONFIG_FILES;

#[derive(Default)]
pub struct Discovered {
    /// Also directories that cannot be listed: they may hold stacks, and loading them says so.
    pub configs: Vec<RepoPath>,
    pub stack_files: Vec<RepoPath>,
}

/// Whether a file of this name gives its directory one or more stacks.
pub fn defines_stacks(name: &str) -> bool {
    CONFIG_FILES.contains(&name) || name == STACK_FILE
}

/// Follows no linked directory, like Terragrunt.
pub fn discover(index: &Index, directory: &Node) -> Discovered {
    let Ok(children) = index.children(directory) else {
        return Discovered { configs: vec![directory.path.clone()], stack_files: Vec::new() };
    };
    let holds = |names: &[&str]| {
        let found =
            children.iter().any(|child| child.kind != Kind::Directory && names.contains(&child.path.name()));
        Vec::from_iter(found.then(|| directory.path.clone()))
    };
    let mut here = Discovered { configs: holds(&CONFIG_FILES), stack_files: holds(&[STACK_FILE]) };
    let subdirectories: Vec<_> = children.iter().filter(|child| child.is_searched_directory()).collect();
    for below in subdirectories.into_par_iter().map(|child| discover(index, child)).collect::<Vec<_>>() {
        here.configs.extend(below.configs);
        here.stack_files.extend(below.stack_files);
    }
    here
}
