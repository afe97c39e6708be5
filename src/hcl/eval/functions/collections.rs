//! Functions on sets, and on collections of any kind.

use std::collections::BTreeSet;

use unicode_segmentation::UnicodeSegmentation;

use super::arguments::{flag, items, wrong_count};
use super::conversion::{unified_items, unify};
use super::limits::{bounded_list, fit};
use super::{Failure, Outcome, Value, invalid};

pub fn length(value: &Value) -> Outcome {
    Ok(Value::from(match value {
        Value::String(text) => text.graphemes(true).count(),
        Value::Object(attributes) => attributes.len(),
        _ => items(value)?.len(),
    }))
}

fn flags(list: &Value) -> Outcome<Vec<bool>> {
    items(list)?.iter().map(|item| if *item == Value::Null { Ok(false) } else { flag(item) }).collect()
}

pub fn alltrue(list: &Value) -> Outcome {
    Ok((!flags(list)?.contains(&false)).into())
}

pub fn anytrue(list: &Value) -> Outcome {
    Ok(flags(list)?.contains(&true).into())
}

pub fn contains(list: &Value, wanted: &Value) -> Outcome {
    let found = items(list)?.contains(wanted);
    // Whether a null is accepted depends on its type.
    let certain = wanted.is_known() && *wanted != Value::Null && (found || list.is_known());
    if certain { Ok(found.into()) } else { Err(Failure::Unsupported) }
}

pub fn one(list: &Value) -> Outcome {
    match items(list)? {
        [] => Ok(Value::Null),
        [only] => Ok(only.clone()),
        _ => Err(invalid("the list has more than one item")),
    }
}

pub fn coalesce(values: &[Value]) -> Outcome {
    let mut values = unify(values.to_vec())?.into_iter();
    let is_blank = |value: &Value| *value == Value::Null || value.as_str() == Some("");
    let first =
        values.find(|value| !is_blank(value)).ok_or_else(|| invalid("every argument is null or empty"))?;
    let may_be_blank =
        |one: &Value| is_blank(one) || matches!(one, Value::Unknown(_)) && one.known_prefix().is_empty();
    if first.candidates().iter().any(may_be_blank) { Err(Failure::Unsupported) } else { Ok(first) }
}

/// Folds sets after giving all their items one type.
fn combine(first: &Value, rest: &[Value], step: fn(&mut BTreeSet<Value>, BTreeSet<Value>)) -> Outcome {
    let sets = std::iter::once(first).chain(rest).map(unified_items).collect::<Outcome<Vec<_>>>()?;
    let mut unified = unify(sets.concat())?.into_iter();
    let mut sets = sets.iter().map(|set| unified.by_ref().take(set.len()).collect());
    let mut result = sets.next().unwrap_or_default();
    sets.for_each(|set| step(&mut result, set));
    Ok(Value::set(result))
}

pub fn setunion(first: &Value, rest: &[Value]) -> Outcome {
    combine(first, rest, |all, set| all.extend(set))
}

pub fn setintersection(first: &Value, rest: &[Value]) -> Outcome {
    combine(first, rest, |all, set| all.retain(|item| set.contains(item)))
}

pub fn setsubtract(from: &Value, removed: &Value) -> Outcome {
    combine(from, std::slice::from_ref(removed), |all, set| all.retain(|item| !set.contains(item)))
}

pub fn setproduct(arguments: &[Value]) -> Outcome {
    if arguments.len() < 2 {
        return Err(wrong_count());
    }
    let factors = arguments.iter().map(unified_items).collect::<Outcome<Vec<_>>>()?;
    let total = factors.iter().map(Vec::len).fold(1, usize::saturating_mul);
    fit(total.saturating_mul(factors.len()).saturating_mul(Value::Null.weight()))?;
    let product = bounded_list((0..total).map(|row| {
        let mut stride = total;
        Ok(Value::list(factors.iter().map(|factor| {
            stride /= factor.len();
            factor[row / stride % factor.len()].clone()
        })))
    }))?;
    let ordered = arguments.iter().all(|argument| matches!(argument, Value::List(_)));
    Ok(if ordered { product } else { Value::set(items(&product)?.to_vec()) })
}
