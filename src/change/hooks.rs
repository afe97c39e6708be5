//! Finds the apply hooks that are new or changed. Such a hook runs even if the plan is empty, so it is a change.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::past::{directories_above, expand};
use super::{Reason, Selection, Standing};
use crate::diagnostic::Result;
use crate::project::Project;
use crate::project::graph::StackId;
use crate::repo::git::{Commit, Repository};
use crate::repo::remote::{SourceOf, WrittenSource};
use crate::repo::tree::Index;
use crate::stack::reads::Revision;
use crate::stack::terragrunt::{Execution, Expansion, Hook};

/// The names of each selected stack's new or changed apply hooks. A stack is compared with its last
/// deployment, or else with the selection's base. With neither, every hook is new.
pub fn changed(
    project: &Project,
    selection: &Selection,
    repository: Option<&Repository>,
) -> Result<BTreeMap<StackId, Vec<String>>> {
    let mut by_base = BTreeMap::<Option<&Commit>, Vec<StackId>>::new();
    for stack in project.ids().filter(|stack| selection.has_job(*stack) && project.stacks[*stack].has_hooks) {
        let standing = selection.standings.as_ref().and_then(|all| all.get(project.path(stack)));
        let is_pending =
            !selection.pending.is_empty() && standing.is_some_and(|it| it.standing != Standing::Current);
        let only_follows = selection.reasons(stack).iter().all(|reason| Reason::upstream(reason).is_some());
        if is_pending || !only_follows {
            by_base
                .entry(standing.map_or(selection.base.as_ref(), |it| it.base.as_ref()))
                .or_default()
                .push(stack);
        }
    }
    let mut found = BTreeMap::new();
    for (base, stacks) in by_base {
        let past = repository
            .zip(base)
            .map(|(repository, base)| past(project, repository, base, &stacks))
            .transpose()?;
        let names = stacks.par_iter().map(|stack| (*stack, changed_in(project, *stack, past.as_ref())));
        found.extend(names.filter(|(_, names)| !names.is_empty()).collect::<Vec<_>>());
    }
    Ok(found)
}

fn past(
    project: &Project,
    repository: &Repository,
    base: &Commit,
    stacks: &[StackId],
) -> Result<(Revision, Expansion)> {
    let mut old = project.sources.at(Index::new(repository.tree(base)?, project.sources.index.location()));
    let paths = Vec::from_iter(stacks.iter().map(|stack| project.path(*stack).clone()));
    let expansion = expand(&mut old, directories_above(&paths));
    Ok((old, expansion))
}

fn changed_in(project: &Project, stack: StackId, past: Option<&(Revision, Expansion)>) -> Vec<String> {
    let (stack, path) = (&project.stacks[stack], project.path(stack));
    let now = Execution::of(&project.sources, path, project.expansion.units.get(path));
    if !now.is_known {
        return vec!["hooks that tgpipe cannot compare".into()];
    }
    let then = past.map(|(old, expansion)| (old, Execution::of(old, path, expansion.units.get(path))));
    let may_move = |source: &String| WrittenSource::split(source).may_move(SourceOf::Module);
    let has_same_source =
        |then: &Execution| then.remote_source == now.remote_source && !now.remote_source.iter().any(may_move);
    let is_unchanged = |hook: &Hook| {
        let Some((old, then)) = &then else { return false };
        let is_same = |other: &Hook| {
            other.name() == hook.name() && other.digest == hook.digest && other.digest.is_some()
        };
        let scripts = Vec::from_iter(stack.reads().filter(|read| Some(&read.at) == hook.execute_at.as_ref()));
        // A script that is not in the repository comes with the stack's source.
        let may_come_with_source =
            hook.words().any(is_relative_path) && !scripts.iter().any(|read| read.file().is_some());
        then.hooks.iter().any(is_same)
            && scripts.iter().all(|read| read.contents(&old.index) == read.contents(&project.sources.index))
            && (!may_come_with_source || has_same_source(then))
    };
    now.hooks.iter().filter(|hook| hook.may_run_for("apply") && !is_unchanged(hook)).map(Hook::name).collect()
}

/// Whether a word may name a file in the working directory, as `scripts/migrate` and `migrate.js` do.
fn is_relative_path(word: &str) -> bool {
    let has_extension =
        word.rsplit_once('.').is_some_and(|(_, ending)| ending.starts_with(char::is_alphabetic));
    !word.starts_with(['/', '-', '$', '~']) && !word.contains("://") && (word.contains('/') || has_extension)
}
