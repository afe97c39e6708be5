//! Globs and regular expressions, compiled as they are read.

use std::borrow::Cow;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::Regex;
use rustc_hash::FxHashSet;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

/// A list of globs. `*` stops at a slash and `**` does not. `dir/**` and `dir/` match the directory and
/// everything under it.
#[derive(Clone, Default)]
pub struct Globs {
    written: Vec<String>,
    set: GlobSet,
    /// The globs as plain text, so that a name such as `x[1]` also matches itself. One with no wildcard is only
    /// here, because a set is slow to build.
    literal: FxHashSet<String>,
}

impl Globs {
    pub fn new<S: Into<String>>(globs: impl IntoIterator<Item = S>) -> Result<Self, String> {
        let written: Vec<String> = globs.into_iter().map(Into::into).collect();
        let (mut set, mut literal) = (GlobSetBuilder::new(), FxHashSet::from_iter(written.iter().cloned()));
        for glob in &written {
            if glob.starts_with('!') {
                return Err(format!("the glob `{glob}` starts with `!`, and globs cannot be negated"));
            }
            let bare = glob.trim_start_matches("./").trim_start_matches('/');
            let forms = match bare.strip_suffix("/**").or(bare.strip_suffix('/')) {
                _ if bare.is_empty() => vec!["**".to_owned()],
                Some(directory) => vec![directory.to_owned(), format!("{directory}/**")],
                None => vec![bare.to_owned()],
            };
            for form in forms {
                if !form.contains(['*', '?', '[', ']', '{', '}', '\\']) {
                    literal.insert(form);
                    continue;
                }
                let built = GlobBuilder::new(&form).literal_separator(true).build();
                set.add(built.map_err(|error| format!("`{glob}` is not a glob: {}", error.kind()))?);
            }
        }
        Ok(Self { literal, written, set: set.build().map_err(|error| error.to_string())? })
    }

    /// Makes each glob that names a directory of stacks match everything under it. A glob that names a stack
    /// still matches only that stack.
    pub fn open_groups(&mut self, is_group: impl Fn(&str) -> bool) {
        let open = |glob: &String| {
            if is_group(glob) { format!("{}/", glob.trim_end_matches('/')) } else { glob.clone() }
        };
        let opened = Vec::from_iter(self.written.iter().map(open));
        if opened != self.written
            && let Ok(opened) = Self::new(opened)
        {
            self.set = opened.set;
            self.literal.extend(opened.literal);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    pub fn written(&self) -> &[String] {
        &self.written
    }

    pub fn cover(&self, path: &str) -> bool {
        self.set.is_match(path) || self.literal.contains(path)
    }
}

impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrMany)
    }
}

struct OneOrMany;

impl<'de> Visitor<'de> for OneOrMany {
    type Value = Globs;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a glob in quotes, or a list of globs")
    }

    fn visit_unit<E: Error>(self) -> Result<Globs, E> {
        Ok(Globs::default())
    }

    fn visit_str<E: Error>(self, glob: &str) -> Result<Globs, E> {
        Globs::new([glob]).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Globs, A::Error> {
        let globs: Result<Vec<String>, _> = std::iter::from_fn(|| items.next_element().transpose()).collect();
        Globs::new(globs?).map_err(A::Error::custom)
    }
}

impl JsonSchema for Globs {
    fn schema_name() -> Cow<'static, str> {
        "Globs".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "array", "null"], "items": {"type": "string"}})
    }
}

#[derive(Clone, JsonSchema)]
pub struct Pattern(#[schemars(with = "String")] pub Regex);

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Regex::new(&text).map(Self).map_err(|error| {
            let error = error.to_string();
            let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            D::Error::custom(format!("`{text}` is not a regular expression: {reason}"))
        })
    }
}
