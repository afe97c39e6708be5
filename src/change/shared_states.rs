//! Finds new stacks whose state is that of a stack in another of the repository's projects.

use std::sync::Arc;

use super::renames::has_same_state;
use super::{Comparer, past_settings};
use crate::diagnostic::Diagnostic;
use crate::memo::Memo;
use crate::path::RepoPath;
use crate::project::graph::StackId;
use crate::project::{is_allowed, shared_state_error};
use crate::settings::{JobVariables, Settings};
use crate::stack::Stack;

/// Only new stacks are checked, because this evaluates the whole repository. A stack that changes its state's
/// address is refused for that.
pub fn with_other_projects(
    comparer: &Comparer,
    new: impl Iterator<Item = StackId>,
) -> Vec<(StackId, Diagnostic)> {
    let Comparer { project, settings, .. } = comparer;
    let (index, by_file) = (&project.sources.index, Memo::<RepoPath, Option<Arc<Settings>>>::default());
    // The other project is evaluated with this one's variables, which may not be those of its jobs.
    let may_set_variables = |stack: &Stack| {
        past_settings::places(&stack.path).find(|file| index.entry(file).is_some()).is_some_and(|file| {
            let read = || past_settings::read(&stack.path, &file.directory(), index).ok().map(Arc::new);
            by_file.get(&file, read).is_none_or(|it| it.job_variables(&stack.path) != JobVariables::default())
        })
    };
    let error = |id: StackId| {
        let stack = &project.stacks[id];
        let state = stack.code.state.as_ref().filter(|state| state.is_known() && !state.uses_variables())?;
        let is_twin = |other: &&Arc<Stack>| {
            !other.path.is_within(&settings.directory)
                && has_same_state(stack, other)
                && !may_set_variables(other)
        };
        let twin = comparer
            .survivors()
            .with_state_of(stack)
            .iter()
            .find(is_twin)
            .filter(|_| !may_set_variables(stack))?;
        let is_meant = is_allowed(index, &stack.span(), "duplicate-state");
        (!is_meant).then(|| (id, shared_state_error(stack, state, &twin.path)))
    };
    new.take_while(|_| !settings.directory.is_root()).filter_map(error).collect()
}
