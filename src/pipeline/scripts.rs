//! Gives each job its spec, and the script that hands that to `tgpipe job`.

use super::jobs::JobKind;
use super::spec::{Form, JobSpec, ReportSpec, RunOverview, StackWork, Work};
use super::{Generator, note_key};
use crate::diagnostic::Result;
use crate::run::{Consent, Intent};
use crate::schedule::{Scheduled, Step};

/// A longer spec is compressed. Only a report's can be, and it says nothing that the other jobs do not.
const LONGEST_READABLE_SPEC: usize = 64 << 10;

impl Generator<'_> {
    /// The task and the script of a job that runs `tgpipe job`. `None` for any other.
    pub(super) fn script(&self, kind: &JobKind) -> Result<Option<(&'static str, String)>> {
        let reported = |steps: &[Scheduled]| Vec::from_iter(steps.iter().map(|it| it.step.for_reporting()));
        let work = match (kind, &self.merge.note) {
            (JobKind::Stack(scheduled, intent), _) => {
                Work::Stack(self.stack_work(&scheduled.step, *intent).into())
            }
            (JobKind::Link(scheduled), Some(note)) => Work::Link(scheduled.step.bare().into(), note.clone()),
            (JobKind::Report(steps), _) => {
                let (total, shared_parent) = (self.schedule.steps.len(), self.schedule.shared_parent.clone());
                let overview = RunOverview { total, shared_parent, ..self.merge.overview.clone() };
                Work::Report(ReportSpec {
                    note_key: note_key(self.settings, self.ci),
                    overview,
                    steps: reported(steps),
                })
            }
            (JobKind::DriftReport(steps), _) => Work::DriftReport(reported(steps)),
            (JobKind::Write(..), _) => Work::WritePipelines,
            _ => return Ok(None),
        };
        let (project, settings) = (self.settings.directory.clone(), self.settings_digest.clone());
        let spec = JobSpec {
            job: kind.name(),
            work,
            project,
            settings,
            method: self.method,
            run: self.ci.pipeline_id,
        };
        let script = match kind {
            JobKind::Write(_, files, form) => spec.command(files, *form)?,
            _ => match spec.command(&[], Form::Readable)? {
                long if long.len() > LONGEST_READABLE_SPEC => spec.command(&[], Form::Packed)?,
                short => short,
            },
        };
        Ok(Some((spec.work.task(), script)))
    }

    fn stack_work(&self, step: &Step, intent: Intent) -> StackWork {
        let plans_to_apply = matches!(intent, Intent::PlanToApply(_) | Intent::Apply(Consent::Unattended));
        let review =
            self.merge.reviews.get(&step.key()).map(|(pointer, _)| pointer).or(self.merge.no_review.as_ref());
        StackWork {
            intent,
            step: if plans_to_apply || intent == Intent::Preview {
                step.for_planning()
            } else {
                step.for_applying()
            },
            merge: self.merge.target.clone(),
            review: review.filter(|_| plans_to_apply).cloned(),
            note: self.merge.note.clone(),
        }
    }
}
