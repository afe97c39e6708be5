//! Finds stacks that keep their state at one address. An apply of one would destroy the other's resources.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::graph::StackId;
use super::{Problem, ProblemKind, is_allowed};
use crate::diagnostic::Diagnostic;
use crate::path::RepoPath;
use crate::repo::tree::Index;
use crate::stack::Stack;
use crate::stack::terraform::{Address, Likeness};

pub fn problems(stacks: &[Arc<Stack>], index: &Index) -> Vec<(StackId, Problem)> {
    let states = stacks.iter().enumerate().filter_map(|(id, stack)| Some((id, stack.code.state.as_ref()?)));
    let states = states.filter(|(_, state)| state.is_known() && !state.is_private);
    let mut first_owners = FxHashMap::default();
    let mut groups = FxHashMap::<_, Vec<_>>::default();
    for (id, state) in states {
        let first = *first_owners.entry((state.backend, &state.bucket, &state.key)).or_insert((id, state));
        if first.0 != id {
            groups.entry(first.0).or_insert_with(|| vec![first]).push((id, state));
        }
    }
    let mut problems = Vec::new();
    for (group, (id, state)) in groups.values().flat_map(|group| group.iter().map(move |it| (group, *it))) {
        let twin = group.iter().find(|(other, its)| *other != id && its.likeness(state) == Likeness::Same);
        let at = stacks[id].span();
        let Some((twin, _)) = twin.filter(|_| !is_allowed(index, &at, "duplicate-state")) else { continue };
        let diagnostic = shared_state_error(&stacks[id], state, &stacks[*twin].path);
        problems.push((id, Problem { kind: ProblemKind::SharedState, diagnostic }));
    }
    problems
}

pub fn shared_state_error(stack: &Stack, state: &Address, twin: &RepoPath) -> Diagnostic {
    Diagnostic::error(format!("the state {state} is also that of {twin}"))
        .at(stack.span())
        .help(
            "give each stack its own key, as with `path_relative_to_include()`, and migrate the state. If the \
             address differs in a job, put `# tgpipe: allow duplicate-state` on the first line of the configuration",
        )
}
