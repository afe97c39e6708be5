//! The JSON that `show -json PLANFILE` prints. Anything else is refused.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Secrets;
use super::difference::Transition;
use crate::diagnostic::{Diagnostic, ErrorKind, Result, printable};
use crate::repo::tree;

const HOW_TO_MAKE: &str =
    "save a plan with `terragrunt plan -out=tfplan`, then run `terragrunt show -json tfplan > plan.json`";

/// A plan's JSON. It holds every secret in clear, so each reader takes only the part that it needs.
pub struct PlanJson {
    name: String,
    text: String,
}

/// The fields that tell a plan from other JSON. They are read first, since another format may give the rest
/// other shapes.
#[derive(Deserialize)]
struct Header {
    format_version: Option<String>,
    planned_values: Option<IgnoredAny>,
    resource_changes: Option<IgnoredAny>,
    values: Option<IgnoredAny>,
    lineage: Option<IgnoredAny>,
    #[serde(rename = "@level")]
    log_level: Option<IgnoredAny>,
    #[serde(default)]
    errored: bool,
}

/// The changes of a plan, with their values.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Changes {
    pub resource_changes: Vec<ResourceChange>,
    pub output_changes: BTreeMap<String, Transition>,
}

#[derive(Deserialize)]
pub(super) struct ResourceChange {
    pub mode: Option<String>,
    pub change: Transition,
}

impl PlanJson {
    pub fn read(path: &Path) -> Result<Self> {
        let name = printable(&path.display().to_string());
        let bytes = fs::read(path)
            .map_err(|error| ErrorKind::Io.error(format!("cannot read {name}: {error}")).help(HOW_TO_MAKE))?;
        let text = tree::decode(bytes);
        check_header(&name, &text)?;
        Ok(Self { name, text })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Every text among the new values of the resources and outputs that change.
    pub fn new_texts(&self) -> Result<Vec<String>> {
        let Changes { resource_changes, output_changes } = self.part()?;
        let managed = resource_changes.into_iter().filter(|it| it.mode.as_deref() != Some("data"));
        let changes = managed.map(|resource| resource.change).chain(output_changes.into_values());
        Ok(changes.filter(|it| it.actions != ["no-op"]).flat_map(|it| Secrets::texts_in(&it.after)).collect())
    }

    /// Reads the fields that `T` has, and skips the rest.
    pub(super) fn part<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_str(&self.text).map_err(|error| malformed(&self.name, &error))
    }
}

fn check_header(name: &str, text: &str) -> Result<()> {
    let foreign = |what: &str| Err(ErrorKind::Io.error(format!("{name} is {what}")).help(HOW_TO_MAKE));
    match text.trim_start() {
        "" => return foreign("empty"),
        text if text.starts_with("PK\x03\x04") => return foreign("a binary plan, not its JSON form"),
        text if !text.starts_with('{') => return foreign("not a JSON plan"),
        _ => {}
    }
    // Only the first document, so that a log of many is recognised. Reading the body rejects what follows.
    let header = Header::deserialize(&mut serde_json::Deserializer::from_str(text))
        .map_err(|error| malformed(name, &error))?;
    if header.log_level.is_some() {
        return foreign("the log of `plan -json`, not a plan");
    }
    if header.values.is_some() || header.lineage.is_some() {
        return foreign("a state, not a plan");
    }
    if header.errored {
        return Err(ErrorKind::Io
            .error(format!("{name} is a plan that failed, so it may leave changes out"))
            .help("fix the errors that the plan printed, and plan again"));
    }
    let has_changes = header.planned_values.is_some() || header.resource_changes.is_some();
    match header.format_version {
        Some(version) if !matches!(version.split('.').next(), Some("0" | "1")) => {
            let version = printable(&version);
            Err(ErrorKind::Io
                .error(format!("{name} has format_version {version}, which tgpipe cannot read"))
                .help("upgrade tgpipe: this one reads versions 0.x and 1.x"))
        }
        Some(_) if has_changes => Ok(()),
        _ => foreign("JSON, but not a plan"),
    }
}

/// The parser's own message is left out, because it can quote a value.
fn malformed(name: &str, error: &serde_json::Error) -> Diagnostic {
    let fault = if error.is_eof() { "is truncated" } else { "is not a well-formed plan" };
    ErrorKind::Io
        .error(format!("{name} {fault} at line {}, column {}", error.line(), error.column()))
        .help(HOW_TO_MAKE)
}
