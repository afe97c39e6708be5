//! What a change affects. [`compute`] is the one way to a selection, and each of its steps is a file here.

mod absent;
mod analysis;
mod ancestry;
mod bases;
mod carry;
mod departures;
mod deployed;
mod diff;
mod entries;
mod filter;
mod findings;
mod first_lacking;
mod hooks;
mod includes;
mod kept;
mod moves;
mod outputs;
mod outstanding;
mod past;
mod past_settings;
mod pending;
mod reason;
mod records;
mod region;
mod removals;
mod renames;
mod request;
mod selection;
mod shared_states;
mod spread;
mod standing;
mod submodules;
mod then;
mod touched;
mod unfetched;
mod values;

pub use analysis::{Analyser, Analysis, Method, Query};
pub use bases::Base;
use bases::BaseChoice;
use diff::Diff;
pub use filter::Filter;
use findings::Findings;
pub use moves::SuspectMove;
use past::Past;
pub use pending::{PendingStack, Relation};
pub use reason::{Cause, Link, Reason, Usage};
pub use records::RecordSource;
use region::Region;
pub use removals::Removal;
pub use request::{BaseRule, RecordUse};
use request::{Comparer, Question, Request};
pub use selection::{PassedOver, Selection};
use spread::Spread;
pub use standing::{StackStanding, Standing, Standings};
pub use values::Spared;

use crate::diagnostic::Result;
use crate::gitlab::Trigger;

fn compute(request: &Request) -> Result<Selection> {
    let absent = absent::stacks(request)?;
    // 1. Choose the base: one commit or none, and then perhaps one for each stack's last deployment.
    let mut findings = match bases::choose(request)? {
        BaseChoice::One(base) => {
            let comparer = request.comparer(&absent)?;
            let (mut findings, past) = compare(&comparer, &base, &Region::Whole)?;
            if matches!(request.ci.trigger, Trigger::MergeRequest(_)) {
                kept::object_to_drafts(&comparer, &base.commit, &mut findings.removals)?;
            }
            // Freeing a whole project takes a tenth of the run, and nothing has to wait for it.
            rayon::spawn(|| drop(past));
            findings
        }
        BaseChoice::None(why) => Findings::without_base(request, why),
    };
    if let RecordUse::Compare(source) = request.records {
        findings = deployed::since_deployments(&request.comparer(&absent)?, source, findings, compare)?;
    }
    findings.add_what_was_asked_for(request);
    // 6. Spread from the seeds to their dependents.
    let mut spread = Spread::of(request, &Region::Whole, findings.take_seeds(request.project));
    if let RecordUse::AddPending(standings) = request.records {
        findings.pending = pending::add_to(&mut spread, request, standings);
    }
    // 7. Filter, and gather every diagnostic.
    Selection::new(request, findings, spread, &absent)
}

/// Compares a region of the project with one base.
fn compare(comparer: &Comparer, base: &Base, region: &Region) -> Result<(Findings, Past)> {
    // 2. Find the stacks that read a changed file.
    let diff = Diff::since(comparer, base, region)?;
    let touched = touched::stacks(comparer, &diff, region);
    // 3. Evaluate them as they were, and the stacks that may be gone.
    let past = Past::evaluate(comparer, &diff, &touched, region)?;
    // 4. Compare each one's values and code with those at the base.
    let mut findings = values::compare(comparer, &diff, &touched, &past);
    findings.diagnostics.extend(past.unread_submodules.iter().cloned());
    past_settings::select_all_if_unreadable(comparer, &diff, region, &mut findings);
    // 5. Find what was removed, what moved, and who lost an upstream stack.
    if let Some(then) = then::Then::of(comparer, &past, &touched, region) {
        then.add_to(&mut findings, &diff)?;
    }
    findings.unfetched = unfetched::in_past(comparer, &past, &findings);
    Ok((findings, past))
}
