//! What runs and in which order, before any of it is a GitLab job.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::briefing::ReportedStack;
use super::jobs::Stage;
use super::upstream::UpstreamFinder;
use super::waits::keep_waits;
use super::{Generator, Mode};
use crate::change::Selection;
use crate::diagnostic::{ErrorKind, Result};
use crate::gitlab::names::stack_name;
use crate::path::RepoPath;
use crate::project::Preparation;
use crate::project::graph::{Role, StackId, in_order, sort_unique};
use crate::repo::git::Commit;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pass {
    First,
    /// Again, after the producer of a read that closes a cycle.
    Second,
    Removal,
}

/// One run of one stack: a plan, and in apply mode its apply.
pub struct Step {
    /// Its place in the list. A step waits only for earlier ones.
    pub number: usize,
    pub pass: Pass,
    pub stage: Stage,
    /// `None` for a removed stack.
    pub id: Option<StackId>,
    pub stack: RepoPath,
    pub name: String,
    pub after: Vec<usize>,
    /// The groups of steps that `after` in the settings makes it wait for, each with its number.
    pub waits: Vec<(usize, Rc<[usize]>)>,
    /// What the job `report` is told of it, if there is one.
    pub reported: Option<ReportedStack>,
    pub preparation: Preparation,
    /// The commit to run from, if not the pipeline's.
    pub commit: Option<Commit>,
    /// The stack is up to date once this step is done.
    pub is_final: bool,
    /// Terragrunt's `exclude` can leave a stack out of applies alone, and drift mode still checks it.
    pub may_apply: bool,
}

struct Schedule<'a> {
    generator: &'a Generator<'a>,
    selection: &'a Selection,
    shared_parent: RepoPath,
    steps: Vec<Step>,
    /// Each stack's step in the two passes.
    first: Vec<Option<usize>>,
    second: Vec<Option<usize>>,
}

impl Generator<'_> {
    pub(super) fn steps(&self, selection: &Selection) -> Result<Vec<Step>> {
        let removed = selection.removals.iter().map(|removal| removal.stack.path.directory());
        let current = (!self.project.stacks.is_empty()).then(|| self.project.shared_parent());
        let shared_parent = removed.chain(current).reduce(|a, b| a.shared_with(&b)).unwrap_or_default();
        let none = vec![None; self.project.stacks.len()];
        let mut schedule = Schedule {
            generator: self,
            selection,
            shared_parent,
            steps: Vec::new(),
            first: none.clone(),
            second: none,
        };
        schedule.passes();
        if self.mode != Mode::Drift {
            schedule.removals()?;
        }
        let mut steps = schedule.steps;
        if self.has_report() {
            let finder = UpstreamFinder::new(self.project, selection);
            for step in &mut steps {
                step.reported = Some(ReportedStack {
                    path: step.stack.to_string(),
                    name: step.stack.shortened(&schedule.shared_parent),
                    is_removal: step.pass == Pass::Removal,
                    reason: step.id.map_or("is removed".into(), |id| {
                        self.reason(selection, id, &schedule.shared_parent)
                    }),
                    upstream: step.id.map(|id| finder.uses_of(id)).unwrap_or_default(),
                });
            }
        }
        Ok(if self.mode == Mode::Apply { keep_waits(steps, selection, self.settings) } else { steps })
    }

    fn reason(&self, selection: &Selection, stack: StackId, shared_parent: &RepoPath) -> String {
        let show = |path: &RepoPath| format!("`{}`", path.shortened(shared_parent).replace('`', "'"));
        match selection.reasons(stack) {
            [] => String::new(),
            [only] => only.describe(self.project, &show),
            [first, more @ ..] => format!("{}, and {} more", first.describe(self.project, &show), more.len()),
        }
    }
}

impl Schedule<'_> {
    fn push(&mut self, pass: Pass, stack: &RepoPath, mut after: Vec<usize>) -> &mut Step {
        sort_unique(&mut after);
        let next_layer = |before: &usize| match self.steps[*before].stage {
            Stage::Layer(earlier, layer) if earlier == pass => layer + 1,
            _ => 0,
        };
        let stage = Stage::Layer(pass, after.iter().map(next_layer).max().unwrap_or(0));
        let (number, name) = (self.steps.len(), stack_name(stack, &self.shared_parent));
        let stack = stack.clone();
        self.steps.push(Step {
            number,
            pass,
            stage,
            id: None,
            waits: Vec::new(),
            reported: None,
            stack,
            name,
            after,
            preparation: Preparation::default(),
            commit: None,
            is_final: true,
            may_apply: true,
        });
        &mut self.steps[number]
    }

    fn push_current(&mut self, pass: Pass, stack: StackId, after: Vec<usize>) -> &mut Step {
        let project = self.generator.project;
        let step = self.push(pass, project.path(stack), after);
        (step.id, step.preparation) = (Some(stack), project.preparation(stack));
        step
    }

    fn passes(&mut self) {
        let (graph, selection) = (&self.generator.project.graph, self.selection);
        // A plan changes nothing, so outside apply mode there is nothing to settle.
        let applies = self.generator.mode == Mode::Apply;
        let in_first =
            |stack: StackId| selection.has_job(stack) && (!applies || selection.in_first_pass(stack));
        let wave =
            |stack: StackId| selection.second_pass(stack).filter(|_| applies && selection.has_job(stack));
        let before_first = graph.nearest(in_first);
        let ordered = selection.by_layer().concat();
        for &stack in ordered.iter().filter(|stack| in_first(**stack)) {
            let after = before_first[stack].iter().filter_map(|upstream| self.first[*upstream]).collect();
            let step = self.push_current(Pass::First, stack, after);
            step.stage = Stage::Layer(Pass::First, selection.layers[stack]);
            step.is_final = wave(stack).is_none();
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
            let applied = removal
                .former_dependents
                .iter()
                .filter_map(|stack| self.second[*stack].or(self.first[*stack]));
            let after = applied.chain(waits_for[index].iter().map(|before| numbers[*before])).collect();
            let step = self.push(Pass::Removal, &removal.stack.path, after);
            (step.preparation, step.commit) = (removal.preparation.clone(), Some(removal.commit.clone()));
            numbers[index] = step.number;
        }
        Ok(())
    }
}
