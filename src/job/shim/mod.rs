//! tgpipe under the engine's name, between Terragrunt and the engine.
//!
//! Only here is it known where the engine runs, with which variables, and whether it really planned or applied:
//! Terragrunt's status and output mix that up with hooks, retries and ignored errors.

mod apply;
mod built;
mod exchange;
mod old_paths;
mod plan;
mod saved;
mod variables;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs, io, thread};

pub use exchange::{EngineOutcome, Exchange, Order};
use rustix::process::{Pid, Signal, kill_process};
pub use saved::SavedPlan;

use super::cannot;
use crate::diagnostic::{ErrorKind, Result};
use crate::environment::Environment;

/// Names the directory of the [`Exchange`].
pub const EXCHANGE_VARIABLE: &str = "TGPIPE_EXCHANGE";
const POLL: Duration = Duration::from_millis(10);

/// One call of the engine.
pub struct EngineCall<'a> {
    exchange: Exchange,
    engine: PathBuf,
    arguments: Vec<OsString>,
    environment: &'a Environment,
}

impl<'a> EngineCall<'a> {
    /// `None` unless a job has started this process under the name of an engine.
    pub fn recognise(
        mut arguments: impl Iterator<Item = OsString>,
        environment: &'a Environment,
    ) -> Option<Self> {
        let exchange = Exchange::at(environment.non_empty(EXCHANGE_VARIABLE)?.into());
        let engine = exchange.engine_behind(Path::new(&arguments.next()?).file_name()?)?;
        Some(Self { exchange, engine, arguments: arguments.collect(), environment })
    }

    /// Gives the status for Terragrunt.
    pub fn run(&self) -> Result<u8> {
        let order = self.exchange.order().map_err(cannot("read the job's order"))?;
        let has = |wanted: &OsString| self.arguments.contains(wanted);
        let subcommand =
            self.arguments.iter().filter_map(|word| word.to_str()).find(|word| !word.starts_with('-'));
        // A hook may plan or apply too, but not with the job's own file.
        let outcome = match subcommand {
            Some("plan") if has(&order.out_argument()) => self.plan(&order),
            Some("apply") if has(&order.plan_file.clone().into()) => self.apply(&order),
            Some("init") => return self.init(),
            Some("output") if has(&"-json".into()) => return self.output(),
            _ => return Err(self.cannot_start(self.command(&self.arguments).exec())),
        };
        let outcome = outcome.unwrap_or_else(|error| EngineOutcome::Refused {
            message: error.message.clone(),
            help: error.help.clone(),
        });
        self.exchange.record(&outcome).map_err(cannot("record the engine's outcome"))?;
        Ok(u8::from(!matches!(outcome, EngineOutcome::Done)))
    }

    fn init(&self) -> Result<u8> {
        // Terragrunt initialises dependencies side by side, and the provider cache is not safe for that.
        let _turn = self.exchange.take_turn().map_err(cannot("wait for another `init`"))?;
        let status = self.command(&self.arguments).status().map_err(|error| self.cannot_start(error))?;
        self.exchange.mark_initialised(&working_directory()?).map_err(cannot("note the time"))?;
        Ok(code(status))
    }

    /// A dependency with no outputs means that Terragrunt goes on with mocks, if it goes on at all.
    fn output(&self) -> Result<u8> {
        let mut command = self.command(&self.arguments);
        let output = command.stderr(Stdio::inherit()).output().map_err(|error| self.cannot_start(error))?;
        if output.status.success()
            && String::from_utf8_lossy(&output.stdout).trim_end().lines().last() == Some("{}")
        {
            self.exchange.count_empty_outputs().map_err(cannot("note a dependency without outputs"))?;
        }
        io::stdout().write_all(&output.stdout).map_err(cannot("pass the outputs on"))?;
        Ok(code(output.status))
    }

    /// The engine, with no trace of the shim: a version manager looks its own name up again.
    fn command(&self, arguments: &[OsString]) -> Command {
        let shims = self.exchange.shims();
        let search_path = env::split_paths(self.environment.get("PATH").unwrap_or_default());
        let mut command = Command::new(&self.engine);
        command.args(arguments).env_remove(EXCHANGE_VARIABLE);
        command.envs(env::join_paths(search_path.filter(|entry| *entry != shims)).map(|rest| ("PATH", rest)));
        command
    }

    /// Runs the engine to its end. If the job is cancelled, the engine alone gets one signal: it then finishes
    /// what it has begun and writes its state. A second signal, or one to its providers, would lose that.
    fn supervise(&self, command: &mut Command) -> Result<ExitStatus> {
        let signalled = super::runner::catch_signals()?;
        let _running = self.exchange.mark_running().map_err(cannot("note that the engine runs"))?;
        if self.exchange.is_cancelled() {
            return Err(ErrorKind::Io.error("the job was cancelled before the engine started"));
        }
        let mut engine = command.spawn().map_err(|error| self.cannot_start(error))?;
        loop {
            if let Some(status) = engine.try_wait().map_err(cannot("wait for the engine"))? {
                return Ok(status);
            }
            if self.exchange.is_cancelled() && is_first_signal(&signalled) {
                let _ = kill_process(Pid::from_child(&engine), Signal::TERM);
            }
            thread::sleep(POLL);
        }
    }

    fn cannot_start(&self, error: io::Error) -> crate::diagnostic::Diagnostic {
        ErrorKind::Io.error(format!("cannot run {}: {error}", self.engine.display()))
    }
}

/// Some runners signal every process of the job. If this one gets a signal, the engine has had its own.
fn is_first_signal(signalled: &Arc<AtomicBool>) -> bool {
    if !signalled.load(Ordering::Relaxed) {
        thread::sleep(20 * POLL);
    }
    !signalled.swap(true, Ordering::Relaxed)
}

fn working_directory() -> Result<PathBuf> {
    fs::canonicalize(".").map_err(cannot("find the engine's directory"))
}

fn code(status: ExitStatus) -> u8 {
    status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1)
}
