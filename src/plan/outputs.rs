//! How a plan changes its stack's outputs, for the previews of the stacks that use them.
//!
//! This passes between jobs, so it holds only what the plan's log shows. What stays the same is left out, and
//! is read from the state. What is sensitive, or holds a secret, is unknown.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::difference::{Transition, holds_mark};
use super::{PlanJson, Secrets};
use crate::diagnostic::Result;

/// The changes to an object. A stack's outputs are one such object.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OutputChanges {
    pub changed: BTreeMap<String, PlannedValue>,
    pub removed: BTreeSet<String>,
}

/// A new value, told in terms of the old one.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlannedValue {
    /// A string, a number, a bool or null.
    Plain(Value),
    /// Not known before the apply. It has its type as the engine writes it, or null.
    Unknown(Value),
    /// An object that takes nothing from the old value.
    Object(BTreeMap<String, PlannedValue>),
    /// The old object, changed.
    Edited(OutputChanges),
    List {
        items: Vec<PlannedValue>,
        is_set: bool,
    },
    /// An item of a list that the old list had at this index.
    OldItem(usize),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    output_changes: BTreeMap<String, Transition>,
}

/// One place in an output: its values, where the new one is unknown, and its type.
#[derive(Clone, Copy)]
struct Place<'a> {
    before: &'a Value,
    after: &'a Value,
    unknown: &'a Value,
    r#type: &'a Value,
}

impl OutputChanges {
    /// `types` has the outputs' types where the plan file tells them.
    pub fn of(json: &PlanJson, types: &BTreeMap<String, Value>, secrets: &Secrets) -> Result<Self> {
        let mut changes = Self::default();
        for (name, change) in json.part::<Document>()?.output_changes {
            let r#type = types.get(&name).unwrap_or(&Value::Null);
            // A log shows neither value if one of them is sensitive.
            let is_sensitive = holds_mark(&change.before_sensitive) || holds_mark(&change.after_sensitive);
            let Transition { before, after, after_unknown: unknown, .. } = &change;
            if before == after && !holds_mark(unknown) {
                continue;
            } else if after.is_null() && !holds_mark(unknown) {
                changes.removed.insert(name);
            } else if is_sensitive {
                changes.changed.insert(name, PlannedValue::Unknown(without_secrets(r#type, secrets)));
            } else {
                changes.changed.insert(name, Place { before, after, unknown, r#type }.planned(secrets));
            }
        }
        Ok(changes)
    }

    /// Changes that make these outputs unknown.
    pub fn unknown(names: impl IntoIterator<Item = String>) -> Self {
        let changed = names.into_iter().map(|name| (name, PlannedValue::Unknown(Value::Null)));
        Self { changed: changed.collect(), removed: BTreeSet::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.removed.is_empty()
    }

    /// Whether anything is unknown at a path, below it or on the way to it.
    pub fn has_unknown_at(&self, path: &[impl AsRef<str>]) -> bool {
        has_unknown_in(&self.changed, path)
    }
}

fn has_unknown_in(fields: &BTreeMap<String, PlannedValue>, path: &[impl AsRef<str>]) -> bool {
    match path.split_first() {
        Some((name, rest)) => fields.get(name.as_ref()).is_some_and(|field| field.has_unknown_at(rest)),
        None => fields.values().any(|field| field.has_unknown_at(path)),
    }
}

impl PlannedValue {
    pub fn has_unknown_at(&self, path: &[impl AsRef<str>]) -> bool {
        match self {
            Self::Unknown(_) => true,
            Self::Object(fields) | Self::Edited(OutputChanges { changed: fields, .. }) => {
                has_unknown_in(fields, path)
            }
            Self::List { items, .. } => items.iter().any(|item| item.has_unknown_at(&path[..0])),
            Self::Plain(_) | Self::OldItem(_) => false,
        }
    }
}

impl<'a> Place<'a> {
    fn planned(self, secrets: &Secrets) -> PlannedValue {
        let unknown = || PlannedValue::Unknown(without_secrets(self.r#type, secrets));
        match self.after {
            _ if *self.unknown == true => unknown(),
            Value::Object(_) => self.object(secrets).unwrap_or_else(unknown),
            Value::Array(items) => {
                let items = (0..items.len()).map(|index| self.item(index, secrets)).collect();
                PlannedValue::List { items, is_set: self.r#type[0] == "set" }
            }
            // A log shows a text that is JSON as a difference, without its unchanged parts.
            after if secrets.are_in(after) || is_json(self.before) && is_json(after) => unknown(),
            plain => PlannedValue::Plain(plain.clone()),
        }
    }

    /// `None` if a key holds a secret.
    fn object(self, secrets: &Secrets) -> Option<PlannedValue> {
        let keys = |value: &'a Value| value.as_object().into_iter().flat_map(|fields| fields.keys());
        let now: BTreeSet<_> = keys(self.after).chain(keys(self.unknown)).collect();
        let mut changes = OutputChanges::default();
        changes.removed.extend(keys(self.before).filter(|key| !now.contains(key)).cloned());
        for key in now {
            let r#type = if self.r#type[0] == "object" { &self.r#type[1][key] } else { &self.r#type[1] };
            let (before, after, unknown) = (&self.before[key], &self.after[key], &self.unknown[key]);
            if self.before.get(key) != Some(after) || holds_mark(unknown) {
                changes
                    .changed
                    .insert(key.clone(), Place { before, after, unknown, r#type }.planned(secrets));
            }
        }
        if changes.changed.keys().chain(&changes.removed).any(|key| secrets.are_in_name(key)) {
            return None;
        }
        Some(if self.before.is_object() {
            PlannedValue::Edited(changes)
        } else {
            PlannedValue::Object(changes.changed)
        })
    }

    fn item(self, index: usize, secrets: &Secrets) -> PlannedValue {
        let (after, unknown) = (&self.after[index], &self.unknown[index]);
        let old_items = self.before.as_array().map_or(&[][..], Vec::as_slice);
        let at_same_place = old_items.get(index).filter(|old| *old == after).map(|_| index);
        let kept = at_same_place.or_else(|| old_items.iter().position(|old| old == after));
        // The items of two sets cannot be paired by their places.
        let is_set = self.r#type[0] == "set";
        match kept.filter(|_| !holds_mark(unknown)) {
            Some(old) => PlannedValue::OldItem(old),
            None => {
                let r#type = if self.r#type[0] == "tuple" { &self.r#type[1][index] } else { &self.r#type[1] };
                let before = if is_set { &Value::Null } else { &self.before[index] };
                Place { before, after, unknown, r#type }.planned(secrets)
            }
        }
    }
}

fn is_json(value: &Value) -> bool {
    let text = value.as_str().filter(|text| text.starts_with(['{', '[']));
    text.is_some_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok())
}

/// An object's type names its attributes, and those may have been computed from values.
fn without_secrets(r#type: &Value, secrets: &Secrets) -> Value {
    if secrets.are_in_name(&r#type.to_string()) { Value::Null } else { r#type.clone() }
}
