//! Writes a planned value as an HCL expression.

use serde_json::Value;

use crate::hcl::syntax::{literal, quoted};
use crate::plan::{OutputChanges, PlannedValue};

/// The engine cannot know the time before it applies.
const UNKNOWN_STRING: &str = "timestamp()";
const UNKNOWN_OF_ANY_TYPE: &str = "jsondecode(timestamp())";

/// `old` is an expression for the value that it replaces.
pub fn of(planned: &PlannedValue, old: &str) -> String {
    match planned {
        PlannedValue::Plain(value) => literal(value),
        PlannedValue::Unknown(Value::String(r#type)) if r#type == "string" => UNKNOWN_STRING.into(),
        PlannedValue::Unknown(_) => UNKNOWN_OF_ANY_TYPE.into(),
        PlannedValue::Object(fields) => object(fields.iter(), old),
        PlannedValue::Edited(changes) => edited(changes, old),
        PlannedValue::List { items, is_set } => {
            let item = |(index, item): (usize, &PlannedValue)| match item {
                // A set has no indexes, but a loop visits its items in the order of its JSON.
                PlannedValue::OldItem(old_index) => format!("[for item in {old} : item][{old_index}]"),
                _ => of(item, &format!("{old}[{index}]")),
            };
            let list = format!("[{}]", Vec::from_iter(items.iter().enumerate().map(item)).join(", "));
            if *is_set { format!("toset({list})") } else { list }
        }
        PlannedValue::OldItem(_) => UNKNOWN_OF_ANY_TYPE.into(),
    }
}

pub fn edited(changes: &OutputChanges, old: &str) -> String {
    let removed = literal(&Value::from_iter(changes.removed.iter().cloned()));
    let kept = format!("{{for key, value in {old} : key => value if !contains({removed}, key)}}");
    format!("merge({kept}, {})", object(changes.changed.iter(), old))
}

fn object<'a>(fields: impl Iterator<Item = (&'a String, &'a PlannedValue)>, old: &str) -> String {
    let fields = fields.map(|(key, field)| (quoted(key), field));
    let fields = fields.map(|(key, field)| format!("{key} = {}", of(field, &format!("{old}[{key}]"))));
    format!("{{{}}}", Vec::from_iter(fields).join(", "))
}
