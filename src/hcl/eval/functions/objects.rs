//! Functions on maps and objects.

use std::collections::BTreeMap;

use super::arguments::{items, list, object, text, wrong_count};
use super::limits::SizeLimit;
use super::{Failure, Outcome, invalid};
use crate::hcl::eval::{Attributes, Shape, Text, Value};

pub fn keys(map: &Value) -> Outcome {
    Ok(Value::list(object(map)?.keys().cloned().map(Value::String)))
}

pub fn values(map: &Value) -> Outcome {
    Ok(Value::list(object(map)?.values().cloned()))
}

pub fn lookup(arguments: &[Value]) -> Outcome {
    let (map, key, default) = match arguments {
        [map, key] => (map, key, None),
        [map, key, default] => (map, key, Some(default)),
        _ => return Err(wrong_count()),
    };
    if let Value::Unknown(unknown) = key {
        let start = key.known_prefix();
        let possible = object(map)?.iter().filter(|(name, _)| name.starts_with(start));
        return Ok(unknown.cause.one_of(possible.map(|(_, value)| value).chain(default).cloned()));
    }
    if !matches!(map, Value::Unknown(unknown) if matches!(unknown.shape, Shape::AtLeast(_))) {
        object(map)?;
    }
    let found = map.attribute(&text(key)?).or_else(|| default.cloned());
    found.ok_or_else(|| invalid("the key is not in the map, and there is no default"))
}

pub fn merge(maps: &[Value]) -> Outcome {
    let mut merged = Attributes::new();
    let mut doubt = None;
    for map in maps {
        match map {
            Value::Null => {}
            Value::Unknown(unknown) => {
                doubt = Some(&unknown.cause);
                merged = if let Shape::AtLeast(known) = &unknown.shape {
                    known.clone()
                } else {
                    Attributes::new()
                };
            }
            // Terraform stops checking types at a null, and then takes an empty list for an empty map.
            Value::List(items) if items.is_empty() && maps.contains(&Value::Null) => {
                return Err(Failure::Unsupported);
            }
            _ => merged.extend(object(map)?.iter().map(|(key, value)| (key.clone(), value.clone()))),
        }
    }
    Ok(match doubt {
        Some(cause) => cause.shaped(Shape::AtLeast(merged)),
        None => merged.into(),
    })
}

pub fn transpose(map: &Value) -> Outcome {
    let mut budget = SizeLimit::default();
    let mut transposed = BTreeMap::<Text, Vec<Value>>::new();
    for (key, names) in object(map)? {
        for name in items(names)? {
            transposed.entry(text(name)?).or_default().push(budget.admit(Value::String(key.clone()))?);
        }
    }
    Ok(Value::object(transposed.into_iter().map(|(name, keys)| (name, Value::list(keys)))))
}

pub fn zipmap(keys: &Value, values: &Value) -> Outcome {
    let keys = items(keys)?.iter().map(text).collect::<Outcome<Vec<_>>>()?;
    let values = list(values)?;
    if keys.len() != values.len() {
        return Err(invalid("the keys and the values differ in length"));
    }
    Ok(Value::object(keys.into_iter().zip(values.iter().cloned())))
}
