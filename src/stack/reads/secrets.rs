//! Keeps the values of environment variables, and all that is computed from them, out of messages.
//!
//! A value of four or more characters is found by its text. A shorter one would be found everywhere, and a slice or
//! a hash not at all. So those are tracked through each template and function call: every *segment* of the result
//! that they went into is remembered. A segment is the text between slashes, colons, quotes and the like.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::hcl::eval::{Derivation, Text, Value};
use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;

const MIN_SEARCHED_LENGTH: usize = 4;

/// The values that one evaluation must keep out of messages.
#[derive(Clone, Default)]
pub struct Secrets {
    /// The values that are found by their text, longest first, because one may be part of another.
    values: Vec<(String, Arc<str>)>,
    segments: FxHashMap<String, Tainted>,
}

/// A segment that is made of a variable's value.
#[derive(Clone)]
struct Tainted {
    /// The segment with `${NAME}` in place of what came from the variable.
    shown: String,
    /// The variable's name, written as `${NAME}`.
    variable: Arc<str>,
}

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.segments.is_empty()
    }

    pub fn add_variable(&mut self, name: &str, value: &str) {
        let variable = Arc::<str>::from(format!("${{{name}}}"));
        if value.len() < MIN_SEARCHED_LENGTH {
            let whole = Tainted { shown: variable.to_string(), variable };
            return self.segments.extend(segments(value).map(|segment| (segment.to_owned(), whole.clone())));
        }
        // A value that becomes part of a path loses its repeated slashes.
        let cleaned = RepoPath::new(value).filter(|path| path.as_str().len() >= MIN_SEARCHED_LENGTH);
        let forms = [value].into_iter().chain(cleaned.as_ref().map(RepoPath::as_str));
        self.add_values(forms.map(|form| (blur(form), variable.clone())));
    }

    fn add_values(&mut self, values: impl Iterator<Item = (String, Arc<str>)>) {
        self.values.extend(values);
        self.values.sort_by(|a, b| (b.0.len(), a).cmp(&(a.0.len(), b)));
        self.values.dedup();
    }

    /// Takes over the secrets that went into values from another evaluation.
    pub fn extend(&mut self, other: &Self) {
        self.add_values(other.values.iter().cloned());
        self.segments
            .extend(other.segments.iter().map(|(segment, tainted)| (segment.clone(), tainted.clone())));
    }

    /// Text with a variable's name in place of everything that came from its value.
    pub fn redact(&self, text: &str) -> String {
        let (text, _) = self.without_values(text);
        let pieces = text.split_inclusive(ends_a_segment).flat_map(|piece| {
            let (segment, end) = piece.split_at(piece.trim_end_matches(ends_a_segment).len());
            [self.segments.get(segment).map_or(segment, |tainted| &tainted.shown), end]
        });
        pieces.collect()
    }

    /// Text without the values that are found by their text, and the first variable that was found.
    fn without_values<'t>(&self, text: &'t str) -> (Cow<'t, str>, Option<Arc<str>>) {
        let (mut text, mut found) = (Cow::from(text), None);
        for (value, variable) in &self.values {
            if let Some(replaced) = replace_loosely(&text, value, variable) {
                text = replaced.into();
                found.get_or_insert_with(|| variable.clone());
            }
        }
        (text, found)
    }

    /// Remembers the segments of a result that a secret among the operands went into.
    pub fn derive(&mut self, how: Derivation, operands: &[Value], result: &Value) {
        let (mut source, mut tainted, mut clean) = (None, Vec::new(), FxHashSet::default());
        for text in operands.iter().flat_map(texts) {
            let (text, found) = self.without_values(&text);
            source = source.or(found.filter(|_| how == Derivation::Computed));
            for segment in segments(&text) {
                match self.segments.get(segment) {
                    Some(known) => {
                        source.get_or_insert_with(|| known.variable.clone());
                        tainted.push((blur(segment), known.shown.clone()));
                    }
                    None => _ = clean.insert(segment.to_owned()),
                }
            }
        }
        let Some(variable) = source else { return };
        tainted.sort_by_key(|(segment, _)| std::cmp::Reverse(segment.len()));
        tainted.dedup();
        for text in texts(result) {
            let (text, _) = self.without_values(&text);
            for segment in segments(&text).filter(|segment| !clean.contains(*segment)) {
                let mut replaced =
                    tainted.iter().filter_map(|(part, shown)| replace_loosely(segment, part, shown));
                let shown = match (replaced.next(), replaced.next()) {
                    (Some(shown), None) => shown,
                    (None, _) if how == Derivation::Joined || segment.contains("${") => continue,
                    _ => variable.to_string(),
                };
                self.segments
                    .entry(segment.to_owned())
                    .or_insert(Tainted { shown, variable: variable.clone() });
            }
        }
    }
}

/// Every string, number and key in a value.
fn texts(value: &Value) -> Vec<Text> {
    let (mut found, mut pending) = (Vec::new(), vec![value]);
    while let Some(value) = pending.pop() {
        for value in value.candidates().iter().filter(|value| !matches!(value, Value::Bool(_))) {
            found.extend(value.with_holes());
            pending.extend(value.as_items().unwrap_or_default());
            for (key, inner) in value.certain_attributes().into_iter().flatten() {
                found.push(key.clone());
                pending.push(inner);
            }
        }
    }
    found
}

fn ends_a_segment(next: char) -> bool {
    next.is_whitespace() || "/:\"'`=,?&[]()".contains(next) || next == HOLE
}

fn segments(text: &str) -> impl Iterator<Item = &str> {
    text.split(ends_a_segment).filter(|segment| segment.contains(char::is_alphanumeric))
}

/// Removes the differences that `lower` and `replace` make when they turn a value into a name: the case, and which
/// punctuation stands where. Each character keeps its length, so that positions carry over.
fn blur(text: &str) -> String {
    text.chars()
        .map(|next| if next.is_ascii_punctuation() { '_' } else { next.to_ascii_lowercase() })
        .collect()
}

/// Replaces text that is already blurred; `None` if it does not occur.
fn replace_loosely(text: &str, blurred: &str, replacement: &str) -> Option<String> {
    if text.len() < blurred.len() {
        return None;
    }
    let (mut replaced, mut end) = (String::new(), 0);
    for (start, found) in blur(text).match_indices(blurred) {
        replaced.extend([&text[end..start], replacement]);
        end = start + found.len();
    }
    (end > 0).then(|| replaced + &text[end..])
}
