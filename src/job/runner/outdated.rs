//! Keeps a pipeline that is approved late from undoing a newer one. GitLab's own guard compares ids, not commits.

use super::assignment::StackJob;
use crate::diagnostic::{Diagnostic, Result};
use crate::gitlab::Deployments;

const OVERRIDE_VARIABLE: &str = "TGPIPE_ALLOW_OUTDATED";

impl StackJob<'_> {
    pub fn refuse_outdated(&self) -> Result<()> {
        if !self.settings.pipeline.environments || self.is_set(OVERRIDE_VARIABLE) {
            return Ok(());
        }
        let unsure = |reason| Some(format!("cannot tell whether a newer commit is deployed: {reason}"));
        self.newer_deployment().unwrap_or_else(unsure).map_or(Ok(()), |objection| {
            Err(Diagnostic::error(objection).help(format!(
                "use the newest pipeline, or retry with the CI/CD variable {OVERRIDE_VARIABLE}=true"
            )))
        })
    }

    fn newer_deployment(&self) -> Result<Option<String>, String> {
        let (ci, checkout) = (self.context.ci, self.checkout());
        let name = ci.environment_name.as_ref().ok_or("the job has no environment")?;
        let own = ci.commit.as_ref().ok_or("CI_COMMIT_SHA is not set")?;
        let Some(deployment) = Deployments::new(ci, self.context.environment)?.last_of(name)? else {
            return Ok(None);
        };
        let last = &deployment.commit;
        if checkout.precedes(last, own) {
            return Ok(None);
        }
        checkout.fetch_history([own, last]).map_err(|reason| format!("cannot fetch {last}: {reason}"))?;
        if checkout.precedes(last, own) {
            return Ok(None);
        }
        if checkout.precedes(own, last) {
            return Ok(Some(format!("a newer commit, {last}, is already deployed")));
        }
        let tip = checkout.remote_tip(ci.ref_name.as_deref().unwrap_or_default())?;
        let objection =
            format!("{last} is deployed from another history, and this commit is not the branch's tip");
        Ok((tip.as_ref() != Some(own)).then_some(objection))
    }
}
