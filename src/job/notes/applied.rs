//! Keeps the note that says what became of a merged merge request.
//!
//! Each job changes its own line. GitLab cannot make a write depend on what was read, so two jobs may write over
//! each other. Each one therefore reads the note again a moment later, and repeats its change if that was lost.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use super::{MAX_BYTES, packed, signature, unpacked, warning};
use crate::diagnostic::Result;
use crate::engine::Log;
use crate::environment::Environment;
use crate::gitlab::http::HttpError;
use crate::gitlab::{Api, Ci, Notes};
use crate::job::{Ending, Job};
use crate::output::applied::{NoteLine, Progress, render};
use crate::output::{plan, review};
use crate::pipeline::APPROVE_JOB;
use crate::pipeline::spec::{NoteAddress, StackWork, job_name};
use crate::run::{Consent, Intent, Planned};
use crate::schedule::Step;
use crate::settings::Approval;

const MAX_ROUNDS: usize = 12;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// How many lines are kept of each plan, from the most to the fewest.
const DETAILS: [usize; 3] = [12, 2, 0];

pub struct AppliedNote<'a> {
    pub address: &'a NoteAddress,
    pub ci: &'a Ci,
    pub environment: &'a Environment,
    pub log: &'a dyn Log,
}

impl AppliedNote<'_> {
    /// Changes the lines of these steps. `change` may be called again on its own result. A failure is a warning.
    pub fn update(&self, steps: &[&Step], change: &dyn Fn(&mut NoteLine)) {
        let Some(api) = Api::with_access_token(self.ci, self.environment, None) else { return };
        if let Err(error) =
            api.and_then(|api| self.write(&Notes::new(api, self.address.number), steps, change))
        {
            self.log.diagnose(&[warning(
                &error,
                &format!("the note on !{} may be out of date", self.address.number),
            )]);
        }
    }

    fn write(&self, notes: &Notes, steps: &[&Step], change: &dyn Fn(&mut NoteLine)) -> Result<(), HttpError> {
        let opening = format!("<!-- tgpipe applied {} ", self.address.key);
        for _ in 0..MAX_ROUNDS {
            let start = Instant::now();
            // Two jobs that both found no note have made one each. The oldest stays.
            let copies = notes.own(|body| signature(body, &opening).is_some())?;
            let found = Vec::from_iter(copies.iter().map(|it| {
                signature(&it.body, &opening).and_then(unpacked::<Vec<NoteLine>>).unwrap_or_default()
            }));
            let lines = self.changed(found.concat(), steps, change);
            if found.len() <= 1 && found.first().map_or(lines.is_empty(), |found| *found == lines) {
                return Ok(());
            }
            let body = self.body(lines, &opening);
            copies.first().map_or_else(|| notes.create(&body), |oldest| notes.update(oldest.id, &body))?;
            copies.iter().skip(1).for_each(|copy| _ = notes.delete(copy.id));
            if !self.address.is_shared {
                return Ok(());
            }
            // Another job that read before this write has written by then. The jitter keeps two from meeting again.
            let jitter = Duration::from_millis(u64::from(start.elapsed().subsec_nanos() % 251));
            thread::sleep(SHORTEST_PAUSE.max(2 * start.elapsed()) + jitter);
        }
        Err("other jobs kept writing over this one's line".into())
    }

    fn changed(
        &self,
        found: Vec<NoteLine>,
        steps: &[&Step],
        change: &dyn Fn(&mut NoteLine),
    ) -> Vec<NoteLine> {
        let (mut lines, mut places) = (Vec::<NoteLine>::new(), BTreeMap::new());
        let missing = steps.iter().filter(|_| self.address.adds_lines).map(|step| NoteLine::new(step));
        for line in found.into_iter().chain(missing) {
            let place = *places.entry(line.key.clone()).or_insert(lines.len());
            match lines.get_mut(place) {
                Some(known) if line.revision > known.revision => *known = line,
                Some(_) => {}
                None => lines.push(line),
            }
        }
        for place in steps.iter().filter_map(|step| places.get(&NoteLine::new(step).key)) {
            let (before, line) = (lines[*place].clone(), &mut lines[*place]);
            change(line);
            line.plan.truncate(DETAILS[0] + 1);
            line.revision += u32::from(*line != before);
        }
        lines
    }

    fn body(&self, lines: Vec<NoteLine>, opening: &str) -> String {
        let ending = format!("\n{opening}{} -->", packed(&lines));
        let mut bodies = DETAILS
            .map(|detail| render(&lines, detail, self.ci.commit.as_ref()) + &ending)
            .into_iter()
            .peekable();
        while bodies.len() > 1 && bodies.next_if(|body| body.len() > MAX_BYTES).is_some() {}
        bodies.next().unwrap_or_default()
    }
}

impl Job<'_> {
    pub(in crate::job) fn note_planned(
        &self,
        work: &StackWork,
        planned: &Planned,
        consent: Consent,
        approval: Approval,
    ) {
        let needs_click = consent == Consent::Clicked || !planned.is_covered_by(consent);
        let to_click = match approval {
            Approval::Once if !work.step.destroys() => APPROVE_JOB.to_owned(),
            _ => job_name(Intent::Apply(consent), &work.step),
        };
        // An apply in a nested pipeline does not exist yet. A job beside it adds the link.
        let is_here = consent == Consent::Clicked && work.note.is_some();
        let url = is_here.then(|| self.url_of(&to_click)).flatten().or(self.ci.job_url.clone());
        self.update_line(work.note.as_ref(), &work.step, &|line| {
            // A plan that is retried after its apply is empty.
            if line.progress != Progress::Applied || !planned.is_empty() {
                line.progress = if needs_click { Progress::WaitingForClick } else { Progress::Waiting };
                (line.url, line.plan) = (url.clone(), phrases(planned));
            }
        });
    }

    pub(in crate::job) fn note_applied(&self, work: &StackWork, planned: &Planned) {
        self.update_line(work.note.as_ref(), &work.step, &|line| {
            if line.progress != Progress::Applied || !planned.is_empty() {
                line.progress = if planned.is_empty() { Progress::NoChanges } else { Progress::Applied };
                (line.url, line.plan) = (self.ci.job_url.clone(), phrases(planned));
            }
        });
    }

    pub(in crate::job) fn note_failure(&self, work: &StackWork) {
        self.update_line(work.note.as_ref(), &work.step, &|line| {
            (line.progress, line.url) = (Progress::Failed, self.ci.job_url.clone())
        });
    }

    pub(in crate::job) fn link_note(&self, step: &Step, note: &NoteAddress) -> Result<Ending> {
        let apply = job_name(Intent::Apply(Consent::Clicked), step);
        let url = self.url_of(&apply).or(self.ci.pipeline_url.clone());
        self.update_line(Some(note), step, &|line| {
            if matches!(line.progress, Progress::Waiting | Progress::WaitingForClick) {
                (line.progress, line.url) = (Progress::WaitingForClick, url.clone());
            }
        });
        self.log.print(&format!("This job links the note on !{} to `{apply}`.\n", note.number));
        Ok(Ending::Passed)
    }

    fn update_line(&self, address: Option<&NoteAddress>, step: &Step, change: &dyn Fn(&mut NoteLine)) {
        let Self { ci, environment, log, .. } = *self;
        address
            .into_iter()
            .for_each(|address| AppliedNote { address, ci, environment, log }.update(&[step], change));
    }

    /// The address of a job of this pipeline. Older servers do not let a job token list jobs.
    fn url_of(&self, name: &str) -> Option<String> {
        let api = Api::with_access_token(self.ci, self.environment, None)?.ok()?;
        api.job_named(self.ci.pipeline_id?, name).ok()??.web_url
    }
}

fn phrases(planned: &Planned) -> Vec<String> {
    let comparison = planned.saved.iter().flat_map(|saved| review::lines(&saved.comparison));
    let brief = (!planned.is_empty()).then(|| plan::in_brief(&planned.summary, &planned.hooks));
    brief.into_iter().chain(comparison).collect()
}
