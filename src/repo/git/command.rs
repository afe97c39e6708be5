//! Runs the `git` executable: without prompts, without hooks, and never for ever.

use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

pub const TIME_LIMIT: Duration = Duration::from_secs(300);

const SETTINGS: [&str; 9] = [
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "core.alternateRefsCommand=true",
    "protocol.ext.allow=never",
    // Older protocols refuse to send a commit that is not the tip of a branch.
    "protocol.version=2",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
    "gc.auto=0",
    "maintenance.auto=false",
];
const VARIABLES: [(&str, &str); 7] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("LC_ALL", "C"),
];
/// Set inside a git hook; they would point git at another repository.
const LOCATIONS: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// What the surroundings of this process decide about git.
#[derive(Clone, Default)]
pub struct GitAccess {
    /// Where to look for the executable: the value of `PATH`.
    pub search_path: Option<String>,
    /// What a runner cloned for this job. It is trusted whoever owns it.
    pub job_checkout: Option<PathBuf>,
    /// In CI an askpass program supplies a token; anywhere else it opens a prompt.
    pub may_ask: bool,
}

#[derive(Clone)]
pub struct Git {
    program: PathBuf,
    root: PathBuf,
    any_owner: bool,
    may_ask: bool,
}

impl Git {
    pub fn find(root: &Path, any_owner: bool, access: &GitAccess) -> Option<Self> {
        let is_program = |file: &PathBuf| {
            file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        // A relative entry would find a program in the repository.
        let directories =
            std::env::split_paths(access.search_path.as_ref()?).filter(|path| path.is_absolute());
        let program = directories.map(|directory| directory.join("git")).find(is_program)?;
        Some(Self { program, root: root.to_owned(), any_owner, may_ask: access.may_ask })
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.root).envs(VARIABLES);
        command.env("GIT_CEILING_DIRECTORIES", self.root.parent().unwrap_or(&self.root));
        for name in LOCATIONS {
            command.env_remove(name);
        }
        if !self.may_ask {
            command.env("GIT_ASKPASS", "");
        }
        if self.any_owner {
            command.arg("-c").arg(format!("safe.directory={}", self.root.display()));
        }
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// A command that does not fetch what a partial clone lacks.
    pub fn offline(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command.env("GIT_NO_LAZY_FETCH", "1");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> io::Result<Vec<u8>> {
        succeeded(finish(self.command(arguments), String::new(), TIME_LIMIT)?)
    }
}

/// The output of a command for which status 1 means that it found nothing.
pub fn query(command: Command) -> io::Result<String> {
    let output = finish(command, String::new(), TIME_LIMIT)?;
    let bytes = if output.status.code() == Some(1) { Vec::new() } else { succeeded(output)? };
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn finish(mut command: Command, input: String, limit: Duration) -> io::Result<Output> {
    let mut child = command.spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        thread::spawn(move || stdin.write_all(input.as_bytes()));
    }
    let (stdout, stderr) = (drain(child.stdout.take()), drain(child.stderr.take()));
    let Ok(stdout) = stdout.recv_timeout(limit) else {
        child.kill()?;
        child.wait()?;
        return Err(io::Error::new(io::ErrorKind::TimedOut, "git did not finish in time"));
    };
    let status = child.wait()?;
    // A shared SSH connection outlives git and keeps this pipe open.
    let stderr = stderr.recv_timeout(Duration::from_secs(1)).ok().and_then(Result::ok).unwrap_or_default();
    Ok(Output { status, stdout: stdout?, stderr })
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        sender.send(pipe.map_or(Ok(0), |mut pipe| pipe.read_to_end(&mut bytes)).map(|_| bytes))
    });
    receiver
}

fn succeeded(output: Output) -> io::Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    // A remote's URL can hold a token.
    let mut reasons = stderr.lines().filter(|line| !line.contains("://"));
    let reason = reasons.find_map(|line| line.strip_prefix("fatal: ")).unwrap_or("git failed");
    let kind = if stderr.contains("safe.directory") {
        io::ErrorKind::PermissionDenied
    } else {
        io::ErrorKind::Other
    };
    Err(io::Error::new(kind, reason))
}
