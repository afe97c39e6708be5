//! A model of one GitLab project on loopback: its records, and the part of the REST API that tgpipe asks for.
//!
//! A `Player` adds the records as it plays. A test may also write them itself.
#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::repo::Repo;
use crate::server::{Reply, Request, Server};

/// A token with the scope `api`, for `TGPIPE_GITLAB_TOKEN`.
pub const ACCESS_TOKEN: &str = "made-up-access-token";
/// Every job token starts with this.
pub const JOB_TOKEN: &str = "made-up-job-token";
/// The user whom [`ACCESS_TOKEN`] belongs to.
pub const BOT: u64 = 7;
const PROJECT: u64 = 1;

/// Numbers pipelines, jobs, deployments and notes, and is the clock too.
pub fn next_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

pub struct GitLab<'a> {
    /// It is the `origin` of every job's checkout. Its default branch is `main`.
    pub repo: &'a Repo,
    pub server: Server,
    records: Arc<Mutex<Records>>,
}

#[derive(Default)]
pub struct Records {
    /// The project's CI/CD variables.
    pub variables: BTreeMap<String, String>,
    /// In the order of their last change.
    pub deployments: Vec<Deployment>,
    /// Each name with its state: `available` or `stopped`.
    pub environments: BTreeMap<String, &'static str>,
    /// The first is !1.
    pub merge_requests: Vec<MergeRequest>,
    pub jobs: Vec<JobRecord>,
    pub notes: Vec<Note>,
    faults: Vec<Fault>,
}

#[derive(Clone)]
pub struct Deployment {
    pub id: u64,
    pub environment: String,
    pub commit: String,
    pub branch: String,
    pub is_tag: bool,
    pub status: &'static str,
    /// The name and the id of its job. One that was written through the API has none.
    pub job: Option<(String, u64)>,
    pub has_started: bool,
    /// Seconds since the start of 2026.
    pub time: u64,
}

#[derive(Clone, Default)]
pub struct MergeRequest {
    pub branch: String,
    pub commit: String,
    pub is_from_a_fork: bool,
    pub last_pipeline: Option<u64>,
    /// The tip of `main` that its merge made.
    pub merged_as: Option<String>,
    pub merge_commit: Option<String>,
    pub squash_commit: Option<String>,
}

pub struct JobRecord {
    pub id: u64,
    pub name: String,
    pub pipeline: u64,
    pub is_trigger: bool,
    /// The pipeline that it has triggered.
    pub child: Option<u64>,
    pub artifacts: PathBuf,
}

pub struct Note {
    pub id: u64,
    pub merge_request: usize,
    pub author: u64,
    pub body: String,
}

struct Fault {
    /// A part of the paths that it spoils.
    path: String,
    reply: Reply,
    times: usize,
}

impl Deployment {
    /// One that a job of the default branch, such as `apply:net`, has just finished with success.
    pub fn by(job: &str, commit: &str) -> Self {
        let id = next_id();
        Self {
            id,
            environment: job.split_once(':').map_or(job, |(_, stack)| stack).into(),
            commit: commit.into(),
            branch: "main".into(),
            is_tag: false,
            status: "success",
            job: Some((job.into(), id)),
            has_started: true,
            time: id,
        }
    }

    pub fn failed(self) -> Self {
        Self { status: "failed", ..self }
    }

    pub fn row(&self) -> Value {
        let time = (jiff::Timestamp::from_second(1_767_225_600 + self.time as i64).unwrap()).to_string();
        let job = self.job.as_ref().map(|(name, id)| {
            let started_at = self.has_started.then_some(&time);
            json!({"id": id, "name": name, "tag": self.is_tag, "web_url": job_url(*id), "started_at": started_at})
        });
        json!({
            "id": self.id, "sha": self.commit, "ref": self.branch, "status": self.status, "updated_at": time,
            "environment": {"name": self.environment}, "deployable": job,
        })
    }
}

pub fn job_url(id: u64) -> String {
    format!("https://gitlab.example/jobs/{id}")
}

impl<'a> GitLab<'a> {
    pub fn hosting(repo: &'a Repo) -> Self {
        let records = Arc::new(Mutex::new(Records::default()));
        let served = Arc::clone(&records);
        Self { repo, server: Server::start(move |request| served.lock().unwrap().answer(request)), records }
    }

    pub fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap()
    }

    /// Sets a CI/CD variable of the project.
    pub fn set(&self, name: &str, value: &str) -> &Self {
        self.records().variables.insert(name.into(), value.into());
        self
    }

    /// Lets jobs write notes.
    pub fn with_access_token(self) -> Self {
        self.set("TGPIPE_GITLAB_TOKEN", ACCESS_TOKEN);
        self
    }

    /// The variables that every job of the project has.
    pub fn predefined(&self) -> BTreeMap<String, String> {
        let fixed = [
            ("GITLAB_CI", "true"),
            ("CI_API_V4_URL", &format!("{}/api/v4", self.server.url)),
            ("CI_PROJECT_ID", &PROJECT.to_string()),
            ("CI_PROJECT_PATH", "group/project"),
            ("CI_DEFAULT_BRANCH", "main"),
            ("CI_JOB_TOKEN", JOB_TOKEN),
            ("CI_SERVER_VERSION_MAJOR", "19"),
            ("CI_SERVER_VERSION_MINOR", "4"),
        ];
        fixed.map(|(name, value)| (name.into(), value.into())).into()
    }

    pub fn record(&self, deployment: Deployment) -> &Self {
        let mut records = self.records();
        records.environments.insert(deployment.environment.clone(), "available");
        records.deployments.push(deployment);
        self
    }

    /// Records that these jobs, such as `apply:net destroy:old`, have passed at a commit, in that order.
    pub fn ran(&self, jobs: &str, commit: &str) -> &Self {
        jobs.split_whitespace().for_each(|job| _ = self.record(Deployment::by(job, commit)));
        self
    }

    /// Answers each request whose path holds the text with this status, until [`Self::recover`].
    ///
    /// tgpipe retries a server's error for four times `TGPIPE_HTTP_TIMEOUT`.
    pub fn fail(&self, path: &str, status: u16) -> &Self {
        self.spoil(path, Reply::new(status, ""), usize::MAX)
    }

    /// Gives this reply to the next few requests whose path holds the text.
    pub fn spoil(&self, path: &str, reply: Reply, times: usize) -> &Self {
        self.records().faults.push(Fault { path: path.into(), reply, times });
        self
    }

    pub fn recover(&self) -> &Self {
        self.records().faults.clear();
        self
    }

    /// The text of each note on a merge request, oldest first.
    pub fn notes(&self, merge_request: usize) -> Vec<String> {
        let records = self.records();
        let own = records.notes.iter().filter(|note| note.merge_request == merge_request);
        own.map(|note| note.body.clone()).collect()
    }

    /// How many requests so far had a path that holds the text.
    pub fn requests_for(&self, path: &str) -> usize {
        self.server.requests().iter().filter(|request| request.path.contains(path)).count()
    }
}

impl Records {
    /// Changes the deployment of a job, if it has one. That makes it the newest.
    pub fn update_deployment(&mut self, job: u64, status: &'static str) {
        let is_its = |deployment: &Deployment| deployment.job.as_ref().is_some_and(|(_, id)| *id == job);
        if let Some(place) = self.deployments.iter().rposition(is_its) {
            let old = self.deployments.remove(place);
            let has_started = old.has_started || status == "running";
            self.deployments.push(Deployment { status, has_started, time: next_id(), ..old });
        }
    }

    fn answer(&mut self, request: &Request) -> Reply {
        let mut faults = self.faults.iter_mut();
        if let Some(fault) = faults.find(|fault| fault.times > 0 && request.path.contains(&fault.path)) {
            fault.times -= 1;
            return fault.reply.clone();
        }
        let is_user = request.headers.get("private-token").is_some_and(|token| token == ACCESS_TOKEN);
        let is_job = request.headers.get("job-token").is_some_and(|token| token.starts_with(JOB_TOKEN));
        let path = Vec::from_iter(request.path.trim_start_matches("/api/v4/").split('/'));
        let found = match path[..] {
            ["user"] if is_user => Some(Reply::new(200, json!({"id": BOT}))),
            ["projects", "1" | "group%2Fproject", ref rest @ ..] => match &*request.method {
                "GET" if is_user || is_job => self.read(rest, request),
                _ if is_user => self.write_note(rest, request),
                _ => return Reply::new(401, ""),
            },
            ["projects", ..] => None,
            _ => return Reply::new(401, ""),
        };
        found.unwrap_or(Reply::new(404, ""))
    }

    fn read(&self, path: &[&str], request: &Request) -> Option<Reply> {
        Some(match path {
            [] => Reply::new(200, json!({"id": PROJECT, "default_branch": "main"})),
            ["deployments"] => {
                assert_eq!([&request.query["order_by"], &request.query["sort"]], ["updated_at", "desc"]);
                let [name, status] = ["environment", "status"].map(|key| request.query.get(key));
                let is_wanted = |it: &&Deployment| {
                    name.is_none_or(|name| *name == it.environment)
                        && status.is_none_or(|status| status == it.status)
                };
                page(request, self.deployments.iter().rev().filter(is_wanted), Deployment::row)
            }
            ["environments"] => {
                page(request, self.environments.iter(), |(name, state)| json!({"name": name, "state": state}))
            }
            ["repository", "commits", commit, "merge_requests"] => {
                let has_it =
                    |it: &MergeRequest| it.commit == *commit || it.merged_as.as_deref() == Some(commit);
                let all = self.merge_requests.iter().zip(1..);
                page(request, all.filter(|(it, _)| has_it(it)), |(it, number)| it.row(number))
            }
            ["merge_requests", number] => {
                let number: usize = number.parse().ok()?;
                let found = self.merge_requests.get(number.checked_sub(1)?)?;
                let mut row = found.row(number);
                row["head_pipeline"] = found.last_pipeline.map(pipeline_row).into();
                Reply::new(200, row)
            }
            ["merge_requests", number, "notes"] => {
                let own = self.notes.iter().filter(|note| note.merge_request.to_string() == *number);
                page(
                    request,
                    own,
                    |note| json!({"id": note.id, "body": note.body, "author": {"id": note.author}}),
                )
            }
            ["pipelines", id, kind @ ("jobs" | "bridges" | "trigger_jobs")] => {
                let is_listed =
                    |job: &&JobRecord| job.pipeline.to_string() == *id && job.is_trigger != (*kind == "jobs");
                page(request, self.jobs.iter().rev().filter(is_listed), |job| {
                    let child = job.child.map(pipeline_row);
                    json!({"id": job.id, "name": job.name, "web_url": job_url(job.id), "downstream_pipeline": child})
                })
            }
            ["jobs", id, "artifacts", file @ ..] => {
                let job = self.jobs.iter().find(|job| job.id.to_string() == *id)?;
                Reply::new(200, fs::read_to_string(job.artifacts.join(file.join("/"))).ok()?)
            }
            _ => return None,
        })
    }

    fn write_note(&mut self, path: &[&str], request: &Request) -> Option<Reply> {
        let body = serde_json::from_str::<Value>(&request.body).ok()?["body"].as_str().map(str::to_owned);
        match (&*request.method, path) {
            ("POST", ["merge_requests", number, "notes"]) => self.notes.push(Note {
                id: next_id(),
                merge_request: number.parse().ok()?,
                author: BOT,
                body: body?,
            }),
            (method, ["merge_requests", _, "notes", id]) => {
                let place = self.notes.iter().position(|note| note.id.to_string() == *id)?;
                match method {
                    _ if self.notes[place].author != BOT => return Some(Reply::new(403, "")),
                    "PUT" => self.notes[place].body = body?,
                    "DELETE" => _ = self.notes.remove(place),
                    _ => return None,
                }
            }
            _ => return None,
        }
        Some(Reply::new(200, "{}"))
    }
}

impl MergeRequest {
    fn row(&self, number: usize) -> Value {
        json!({
            "iid": number, "sha": self.commit, "state": if self.merged_as.is_some() { "merged" } else { "opened" },
            "target_branch": "main", "target_project_id": PROJECT,
            "source_project_id": PROJECT + u64::from(self.is_from_a_fork),
            "merge_commit_sha": self.merge_commit, "squash_commit_sha": self.squash_commit,
        })
    }
}

fn pipeline_row(id: u64) -> Value {
    json!({"id": id, "project_id": PROJECT})
}

fn page<T>(request: &Request, all: impl Iterator<Item = T>, row: impl Fn(T) -> Value) -> Reply {
    let number = |key: &str, default: usize| request.query.get(key).map_or(default, |it| it.parse().unwrap());
    let (size, page) = (number("per_page", 20).min(100), number("page", 1));
    let mut rest = all.skip((page - 1) * size);
    let rows = Value::from_iter(rest.by_ref().take(size).map(row));
    Reply::new(200, rows).header("X-Next-Page", rest.next().map_or(String::new(), |_| (page + 1).to_string()))
}
