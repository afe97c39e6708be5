//! Asks GitLab at which commit each environment was last deployed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::Ci;
use super::http::Client;
use crate::diagnostic::counted;
use crate::environment::Environment;
use crate::repo::git::Commit;

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 500;
/// Read even once every stack is found: a removed stack that was never destroyed may lie further back.
const LOOK_BACK_PAGES: usize = 5;
const CONCURRENCY: usize = 4;
const JOB_PREFIXES: [&str; 3] = ["apply:", "reapply:", "destroy:"];
/// By finishing time, because ids follow the pipelines and an old pipeline can be approved late.
/// Older versions of GitLab accept that order only with `finished_after`.
const NEWEST_FIRST: &str =
    "status=success&order_by=finished_at&sort=desc&finished_after=2000-01-01T00:00:00Z";

#[derive(Clone, Debug)]
pub struct Deployment {
    pub commit: Commit,
    /// Whether it came from the branch or tag that this pipeline runs for.
    pub same_ref: bool,
}

pub struct Deployments {
    client: Client,
    url: String,
    token: String,
    own_ref: Option<String>,
}

#[derive(Deserialize)]
struct DeploymentRow {
    sha: String,
    status: String,
    r#ref: Option<String>,
    environment: Named,
    deployable: Option<Deployable>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Deployable {
    name: Option<String>,
}

impl DeploymentRow {
    fn is_success(&self) -> bool {
        self.status == "success"
    }

    fn may_be_ours(&self) -> bool {
        let job = self.deployable.as_ref().and_then(|job| job.name.as_ref());
        job.is_none_or(|job| JOB_PREFIXES.iter().any(|prefix| job.starts_with(prefix)))
    }
}

impl Deployments {
    pub fn new(ci: &Ci, environment: &Environment) -> Result<Self, String> {
        let api = ci.api.as_ref()?;
        let project = utf8_percent_encode(&api.project, NON_ALPHANUMERIC);
        Ok(Self {
            url: format!("{}/projects/{project}/deployments?{NEWEST_FIRST}", api.url),
            token: api.job_token.clone(),
            own_ref: ci.ref_name.clone(),
            client: Client::new(environment).map_err(|error| error.message.clone())?,
        })
    }

    /// The last successful deployment of each wanted environment that has one, and of the other
    /// environments of stacks that were met on the way.
    pub fn last(
        &self,
        wanted: &[String],
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<BTreeMap<String, Deployment>, String> {
        let mut missing: BTreeSet<_> = wanted.iter().map(String::as_str).collect();
        let mut seen = BTreeSet::new();
        let mut found = BTreeMap::new();
        let mut fruitless_pages = 0;
        for page in 1..=MAX_PAGES {
            progress(&format!("reading deployments, page {page}"));
            let (records, is_last) = self.request(&format!("per_page={PAGE_SIZE}&page={page}"))?;
            let missing_before = missing.len();
            for record in records.iter().filter(|record| record.is_success()) {
                let name = &record.environment.name;
                if seen.insert(name.clone()) && (missing.remove(name.as_str()) || record.may_be_ours()) {
                    found.insert(name.clone(), self.deployment(record)?);
                }
            }
            if is_last {
                return Ok(found);
            }
            // The list may be endless, so give it up once it has wasted what asking by name would cost.
            fruitless_pages += usize::from(missing.len() == missing_before);
            if fruitless_pages >= missing.len().max(LOOK_BACK_PAGES) {
                break;
            }
        }
        found.extend(self.last_of_each(&Vec::from_iter(missing), progress)?);
        Ok(found)
    }

    fn last_of_each(
        &self,
        names: &[&str],
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Vec<(String, Deployment)>, String> {
        let answers = vec![OnceLock::new(); names.len()];
        let (next, failure) = (AtomicUsize::new(0), OnceLock::new());
        let work = || {
            while failure.get().is_none() {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some((name, answer)) = names.get(index).zip(answers.get(index)) else { break };
                progress(&format!("reading deployments, {} to go", counted(names.len() - index, "stack")));
                match self.last_of(name) {
                    Ok(deployment) => drop(answer.set(deployment)),
                    Err(reason) => drop(failure.set(reason)),
                }
            }
        };
        thread::scope(|scope| (0..CONCURRENCY).for_each(|_| drop(scope.spawn(work))));
        let found = names.iter().zip(answers);
        let found = found.filter_map(|(name, answer)| Some((name.to_string(), answer.into_inner()??)));
        failure.into_inner().map_or(Ok(found.collect()), Err)
    }

    /// The last successful deployment of one environment.
    pub fn last_of(&self, name: &str) -> Result<Option<Deployment>, String> {
        let query = format!("per_page=1&environment={}", utf8_percent_encode(name, NON_ALPHANUMERIC));
        match self.request(&query)?.0.first() {
            None => Ok(None),
            Some(record) if record.is_success() && record.environment.name == name => {
                self.deployment(record).map(Some)
            }
            Some(_) => Err("the server ignored a filter".into()),
        }
    }

    /// One page, and whether it is the last.
    fn request(&self, query: &str) -> Result<(Vec<DeploymentRow>, bool), String> {
        let response = self.client.get(&format!("{}&{query}", self.url), ("JOB-TOKEN", &self.token))?;
        // The parser's message would quote the reply, and a reply can echo the token.
        let records: Vec<DeploymentRow> =
            serde_json::from_slice(response.body()).map_err(|_| "the reply is not a list of deployments")?;
        let next_page = response.headers().get("X-Next-Page");
        let is_last =
            records.is_empty() || next_page.map_or(records.len() < PAGE_SIZE, |next| next.is_empty());
        Ok((records, is_last))
    }

    fn deployment(&self, record: &DeploymentRow) -> Result<Deployment, String> {
        let commit = Commit::parse(&record.sha).ok_or("a deployment names no commit")?;
        Ok(Deployment { commit, same_ref: self.own_ref.is_none() || record.r#ref == self.own_ref })
    }
}
