//! Finds the changed submodules whose content cannot be compared. Stacks may have come or gone inside them.

use super::Comparer;
use crate::diagnostic::{Diagnostic, ErrorKind};
use crate::path::RepoPath;
use crate::repo::git::FileChange;
use crate::repo::tree::{Index, Kind, Node, is_searched};

/// An error for each such submodule that may hold stacks of this run. `old` has the files at the base.
pub fn unreadable(comparer: &Comparer, old: &Index, changes: &[FileChange]) -> Vec<Diagnostic> {
    let (now, settings) = (&comparer.project.sources.index, comparer.settings);
    let mut found = Vec::new();
    for FileChange { path, .. } in changes.iter().filter(|change| is_searched(&change.path)) {
        // Git has no empty directories, so a changed one is a submodule that is not checked out.
        if is_empty(now, path) {
            found.push((path.clone(), "it is not checked out"));
        } else if let Some(top) = old.entry(path).filter(|node| node.kind == Kind::Directory) {
            let lost = empty_submodules(old, top).into_iter().filter(|inner| !is_empty(now, inner));
            found.extend(lost.map(|inner| (inner, "its old commit could not be fetched")));
        }
    }
    found.retain(|(path, _)| {
        comparer.request.filter.may_ask_for_stacks_below(path) && !settings.covers(&settings.forget, path)
    });
    let error = |(path, why): (RepoPath, &str)| {
        let help = format!(
            "check submodules out, as with `GIT_SUBMODULE_STRATEGY: recursive`; \
             if this one never held a stack, add `exclude: [{}]` to {}",
            settings.spell(&path),
            settings.file()
        );
        let message = format!(
            "the submodule {path} changed, and tgpipe cannot see which stacks that adds or removes: {why}"
        );
        ErrorKind::Repository.error(message).help(help)
    };
    found.into_iter().map(error).collect()
}

fn is_empty(index: &Index, path: &RepoPath) -> bool {
    let directory = index.entry(path).filter(|node| node.kind == Kind::Directory);
    directory.is_some_and(|directory| index.children(directory).is_ok_and(<[Node]>::is_empty))
}

/// The submodules at or under a directory that have no content in this tree.
fn empty_submodules(index: &Index, top: &Node) -> Vec<RepoPath> {
    let (mut found, mut pending) = (Vec::new(), vec![top]);
    while let Some(directory) = pending.pop() {
        let children = index.children(directory).unwrap_or_default();
        found.extend(
            (children.is_empty() && index.is_submodule(&directory.path)).then(|| directory.path.clone()),
        );
        pending.extend(children.iter().filter(|child| child.is_searched_directory()));
    }
    found
}
