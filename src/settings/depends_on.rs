//! An item of `depends_on`: a path or a glob, written alone or as `{path: PATH, second_pass: true}`.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Settings;

/// A stack to wait for, with options.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DependsOn {
    /// A stack's path, or a glob.
    pub path: String,
    /// If waiting for it would close a cycle, apply these stacks again after it instead.
    #[serde(default)]
    pub second_pass: bool,
}

/// A [`DependsOn`] in either of its written forms.
pub struct DependsOnItem(pub DependsOn);

impl Settings {
    /// YAML reads a directory named `01` or `on` as a number or a bool. This puts back the text that was typed.
    pub(super) fn restore_depends_on(&mut self) {
        let mut written = None;
        for (entry, rule) in self.stacks.iter_mut().enumerate() {
            let items = rule.depends_on.iter_mut().flatten().enumerate();
            for (nth, DependsOnItem(item)) in items.filter(|(_, item)| item.0.path.is_empty()) {
                let written = written.get_or_insert_with(|| self.source.as_written());
                item.path =
                    written["stacks"][entry]["depends_on"][nth].as_str().unwrap_or_default().to_owned();
            }
        }
    }
}

impl<'de> Deserialize<'de> for DependsOnItem {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherForm).map(Self)
    }
}

struct EitherForm;

/// A scalar that is not a string is left empty for [`Settings::restore_depends_on`].
impl<'de> Visitor<'de> for EitherForm {
    type Value = DependsOn;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a path, or `{path: PATH, second_pass: true}`")
    }

    fn visit_str<E: Error>(self, path: &str) -> Result<DependsOn, E> {
        Ok(DependsOn { path: path.to_owned(), second_pass: false })
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<DependsOn, A::Error> {
        DependsOn::deserialize(MapAccessDeserializer::new(keys))
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<DependsOn, E> {
        Ok(DependsOn::default())
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<DependsOn, E> {
        Ok(DependsOn::default())
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<DependsOn, E> {
        Ok(DependsOn::default())
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<DependsOn, E> {
        Ok(DependsOn::default())
    }
}

impl JsonSchema for DependsOnItem {
    fn schema_name() -> Cow<'static, str> {
        "DependsOnItem".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "string"}, generator.subschema_for::<DependsOn>()]})
    }
}
