//! Previews the merge, not the branch. A branch that is behind its target would undo what others have added.

use crate::change::{Analyser, Base, BaseRule, Query};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::engine::Log;
use crate::gitlab::{MergeRequestCheckout, Trigger};
use crate::pipeline::MergeContext;
use crate::repo::git::{Commit, Repository};

/// A merge that is checked out. Dropping it checks the branch out again.
pub struct Merge {
    repository: Repository,
    before: String,
}

impl Drop for Merge {
    fn drop(&mut self) {
        let _ = self.repository.return_to(&self.before);
    }
}

/// In a merge request's pipeline, gives the commit of the target. If GitLab has not merged that, this does.
pub fn with_target(
    analyser: &Analyser,
    query: &mut Query,
    context: &mut MergeContext,
    merge: &mut Option<Merge>,
    log: &dyn Log,
) -> Option<Commit> {
    let ci = analyser.ci;
    let branch = ci.target_branch.as_ref().filter(|_| ci.is_job)?;
    match &ci.trigger {
        Trigger::MergeRequest(MergeRequestCheckout::Source { .. }) => {}
        Trigger::MergeRequest(MergeRequestCheckout::Merged { target }) => return target.commit.clone(),
        _ => return None,
    }
    // In a fork's own pipeline, `origin` is the fork.
    let is_here = ci
        .merge_request
        .as_ref()
        .zip(ci.api.as_ref().ok())
        .is_none_or(|((project, _), api)| *project == api.project);
    let target = analyser
        .repository()
        .ok()
        .filter(|_| is_here)
        .and_then(|repository| repository.fetched_branch(branch));
    let unfetched = || ErrorKind::Git.error("the target branch could not be fetched");
    match target.as_ref().ok_or_else(unfetched).and_then(|target| Ok((target, check_out(analyser, target)?)))
    {
        Ok((target, merged)) => {
            query.base = BaseRule::Exactly(Base::new(target, "the merge request's target"));
            (context.target, *merge) = (merged.as_ref().map(|_| target.clone()), merged);
        }
        Err(error) => {
            let warning = Diagnostic::warning(format!(
                "the branch is previewed alone, and not its merge: {}",
                error.message
            ));
            log.diagnose(&[warning.help("rebase the branch, or merge the target into it")]);
            context.overview.unmerged = Some(error.message.clone());
        }
    }
    target
}

/// `None` if the branch has all of the target already.
fn check_out(analyser: &Analyser, target: &Commit) -> Result<Option<Merge>> {
    let repository = analyser.repository()?.clone();
    if repository.merge_base(target, "the target branch", &*analyser.progress)? == *target {
        return Ok(None);
    }
    let own = repository.head()?;
    let merge = Merge { before: repository.merge(target)?, repository };
    // GitLab reads the helpers from the branch's own commit.
    let changed = merge.repository.changes_between(&own, &merge.repository.head()?)?;
    let settings =
        analyser.workspace.reread().map_or(analyser.workspace.settings.clone(), |merged| merged.settings);
    match settings
        .local_helpers()
        .flatten()
        .find(|helper| changed.iter().any(|change| change.path == *helper))
    {
        Some(helper) => Err(ErrorKind::Git
            .error(format!("the target has changed {helper}, which GitLab reads from the branch"))),
        None => Ok(Some(merge)),
    }
}
