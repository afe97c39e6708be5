//! The pure functions that Terragrunt adds.

use std::collections::BTreeMap;

use super::arguments::{object, text};
use super::{Failure, Outcome};
use crate::hcl::eval::{Attributes, Shape, Text, Value};

pub const NEED_INPUT: &str = "apply import init plan refresh";
pub const NEED_LOCKING: &str = "apply destroy import plan refresh taint untaint";
pub const NEED_PARALLELISM: &str = "apply plan destroy";
pub const NEED_VARS: &str = "apply console destroy import plan push refresh";

/// Objects are merged at every depth and lists are appended; otherwise `over` wins.
pub fn deep_merge(base: &Value, over: &Value) -> Value {
    let mut merged = Merged::Whole(base.clone());
    merged.add(over);
    merged.finish()
}

pub fn deep_merge_all(maps: &[Value]) -> Outcome {
    let mut merged = Merged::Whole(Attributes::new().into());
    for map in maps.iter().filter(|map| **map != Value::Null) {
        object(map)?;
        merged.add(map);
    }
    Ok(merged.finish())
}

/// A merge in progress. A collection stays mutable once it is added to, so each step costs only what it adds.
enum Merged {
    Whole(Value),
    List(Vec<Value>),
    Object(BTreeMap<Text, Merged>),
}

impl Merged {
    fn add(&mut self, over: &Value) {
        match (&mut *self, over) {
            (Self::Whole(Value::List(items) | Value::Set(items)), Value::List(_) | Value::Set(_)) => {
                *self = Self::List(items.to_vec());
                self.add(over);
            }
            (Self::Whole(Value::Object(attributes)), Value::Object(_)) => {
                let entries = attributes.iter().map(|(key, value)| (key.clone(), Self::Whole(value.clone())));
                *self = Self::Object(entries.collect());
                self.add(over);
            }
            (Self::List(items), Value::List(more) | Value::Set(more)) => items.extend_from_slice(more),
            (Self::Object(entries), Value::Object(more)) => more.iter().for_each(|(key, value)| {
                entries.entry(key.clone()).or_insert(Self::Whole(Value::Null)).add(value);
            }),
            _ => {
                *self = Self::Whole(overlay(&std::mem::replace(self, Self::List(Vec::new())).finish(), over))
            }
        }
    }

    fn finish(self) -> Value {
        match self {
            Self::Whole(value) => value,
            Self::List(items) => Value::list(items),
            Self::Object(entries) => {
                Value::object(entries.into_iter().map(|(key, part)| (key, part.finish())))
            }
        }
    }
}

/// Merges two values that are not known to be collections of one kind.
fn overlay(base: &Value, over: &Value) -> Value {
    let is_scalar = |value: &Value| {
        value.candidates().iter().all(|one| match one {
            Value::Unknown(unknown) => matches!(unknown.shape, Shape::Partial(_)),
            _ => one.depth() == 0,
        })
    };
    let cause = match (base, over) {
        _ if is_scalar(base) || is_scalar(over) => return over.clone(),
        (_, Value::Unknown(unknown)) | (Value::Unknown(unknown), _) => &unknown.cause,
        _ => return over.clone(),
    };
    let Some(certain) = over.certain_attributes() else { return cause.any() };
    // The base keeps an attribute only if `over` is known not to have it.
    let mut attributes = over.as_object().and(base.certain_attributes()).cloned().unwrap_or_default();
    for (key, value) in certain {
        let below = if base.candidates().len() > 1 { Some(cause.any()) } else { base.attribute(key) };
        attributes.insert(key.clone(), deep_merge(&below.unwrap_or(Value::Null), value));
    }
    cause.shaped(Shape::AtLeast(attributes))
}

pub fn constraint_check(version: &Value, constraints: &Value) -> Outcome {
    let (version, _) = parse_version(&text(version)?)?;
    let mut satisfied = true;
    for constraint in text(constraints)?.split(',').map(str::trim) {
        let bound = constraint.trim_start_matches(['<', '>', '=', '!', '~']);
        let operator = &constraint[..constraint.len() - bound.len()];
        let (bound, written) = parse_version(bound.trim_start())?;
        satisfied &= match operator {
            "" | "=" => version == bound,
            "!=" => version != bound,
            ">" => version > bound,
            "<" => version < bound,
            ">=" => version >= bound,
            "<=" => version <= bound,
            "~>" => version >= bound && version[..written - 1] == bound[..written - 1],
            _ => return Err(Failure::Unsupported),
        };
    }
    Ok(satisfied.into())
}

/// The three numbers of a release, and how many of them were written. A pre-release is not supported.
fn parse_version(version: &str) -> Outcome<([u64; 3], usize)> {
    let release = version.split_once('+').map_or(version, |(release, _)| release);
    let (mut numbers, mut written) = ([0; 3], 0);
    for part in release.strip_prefix('v').unwrap_or(release).split('.') {
        *numbers.get_mut(written).ok_or(Failure::Unsupported)? =
            part.parse().map_err(|_| Failure::Unsupported)?;
        written += 1;
    }
    Ok((numbers, written))
}
