//! Reads of whole directories: a stack's, a module's, or those that a glob covers.

use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};

use super::{CONFIG_FILES, ReadKind, Recorder};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::hcl::eval::Budget;
use crate::path::RepoPath;
use crate::repo::tree::{Index, Kind, Lookup, Node};

impl<'s> Recorder<'s> {
    pub fn children(&self, directory: &'s Node) -> &'s [Node] {
        self.index().children(directory).inspect_err(|error| self.report(error.clone())).unwrap_or_default()
    }

    /// The path of a directory's entry, if it exists. No read is recorded, so the caller must read the whole
    /// directory.
    pub fn listed(&self, directory: &RepoPath, name: &str) -> Option<RepoPath> {
        let mut versions = self.originals(directory).chain([directory.clone()]);
        let holds = |version: RepoPath| self.index().child(self.index().get(&version)?, name).ok()?;
        versions.find_map(holds).map(|_| directory.child(name))
    }

    /// The text of a file. No read is recorded, so the caller must read the file's directory.
    pub fn text_in_directory(&self, file: &RepoPath) -> Option<String> {
        self.originals(file).chain([file.clone()]).find_map(|version| self.index().text(&version))
    }

    /// The real path of a file, if it exists. No read is recorded, so the caller must read the file's directory.
    pub fn real_path(&self, file: &RepoPath) -> Option<RepoPath> {
        self.originals(file)
            .chain([file.clone()])
            .find_map(|version| Some(self.index().get(&version)?.path.clone()))
    }

    /// Whether a directory has an entry of this name. No read is recorded.
    pub fn holds(&self, directory: &Node, name: &str) -> bool {
        self.index().child(directory, name).is_ok_and(|entry| entry.is_some())
    }

    /// Records a directory and whatever its links lead to.
    pub fn directory(&self, path: &RepoPath, kind: ReadKind, at: &Span) -> Option<&'s Node> {
        let Lookup::Found(top) = self.find(path, at) else { return None };
        let (mut pending, mut seen) = (vec![top], Vec::new());
        while let Some(directory) = pending.pop() {
            self.record(&directory.path, kind.clone(), at);
            for link in self.links_under(directory).iter() {
                let at = Span::start_of(link);
                match self.find(link, &at) {
                    Lookup::Found(file) if file.kind == Kind::File => {
                        // Whatever runs in the directory finds the file under the link's name.
                        let is_parsed = [".tf", ".tofu", ".hcl", ".tfvars"]
                            .iter()
                            .any(|ending| link.name().ends_with(ending));
                        self.seeing(is_parsed && self.sees.get(), || {
                            self.record(&file.path, ReadKind::Found, &at)
                        })
                    }
                    // A link to a directory above is a loop.
                    Lookup::Found(other) if !link.is_within(&other.path) && !seen.contains(&&other.path) => {
                        seen.push(&other.path);
                        pending.push(other);
                    }
                    _ => {}
                }
            }
        }
        Some(top)
    }

    fn links_under(&self, directory: &'s Node) -> Arc<[RepoPath]> {
        if self.children(directory).iter().all(|child| child.kind == Kind::File) {
            return Arc::default();
        }
        let links = self.sources.links.get(&directory.path, || find_links(self.index(), directory));
        links.inspect_err(|error| self.report(error.clone())).unwrap_or_default()
    }

    fn matcher(&self, pattern: &str) -> Option<Arc<GlobMatcher>> {
        self.sources.globs.get(pattern, || {
            let glob = GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();
            Some(Arc::new(glob.ok()?.compile_matcher()))
        })
    }

    /// Records a read of whatever matches a pattern in a directory, without listing those files.
    pub(super) fn possible_matches(&self, directory: &RepoPath, pattern: &str, at: &Span) {
        if let (Some(matcher), Lookup::Found(top)) = (self.matcher(pattern), self.find(directory, at)) {
            self.seeing(false, || self.record(&top.path, ReadKind::Glob(matcher), at));
        }
    }

    /// The files that match a pattern, as paths that start with `base`; `None` outside the repository.
    pub fn glob(&self, base: &RepoPath, pattern: &str, at: &Span) -> Result<Option<Vec<RepoPath>>> {
        let wild = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
        let (fixed, pattern) = pattern.split_at(pattern[..wild].rfind('/').map_or(0, |slash| slash + 1));
        let Some(start) = self.place(base, fixed) else { return Ok(None) };
        let matcher =
            self.matcher(pattern).ok_or_else(|| Diagnostic::error("this is not a glob").at(at.clone()))?;
        let top = match self.find(&start, at) {
            Lookup::Found(top) => top,
            Lookup::Missing(_) => return Ok(Some(Vec::new())),
            Lookup::Outside => return Ok(None),
        };
        self.record(&top.path, ReadKind::Glob(matcher.clone()), at);
        let deepest = if pattern.contains("**") { usize::MAX } else { pattern.matches('/').count() };
        let (mut files, mut pending) = (Vec::new(), vec![(top, RepoPath::root(), 0, Vec::new())]);
        while let Some((directory, relative, depth, links)) = pending.pop() {
            for entry in self.children(directory) {
                self.budget.spend(2 * Budget::STEP + 4 * relative.as_str().len(), || at.clone())?;
                let relative = relative.child(entry.path.name());
                let loops = |target: &Node| {
                    links
                        .iter()
                        .copied()
                        .chain([&entry.path])
                        .any(|link: &RepoPath| link.is_within(&target.path))
                };
                let node = match entry.kind {
                    Kind::Link if depth == deepest && !matcher.is_match(relative.as_str()) => continue,
                    Kind::Link => match self.probe(&entry.path, at) {
                        Lookup::Found(target) if !loops(target) => target,
                        _ => continue,
                    },
                    _ => entry,
                };
                if node.kind == Kind::File && matcher.is_match(relative.as_str()) {
                    files.push(start.child(relative.as_str()));
                } else if depth < deepest && node.is_searched_directory() {
                    let mut links = links.clone();
                    if entry.kind == Kind::Link {
                        links.push(&entry.path);
                        self.record(&node.path, ReadKind::Under(Arc::default()), at);
                    }
                    pending.push((node, relative, depth + 1, links));
                }
            }
        }
        files.sort();
        Ok(Some(files))
    }
}

/// The links under a directory at any depth, except those in nested stacks.
fn find_links(index: &Index, top: &Node) -> Result<Arc<[RepoPath]>> {
    let (mut links, mut pending) = (Vec::new(), vec![top]);
    while let Some(directory) = pending.pop() {
        let children = index.children(directory)?;
        if directory.path == top.path
            || !children.iter().any(|child| CONFIG_FILES.contains(&child.path.name()))
        {
            links.extend(
                children.iter().filter(|child| child.kind == Kind::Link).map(|link| link.path.clone()),
            );
            pending.extend(children.iter().filter(|child| child.is_searched_directory()));
        }
    }
    Ok(links.into())
}
