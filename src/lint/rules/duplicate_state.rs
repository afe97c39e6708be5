//! Stacks that keep their state at one address.

use rustc_hash::FxHashMap;

use super::{Finding, Linter};
use crate::diagnostic::Diagnostic;
use crate::project::graph::StackId;
use crate::stack::terraform::Likeness;

pub fn check(linter: &Linter) -> Vec<Finding> {
    let project = linter.project;
    let state_of = |id: StackId| {
        let state = project.stacks[id].code.state.as_ref()?;
        (state.is_known() && !state.is_private).then_some(((state.backend, &state.bucket, &state.key), state))
    };
    let mut owners = FxHashMap::<_, Vec<_>>::default();
    for (id, (key, state)) in project.ids().filter_map(|id| Some((id, state_of(id)?))) {
        owners.entry(key).or_default().push((id, state));
    }
    let sharing = linter.stacks.iter().filter_map(|&id| {
        let (key, state) = state_of(id)?;
        let mut alike = owners.get(&key)?.iter();
        let (other, _) = alike.find(|(other, its)| *other != id && its.likeness(state) == Likeness::Same)?;
        let diagnostic = Diagnostic::error(format!(
            "the state {state} is also that of {}",
            project.path(*other)
        ))
        .at(project.stacks[id].span())
        .help("give each stack its own key, as with `path_relative_to_include()`, and migrate the state");
        Some(Finding::new(project.path(id), diagnostic))
    });
    sharing.collect()
}
