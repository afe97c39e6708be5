//! Other repositories' trees, at paths of their own beside this repository's files.

use std::borrow::Cow;
use std::sync::{PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::{Kind, Node, Tree};
use crate::path::RepoPath;

/// A mount point starts with this, and ends with its first segment that has an `@`.
pub const MOUNT_PREFIX: &str = "git::";

/// The mounted trees, which all versions of the repository share. A mount lasts as long as the process, so an index
/// can return its nodes while more mounts are added.
#[derive(Default)]
pub struct Mounts(RwLock<FxHashMap<RepoPath, &'static Mount>>);

pub(super) struct Mount {
    pub tree: Box<dyn Tree>,
    pub root: Node,
}

impl Mounts {
    pub fn add(&self, point: &RepoPath, tree: Box<dyn Tree>) {
        let mount = || &*Box::leak(Box::new(Mount { tree, root: Node::new(point.clone(), Kind::Directory) }));
        self.0.write().unwrap_or_else(PoisonError::into_inner).entry(point.clone()).or_insert_with(mount);
    }

    /// The mount that a path is in, and the rest of the path.
    pub(super) fn holding<'p>(&self, path: &'p RepoPath) -> Option<(&'static Mount, &'p str)> {
        let (point, rest) = split_mounted(path)?;
        Some((*self.0.read().unwrap_or_else(PoisonError::into_inner).get(point)?, rest))
    }
}

/// For a path in a fetched source: its mount point, and the path in its own repository.
#[inline]
pub fn split_mounted(path: &RepoPath) -> Option<(&str, &str)> {
    let text = Some(path.as_str()).filter(|text| text.starts_with(MOUNT_PREFIX))?;
    let mark = text.find('@')?;
    Some(
        text[mark..].find('/').map_or((text, ""), |slash| (&text[..mark + slash], &text[mark + slash + 1..])),
    )
}

/// A path without its source's ref, which is the same in every version of that source.
pub fn without_ref(path: &str) -> Cow<'_, str> {
    let Some((repository, rest)) = path.split_once('@').filter(|_| path.starts_with(MOUNT_PREFIX)) else {
        return path.into();
    };
    format!("{repository}@{}", rest.find('/').map_or("", |slash| &rest[slash..])).into()
}

pub fn is_mounted(path: &RepoPath) -> bool {
    split_mounted(path).is_some()
}
