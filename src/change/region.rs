//! The part of the project that one comparison looks at. With a base for each stack, looking at all of it
//! each time would take the square of the work.

use std::collections::BTreeSet;

use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::{StackId, reachable};

pub enum Region {
    Whole,
    Part(RegionPart),
}

#[derive(Default)]
pub struct RegionPart {
    /// The current stacks in the region, including all of their upstream stacks.
    pub stacks: BTreeSet<StackId>,
    /// Directories that may have held a stack at the base, and hold none today.
    pub gone: BTreeSet<RepoPath>,
}

impl Region {
    pub fn empty() -> Self {
        Self::Part(RegionPart::default())
    }

    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Whole)
    }

    pub fn stacks(&self, project: &Project) -> Vec<StackId> {
        match self {
            Self::Whole => project.ids().collect(),
            Self::Part(part) => part.stacks.iter().copied().collect(),
        }
    }

    /// Adds these directories and their upstream stacks. Returns whether the region grew.
    pub fn grow(&mut self, project: &Project, directories: impl IntoIterator<Item = RepoPath>) -> bool {
        let Self::Part(RegionPart { stacks, gone }) = self else { return false };
        let (size, mut new) = (stacks.len() + gone.len(), Vec::new());
        for directory in directories {
            match project.id(&directory) {
                Some(stack) => new.extend(stacks.insert(stack).then_some(stack)),
                None => _ = gone.insert(directory),
            }
        }
        stacks.extend(reachable(&new, |stack| project.graph.upstream(stack).map(|edge| edge.to)));
        let has_grown = stacks.len() + gone.len() > size;
        // Any stack may be upstream of one whose edges are unknown.
        if has_grown && stacks.iter().any(|stack| project.has_unknown_edges(*stack)) {
            *self = Self::Whole;
        }
        has_grown
    }
}
