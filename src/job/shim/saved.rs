//! A plan on its way to the apply, with all that has to travel with it.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::old_paths::PlannedPaths;
use super::variables::PlannedVariables;
use crate::diagnostic::{ErrorKind, Result};
use crate::job::{cannot, write_file};

/// A directory.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedPlan(pub PathBuf);

/// What the engine's surroundings were when it planned. It holds no value.
#[derive(Serialize, Deserialize)]
pub(super) struct Circumstances {
    pub paths: PlannedPaths,
    pub variables: PlannedVariables,
    /// How many dependencies had no outputs, so that mocks stood in. None count for a destroy.
    pub mocked: usize,
}

impl SavedPlan {
    pub fn plan_file(&self) -> PathBuf {
        self.0.join("plan")
    }

    pub fn lock_file(&self) -> PathBuf {
        self.0.join("lock.hcl")
    }

    pub(super) fn archive(&self, place: &str) -> PathBuf {
        self.0.join(place).with_extension("tar")
    }

    pub(super) fn keep(&self, circumstances: &Circumstances) -> Result<()> {
        let text = serde_json::to_string(circumstances).map_err(cannot("save the plan"))?;
        write_file(&self.0.join("circumstances.json"), &text)
    }

    pub(super) fn circumstances(&self) -> Result<Circumstances> {
        let bytes = fs::read(self.0.join("circumstances.json")).unwrap_or_default();
        serde_json::from_slice(&bytes)
            .map_err(|_| ErrorKind::Io.error("the saved plan is damaged").help("run the plan job again"))
    }
}
