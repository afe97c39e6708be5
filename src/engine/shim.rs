//! tgpipe under the engine's name. It decides nothing: it runs the engine as its job asks.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};

use super::Interrupt;
use super::channel::{self, CHANNEL_VARIABLE, CallMade, EngineEnd, EngineRequest, EngineRun, Stdout};
use super::process::{LINGER, Tail};
use crate::diagnostic::{Result, cannot};
use crate::environment::Environment;

/// How long the shim waits for a signal of its own before it sends one to the engine.
const SIGNAL_DELAY: Duration = Duration::from_millis(200);

pub struct Shim<'a> {
    channel: PathBuf,
    name: String,
    arguments: Vec<OsString>,
    environment: &'a Environment,
}

enum Event {
    /// `None` if the job is gone.
    Request(Option<EngineRequest>),
    EngineEnded(u8),
}

impl<'a> Shim<'a> {
    /// `None` unless a job has started this process under the name of an engine.
    pub fn recognise(
        mut arguments: impl Iterator<Item = OsString>,
        environment: &'a Environment,
    ) -> Option<Self> {
        let channel = PathBuf::from(environment.non_empty(CHANNEL_VARIABLE)?);
        let name = Path::new(&arguments.next()?).file_name()?.to_str()?.to_owned();
        let is_shim = channel::shims_in(&channel).join(&name).is_symlink();
        is_shim.then(|| Self { channel, name, arguments: arguments.collect(), environment })
    }

    /// Gives the exit status for Terragrunt. Once the job is gone, no engine is started.
    pub fn run(&self) -> Result<u8> {
        let interrupt = Interrupt::catch(None)?;
        self.serve(&interrupt).map_err(cannot("run the engine for this job"))
    }

    fn serve(&self, interrupt: &Interrupt) -> io::Result<u8> {
        let socket = UnixStream::connect(channel::socket_in(&self.channel))?;
        let call = CallMade {
            name: self.name.clone(),
            arguments: self.arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
            directory: fs::canonicalize(".")?,
            variables: self.environment.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        };
        channel::send(&socket, &call)?;
        let (sender, events) = mpsc::channel();
        channel::receive_in_background(&socket, sender.clone(), Event::Request)?;
        while let Ok(Event::Request(Some(request))) = events.recv() {
            match request {
                EngineRequest::PassThrough(engine) => {
                    return Err(self.command(&engine).args(&self.arguments).exec());
                }
                EngineRequest::Run(engine, run) => {
                    let end = self.supervise(&engine, run, (&sender, &events), interrupt)?;
                    channel::send(&socket, &end)?;
                }
                EngineRequest::Stop => {}
                EngineRequest::Exit { code, stdout } => {
                    return io::stdout().write_all(stdout.as_bytes()).map(|()| code);
                }
            }
        }
        Err(io::Error::other("the job has ended"))
    }

    /// The engine, with no trace of the shim: a version manager looks its own name up again.
    fn command(&self, engine: &Path) -> Command {
        let shims = channel::shims_in(&self.channel);
        let search_path = env::split_paths(self.environment.get("PATH").unwrap_or_default());
        let mut command = Command::new(engine);
        command.env_remove(CHANNEL_VARIABLE);
        command.envs(env::join_paths(search_path.filter(|entry| *entry != shims)).map(|rest| ("PATH", rest)));
        command
    }

    /// Runs the engine to its end. If the job asks for that or dies, the engine alone gets one signal: it then
    /// finishes what it has begun and writes its state. A second signal, or one to its providers, would lose that.
    fn supervise(
        &self,
        engine: &Path,
        run: EngineRun,
        (sender, events): (&Sender<Event>, &Receiver<Event>),
        interrupt: &Interrupt,
    ) -> io::Result<EngineEnd> {
        let mut command = self.command(engine);
        command.args(run.arguments).stdout(Stdio::piped()).stderr(Stdio::piped());
        run.directory.into_iter().for_each(|directory| _ = command.current_dir(directory));
        for (name, value) in run.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Stdout::File(path) = &run.stdout {
            command.stdout(File::create(path)?);
        }
        let mut child = command.spawn()?;
        let stdout = match run.stdout {
            Stdout::Captured => copy_in_background(child.stdout.take(), io::sink(), Tail::whole()),
            _ => copy_in_background(child.stdout.take(), io::stdout(), Tail::default()),
        };
        let errors = match run.is_quiet {
            true => copy_in_background(child.stderr.take(), io::sink(), Tail::default()),
            false => copy_in_background(child.stderr.take(), io::stderr(), Tail::default()),
        };
        let (id, sender) = (Pid::from_child(&child), sender.clone());
        thread::spawn(move || {
            let code = child.wait().ok().and_then(|status| u8::try_from(status.code()?).ok());
            _ = sender.send(Event::EngineEnded(code.unwrap_or(1)));
        });
        let mut is_stopping = false;
        let code = loop {
            if let Ok(Event::EngineEnded(code)) = events.recv() {
                break code;
            }
            if !std::mem::replace(&mut is_stopping, true) {
                if let Ok(Event::EngineEnded(code)) = events.recv_timeout(SIGNAL_DELAY) {
                    break code;
                }
                // Some runners signal every process of the job. If this one got a signal, so did the engine.
                if interrupt.check().is_ok() {
                    let _ = kill_process(id, Signal::TERM);
                }
            }
        };
        let captured = text_of(stdout);
        let stdout = if matches!(run.stdout, Stdout::Captured) { captured } else { String::new() };
        Ok(EngineEnd { code, stdout, errors: text_of(errors) })
    }
}

/// The engine writes through the shim, because a closed pipe would kill it in the middle of a change.
fn copy_in_background(
    from: Option<impl Read + Send + 'static>,
    mut to: impl Write + Send + 'static,
    mut kept: Tail,
) -> JoinHandle<Tail> {
    thread::spawn(move || {
        let (Some(mut from), mut buffer) = (from, vec![0; 64 << 10]) else { return kept };
        loop {
            match from.read(&mut buffer) {
                Ok(length @ 1..) => {
                    let _ = to.write_all(&buffer[..length]).and_then(|()| to.flush());
                    kept.add(&buffer[..length]);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return kept,
            }
        }
    })
}

/// What a stream carried. It is given up if a program that the engine started keeps it open.
fn text_of(copying: JoinHandle<Tail>) -> String {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(copying.join()));
    receiver.recv_timeout(30 * LINGER).ok().and_then(Result::ok).map(Tail::text).unwrap_or_default()
}
