//! Plays a generated pipeline one job at a time, each in a fresh clone at a path of its own that is gone afterwards.
//!
//! It knows the keywords that tgpipe writes, nested pipelines and their rules among them. It is not GitLab.
#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::generated::{Pipeline, texts};
use crate::repo::{Repo, Run};

/// Is given each job's name and checkout before its script.
type Meddling<'a> = dyn Fn(&str, &Path) + 'a;
type Variables = BTreeMap<String, String>;

/// For pipelines and for jobs.
static LAST_ID: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Passed,
    Failed,
    /// It waits for a click, or for a job that did not pass.
    NotRun,
}

pub struct PlayedJob {
    pub status: Status,
    pub is_clicked: bool,
    pub log: String,
    pub artifacts: PathBuf,
    dotenv: Variables,
}

pub struct Player<'a> {
    repo: &'a Repo,
    /// As a project's, they override those of the pipeline.
    variables: Variables,
    clicks: Box<dyn Fn(&str) -> bool + 'a>,
    meddle: Box<Meddling<'a>>,
    /// By name; those of a part are `PART/NAME` too.
    pub jobs: BTreeMap<String, PlayedJob>,
}

impl<'a> Player<'a> {
    /// It clicks every manual job.
    pub fn new(repo: &'a Repo) -> Self {
        let (clicks, meddle) = (Box::new(|_: &str| true), Box::new(|_: &str, _: &Path| {}));
        Self { repo, variables: Variables::new(), clicks, meddle, jobs: BTreeMap::new() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    pub fn clicking(self, clicks: impl Fn(&str) -> bool + 'a) -> Self {
        Self { clicks: Box::new(clicks), ..self }
    }

    pub fn meddling(self, meddle: impl Fn(&str, &Path) + 'a) -> Self {
        Self { meddle: Box::new(meddle), ..self }
    }

    /// Commits, generates with these flags, and plays.
    #[track_caller]
    pub fn play(self, flags: &str) -> Self {
        self.repo.commit();
        let pipeline = self.repo.pipeline(flags);
        self.play_generated(&pipeline)
    }

    pub fn play_generated(mut self, pipeline: &Pipeline) -> Self {
        self.pipeline(pipeline, &Variables::new());
        self
    }

    #[track_caller]
    pub fn passed(self) -> Self {
        for (name, job) in &self.jobs {
            assert_eq!(job.status, Status::Passed, "{name}:\n{}", job.log);
        }
        self
    }

    /// Asserts that a job failed and said each text.
    #[track_caller]
    pub fn failed(&self, name: &str, texts: &[&str]) -> &Self {
        assert_eq!(self.jobs[name].status, Status::Failed, "{name}:\n{}", self.jobs[name].log);
        self.said(name, texts)
    }

    #[track_caller]
    pub fn said(&self, name: &str, texts: &[&str]) -> &Self {
        let log = &self.jobs[name].log;
        texts.iter().for_each(|text| assert!(log.contains(text), "no {text:?} in {name}:\n{log}"));
        self
    }

    pub fn clicked(&self) -> Vec<&str> {
        self.jobs.iter().filter(|(_, job)| job.is_clicked).map(|(name, _)| name.as_str()).collect()
    }

    #[track_caller]
    pub fn artifact(&self, job: &str, path: &str) -> String {
        fs::read_to_string(self.jobs[job].artifacts.join(path))
            .unwrap_or_else(|_| panic!("{}", self.jobs[job].log))
    }

    pub fn report(&self) -> String {
        self.artifact("report", "tgpipe-report.md")
    }

    fn pipeline(&mut self, pipeline: &Pipeline, given: &Variables) -> Status {
        let mut shared = Variables::from([("CI_PIPELINE_ID".into(), next_id())]);
        declare(&pipeline.document["variables"], &mut shared);
        shared.extend(given.clone());
        let mut names: Vec<_> = pipeline.jobs.keys().collect();
        names.sort_by_key(|name| pipeline.awaited(name).len());
        for name in &names {
            let played = self.job(pipeline, name, shared.clone());
            self.jobs.insert(name.to_string(), played);
        }
        let worst = [Status::Failed, Status::NotRun].into_iter();
        worst
            .into_iter()
            .find(|status| names.iter().any(|name| self.jobs[*name].status == *status))
            .unwrap_or(Status::Passed)
    }

    fn job(&mut self, pipeline: &Pipeline, name: &str, mut variables: Variables) -> PlayedJob {
        let (job, id) = (&pipeline.jobs[name], next_id());
        let (directory, artifacts) =
            (self.repo.outside(&format!("builds/{id}")), self.repo.outside(&format!("artifacts/{id}")));
        let mut played = PlayedJob {
            status: Status::NotRun,
            is_clicked: false,
            log: String::new(),
            artifacts,
            dotenv: Variables::new(),
        };
        let needs = job.get("needs").map_or_else(|| Vec::from_iter(pipeline.awaited(name)), texts);
        let lets_pass = |need: &&str| {
            self.jobs[*need].status == Status::Passed || pipeline.jobs[*need]["allow_failure"] == true
        };
        if job["when"] != "always" && !needs.iter().all(lets_pass) {
            return played;
        }
        let mut sources = job.get("dependencies").map_or(needs, texts);
        sources.extend(job["needs"][0]["job"].as_str());
        sources.iter().for_each(|source| variables.extend(self.jobs[*source].dotenv.clone()));
        variables.extend(self.variables.clone());
        let holds = |rule: &&Value| {
            let condition = rule["if"].as_str().map(|text| text[1..].split_once(" == ").unwrap());
            condition.is_none_or(|(name, value)| {
                variables.get(name).is_some_and(|own| own == value.trim_matches('"'))
            })
        };
        let rule = job["rules"].as_array().map_or(job, |rules| rules.iter().find(holds).unwrap());
        played.is_clicked = rule["when"] == "manual" && (self.clicks)(name);
        if rule["when"] == "manual" && !played.is_clicked {
            return played;
        }
        [job, rule].into_iter().for_each(|keys| declare(&keys["variables"], &mut variables));
        if let Some(include) = job.pointer("/trigger/include/0") {
            let text = self.artifact(include["job"].as_str().unwrap(), include["artifact"].as_str().unwrap());
            variables.retain(|name, _| job["variables"].get(name).is_some());
            played.status = self.pipeline(&Pipeline::parse(&text), &variables);
            let report = self.jobs.remove("report");
            self.jobs.extend(report.map(|report| (format!("{name}/report"), report)));
            return played;
        }
        self.repo.git(&["clone", "-q", ".", directory.to_str().unwrap()]);
        sources.iter().for_each(|source| self.copy(&self.jobs[*source].artifacts, ".", &directory));
        (self.meddle)(name, &directory);
        variables.extend(self.variables.clone());
        variables.insert("CI_JOB_URL".into(), format!("https://gitlab.example/jobs/{id}"));
        let run = Run::of(script(self.repo, name, job, &directory).envs(variables));
        (played.status, played.log) =
            (if run.code == Some(0) { Status::Passed } else { Status::Failed }, run.stdout);
        if played.status == Status::Passed || job["artifacts"]["when"] == "always" {
            texts(&job["artifacts"]["paths"])
                .into_iter()
                .for_each(|path| self.copy(&directory, path, &played.artifacts));
        }
        for file in texts(&job["artifacts"]["reports"]["dotenv"]) {
            let text = fs::read_to_string(directory.join(file)).unwrap_or_default();
            played.dotenv.extend(
                text.lines()
                    .filter_map(|line| line.split_once('='))
                    .map(|(name, value)| (name.into(), value.into())),
            );
        }
        fs::remove_dir_all(directory).unwrap();
        played
    }

    fn copy(&self, from: &Path, path: &str, to: &Path) {
        if from.join(path).exists() {
            fs::create_dir_all(to).unwrap();
            Run::of(self.repo.command("cp").args(["-R", "--parents", path]).arg(to).current_dir(from)).ok();
        }
    }
}

/// A job's script in a checkout, with the variables that GitLab predefines and one log.
pub fn script(repo: &Repo, name: &str, job: &Value, directory: &Path) -> Command {
    let lines = [texts(&job["before_script"]), texts(&job["script"])].concat().join("\n");
    let mut command = repo.command("bash");
    command.args(["-eo", "pipefail", "-c", &format!("exec 2>&1\n{lines}")]).current_dir(directory);
    command
        .env("CI_JOB_NAME", name)
        .env("CI_PROJECT_DIR", directory)
        .env("CI_COMMIT_SHA", repo.git(&["rev-parse", "HEAD"]));
    command
        .env("CI_JOB_ID", next_id())
        .envs(job["environment"]["name"].as_str().map(|name| ("CI_ENVIRONMENT_NAME", name)));
    command
}

/// Adds a `variables` keyword. A value that is one `$NAME` is expanded.
pub fn declare(written: &Value, variables: &mut Variables) {
    for (name, entry) in written.as_object().into_iter().flatten() {
        let value = match entry.as_str().map(|text| (text, text.strip_prefix('$'))) {
            Some((_, Some(other))) => variables.get(other).cloned().unwrap_or_default(),
            Some((text, None)) => text.to_owned(),
            None => entry["value"].as_str().unwrap().to_owned(),
        };
        variables.insert(name.clone(), value);
    }
}

fn next_id() -> String {
    (LAST_ID.fetch_add(1, Ordering::Relaxed) + 1).to_string()
}
