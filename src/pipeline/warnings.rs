//! What a pipeline will do that its settings may not lead one to expect.

use super::limits::SMALLEST_HOSTED_LIMIT;
use super::{Draft, Generator};
use crate::diagnostic::Diagnostic;
use crate::schedule::Mode;

impl Generator<'_> {
    pub(super) fn warnings(&self) -> Vec<Diagnostic> {
        let (settings, mut warnings) = (self.settings, Vec::new());
        let has_environments = settings.pipeline.environments
            || settings.keyword_blocks().any(|block| block.keys.contains_key("environment"));
        for (entry, rule) in settings.stacks.iter().enumerate() {
            let idle = [
                ("tier", rule.tier.is_some() && !has_environments, "set `pipeline.environments: true`"),
                (
                    "allow_destroy",
                    !rule.allow_destroy.is_empty() && settings.review.is_none(),
                    "add `review: {}`: without it, every stack may destroy anything",
                ),
            ];
            warnings.extend(idle.into_iter().filter(|(_, is_idle, _)| *is_idle).map(|(key, _, help)| {
                let place = settings.place(&[&"stacks", &entry, &key]);
                Diagnostic::warning(format!("`{key}` has no effect")).at(place).help(help)
            }));
        }
        let is_held_back = self.mode == Mode::Drift && self.remediate() != settings.drift.remediate;
        warnings.extend(is_held_back.then(|| {
            Diagnostic::warning("remediation needs a click: without deployments, a change that nobody has approved looks like drift")
                .at(settings.place(&[&"drift", &"remediate"]))
                .help("set `pipeline.environments: true`, or `drift.remediate: manual`")
        }));
        warnings
    }

    /// GitLab.com also limits a project's active jobs, and a run that waits for a click keeps its own.
    pub(super) fn crowding(&self, draft: &Draft) -> Option<Diagnostic> {
        let limit = self.settings.pipeline.limits.jobs;
        let is_crowded = self.mode == Mode::Apply
            && draft.parts == 0
            && limit >= SMALLEST_HOSTED_LIMIT
            && 2 * draft.jobs >= limit;
        is_crowded.then(|| {
            Diagnostic::warning(format!("this run has {} jobs, which is half or more of the limit of {limit}", draft.jobs))
                .help("finish or cancel it before the next push: while it waits, GitLab.com may refuse another pipeline of this size")
        })
    }
}
