//! Git's object ids and its format for trees.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::repo::tree::Kind;

/// A full SHA-1 or SHA-256 id, in lower-case hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(Arc<str>);

impl ObjectId {
    pub fn parse(text: &str) -> Option<Self> {
        let is_id = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_id && text.bytes().any(|byte| byte != b'0')).then(|| Self(text.to_ascii_lowercase().into()))
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(hex::encode(bytes).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is the id of a file with this content.
    pub fn names_blob(&self, content: &[u8]) -> bool {
        let object = [format!("blob {}\0", content.len()).as_bytes(), content].concat();
        let digest =
            if self.0.len() == 40 { Sha1::digest(object).to_vec() } else { Sha256::digest(object).to_vec() };
        *self == Self::from_bytes(&digest)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Commit(pub(super) ObjectId);

impl Commit {
    /// Parses a full id. GitLab writes zeros where there is no commit.
    pub fn parse(text: &str) -> Option<Self> {
        ObjectId::parse(text).map(Self)
    }

    pub fn short(&self) -> &str {
        &self.as_str()[..8]
    }

    pub(super) fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl From<Commit> for String {
    fn from(commit: Commit) -> Self {
        commit.to_string()
    }
}

impl TryFrom<String> for Commit {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a commit's id")
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileMode {
    File,
    Executable,
    Link,
    Directory,
    Submodule,
}

impl FileMode {
    pub fn from_bits(bits: u32) -> Self {
        match bits & 0o170_000 {
            0o040_000 => Self::Directory,
            0o120_000 => Self::Link,
            0o160_000 => Self::Submodule,
            _ if bits & 0o100 != 0 => Self::Executable,
            _ => Self::File,
        }
    }

    pub fn parse(octal: &str) -> Option<Self> {
        u32::from_str_radix(octal, 8).ok().map(Self::from_bits)
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::File | Self::Executable => Kind::File,
            Self::Link => Kind::Link,
            Self::Directory | Self::Submodule => Kind::Directory,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeEntry {
    pub mode: FileMode,
    pub id: ObjectId,
}

/// The entries of one tree object, sorted by name.
#[derive(Default)]
pub struct Directory(Vec<(String, TreeEntry)>);

impl Directory {
    /// Parses a tree object. Each entry is `MODE NAME\0ID`, with an id as long as the tree's own.
    pub fn parse(own: &ObjectId, mut bytes: &[u8]) -> Option<Self> {
        let mut entries = Vec::new();
        while !bytes.is_empty() {
            let (label, rest) = bytes.split_at(memchr::memchr(0, bytes)?);
            let (id, rest) = rest[1..].split_at_checked(own.as_str().len() / 2)?;
            let label = String::from_utf8_lossy(label);
            let (mode, name) = label.split_once(' ')?;
            if matches!(name, "" | "." | "..") || name.contains('/') {
                return None;
            }
            entries.push((
                name.to_owned(),
                TreeEntry { mode: FileMode::parse(mode)?, id: ObjectId::from_bytes(id) },
            ));
            bytes = rest;
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Some(Self(entries))
    }

    pub fn get(&self, name: &str) -> Option<&TreeEntry> {
        let index = self.0.binary_search_by(|(other, _)| other.as_str().cmp(name)).ok()?;
        Some(&self.0[index].1)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &TreeEntry)> {
        self.0.iter().map(|(name, entry)| (name.as_str(), entry))
    }
}

/// The tree that a commit object names on its first line.
pub fn tree_of(commit: &[u8]) -> Option<ObjectId> {
    let line = commit.strip_prefix(b"tree ")?.split(|&byte| byte == b'\n').next()?;
    ObjectId::parse(str::from_utf8(line).ok()?)
}

/// The parents of a commit object, which are on the lines after the tree.
pub fn parents(commit: &[u8]) -> impl Iterator<Item = Commit> {
    let lines = commit.split(|&byte| byte == b'\n').skip(1);
    lines.map_while(|line| Commit::parse(str::from_utf8(line.strip_prefix(b"parent ")?).ok()?))
}

pub fn first_parent(commit: &[u8]) -> Option<Commit> {
    parents(commit).next()
}
