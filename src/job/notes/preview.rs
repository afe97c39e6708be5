//! Keeps the preview's note up to date.
//!
//! Its last line says which run wrote it. In a split run that line also carries the results so far, so that each
//! part can write the note of all the parts up to its own.

use rustc_hash::FxHashSet;

use super::{MAX_BYTES, packed, signature, unpacked};
use crate::gitlab::http::HttpError;
use crate::gitlab::{Api, Ci, Notes, TOKEN_VARIABLE};
use crate::job::Job;
use crate::output::run::markdown::{self, Detail};
use crate::output::run::{Entry, RunReport};
use crate::pipeline::spec::ReportSpec;
use crate::run::Outcome;

const DETAILS: [Detail; 4] = [
    Detail { addresses: 100, rows: usize::MAX },
    Detail { addresses: 10, rows: usize::MAX },
    Detail { addresses: 0, rows: 200 },
    Detail { addresses: 0, rows: 20 },
];

impl Job<'_> {
    /// Says what it did.
    pub(in crate::job) fn post_preview(
        &self,
        spec: &ReportSpec,
        entries: &[Entry],
        strays: usize,
    ) -> Result<String, HttpError> {
        let Some((project, number)) = &self.ci.merge_request else {
            return Ok("There is no merge request to post it to.".into());
        };
        let Some(api) = Api::with_access_token(self.ci, self.environment, Some(project)) else {
            return Ok(format!("Set {TOKEN_VARIABLE} to have it posted to the merge request."));
        };
        let notes = Notes::new(api?, *number);
        let (run, opening) = (
            self.spec.run.or(self.ci.pipeline_id).unwrap_or(0),
            format!("<!-- tgpipe report {} ", spec.note_key),
        );
        let publish = || {
            let own = notes.own(|body| run_and_results(body, &opening).is_some())?.into_iter().next();
            let signed = own.as_ref().and_then(|note| run_and_results(&note.body, &opening));
            if signed.is_some_and(|(written_by, _)| written_by > run) {
                return Ok("A newer pipeline has written the note, so it is left alone.");
            }
            let carried = signed
                .filter(|(written_by, _)| *written_by == run)
                .and_then(|(_, results)| unpacked(results));
            let body = body(
                with_other_parts(entries, carried.unwrap_or_default()),
                spec,
                strays,
                &format!("{opening}{run}"),
                self.ci,
            );
            let has_news = spec.overview.total > 0
                || !spec.overview.passed_over.is_empty()
                || !spec.overview.pending.is_empty();
            match own {
                Some(note) => {
                    notes.update(note.id, &body).map(|()| "The merge request's note is up to date.")
                }
                None if has_news => notes.create(&body).map(|()| "It is posted to the merge request."),
                None => Ok("There is nothing to post."),
            }
        };
        // A note may be there although its request failed, so the second try looks again before it posts.
        publish().or_else(|_: HttpError| publish()).map(str::to_owned)
    }
}

fn run_and_results<'b>(body: &'b str, opening: &str) -> Option<(u64, &'b str)> {
    let inside = signature(body, opening)?;
    let (run, results) = inside.split_once(' ').unwrap_or((inside, ""));
    Some((run.parse().ok()?, results))
}

fn with_other_parts(own: &[Entry], mut carried: Vec<Entry>) -> Vec<Entry> {
    let is_own = FxHashSet::from_iter(own.iter().map(|entry| (entry.step.path(), entry.step.pass)));
    carried.retain(|entry| !is_own.contains(&(entry.step.path(), entry.step.pass)));
    carried.extend_from_slice(own);
    carried
}

/// With as much detail as fits.
fn body(mut entries: Vec<Entry>, spec: &ReportSpec, strays: usize, signed: &str, ci: &Ci) -> String {
    let (is_split, mut text) = (spec.steps.len() < spec.overview.total, String::new());
    for detail in DETAILS {
        text = markdown::render(&RunReport::new(&entries, &spec.overview, strays), detail, ci);
        entries.iter_mut().for_each(|entry| shorten(entry, detail.addresses.max(1)));
        let carried = if is_split { packed(&entries) } else { String::new() };
        if text.len() + carried.len() <= MAX_BYTES {
            return format!("{text}\n{} -->", [signed, &carried].join(" ").trim_end());
        }
    }
    format!("{text}\n{signed} -->")
}

/// More people can read a note than an artifact, so it carries no planned output.
fn shorten(entry: &mut Entry, addresses: usize) {
    let plan = match entry.stored.as_mut().map(|stored| &mut stored.outcome) {
        Ok(Outcome::Planned(planned)) => {
            (planned.offers, planned.reviewed) = Default::default();
            &mut planned.summary
        }
        Ok(Outcome::Failed { plan: Some(plan), .. }) => plan,
        Ok(Outcome::Deferred(deferral)) => return deferral.offers.clear(),
        _ => return,
    };
    plan.unlisted = plan.unlisted.saturating_add(plan.listed.len().saturating_sub(addresses));
    plan.listed.truncate(addresses);
}
