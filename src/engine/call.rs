//! The job's side of the shims: it takes their calls, and has a handler answer each.

use std::collections::BTreeMap;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::{fs, io, thread};

use serde_json::Value;

use super::arguments::Arguments;
use super::channel::{self, CallMade, EngineEnd, EngineRequest, EngineRun, Stdout};
use super::engines::Engines;
use super::masks::Masks;
use super::process::POLL;
use super::{Interrupt, locked};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, cannot};
use crate::hcl::eval::Budget;

/// One call of the engine, which is waiting for its answer.
pub struct Call<'a> {
    pub arguments: Arguments,
    pub directory: PathBuf,
    pub variables: BTreeMap<String, String>,
    engine: PathBuf,
    socket: &'a UnixStream,
    replies: Receiver<Option<Value>>,
    switchboard: &'a Switchboard<'a>,
}

pub enum Answer {
    /// The engine runs as it was called, and the job does not look at it.
    PassThrough,
    Exit {
        code: u8,
        stdout: String,
    },
}

/// An error refuses the call. Terragrunt then sees the engine fail.
pub type Handler<'h> = dyn Fn(&Call) -> Result<Answer> + Sync + 'h;

/// Serves the calls of one run of Terragrunt.
pub struct Switchboard<'a> {
    engines: &'a Engines,
    interrupt: &'a Interrupt,
    running_engines: AtomicUsize,
    is_closed: AtomicBool,
    /// The last call that a handler refused.
    refusal: Mutex<Option<Diagnostic>>,
    /// It knows the flags of every call so far.
    pub masks: Masks,
}

impl<'a> Switchboard<'a> {
    pub fn new(engines: &'a Engines, interrupt: &'a Interrupt) -> Self {
        let (running_engines, is_closed, refusal, masks) = Default::default();
        Self { engines, interrupt, running_engines, is_closed, refusal, masks }
    }

    /// Takes calls for as long as `work` runs.
    pub fn serve<T>(&self, handler: &Handler, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let path = channel::socket_in(self.engines.channel());
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path).map_err(cannot("open a socket for the engine's calls"))?;
        thread::scope(|scope| {
            scope.spawn(move || {
                let calls = listener.incoming().take_while(|_| !self.is_closed.load(Ordering::SeqCst));
                for socket in calls.flatten() {
                    // A handler may parse code, which takes a deep stack.
                    let thread = thread::Builder::new().stack_size(Budget::STACK_BYTES);
                    let _ = thread.spawn_scoped(scope, move || self.take_call(&socket, handler));
                }
            });
            let result = work();
            self.is_closed.store(true, Ordering::SeqCst);
            // Wakes the listener.
            let _ = UnixStream::connect(&path);
            result
        })
    }

    pub fn has_running_engine(&self) -> bool {
        self.running_engines.load(Ordering::SeqCst) > 0
    }

    pub fn refusal(&self) -> Option<Diagnostic> {
        locked(&self.refusal).clone()
    }

    fn take_call(&self, socket: &UnixStream, handler: &Handler) -> io::Result<()> {
        let (sender, replies) = mpsc::channel();
        channel::receive_in_background(socket, sender, |message| message)?;
        let opening = replies.recv().ok().flatten().ok_or(io::ErrorKind::UnexpectedEof)?;
        let CallMade { name, arguments, directory, variables } = serde_json::from_value(opening)?;
        let engine = self.engines.behind(&name).ok_or(io::ErrorKind::NotFound)?.to_owned();
        let arguments = Arguments::parse(arguments);
        self.masks.learn(&arguments);
        let call = Call { arguments, directory, variables, engine, socket, replies, switchboard: self };
        let request = match handler(&call) {
            Ok(Answer::PassThrough) => EngineRequest::PassThrough(call.engine),
            Ok(Answer::Exit { code, stdout }) => EngineRequest::Exit { code, stdout },
            Err(error) => {
                *locked(&self.refusal) = Some(error);
                EngineRequest::Exit { code: 1, stdout: String::new() }
            }
        };
        channel::send(socket, &request)?;
        socket.shutdown(Shutdown::Read)
    }
}

impl Call<'_> {
    /// Has the shim run the engine, and waits for its end.
    pub fn run(&self, run: EngineRun) -> Result<EngineEnd> {
        let Switchboard { running_engines, interrupt, .. } = self.switchboard;
        running_engines.fetch_add(1, Ordering::SeqCst);
        let end = interrupt.check().and_then(|()| self.await_end(run));
        running_engines.fetch_sub(1, Ordering::SeqCst);
        end
    }

    fn await_end(&self, run: EngineRun) -> Result<EngineEnd> {
        let lost =
            || ErrorKind::Io.error(format!("{} could not be run, or was killed", self.engine.display()));
        channel::send(self.socket, &EngineRequest::Run(self.engine.clone(), run)).map_err(|_| lost())?;
        let mut is_stopping = false;
        loop {
            match self.replies.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) => {}
                reply => {
                    return reply
                        .ok()
                        .flatten()
                        .and_then(|end| serde_json::from_value(end).ok())
                        .ok_or_else(lost);
                }
            }
            // If Terragrunt has been killed, nothing is left to tell what becomes of the engine's work.
            let has_to_stop = self.switchboard.interrupt.check().is_err()
                || self.switchboard.is_closed.load(Ordering::SeqCst);
            if has_to_stop && !std::mem::replace(&mut is_stopping, true) {
                let _ = channel::send(self.socket, &EngineRequest::Stop);
            }
        }
    }

    /// The arguments, with the flags that `TF_CLI_ARGS` and its kin add.
    pub fn all_arguments(&self) -> Arguments {
        self.arguments.with_flags_from(&self.variables)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Where the engine keeps its backend's settings and its modules.
    pub fn data_directory(&self) -> PathBuf {
        self.directory.join(self.variable("TF_DATA_DIR").unwrap_or(".terraform"))
    }
}

impl EngineRun {
    /// A run with these arguments, and with the flags that the user's variables add.
    pub fn of(arguments: &Arguments) -> Self {
        Self { arguments: arguments.words(), ..Self::default() }
    }

    /// A run with these arguments and no others.
    pub fn exactly(arguments: &Arguments) -> Self {
        Self {
            variables: arguments.variables_with_flags().map(|name| (name, None)).into(),
            ..Self::of(arguments)
        }
    }

    /// The same, with nothing of it in the log.
    pub fn silently(arguments: &Arguments) -> Self {
        Self { stdout: Stdout::Captured, is_quiet: true, ..Self::exactly(arguments) }
    }

    pub fn into_file(self, path: &Path) -> Self {
        Self { stdout: Stdout::File(path.to_owned()), ..self }
    }
}

impl Answer {
    pub fn status(code: u8) -> Self {
        Self::Exit { code, stdout: String::new() }
    }
}
