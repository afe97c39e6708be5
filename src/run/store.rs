//! The outcomes of a run's steps, one file each: artifacts in a job, and a temporary directory on a laptop.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::diagnostic::{Result, cannot};
use crate::digest::Digest;
use crate::disk::write_file;
use crate::repo::git::Commit;
use crate::schedule::Step;

const MAX_FILE_BYTES: u64 = 64 << 20;

pub struct Store {
    /// Holds the outcomes of earlier steps.
    pub incoming: PathBuf,
    pub outgoing: PathBuf,
    pub origin: Origin,
    /// Where the log of the step that is running can be read.
    pub log_url: Option<String>,
}

/// What tells the outcomes of one run from those that another has left.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub run: Option<u64>,
    pub commit: Option<Commit>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    origin: Origin,
    key: Digest,
    pub log_url: Option<String>,
    pub outcome: Outcome,
}

/// Why a step has no outcome.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Absence {
    Missing,
    Damaged,
    /// Its file is another step's, or from another run.
    Foreign,
}

impl Store {
    pub fn get(&self, step: &Step) -> Result<Stored, Absence> {
        self.read(&step.key())
    }

    /// A remediation has a file of its own, because the artifacts of several jobs are unpacked in any order.
    pub fn is_remediated(&self, step: &Step) -> bool {
        self.read(&remediation_key(step)).is_ok()
    }

    pub fn put(&self, step: &Step, outcome: Outcome) -> Result<()> {
        let key = if matches!(outcome, Outcome::Remediated) { remediation_key(step) } else { step.key() };
        let file = self.outgoing.join(format!("{key}.json"));
        let stored = Stored { origin: self.origin.clone(), key, log_url: self.log_url.clone(), outcome };
        write_file(&file, serde_json::to_vec(&stored).map_err(cannot("write the result"))?)
    }

    /// How many files have come in.
    pub fn count(&self) -> usize {
        fs::read_dir(&self.incoming).into_iter().flatten().count()
    }

    pub(super) fn read(&self, key: &Digest) -> Result<Stored, Absence> {
        let file = self.incoming.join(format!("{key}.json"));
        let bytes = match fs::metadata(&file) {
            Err(error) if error.kind() == NotFound => return Err(Absence::Missing),
            Ok(found) if found.is_file() && found.len() <= MAX_FILE_BYTES => {
                fs::read(file).unwrap_or_default()
            }
            _ => return Err(Absence::Damaged),
        };
        let stored: Stored = serde_json::from_slice(&bytes).map_err(|_| Absence::Damaged)?;
        if stored.origin == self.origin && stored.key == *key { Ok(stored) } else { Err(Absence::Foreign) }
    }
}

fn remediation_key(step: &Step) -> Digest {
    Digest::of(format!("remediation of {}", step.key())).shortened(32)
}
