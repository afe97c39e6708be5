//! What a job must do before Terragrunt can run a stack.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Project;
use super::graph::{Graph, StackId, reachable};
use crate::path::RepoPath;
use crate::stack::Stack;
use crate::stack::terragrunt::Experiment;

/// The steps that a stack needs, including those for the stacks whose outputs Terragrunt may fetch for it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    /// Where `terragrunt stack generate` must run.
    pub generate: BTreeSet<RepoPath>,
    /// What `TG_EXPERIMENT` must name for Terragrunt 1.0.
    pub experiments: BTreeSet<Experiment>,
}

impl Preparation {
    pub fn of(stacks: &[Arc<Stack>], graph: &Graph, stack: StackId) -> Self {
        let declared = |stack| graph.upstream(stack).filter(|edge| !edge.is_hidden()).map(|edge| edge.to);
        let mut preparation = Self::default();
        for needed in reachable(&[stack], declared).into_iter().chain([stack]) {
            preparation.generate.extend(stacks[needed].generated_in.clone());
            preparation.experiments.extend(&stacks[needed].experiments);
        }
        preparation
    }

    /// Whether any of these stacks needs preparation. Most projects need none, which saves a walk of the
    /// graph for each stack.
    pub fn is_needed(stacks: &[Arc<Stack>]) -> bool {
        stacks.iter().any(|stack| stack.generated_in.is_some() || !stack.experiments.is_empty())
    }
}

impl Project {
    pub fn preparation(&self, stack: StackId) -> Preparation {
        match self.needs_preparation {
            true => Preparation::of(&self.stacks, &self.graph, stack),
            false => Preparation::default(),
        }
    }
}
