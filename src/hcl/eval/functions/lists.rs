//! Functions on lists.

use std::collections::BTreeSet;

use super::arguments::{count, integer, items, list, text, wrong_count};
use super::conversion::{unified_items, unify};
use super::limits::{bounded_list, fit};
use super::{Failure, Outcome, Value, invalid};
use crate::hcl::eval::Shape;

pub fn chunklist(whole: &Value, size: &Value) -> Outcome {
    let size = Some(count(size)?).filter(|size| *size > 0).unwrap_or(usize::MAX);
    bounded_list(unified_items(whole)?.chunks(size).map(|chunk| Ok(Value::list(chunk.to_vec()))))
}

pub fn coalescelist(lists: &[Value]) -> Outcome {
    for candidate in lists {
        if *candidate != Value::Null && !list(candidate)?.is_empty() {
            return Ok(candidate.clone());
        }
    }
    Err(invalid("every list is empty"))
}

pub fn compact(strings: &Value) -> Outcome {
    let kept = items(strings)?.iter().filter(|item| **item != Value::Null && item.as_str() != Some(""));
    bounded_list(kept.map(|item| text(item).map(Value::String)))
}

pub fn concat(lists: &[Value]) -> Outcome {
    if lists.is_empty() {
        return Err(wrong_count());
    }
    fit(lists.iter().map(Value::weight).sum())?;
    Ok(Value::list(lists.iter().map(list).collect::<Outcome<Vec<_>>>()?.concat()))
}

pub fn distinct(repeating: &Value) -> Outcome {
    let mut seen = BTreeSet::new();
    Ok(Value::list(unified_items(repeating)?.into_iter().filter(|item| seen.insert(item.clone()))))
}

pub fn element(from: &Value, index: &Value) -> Outcome {
    let items = list(from)?;
    if let Value::Unknown(unknown) = index {
        return Ok(unknown.cause.one_of(items.iter().cloned()));
    }
    let place = integer(index)?.checked_rem_euclid(items.len() as i64);
    place.map(|place| items[place as usize].clone()).ok_or_else(|| invalid("the list is empty"))
}

pub fn flatten(nested: &Value) -> Outcome {
    fn gather(nested: &Value, flat: &mut Vec<Value>) -> Outcome<()> {
        items(nested)?.iter().try_for_each(|item| {
            if item.as_items().is_some() {
                return gather(item, flat);
            }
            if item.candidates().iter().any(may_be_a_list) {
                return Err(Failure::Unsupported);
            }
            flat.push(item.clone());
            Ok(())
        })
    }
    let mut flat = Vec::new();
    gather(nested, &mut flat)?;
    Ok(Value::list(flat))
}

fn may_be_a_list(value: &Value) -> bool {
    value.as_items().is_some() || matches!(value, Value::Unknown(unknown) if unknown.shape == Shape::Any)
}

pub fn index(within: &Value, wanted: &Value) -> Outcome {
    let place = list(within)?.iter().position(|item| item == wanted);
    place.map(Value::from).ok_or_else(|| invalid("the item is not in the list"))
}

pub fn matchkeys(values: &Value, keys: &Value, wanted: &Value) -> Outcome {
    let values = unified_items(values)?;
    if values.len() != items(keys)?.len() {
        return Err(invalid("the values and the keys differ in length"));
    }
    let mut keys = unify([items(keys)?, items(wanted)?].concat())?;
    let wanted = BTreeSet::from_iter(keys.split_off(values.len()));
    Ok(Value::list(values.into_iter().zip(keys).filter(|(_, key)| wanted.contains(key)).map(|(one, _)| one)))
}

pub fn reverse(forwards: &Value) -> Outcome {
    Ok(Value::list(items(forwards)?.iter().rev().cloned()))
}

pub fn slice(whole: &Value, start: &Value, end: &Value) -> Outcome {
    let part = list(whole)?.get(count(start)?..count(end)?);
    Ok(Value::list(part.ok_or_else(|| invalid("the indexes are out of range"))?.to_vec()))
}

pub fn sort(strings: &Value) -> Outcome {
    let mut strings = items(strings)?.iter().map(text).collect::<Outcome<Vec<_>>>()?;
    strings.sort();
    Ok(Value::list(strings.into_iter().map(Value::String)))
}
