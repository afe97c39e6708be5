//! Runs the `git` executable without prompts or hooks, and with a time limit.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::environment::Environment;

const CHECK_INTERVAL: Duration = Duration::from_millis(20);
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
/// The variables that git sets inside a hook. They would point git at another repository.
const LOCATIONS: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// The parts of this process's environment that decide how git is run.
#[derive(Clone, Default)]
pub struct GitAccess {
    /// Where to look for the executable: the value of `PATH`.
    pub search_path: Option<String>,
    /// The directory that a runner cloned for this job. It is trusted whoever owns it.
    pub job_checkout: Option<PathBuf>,
    /// Whether git may run an askpass program. In CI such a program supplies a token, and anywhere else it opens a
    /// prompt.
    pub may_ask: bool,
    /// The job's `GIT_SUBMODULE_STRATEGY`.
    pub submodule_strategy: Option<String>,
    /// The setting that makes git trust this GitLab's certificate, as a key and a value. Runners that use
    /// containers set it only in the container that clones.
    pub server_certificate: Option<(String, String)>,
}

impl GitAccess {
    /// The access for any repository other than the job's own.
    pub fn read(environment: &Environment) -> Self {
        let server =
            environment.non_empty("CI_SERVER_URL").zip(environment.non_empty("CI_SERVER_TLS_CA_FILE"));
        Self {
            search_path: environment.get("PATH").map(str::to_owned),
            server_certificate: server.map(|(url, file)| (format!("http.{url}.sslCAInfo"), file.to_owned())),
            ..Self::default()
        }
    }
}

#[derive(Clone)]
pub struct Git {
    program: PathBuf,
    root: PathBuf,
    any_owner: bool,
    access: GitAccess,
}

impl Git {
    pub fn find(root: &Path, any_owner: bool, access: &GitAccess) -> Option<Self> {
        // A relative entry would find a program in the repository.
        let directories =
            std::env::split_paths(access.search_path.as_ref()?).filter(|path| path.is_absolute());
        let program = which::which_in_global("git", std::env::join_paths(directories).ok()).ok()?.next()?;
        Some(Self { program, root: root.to_owned(), any_owner, access: access.clone() })
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.root).envs(VARIABLES);
        command.env("GIT_CEILING_DIRECTORIES", self.root.parent().unwrap_or(&self.root));
        for name in LOCATIONS {
            command.env_remove(name);
        }
        if !self.access.may_ask {
            command.env("GIT_ASKPASS", "");
        }
        if self.any_owner {
            command.arg("-c").arg(format!("safe.directory={}", self.root.display()));
        }
        if let Some((key, file)) = &self.access.server_certificate {
            command.arg("-c").arg(format!("{key}={file}"));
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
        succeeded(finish(self.command(arguments), String::new(), &within(TIME_LIMIT))?)
    }
}

/// The output of a command for which status 1 means that it found nothing.
pub fn query(command: Command) -> io::Result<String> {
    let output = finish(command, String::new(), &within(TIME_LIMIT))?;
    let bytes = if output.status.code() == Some(1) { Vec::new() } else { succeeded(output)? };
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// A limit for [`finish`] that starts now.
pub fn within(limit: Duration) -> impl Fn(u64) -> io::Result<()> {
    let start = Instant::now();
    move |_| match start.elapsed() < limit {
        true => Ok(()),
        false => Err(io::Error::new(io::ErrorKind::TimedOut, "git did not finish in time")),
    }
}

/// Runs git to its end. `may_go_on` is called while git runs and when it has ended, with the number of bytes that
/// git has printed. If it returns an error, git and the helpers that git started are stopped.
pub fn finish(
    mut command: Command,
    input: String,
    may_go_on: &dyn Fn(u64) -> io::Result<()>,
) -> io::Result<Output> {
    let mut child = command.process_group(0).spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        thread::spawn(move || stdin.write_all(input.as_bytes()));
    }
    let printed = Arc::new(AtomicU64::new(0));
    let (stdout, stderr) = (drain(child.stdout.take(), &printed), drain(child.stderr.take(), &printed));
    let stdout = loop {
        let received = stdout.recv_timeout(CHECK_INTERVAL);
        if let Err(error) = may_go_on(printed.load(Ordering::Relaxed)) {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            return child.wait().and(Err(error));
        }
        if let Ok(stdout) = received {
            break stdout;
        }
    };
    let status = child.wait()?;
    // A shared SSH connection outlives git and keeps this pipe open.
    let stderr = stderr.recv_timeout(Duration::from_secs(1)).ok().and_then(Result::ok).unwrap_or_default();
    Ok(Output { status, stdout: stdout?, stderr })
}

/// Reads a pipe to its end in the background, and adds to `printed` as it goes.
fn drain(
    pipe: Option<impl Read + Send + 'static>,
    printed: &Arc<AtomicU64>,
) -> Receiver<io::Result<Vec<u8>>> {
    let ((sender, receiver), printed) = (mpsc::channel(), Arc::clone(printed));
    let read = move || {
        let (Some(mut pipe), mut bytes) = (pipe, Vec::new()) else { return Ok(Vec::new()) };
        while let length @ 1.. = pipe.by_ref().take(64 << 10).read_to_end(&mut bytes)? {
            printed.fetch_add(length as u64, Ordering::Relaxed);
        }
        Ok(bytes)
    };
    thread::spawn(move || sender.send(read()));
    receiver
}

fn succeeded(output: Output) -> io::Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    // A remote's URL can contain a token.
    let mut reasons = stderr.lines().filter(|line| !line.contains("://"));
    let reason = reasons.find_map(|line| line.strip_prefix("fatal: ")).unwrap_or("git failed");
    let kind = if stderr.contains("safe.directory") {
        io::ErrorKind::PermissionDenied
    } else {
        io::ErrorKind::Other
    };
    Err(io::Error::new(kind, reason))
}
