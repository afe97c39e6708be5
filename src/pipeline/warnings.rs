//! What a pipeline will do that its settings may not lead one to expect.

use super::steps::Step;
use super::{Generator, Mode};
use crate::diagnostic::Diagnostic;
use crate::settings::Runner;

impl Generator<'_> {
    pub(super) fn warnings(&self, steps: &[Step]) -> Vec<Diagnostic> {
        let (settings, mut warnings) = (self.settings, Vec::new());
        for block in settings.keyword_blocks().filter(|block| block.keys.contains_key("script")) {
            warnings.push(
                Diagnostic::warning(
                    "`script` replaces all that these jobs do, so they pass without planning or applying",
                )
                .at(settings.place_in(&block, &["script"]))
                .help(
                    "use `before_script` or `after_script`, or your own templates under `pipeline.include`",
                ),
            );
        }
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
        if self.mode == Mode::Apply && settings.pipeline.runner == Runner::Shell {
            warnings.extend(steps.iter().filter_map(|step| self.lost_archive(step)));
        }
        crate::diagnostic::fold(warnings)
    }

    fn lost_archive(&self, step: &Step) -> Option<Diagnostic> {
        let built_at = self.project.stacks[step.id?].code.files().find_map(|code| {
            let mut blocks = code.file.body.blocks.iter();
            let archive = blocks.find(|block| {
                matches!(&*block.kind, "data" | "resource") && block.label(0) == "archive_file"
            });
            Some(code.file.span(archive?.position))
        })?;
        Some(
            Diagnostic::warning("the plan builds this archive, and a shell job's apply fails without it or deploys an old one")
                .at(built_at)
                .about(&step.stack)
                .help("set `pipeline.runner: tgpipe`, which carries it to the apply"),
        )
    }
}
