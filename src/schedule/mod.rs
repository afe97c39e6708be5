//! Turns a selection into ordered steps. It knows nothing of GitLab.

mod order;
mod passes;
mod step;
mod uses;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use step::{Pass, Step, Target, is_default};
pub use uses::OutputUse;

use crate::change::Selection;
use crate::diagnostic::Result;
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::StackId;
use crate::settings::Settings;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Plan the selected stacks
    Plan,
    /// Plan and apply them, each after its upstream stacks are applied
    Apply,
    /// Check every stack for drift, and report
    Drift,
}

pub struct Schedule {
    /// Upstream first.
    pub steps: Vec<Scheduled>,
    /// The directory above all stacks. Their short names start below it.
    pub shared_parent: RepoPath,
}

/// A step, and its place in the order.
pub struct Scheduled {
    pub step: Step,
    /// Its position in the schedule. A step waits only for earlier ones.
    pub number: usize,
    /// No step that it waits for is in a later layer.
    pub layer: (Pass, usize),
    /// The steps that it depends on.
    pub after: Vec<usize>,
    /// The groups of steps that `after` in the settings makes it wait for, each with the group's number.
    pub waits: Vec<(usize, Arc<[usize]>)>,
    /// `None` for a removed stack.
    pub stack: Option<StackId>,
    /// Terragrunt's `exclude` can leave a stack out of applies alone, and drift mode still checks it.
    pub may_apply: bool,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Apply => "apply",
            Self::Drift => "drift",
        }
    }
}

impl Schedule {
    /// `hooks` has each stack's apply hooks that are new or changed.
    pub fn new(
        project: &Project,
        selection: &Selection,
        settings: &Settings,
        mode: Mode,
        mut hooks: BTreeMap<StackId, Vec<String>>,
    ) -> Result<Self> {
        let removed = selection.removals.iter().map(|removal| removal.stack.path.directory());
        let current = (!project.stacks.is_empty()).then(|| project.shared_parent());
        let shared_parent = removed.chain(current).reduce(|a, b| a.shared_with(&b)).unwrap_or_default();
        let mut steps = passes::steps(project, selection, mode, &shared_parent)?;
        if mode == Mode::Apply {
            steps = order::with_waits(steps, selection, settings)?;
        }
        uses::add_to(&mut steps, project, selection, mode);
        for scheduled in &mut steps {
            // A stack's first step runs its new hooks, so a second finds them unchanged.
            scheduled.step.hooks = scheduled.stack.and_then(|stack| hooks.remove(&stack)).unwrap_or_default();
        }
        Ok(Self { steps, shared_parent })
    }
}
