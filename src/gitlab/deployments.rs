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
const MAX_PAGES_BY_NAME: usize = 10;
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

/// What has been read so far.
pub struct Deployments {
    api: Api,
    branch: Option<String>,
    /// For each environment, its newest deployments, newest first.
    by_name: BTreeMap<String, Vec<Deployment>>,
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
}

#[derive(Deserialize)]
struct EnvironmentRow {
    name: String,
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

impl DeploymentRow {
    /// `None` unless one of tgpipe's jobs recorded it and has started. Any Developer can write a row through the
    /// API, but such a row has no job. A tag may have the name of a branch.
    fn read(self, branch: Option<&str>) -> Result<Option<(String, Deployment)>, HttpError> {
        let Some(job) = self.deployable else { return Ok(None) };
        let kind = match job.name.as_ref().and_then(|name| name.split_once(':')) {
            Some(("apply", _)) => DeploymentKind::Apply,
            Some(("reapply", _)) => DeploymentKind::Reapply,
            Some(("destroy", _)) => DeploymentKind::Destroy,
            _ => return Ok(None),
        };
        let status = match &*self.status {
            "success" => DeploymentStatus::Succeeded,
            "failed" | "canceled" if job.started_at.is_some() => DeploymentStatus::Failed,
            "running" => DeploymentStatus::Running,
            _ => return Ok(None),
        };
        let deployment = Deployment {
            commit: Commit::parse(&self.sha).ok_or("a deployment names no commit")?,
            same_ref: branch.is_none() || self.r#ref.as_deref() == branch && !job.tag,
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
        let (by_name, asked_by_name, environments, has_whole_list) = Default::default();
        Self { api, branch, by_name, asked_by_name, environments, has_whole_list }
    }

    /// An environment's deployments that have been read, newest first.
    pub fn of(&self, name: &str) -> &[Deployment] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.by_name.keys()
    }

    /// Whether [`Self::of`] has every deployment of an environment.
    pub fn has_all_of(&self, name: &str) -> bool {
        self.has_whole_list || self.environments.as_ref().is_some_and(|names| !names.contains(name))
    }

    /// Reads back to the last success of each wanted environment, and of each other one that `may_be_gone`
    /// accepts and that nobody has stopped.
    pub fn read(
        &mut self,
        wanted: &BTreeSet<String>,
        may_be_gone: &dyn Fn(&str) -> bool,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<(), HttpError> {
        let (mut missing, mut idle_pages, mut refusal) = (wanted.clone(), 0, None);
        for number in 1..=MAX_PAGES {
            progress(&format!("reading deployments, page {number}"));
            let Page { rows, is_last } = self.api.page(NEWEST_FIRST, number)?;
            let before = missing.len();
            for (name, deployment) in self.ours(rows)? {
                if deployment.is_done() {
                    missing.remove(&name);
                }
                self.by_name.entry(name).or_default().push(deployment);
            }
            self.has_whole_list = is_last;
            if is_last {
                break;
            } else if number == 1 {
                match self.list_environments(wanted, may_be_gone) {
                    Err(error) if error.is_refusal() => refusal = Some(error),
                    listed => missing = listed?,
                }
                missing.retain(|name| !self.of(name).iter().any(Deployment::is_done));
            }
            // Without the list of environments, a removed stack may be on any page.
            idle_pages += usize::from(number > 1 && missing.len() == before);
            let is_cheaper_by_name =
                4 * idle_pages >= missing.len() && number + missing.len() <= REQUEST_BUDGET;
            if is_cheaper_by_name && self.environments.is_some() {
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
    fn list_environments(
        &mut self,
        wanted: &BTreeSet<String>,
        may_be_gone: &dyn Fn(&str) -> bool,
    ) -> Result<BTreeSet<String>, HttpError> {
        let rows = self.api.all::<EnvironmentRow>("/environments", MAX_PAGES)?;
        self.environments = Some(rows.iter().map(|row| row.name.clone()).collect());
        let matters = |row: &EnvironmentRow| {
            wanted.contains(&row.name) || row.state.as_deref() != Some("stopped") && may_be_gone(&row.name)
        };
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
        for (name, deployments) in names.into_iter().zip(found).filter(|(_, found)| !found.is_empty()) {
            let known = self.by_name.entry(name).or_default();
            known.retain(|old| deployments.iter().all(|new| new.id != old.id));
            known.extend(deployments);
            put_in_order(known);
        }
        Ok(())
    }

    fn ask_for(&self, name: &str) -> Result<Vec<Deployment>, HttpError> {
        let ask = |status: &str, number: usize| {
            let page = self.api.page::<DeploymentRow>(
                &format!("{NEWEST_FIRST}&environment={}{status}", encoded(name)),
                number,
            )?;
            if page.rows.iter().any(|row| row.environment.name != name) {
                return Err(HttpError::from("the server ignored a filter"));
            }
            Ok((Vec::from_iter(self.ours(page.rows)?.into_iter().map(|(_, it)| it)), page.is_last))
        };
        let (mut found, is_all) = ask("", 1)?;
        if is_all || found.iter().any(Deployment::is_done) {
            return Ok(found);
        }
        // Each pipeline whose manual job was never started has left a row too.
        found.extend(ask("&status=failed", 1)?.0);
        for number in 1..=MAX_PAGES_BY_NAME {
            let (successes, is_last) = ask("&status=success", number)?;
            found.extend(successes);
            if is_last || found.iter().any(Deployment::is_done) {
                break;
            }
        }
        Ok(found)
    }

    fn ours(&self, rows: Vec<DeploymentRow>) -> Result<Vec<(String, Deployment)>, HttpError> {
        rows.into_iter().filter_map(|row| row.read(self.branch.as_deref()).transpose()).collect()
    }
}

/// A row can come twice, when a new deployment moves the pages.
fn put_in_order(deployments: &mut Vec<Deployment>) {
    deployments.sort_by_key(|deployment| std::cmp::Reverse((deployment.time, deployment.id)));
    deployments.dedup();
}
