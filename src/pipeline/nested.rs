//! `approval: changes`: each apply in a nested pipeline, whose rules can see the verdict of its plan.
//!
//! Rules are settled when a pipeline is created, so only one that starts after the plan can act on it.

use super::applying::Layout;
use super::briefing::{NestedFiles, Task};
use super::jobs::{Job, JobKind, JobStart, StackWork, Stage};
use super::limits::MAX_NESTED_BYTES;
use super::steps::Step;
use super::{Assembly, Draft, Generator, yaml};
use crate::diagnostic::Result;
use crate::settings::Approval;

/// GitLab.com starts 350 pipelines a minute for one commit, and fails the rest.
const MAX_NESTED_APPLIES: usize = 340;

pub fn file_name(step: &Step) -> String {
    format!("apply-{}.yml", step.number + 1)
}

impl Generator<'_> {
    /// The pipeline, or why the run cannot have this layout.
    pub(super) fn with_nested_applies(&self, assembly: &Assembly) -> Result<Result<Draft, &'static str>> {
        const TOO_LARGE: &str = "this run is too large to give each apply a nested pipeline";
        let nested: Vec<_> =
            assembly.steps.iter().filter(|step| self.approval(step) == Approval::Changes).collect();
        if self.ci.is_child {
            return Ok(Err("tgpipe runs in a child pipeline, and GitLab nests no third level"));
        }
        if nested.len() > MAX_NESTED_APPLIES || assembly.steps.len() > self.room_for_jobs() {
            return Ok(Err(TOO_LARGE));
        }
        let mut files = NestedFiles::new();
        for step in &nested {
            let apply = Job::for_stack(step, StackWork::ApplyIfApproved, Vec::new());
            let document =
                self.document(vec![Job { start: JobStart::ManualUnlessEmpty, ..apply }], assembly)?;
            files.insert(file_name(step), yaml::render(&document.keys.into())?);
        }
        let script = vec![Task::WritePipelines.command_reading(&super::packed_json(&files)?)];
        let writer = Job::new(JobKind::WriteApplies(script), Stage::Prepare, Vec::new());
        let outer =
            self.document(self.jobs(assembly.steps, Layout::WithNestedApplies, vec![writer]), assembly)?;
        // GitLab counts the nested jobs among the project's active ones.
        let fits = self.fits(&outer, self.room_for_jobs().saturating_sub(nested.len()))
            && files.values().map(String::len).sum::<usize>() <= MAX_NESTED_BYTES;
        let draft = Draft { jobs: outer.jobs + nested.len(), keys: outer.keys, parts: 0 };
        Ok(if fits { Ok(draft) } else { Err(TOO_LARGE) })
    }
}
