//! What a shim and its job say to each other: one line of JSON for each message, over a Unix socket.
//!
//! The shim opens with a [`CallMade`]. The job answers with any number of [`EngineRequest::Run`], each of which
//! the shim answers with an [`EngineEnd`], and then with `Exit` or `PassThrough`.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::thread;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Names the directory that holds the socket and the shims.
pub const CHANNEL_VARIABLE: &str = "TGPIPE_SHIM_CHANNEL";

pub fn socket_in(directory: &Path) -> PathBuf {
    directory.join("socket")
}

/// The links to tgpipe, each under the name of an engine.
pub fn shims_in(directory: &Path) -> PathBuf {
    directory.join("shims")
}

/// How Terragrunt, or one of its hooks, has called the engine.
#[derive(Serialize, Deserialize)]
pub struct CallMade {
    /// The name that the shim was started under.
    pub name: String,
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    pub variables: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub enum EngineRequest {
    /// Become this program, with the arguments unchanged.
    PassThrough(PathBuf),
    Run(PathBuf, EngineRun),
    /// Have the engine that is running finish what it has begun, and start nothing more.
    Stop,
    Exit {
        code: u8,
        stdout: String,
    },
}

/// One run of the engine, in the shim's directory and with its variables unless this says otherwise.
#[derive(Default, Serialize, Deserialize)]
pub struct EngineRun {
    pub arguments: Vec<String>,
    pub directory: Option<PathBuf>,
    /// `None` unsets a variable.
    pub variables: BTreeMap<String, Option<String>>,
    pub stdout: Stdout,
    /// Keeps its errors out of the log. They still come back in the [`EngineEnd`].
    pub is_quiet: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub enum Stdout {
    #[default]
    Relayed,
    Captured,
    File(PathBuf),
}

#[derive(Serialize, Deserialize)]
pub struct EngineEnd {
    /// 1 if it was killed or could not be started.
    pub code: u8,
    pub stdout: String,
    /// The end of its standard error, without colours.
    pub errors: String,
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

/// Passes on each message that arrives, and then `None` once the other side is gone.
pub fn receive_in_background<M: DeserializeOwned, E: Send + 'static>(
    socket: &UnixStream,
    events: Sender<E>,
    event: impl Fn(Option<M>) -> E + Send + 'static,
) -> io::Result<()> {
    let lines = BufReader::new(socket.try_clone()?).lines();
    thread::Builder::new().spawn(move || {
        let messages = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
        messages.map(Some).chain([None]).try_for_each(|message| events.send(event(message)))
    })?;
    Ok(())
}
