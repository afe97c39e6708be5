//! Reads from a failed plan's output what it could not find.
//!
//! Nothing else tells that. It only ever explains a failure: whether the run brings it is taken from results.

use std::collections::BTreeSet;
use std::path::Path;

use crate::digest::Digest;
use crate::engine::ErrorReport;
use crate::path::RepoPath;
use crate::schedule::OutputUse;

/// Something that a plan failed to find.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    Output(String),
    /// The outputs of a dependency that has none yet.
    OutputsOf(RepoPath),
    /// A state, by the name of its `terraform_remote_state` block.
    State(String),
    /// An SSM parameter, by the digest of its name.
    Parameter(Digest),
}

/// `None` if the output shows any other kind of error too.
pub fn lacks_in(report: &ErrorReport, checkout: &Path, stack: &RepoPath) -> Option<BTreeSet<Lack>> {
    let in_repository = |directory: String| match Path::new(&directory).strip_prefix(checkout) {
        Ok(inside) => RepoPath::new(&inside.to_string_lossy()),
        Err(_) => stack.join(&directory),
    };
    let without_outputs = report
        .all(r"(?m)(?:^\* |outputs: |ERROR +|msg=)([^\n:]*)/terragrunt\.hcl(?:\.json)? is a dependency of");
    let lacks_a_dependency = !without_outputs.is_empty();
    // The engine wraps its lines, and Terragrunt starts each with the time.
    let named = report.all(r#"does not have an attribute named[^"]{0,200}"([^"\n]+)""#);
    let states = report.all(r"(?s)Unable to find remote state.*?terraform_remote_state\.([\w-]+)");
    let parameters = report.all(r"reading SSM Parameter \(/?([^)\n]+)\): couldn't find");
    // `outputs["name"]` fails without saying the name, so it is taken from the line that is quoted.
    let indexed = report.all(r#"(?s)Error: Invalid index.{0,600}?outputs\["([^"\n]+)"\]"#);

    let titles = report.titles();
    let count = |wanted: &str| titles.iter().filter(|title| title.starts_with(wanted)).count();
    let is_explained = |title: &String| match title.as_str() {
        "Unsupported attribute" => count(title) <= named.len(),
        "Invalid index" => count(title) <= indexed.len(),
        "Unable to find remote state" => count(title) <= states.len(),
        "Unknown variable" => lacks_a_dependency,
        // These two only repeat another.
        "Unsuitable value type" => true,
        _ if title.ends_with("Unable to read remote state") => !states.is_empty(),
        _ => title.starts_with("reading SSM Parameter") && count("reading SSM Parameter") <= parameters.len(),
    };
    let outputs = named.iter().chain(&indexed).filter(|name| !(lacks_a_dependency && *name == "outputs"));
    let mut lacks = BTreeSet::from_iter(outputs.cloned().map(Lack::Output));
    lacks.extend(
        states
            .iter()
            .cloned()
            .map(Lack::State)
            .chain(parameters.iter().map(|name| Lack::Parameter(OutputUse::parameter(name)))),
    );
    for directory in without_outputs {
        lacks.insert(Lack::OutputsOf(in_repository(directory)?));
    }
    titles.iter().all(is_explained).then_some(lacks)
}
