//! Plays pipelines one job at a time, each in a fresh clone at a path of its own that is gone afterwards.
//!
//! It knows the keywords that tgpipe writes, nested pipelines and their rules among them. It is not GitLab.
//!
//! `Player::new(&repo).play(flags)` plays what `generate` writes, with no server. `gitlab.player()` has one, and
//! starts pipelines as a team does: see `team.rs`.
#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use serde_json::Value;

use crate::generated::{Pipeline, texts};
use crate::gitlab_model::{Deployment, GitLab, JOB_TOKEN, JobRecord, job_url, next_id};
use crate::repo::{BINARY, Repo, Run};

#[path = "team.rs"]
mod team;
#[allow(unused_imports, reason = "each test binary uses a part of it")]
pub use team::Merge;

/// Is given each job's name and checkout before its script.
type Meddling<'a> = dyn Fn(&str, &Path) + 'a;
type Variables = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Passed,
    Failed,
    /// It waits for a click, or for a job that did not pass.
    NotRun,
}

pub struct PlayedJob {
    pub id: u64,
    pub status: Status,
    /// The exit code of its script.
    pub code: Option<i32>,
    pub is_clicked: bool,
    /// Whether it needs nothing more than a click.
    pub is_waiting: bool,
    pub log: String,
    pub artifacts: PathBuf,
    name: String,
    /// Its keywords, with those of the rule that holds.
    keywords: Value,
    /// A place in [`Player::pipelines`].
    pipeline: usize,
    /// The place of the pipeline that it has triggered.
    child: Option<usize>,
    is_allowed_to_fail: bool,
    dotenv: Variables,
}

struct StartedPipeline {
    id: u64,
    definition: Pipeline,
    /// All but the project's.
    variables: Variables,
    /// For each job's name, its key in [`Player::jobs`].
    keys: BTreeMap<String, String>,
}

pub struct Player<'a> {
    repo: &'a Repo,
    gitlab: Option<&'a GitLab<'a>>,
    /// They override all others, as those of a pipeline that is started by hand do.
    variables: Variables,
    /// The predefined variables that say what started the run.
    event: Variables,
    /// The text of the parent pipeline, if that is not the usual one.
    parent: Option<String>,
    flags: String,
    clicks: Box<dyn Fn(&str) -> bool + 'a>,
    meddle: Box<Meddling<'a>>,
    /// The outermost is the first.
    pipelines: Vec<Rc<StartedPipeline>>,
    /// By name. A job of a part is `PART/NAME`, unless it is the first of that name for a stack.
    pub jobs: BTreeMap<String, PlayedJob>,
}

impl<'a> Player<'a> {
    /// It clicks every manual job.
    pub fn new(repo: &'a Repo) -> Self {
        let (clicks, meddle) = (Box::new(|_: &str| true), Box::new(|_: &str, _: &Path| {}));
        let (variables, event, parent, flags, pipelines, jobs) = Default::default();
        Self { repo, gitlab: None, variables, event, parent, flags, clicks, meddle, pipelines, jobs }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Chooses the manual jobs to click. It is asked once for each, when that job is ready.
    pub fn clicking(self, clicks: impl Fn(&str) -> bool + 'a) -> Self {
        Self { clicks: Box::new(clicks), ..self }
    }

    pub fn without_clicks(self) -> Self {
        self.clicking(|_| false)
    }

    /// Clicks every manual job but these, such as `apply:db destroy:old`.
    pub fn skipping(self, names: &'a str) -> Self {
        self.clicking(|name| !names.split_whitespace().any(|skipped| skipped == name))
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

    /// Plays a pipeline for the commit that is checked out.
    pub fn play_generated(mut self, pipeline: &Pipeline) -> Self {
        self.event = self.on_branch(&self.repo.git(&["rev-parse", "--abbrev-ref", "HEAD"]));
        self.create(pipeline.clone(), Variables::new(), "");
        self.go_on()
    }

    /// Clicks a job that was left waiting, and plays what follows it.
    #[track_caller]
    pub fn click(mut self, name: &str) -> Self {
        assert!(self.job(name).is_waiting, "{name} does not wait for a click; {:?} do", self.waiting());
        self.job_mut(name).is_clicked = true;
        self.go_on()
    }

    /// Clicks every job that was left waiting, and every one that follows.
    pub fn click_the_rest(mut self) -> Self {
        self.jobs.values_mut().for_each(|job| job.is_clicked |= job.is_waiting);
        self.clicking(|_| true).go_on()
    }

    /// Runs a job again, and then those that it had held back. A trigger job starts a new pipeline.
    #[track_caller]
    pub fn retry(mut self, name: &str) -> Self {
        let old = self.job(name);
        assert!(old.status != Status::NotRun || old.child.is_some(), "{name} has not run");
        let old = self.jobs.remove(name).unwrap();
        self.jobs.retain(|_, job| Some(job.pipeline) != old.child);
        self.gitlab.inspect(|gitlab| gitlab.records().jobs.retain(|job| job.id != old.id));
        let new = self.add_job(&old.name, old.keywords, old.pipeline, self.pipelines[old.pipeline].id);
        self.jobs.insert(name.into(), PlayedJob { is_clicked: old.is_clicked, ..new });
        self.go_on()
    }

    /// Cancels the jobs that have not run.
    pub fn cancel(self) {
        for job in self.jobs.values().filter(|job| job.status == Status::NotRun) {
            self.update_deployment(job.id, "canceled");
        }
    }

    /// Asserts that every job ran and passed.
    #[track_caller]
    pub fn passed(self) -> Self {
        let run = self.green();
        assert_eq!(run.with_status(Status::NotRun), [""; 0], "these did not run");
        run
    }

    /// Asserts that no job failed. Some may still wait.
    #[track_caller]
    pub fn green(self) -> Self {
        for (name, job) in self.jobs.iter().filter(|(_, job)| job.child.is_none()) {
            assert_ne!(job.status, Status::Failed, "{name}:\n{}", job.log);
        }
        self
    }

    /// Asserts that a job failed and said each text.
    #[track_caller]
    pub fn failed(&self, name: &str, texts: &[&str]) -> &Self {
        assert_eq!(self.job(name).status, Status::Failed, "{name}:\n{}", self.job(name).log);
        self.said(name, texts)
    }

    #[track_caller]
    pub fn said(&self, name: &str, texts: &[&str]) -> &Self {
        let log = &self.job(name).log;
        texts.iter().for_each(|text| assert!(log.contains(text), "no {text:?} in {name}:\n{log}"));
        self
    }

    #[track_caller]
    pub fn job(&self, name: &str) -> &PlayedJob {
        let Some(job) = self.jobs.get(name) else {
            let failed = self.jobs.values().filter(|job| job.status == Status::Failed);
            let logs = String::from_iter(failed.map(|job| format!("{}:\n{}", job.name, job.log)));
            panic!("no job {name} among {:?}\n{logs}", self.jobs.keys())
        };
        job
    }

    /// A job's exit code, with its log as both streams.
    #[track_caller]
    pub fn run_of(&self, name: &str) -> Run {
        let PlayedJob { code, log, .. } = self.job(name);
        Run { code: *code, stdout: log.clone(), stderr: log.clone() }
    }

    /// Of the outermost pipeline. A job that is allowed to fail does not count.
    pub fn status(&self) -> Status {
        self.status_of(0)
    }

    pub fn clicked(&self) -> Vec<&str> {
        self.names(|job| job.is_clicked)
    }

    /// The jobs that need nothing more than a click.
    pub fn waiting(&self) -> Vec<&str> {
        self.names(|job| job.is_waiting)
    }

    pub fn with_status(&self, status: Status) -> Vec<&str> {
        self.names(|job| job.status == status)
    }

    /// The stacks, by the names that their jobs have, with a job for this action, such as `plan`.
    pub fn stacks(&self, action: &str) -> Vec<&str> {
        self.jobs.keys().filter_map(|name| name.strip_prefix(action)?.strip_prefix(':')).collect()
    }

    #[track_caller]
    pub fn artifact(&self, job: &str, path: &str) -> String {
        let job = self.job(job);
        fs::read_to_string(job.artifacts.join(path)).unwrap_or_else(|_| panic!("no {path}:\n{}", job.log))
    }

    #[track_caller]
    pub fn report(&self) -> String {
        self.artifact("report", "tgpipe-report.md")
    }

    fn names(&self, is_wanted: impl Fn(&PlayedJob) -> bool) -> Vec<&str> {
        self.jobs.iter().filter(|(_, job)| is_wanted(job)).map(|(name, _)| name.as_str()).collect()
    }

    fn job_mut(&mut self, key: &str) -> &mut PlayedJob {
        self.jobs.get_mut(key).unwrap()
    }

    fn on_branch(&self, branch: &str) -> Variables {
        variables([
            ("CI_DEFAULT_BRANCH", "main"),
            ("CI_COMMIT_BRANCH", branch),
            ("CI_COMMIT_REF_NAME", branch),
            ("CI_COMMIT_SHA", &self.repo.git(&["rev-parse", branch])),
        ])
    }

    fn with_overrides(&self, mut variables: Variables) -> Variables {
        variables.extend(self.gitlab.iter().flat_map(|gitlab| gitlab.records().variables.clone()));
        variables.extend(self.variables.clone());
        variables
    }

    fn update_deployment(&self, job: u64, status: &'static str) {
        self.gitlab.inspect(|gitlab| gitlab.records().update_deployment(job, status));
    }

    /// Settles a pipeline's rules and adds its jobs. `given` is what the trigger job passes on.
    fn create(&mut self, definition: Pipeline, given: Variables, trigger: &str) -> usize {
        let (id, place, mut keys) = (next_id(), self.pipelines.len(), BTreeMap::new());
        let mut shared = self.gitlab.map(GitLab::predefined).unwrap_or_default();
        shared.extend(self.event.clone());
        shared.insert("CI_PIPELINE_ID".into(), id.to_string());
        shared.extend((place > 0).then(|| ("CI_PIPELINE_SOURCE".into(), "parent_pipeline".into())));
        declare(&definition.document["variables"], &mut shared);
        shared.extend(given);
        for (name, job) in &definition.jobs {
            let Some(keywords) = with_rule(job, &self.with_overrides(shared.clone())) else { continue };
            let is_unique = job["variables"].get("STACK_PATH").is_some() && !self.jobs.contains_key(name);
            let key = if trigger.starts_with("part-") && !is_unique {
                format!("{trigger}/{name}")
            } else {
                name.clone()
            };
            keys.insert(name.clone(), key.clone());
            self.jobs.insert(key, self.add_job(name, keywords, place, id));
        }
        self.pipelines.push(StartedPipeline { id, definition, variables: shared, keys }.into());
        place
    }

    /// GitLab makes a job's environment and deployment with the job, long before it starts.
    fn add_job(&self, name: &str, keywords: Value, pipeline: usize, pipeline_id: u64) -> PlayedJob {
        let id = next_id();
        let artifacts = self.repo.outside(&format!("artifacts/{id}"));
        if let Some(gitlab) = self.gitlab {
            let (is_trigger, artifacts) = (keywords.get("trigger").is_some(), artifacts.clone());
            let record = JobRecord {
                id,
                name: name.into(),
                pipeline: pipeline_id,
                is_trigger,
                child: None,
                artifacts,
            };
            gitlab.records().jobs.push(record);
            match (environment_of(&keywords).map(str::to_owned), keywords["environment"]["action"].as_str()) {
                (Some(environment), None | Some("start")) => {
                    let (branch, job) = (self.event["CI_COMMIT_REF_NAME"].clone(), Some((name.into(), id)));
                    let done = Deployment::by(name, &self.event["CI_COMMIT_SHA"]);
                    gitlab.record(Deployment {
                        environment,
                        branch,
                        job,
                        status: "created",
                        has_started: false,
                        ..done
                    });
                }
                (Some(environment), _) => {
                    _ = gitlab.records().environments.entry(environment).or_insert("available")
                }
                (None, _) => {}
            }
        }
        let (code, is_clicked, is_waiting, log, child, is_allowed_to_fail, dotenv) = Default::default();
        let (name, status) = (name.into(), Status::NotRun);
        PlayedJob {
            id,
            status,
            code,
            is_clicked,
            is_waiting,
            log,
            artifacts,
            name,
            keywords,
            pipeline,
            child,
            is_allowed_to_fail,
            dotenv,
        }
    }

    fn go_on(mut self) -> Self {
        self.advance(0);
        self
    }

    /// Plays the jobs of a pipeline that can start now.
    fn advance(&mut self, place: usize) {
        let pipeline = Rc::clone(&self.pipelines[place]);
        let mut order = Vec::from_iter(&pipeline.keys);
        order.sort_by_cached_key(|(name, _)| pipeline.definition.awaited(name).len());
        for (_, key) in order {
            if self.jobs[key].status == Status::NotRun && self.jobs[key].child.is_none() {
                self.start_if_ready(key, &pipeline);
            }
            if let Some(child) = self.jobs[key].child {
                self.advance(child);
                self.job_mut(key).status = self.status_of(child);
            }
        }
    }

    fn status_of(&self, pipeline: usize) -> Status {
        let own = || self.jobs.values().filter(|job| job.pipeline == pipeline && !job.is_allowed_to_fail);
        let worst =
            [Status::Failed, Status::NotRun].into_iter().find(|it| own().any(|job| job.status == *it));
        worst.unwrap_or(Status::Passed)
    }

    fn start_if_ready(&mut self, key: &str, pipeline: &StartedPipeline) {
        let PlayedJob { name, keywords, id, .. } = &self.jobs[key];
        let (name, job, id) = (name.clone(), keywords.clone(), *id);
        let keys = |names: Vec<&str>| {
            Vec::from_iter(names.into_iter().filter_map(|it| pipeline.keys.get(it).cloned()))
        };
        let needs =
            keys(job.get("needs").map_or_else(|| Vec::from_iter(pipeline.definition.awaited(&name)), texts));
        let lets_pass =
            |need: &String| self.jobs[need].status == Status::Passed || self.jobs[need].is_allowed_to_fail;
        if job["when"] != "always" && !needs.iter().all(lets_pass) {
            return;
        }
        if job["when"] == "manual" && !self.jobs[key].is_clicked {
            if self.jobs[key].is_waiting {
                return;
            } else if !(self.clicks)(key) {
                self.job_mut(key).is_waiting = true;
                return self.update_deployment(id, "blocked");
            }
            self.job_mut(key).is_clicked = true;
        }
        self.job_mut(key).is_waiting = false;
        let mut sources = job.get("dependencies").map_or(needs, |names| keys(texts(names)));
        sources.extend(self.need_in_another_pipeline(&job, pipeline));
        let mut variables = pipeline.variables.clone();
        variables.extend(sources.iter().flat_map(|source| self.jobs[source].dotenv.clone()));
        variables = self.with_overrides(variables);
        declare(&job["variables"], &mut variables);
        match job.pointer("/trigger/include/0") {
            Some(include) => {
                let writer = &pipeline.keys[include["job"].as_str().unwrap()];
                let child = Pipeline::parse(&self.artifact(writer, include["artifact"].as_str().unwrap()));
                variables.retain(|name, _| job["variables"].get(name).is_some());
                let child = self.create(child, variables, &name);
                self.job_mut(key).child = Some(child);
                if let Some(mut records) = self.gitlab.map(GitLab::records) {
                    records.jobs.iter_mut().find(|job| job.id == id).unwrap().child =
                        Some(self.pipelines[child].id);
                }
            }
            None => self.execute(key, &job, self.with_overrides(variables), &sources),
        }
    }

    /// The key of the job that `needs: [{pipeline: $VARIABLE, job: NAME}]` names.
    fn need_in_another_pipeline(&self, job: &Value, own: &StartedPipeline) -> Option<String> {
        let need = &job["needs"][0];
        let wanted = &own.variables[need["pipeline"].as_str()?.strip_prefix('$').unwrap()];
        let pipeline = self.pipelines.iter().find(|pipeline| pipeline.id.to_string() == *wanted).unwrap();
        Some(pipeline.keys[need["job"].as_str().unwrap()].clone())
    }

    fn execute(&mut self, key: &str, job: &Value, given: Variables, sources: &[String]) {
        let PlayedJob { id, name, artifacts, .. } = &self.jobs[key];
        let (id, directory) = (*id, self.repo.outside(&format!("builds/{id}")));
        fs::create_dir_all(&directory).unwrap();
        if given.get("GIT_STRATEGY").is_none_or(|strategy| strategy != "none") {
            self.check_out(&directory, &given);
        }
        sources.iter().for_each(|source| self.copy(&self.jobs[source].artifacts, ".", &directory));
        (self.meddle)(name, &directory);
        let mut own = variables([("CI_JOB_ID", &id.to_string()), ("CI_JOB_URL", &job_url(id))]);
        own.extend(self.gitlab.map(|_| ("CI_JOB_TOKEN".into(), format!("{JOB_TOKEN}-{id}"))));
        let project = format!("{}/", directory.display());
        let given =
            given.into_iter().map(|(name, value)| (name, value.replace("$CI_PROJECT_DIR/", &project)));
        self.update_deployment(id, "running");
        let run = Run::of(shell(self.repo, name, job, &directory).envs(given).envs(self.with_overrides(own)));
        let has_passed = run.code == Some(0);
        self.update_deployment(id, if has_passed { "success" } else { "failed" });

        let when = job["artifacts"]["when"].as_str().unwrap_or("on_success");
        if when == "always" || has_passed == (when == "on_success") {
            texts(&job["artifacts"]["paths"])
                .into_iter()
                .for_each(|path| self.copy(&directory, path, artifacts));
        }
        let files = texts(&job["artifacts"]["reports"]["dotenv"]).into_iter();
        let dotenv = String::from_iter(
            files.filter_map(|file| Some(fs::read_to_string(directory.join(file)).ok()? + "\n")),
        );
        let allowed = &job["allow_failure"];
        let allows_code =
            allowed["exit_codes"].as_array().is_some_and(|codes| codes.contains(&run.code.into()));
        let played = self.job_mut(key);
        played.dotenv = dotenv
            .lines()
            .filter_map(|line| line.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        played.status = if has_passed { Status::Passed } else { Status::Failed };
        (played.code, played.log, played.is_allowed_to_fail) =
            (run.code, run.stdout, *allowed == true || allows_code);
        fs::remove_dir_all(directory).unwrap();
    }

    /// As a runner does: only the pipeline's commit, with as much history as `GIT_DEPTH` asks for.
    fn check_out(&self, directory: &Path, variables: &Variables) {
        let git = |arguments: &[&str]| {
            Run::of(self.repo.command("git").args(arguments).current_dir(directory)).ok()
        };
        let (origin, commit) = (format!("file://{}", self.repo.root.display()), &variables["CI_COMMIT_SHA"]);
        let depth =
            variables.get("GIT_DEPTH").filter(|depth| *depth != "0").map(|depth| format!("--depth={depth}"));
        git(&["init", "-q", "--template="]);
        git(&["remote", "add", "origin", &origin]);
        git(&["fetch", "-q", "--no-auto-gc", depth.as_deref().unwrap_or("-q"), "origin", commit]);
        git(&["checkout", "-q", "--detach", commit]);
    }

    fn copy(&self, from: &Path, path: &str, to: &Path) {
        if from.join(path).exists() {
            fs::create_dir_all(to).unwrap();
            Run::of(self.repo.command("cp").args(["-R", "--parents", path]).arg(to).current_dir(from)).ok();
        }
    }
}

/// A job's script in a checkout of the repository's commit, with the variables that GitLab predefines and one log.
pub fn script(repo: &Repo, name: &str, job: &Value, directory: &Path) -> Command {
    let mut command = shell(repo, name, job, directory);
    command.env("CI_COMMIT_SHA", repo.git(&["rev-parse", "HEAD"])).env("CI_JOB_ID", next_id().to_string());
    command
}

/// It has the tgpipe under test first on its `PATH`.
fn shell(repo: &Repo, name: &str, job: &Value, directory: &Path) -> Command {
    let lines = [texts(&job["before_script"]), texts(&job["script"])].concat().join("\n");
    let mut command = repo.command("bash");
    command.args(["-eo", "pipefail", "-c", &format!("exec 2>&1\nPATH=${{0%/*}}:$PATH\n{lines}"), BINARY]);
    command.current_dir(directory).env("CI_JOB_NAME", name).env("CI_PROJECT_DIR", directory);
    command.envs(environment_of(job).map(|name| ("CI_ENVIRONMENT_NAME", name)));
    command
}

/// Adds a `variables` keyword. A value that is one `$NAME` is expanded.
pub fn declare(written: &Value, variables: &mut Variables) {
    for (name, entry) in written.as_object().into_iter().flatten() {
        let value = match entry.as_str().map(|text| (text, text.strip_prefix('$'))) {
            Some((_, Some(other))) => variables.get(other).cloned().unwrap_or_default(),
            Some((text, None)) => text.to_owned(),
            None => entry.get("value").map_or(entry.to_string(), |value| value.as_str().unwrap().to_owned()),
        };
        variables.insert(name.clone(), value);
    }
}

fn variables<const N: usize>(pairs: [(&str, &str); N]) -> Variables {
    pairs.map(|(name, value)| (name.into(), value.into())).into()
}

fn environment_of(job: &Value) -> Option<&str> {
    job["environment"].get("name").unwrap_or(&job["environment"]).as_str()
}

/// A job's keywords with those of its first rule that holds. `None` if its rules leave it out.
fn with_rule(job: &Value, variables: &Variables) -> Option<Value> {
    let Some(rules) = job["rules"].as_array() else { return Some(job.clone()) };
    let operand = |text: &str| match text.strip_prefix('$') {
        Some(name) => variables.get(name).cloned(),
        None => Some(text.trim_matches('"').to_owned()),
    };
    let is_equal =
        |test: &str| test.split_once(" == ").map(|(left, right)| operand(left) == operand(right)).unwrap();
    let rule =
        rules.iter().find(|rule| rule["if"].as_str().is_none_or(|it| it.split(" || ").any(is_equal)))?;
    let mut keywords = job.clone();
    crate::generated::merge(&mut keywords, rule);
    (rule["when"] != "never").then_some(keywords)
}
