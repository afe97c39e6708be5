//! The settings file of an earlier commit, which this version of tgpipe may no longer accept.

use serde_json::{Value, json};

use super::keywords::SET_UP_KEYWORDS;
use super::yaml::YamlFile;
use super::{FILE_NAME, Settings};
use crate::diagnostic::{ErrorKind, Result};
use crate::path::RepoPath;

impl Settings {
    /// Parses the keys that matter in an earlier commit: the jobs' set-up, `depends_on`, ignored files, `moved`,
    /// `forget` and `destroy`. Any other key may be unknown or invalid.
    pub fn parse_past(directory: &RepoPath, text: &str) -> Result<Self> {
        let source = YamlFile::new(directory.child(FILE_NAME), text);
        let settings = source.parse().or_else(|error| {
            let document: Value = source.parse()?;
            let asked = asked_keys(&document).ok_or(error)?;
            serde_json::from_value(asked).map_err(|error| ErrorKind::Settings.error(error.to_string()))
        })?;
        Ok(Self::from_file(settings, directory, source))
    }
}

/// The document with only the keys that matter. `None` if a section that contains them has the wrong type.
fn asked_keys(document: &Value) -> Option<Value> {
    let mut asked = only(document, &["moved", "forget", "destroy"])?;
    asked["changes"] = only(&document["changes"], &["ignore"])?;
    asked["pipeline"] = with_set_up(&document["pipeline"], &["helpers"])?;
    let entries = if document["stacks"].is_null() { &Vec::new() } else { document["stacks"].as_array()? };
    let entries = entries.iter().map(|entry| with_set_up(entry, &["match", "depends_on"]));
    asked["stacks"] = entries.collect::<Option<_>>()?;
    Some(asked)
}

/// These keys of a section, and what its `job`, `plan` and `apply` set up.
fn with_set_up(section: &Value, keys: &[&str]) -> Option<Value> {
    let mut kept = only(section, keys)?;
    for block in ["job", "plan", "apply"] {
        kept[block] = only(&section[block], &[&["variables"][..], &SET_UP_KEYWORDS].concat())?;
    }
    Some(kept)
}

fn only(section: &Value, keys: &[&str]) -> Option<Value> {
    if section.is_null() {
        return Some(json!({}));
    }
    let mut kept = section.as_object()?.clone();
    kept.retain(|key, _| keys.contains(&key.as_str()));
    Some(kept.into())
}
