//! Gives each selected stack its steps: a first pass, perhaps a second, or its destruction.

use std::collections::BTreeMap;

use super::{Mode, Pass, Scheduled, Step, Target};
use crate::change::{Cause, Selection, Standing};
use crate::diagnostic::{ErrorKind, Result};
use crate::gitlab::names::stack_name;
use crate::path::RepoPath;
use crate::project::graph::{Role, StackId, in_order, sort_unique};
use crate::project::{Project, known_read_keys};

struct Passes<'a> {
    project: &'a Project,
    selection: &'a Selection,
    mode: Mode,
    shared_parent: &'a RepoPath,
    steps: Vec<Scheduled>,
    /// Each stack's step in the two passes.
    first: Vec<Option<usize>>,
    second: Vec<Option<usize>>,
}

/// In apply mode, a step may wait for a later one. `order.rs` sorts that out.
pub fn steps(
    project: &Project,
    selection: &Selection,
    mode: Mode,
    shared_parent: &RepoPath,
) -> Result<Vec<Scheduled>> {
    let none = vec![None; project.stacks.len()];
    let mut passes = Passes {
        project,
        selection,
        mode,
        shared_parent,
        steps: Vec::new(),
        first: none.clone(),
        second: none,
    };
    passes.passes();
    if mode != Mode::Drift {
        passes.removals()?;
    }
    Ok(passes.steps)
}

impl Passes<'_> {
    fn push(&mut self, pass: Pass, target: Target, mut after: Vec<usize>) -> &mut Scheduled {
        sort_unique(&mut after);
        let next_layer = |before: &usize| match self.steps[*before].layer {
            (earlier, layer) if earlier == pass => layer + 1,
            _ => 0,
        };
        let (number, layer) = (self.steps.len(), (pass, after.iter().map(next_layer).max().unwrap_or(0)));
        let mut step = Step::new(target, pass, String::new());
        step.name = stack_name(step.path(), self.shared_parent);
        self.steps.push(Scheduled {
            step,
            number,
            layer,
            after,
            waits: Vec::new(),
            stack: None,
            may_apply: true,
        });
        &mut self.steps[number]
    }

    fn push_current(&mut self, pass: Pass, stack: StackId, after: Vec<usize>) -> &mut Scheduled {
        let Self { project, selection, .. } = *self;
        let (path, reasons) = (project.path(stack), selection.reasons(stack));
        let standing = selection.standings.as_ref().and_then(|standings| standings.get(path));
        let is_kept = project.stacks[stack].code.state.as_ref().is_some_and(|state| !state.is_private);
        let scheduled = self.push(pass, Target::Current(path.clone()), after);
        scheduled.stack = Some(stack);
        let step = &mut scheduled.step;
        (step.reason, step.other_reasons) =
            (reasons.first().map(|it| it.cause(project)), reasons.len().saturating_sub(1));
        step.pending = standing.map(|it| it.standing).filter(|it| *it != Standing::Current);
        step.has_state = is_kept && standing.is_some_and(|it| it.applied.is_some());
        step.preparation = project.preparation(stack);
        step.edges = project.graph.upstream(stack).map(|edge| project.path(edge.to).clone()).collect();
        step.known_reads = known_read_keys(project, stack);
        step.hides_backend = project.stacks[stack].code.incomplete && !is_kept;
        scheduled
    }

    fn passes(&mut self) {
        let (graph, selection) = (&self.project.graph, self.selection);
        // A plan changes nothing, so outside apply mode there is nothing to settle.
        let applies = self.mode == Mode::Apply;
        let in_first =
            |stack: StackId| selection.has_job(stack) && (!applies || selection.in_first_pass(stack));
        let wave =
            |stack: StackId| selection.second_pass(stack).filter(|_| applies && selection.has_job(stack));
        let before_first = graph.nearest(in_first);
        let ordered = selection.by_layer().concat();
        for &stack in ordered.iter().filter(|stack| in_first(**stack)) {
            let after = before_first[stack].iter().filter_map(|upstream| self.first[*upstream]).collect();
            let step = self.push_current(Pass::First, stack, after);
            step.layer = (Pass::First, selection.layers[stack]);
            step.may_apply = selection.may_apply[stack];
            self.first[stack] = Some(step.number);
        }
        for current in 0..ordered.iter().filter_map(|stack| wave(*stack)).max().map_or(0, |last| last + 1) {
            let before_second = graph.nearest(|stack| wave(stack).is_some_and(|wave| wave <= current));
            for &stack in ordered.iter().filter(|stack| wave(**stack) == Some(current)) {
                let producers =
                    graph.upstream(stack).filter(|edge| edge.role == Role::ClosesCycle).map(|edge| edge.to);
                let mut after = Vec::new();
                for awaited in producers.chain([stack]) {
                    // In each pass: its own step, or else the nearest ones upstream of it.
                    for (steps, before) in [(&self.first, &before_first), (&self.second, &before_second)] {
                        match steps[awaited] {
                            Some(step) => after.push(step),
                            None => {
                                after.extend(before[awaited].iter().filter_map(|upstream| steps[*upstream]))
                            }
                        }
                    }
                }
                self.second[stack] = Some(self.push_current(Pass::Second, stack, after).number);
            }
        }
    }

    fn removals(&mut self) -> Result<()> {
        let removals: Vec<_> =
            self.selection.removals.iter().filter(|removal| removal.can_be_planned()).collect();
        let index: BTreeMap<_, _> =
            removals.iter().enumerate().map(|(index, removal)| (&removal.stack.path, index)).collect();
        let waits_for: Vec<Vec<_>> = (removals.iter())
            .map(|removal| {
                removal
                    .removed_dependents
                    .iter()
                    .filter(|path| **path != removal.stack.path)
                    .filter_map(|path| index.get(path).copied())
                    .collect()
            })
            .collect();
        let order = in_order(&waits_for).map_err(|stuck| {
            let error = ErrorKind::Pipeline.error(format!(
                "the removed stacks around {} depended on one another",
                removals[stuck].stack.path
            ));
            error.help("destroy them by hand, and list them under `forget`")
        })?;
        let mut numbers = vec![0; removals.len()];
        for index in order {
            let removal = removals[index];
            // The stack is still there, and its old state is to go. That comes first, because a deployment of the
            // new state would be the stack's last, and leave no trace of the old one.
            let renewed = self.project.id(&removal.stack.path).filter(|_| self.mode == Mode::Apply);
            let renewed = renewed.and_then(|stack| self.first[stack].or(self.second[stack]));
            let users = removal.former_dependents.iter().filter(|_| renewed.is_none());
            let applied = users.filter_map(|stack| self.second[*stack].or(self.first[*stack]));
            let after = applied.chain(waits_for[index].iter().map(|before| numbers[*before])).collect();
            let target = Target::Removed { path: removal.stack.path.clone(), at: removal.commit.clone() };
            let Scheduled { step, number, .. } = self.push(Pass::Removal, target, after);
            (step.preparation, step.reason) = (removal.preparation.clone(), Some(Cause::Removed));
            numbers[index] = *number;
            if let Some(Scheduled { step, after, .. }) = renewed.map(|step| &mut self.steps[step]) {
                after.push(numbers[index]);
                step.has_state = false;
            }
        }
        Ok(())
    }
}
