//! Remembers a tree's listings, so that each directory is listed once and looking for a file costs no I/O.

use std::borrow::Cow;
use std::io;
use std::sync::{Arc, OnceLock};

use super::{Kind, Mounts, Tree, decode, split_mounted};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::path::{RepoPath, names_in};

/// Directories that tools fill. Nothing in them is searched.
const CACHES: [&str; 5] = [".git", ".gitlab-ci-local", ".terraform", ".terragrunt-cache", "node_modules"];
const MAX_LINKS: usize = 40;
/// Up to this many entries, a linear search of a directory is faster than a binary one.
const MAX_SCANNED: usize = 64;

pub struct Index {
    tree: Box<dyn Tree>,
    /// Where the repository is on this machine, without a final slash.
    location: String,
    root: Node,
    mounts: Arc<Mounts>,
}

pub struct Node {
    pub path: RepoPath,
    pub kind: Kind,
    /// The last bytes of the entry's name, which tell most siblings apart without comparing their paths.
    tail: u32,
    children: OnceLock<Result<Box<[Node]>>>,
}

/// Where a path leads once links are followed.
pub enum Lookup<'a> {
    Found(&'a Node),
    Missing(RepoPath),
    Outside,
}

/// Whether the search for stacks would reach a path.
pub fn is_searched(path: &RepoPath) -> bool {
    !path.segments().any(|name| CACHES.contains(&name))
}

impl Node {
    pub(super) fn new(path: RepoPath, kind: Kind) -> Self {
        Self { tail: tail_of(path.name()), path, kind, children: OnceLock::new() }
    }

    pub fn is_searched_directory(&self) -> bool {
        self.kind == Kind::Directory && !CACHES.contains(&self.path.name())
    }
}

fn tail_of(name: &str) -> u32 {
    name.bytes().rev().take(4).fold(0, |tail, byte| tail << 8 | u32::from(byte))
}

impl Index {
    pub fn new(tree: Box<dyn Tree>, location: &str) -> Self {
        let location = location.trim_end_matches('/').to_owned();
        Self { tree, location, root: Node::new(RepoPath::root(), Kind::Directory), mounts: Arc::default() }
    }

    pub fn with_mounts(self, mounts: &Arc<Mounts>) -> Self {
        Self { mounts: mounts.clone(), ..self }
    }

    /// The top of the tree that a path is in, and the segments from there.
    fn top_of<'p>(&self, path: &'p RepoPath) -> (&Node, impl Iterator<Item = &'p str>) {
        let mounted = self.mounts.holding(path).map(|(mount, rest)| (&mount.root, rest));
        let (top, rest) = mounted.unwrap_or((&self.root, path.as_str()));
        (top, names_in(rest))
    }

    fn ask<T>(&self, path: &RepoPath, question: impl FnOnce(&dyn Tree, &RepoPath) -> T) -> T {
        match self.mounts.holding(path) {
            Some((mount, rest)) => question(&*mount.tree, &RepoPath::root().child(rest)),
            None => question(&*self.tree, path),
        }
    }

    /// The repository's directory on this machine, without a final slash.
    pub fn location(&self) -> &str {
        &self.location
    }

    pub fn absolute(&self, path: &RepoPath) -> String {
        match (self.location.as_str(), path.is_root()) {
            ("", true) => "/".into(),
            (location, true) => location.into(),
            (location, false) => [location, "/", path.as_str()].concat(),
        }
    }

    /// The path that absolute or relative text names, by spelling alone; `None` outside the repository.
    pub fn place(&self, base: &RepoPath, text: &str) -> Option<RepoPath> {
        let direct = match text.strip_prefix(&self.location).filter(|rest| rest.starts_with('/')) {
            Some(rest) => RepoPath::new(rest),
            None if text.starts_with('/') => None,
            None => base.join(text),
        };
        // It may leave the repository and come back.
        direct.or_else(|| {
            let start =
                if text.starts_with('/') { RepoPath::root() } else { RepoPath::new(&self.absolute(base))? };
            RepoPath::new(start.join(text)?.below(&RepoPath::new(&self.location)?)?)
        })
    }

    /// A directory's entries, sorted by name.
    pub fn children<'a>(&self, directory: &'a Node) -> Result<&'a [Node]> {
        if directory.kind != Kind::Directory {
            return Ok(&[]);
        }
        let listed = directory.children.get_or_init(|| {
            let mut entries = self
                .ask(&directory.path, |tree, path| tree.list(path))
                .map_err(|error| unreadable(&directory.path, &error))?;
            entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            Ok(entries.into_iter().map(|(name, kind)| Node::new(directory.path.child(&name), kind)).collect())
        });
        listed.as_deref().map_err(Diagnostic::clone)
    }

    pub fn child<'a>(&self, directory: &'a Node, name: &str) -> Result<Option<&'a Node>> {
        let children = self.children(directory)?;
        let start = directory.path.as_str().len() + usize::from(!directory.path.is_root());
        if children.len() <= MAX_SCANNED {
            let tail = tail_of(name);
            return Ok(children.iter().find(|child| {
                child.tail == tail && child.path.as_str().as_bytes()[start..] == *name.as_bytes()
            }));
        }
        // Names are short, and comparing them here is faster than a call to `memcmp`.
        let found = children
            .binary_search_by(|child| child.path.as_str().as_bytes()[start..].iter().cmp(name.as_bytes()));
        Ok(found.ok().map(|index| &children[index]))
    }

    /// Finds a path, following links and calling `on_link` for each. A link that loops leads nowhere.
    pub fn lookup(&self, path: &RepoPath, on_link: &mut dyn FnMut(&RepoPath)) -> Result<Lookup<'_>> {
        let mut path = Cow::Borrowed(path);
        'restart: for _ in 0..MAX_LINKS {
            let walked = path.clone();
            let (mut node, names) = self.top_of(&walked);
            for name in names {
                let Some(child) = self.child(node, name)? else {
                    return Ok(Lookup::Missing(path.into_owned()));
                };
                if child.kind == Kind::Link {
                    on_link(&child.path);
                    let target = self
                        .ask(&child.path, |tree, link| tree.link_target(link))
                        .map_err(|error| unreadable(&child.path, &error))?;
                    // A link stays in its own repository.
                    let mount = |path| split_mounted(path).map(|(point, _)| point);
                    let target = self.place(&node.path, &target);
                    let Some(target) = target.as_ref().filter(|target| mount(target) == mount(&node.path))
                    else {
                        return Ok(Lookup::Outside);
                    };
                    path = Cow::Owned(target.child(walked.below(&child.path).unwrap_or("")));
                    continue 'restart;
                }
                node = child;
            }
            return Ok(Lookup::Found(node));
        }
        Ok(Lookup::Missing(path.into_owned()))
    }

    /// The entry that a path leads to, for callers that need not know why there is none.
    pub fn get(&self, path: &RepoPath) -> Option<&Node> {
        match self.lookup(path, &mut |_| {}) {
            Ok(Lookup::Found(node)) => Some(node),
            _ => None,
        }
    }

    /// The entry at a path itself, with no link followed.
    pub fn entry(&self, path: &RepoPath) -> Option<&Node> {
        let (top, mut names) = self.top_of(path);
        names.try_fold(top, |node, name| self.child(node, name).ok()?)
    }

    pub fn bytes(&self, file: &Node) -> Result<Vec<u8>> {
        self.ask(&file.path, |tree, path| tree.read(path)).map_err(|error| unreadable(&file.path, &error))
    }

    /// A file's bytes; `None` if the file is over the limit on size.
    pub fn bytes_within_limit(&self, file: &Node) -> Result<Option<Vec<u8>>> {
        match self.ask(&file.path, |tree, path| tree.read(path)) {
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Ok(None),
            read => read.map(Some).map_err(|error| unreadable(&file.path, &error)),
        }
    }

    /// See [`Tree::is_submodule`].
    pub fn is_submodule(&self, path: &RepoPath) -> bool {
        self.ask(path, |tree, path| tree.is_submodule(path))
    }

    /// See [`Tree::version`].
    pub fn version(&self, path: &RepoPath) -> Option<String> {
        self.ask(path, |tree, path| tree.version(path))
    }

    pub fn text(&self, path: &RepoPath) -> Option<String> {
        self.bytes(self.get(path).filter(|node| node.kind == Kind::File)?).ok().map(decode)
    }
}

fn unreadable(path: &RepoPath, error: &io::Error) -> Diagnostic {
    let help = match error.kind() {
        io::ErrorKind::FileTooLarge => "split the file, or stop reading it",
        _ => "make it readable for this user",
    };
    Diagnostic::error(format!("cannot read {path}: {error}")).at(Span::start_of(path)).help(help)
}
