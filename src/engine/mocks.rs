//! Tells whether a plan uses the value of a mock output.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::upstream::PrintedOutputs;
use crate::hcl::eval::Value;
use crate::hcl::syntax::Name;
use crate::path::RepoPath;
use crate::stack::terragrunt::{Dependency, Execution, MockMerge};

/// What Terragrunt logs when it takes a dependency's mocks because it has no outputs.
const WARNING: &str = "mock outputs provided";

pub struct MockUse {
    /// The dependency. `None` if tgpipe cannot tell which it is.
    pub stack: Option<RepoPath>,
    /// The output that the dependency lacks. `None` if it has no outputs at all.
    pub output: Option<String>,
}

/// The first mock that the plan uses, unless the configuration asks for mocks at the apply too.
pub fn first_used(
    execution: &Execution,
    fetched: &BTreeMap<RepoPath, PrintedOutputs>,
    variables: &BTreeSet<String>,
    log: &str,
) -> Option<MockUse> {
    let mut in_doubt = !execution.is_known || execution.has_unknown_dependencies;
    for dependency in &execution.dependencies {
        match fetched.get(&dependency.target) {
            _ if dependency.mocks.as_ref().is_none_or(|mocks| mocks.are_deliberate) => {}
            None => in_doubt = true,
            Some(real) => {
                if let used @ Some(_) = used_from(execution, dependency, real, variables) {
                    return used;
                }
            }
        }
    }
    // The log is only the end of a long one, and a log level can hide the warning.
    let is_named = |stack: &RepoPath| execution.dependencies.iter().any(|it| it.target == *stack);
    let has_empty_stranger = fetched.iter().any(|(stack, outputs)| outputs.is_empty() && !is_named(stack));
    (in_doubt && (has_empty_stranger || log.contains(WARNING)))
        .then_some(MockUse { stack: None, output: None })
}

fn used_from(
    execution: &Execution,
    dependency: &Dependency,
    real: &PrintedOutputs,
    variables: &BTreeSet<String>,
) -> Option<MockUse> {
    let mocks = dependency.mocks.as_ref()?;
    let depth = match mocks.merge {
        _ if real.is_empty() => 1,
        MockMerge::Never => return None,
        MockMerge::Shallow => 1,
        MockMerge::Deep => usize::MAX,
    };
    let values = Json::from_iter(real.iter().map(|(name, output)| (name.clone(), output["value"].clone())));
    let mut uses = execution.uses_of(dependency).into_iter().filter(|used| used.matters_to(variables));
    let output = uses.find_map(|used| gap_filled(mocks.values.as_ref()?, &values, used.path, depth))?;
    let output = Some(output).filter(|name| !real.is_empty() && !name.is_empty());
    Some(MockUse { stack: Some(dependency.target.clone()), output })
}

/// The path of a mock's value that stands in a gap of the real object, at or below `path`.
fn gap_filled(mock: &Value, real: &Json, path: &[Name], depth: usize) -> Option<String> {
    let real = real.as_object().filter(|_| depth > 0)?;
    let names = match (path.first(), mock.as_object()) {
        (Some(name), _) => vec![name.clone()],
        (None, Some(all)) => all.keys().cloned().collect(),
        // Mocks that cannot be evaluated may have any name.
        (None, None) => return mock.unknown().map(|_| String::new()),
    };
    names.into_iter().find_map(|name| {
        let inner = mock.attribute(&name)?;
        let Some(kept) = real.get(&*name) else { return Some(name.to_string()) };
        gap_filled(&inner, kept, path.get(1..).unwrap_or(&[]), depth - 1).map(|rest| format!("{name}.{rest}"))
    })
}
