//! Lays planned outputs over real ones for Terragrunt, which has no unknown values.
//!
//! A stand-in takes the place of each unknown. It is the output's old value if there is one, since functions
//! such as `cidrsubnet` accept that. A second set differs from the first in every part and in its length.

use ipnet::Ipv4Net;
use serde_json::{Map, Value, json};

use crate::engine::upstream::PrintedOutputs;
use crate::plan::{OutputChanges, PlannedValue};

/// The texts that are tried, in turn, for an unknown string with no old value.
const MADE_UP: [&str; 2] = ["arn:aws:tgpipe:eu-west-1:123456789012:stand-in/a/b.c.d,e", "10.0.0.0/8"];

#[derive(Clone, Copy, Default)]
pub struct StandIns {
    /// Which kind of value is made up. The last kind is a list, for an output whose type is not known.
    kind: usize,
    is_second: bool,
}

impl StandIns {
    /// Each first set that is worth trying.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..=MADE_UP.len()).map(|kind| Self { kind, is_second: false })
    }

    pub fn second(self) -> Self {
        Self { is_second: true, ..self }
    }

    pub fn lay_over(self, changes: &OutputChanges, outputs: &mut PrintedOutputs) {
        outputs.retain(|name, _| !changes.removed.contains(name));
        for (name, planned) in &changes.changed {
            let old = outputs.get(name).unwrap_or(&Value::Null);
            let value = self.value(planned, &old["value"]);
            let r#type = type_of(&value, planned);
            outputs.insert(
                name.clone(),
                json!({"sensitive": old["sensitive"] == true, "type": r#type, "value": value}),
            );
        }
    }

    fn value(self, planned: &PlannedValue, old: &Value) -> Value {
        let field = |(key, field): (&String, &PlannedValue)| (key.clone(), self.value(field, &old[key]));
        match planned {
            PlannedValue::Plain(value) => value.clone(),
            PlannedValue::Object(fields) => fields.iter().map(field).collect(),
            PlannedValue::Edited(changes) => {
                let mut fields = old.as_object().cloned().unwrap_or_default();
                fields.retain(|key, _| !changes.removed.contains(key));
                fields.extend(changes.changed.iter().map(field));
                fields.into()
            }
            PlannedValue::List { items, .. } => {
                let item = |(index, item): (usize, &PlannedValue)| match item {
                    PlannedValue::OldItem(old_index) => old[old_index].clone(),
                    // Two items of a set may not be equal.
                    PlannedValue::Unknown(_) if old[index].is_null() => {
                        numbered(self.value(item, &Value::Null), index)
                    }
                    _ => self.value(item, &old[index]),
                };
                items.iter().enumerate().map(item).collect()
            }
            PlannedValue::OldItem(_) => Value::Null,
            PlannedValue::Unknown(r#type) => {
                let first = if fits(old, r#type) { old.clone() } else { self.made_up(r#type) };
                if self.is_second { other_than(&first, r#type) } else { first }
            }
        }
    }

    fn made_up(self, r#type: &Value) -> Value {
        let text = || json!(MADE_UP.get(self.kind).unwrap_or(&MADE_UP[0]));
        let several = |item: Value| (0..3).map(|index| numbered(item.clone(), index)).collect();
        match (r#type.as_str().or(r#type[0].as_str()), &r#type[1]) {
            (Some("string"), _) => text(),
            (Some("number"), _) => json!(1),
            (Some("bool"), _) => json!(true),
            (Some("list" | "set"), item) => several(self.made_up(item)),
            (Some("map"), item) => json!({"stand-in": self.made_up(item)}),
            (Some("tuple"), Value::Array(items)) => items.iter().map(|item| self.made_up(item)).collect(),
            (Some("object"), Value::Object(fields)) => {
                fields.iter().map(|(key, it)| (key.clone(), self.made_up(it))).collect()
            }
            _ if self.kind == MADE_UP.len() => several(text()),
            _ => text(),
        }
    }
}

/// Whether an old value can stand in for an unknown of this type.
fn fits(old: &Value, r#type: &Value) -> bool {
    match (r#type.as_str().or(r#type[0].as_str()), old) {
        (_, Value::Null) => false,
        (Some("object"), Value::Object(fields)) => r#type[1].as_object().is_some_and(|types| {
            types.len() == fields.len() && types.iter().all(|(key, r#type)| fits(&old[key], r#type))
        }),
        (Some("tuple"), Value::Array(items)) => r#type[1].as_array().is_some_and(|types| {
            types.len() == items.len() && items.iter().zip(types).all(|(item, r#type)| fits(item, r#type))
        }),
        (Some("list" | "set") | Some("dynamic") | None, Value::Array(items)) => !items.is_empty(),
        (Some("map") | Some("dynamic") | None, Value::Object(_)) => true,
        (Some("string"), Value::String(_))
        | (Some("number"), Value::Number(_))
        | (Some("bool"), Value::Bool(_)) => true,
        (kind, _) => matches!(kind, Some("dynamic") | None),
    }
}

fn numbered(value: Value, index: usize) -> Value {
    match value {
        Value::String(text) if index > 0 && text.parse::<Ipv4Net>().is_ok() => {
            json!(format!("{}.0.0.0/8", 11 + index % 100))
        }
        Value::String(text) if index > 0 => json!(format!("{text}{index}")),
        Value::Number(_) => json!(index + 1),
        other => other,
    }
}

/// A value of the same type that has nothing in common with this one.
fn other_than(value: &Value, r#type: &Value) -> Value {
    match value {
        Value::Null => json!("stand-in"),
        Value::Bool(flag) => json!(!flag),
        Value::Number(number) => json!(number.as_i64().unwrap_or(0).saturating_add(11)),
        Value::String(text) => other_text(text).into(),
        Value::Array(items) => {
            let item_type = |index: usize| if r#type[0] == "tuple" { &r#type[1][index] } else { &r#type[1] };
            let mut others: Vec<_> =
                items.iter().enumerate().map(|(index, item)| other_than(item, item_type(index))).collect();
            if r#type[0] != "tuple" {
                others.push(other_than(others.first().unwrap_or(&Value::Null), &r#type[1]));
            }
            others.into()
        }
        Value::Object(fields) => {
            let field_type = |key: &str| if r#type[0] == "object" { &r#type[1][key] } else { &r#type[1] };
            let mut others: Map<_, _> =
                fields.iter().map(|(key, it)| (key.clone(), other_than(it, field_type(key)))).collect();
            if r#type[0] != "object" {
                others.insert(
                    "tgpipe-stand-in".into(),
                    others.values().next().cloned().unwrap_or(json!("stand-in")),
                );
            }
            others.into()
        }
    }
}

/// It keeps the form of a network, of JSON and of anything that is split at its punctuation.
fn other_text(text: &str) -> String {
    if let Ok(network) = text.parse::<Ipv4Net>() {
        let octets =
            network.addr().octets().map(|octet| if octet < 100 { octet + 128 } else { octet % 50 + 1 });
        return Ipv4Net::new(octets.into(), network.prefix_len().saturating_sub(1))
            .map_or_else(|_| text.into(), |it| it.trunc().to_string());
    }
    if let Some(json) = serde_json::from_str::<Value>(text).ok().filter(|it| it.is_object() || it.is_array())
    {
        return other_than(&json, &Value::Null).to_string();
    }
    let shifted = text.chars().map(|next| match next {
        '9' => '1',
        'z' | 'Z' => char::from(next as u8 - 25),
        _ if next.is_ascii_alphanumeric() => char::from(next as u8 + 1),
        _ => next,
    });
    shifted.chain(['1']).collect()
}

/// The type that `output -json` would print beside a value.
fn type_of(value: &Value, planned: &PlannedValue) -> Value {
    let any = &PlannedValue::Plain(Value::Null);
    match (value, planned) {
        (Value::Null | Value::String(_), _) => json!("string"),
        (Value::Bool(_), _) => json!("bool"),
        (Value::Number(_), _) => json!("number"),
        (Value::Array(items), _) => {
            let types: Vec<_> = items.iter().map(|item| type_of(item, any)).collect();
            let is_set = matches!(planned, PlannedValue::List { is_set: true, .. })
                || matches!(planned, PlannedValue::Unknown(it) if it[0] == "set");
            match types.first().filter(|first| is_set && types.iter().all(|other| other == *first)) {
                Some(item) => json!(["set", item]),
                None => json!(["tuple", types]),
            }
        }
        (Value::Object(fields), _) => {
            let inner = |key: &str| match planned {
                PlannedValue::Object(changed) | PlannedValue::Edited(OutputChanges { changed, .. }) => {
                    changed.get(key)
                }
                _ => None,
            };
            let types =
                fields.iter().map(|(key, field)| (key.clone(), type_of(field, inner(key).unwrap_or(any))));
            json!(["object", Map::from_iter(types)])
        }
    }
}
