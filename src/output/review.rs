//! How a plan compares with the one that its merge request showed.

use super::phrase::quoted;
use crate::plan::{PlanPart, Surprise};
use crate::run::{Comparison, NotCompared};

/// [Phrases](super::phrase), one for each difference.
pub fn lines(comparison: &Comparison) -> Vec<String> {
    match comparison {
        Comparison::Same { number } => vec![format!("Same as reviewed in !{number}")],
        Comparison::NotCompared { number, why } => {
            let review = number.map_or("a review".to_owned(), |number| format!("!{number}"));
            vec![format!("Not compared with {review}: {}", because(why))]
        }
        Comparison::Differs { number, surprises, unreviewed } => {
            let settled_by = |stack| {
                format!(
                    "Not in !{number}: the outputs of {}, which this run did not apply as reviewed or after a click",
                    quoted(stack)
                )
            };
            surprises
                .iter()
                .map(|surprise| line(*number, surprise))
                .chain(unreviewed.iter().map(settled_by))
                .collect()
        }
    }
}

fn line(number: u64, surprise: &Surprise) -> String {
    match surprise {
        Surprise::NewChange(action, address) => {
            format!("Not in !{number}: {} {}", action.verb(), quoted(address))
        }
        Surprise::OtherValues(action, address) => {
            format!("Not in !{number}: {} {} with these values", action.verb(), quoted(address))
        }
        Surprise::DroppedChange(action, address) => {
            format!("In !{number}, but no longer planned: {} {}", action.verb(), quoted(address))
        }
        Surprise::Part(part) => {
            let what = match part {
                PlanPart::Files => "the files that the stack reads",
                PlanPart::Code => "the root module's code, generated files included",
                PlanPart::Hooks => "the hooks",
                PlanPart::Sources => "the remote modules",
                PlanPart::Providers => "the versions of the providers",
                PlanPart::JobSettings => "the settings of the stack's jobs",
                PlanPart::Variables => "the variables that a provider or a provisioner may use",
                PlanPart::Engine => "the engine's version, or the actions that it invokes",
            };
            format!("Not in !{number}: a change to {what}")
        }
    }
}

fn because(why: &NotCompared) -> String {
    match why {
        NotCompared::NoMergeRequest => "this commit is not the merge of a merge request",
        NotCompared::Fork => "it came from another project",
        NotCompared::Unreadable(cause) => return format!("the preview cannot be read: {cause}"),
        NotCompared::NoPreview => "its last pipeline has no report for its last commit",
        NotCompared::NotPlanned => "it did not plan this stack",
        NotCompared::NotFinal => "its preview of this stack was not final",
        NotCompared::Pending => "this stack was already pending with an earlier change",
        NotCompared::FirstApply => "this is the stack's first apply",
        NotCompared::OtherState => "it previewed another state",
        NotCompared::SecondPass => "a second pass has no preview",
    }
    .to_owned()
}
