//! Where a stack's or a unit's code comes from.

use super::config::{Field, Section};
use crate::diagnostic::{Diagnostic, Span};
use crate::hcl::eval::{Cause, Value};
use crate::hcl::syntax::{Body, Form, HOLE};
use crate::path::RepoPath;
use crate::repo::remote::{SourceOf, WrittenSource};
use crate::repo::tree::Lookup;
use crate::stack::reads::{Language, Recorder, SourceDirectory};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Source {
    Local(RepoPath),
    /// A remote source's address, without the version. It may contain a credential, so it is compared and never
    /// shown.
    Remote(String),
    Unknown,
}

/// One value that a `source` may have, and its directory.
pub struct LocatedSource {
    pub source: Source,
    /// The source's directory; `None` unless the source is local or has been fetched.
    pub directory: Option<SourceDirectory>,
    /// The warning that the source could not be fetched.
    pub fetch_failure: Option<Diagnostic>,
}

impl Source {
    pub fn is_known(&self) -> bool {
        *self != Self::Unknown
    }
}

impl LocatedSource {
    /// Locates each value that a `source` may have.
    pub fn candidates(field: &Field, of: SourceOf, base: &RepoPath, recorder: &Recorder) -> Vec<Self> {
        let maps = recorder.terragrunt_variable(["TG_SOURCE_MAP", "TERRAGRUNT_SOURCE_MAP"]);
        let maps = if maps.is_empty() { vec![String::new()] } else { maps };
        let candidates = field.value.candidates().iter().filter(|candidate| **candidate != Value::Null);
        let mapped = candidates.flat_map(|candidate| maps.iter().map(|map| mapped(candidate, map)));
        let mut values = Vec::from_iter(mapped);
        values.dedup();
        values.iter().map(|value| Self::locate(value, field, of, base, recorder)).collect()
    }

    /// Locates a source that has `update_source_with_cas`. Such a relative source in a copied file starts at the
    /// `original`, if it stays inside the directory that was downloaded.
    pub fn in_catalog(block: &Body, original: &SourceDirectory) -> Option<Self> {
        let literal = |name| block.attribute(name).map(|value| &value.form);
        let (Form::Bool(true), Form::String(text)) = (literal("update_source_with_cas")?, literal("source")?)
        else {
            return None;
        };
        let is_relative = !text.starts_with('/') && !text.contains([':', '@', '?']);
        let path = original.path.join(text).filter(|path| is_relative && path.is_within(&original.top))?;
        Some(Self::local(SourceDirectory { path, top: original.top.clone() }))
    }

    fn local(directory: SourceDirectory) -> Self {
        Self {
            source: Source::Local(directory.path.clone()),
            directory: Some(directory),
            fetch_failure: None,
        }
    }

    fn locate(value: &Value, field: &Field, of: SourceOf, base: &RepoPath, recorder: &Recorder) -> Self {
        let unknown = Self { source: Source::Unknown, directory: None, fetch_failure: None };
        let Some(text) = value.with_holes() else { return unknown };
        let address = text.split('?').next().unwrap_or("");
        let remote = || {
            recorder.with_notes(|notes| notes.has_moving_source |= !value.is_known());
            let fetched = value.as_str().map_or(Ok(None), |text| recorder.fetched(text, of, &field.span));
            let (directory, fetch_failure) =
                fetched.map_or_else(|error| (None, Some(error)), |found| (found, None));
            Self { source: Source::Remote(address.to_owned()), directory, fetch_failure }
        };
        // A git source in this very repository may follow a branch, so its files count as read.
        let path = ["git::", "file::", "file://"]
            .iter()
            .fold(address, |rest, getter| rest.strip_prefix(getter).unwrap_or(rest));
        let host = path.split('/').next().unwrap_or("");
        let is_host = |name: &str| {
            let found = |path| matches!(recorder.find(&path, &field.span), Lookup::Found(_));
            name.contains('.') && !name.starts_with('.') && !base.join(name).is_some_and(found)
        };
        // The text after an unknown start, such as `.git//vpc?ref=v1`, can still show that the source is remote.
        let versioned = path.starts_with(HOLE)
            && (text.contains("?ref=") || text.contains("?version=") || path.contains(".git/"));
        if host.contains([':', '@']) || is_host(host) || versioned {
            return remote();
        }
        if let Some(rest) = value.unknown().filter(|_| path.contains(HOLE)) {
            // The module may call its neighbours, so the path's ending narrows nothing.
            let known = path.split(HOLE).next().unwrap_or("");
            // The module can read everything that is copied with it, which is the part before `//`.
            let start = rest.cause.starting_with(
                &known.split_once("//").map_or(known.to_owned(), |(top, _)| format!("{top}/")),
            );
            recorder.widen(base, &start, Language::Terragrunt, &field.span);
            return unknown;
        }
        // Only units and stacks need this, so it is not computed for a module.
        let top = || {
            let download = (of == SourceOf::Member).then(|| WrittenSource::split(path).repository);
            download.and_then(|download| recorder.place(base, download)).unwrap_or_default()
        };
        match recorder.place(base, path) {
            Some(inside) => Self::local(SourceDirectory { path: inside, top: top() }),
            None if address.starts_with("git::") => remote(),
            None => unknown,
        }
    }
}

/// A source after `TG_SOURCE_MAP`, which is `FROM=TO,...`, has been applied. A replaced source loses its ref.
fn mapped(source: &Value, map: &str) -> Value {
    let Some(text) = source.with_holes().filter(|_| !map.is_empty()) else { return source.clone() };
    let WrittenSource { repository, subdirectory, .. } = WrittenSource::split(&text);
    let mut pairs = map.rsplit(',').filter_map(|pair| pair.split_once('='));
    let Some((_, to)) = pairs.find(|(from, _)| from.trim() == repository) else { return source.clone() };
    let name = repository.rsplit(['/', ':']).next().unwrap_or("").trim_end_matches(".git");
    let text = format!(
        "{}//{}",
        to.trim().trim_end_matches('/'),
        if subdirectory.is_empty() { name } else { subdirectory }
    );
    let cause = source.unknown().map(|unknown| unknown.cause.clone());
    cause.unwrap_or_else(|| Cause::new("TG_SOURCE_MAP", None)).partial(&text)
}

/// A `source` that follows a default branch or the latest release.
#[derive(Clone)]
pub struct UnpinnedSource {
    pub at: Span,
    pub block: Span,
}

impl UnpinnedSource {
    pub fn of(block: &Section, of: SourceOf) -> Option<Self> {
        let source = block.field("source").filter(|source| {
            !source.value.known_prefix().starts_with(['.', '/']) && block.field("version").is_none()
        })?;
        let is_unpinned = source.value.candidates().iter().filter_map(Value::with_holes).any(|text| {
            // Unknown text at the end, or in the query, may be the version.
            let has_doubt =
                text.ends_with(HOLE) || text.split_once('?').is_some_and(|(_, query)| query.contains(HOLE));
            !has_doubt && WrittenSource::split(&text).is_unpinned(of)
        });
        is_unpinned.then(|| Self { at: source.span.clone(), block: block.span.clone() })
    }
}
