//! The files in which drift jobs leave their results: addresses, actions and attribute names, never values.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Assessment;
use crate::diagnostic::{ErrorKind, Result};
use crate::job::review::{Action, PlannedChange, printable, summary};

const RESULT: &str = "json";
/// A file of its own, because the artifacts of several jobs are unpacked over each other in any order.
const MARKER: &str = "remediated";

#[derive(Serialize, Deserialize)]
pub struct CheckRecord {
    pub stack: String,
    pub outcome: CheckOutcome,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckOutcome {
    Clean,
    Drifted(Vec<DriftedObject>),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub struct DriftedObject {
    pub action: Action,
    pub object: String,
    pub attributes: Vec<String>,
}

impl CheckOutcome {
    pub fn of(assessment: &Assessment) -> Self {
        let finding = |change: &PlannedChange, attributes| DriftedObject {
            action: change.action,
            object: change.label(),
            attributes,
        };
        let mut findings: Vec<_> =
            assessment.resources.iter().map(|it| finding(it, it.attributes())).collect();
        findings.sort_by_key(|finding| finding.action);
        findings.extend(assessment.outputs.iter().map(|output| finding(output, Vec::new())));
        if findings.is_empty() { Self::Clean } else { Self::Drifted(findings) }
    }
}

impl DriftedObject {
    /// One line, in colour.
    pub fn line(&self) -> String {
        let attributes = summary::attribute_list(&self.attributes).map(|list| printable(&list));
        summary::line(self.action, &printable(&self.object), attributes.as_slice())
    }
}

/// Where one stack's result is kept.
pub struct ResultFile(PathBuf);

impl ResultFile {
    pub fn of(directory: &Path, stack: &str) -> Self {
        let hash: String = Sha256::digest(stack).iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        Self(directory.join(hash).with_extension(RESULT))
    }

    /// Every result in a directory, which is missing if no job got as far as writing one.
    pub fn all(directory: &Path) -> Result<Vec<Self>> {
        let paths: std::io::Result<Vec<_>> =
            fs::read_dir(directory).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        match paths {
            Ok(paths) => Ok(paths.into_iter().filter(|path| is_result(path)).map(Self).collect()),
            Err(error) if error.kind() == NotFound => Ok(Vec::new()),
            Err(error) => Err(ErrorKind::Io
                .error(format!("cannot read {}: {error}", directory.display()))
                .help("name the directory that `tgpipe drift check` wrote to")),
        }
    }

    pub fn file(&self) -> &Path {
        &self.0
    }

    pub fn marker(&self) -> PathBuf {
        self.0.with_extension(MARKER)
    }

    pub fn read(&self) -> Result<CheckRecord> {
        let unusable = |reason: String| {
            ErrorKind::Io
                .error(format!("no usable drift result in {}: {reason}", self.0.display()))
                .help("run the stack's drift job again")
        };
        let bytes = fs::read(&self.0).map_err(|error| unusable(error.to_string()))?;
        serde_json::from_slice(&bytes).map_err(|_| unusable("it is damaged, or from another version".into()))
    }

    /// Withdraws the marker of an earlier check, which says nothing about a new one.
    pub fn unmark(&self) -> Result<()> {
        match fs::remove_file(self.marker()) {
            Err(error) if error.kind() != NotFound => Err(ErrorKind::Io
                .error(format!("cannot write to {}: {error}", self.marker().display()))
                .help("choose a results directory that you can write to")),
            _ => Ok(()),
        }
    }
}

fn is_result(path: &Path) -> bool {
    let is_hash = |stem: &str| stem.len() == 32 && stem.bytes().all(|byte| byte.is_ascii_hexdigit());
    path.extension().is_some_and(|extension| extension == RESULT)
        && path.file_stem().and_then(|stem| stem.to_str()).is_some_and(is_hash)
}
