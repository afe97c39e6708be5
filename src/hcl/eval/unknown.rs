//! Values that only a real run can tell, and the parts of them that are known.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use super::Term;
use super::value::{Attributes, Text, Value};
use crate::diagnostic::{Diagnostic, Span};
use crate::hcl::syntax::HOLE;

/// Past this many candidates, only their common prefix is kept.
pub const MAX_CANDIDATES: usize = 64;

#[derive(Debug)]
pub struct Unknown {
    pub cause: Arc<Cause>,
    pub shape: Shape,
    /// The computation that produced the unknown. It is ignored in comparisons, so that tracing changes no value.
    pub term: Term,
}

impl Ord for Unknown {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.cause, &self.shape).cmp(&(&other.cause, &other.shape))
    }
}

impl PartialOrd for Unknown {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Unknown {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Unknown {}

/// Where an unknown came from. It never contains a value, which could be a secret.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    /// The cause, as the end of a sentence that starts with "it depends on".
    pub what: Cow<'static, str>,
    pub span: Option<Span>,
    pub kind: CauseKind,
}

/// The kinds of [`Cause`] that are treated differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CauseKind {
    /// An expression that fails here, although it may work in a job.
    Failure,
    /// An attribute of a resource or a data source.
    Resource,
    /// The output of `run_cmd`.
    Command,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Any,
    /// A string that is known except at each [`HOLE`].
    Partial(Text),
    /// One of these, none of which is itself a `OneOf`.
    OneOf(Vec<Value>),
    /// An object with at least these attributes.
    AtLeast(Attributes),
}

impl Cause {
    pub fn new(what: impl Into<Cow<'static, str>>, span: impl Into<Option<Span>>) -> Arc<Self> {
        Arc::new(Self { what: what.into(), span: span.into(), kind: CauseKind::Other })
    }

    pub fn of_resource(span: Span) -> Arc<Self> {
        Arc::new(Self {
            what: "a value that only a run gives".into(),
            span: Some(span),
            kind: CauseKind::Resource,
        })
    }

    pub fn of_command(span: Span) -> Arc<Self> {
        Arc::new(Self { what: "`run_cmd()`".into(), span: Some(span), kind: CauseKind::Command })
    }

    pub fn of_error(error: &Diagnostic) -> Arc<Self> {
        let what = format!("an expression that fails ({})", error.message).into();
        Arc::new(Self { what, span: error.span.clone(), kind: CauseKind::Failure })
    }

    pub fn shaped(self: &Arc<Self>, shape: Shape) -> Value {
        Value::Unknown(Arc::new(Unknown { cause: self.clone(), shape, term: Term::Pending }))
    }

    pub fn any(self: &Arc<Self>) -> Value {
        self.shaped(Shape::Any)
    }

    pub fn starting_with(self: &Arc<Self>, prefix: &str) -> Value {
        self.partial(&format!("{prefix}{HOLE}"))
    }

    /// A string from text that may have holes.
    pub fn partial(self: &Arc<Self>, text: &str) -> Value {
        match text.matches(HOLE).count() * HOLE.len_utf8() {
            0 => text.into(),
            holes if holes == text.len() => self.any(),
            _ => self.shaped(Shape::Partial(text.into())),
        }
    }

    /// One of `values`, which is that value itself when they all agree.
    pub fn one_of(self: &Arc<Self>, values: impl IntoIterator<Item = Value>) -> Value {
        let mut candidates = Vec::new();
        values.into_iter().for_each(|value| candidates.extend_from_slice(value.candidates()));
        candidates.sort();
        candidates.dedup();
        match candidates.as_slice() {
            [only] if only.is_known() => only.clone(),
            few if (1..=MAX_CANDIDATES).contains(&few.len()) => self.shaped(Shape::OneOf(candidates)),
            many => self.starting_with(common_prefix(many)),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.what)?;
        self.span.as_ref().map_or(Ok(()), |span| write!(formatter, " at {span}"))
    }
}

impl Unknown {
    pub(super) fn weight(&self) -> usize {
        let own = if let Shape::Partial(text) = &self.shape { text.len() } else { 0 };
        self.parts().map(Value::weight).fold(own, usize::saturating_add)
    }

    pub(super) fn depth(&self) -> usize {
        self.parts().map(|part| part.depth() + 1).max().unwrap_or(0)
    }

    fn parts(&self) -> impl Iterator<Item = &Value> {
        let candidates = if let Shape::OneOf(values) = &self.shape { Some(values) } else { None };
        let attributes = if let Shape::AtLeast(attributes) = &self.shape { Some(attributes) } else { None };
        candidates.into_iter().flatten().chain(attributes.into_iter().flat_map(Attributes::values))
    }
}

impl Value {
    /// Everything this value may be: itself, unless it is one of several.
    pub fn candidates(&self) -> &[Value] {
        match self {
            Self::Unknown(unknown) => match &unknown.shape {
                Shape::OneOf(candidates) => candidates,
                _ => std::slice::from_ref(self),
            },
            _ => std::slice::from_ref(self),
        }
    }

    /// As much of the start of a string as is known.
    pub fn known_prefix(&self) -> &str {
        match self {
            Self::String(text) => text,
            Self::Unknown(unknown) => match &unknown.shape {
                Shape::Partial(text) => text.split(HOLE).next().unwrap_or(""),
                Shape::OneOf(candidates) => common_prefix(candidates),
                _ => "",
            },
            _ => "",
        }
    }

    /// This value as a string, with a [`HOLE`] for each unknown part; `None` if it cannot be a string.
    pub fn with_holes(&self) -> Option<Text> {
        match self {
            Self::Unknown(unknown) => Some(match &unknown.shape {
                Shape::Partial(text) => text.clone(),
                _ => format!("{}{HOLE}", self.known_prefix()).into(),
            }),
            known => known.to_text(),
        }
    }

    /// The attributes that this value certainly has, if it is an object.
    pub fn certain_attributes(&self) -> Option<&Attributes> {
        let Self::Unknown(unknown) = self else { return self.as_object() };
        if let Shape::AtLeast(attributes) = &unknown.shape { Some(attributes) } else { None }
    }

    /// An object's attribute; `None` only if it is certain that there is none.
    pub fn attribute(&self, name: &str) -> Option<Value> {
        let Self::Unknown(unknown) = self else { return self.as_object()?.get(name).cloned() };
        Some(match &unknown.shape {
            Shape::Any if self.is_pending() => self.clone(),
            Shape::AtLeast(attributes) if attributes.contains_key(name) => attributes[name].clone(),
            Shape::OneOf(candidates) => {
                unknown.cause.one_of(candidates.iter().map(|one| one.attribute(name).unwrap_or(Self::Null)))
            }
            _ => unknown.cause.any(),
        })
    }
}

/// Applies `operation` to every combination of the values' candidates. A combination that fails yields null. The
/// result is an error only if all of them fail.
pub fn across<E>(
    values: &[Value],
    mut operation: impl FnMut(&[Value]) -> Result<Value, E>,
) -> Result<Value, E> {
    let undecided = |value: &Value| match value {
        Value::Unknown(unknown) if matches!(unknown.shape, Shape::OneOf(_)) => Some(unknown.cause.clone()),
        _ => None,
    };
    let Some(cause) = values.iter().find_map(undecided) else { return operation(values) };
    let count = values.iter().fold(1usize, |count, value| count.saturating_mul(value.candidates().len()));
    if count > MAX_CANDIDATES {
        let blur = |value: &Value| {
            undecided(value).map_or(value.clone(), |cause| cause.starting_with(value.known_prefix()))
        };
        return operation(&values.iter().map(blur).collect::<Vec<_>>());
    }
    let mut results: Vec<_> = (0..count)
        .map(|mut combination| {
            let pick = |value: &Value| {
                let candidates = value.candidates();
                let picked = candidates[combination % candidates.len()].clone();
                combination /= candidates.len();
                picked
            };
            operation(&values.iter().map(pick).collect::<Vec<_>>())
        })
        .collect();
    if results.iter().all(Result::is_err) {
        return results.swap_remove(0);
    }
    Ok(cause.one_of(results.into_iter().map(|result| result.unwrap_or(Value::Null))))
}

fn common_prefix(values: &[Value]) -> &str {
    let shorten = |common: &'_ str, next: &'_ str| -> usize {
        common.chars().zip(next.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    };
    values
        .iter()
        .map(Value::known_prefix)
        .reduce(|common, next| &common[..shorten(common, next)])
        .unwrap_or("")
}
