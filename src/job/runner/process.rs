//! Runs a program with its output in a collapsible section of the log, and sees a cancellation through.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::job::review::printable;
use crate::job::shim::Exchange;
use crate::job::{JobLog, cannot};

const POLL: Duration = Duration::from_millis(10);
/// How long output is waited for once the program has ended: a hook may have left a tunnel running.
const LINGER: Duration = Duration::from_millis(300);
const KEPT_BYTES: usize = 256 << 10;

pub struct Supervisor<'a> {
    log: &'a dyn JobLog,
    signalled: Arc<AtomicBool>,
    sections: AtomicUsize,
}

pub struct Finished {
    pub status: ExitStatus,
    /// The end of its output, without colours.
    pub tail: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Open,
    Collapsed,
}

/// From now on, the signals that would end this process set a flag instead.
pub fn catch_signals() -> Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&flag)).map_err(cannot("catch signals"))?;
    }
    Ok(flag)
}

impl<'a> Supervisor<'a> {
    pub fn new(log: &'a dyn JobLog) -> Result<Self> {
        Ok(Self { log, signalled: catch_signals()?, sections: AtomicUsize::new(0) })
    }

    pub fn is_cancelled(&self) -> bool {
        self.signalled.load(Ordering::Relaxed)
    }

    pub fn run(
        &self,
        command: Command,
        title: &str,
        section: Section,
        exchange: &Exchange,
    ) -> Result<Finished> {
        if self.is_cancelled() {
            return Err(cancelled());
        }
        let program = command.get_program().to_string_lossy().into_owned();
        let name = format!("tgpipe_{}", self.sections.fetch_add(1, Ordering::Relaxed) + 1);
        let options = if section == Section::Collapsed { "[collapsed=true]" } else { "" };
        self.mark("start", &format!("{name}{options}"), &format!("{}\n", printable(title)));
        let finished = self.stream(command, exchange);
        self.mark("end", &name, "");
        finished.map_err(|error| {
            ErrorKind::Io
                .error(format!("cannot run {program}: {error}"))
                .help("set `pipeline.job.image` to an image with tgpipe, Terragrunt, OpenTofu or Terraform, and git")
        })
    }

    fn mark(&self, edge: &str, name: &str, rest: &str) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        self.log.relay(format!("\x1b[0Ksection_{edge}:{now}:{name}\r\x1b[0K{rest}").as_bytes());
    }

    fn stream(&self, mut command: Command, exchange: &Exchange) -> io::Result<Finished> {
        // Through us, so that it can go on writing when a cancellation has closed the log.
        let (reader, writer) = io::pipe()?;
        // In a group of its own, because a signal to the job's group would kill providers in the middle of a change.
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        let mut child = command.spawn()?;
        drop(command);
        let (chunks, mut tail) = (read_in_background(reader), VecDeque::new());
        let (mut ended, mut is_stopping) = (None::<(ExitStatus, Instant)>, false);
        let status = loop {
            let received = chunks.recv_timeout(POLL);
            if let Ok(chunk) = &received {
                self.log.relay(chunk);
                tail.extend(chunk);
                tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
            }
            ended = ended.or(child.try_wait()?.map(|status| (status, Instant::now())));
            match (ended, received) {
                (Some((status, _)), Err(RecvTimeoutError::Disconnected)) => break status,
                (Some((status, at)), Err(_)) if at.elapsed() > LINGER => break status,
                (Some((status, at)), Ok(_)) if at.elapsed() > 10 * LINGER => break status,
                (None, Err(RecvTimeoutError::Disconnected)) => thread::sleep(POLL / 10),
                _ => {}
            }
            if self.is_cancelled() && !is_stopping && ended.is_none() {
                is_stopping = true;
                self.stop(Pid::from_child(&child), exchange)?;
            }
        };
        if tail.back().is_some_and(|last| *last != b'\n') {
            self.log.relay(b"\n");
        }
        let tail = anstream::adapter::strip_bytes(tail.make_contiguous()).into_vec();
        Ok(Finished { status, tail: String::from_utf8_lossy(&tail).into_owned() })
    }

    /// A running engine is left to its shim. Terragrunt would pass the signal on only after 15 seconds.
    fn stop(&self, group: Pid, exchange: &Exchange) -> io::Result<()> {
        exchange.cancel()?;
        if exchange.engine_is_running() {
            self.log.print(
                "\nThe job is cancelled. The engine now finishes what it has begun, and writes its state.\n",
            );
        } else {
            let _ = kill_process_group(group, Signal::TERM);
        }
        Ok(())
    }
}

pub fn cancelled() -> Diagnostic {
    Diagnostic::error("the job was cancelled")
}

fn read_in_background(mut reader: io::PipeReader) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::sync_channel(16);
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            match reader.read(&mut buffer) {
                Ok(length @ 1..) => _ = sender.send(buffer[..length].to_vec()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => break,
            }
        }
    });
    receiver
}
