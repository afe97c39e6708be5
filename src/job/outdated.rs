//! Keeps a pipeline that is approved late from undoing a newer one. GitLab's own guard compares ids, not commits.

use std::sync::Arc;

use super::Job;
use crate::change::{Analyser, Query, RecordSource, Standing};
use crate::diagnostic::{Diagnostic, Result};
use crate::gitlab::http::Patience;
use crate::gitlab::names::lock_key;
use crate::gitlab::{Api, DeploymentStatus, Deployments};
use crate::project::Workspace;
use crate::repo::git::{Commit, Repository};
use crate::run::{Intent, Override, Run};

impl Job<'_> {
    pub(super) fn refuse_outdated(&self, run: &Run, workspace: &Workspace, intent: Intent) -> Result<()> {
        if !run.settings.pipeline.environments || !self.ci.has_server || run.is_lifted(Override::Outdated) {
            return Ok(());
        }

        let objection = self
            .newer_deployment(run)
            .map_err(|why| format!("cannot tell whether a newer commit is deployed: {why}"));
        let objection = objection.and_then(|found| match found {
            Some(objection) => Ok(Some(objection)),
            None => self.changed_at_tip(run, workspace, intent).map_err(|why| {
                format!("cannot tell whether a newer commit has moved this stack: {}", why.message)
            }),
        });
        let variable = Override::Outdated.assignment(run.step.path(), self.ci.commit.as_ref());
        let help = format!("use the newest pipeline, or retry with the CI/CD variable {variable}");
        match objection {
            Ok(None) => Ok(()),
            Ok(Some(objection)) => Err(Diagnostic::error(objection).help(help)),
            Err(doubt) => {
                Err(Diagnostic::error(doubt).help(format!("retry the job. If that fails too, {help}")))
            }
        }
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
            } else if precedes(own, last)?
                && (deployment.same_ref || has_succeeded && self.tip(&repository)? != *own)
            {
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

    /// The objection to a stack that the branch's tip no longer has, or has with another state. No deployment tells
    /// of that. A remediation also objects to a stack that is pending there, whose plan may hold an unapproved change.
    fn changed_at_tip(&self, run: &Run, workspace: &Workspace, intent: Intent) -> Result<Option<String>> {
        let Some(commit) = self.ci.commit.as_ref().filter(|_| !run.step.destroys()) else { return Ok(None) };
        let path = run.step.path();
        let environment = workspace.settings.without_job_variables(path, self.environment);
        let own = Analyser::new(workspace.clone(), &environment, self.ci, Arc::new(|_| {}));
        let tip = self.tip(own.repository()?).map_err(Diagnostic::error)?;
        // A tag or a merge request is compared with the default branch, which has changed only what came after the fork.
        let fork = match self.ci.branch.is_none() && tip != *commit {
            true => own.repository()?.merge_base(&tip, "the default branch", &|_| {})?,
            false => commit.clone(),
        };
        if tip == fork {
            return Ok(None);
        }
        let source = matches!(intent, Intent::Remediate(_)).then(|| self.record_source()).transpose()?;
        let (at_tip, query) = (own.at(&tip)?, Query { method: self.spec.method, ..Query::default() });
        let project = at_tip.load(&source.as_ref().map_or(query.clone(), |source| query.owed(source)))?;
        let objection = |what: &str| Ok(Some(format!("a newer commit, {tip}, has {what}")));
        let planned = own.at(&fork)?.load(&query)?;
        let Some(id) = project.id(path) else {
            let is_gone = at_tip.workspace.settings.hands_on(path) || planned.id(path).is_some();
            return if is_gone { objection("removed, moved or forgotten this stack") } else { Ok(None) };
        };
        let old_state = planned.id(path).and_then(|id| planned.stacks[id].code.state.as_ref());
        if old_state
            .zip(project.stacks[id].code.state.as_ref())
            .is_some_and(|(old, new)| old.was_changed_to(new))
        {
            return objection("given this stack's state another address");
        }
        let standings = source.map(|source| at_tip.standings(&project, &query, &source)).transpose()?;
        match standings.as_ref().and_then(|all| all.get(path)).filter(|it| it.standing != Standing::Current) {
            Some(_) => objection("left this stack pending, so its plan may be more than drift"),
            None => Ok(None),
        }
    }

    /// The deployments of the job's own branch.
    pub(super) fn record_source(&self) -> Result<RecordSource> {
        let api = Api::of_job(self.ci, self.environment, Patience::Long).map_err(RecordSource::unreadable)?;
        Ok(RecordSource { api, branch: self.ci.ref_name.clone() })
    }

    /// Where the job's branch stands now.
    pub(super) fn tip(&self, repository: &Repository) -> Result<Commit, String> {
        let branch =
            self.ci.branch.as_ref().or(self.ci.default_branch.as_ref()).or(self.ci.ref_name.as_ref());
        let branch = branch.ok_or("the job has no branch")?;
        repository.fetched_branch(branch).ok_or_else(|| format!("the branch {branch} cannot be fetched"))
    }
}
