//! Type conversions, and the search for one type that fits several values.

use std::sync::Arc;

use super::arguments::{expected, flag, number, object, text};
use super::{Failure, Outcome, invalid};
use crate::hcl::eval::{Cause, Shape, Value};

pub fn unchanged(value: &Value) -> Outcome {
    Ok(value.clone())
}

fn unless_null(value: &Value, convert: impl FnOnce(&Value) -> Outcome) -> Outcome {
    if *value == Value::Null { Ok(Value::Null) } else { convert(value) }
}

pub fn tobool(value: &Value) -> Outcome {
    unless_null(value, |value| flag(value).map(Value::Bool))
}

pub fn tonumber(value: &Value) -> Outcome {
    unless_null(value, |value| number(value).map(Value::Number))
}

pub fn tostring(value: &Value) -> Outcome {
    match value {
        Value::Unknown(unknown) if matches!(unknown.shape, Shape::Partial(_)) => Ok(value.clone()),
        _ => unless_null(value, |value| text(value).map(Value::String)),
    }
}

pub fn tolist(value: &Value) -> Outcome {
    unless_null(value, |value| unified_items(value).map(Value::list))
}

pub fn toset(value: &Value) -> Outcome {
    unless_null(value, |value| {
        let items = value.as_items().ok_or_else(|| expected("a list", value))?;
        unify(items.to_vec()).map(Value::set)
    })
}

pub fn tomap(value: &Value) -> Outcome {
    unless_null(value, |value| Ok(with_parts(value, unify(object(value)?.values().cloned().collect())?)))
}

pub fn unified_items(value: &Value) -> Outcome<Vec<Value>> {
    unify(super::arguments::items(value)?.to_vec())
}

/// Converts values to the one type that fits them all: beside a string, a number becomes a string.
pub fn unify(values: Vec<Value>) -> Result<Vec<Value>, Failure> {
    unify_beside(values, None)
}

/// Like [`unify`]. `doubt` is an unknown of the same type as the values, which may contain a string anywhere.
fn unify_beside(values: Vec<Value>, doubt: Option<&Arc<Cause>>) -> Outcome<Vec<Value>> {
    let is_unknown = |value: &&Value| matches!(value, Value::Unknown(_));
    let own_doubt = values.iter().find(is_unknown).and_then(Value::unknown).map(|one| one.cause.clone());
    let doubt = doubt.or(own_doubt.as_ref());
    let typed = || values.iter().filter(|value| !matches!(value, Value::Null | Value::Unknown(_)));

    if typed().all(|value| value.depth() == 0) {
        let as_string = |value: &Value| value.to_text().map_or_else(|| value.clone(), Value::String);
        if typed().any(|value| value.as_str().is_some()) {
            return Ok(values.iter().map(as_string).collect());
        }
        if let Some(cause) = doubt {
            return Ok(values.iter().map(|value| cause.one_of([value.clone(), as_string(value)])).collect());
        }
        if typed().all(|value| matches!(value, Value::Bool(_)))
            || typed().all(|one| one.to_number().is_some())
        {
            return Ok(values);
        }
    } else if typed().all(|value| value.as_object().is_some()) {
        let keys = typed().filter_map(Value::as_object).map(|attributes| attributes.keys());
        let aligned = keys.clone().zip(keys.skip(1)).all(|(a, b)| a.eq(b));
        return unify_parts(&values, aligned, doubt);
    } else if typed().all(|value| value.as_items().is_some()) {
        let has_set = typed().any(|value| matches!(value, Value::Set(_)));
        if has_set && typed().any(|value| matches!(value, Value::List(items) if !items.is_empty())) {
            // Beside a set, a tuple becomes a set and a list does not. tgpipe cannot tell a tuple from a list.
            return Err(Failure::Unsupported);
        }
        let lengths = typed().filter_map(Value::as_items).map(<[Value]>::len);
        let aligned = !has_set && lengths.clone().min() == lengths.max();
        return unify_parts(&values, aligned, doubt);
    }
    // A null of no type makes Terraform put the check off.
    Err(if values.contains(&Value::Null) {
        Failure::Unsupported
    } else {
        invalid("the values differ in type")
    })
}

/// Unifies collections. Those of one shape are unified item by item; otherwise all their items share a type.
fn unify_parts(values: &[Value], aligned: bool, doubt: Option<&Arc<Cause>>) -> Outcome<Vec<Value>> {
    let column_of = |place: usize| if aligned { place } else { 0 };
    let mut columns: Vec<Vec<Value>> = Vec::new();
    for (place, part) in values.iter().flat_map(|value| parts(value).enumerate()) {
        columns.resize_with(columns.len().max(column_of(place) + 1), Vec::new);
        columns[column_of(place)].push(part.clone());
    }
    let unified = columns.into_iter().map(|column| unify_beside(column, doubt).map(Vec::into_iter));
    let mut columns = unified.collect::<Outcome<Vec<_>>>()?;
    let rebuilt = values.iter().map(|value| {
        let places = 0..parts(value).count();
        with_parts(value, places.filter_map(|place| columns[column_of(place)].next()).collect())
    });
    Ok(rebuilt.collect())
}

fn parts(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_items().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|all| all.values()))
}

fn with_parts(value: &Value, parts: Vec<Value>) -> Value {
    match value {
        Value::List(_) => Value::list(parts),
        Value::Set(_) => Value::set(parts),
        Value::Object(attributes) => Value::object(attributes.keys().cloned().zip(parts)),
        _ => value.clone(),
    }
}
