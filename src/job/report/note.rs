//! Keeps one note on the merge request up to date.
//!
//! Its last line is a comment that says whose it is and which run wrote it. In a split run that line also
//! carries the results so far, so that each part can write the note of all the parts up to its own.

use super::markdown::{self, Detail};
use super::verdict::{Entry, Evidence, RunReport};
use crate::gitlab::{Ci, Note, Notes};
use crate::job::runner::JobContext;
use crate::pipeline::briefing::{ReportBriefing, pack_json, unpack_json};

pub const TOKEN_VARIABLE: &str = "TGPIPE_GITLAB_TOKEN";
/// GitLab takes 1,000,000 characters.
const MAX_BYTES: usize = 950_000;
const DETAILS: [Detail; 4] = [
    Detail { addresses: 100, rows: usize::MAX },
    Detail { addresses: 10, rows: usize::MAX },
    Detail { addresses: 0, rows: 200 },
    Detail { addresses: 0, rows: 20 },
];

struct Signature<'a> {
    run: u64,
    carried: &'a str,
}

/// Says what it did, or why it could not.
pub fn keep_up_to_date(
    briefing: &ReportBriefing,
    entries: &[Entry],
    strays: usize,
    context: &JobContext,
) -> Result<String, String> {
    let JobContext { environment, ci, .. } = *context;
    if ci.merge_request.is_none() {
        return Ok("There is no merge request to post it to.".into());
    }
    let Some(token) = environment.get(TOKEN_VARIABLE).map(str::trim).filter(|token| !token.is_empty()) else {
        return Ok(format!("Set {TOKEN_VARIABLE} to have it posted to the merge request."));
    };
    let notes = Notes::new(ci, environment, token)?;
    let run = briefing.run.or(ci.pipeline_id).unwrap_or(0);
    let opening = format!("<!-- tgpipe report {} ", briefing.note_key);
    let publish = || {
        let own = notes.find_own(|body| signature(body, &opening).is_some())?;
        let signed = own.as_ref().and_then(|note| signature(&note.body, &opening));
        if signed.as_ref().is_some_and(|signed| signed.run > run) {
            return Ok("A newer pipeline has written the note, so it is left alone.");
        }
        let carried =
            signed.filter(|signed| signed.run == run).and_then(|signed| unpack_json(signed.carried));
        let body = body(
            with_other_parts(entries, carried.unwrap_or_default()),
            briefing,
            strays,
            &format!("{opening}{run}"),
            ci,
        );
        match own {
            Some(Note { id, .. }) => {
                notes.update(id, &body).map(|()| "The merge request's note is up to date.")
            }
            None if briefing.total == 0 => Ok("There is nothing to post."),
            None => notes.create(&body).map(|()| "It is posted to the merge request."),
        }
    };
    // A note may be there although its request failed, so the second try looks again before it posts.
    publish().or_else(|_| publish()).map(str::to_owned)
}

fn signature<'b>(body: &'b str, opening: &str) -> Option<Signature<'b>> {
    let inside = body.trim_end().lines().last()?.strip_prefix(opening)?.strip_suffix(" -->")?;
    let (run, carried) = inside.split_once(' ').unwrap_or((inside, ""));
    Some(Signature { run: run.parse().ok()?, carried })
}

fn with_other_parts(own: &[Entry], mut carried: Vec<Entry>) -> Vec<Entry> {
    let is_own =
        rustc_hash::FxHashSet::from_iter(own.iter().map(|entry| (&entry.stack.path, entry.stack.is_removal)));
    carried.retain(|entry| !is_own.contains(&(&entry.stack.path, entry.stack.is_removal)));
    carried.extend_from_slice(own);
    carried
}

/// With as much detail as fits.
fn body(mut entries: Vec<Entry>, briefing: &ReportBriefing, strays: usize, signed: &str, ci: &Ci) -> String {
    let is_split = briefing.stacks.len() < briefing.total;
    let mut text = String::new();
    for detail in DETAILS {
        text = markdown::render(&RunReport::new(&entries, briefing.total, strays), detail, ci);
        entries.iter_mut().for_each(|entry| shorten(entry, detail.addresses.max(1)));
        let carried =
            if is_split { pack_json(&entries).unwrap_or_default().replace('\n', "") } else { String::new() };
        if text.len() + carried.len() <= MAX_BYTES {
            return format!("{text}\n{} -->", [signed, &carried].join(" ").trim_end());
        }
    }
    format!("{text}\n{signed} -->")
}

fn shorten(entry: &mut Entry, addresses: usize) {
    if let Evidence::Result(result) = &mut entry.evidence
        && let Some(plan) = &mut result.changes
    {
        plan.unlisted = plan.unlisted.saturating_add(plan.listed.len().saturating_sub(addresses));
        plan.listed.truncate(addresses);
    }
}
