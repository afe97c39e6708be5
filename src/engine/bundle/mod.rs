//! A plan on its way to the apply, with all that has to travel with it and all that the apply has to check.

mod built;
mod encryption;
mod needed;
mod old_paths;
mod sources;
mod state_reads;
mod used_outputs;
mod var_flags;
mod variables;
mod watch;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use built::BuiltFiles;
use old_paths::PlannedPaths;
use serde::{Deserialize, Serialize};
pub use sources::SourceDigests;
use used_outputs::UsedOutputs;
use variables::PlannedVariables;
pub use watch::FileWatch;

use super::code::WorkingCode;
use super::{MadePlan, StateLocation, Terragrunt};
use crate::diagnostic::{Diagnostic, Result, cannot};
use crate::digest::Digest;
use crate::disk::write_file;

const PLAN_FILE: &str = "plan";
const LOCK_FILE: &str = "lock.hcl";
const MANIFEST_FILE: &str = "manifest.json";
/// GitLab takes artifacts of 100 MB by default, and of 1 GB on GitLab.com.
const MAX_TRAVELLING_BYTES: u64 = 500 << 20;

/// The directory that holds a saved plan.
pub struct Bundle(pub PathBuf);

pub struct SaveRequest<'a> {
    pub bundle: &'a Bundle,
    /// Whether another job applies it.
    pub travels: bool,
    /// The tokens that end with this job, each with the name of its variable.
    pub tokens: &'a [(String, String)],
}

/// What a bundle holds, and what the engine's surroundings were when it planned.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Every other file of the bundle.
    files: BTreeMap<String, Digest>,
    pub state: StateLocation,
    /// `None` if the apply uses the very directories of the plan.
    pub sources: Option<SourceDigests>,
    pub outputs: UsedOutputs,
    pub built: BuiltFiles,
    pub paths: PlannedPaths,
    pub variables: PlannedVariables,
}

impl SaveRequest<'_> {
    pub(super) fn write(
        &self,
        terragrunt: &Terragrunt,
        plan: &MadePlan,
        watch: &FileWatch,
        destroys: bool,
    ) -> Result<()> {
        let (directory, engine) = (&self.bundle.0, &plan.engine);
        self.refuse_own_tokens(plan)?;
        fs::create_dir_all(directory)
            .and_then(|()| fs::copy(terragrunt.scratch(PLAN_FILE), self.bundle.plan_file()))
            .map_err(cannot("save the plan"))?;
        engine.lock.iter().try_for_each(|lock| write_file(&directory.join(LOCK_FILE), lock))?;
        let code =
            std::cell::LazyCell::new(|| WorkingCode::read(&engine.places.directory, &engine.data_directory));
        let limit = if self.travels { MAX_TRAVELLING_BYTES } else { u64::MAX };
        let built = BuiltFiles::pack(terragrunt, plan, &|| &code, watch, self, limit)?;
        let manifest = Manifest {
            files: self.bundle.digests().map_err(cannot("save the plan"))?,
            state: engine.state.clone(),
            sources: self.travels.then(|| engine.sources.clone()),
            // A destroy goes by what the state has, whatever other stacks offer by then.
            outputs: if destroys {
                UsedOutputs::default()
            } else {
                UsedOutputs::of(terragrunt, plan, &|| &code)
            },
            paths: PlannedPaths::of(engine.places.clone(), plan.json.text().as_bytes()),
            variables: PlannedVariables::of(plan),
            built,
        };
        let text = serde_json::to_vec(&manifest).map_err(cannot("save the plan"))?;
        write_file(&directory.join(MANIFEST_FILE), text)
    }

    fn refuse_own_tokens(&self, plan: &MadePlan) -> Result<()> {
        let file = plan.engine.file.as_ref().filter(|_| self.travels);
        let Some((name, _)) = self.tokens.iter().find(|(_, token)| file.is_some_and(|it| it.holds(token)))
        else {
            return Ok(());
        };
        Err(Diagnostic::error(format!("the plan holds this job's {name}, so it is not saved")).help(
            "that token is dead by the time of the apply. Give it to the backend or the provider in an environment \
             variable, such as TF_HTTP_PASSWORD, or in an ephemeral variable",
        ))
    }
}

impl Bundle {
    pub(super) fn plan_file(&self) -> PathBuf {
        self.0.join(PLAN_FILE)
    }

    /// Stands for the whole bundle, because the manifest has a digest of every other file.
    pub fn digest(&self) -> Option<Digest> {
        Digest::of_file(&self.0.join(MANIFEST_FILE)).ok()
    }

    fn digests(&self) -> std::io::Result<BTreeMap<String, Digest>> {
        let names = fs::read_dir(&self.0)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        names
            .map(|name| name.and_then(|name| Ok((name.clone(), Digest::of_file(&self.0.join(name))?))))
            .collect()
    }

    /// Reads the manifest, and checks each file against it.
    pub(super) fn open(&self) -> Result<Manifest> {
        let damaged = |file: &str| {
            Diagnostic::error(format!("the saved plan is damaged: its {file} is missing or changed"))
        };
        let bytes = fs::read(self.0.join(MANIFEST_FILE)).unwrap_or_default();
        let manifest: Manifest = serde_json::from_slice(&bytes).map_err(|_| damaged(MANIFEST_FILE))?;
        let is_intact = |(name, digest): &(&String, &Digest)| {
            Digest::of_file(&self.0.join(name)).is_ok_and(|it| it == **digest)
        };
        match manifest.files.iter().find(|file| !is_intact(file)) {
            Some((name, _)) => Err(damaged(name)),
            None => Ok(manifest),
        }
    }

    pub(super) fn place_lock_file(&self, directory: &Path) -> Result<()> {
        let Ok(lock) = fs::read(self.0.join(LOCK_FILE)) else { return Ok(()) };
        let own = directory.join(".terraform.lock.hcl");
        // It may be a link to one that stacks share, or a read-only link into Terragrunt's cache.
        let _ = fs::remove_file(&own);
        fs::write(own, lock).map_err(cannot("put the plan's lock file in place"))
    }
}
