//! Finds the merge request that a pipeline on the default branch comes from, and its previews. That is done once,
//! and each plan job is told where to look.

use std::collections::{BTreeMap, BTreeSet};

use crate::change::Analyser;
use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use crate::engine::Log;
use crate::gitlab::http::{HttpError, Patience};
use crate::gitlab::{Api, MergeRequest, Trigger};
use crate::path::RepoPath;
use crate::pipeline::files::REVIEW_INDEX_FILE;
use crate::pipeline::spec::{NoteAddress, ReviewIndex, ReviewPointer};
use crate::pipeline::{MergeContext, REPORT_JOB, note_key};
use crate::run::NotCompared;
use crate::schedule::{Pass, Schedule};

/// For each step's key: the job that keeps its preview, and the stacks whose unknown outputs went into that.
type Previews = BTreeMap<Digest, Result<(u64, BTreeSet<RepoPath>), NotCompared>>;

/// Nothing here can fail the job. What cannot be read is a reason why a plan is not compared.
pub fn look_up(analyser: &Analyser, schedule: &Schedule, context: &mut MergeContext, log: &dyn Log) {
    let Analyser { ci, environment, workspace, .. } = analyser;
    let Some(commit) = ci.commit.as_ref().filter(|_| ci.is_job && ci.has_server && ci.branch.is_some())
    else {
        return;
    };
    let find = |api: Api| Ok(api.merged_as(commit, ci)?.map(|request| (api, request)));
    // An older GitLab does not tell a job's token about merge requests.
    let found = Api::of_job(ci, environment, Patience::Brief)
        .and_then(find)
        .or_else(|error| Api::with_access_token(ci, environment, None).unwrap_or(Err(error)).and_then(find));
    let (api, request) = match found {
        Ok(Some(found)) => found,
        Ok(None) => return,
        Err(error) => {
            if Api::access_token(environment).is_some() {
                log.diagnose(&[Diagnostic::warning(format!("the merge request gets no note: {error}"))]);
            }
            return context.no_review = Some(ReviewPointer { number: None, job: Err(unreadable(error)) });
        }
    };
    let (number, previews) = (Some(request.iid), previews(&api, &request));
    let otherwise = previews.as_ref().err().cloned().unwrap_or(NotCompared::NotPlanned);
    context.no_review = Some(ReviewPointer { number, job: Err(otherwise) });
    let mut previews = previews.unwrap_or_default();
    for step in schedule.steps.iter().map(|scheduled| &scheduled.step) {
        let preview = if step.pass == Pass::Second {
            Some(Err(NotCompared::SecondPass))
        } else {
            previews.remove(&step.key())
        };
        let Some(preview) = preview else { continue };
        let unknown_from = preview.as_ref().map(|(_, stacks)| stacks.clone()).unwrap_or_default();
        context
            .reviews
            .insert(step.key(), (ReviewPointer { number, job: preview.map(|(job, _)| job) }, unknown_from));
    }
    context.note = Api::access_token(environment).map(|_| NoteAddress {
        number: request.iid,
        key: note_key(&workspace.settings, ci),
        adds_lines: matches!(ci.trigger, Trigger::Push),
        is_shared: schedule.steps.len() > 1,
    });
}

fn previews(api: &Api, request: &MergeRequest) -> Result<Previews, NotCompared> {
    if request.is_from_a_fork() {
        return Err(NotCompared::Fork);
    }
    let (mut previews, mut fault) = (None::<Previews>, NotCompared::NoPreview);
    for job in api.generated_jobs(request, REPORT_JOB).map_err(unreadable)? {
        // The child pipeline of another tool may have a job of that name too.
        match api.artifact::<ReviewIndex>(job, REVIEW_INDEX_FILE) {
            Ok(ReviewIndex { commit: Some(commit), steps }) if Some(commit.to_string()) == request.sha => {
                let steps =
                    steps.into_iter().map(|(key, preview)| (key, preview.map(|stacks| (job, stacks))));
                previews.get_or_insert_default().extend(steps);
            }
            Ok(_) => {}
            Err(error) if error.status == Some(404) => {
                fault = NotCompared::Unreadable("its artifacts have expired or are missing".into())
            }
            Err(error) => fault = unreadable(error),
        }
    }
    previews.ok_or(fault)
}

fn unreadable(error: HttpError) -> NotCompared {
    NotCompared::Unreadable(error.to_string())
}
