//! Identifies an unknown by the computation that produced it. Two unknowns with one digest are the same operation
//! on the same values, so they have the same result in a real run.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use sha2::{Digest as _, Sha256};

use super::unknown::Unknown;
use super::{Attributes, Shape, Text, Value};

pub type Digest = [u8; 16];

/// How many names of a path into an origin are kept: `dependency.LABEL.outputs.NAME`, and some attributes.
const ORIGIN_NAMES: usize = 6;

#[derive(Clone, Debug, Default)]
pub enum Term {
    /// The unknown has no term yet. In an untraced evaluation it never gets one.
    #[default]
    Pending,
    /// The unknown is computed from something that was not traced, so it equals nothing.
    Lost,
    Made(Arc<Computation>),
}

#[derive(Debug, Default)]
pub struct Computation {
    pub digest: Digest,
    /// The outside values that the unknown is computed from, sorted.
    pub origins: Vec<Origin>,
    /// Whether the result can differ in each run, as that of a command or `timestamp()` can.
    pub is_volatile: bool,
    /// Whether the unknown is its single origin, unchanged.
    is_origin: bool,
    /// For a merge with unknown objects: the known attributes that those objects may replace.
    beneath: BTreeMap<Text, Term>,
}

/// A value that a scope cannot know, and the names that were followed into it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub root: Text,
    pub names: Vec<Text>,
}

impl Term {
    pub fn of(operation: impl Hash, operands: &[&Value]) -> Self {
        let mut builder = TermBuilder::new(operation);
        operands.iter().for_each(|operand| builder.value(operand));
        builder.finish()
    }

    /// The term of an origin itself. `operands` are any further values that identify it.
    pub fn origin(origin: Origin, operands: &[&Value]) -> Self {
        let mut builder = TermBuilder::new((&origin.root, &origin.names));
        operands.iter().for_each(|operand| builder.value(operand));
        let is_origin = builder.origins.is_empty();
        builder.origins.push(origin);
        builder.finish_with(is_origin, BTreeMap::new())
    }

    /// The term of `collection[key]`.
    pub(super) fn index(collection: &Value, key: &Value) -> Self {
        let inner = match (collection.term(), key) {
            (Some(Self::Pending), _) => return Self::Pending,
            (Some(Self::Made(outer)), Value::String(name))
                if outer.is_origin && outer.origins[0].names.len() < ORIGIN_NAMES =>
            {
                Origin {
                    names: [&outer.origins[0].names[..], std::slice::from_ref(name)].concat(),
                    ..outer.origins[0].clone()
                }
            }
            (Some(_), Value::String(name)) => return collection.attribute_term(name),
            _ => return Self::of("index", &[collection, key]),
        };
        let mut builder = TermBuilder::new("index");
        [collection, key].iter().for_each(|operand| builder.value(operand));
        builder.origins = vec![inner];
        builder.finish_with(true, BTreeMap::new())
    }

    /// The term of the unknown part of `merge(objects...)`, which leaves out the known attributes.
    fn merge(objects: &[Value], merged: &Value) -> Self {
        let (mut rest, mut beneath, mut unknowns) = (TermBuilder::new("merge"), BTreeMap::new(), 0usize);
        for object in objects {
            if let Some(term) = object.term() {
                unknowns += 1;
                rest.term(term);
                for (name, over) in term.beneath() {
                    let mut both = TermBuilder::new(unknowns);
                    [beneath.get(name), Some(over)].into_iter().flatten().for_each(|term| both.term(term));
                    beneath.insert(name.clone(), both.finish());
                }
            }
            let is_open =
                |name: &Text| merged.certain_attributes().is_none_or(|certain| !certain.contains_key(name));
            let known = object.certain_attributes().into_iter().flatten().filter(|(name, _)| is_open(name));
            beneath.extend(known.map(|(name, value)| (name.clone(), Self::of(unknowns, &[value]))));
        }
        rest.finish_with(false, beneath)
    }

    pub fn digest(&self) -> Option<&Digest> {
        if let Self::Made(computation) = self { Some(&computation.digest) } else { None }
    }

    fn beneath(&self) -> impl Iterator<Item = (&Text, &Term)> {
        let computation = if let Self::Made(computation) = self { Some(computation) } else { None };
        computation.into_iter().flat_map(|computation| &computation.beneath)
    }
}

/// Digests an operation and its operands.
pub struct TermBuilder {
    hash: Sha256,
    origins: Vec<Origin>,
    is_lost: bool,
    pub(super) is_volatile: bool,
    /// Whether an unknown that has no term yet is expected among the values.
    pub(super) allows_pending: bool,
}

impl TermBuilder {
    pub fn new(operation: impl Hash) -> Self {
        let mut builder = Self {
            hash: Sha256::new(),
            origins: Vec::new(),
            is_lost: false,
            is_volatile: false,
            allows_pending: false,
        };
        operation.hash(&mut builder);
        builder
    }

    pub fn value(&mut self, value: &Value) {
        std::mem::discriminant(value).hash(self);
        match value {
            Value::Null => {}
            Value::Bool(flag) => flag.hash(self),
            Value::Number(number) => number.hash(self),
            Value::String(text) => text.hash(self),
            Value::List(items) | Value::Set(items) => {
                items.len().hash(self);
                items.iter().for_each(|item| self.value(item));
            }
            Value::Object(_) => {}
            Value::Unknown(unknown) => self.rest(&unknown.term),
        }
        value.certain_attributes().map(BTreeMap::len).hash(self);
        for (name, value) in value.certain_attributes().into_iter().flatten() {
            name.hash(self);
            self.value(value);
        }
    }

    fn rest(&mut self, term: &Term) {
        self.term(term);
        term.beneath().count().hash(self);
        for (name, term) in term.beneath() {
            name.hash(self);
            self.term(term);
        }
    }

    pub fn term(&mut self, term: &Term) {
        term.digest().hash(self);
        match term {
            Term::Made(computation) => {
                self.origins.extend_from_slice(&computation.origins);
                self.is_volatile |= computation.is_volatile;
            }
            Term::Pending if self.allows_pending => {}
            Term::Pending | Term::Lost => self.is_lost = true,
        }
    }

    pub fn finish(self) -> Term {
        self.finish_with(false, BTreeMap::new())
    }

    fn finish_with(mut self, is_origin: bool, beneath: BTreeMap<Text, Term>) -> Term {
        self.origins.sort();
        self.origins.dedup();
        let (is_lost, is_volatile, origins) =
            (self.is_lost, self.is_volatile, std::mem::take(&mut self.origins));
        if is_lost {
            Term::Lost
        } else {
            Term::Made(Arc::new(Computation {
                digest: self.digest(),
                origins,
                is_volatile,
                is_origin,
                beneath,
            }))
        }
    }

    /// The digest alone, for input that contains no unknown.
    pub fn digest(self) -> Digest {
        let whole = self.hash.finalize();
        std::array::from_fn(|index| whole[index])
    }
}

impl Hasher for TermBuilder {
    fn write(&mut self, bytes: &[u8]) {
        self.hash.update(bytes);
    }

    fn finish(&self) -> u64 {
        let whole = self.hash.clone().finalize();
        u64::from_le_bytes(std::array::from_fn(|index| whole[index]))
    }
}

impl Value {
    /// The term of an unknown; `None` unless this value itself is unknown.
    pub fn term(&self) -> Option<&Term> {
        if let Self::Unknown(unknown) = self { Some(&unknown.term) } else { None }
    }

    /// The term of one attribute of an unknown object. It does not depend on the other attributes.
    pub fn attribute_term(&self, name: &str) -> Term {
        let Some(term) = self.term() else { return Term::Lost };
        let mut builder = TermBuilder::new(("attribute", name));
        builder.term(term);
        if let Term::Made(computation) = term {
            computation.beneath.get(name).into_iter().for_each(|beneath| builder.term(beneath));
        }
        builder.finish()
    }

    /// The term of everything that an unknown object may contain besides its certain attributes.
    pub fn rest_term(&self) -> Term {
        let Some(term) = self.term() else { return Term::Lost };
        let mut builder = TermBuilder::new("rest");
        builder.rest(term);
        builder.finish()
    }

    /// Sets the term of each unknown in this value that has none. `term` is called only if there is such an
    /// unknown.
    pub fn stamped(self, term: impl FnOnce() -> Term) -> Self {
        if self.is_pending() { self.stamp(&term(), false, &mut 0) } else { self }
    }

    /// Sets the terms of this value, which is the result of `merge` on these objects.
    pub fn stamped_as_merge_of(self, objects: &[Value]) -> Self {
        match &self {
            Self::Unknown(unknown) if !objects.iter().any(Self::is_pending) => {
                let (cause, shape) = (unknown.cause.clone(), unknown.shape.clone());
                Self::Unknown(Arc::new(Unknown { cause, shape, term: Term::merge(objects, &self) }))
            }
            _ => self,
        }
    }

    /// Sets each unknown's term from `term` and the unknown's position in this value.
    pub(super) fn stamp(&self, term: &Term, replaces: bool, count: &mut usize) -> Self {
        if self.is_known() || !replaces && !self.is_pending() {
            return self.clone();
        }
        let is_whole = std::mem::replace(count, *count + 1) == 0;
        let place = *count;
        let mut inside = |value: &Value| value.stamp(term, replaces, count);
        let mut each = |attributes: &Attributes| {
            Attributes::from_iter(attributes.iter().map(|(name, value)| (name.clone(), inside(value))))
        };
        match self {
            Self::Object(attributes) => Self::from(each(attributes)),
            Self::Unknown(unknown) => {
                let shape = match &unknown.shape {
                    Shape::AtLeast(attributes) => Shape::AtLeast(each(attributes)),
                    other => other.clone(),
                };
                let term = match &unknown.term {
                    Term::Made(_) | Term::Lost if !replaces => unknown.term.clone(),
                    _ if is_whole => term.clone(),
                    _ => {
                        let mut builder = TermBuilder::new(place);
                        builder.term(term);
                        builder.finish()
                    }
                };
                Self::Unknown(Arc::new(Unknown { cause: unknown.cause.clone(), shape, term }))
            }
            Self::List(items) => Self::list(items.iter().map(inside)),
            Self::Set(items) => Self::set(items.iter().map(inside)),
            known => known.clone(),
        }
    }
}
