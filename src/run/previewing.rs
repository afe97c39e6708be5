//! Previews a step on the planned outputs of the steps before it.

use std::collections::BTreeMap;

use super::planning::{Examined, Refusal, refusal_of_mocks};
use super::upstream::Upstream;
use super::{Deferral, Doubt, Obstacle, Outcome, Planned, Run};
use crate::diagnostic::Result;
use crate::digest::Digest;
use crate::engine::{PlannedUpstream, PreviewEnd, Previewed, Terragrunt};
use crate::plan::OutputChanges;

impl Run<'_> {
    /// Gives `Planned` or `Deferred`. With `for_review`, the outcome has what a later plan is compared with.
    pub fn preview(&self, for_review: bool) -> Result<Outcome> {
        let upstream = Upstream::gather(self.store, self.step);
        self.recording(|| {
            let terragrunt = self.enter()?;
            let files = for_review.then(|| self.files_digest(&terragrunt));
            let obstacle = match upstream.deferred() {
                Some(stack) => Obstacle::Deferred(stack.clone()),
                None => match terragrunt.preview(self.step.destroys(), &upstream.offers)? {
                    PreviewEnd::Planned(previewed) => {
                        let outcome = Outcome::Planned(
                            self.previewed(&terragrunt, *previewed, &upstream, files)?.into(),
                        );
                        return Ok((outcome.clone(), outcome));
                    }
                    PreviewEnd::Deferred(place, stacks) => Obstacle::Unknown(place, stacks),
                    PreviewEnd::Failed(failure) => {
                        let report = failure.report.as_ref();
                        report
                            .and_then(|it| upstream.explain(it, self.site.root, self.step.path()))
                            .ok_or(failure.error)?
                    }
                },
            };
            upstream.require_outputs(&terragrunt.execution)?;
            let is_validated = terragrunt.validate(&upstream.offers)?;
            let outcome =
                Outcome::Deferred(Deferral { obstacle, is_validated, offers: upstream.passed_on() });
            Ok((outcome.clone(), outcome))
        })
    }

    fn previewed(
        &self,
        terragrunt: &Terragrunt,
        previewed: Previewed,
        upstream: &Upstream,
        files: Option<Digest>,
    ) -> Result<Planned, Refusal> {
        let Previewed { plan, unknown_from, unknown_variables, read_from, decided_by } = previewed;
        let examined = self.examine(plan)?;
        let Examined { made, secrets, summary, .. } = &examined;
        let mock = made.mock.as_ref().filter(|_| !self.step.destroys());
        // The plan of that stack shows that the mock would still be used after the merge, when it is refused.
        let lasting_mock =
            mock.filter(|mock| mock.stack.as_ref().is_some_and(|stack| upstream.is_planned(stack)));
        if !self.step.is_only_pending() {
            let objection = lasting_mock.map(refusal_of_mocks);
            objection
                .map_or_else(|| self.judge(terragrunt, &examined), Err)
                .map_err(|error| examined.refused(error))?;
        }
        let mut doubts = Vec::from_iter(mock.map(|mock| Doubt::Mocks(mock.stack.clone())));
        doubts.extend(
            decided_by.map(Doubt::Decided).into_iter().chain(upstream.doubts(&made.reads, &read_from)),
        );
        doubts.extend(made.engine.asked_by_commands.iter().filter_map(|stack| {
            let OutputChanges { changed, removed } = &upstream.offers.get(stack)?.outputs;
            Some(Doubt::OldOutput(stack.clone(), changed.keys().chain(removed).next()?.clone()))
        }));
        let own = PlannedUpstream {
            outputs: OutputChanges::of(&made.json, &made.output_types(), secrets)?,
            state: Some(made.engine.state.clone()),
            is_new: made.engine.lineage.is_none(),
        };
        let offers =
            BTreeMap::from_iter(upstream.passed_on().into_iter().chain([(self.step.path().clone(), own)]));
        let reviewed = files
            .map(|files| self.reviewed_plan(terragrunt, &examined, files, unknown_from, unknown_variables));
        Ok(Planned {
            doubts,
            offers,
            reviewed: reviewed.transpose()?.flatten(),
            ..self.planned(summary.clone())
        })
    }
}
