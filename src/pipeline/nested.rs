//! Puts each apply that may need no click into a nested pipeline, whose rules can see the verdict of its plan.
//!
//! Rules are settled when a pipeline is created, so only one that starts after the plan can act on it.

use super::jobs::{Job, JobKind, JobStart, Stage};
use super::layout::Layout;
use super::limits::MAX_NESTED_BYTES;
use super::spec::{Form, NestedFiles};
use super::{Draft, Generator, yaml};
use crate::diagnostic::Result;
use crate::run::{Consent, Intent};
use crate::schedule::Scheduled;

/// GitLab.com starts 350 pipelines a minute for one commit, and fails the rest.
const MAX_NESTED_APPLIES: usize = 340;

pub(super) enum Nesting {
    NotNeeded,
    Done(Draft),
    Impossible { approval: &'static str, why: &'static str },
}

pub fn file_name(step: &Scheduled) -> String {
    format!("apply-{}.yml", step.number + 1)
}

impl Generator<'_> {
    pub(super) fn with_nested_applies(&self) -> Result<Nesting> {
        let steps = &self.schedule.steps;
        let nested =
            Vec::from_iter(steps.iter().filter_map(|step| Some((step, self.consent_without_click(step)?))));
        let Some((_, first)) = nested.first() else { return Ok(Nesting::NotNeeded) };
        let approval = if *first == Consent::IfEmpty { "changes" } else { "reviewed" };
        if self.ci.is_child {
            let why = "tgpipe runs in a child pipeline, and GitLab nests no third level";
            return Ok(Nesting::Impossible { approval, why });
        }
        let may_fit = nested.len() <= MAX_NESTED_APPLIES && steps.len() <= self.room_for_jobs();
        // The jobs that link the note are left out before the layout is given up.
        let choices = [true, false]
            .into_iter()
            .filter(|has_links| may_fit && (!has_links || self.merge.note.is_some()));
        for has_links in choices {
            let files = nested.iter().map(|(step, consent)| self.nested_file(step, *consent, has_links));
            let files: NestedFiles = files.collect::<Result<_>>()?;
            // GitLab counts the nested jobs among the project's active ones.
            let inner_jobs = nested.len() * (1 + usize::from(has_links));
            let has_room = files.iter().map(|(_, text)| text.len()).sum::<usize>() <= MAX_NESTED_BYTES;
            for form in [Form::Readable, Form::Packed].into_iter().filter(|_| has_room) {
                let outer = self.document(self.jobs(steps, Layout::WithNestedApplies(&files, form)))?;
                if self.fits(&outer, self.room_for_jobs().saturating_sub(inner_jobs)) {
                    return Ok(Nesting::Done(Draft {
                        jobs: outer.jobs + inner_jobs,
                        keys: outer.keys,
                        parts: 0,
                    }));
                }
            }
        }
        Ok(Nesting::Impossible {
            approval,
            why: "this run is too large to give each apply a nested pipeline",
        })
    }

    fn nested_file(&self, step: &Scheduled, consent: Consent, has_link: bool) -> Result<(String, String)> {
        let apply = Job {
            start: JobStart::ManualUnless(consent),
            ..Job::for_stack(step, Intent::Apply(consent), Vec::new())
        };
        let link = Job {
            start: JobStart::NeverIf(consent),
            ..Job::new(JobKind::Link(step), Stage::of(step), Vec::new())
        };
        let document = self.document([apply].into_iter().chain(has_link.then_some(link)).collect())?;
        Ok((file_name(step), yaml::render(&document.keys.into())?))
    }
}
