//! From a commit on the default branch to its merge request, and from a pipeline to its jobs.

use std::thread;
use std::time::Duration;

use serde::Deserialize;

use super::http::HttpError;
use super::{Api, Ci};
use crate::repo::git::Commit;

/// GitLab pushes a merge before it stores the merge's commit, so a fast job may have to ask again.
const PAUSES: [Duration; 3] = [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(3)];
const MAX_JOB_PAGES: usize = 50;

#[derive(Deserialize)]
pub struct MergeRequest {
    pub iid: u64,
    /// Its last commit.
    pub sha: Option<String>,
    state: String,
    target_branch: String,
    source_project_id: Option<u64>,
    target_project_id: u64,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
    head_pipeline: Option<PipelineRow>,
}

#[derive(Deserialize)]
struct PipelineRow {
    id: u64,
    project_id: Option<u64>,
}

#[derive(Deserialize)]
pub struct JobRow {
    pub id: u64,
    pub name: String,
    pub web_url: Option<String>,
    downstream_pipeline: Option<PipelineRow>,
}

impl MergeRequest {
    pub fn is_from_a_fork(&self) -> bool {
        self.source_project_id != Some(self.target_project_id)
    }
}

impl Api {
    /// The merge request whose merge made a commit the tip of the job's branch.
    pub fn merged_as(&self, commit: &Commit, ci: &Ci) -> Result<Option<MergeRequest>, HttpError> {
        let (id, mut pauses) = (Some(commit.to_string()), PAUSES.into_iter());
        loop {
            let mut found: Vec<MergeRequest> =
                self.page(&format!("/repository/commits/{commit}/merge_requests"), 1)?.rows;
            found.retain(|request| Some(&request.target_branch) == ci.branch.as_ref());
            let may_come = ci.names_a_merge_request || found.iter().any(|request| request.state == "locked");
            found.retain(|request| request.state == "merged");
            // The commit of a fast-forward after a rebase is in none of the fields.
            let exact = found
                .iter()
                .position(|it| [&it.merge_commit_sha, &it.squash_commit_sha, &it.sha].contains(&&id));
            match (exact.or((found.len() == 1).then_some(0)), pauses.next()) {
                (Some(place), _) => return Ok(Some(found.swap_remove(place))),
                (None, Some(pause)) if may_come => thread::sleep(pause),
                (None, _) => return Ok(None),
            }
        }
    }

    /// The jobs of this name in the children of a merge request's last pipeline, and in their parts.
    pub fn generated_jobs(&self, request: &MergeRequest, name: &str) -> Result<Vec<u64>, HttpError> {
        let MergeRequest { head_pipeline, target_project_id, .. } =
            self.get(&format!("/merge_requests/{}", request.iid))?;
        let own = |pipeline: Option<PipelineRow>| {
            pipeline
                .filter(|it| it.project_id.is_none_or(|project| project == target_project_id))
                .map(|it| it.id)
        };
        let (mut pipelines, mut found) = (Vec::from_iter(own(head_pipeline)), Vec::new());
        // GitLab nests pipelines two levels deep.
        for _ in 0..2 {
            let triggers =
                pipelines.iter().map(|pipeline| self.triggers(*pipeline)).collect::<Result<Vec<_>, _>>()?;
            pipelines.clear();
            for child in triggers.into_iter().flatten().filter_map(|job| own(job.downstream_pipeline)) {
                match self.job_named(child, name)? {
                    Some(job) => found.push(job.id),
                    None => pipelines.push(child),
                }
            }
        }
        Ok(found)
    }

    pub fn job_named(&self, pipeline: u64, name: &str) -> Result<Option<JobRow>, HttpError> {
        for number in 1..=MAX_JOB_PAGES {
            let page = self.page::<JobRow>(&format!("/pipelines/{pipeline}/jobs"), number)?;
            let found = page.rows.into_iter().find(|job| job.name == name);
            if found.is_some() || page.is_last {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// GitLab 19.2 renamed `bridges`.
    fn triggers(&self, pipeline: u64) -> Result<Vec<JobRow>, HttpError> {
        let list = |name: &str| self.all(&format!("/pipelines/{pipeline}/{name}"), MAX_JOB_PAGES);
        list("bridges").or_else(|error| if error.is_refusal() { list("trigger_jobs") } else { Err(error) })
    }
}
