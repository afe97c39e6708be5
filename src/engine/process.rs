//! Runs a program with its output in the log, and sees a cancellation through.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::masks::Masks;
use super::{Section, Site};
use crate::diagnostic::{ErrorKind, Result};

pub const POLL: Duration = Duration::from_millis(10);
/// How long output is waited for once the program has ended: a hook may have left a tunnel running.
pub const LINGER: Duration = Duration::from_millis(300);
const KEPT_BYTES: usize = 256 << 10;

pub struct Finished {
    pub status: ExitStatus,
    /// The end of its output, without colours.
    pub tail: String,
}

/// Where a program's output goes.
#[derive(Clone, Copy)]
pub enum Output<'a> {
    /// Into a section of the log with this title.
    Logged(&'a str, Section),
    /// Nowhere, because it may hold values.
    Withheld,
}

/// The end of a stream.
pub struct Tail {
    bytes: VecDeque<u8>,
    limit: usize,
}

impl Default for Tail {
    fn default() -> Self {
        Self { bytes: VecDeque::new(), limit: KEPT_BYTES }
    }
}

impl Tail {
    pub fn whole() -> Self {
        Self { limit: usize::MAX, ..Self::default() }
    }

    pub fn add(&mut self, chunk: &[u8]) {
        self.bytes.extend(chunk);
        self.bytes.drain(..self.bytes.len().saturating_sub(self.limit));
    }

    /// Without colours.
    pub fn text(mut self) -> String {
        let plain = anstream::adapter::strip_bytes(self.bytes.make_contiguous()).into_vec();
        String::from_utf8_lossy(&plain).into_owned()
    }
}

impl Site<'_> {
    /// Runs a program, such as a check, in the checkout's root. It fails if the run is interrupted.
    pub fn run_program(&self, mut command: Command, title: &str) -> Result<ExitStatus> {
        command.current_dir(self.root);
        let finished =
            self.supervise(command, Output::Logged(title, Section::Open), &Masks::default(), &|| false)?;
        self.session.interrupt.check().map(|()| finished.status)
    }

    /// `has_running_engine` tells whether an interruption has to be left to the engine's shim.
    pub(super) fn supervise(
        &self,
        command: Command,
        output: Output,
        masks: &Masks,
        has_running_engine: &dyn Fn() -> bool,
    ) -> Result<Finished> {
        self.session.interrupt.check()?;
        let program = command.get_program().to_string_lossy().into_owned();
        let finished = match output {
            Output::Withheld => self.stream(command, &|_| {}, masks, has_running_engine),
            Output::Logged(title, section) => {
                self.log.begin_section(title, section);
                let finished =
                    self.stream(command, &|chunk| self.log.relay(chunk), masks, has_running_engine);
                self.log.end_section();
                finished
            }
        };
        finished.map_err(|error| {
            ErrorKind::Io
                .error(format!("cannot run {program}: {error}"))
                .help("install it; a job's image needs tgpipe, Terragrunt, OpenTofu or Terraform, and git")
        })
    }

    fn stream(
        &self,
        mut command: Command,
        relay: &dyn Fn(&[u8]),
        masks: &Masks,
        has_running_engine: &dyn Fn() -> bool,
    ) -> io::Result<Finished> {
        // It writes through tgpipe, so that it can go on when a cancellation has closed the log.
        let (reader, writer) = io::pipe()?;
        // It has a group of its own, because a signal to the job's group would kill providers in the middle of a change.
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        let mut child = command.spawn()?;
        drop(command);
        let (chunks, mut tail) = (read_in_background(reader), Tail::default());
        let (mut ended, mut is_stopping) = (None::<(ExitStatus, Instant)>, false);
        let mut held = Vec::new();
        let mut pass_on = |chunk: &[u8], has_ended: bool| {
            held.extend(chunk);
            let shown = masks.release(&mut held, has_ended);
            if !shown.is_empty() {
                relay(&shown);
                tail.add(&shown);
            }
        };
        let status = loop {
            let received = chunks.recv_timeout(POLL);
            if let Ok(chunk) = &received {
                pass_on(chunk, false);
            }
            ended = ended.or(child.try_wait()?.map(|status| (status, Instant::now())));
            match (ended, received) {
                (Some((status, _)), Err(RecvTimeoutError::Disconnected)) => break status,
                (Some((status, at)), Err(_)) if at.elapsed() > LINGER => break status,
                (Some((status, at)), Ok(_)) if at.elapsed() > 10 * LINGER => break status,
                (None, Err(RecvTimeoutError::Disconnected)) => thread::sleep(POLL / 10),
                _ => {}
            }
            if !is_stopping && ended.is_none() && self.session.interrupt.check().is_err() {
                is_stopping = true;
                // Terragrunt would pass a signal on to the engine only after 15 seconds.
                match has_running_engine() {
                    true => relay(
                        b"\nStopping. The engine now finishes what it has begun, and writes its state.\n",
                    ),
                    false => _ = kill_process_group(Pid::from_child(&child), Signal::TERM),
                }
            }
        };
        pass_on(&[], true);
        if tail.bytes.back().is_some_and(|last| *last != b'\n') {
            relay(b"\n");
        }
        Ok(Finished { status, tail: tail.text() })
    }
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
