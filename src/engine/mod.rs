//! Runs Terragrunt for one stack, and stands between it and the engine: OpenTofu or Terraform.
//!
//! Terragrunt starts tgpipe under the engine's name. That process, the shim, hands each call to the job, which
//! decides what the engine really runs. Only there is it known where the engine runs, which state it reaches,
//! and whether it planned or applied: Terragrunt's status mixes that up with hooks, retries and ignored errors.

mod applying;
mod arguments;
mod bundle;
mod call;
mod channel;
mod code;
mod engines;
mod errors;
mod interrupt;
mod masks;
mod mocks;
mod places;
mod plan_file;
mod planning;
mod preview;
mod process;
mod shim;
mod state;
mod terragrunt;
mod upstream;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use applying::{ApplyFailure, ApplyRequest, StoredReads};
pub use bundle::{Bundle, SaveRequest};
pub use engines::private_directory;
pub use errors::ErrorReport;
pub use interrupt::Interrupt;
pub use mocks::MockUse;
pub use planning::{MadePlan, PlanRequest};
pub use preview::{PlannedUpstream, PreviewEnd, Previewed, UnknownReaches};
pub use shim::Shim;
pub use state::{Backend, StateLocation};
pub use terragrunt::Terragrunt;

use crate::diagnostic::Diagnostic;
use crate::environment::Environment;
use crate::path::RepoPath;

/// Where a run's words go.
pub trait Log: Sync {
    /// Text for people, which may have colours.
    fn print(&self, text: &str);
    /// Another program's output, byte for byte.
    fn relay(&self, bytes: &[u8]);
    fn diagnose(&self, diagnostics: &[Diagnostic]);
    /// The output of another program starts.
    fn begin_section(&self, title: &str, section: Section);
    fn end_section(&self);
}

/// Whether a reader is likely to want a program's output.
#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Open,
    Collapsed,
}

/// Where one stack is run.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// A checkout that the run may write to, with links resolved.
    pub root: &'a Path,
    pub environment: &'a Environment,
    pub log: &'a dyn Log,
    pub session: &'a Session,
}

/// What all the runs of one process share.
pub struct Session {
    pub interrupt: Interrupt,
    /// Where providers are kept, unless the user has named a place.
    provider_cache: PathBuf,
    /// Held by each `init`, because the provider cache is not safe for two at once.
    init_turn: Mutex<()>,
    /// What `output -json` printed for each stack. Previews change no state, so they read each only once.
    printed_outputs: Mutex<BTreeMap<RepoPath, String>>,
}

impl Session {
    pub fn new(interrupt: Interrupt, provider_cache: PathBuf) -> Self {
        Self { interrupt, provider_cache, init_turn: Mutex::default(), printed_outputs: Mutex::default() }
    }
}

/// No holder of these locks leaves its data half changed, so a panic elsewhere does not spoil it.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
