//! Where a stack's or a unit's code comes from.

use super::config::Field;
use crate::hcl::eval::Value;
use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;
use crate::repo::tree::Lookup;
use crate::stack::reads::{Language, Recorder};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Source {
    Local(RepoPath),
    /// Its address, without the version. It may hold a credential, so it is only ever compared.
    Remote(String),
    Unknown,
}

impl Source {
    pub fn is_known(&self) -> bool {
        *self != Self::Unknown
    }

    /// Everything that a `source` may be.
    pub fn candidates(field: &Field, base: &RepoPath, recorder: &Recorder) -> Vec<Self> {
        let candidates = field.value.candidates().iter().filter(|candidate| **candidate != Value::Null);
        candidates.map(|candidate| Self::classify(candidate, field, base, recorder)).collect()
    }

    fn classify(value: &Value, field: &Field, base: &RepoPath, recorder: &Recorder) -> Self {
        let Some(text) = value.with_holes() else { return Self::Unknown };
        let address = text.split('?').next().unwrap_or("");
        // A git source in this very repository may follow a branch, so its files count as read.
        let path = ["git::", "file::", "file://"]
            .iter()
            .fold(address, |rest, getter| rest.strip_prefix(getter).unwrap_or(rest));
        let host = path.split('/').next().unwrap_or("");
        let is_host = |name: &str| {
            let found = |path| matches!(recorder.find(&path, &field.span), Lookup::Found(_));
            name.contains('.') && !name.starts_with('.') && !base.join(name).is_some_and(found)
        };
        // What follows an unknown start, such as `.git//vpc?ref=v1`, can still tell.
        let versioned = path.starts_with(HOLE)
            && (text.contains("?ref=") || text.contains("?version=") || path.contains(".git/"));
        if host.contains([':', '@']) || is_host(host) || versioned {
            return Self::Remote(address.to_owned());
        }
        match value.unknown().filter(|_| path.contains(HOLE)) {
            Some(unknown) => {
                // The module may call its neighbours, so the path's ending narrows nothing.
                let start = unknown.cause.starting_with(path.split(HOLE).next().unwrap_or(""));
                recorder.widen(base, &start, Language::Terragrunt, &field.span);
                Self::Unknown
            }
            None => recorder.place(base, path).map_or(Self::Unknown, Self::Local),
        }
    }
}
