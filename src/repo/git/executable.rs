//! The backend for what libgit2 cannot read: the `git` executable.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::{Mutex, PoisonError};

use super::backend::{Checkout, GitBackend, Placeholder, repo_path};
use super::command::{Git, query};
use super::objects::{Commit, FileMode, ObjectId, TreeEntry};
use crate::path::RepoPath;
use crate::repo::tree::{MAX_FILE_BYTES, too_large};

pub struct Executable {
    git: Git,
    reader: Mutex<Option<ObjectReader>>,
}

impl Executable {
    pub fn open(git: &Git) -> io::Result<Self> {
        git.run(&["rev-parse", "--git-dir"])?;
        Ok(Self { git: git.clone(), reader: Mutex::default() })
    }

    fn commits(&self, arguments: &[&str]) -> io::Result<Vec<Commit>> {
        Ok(query(self.git.offline(arguments))?.lines().filter_map(Commit::parse).collect())
    }
}

impl GitBackend for Executable {
    fn object(&self, id: &ObjectId) -> io::Result<Option<Vec<u8>>> {
        let mut idle = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let mut reader = idle.take().map_or_else(|| ObjectReader::start(&self.git), Ok)?;
        match reader.read(id) {
            // Some versions of git exit when a partial clone lacks the object.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
            result => result.inspect(|_| *idle = Some(reader)),
        }
    }

    fn resolve(&self, revision: &str) -> io::Result<Option<Commit>> {
        if revision.starts_with('-') {
            return Ok(None);
        }
        let named = self.commits(&["rev-parse", "--verify", "--quiet", &format!("{revision}^{{commit}}")]);
        Ok(named.unwrap_or_default().pop())
    }

    fn merge_bases(&self, one: &Commit, other: &Commit) -> io::Result<Vec<Commit>> {
        self.commits(&["merge-base", "--all", one.as_str(), other.as_str()])
    }

    fn commits_since(&self, known: &[Commit], tips: [&Commit; 2]) -> io::Result<Vec<Commit>> {
        let mut arguments = vec!["rev-list", tips[0].as_str(), tips[1].as_str(), "--not"];
        arguments.extend(known.iter().map(Commit::as_str).chain(["--"]));
        self.commits(&arguments)
    }
}

/// One `git cat-file --batch` that serves every read.
struct ObjectReader {
    process: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl ObjectReader {
    fn start(git: &Git) -> io::Result<Self> {
        let mut process = git.offline(&["cat-file", "--batch"]).stderr(Stdio::null()).spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (questions, answers) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { process, questions, answers: BufReader::new(answers) })
    }

    /// Reads one object. Git replies `ID missing`, or `ID TYPE SIZE` and then the content, each with a newline.
    fn read(&mut self, id: &ObjectId) -> io::Result<Option<Vec<u8>>> {
        self.questions.write_all(format!("{}\n", id.as_str()).as_bytes())?;
        let mut header = String::new();
        if self.answers.read_line(&mut header)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let size = header.split_whitespace().nth(2).and_then(|size| size.parse::<usize>().ok());
        let Some(size) = size else { return Ok(None) };
        if size as u64 > MAX_FILE_BYTES {
            return Err(too_large());
        }
        let mut content = vec![0; size + 1];
        self.answers.read_exact(&mut content)?;
        content.pop();
        Ok(Some(content))
    }
}

impl Drop for ObjectReader {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Checkout for Git {
    fn touched(&self) -> io::Result<Vec<RepoPath>> {
        let overrides = without_filters(self)?;
        let mut arguments: Vec<_> = overrides.iter().flat_map(|setting| ["-c", setting]).collect();
        arguments.extend(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"]);
        arguments.push("--ignore-submodules=dirty");
        let records = self.run(&arguments)?;
        Ok(records
            .split(|&byte| byte == 0)
            .filter_map(|record| repo_path(record.get("XY ".len()..)?))
            .collect())
    }

    fn placeholders(&self) -> io::Result<Vec<Placeholder>> {
        // `TAG MODE ID STAGE\tPATH`
        let placeholder = |record: &str| {
            let (tag, rest) = record.split_once(' ')?;
            let (mode, rest) = rest.split_once(' ')?;
            let is_omitted = tag == "S";
            let mode = FileMode::parse(mode).filter(|&mode| is_omitted || mode == FileMode::Submodule)?;
            let entry = TreeEntry { mode, id: ObjectId::parse(rest.split(' ').next()?)? };
            Some(Placeholder { path: RepoPath::new(rest.split_once('\t')?.1)?, entry, is_omitted })
        };
        let records = self.run(&["ls-files", "--stage", "-t", "-z"])?;
        Ok(String::from_utf8_lossy(&records).split('\0').filter_map(placeholder).collect())
    }
}

/// Settings that turn off each configured filter, which `git status` would run on a file it must compare.
fn without_filters(git: &Git) -> io::Result<Vec<String>> {
    let pattern = r"^filter\..*\.(clean|process|required)$";
    let keys = query(git.command(&["config", "-z", "--name-only", "--get-regexp", pattern]))?;
    if keys.contains(['=', char::REPLACEMENT_CHARACTER]) {
        return Err(io::Error::other("a configured filter has a name that cannot be turned off"));
    }
    Ok(keys.split_terminator('\0').map(|key| format!("{key}=")).collect())
}
