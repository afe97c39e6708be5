//! The values of HCL, and the value that is not known.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use rust_decimal::Decimal;

use super::Term;
use super::unknown::Unknown;

/// The largest value, as [`Value::weight`] counts it.
pub const MAX_VALUE_WEIGHT: usize = 32 << 20;
pub const MAX_VALUE_DEPTH: usize = 256;
const WEIGHT_OF_A_VALUE: usize = 16;

pub type Text = Arc<str>;
pub type Attributes = BTreeMap<Text, Value>;

/// An HCL value, which is cheap to clone. Tuples are lists and maps are objects. Numbers are decimal, so `0.1 +
/// 0.2` is `0.3`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Null,
    Bool(bool),
    Number(Decimal),
    String(Text),
    List(Arc<Collection<Vec<Value>>>),
    /// A set, which is sorted with null last and has no repeats.
    Set(Arc<Collection<Vec<Value>>>),
    Object(Arc<Collection<Attributes>>),
    Unknown(Arc<Unknown>),
}

/// Items with their totals. Values share their parts, so a small expression can build one too large to
/// walk; the totals tell that without walking it.
#[derive(Debug)]
pub struct Collection<T> {
    items: T,
    weight: usize,
    depth: usize,
    unknown: Option<Arc<Unknown>>,
    is_pending: bool,
}

impl Value {
    pub fn list(items: impl IntoIterator<Item = Value>) -> Self {
        Self::List(Collection::of_items(items.into_iter().collect()))
    }

    pub fn set(items: impl IntoIterator<Item = Value>) -> Self {
        let mut items: Vec<_> = items.into_iter().collect();
        items.sort_by(|a, b| (*a == Self::Null, a).cmp(&(*b == Self::Null, b)));
        items.dedup_by(|a, b| a.is_known() && a == b);
        Self::Set(Collection::of_items(items))
    }

    /// Builds an object. If a key is repeated, the last one wins.
    pub fn object<K: Into<Text>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        let mut attributes = Attributes::new();
        attributes.extend(entries.into_iter().map(|(key, value)| (key.into(), value)));
        attributes.into()
    }

    /// The first unknown in this value, at any depth.
    pub fn unknown(&self) -> Option<&Arc<Unknown>> {
        match self {
            Self::Unknown(unknown) => Some(unknown),
            Self::List(items) | Self::Set(items) => items.unknown.as_ref(),
            Self::Object(attributes) => attributes.unknown.as_ref(),
            _ => None,
        }
    }

    /// Whether this value, one inside it, or one that it may be passes the test.
    pub fn any(&self, test: &impl Fn(&Value) -> bool) -> bool {
        self.candidates().iter().any(|value| {
            let attributes = value.certain_attributes().into_iter().flat_map(Attributes::values);
            test(value)
                || value.as_items().unwrap_or_default().iter().chain(attributes).any(|inner| inner.any(test))
        })
    }

    /// Whether nothing in this value is unknown.
    pub fn is_known(&self) -> bool {
        self.unknown().is_none()
    }

    /// Whether an unknown in this value has no term yet.
    pub fn is_pending(&self) -> bool {
        match self {
            Self::Unknown(unknown) => {
                matches!(unknown.term, Term::Pending)
                    || self.certain_attributes().is_some_and(|known| known.values().any(Self::is_pending))
            }
            Self::List(items) | Self::Set(items) => items.is_pending,
            Self::Object(attributes) => attributes.is_pending,
            _ => false,
        }
    }

    /// Roughly the bytes that this value would take with nothing shared.
    pub fn weight(&self) -> usize {
        WEIGHT_OF_A_VALUE.saturating_add(match self {
            Self::String(text) => text.len(),
            Self::List(items) | Self::Set(items) => items.weight,
            Self::Object(attributes) => attributes.weight,
            Self::Unknown(unknown) => unknown.weight(),
            _ => 0,
        })
    }

    pub fn depth(&self) -> usize {
        match self {
            Self::List(items) | Self::Set(items) => items.depth,
            Self::Object(attributes) => attributes.depth,
            Self::Unknown(unknown) => unknown.depth(),
            _ => 0,
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a bool",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::List(_) => "a list",
            Self::Set(_) => "a set",
            Self::Object(_) => "an object",
            Self::Unknown(_) => "an unknown value",
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The items of a list or a set.
    pub fn as_items(&self) -> Option<&[Value]> {
        if let Self::List(items) | Self::Set(items) = self { Some(items) } else { None }
    }

    pub fn as_object(&self) -> Option<&Attributes> {
        if let Self::Object(attributes) = self { Some(attributes) } else { None }
    }

    /// HCL's implicit conversion to a string.
    pub fn to_text(&self) -> Option<Text> {
        match self {
            Self::String(text) => Some(text.clone()),
            Self::Bool(flag) => Some(flag.to_string().into()),
            Self::Number(number) => Some(number.normalize().to_string().into()),
            _ => None,
        }
    }

    /// HCL's implicit conversion to a number.
    pub fn to_number(&self) -> Option<Decimal> {
        match self {
            Self::Number(number) => Some(*number),
            Self::String(text) => parse_number(text),
            _ => None,
        }
    }

    /// HCL's implicit conversion to a bool.
    pub fn to_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            Self::String(text) if matches!(&**text, "true" | "1") => Some(true),
            Self::String(text) if matches!(&**text, "false" | "0") => Some(false),
            _ => None,
        }
    }
}

fn parse_number(text: &str) -> Option<Decimal> {
    if text.contains('_') {
        None
    } else if text.contains(['e', 'E']) {
        Decimal::from_scientific(text).ok()
    } else {
        text.parse().ok()
    }
}

impl<T> Collection<T> {
    fn new(items: T, values: impl Fn(&T, &mut dyn FnMut(usize, &Value))) -> Arc<Self> {
        let (mut weight, mut depth, mut unknown, mut is_pending) = (0usize, 0, None, false);
        values(&items, &mut |key_length, value| {
            weight = weight.saturating_add(key_length).saturating_add(value.weight());
            depth = depth.max(value.depth());
            is_pending = is_pending || value.is_pending();
            unknown = unknown.take().or_else(|| value.unknown().cloned());
        });
        Arc::new(Self { items, weight, depth: depth + 1, unknown, is_pending })
    }
}

impl Collection<Vec<Value>> {
    fn of_items(items: Vec<Value>) -> Arc<Self> {
        Self::new(items, |items, count| items.iter().for_each(|item| count(0, item)))
    }
}

impl<T> Deref for Collection<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.items
    }
}

impl<T: PartialEq> PartialEq for Collection<T> {
    fn eq(&self, other: &Self) -> bool {
        self.items == other.items
    }
}

impl<T: Eq> Eq for Collection<T> {}

impl<T: Ord> PartialOrd for Collection<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Ord> Ord for Collection<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.items.cmp(&other.items)
    }
}

impl From<Attributes> for Value {
    fn from(attributes: Attributes) -> Self {
        Self::Object(Collection::new(attributes, |attributes, count| {
            attributes.iter().for_each(|(key, value)| count(key.len(), value));
        }))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::Number(number.into())
    }
}
