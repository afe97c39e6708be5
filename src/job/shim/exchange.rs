//! The directory through which a job and its shims, which are other processes, tell each other things.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::TempPath;

use super::SavedPlan;

pub struct Exchange(PathBuf);

/// What the job wants of one run of Terragrunt.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub checkout: PathBuf,
    pub plan_file: PathBuf,
    /// Where a plan is to be saved for its apply, or where the plan to apply was.
    pub saved: Option<SavedPlan>,
    /// The most that the files which planning built may come to.
    pub max_built_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub enum EngineOutcome {
    Done,
    /// The engine has said why.
    Failed,
    /// The shim would not start the engine, or could not use what it made.
    Refused {
        message: String,
        help: Option<String>,
    },
}

/// When a file last changed in any way. Unlike the time of modification, no program can set it.
pub type ChangeTime = (i64, i64);

pub fn change_time(metadata: &fs::Metadata) -> ChangeTime {
    (metadata.ctime(), metadata.ctime_nsec())
}

impl Order {
    pub fn out_argument(&self) -> OsString {
        OsString::from_iter([OsStr::new("-out="), self.plan_file.as_os_str()])
    }
}

impl Exchange {
    pub fn at(directory: PathBuf) -> Self {
        Self(directory)
    }

    pub fn directory(&self) -> &Path {
        &self.0
    }

    pub fn shims(&self) -> PathBuf {
        self.0.join("shims")
    }

    pub fn plan_json(&self) -> PathBuf {
        self.0.join("plan.json")
    }

    /// Gives a program of this name, which is tgpipe and stands for the engine.
    pub fn add_shim(&self, name: &str, engine: &Path) -> io::Result<PathBuf> {
        for (directory, target) in
            [(self.shims(), &*std::env::current_exe()?), (self.0.join("engines"), engine)]
        {
            fs::create_dir_all(&directory)?;
            if !directory.join(name).is_symlink() {
                symlink(target, directory.join(name))?;
            }
        }
        Ok(self.shims().join(name))
    }

    pub(super) fn engine_behind(&self, name: &OsStr) -> Option<PathBuf> {
        fs::read_link(self.0.join("engines").join(name)).ok()
    }

    /// Forgets the last run of Terragrunt.
    pub fn begin(&self, order: &Order) -> io::Result<()> {
        crate::job::clear(&self.notes())?;
        fs::create_dir_all(self.notes())?;
        fs::write(self.notes().join("order"), serde_json::to_vec(order)?)
    }

    pub(super) fn order(&self) -> io::Result<Order> {
        Ok(serde_json::from_slice(&fs::read(self.notes().join("order"))?)?)
    }

    pub(super) fn record(&self, outcome: &EngineOutcome) -> io::Result<()> {
        fs::write(self.notes().join("outcome"), serde_json::to_vec(outcome)?)
    }

    /// Of the engine's last try. `None` if Terragrunt never got as far.
    pub fn outcome(&self) -> Option<EngineOutcome> {
        serde_json::from_slice(&fs::read(self.notes().join("outcome")).ok()?).ok()
    }

    pub fn cancel(&self) -> io::Result<()> {
        fs::write(self.0.join("cancelled"), "")
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.0.join("cancelled").exists()
    }

    /// The mark lasts until it is dropped.
    pub(super) fn mark_running(&self) -> io::Result<TempPath> {
        let mark = tempfile::Builder::new().prefix("running").rand_bytes(0).tempfile_in(self.notes())?;
        Ok(mark.into_temp_path())
    }

    pub fn engine_is_running(&self) -> bool {
        self.notes().join("running").exists()
    }

    /// Holds a lock until it is dropped.
    pub(super) fn take_turn(&self) -> io::Result<File> {
        let turn = File::create(self.0.join("turn"))?;
        // A file system without locks should not stop the job.
        let _ = turn.lock();
        Ok(turn)
    }

    pub(super) fn count_empty_outputs(&self) -> io::Result<()> {
        fs::write(self.notes().join(format!("empty-{}", std::process::id())), "")
    }

    /// How many dependencies had no outputs.
    pub fn empty_outputs(&self) -> usize {
        let notes = fs::read_dir(self.notes()).into_iter().flatten().flatten();
        notes.filter(|note| note.file_name().as_bytes().starts_with(b"empty-")).count()
    }

    /// Waits for the file system's clock to tick, so that all that `init` wrote is older than the mark.
    pub(super) fn mark_initialised(&self, directory: &Path) -> io::Result<()> {
        let mark = self.mark_of(directory);
        let stamp = || fs::write(&mark, "-").and_then(|()| fs::metadata(&mark)).map(|it| change_time(&it));
        let first = stamp()?;
        for _ in 0..1500 {
            if stamp()? != first {
                break;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    /// When `init` ended in a directory, or else when this run began.
    pub(super) fn ready_since(&self, directory: &Path) -> io::Result<ChangeTime> {
        let mark =
            fs::metadata(self.mark_of(directory)).or_else(|_| fs::metadata(self.notes().join("order")))?;
        Ok(change_time(&mark))
    }

    fn mark_of(&self, directory: &Path) -> PathBuf {
        let hash: String = Sha256::digest(directory.as_os_str().as_bytes())
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        self.notes().join(format!("init-{hash}"))
    }

    fn notes(&self) -> PathBuf {
        self.0.join("notes")
    }
}
