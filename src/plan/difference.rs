//! Finds the attributes in which an object differs before and after a change.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use serde_json::Value;

/// Attribute names, map keys and list indexes. It ends at a sensitive value, whose keys are secret too.
pub type AttributePath = Vec<String>;

#[derive(Clone)]
pub struct Difference {
    pub path: AttributePath,
    /// Equal for two differences between the same two values. `None` if the new one is known only after apply.
    pub fingerprint: Option<u64>,
    /// The old and the new value, unless either is sensitive. An unknown one is null.
    pub values: Option<Box<[Value; 2]>>,
}

impl Difference {
    pub fn is_known(&self) -> bool {
        self.fingerprint.is_some()
    }
}

/// A plan's `change` object. The last three values mirror the first two, with `true` where they apply.
#[derive(Deserialize)]
pub struct Transition {
    pub actions: Vec<String>,
    pub importing: Option<serde::de::IgnoredAny>,
    replace_paths: Option<Vec<Vec<Value>>>,
    #[serde(default)]
    pub before: Value,
    #[serde(default)]
    pub after: Value,
    #[serde(default)]
    pub after_unknown: Value,
    #[serde(default)]
    pub before_sensitive: Value,
    #[serde(default)]
    pub after_sensitive: Value,
}

impl Transition {
    pub fn differences(&self) -> Vec<Difference> {
        let mut found = Vec::new();
        self.root().compare(&mut Vec::new(), &mut found);
        found
    }

    pub fn forced_by(&self) -> Vec<AttributePath> {
        let path_of = |steps: &Vec<Value>| {
            let mut node = self.root();
            let mut path = Vec::new();
            for step in steps {
                // A step into a set is the element itself: a value.
                let key = match step {
                    _ if node.is_sensitive() => break,
                    Value::String(name) if !node.before.is_array() && !node.after.is_array() => name.clone(),
                    Value::Number(index) => index.to_string(),
                    _ => break,
                };
                node = node.child(&key);
                path.push(key);
            }
            path
        };
        self.replace_paths.iter().flatten().map(path_of).collect()
    }

    fn root(&self) -> ValuePlace<'_> {
        ValuePlace {
            before: &self.before,
            after: &self.after,
            unknown: &self.after_unknown,
            sensitive: [&self.before_sensitive, &self.after_sensitive],
        }
    }
}

/// One place, in each of the parallel values.
#[derive(Clone, Copy)]
struct ValuePlace<'a> {
    before: &'a Value,
    after: &'a Value,
    unknown: &'a Value,
    sensitive: [&'a Value; 2],
}

impl<'a> ValuePlace<'a> {
    /// The JSON parser's limit on nesting bounds this recursion.
    fn compare(self, path: &mut AttributePath, found: &mut Vec<Difference>) {
        if self.before == self.after && !holds_mark(self.unknown) {
            return;
        }
        let keys = self.keys();
        if keys.is_empty() {
            let is_plain = !self.sensitive.into_iter().any(holds_mark);
            let values = is_plain.then(|| Box::new([self.before.clone(), self.after.clone()]));
            found.push(Difference { path: path.clone(), fingerprint: self.fingerprint(), values });
        }
        for key in keys {
            let child = self.child(&key);
            path.push(key);
            child.compare(path, found);
            path.pop();
        }
    }

    /// The parts to compare one by one; none if the values are compared whole. Null is an empty collection.
    fn keys(self) -> Vec<String> {
        let values = [self.before, self.after];
        let both = |is_kind: fn(&Value) -> bool| values.iter().all(|value| is_kind(value) || value.is_null());
        let with_unknown = [self.before, self.after, self.unknown].into_iter();
        if self.is_sensitive() || *self.unknown == true {
            Vec::new()
        } else if both(Value::is_object) && !self.unknown.is_array() {
            let names: BTreeSet<_> =
                with_unknown.filter_map(Value::as_object).flat_map(|it| it.keys()).collect();
            names.into_iter().cloned().collect()
        } else if both(Value::is_array) {
            let length = with_unknown.filter_map(Value::as_array).map(Vec::len).max().unwrap_or(0);
            (0..length).map(|index| index.to_string()).collect()
        } else {
            Vec::new()
        }
    }

    fn child(self, key: &str) -> Self {
        let part = |value: &'a Value| part_of(value, key);
        Self {
            before: part(self.before),
            after: part(self.after),
            unknown: part(self.unknown),
            sensitive: self.sensitive.map(part),
        }
    }

    fn is_sensitive(self) -> bool {
        self.sensitive.iter().any(|mark| **mark == true)
    }

    fn fingerprint(self) -> Option<u64> {
        (*self.unknown != true).then(|| {
            let mut hasher = DefaultHasher::new();
            (self.before, self.after).hash(&mut hasher);
            hasher.finish()
        })
    }
}

/// Whether a value that mirrors another marks any part of it.
pub(super) fn holds_mark(marks: &Value) -> bool {
    match marks {
        Value::Array(items) => items.iter().any(holds_mark),
        Value::Object(fields) => fields.values().any(holds_mark),
        mark => *mark == true,
    }
}

/// An attribute, a map's entry or a list's item. Null if there is none.
pub(super) fn part_of<'a>(value: &'a Value, key: &str) -> &'a Value {
    match (value, key.parse::<usize>()) {
        (Value::Array(_), Ok(index)) => &value[index],
        _ => &value[key],
    }
}
