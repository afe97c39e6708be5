//! Digests the files that a read covers, to tell whether a stack has the same files in two versions of the
//! repository.

use super::{Read, ReadKind};
use crate::digest::Digest;
use crate::path::RepoPath;
use crate::repo::tree::{Index, Kind, Node};

/// The directory where a job keeps its own files.
const JOB_DIRECTORY: &str = ".tgpipe";

/// Terragrunt writes it into each directory of a unit, with the paths of this checkout.
const UNIT_MANIFEST: &str = ".terragrunt-stack-manifest";

impl Read {
    /// Each file that the read covers in a tree, with a digest that is the same in every checkout.
    pub fn contents(&self, index: &Index) -> Vec<(RepoPath, Option<Digest>)> {
        let is_seen = |file: &Node| match &self.kind {
            ReadKind::Glob(glob) => glob.is_match(file.path.below(&self.path).unwrap_or("")),
            ReadKind::Under(ending) => file.path.ancestors().any(|named| named.ends_with(ending.as_str())),
            _ => true,
        };
        let top = index.get(&self.path).filter(|_| !matches!(self.kind, ReadKind::FoundDirectory));
        let (mut found, mut pending) = (Vec::new(), Vec::from_iter(top));
        while let Some(node) = pending.pop() {
            let children = index.children(node).unwrap_or_default().iter();
            let children = children.filter(|it| it.kind != Kind::Directory || it.is_searched_directory());
            pending.extend(
                children.filter(|child| ![JOB_DIRECTORY, UNIT_MANIFEST].contains(&child.path.name())),
            );
            let file = index.get(&node.path).filter(|file| file.kind == Kind::File && is_seen(node));
            found.extend(
                file.map(|file| (node.path.clone(), index.bytes(file).ok().map(|it| digest(it, index)))),
            );
        }
        found
    }
}

/// Digests a file without the checkout's path, which a generated file may contain.
fn digest(bytes: Vec<u8>, index: &Index) -> Digest {
    match String::from_utf8(bytes) {
        Ok(text) => Digest::of(text.replace(index.location(), "")),
        Err(binary) => Digest::of(binary.as_bytes()),
    }
}
