//! Reads the deployments that tgpipe's jobs have recorded, in as few requests as it can.
//!
//! The project's list is read from its newest end, a hundred rows at a time. Environments that were deployed long
//! ago are then asked for by name, which takes one request each.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rayon::prelude::*;
use serde::Deserialize;

use super::Api;
use super::api::{Page, encoded};
use super::http::HttpError;
use crate::diagnostic::counted;
use crate::repo::git::Commit;

/// By the time of the last change, because ids follow the pipelines and an old pipeline can be approved late.
const NEWEST_FIRST: &str = "/deployments?order_by=updated_at&sort=desc&updated_after=2000-01-01T00:00:00Z";
const MAX_PAGES: usize = 500;

/// The list is left early only if asking by name then keeps the run within this many requests.
const REQUEST_BUDGET: usize = 520;

#[derive(Clone, Debug, PartialEq)]
pub struct Deployment {
    pub commit: Commit,
    pub kind: DeploymentKind,
    pub status: DeploymentStatus,
    /// Whether it came from the branch that was asked about.
    pub same_ref: bool,
    pub time: Timestamp,
    id: u64,
    pub job_url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeploymentKind {
    Apply,
    /// The apply of a second pass.
    Reapply,
    Destroy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeploymentStatus {
    Succeeded,
    /// Its job failed or was cancelled, and may have done part of its work.
    Failed,
    Running,
}

/// What a caller needs of the project's deployments.
pub struct Wanted<'a> {
    /// The environments whose last success is needed.
    pub names: &'a BTreeSet<String>,
    /// Whether another environment may be a removed stack's, so that its last success is needed too.
    pub may_be_gone: &'a dyn Fn(&EnvironmentRow) -> bool,
    /// The environments that the caller may go on to ask for by name, if no more of the list is read.
    pub follow_ups: &'a dyn Fn(&Deployments) -> BTreeSet<String>,
}

/// What has been read so far.
pub struct Deployments {
    api: Api,
    branch: Option<String>,
    /// For each environment, its newest deployments, newest first.
    by_name: BTreeMap<String, Vec<Deployment>>,
    /// The environments for which a pipeline of the branch has had a destroy job, even one that never started.
    with_destroy_job: BTreeSet<String>,
    asked_by_name: BTreeSet<String>,
    /// The names of all environments, if GitLab has listed them.
    environments: Option<BTreeSet<String>>,
    has_whole_list: bool,
}

#[derive(Deserialize)]
struct DeploymentRow {
    #[serde(default)]
    id: u64,
    sha: String,
    status: String,
    r#ref: Option<String>,
    updated_at: String,
    environment: EnvironmentRow,
    deployable: Option<JobRow>,
    /// Whether this remediation counts in place of the stack's last apply, which is too far back to read.
    #[serde(skip)]
    stands_for_apply: bool,
}

#[derive(Deserialize)]
pub struct EnvironmentRow {
    pub name: String,
    state: Option<String>,
}

#[derive(Deserialize)]
struct JobRow {
    name: Option<String>,
    #[serde(default)]
    tag: bool,
    web_url: Option<String>,
    /// Null for a job that never started.
    #[serde(default = "unstated")]
    started_at: Option<String>,
}

fn unstated() -> Option<String> {
    Some(String::new())
}

impl Deployment {
    pub fn is_after(&self, other: &Self) -> bool {
        (self.time, self.id) > (other.time, other.id)
    }

    /// Whether it succeeded, from the branch that was asked about.
    pub fn is_done(&self) -> bool {
        self.status == DeploymentStatus::Succeeded && self.same_ref
    }
}

impl EnvironmentRow {
    pub fn is_stopped(&self) -> bool {
        self.state.as_deref() == Some("stopped")
    }
}

impl DeploymentRow {
    /// `None` unless one of tgpipe's jobs recorded it. Any Developer can write a row through the API, but such a
    /// row has no job.
    fn kind(&self) -> Option<DeploymentKind> {
        match self.task()? {
            "apply" => Some(DeploymentKind::Apply),
            "remediate" if self.stands_for_apply => Some(DeploymentKind::Apply),
            "reapply" => Some(DeploymentKind::Reapply),
            "destroy" => Some(DeploymentKind::Destroy),
            _ => None,
        }
    }

    /// The start of the name of the job that recorded it.
    fn task(&self) -> Option<&str> {
        Some(self.deployable.as_ref()?.name.as_ref()?.split_once(':')?.0)
    }

    /// A tag may have the name of a branch.
    fn is_from(&self, branch: Option<&str>) -> bool {
        branch.is_none() || self.r#ref.as_deref() == branch && self.deployable.iter().all(|job| !job.tag)
    }

    /// `None` unless one of tgpipe's jobs recorded it and has started.
    fn read(self, branch: Option<&str>) -> Result<Option<(String, Deployment)>, HttpError> {
        let same_ref = self.is_from(branch);
        let Some((kind, job)) = self.kind().zip(self.deployable) else { return Ok(None) };
        let status = match &*self.status {
            "success" => DeploymentStatus::Succeeded,
            "failed" | "canceled" if job.started_at.is_some() => DeploymentStatus::Failed,
            "running" => DeploymentStatus::Running,
            _ => return Ok(None),
        };
        let deployment = Deployment {
            commit: Commit::parse(&self.sha).ok_or("a deployment names no commit")?,
            same_ref,
            time: self.updated_at.parse().map_err(|_| "a deployment has no time")?,
            id: self.id,
            job_url: job.web_url,
            kind,
            status,
        };
        Ok(Some((self.environment.name, deployment)))
    }
}

impl Deployments {
    /// With no `branch`, deployments from every branch count.
    pub fn new(api: Api, branch: Option<String>) -> Self {
        let (by_name, with_destroy_job, asked_by_name, environments, has_whole_list) = Default::default();
        Self { api, branch, by_name, with_destroy_job, asked_by_name, environments, has_whole_list }
    }

    /// An environment's deployments that have been read, newest first.
    pub fn of(&self, name: &str) -> &[Deployment] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.by_name.keys().chain(self.with_destroy_job.iter().filter(|it| !self.by_name.contains_key(*it)))
    }

    pub fn has_destroy_job(&self, name: &str) -> bool {
        self.with_destroy_job.contains(name)
    }

    /// Whether [`Self::of`] has every deployment of an environment.
    pub fn has_all_of(&self, name: &str) -> bool {
        self.has_whole_list || self.environments.as_ref().is_some_and(|names| !names.contains(name))
    }

    /// Reads back to the last success of each wanted environment.
    pub fn read(&mut self, wanted: &Wanted, progress: &(dyn Fn(&str) + Sync)) -> Result<(), HttpError> {
        let (mut missing, mut idle_pages, mut refusal) = (wanted.names.clone(), 0, None);
        for number in 1..=MAX_PAGES {
            progress(&format!("reading deployments, page {number}"));
            let Page { rows, is_last } = self.api.page(NEWEST_FIRST, number)?;
            let before = missing.len();
            for (name, deployment) in self.take_in(rows)? {
                if deployment.is_done() {
                    missing.remove(&name);
                }
                self.by_name.entry(name).or_default().push(deployment);
            }
            self.has_whole_list = is_last;
            if is_last {
                break;
            } else if number == 1 {
                match self.list_environments(wanted) {
                    Err(error) if error.is_refusal() => refusal = Some(error),
                    listed => missing = listed?,
                }
                missing.retain(|name| !self.of(name).iter().any(Deployment::is_done));
            }
            // Without the list of environments, a removed stack may be on any page.
            idle_pages += usize::from(number > 1 && missing.len() == before);
            let is_cheaper = |by_name: usize| 4 * idle_pages >= by_name && number + by_name <= REQUEST_BUDGET;
            if self.environments.is_some()
                && is_cheaper(missing.len())
                && is_cheaper((wanted.follow_ups)(self).union(&missing).count())
            {
                break;
            }
        }
        if let Some(refusal) = refusal.filter(|_| !self.has_whole_list) {
            return Err(refusal);
        }
        self.by_name.values_mut().for_each(put_in_order);
        progress(&format!("reading the deployments of {}", counted(missing.len(), "stack")));
        self.read_last(missing)
    }

    /// Those that are worth looking for.
    fn list_environments(&mut self, wanted: &Wanted) -> Result<BTreeSet<String>, HttpError> {
        let rows = self.api.all::<EnvironmentRow>("/environments", MAX_PAGES)?;
        self.environments = Some(rows.iter().map(|row| row.name.clone()).collect());
        let matters = |row: &EnvironmentRow| wanted.names.contains(&row.name) || (wanted.may_be_gone)(row);
        Ok(rows.into_iter().filter(matters).map(|row| row.name).collect())
    }

    /// Asks by name for those of the environments whose last success has not been read.
    pub fn read_last(&mut self, names: impl IntoIterator<Item = String>) -> Result<(), HttpError> {
        let unread =
            Vec::from_iter(names.into_iter().filter(|name| !self.of(name).iter().any(Deployment::is_done)));
        self.read_by_name(unread)
    }

    /// Reads at least the newest hundred rows of each environment, and back to its last success.
    pub fn read_by_name(&mut self, mut names: Vec<String>) -> Result<(), HttpError> {
        names.retain(|name| !self.has_all_of(name) && self.asked_by_name.insert(name.clone()));
        let found: Vec<_> = names.par_iter().map(|name| self.ask_for(name)).collect::<Result<_, _>>()?;
        for (name, rows) in names.into_iter().zip(found) {
            let deployments = Vec::from_iter(self.take_in(rows)?.into_iter().map(|(_, it)| it));
            if deployments.is_empty() {
                continue;
            }
            let known = self.by_name.entry(name).or_default();
            known.retain(|old| deployments.iter().all(|new| new.id != old.id));
            known.extend(deployments);
            put_in_order(known);
        }
        Ok(())
    }

    fn ask_for(&self, name: &str) -> Result<Vec<DeploymentRow>, HttpError> {
        let ask = |status: &str, number: usize| {
            let page = self.api.page::<DeploymentRow>(
                &format!("{NEWEST_FIRST}&environment={}{status}", encoded(name)),
                number,
            )?;
            if page.rows.iter().any(|row| row.environment.name != name) {
                return Err(HttpError::from("the server ignored a filter"));
            }
            Ok(page)
        };
        let has_passed = |row: &DeploymentRow| row.status == "success" && row.is_from(self.branch.as_deref());
        // Every drift run with remediation adds a row. Only a stack that is up to date gets one, so the oldest of
        // those can stand for the apply.
        let has_last_success = |rows: &mut [DeploymentRow]| {
            if rows.iter().any(|row| has_passed(row) && row.kind().is_some()) {
                return true;
            }
            let remediation = rows.iter_mut().rfind(|row| has_passed(row) && row.task() == Some("remediate"));
            remediation.map(|row| row.stands_for_apply = true).is_some()
        };
        let Page { rows: mut found, is_last } = ask("", 1)?;
        if is_last || has_last_success(&mut found) {
            return Ok(found);
        }
        // Each pipeline whose manual job was never started has left a row too.
        found.extend(ask("&status=failed", 1)?.rows);
        for number in 1..=MAX_PAGES {
            let Page { mut rows, is_last } = ask("&status=success", number)?;
            let is_enough = is_last || has_last_success(&mut rows);
            found.extend(rows);
            if is_enough {
                return Ok(found);
            }
        }
        Err("an environment has too many deployments that are not from an apply on this branch".into())
    }

    /// Notes the destroy jobs among the rows, and returns the deployments.
    fn take_in(&mut self, rows: Vec<DeploymentRow>) -> Result<Vec<(String, Deployment)>, HttpError> {
        let branch = self.branch.as_deref();
        let destroys =
            rows.iter().filter(|row| row.kind() == Some(DeploymentKind::Destroy) && row.is_from(branch));
        self.with_destroy_job.extend(destroys.map(|row| row.environment.name.clone()));
        rows.into_iter().filter_map(|row| row.read(branch).transpose()).collect()
    }
}

/// A row can come twice, when a new deployment moves the pages.
fn put_in_order(deployments: &mut Vec<Deployment>) {
    deployments.sort_by_key(|deployment| std::cmp::Reverse((deployment.time, deployment.id)));
    deployments.dedup();
}
