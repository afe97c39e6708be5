//! The texts that must stay out of reports, notes and artifacts. GitLab masks only a job's log.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::AhoCorasick;
use serde::Deserialize;
use serde_json::Value;

use super::PlanJson;
use super::difference::{Transition, part_of};
use crate::diagnostic::{ErrorKind, Result};

/// GitLab masks no shorter value. A shorter secret is recognised only as a whole value.
const SHORTEST_SEARCHED: usize = 8;
pub(super) const HIDDEN: &str = "[hidden]";

/// Deliberately not `Debug`.
pub struct Secrets {
    long: AhoCorasick,
    short: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    resource_changes: Vec<Resource>,
    output_changes: BTreeMap<String, SensitiveTexts>,
    variables: BTreeMap<String, Value>,
    configuration: Configuration,
}

#[derive(Deserialize)]
struct Resource {
    change: SensitiveTexts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    root_module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module {
    variables: BTreeMap<String, Value>,
}

/// The texts that a change marks as sensitive.
#[derive(Deserialize)]
#[serde(from = "Transition")]
struct SensitiveTexts(Vec<String>);

impl Secrets {
    /// What the plan marks as sensitive, and some other texts. A mark is lost when a provider copies a value to
    /// another attribute, so each text is secret wherever it stands.
    pub fn of(json: &PlanJson, others: impl IntoIterator<Item = String>) -> Result<Self> {
        let Document { resource_changes, output_changes, variables, configuration } = json.part()?;
        let changes = resource_changes.into_iter().map(|it| it.change).chain(output_changes.into_values());
        let mut texts: Vec<_> = changes.flat_map(|texts| texts.0).chain(others).collect();
        for (name, declaration) in &configuration.root_module.variables {
            let value = variables.get(name).map_or(&Value::Null, |variable| &variable["value"]);
            collect(value, &declaration["sensitive"], &mut texts);
        }
        let (long, short): (BTreeSet<_>, _) = texts.into_iter().partition(|it| it.len() >= SHORTEST_SEARCHED);
        let long =
            AhoCorasick::new(long).map_err(|_| ErrorKind::Io.error("the plan has too many secrets"))?;
        Ok(Self { long, short })
    }

    /// Every text in a value.
    pub fn texts_in(value: &Value) -> Vec<String> {
        let mut texts = Vec::new();
        collect(value, &Value::Bool(true), &mut texts);
        texts
    }

    pub fn are_in(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.long.is_match(text) || self.short.contains(text),
            Value::Number(number) => self.long.is_match(&number.to_string()),
            Value::Array(items) => items.iter().any(|item| self.are_in(item)),
            Value::Object(fields) => fields.iter().any(|(key, it)| self.are_in_name(key) || self.are_in(it)),
            Value::Null | Value::Bool(_) => false,
        }
    }

    pub fn are_in_name(&self, name: &str) -> bool {
        self.long.is_match(name)
    }

    /// An address without the instance keys that hold a secret. The rest of an address is written in the code.
    pub fn hide_in_address(&self, address: &str) -> String {
        let (mut shown, mut rest) = (String::new(), address);
        while let Some((before, key)) = rest.split_once("[\"") {
            let quoted = &rest[before.len() + 1..];
            let mut parser = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
            // A key with an escape that JSON lacks is hidden together with all that follows it.
            let Some(Ok(key_text)) = parser.next() else {
                let tail = if self.are_in_name(key) { format!("{HIDDEN}\"]") } else { key.to_owned() };
                return format!("{shown}{before}[\"{tail}");
            };
            let (written, after) = quoted.split_at(parser.byte_offset());
            let unescaped = key_text.replace("$${", "${").replace("%%{", "%{");
            let key = if self.are_in_name(&unescaped) { &format!("\"{HIDDEN}\"") } else { written };
            shown += &format!("{before}[{key}");
            rest = after;
        }
        shown + rest
    }

    /// An attribute's path, without the map keys that hold a secret. The first step is a name of the provider's.
    pub fn hide_in_path(&self, path: &[String]) -> String {
        let steps = path.iter().enumerate();
        let steps =
            steps.map(|(depth, step)| if depth > 0 && self.are_in_name(step) { HIDDEN } else { step });
        Vec::from_iter(steps).join(".")
    }
}

impl From<Transition> for SensitiveTexts {
    fn from(change: Transition) -> Self {
        let mut texts = Vec::new();
        collect(&change.before, &change.before_sensitive, &mut texts);
        collect(&change.after, &change.after_sensitive, &mut texts);
        Self(texts)
    }
}

/// Adds the texts under the parts of a value that `marks` marks.
fn collect(value: &Value, marks: &Value, texts: &mut Vec<String>) {
    let inner = |key: &str| if *marks == true { marks } else { part_of(marks, key) };
    match value {
        _ if marks.is_null() || *marks == false => {}
        Value::String(text) if *marks == true && !text.is_empty() => texts.push(text.clone()),
        Value::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| collect(item, inner(&index.to_string()), texts));
        }
        Value::Object(fields) => fields.iter().for_each(|(key, field)| collect(field, inner(key), texts)),
        _ => {}
    }
}
