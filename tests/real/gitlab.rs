//! Runs a CI file with gitlab-ci-local, which reads it independently of the tests' own player.

use std::fs;

use serde_json::Value;

use crate::repo::Run;
use crate::server::{Reply, Server};
use crate::tools::{Live, find, text};

pub const PIPELINE: &str = "tgpipe-pipeline.yml";

/// Runs a CI file. The status is that of its own jobs, not of children.
pub fn run(live: &Live, file: &str, variables: &[(&str, &str)]) -> Run {
    // Its default API is the public GitLab. Variables in a file, unlike `--variable`, reach child pipelines.
    let never_deployed = Server::start(|_| Reply::new(200, "[]"));
    let defaults = [("CI_API_V4_URL", &*never_deployed.url), ("CI_JOB_TOKEN", "job-token-for-the-test")];
    let variables: Value = defaults.iter().chain(variables).copied().collect();
    fs::write(live.outside("variables.yml"), variables.to_string()).unwrap();

    // A `needs` cycle would hang it.
    let mut command = live.command("timeout");
    command.args(["600", text(&find("gitlab-ci-local")), "--file", file, "--concurrency", "2"]);
    command.args(["--no-color", "--shell-isolation", "--no-artifacts-to-source"]);
    // Its copies of the repository stay outside, where no search for stacks or parent files meets the original.
    command.args(["--state-dir", "../run", "--variables-file", "../variables.yml"]);
    // Should a job miss those variables, its request still ends on loopback.
    command.env("https_proxy", &never_deployed.url).env("no_proxy", "127.0.0.1");
    // One log, as in GitLab.
    let run = Run::of(&mut command);
    Run { stdout: run.stdout + &run.stderr, stderr: String::new(), ..run }
}

/// A file that a job of the last run kept as an artifact.
#[track_caller]
pub fn artifact(live: &Live, job: &str, path: &str) -> String {
    live.read(&format!("../run/artifacts/{job}/{path}"))
}
