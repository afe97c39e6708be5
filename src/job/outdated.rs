//! Keeps a pipeline that is approved late from undoing a newer one. GitLab's own guard compares ids, not commits.

use std::sync::Arc;

use super::Job;
use crate::change::{Analyser, Query};
use crate::diagnostic::{Diagnostic, Result};
use crate::gitlab::http::Patience;
use crate::gitlab::names::lock_key;
use crate::gitlab::{Api, DeploymentStatus, Deployments};
use crate::project::Workspace;
use crate::repo::git::{Commit, Repository};
use crate::run::{Override, Run};

impl Job<'_> {
    pub(super) fn refuse_outdated(&self, run: &Run, workspace: &Workspace) -> Result<()> {
        if !run.settings.pipeline.environments || !self.ci.has_server || run.is_lifted(Override::Outdated) {
            return Ok(());
        }
        let objection = self
            .newer_deployment(run)
            .unwrap_or_else(|why| Some(format!("cannot tell whether a newer commit is deployed: {why}")));
        let handed_on = || {
            self.handed_on(run, workspace).unwrap_or_else(|why| {
                Some(format!("cannot tell whether a newer commit has moved this stack: {}", why.message))
            })
        };
        objection.or_else(handed_on).map_or(Ok(()), |objection| {
            let variable = Override::Outdated.assignment(run.step.path(), self.ci.commit.as_ref());
            Err(Diagnostic::error(objection)
                .help(format!("use the newest pipeline, or retry with the CI/CD variable {variable}")))
        })
    }

    fn newer_deployment(&self, run: &Run) -> Result<Option<String>, String> {
        let (name, own) =
            (lock_key(run.step.path()), self.ci.commit.as_ref().ok_or("CI_COMMIT_SHA is not set")?);
        let api =
            Api::of_job(self.ci, self.environment, Patience::Long).map_err(|error| error.to_string())?;
        let mut deployments = Deployments::new(api, self.ci.ref_name.clone());
        deployments.read_by_name(vec![name.clone()]).map_err(|error| error.to_string())?;
        // Back to this branch's last success, so that a row from another branch cannot hide that. A newer commit
        // that failed half-way has changed things too.
        let all = deployments.of(&name);
        let recent = &all[..all.iter().position(|it| it.is_done()).map_or(all.len(), |last| last + 1)];
        let repository = Repository::open(&self.root, run.git).map_err(|error| error.message.clone())?;
        for deployment in recent.iter().filter(|it| it.commit != *own) {
            let (last, has_succeeded) =
                (&deployment.commit, deployment.status == DeploymentStatus::Succeeded);
            let is_here = !repository.obtain(std::slice::from_ref(last), &|_| {}).is_empty();
            let precedes = |a: &Commit, b: &Commit| {
                Ok::<_, String>(is_here && repository.is_ancestor(a, b).map_err(|it| it.message.clone())?)
            };
            if precedes(last, own)? {
                continue;
            } else if precedes(own, last)? && (has_succeeded || deployment.same_ref) {
                let what = if has_succeeded { "is already deployed" } else { "has been applied in part" };
                return Ok(Some(format!("a newer commit, {last}, {what}")));
            } else if has_succeeded && self.tip(&repository)? != *own {
                return Ok(Some(format!(
                    "{last} is deployed from another history, and this commit is not the branch's tip"
                )));
            }
        }
        Ok(None)
    }

    /// The objection to a stack that the branch's tip has moved or forgotten. Its resources now belong to another
    /// path, whose deployments are not this stack's.
    fn handed_on(&self, run: &Run, workspace: &Workspace) -> Result<Option<String>> {
        if run.step.destroys() {
            return Ok(None);
        }
        let path = run.step.path();
        let environment = workspace.settings.without_job_variables(path, self.environment);
        let own = Analyser::new(workspace.clone(), &environment, self.ci, Arc::new(|_| {}));
        let tip = self.tip(own.repository()?).map_err(Diagnostic::error)?;
        if Some(&tip) == self.ci.commit.as_ref() {
            return Ok(None);
        }
        let at_tip = own.at(&tip)?;
        let settings = &at_tip.workspace.settings;
        let has_entry = settings.covers(&settings.forget, path) || !settings.later_paths(path).is_empty();
        let is_handed_on = has_entry && at_tip.load(&Query::default())?.id(path).is_none();
        Ok(is_handed_on.then(|| format!("a newer commit, {tip}, has moved or forgotten this stack")))
    }

    /// Where the job's branch stands now.
    pub(super) fn tip(&self, repository: &Repository) -> Result<Commit, String> {
        let branch =
            self.ci.branch.as_ref().or(self.ci.default_branch.as_ref()).or(self.ci.ref_name.as_ref());
        let branch = branch.ok_or("the job has no branch")?;
        repository.fetched_branch(branch).ok_or_else(|| format!("the branch {branch} cannot be fetched"))
    }
}
