//! Builds a small git repository and runs the binary in it.
#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_tgpipe");
pub const MAIN_TF: &str =
    "resource \"terraform_data\" \"this\" {}\noutput \"id\" { value = terraform_data.this.id }\n";
pub const INCLUDE_ROOT: &str = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n";
const S3_ROOT: &str = r#"remote_state {
  backend = "s3"
  config  = { bucket = "state", key = "${path_relative_to_include()}/terraform.tfstate" }
}
"#;

/// A clone is another handle on the same directory.
#[derive(Clone)]
pub struct Repo {
    scratch: Arc<TempDir>,
    pub root: PathBuf,
    environment: BTreeMap<String, String>,
}

impl Repo {
    /// An empty repository on the branch `main`.
    pub fn new() -> Self {
        let repo = Self::without_git();
        repo.git(&["init", "-q", "-b", "main"]);
        repo
    }

    /// A repository whose stacks keep their state in the bucket `state`, at `PATH/terraform.tfstate`.
    pub fn with_backend() -> Self {
        let repo = Self::new();
        repo.file("root.hcl", S3_ROOT);
        repo
    }

    pub fn without_git() -> Self {
        let scratch = Arc::new(TempDir::new().unwrap());
        let home = scratch.path().canonicalize().unwrap();
        let root = home.join("repo");
        fs::create_dir(&root).unwrap();
        let environment = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", home.display().to_string()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            // No test needs this machine's certificate authorities, and reading them is slow.
            ("SSL_CERT_DIR", home.join("no-certificates").display().to_string()),
        ];
        Self { scratch, root, environment: environment.map(|(name, value)| (name.into(), value)).into() }
    }

    /// A path beside the repository, removed with it.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.scratch.path().canonicalize().unwrap().join(name)
    }

    pub fn env(&mut self, name: &str, value: &str) -> &mut Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    pub fn file(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn append(&self, path: &str, text: &str) -> &Self {
        self.file(path, fs::read_to_string(self.root.join(path)).unwrap_or_default() + text)
    }

    pub fn touch(&self, path: &str) -> &Self {
        self.append(path, "\n# changed\n")
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, path).unwrap();
        self
    }

    pub fn remove(&self, path: &str) -> &Self {
        let path = self.root.join(path);
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
        self
    }

    pub fn rename(&self, from: &str, to: &str) -> &Self {
        fs::create_dir_all(self.root.join(to).parent().unwrap()).unwrap();
        fs::rename(self.root.join(from), self.root.join(to)).unwrap();
        self
    }

    /// A stack with a `main.tf`, which includes `root.hcl` if there is one.
    pub fn stack(&self, path: &str, dependencies: &[&str]) -> &Self {
        let mut config = if self.root.join("root.hcl").exists() { INCLUDE_ROOT } else { "" }.to_owned();
        let up = "../".repeat(path.split('/').count());
        for (index, target) in dependencies.iter().enumerate() {
            config += &format!("dependency \"d{index}\" {{ config_path = \"{up}{target}\" }}\n");
        }
        self.file(&format!("{path}/terragrunt.hcl"), config).file(&format!("{path}/main.tf"), MAIN_TF)
    }

    /// Makes a stack read another's state, as `data.terraform_remote_state.NAME`.
    pub fn reads_state(&self, reader: &str, name: &str, producer: &str) -> &Self {
        let config = format!("{{ bucket = \"state\", key = \"{producer}/terraform.tfstate\" }}");
        let block = format!(
            "data \"terraform_remote_state\" \"{name}\" {{\n  backend = \"s3\"\n  config  = {config}\n}}\n"
        );
        self.append(&format!("{reader}/data.tf"), &block)
    }

    pub fn settings(&self, yaml: &str) -> &Self {
        self.file(".tgpipe.yml", yaml)
    }

    /// Commits everything and gives the commit's id.
    pub fn commit(&self) -> String {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "step"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Commits everything under a tag, and gives this repository's address as a source.
    pub fn release(&self, tag: &str) -> String {
        self.commit();
        self.git(&["tag", "--force", "--annotate", "--message", tag, tag]);
        format!("git::file://{}", self.root.display())
    }

    /// Commits everything on `main` and starts the branch `change`, for `--base main`.
    pub fn branch(&self) -> &Self {
        self.commit();
        self.git(&["switch", "-q", "-c", "change"]);
        self
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "gc.auto=0"];
        Run::of(self.command("git").args(identity).args(arguments)).ok().stdout.trim().to_owned()
    }

    /// A command in the repository, with only the test's environment.
    pub fn command(&self, program: &str) -> Command {
        // Given only a name, `Command` copies the memory map of this whole process to search the new `PATH`.
        let found = which::which_in(program, self.environment.get("PATH"), &self.root);
        let mut command = Command::new(found.unwrap_or_else(|_| program.into()));
        command.current_dir(&self.root).env_clear().envs(&self.environment);
        command
    }

    /// Runs tgpipe with arguments that are separated by spaces.
    pub fn run(&self, arguments: &str) -> Run {
        Run::of(self.command(BINARY).args(arguments.split_whitespace()))
    }

    /// The stacks that `layers` selects with these flags.
    #[track_caller]
    pub fn selected(&self, flags: &str) -> Vec<String> {
        let preview = self.run(&format!("layers --format json {flags}")).ok().json();
        let stacks = preview["stacks"].as_array().unwrap().iter();
        stacks.map(|stack| stack["path"].as_str().unwrap().to_owned()).collect()
    }

    /// Every edge of one kind in `graph`, such as `dependencies`, as `reader -> upstream`.
    #[track_caller]
    pub fn edges(&self, kind: &str) -> Vec<String> {
        let graph = self.run("graph --format json").ok().json();
        let mut edges = Vec::new();
        for stack in graph["stacks"].as_array().unwrap() {
            let from = stack["path"].as_str().unwrap();
            edges.extend(
                stack[kind]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|to| format!("{from} -> {}", to.as_str().unwrap())),
            );
        }
        edges
    }
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that standard error holds each text.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        texts.iter().for_each(|text| assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr));
        self
    }

    /// Asserts that standard output holds each text.
    #[track_caller]
    pub fn prints(self, texts: &[&str]) -> Self {
        texts.iter().for_each(|text| assert!(self.stdout.contains(text), "no {text:?} in:\n{}", self.stdout));
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{}", self.stdout))
    }
}
