//! Runs git against a server that is not trusted to be quick or brief.

use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// `may_go_on` is asked as git runs and when it has ended, with the number of bytes that it has printed. Its
/// error ends git and the helpers that git started.
pub fn finish_watched(mut command: Command, may_go_on: &dyn Fn(u64) -> io::Result<()>) -> io::Result<Output> {
    // Unlike a pipe, a file needs no reader, and nothing waits for a shared SSH connection to close it.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = command.process_group(0).spawn()?;
    let check = || may_go_on(stdout.metadata()?.len() + stderr.metadata()?.len());
    let mut pause = Duration::from_millis(1);
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break check().map(|()| status)?;
        }
        if let Err(error) = check() {
            kill_process_group(Pid::from_child(&child), Signal::KILL)?;
            return child.wait().and(Err(error));
        }
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause + pause / 2);
    };
    let [stdout, stderr] = [stdout, stderr].map(|mut file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    });
    Ok(Output { status, stdout: stdout?, stderr: stderr? })
}
