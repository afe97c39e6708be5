//! What ends a run early: a signal, or the approach of the job's time limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::diagnostic::{Diagnostic, Result, cannot};

pub struct Interrupt {
    signalled: Arc<AtomicBool>,
    deadline: Option<SystemTime>,
}

impl Interrupt {
    /// From now on, the signals that would end this process are only noted.
    pub fn catch(deadline: Option<SystemTime>) -> Result<Self> {
        let signalled = Arc::new(AtomicBool::new(false));
        for signal in [SIGTERM, SIGINT, SIGHUP] {
            signal_hook::flag::register(signal, Arc::clone(&signalled)).map_err(cannot("catch signals"))?;
        }
        Ok(Self { signalled, deadline })
    }

    /// Fails once the run has to stop.
    pub fn check(&self) -> Result<()> {
        if self.signalled.load(Ordering::Relaxed) {
            return Err(Diagnostic::error("the run was cancelled"));
        }
        if self.deadline.is_some_and(|deadline| SystemTime::now() >= deadline) {
            let error =
                Diagnostic::error("the job was stopped, because it was about to reach its time limit");
            return Err(error.help("raise its `timeout` under `pipeline.job` in .tgpipe.yml"));
        }
        Ok(())
    }
}
