//! Paths inside the repository.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A clean, `/`-separated path relative to the repository root. The root is empty and prints as `.`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(Arc<str>);

impl RepoPath {
    pub fn root() -> Self {
        Self::default()
    }

    /// Cleans a relative path; `None` if it leaves the repository.
    pub fn new(relative: &str) -> Option<Self> {
        Self::root().join(relative)
    }

    /// Resolves `.`, `..` and repeated slashes lexically; `None` if the result leaves the repository.
    pub fn join(&self, relative: &str) -> Option<Self> {
        let mut joined = String::with_capacity(self.0.len() + relative.len() + 1);
        joined.push_str(&self.0);
        for segment in names_in(relative) {
            match segment {
                "." => {}
                ".." if joined.is_empty() => return None,
                ".." => joined.truncate(last_slash(&joined).unwrap_or(0)),
                name => {
                    if !joined.is_empty() {
                        joined.push('/');
                    }
                    joined.push_str(name);
                }
            }
        }
        Some(Self(joined.into()))
    }

    /// Appends a path that is already clean.
    pub fn child(&self, name: &str) -> Self {
        match (self.is_root(), name.is_empty()) {
            (_, true) => self.clone(),
            (true, _) => Self(name.into()),
            _ => Self([&self.0, "/", name].concat().into()),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn name(&self) -> &str {
        last_slash(&self.0).map_or(&self.0, |slash| &self.0[slash + 1..])
    }

    pub fn segments(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.0.split('/').filter(|segment| !segment.is_empty())
    }

    pub fn parent(&self) -> Option<Self> {
        (!self.is_root()).then(|| Self(self.0[..last_slash(&self.0).unwrap_or(0)].into()))
    }

    /// The directory that holds this file.
    pub fn directory(&self) -> Self {
        self.parent().unwrap_or_default()
    }

    /// This path, then each directory above it, ending with the root.
    pub fn ancestors(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(self.as_str()), |path| {
            (!path.is_empty()).then(|| &path[..last_slash(path).unwrap_or(0)])
        })
    }

    /// What is left of this path below `directory`: empty for the directory itself.
    pub fn below(&self, directory: &Self) -> Option<&str> {
        let rest = self.0.strip_prefix(directory.as_str())?;
        if directory.is_root() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }

    /// This path without a directory that it is inside of, for people to read.
    pub fn shortened(&self, directory: &Self) -> String {
        self.below(directory).filter(|rest| !rest.is_empty()).map_or_else(|| self.to_string(), str::to_owned)
    }

    /// The entries of a map whose paths are below this directory.
    pub fn entries_below<'m, V>(
        &self,
        map: &'m BTreeMap<Self, V>,
    ) -> impl Iterator<Item = (&'m Self, &'m V)> {
        // What is below `a` sorts together, but not right after it: `a-b` comes between.
        let mut from_here = map.range::<Self, _>((Bound::Excluded(self), Bound::Unbounded));
        let near = from_here.next().filter(|(path, _)| path.as_str().starts_with(self.as_str()));
        let start = near.map(|_| if self.is_root() { String::new() } else { format!("{}/", self.as_str()) });
        let from =
            start.map(|start| map.range::<str, _>((Bound::Excluded(start.as_str()), Bound::Unbounded)));
        from.into_iter().flatten().take_while(|(path, _)| path.is_within(self))
    }

    pub fn is_within(&self, directory: &Self) -> bool {
        self.below(directory).is_some()
    }

    /// The deepest directory that holds both paths.
    pub fn shared_with(&self, other: &Self) -> Self {
        let shared: Vec<_> = self.segments().zip(other.segments()).take_while(|(a, b)| a == b).collect();
        Self(shared.iter().map(|(segment, _)| *segment).collect::<Vec<_>>().join("/").into())
    }

    /// The relative path that leads from this directory to `target`.
    pub fn route_to(&self, target: &Self) -> String {
        if let Some(below) = target.below(self) {
            return if below.is_empty() { "." } else { below }.to_owned();
        }
        let shared = self.segments().zip(target.segments()).take_while(|(a, b)| a == b).count();
        let up = self.segments().skip(shared).map(|_| "..");
        up.chain(target.segments().skip(shared)).collect::<Vec<_>>().join("/")
    }
}

/// The names between the slashes of a path. Faster than `split` on text this short.
pub fn names_in(mut path: &str) -> impl Iterator<Item = &str> {
    let next = move || {
        let end = path.bytes().position(|byte| byte == b'/').unwrap_or(path.len());
        let name = (!path.is_empty()).then(|| &path[..end]);
        path = path.get(end + 1..).unwrap_or("");
        name
    };
    std::iter::from_fn(next).filter(|name| !name.is_empty())
}

/// Faster than `rfind` on text this short.
fn last_slash(path: &str) -> Option<usize> {
    path.bytes().rposition(|byte| byte == b'/')
}

impl Borrow<str> for RepoPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(if self.is_root() { "." } else { &self.0 })
    }
}

impl Serialize for RepoPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(if self.is_root() { "." } else { &self.0 })
    }
}

impl<'de> Deserialize<'de> for RepoPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::new(&text).ok_or_else(|| serde::de::Error::custom("a path leaves the repository"))
    }
}
