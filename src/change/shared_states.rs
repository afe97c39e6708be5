//! Finds new stacks whose state is that of a stack in another of the repository's projects.

use super::Comparer;
use super::renames::has_same_state;
use crate::diagnostic::Diagnostic;
use crate::project::graph::StackId;
use crate::project::{is_allowed, shared_state_error};

/// Only new stacks are checked, because this evaluates the whole repository. A stack that changes its state's
/// address is refused for that.
pub fn with_other_projects(
    comparer: &Comparer,
    new: impl Iterator<Item = StackId>,
) -> Vec<(StackId, Diagnostic)> {
    let Comparer { project, settings, .. } = comparer;
    let error = |id: StackId| {
        let stack = &project.stacks[id];
        // The other project's jobs may have other variables.
        let state = stack.code.state.as_ref().filter(|state| state.is_known() && !state.uses_variables())?;
        let mut others = comparer.survivors().with_state_of(stack).iter();
        let twin = others
            .find(|other| !other.path.is_within(&settings.directory) && has_same_state(stack, other))?;
        let is_meant = is_allowed(&project.sources.index, &stack.span(), "duplicate-state");
        (!is_meant).then(|| (id, shared_state_error(stack, state, &twin.path)))
    };
    new.take_while(|_| !settings.directory.is_root()).filter_map(error).collect()
}
