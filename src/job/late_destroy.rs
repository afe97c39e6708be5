//! Keeps a destroy that is approved late from removing what the branch has again, has moved, or now keeps.

use std::sync::Arc;

use super::Job;
use crate::change::{Analyser, Base, BaseRule, Query, Removal, Selection};
use crate::diagnostic::{Diagnostic, Result};
use crate::path::RepoPath;
use crate::project::Workspace;
use crate::schedule::{Step, Target};

impl Job<'_> {
    /// It goes on only if a pipeline for the branch's tip would offer the same destroy.
    pub(super) fn refuse_late_destroy(&self, step: &Step, workspace: &Workspace) -> Result<()> {
        let Target::Removed { path, at } = &step.target else { return Ok(()) };
        let unsure = |reason: &str| {
            Diagnostic::error(format!(
                "cannot tell whether the branch still wants {path} destroyed: {reason}"
            ))
            .help("nothing was destroyed; retry this job, or use the newest pipeline")
        };
        // The other stacks must not be evaluated with this one's variables.
        let environment = workspace.settings.without_job_variables(path, self.environment);
        let own = Analyser::new(workspace.clone(), &environment, self.ci, Arc::new(|_| {}));
        let tip = self.tip(own.repository()?).map_err(|reason| unsure(&reason))?;
        if Some(&tip) == self.ci.commit.as_ref() {
            return Ok(());
        }
        let objection = || -> Result<Option<String>> {
            own.repository()?.obtain(std::slice::from_ref(at), &|_| {});
            let (analyser, base) =
                (own.at(&tip)?, BaseRule::Exactly(Base::new(at, "the last commit with the stack")));
            let query = Query { base, method: self.spec.method, applies: true, ..Query::default() };
            let project = analyser.load(&query)?;
            let since_then = analyser.select(&project, &query)?;
            let removal = match offered(&since_then, path) {
                Err(_) if project.id(path).is_some() => return Ok(Some("the stack is back".into())),
                Err(why) => return Ok(Some(why)),
                Ok(removal) => removal,
            };
            if !analyser.workspace.settings.pipeline.environments || !self.ci.has_server {
                return Ok(None);
            }
            // The deployments also know of entries that have come and gone since.
            let source = self.record_source()?;
            let owed =
                analyser.select(&project, &Query { base: query.base.clone(), ..query.owed(&source) })?;
            let is_same = |now: &Removal| now.stack.code.state == removal.stack.code.state;
            let now = match offered(&owed, path) {
                Err(why) => return Ok(Some(why)),
                Ok(now) if !is_same(now) => {
                    return Ok(Some("its state has had another address since".into()));
                }
                Ok(now) => now,
            };
            // Other stacks may have used it in between, and only a newer pipeline applies those first.
            let was_back =
                self.ci.commit.as_ref().map(|commit| own.repository()?.is_ancestor(commit, &now.commit));
            Ok((was_back.transpose()? == Some(true)).then(|| "it has been back and was removed again".into()))
        };
        objection().map_err(|error| unsure(&error.message))?.map_or(Ok(()), |why| {
            let message =
                format!("{path} is not destroyed, because at the branch's tip, {}, {why}", tip.short());
            Err(Diagnostic::error(message)
                .help("cancel this pipeline: the newest one has all that is left to do"))
        })
    }
}

/// The removal of a stack, or why there is none that may go ahead.
fn offered<'s>(selection: &'s Selection, path: &RepoPath) -> Result<&'s Removal, String> {
    let removal = selection.removals.iter().find(|removal| removal.stack.path == *path);
    let removal =
        removal.ok_or("it is destroyed already, or its state has moved, or the settings keep it")?;
    let suspect = selection
        .suspect_moves
        .iter()
        .find(|suspect| suspect.from == *path)
        .map(|suspect| &suspect.diagnostic);
    let objection = removal.objections.first().or(removal.objection_to_variables.as_ref()).or(suspect);
    objection.map_or(Ok(removal), |objection| Err(objection.message.clone()))
}
