//! One run of one stack, with all that is needed to do it and to report on it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::OutputUse;
use crate::change::{Cause, Standing};
use crate::digest::Digest;
use crate::path::RepoPath;
use crate::project::Preparation;
use crate::repo::git::Commit;

#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    pub target: Target,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass: Pass,
    /// What follows the action in the names of its jobs.
    pub name: String,
    /// The first reason why it is selected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Cause>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_reasons: usize,
    /// Its standing before this run, unless that is `Current` or not known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending: Option<Standing>,
    /// It has been applied before, to a state that outlives a job.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_state: bool,
    /// Its apply hooks that are new or changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hooks: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub preparation: Preparation,
    /// For a preview: what it takes from the other stacks of the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<OutputUse>,
    /// For a second pass: what the stacks that have had their last pass take from it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read_back: Vec<OutputUse>,
    /// Every stack that it has an edge to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edges: BTreeSet<RepoPath>,
    /// Digests of the state keys and the parameter names that analysis saw it read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub known_reads: BTreeSet<Digest>,
    /// Whether its backend may be in code that analysis could not read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hides_backend: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Target {
    Current(RepoPath),
    /// `at` is a commit that still has the stack.
    Removed {
        path: RepoPath,
        at: Commit,
    },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pass {
    #[default]
    First,
    /// Again, after the producer of a read that closes a cycle.
    Second,
    Removal,
}

impl Step {
    pub fn new(target: Target, pass: Pass, name: String) -> Self {
        let (reason, other_reasons, pending, has_state, hooks) = Default::default();
        let (preparation, uses, read_back, edges, known_reads, hides_backend) = Default::default();
        Self {
            target,
            pass,
            name,
            reason,
            other_reasons,
            pending,
            has_state,
            hooks,
            preparation,
            uses,
            read_back,
            edges,
            known_reads,
            hides_backend,
        }
    }

    pub fn path(&self) -> &RepoPath {
        let (Target::Current(path) | Target::Removed { path, .. }) = &self.target;
        path
    }

    pub fn destroys(&self) -> bool {
        self.pass == Pass::Removal
    }

    /// Whether it is previewed only because a merge request's change depends on it.
    pub fn is_only_pending(&self) -> bool {
        matches!(self.reason, Some(Cause::Pending))
    }

    /// A name for its files. GitLab would read a path as a glob.
    pub fn key(&self) -> Digest {
        Self::key_of(self.path(), self.pass)
    }

    pub fn key_of(path: &RepoPath, pass: Pass) -> Digest {
        Digest::of_value(&(path, pass)).shortened(32)
    }

    /// A job's spec holds only the part of its step that the job needs. This part names the step.
    pub fn bare(&self) -> Self {
        Self::new(self.target.clone(), self.pass, self.name.clone())
    }

    pub fn for_planning(&self) -> Self {
        Self {
            reason: self.reason.clone().filter(|_| self.is_only_pending()),
            other_reasons: 0,
            ..self.clone()
        }
    }

    /// Also for a drift check and its remediation.
    pub fn for_applying(&self) -> Self {
        let Self { pending, has_state, preparation, read_back, .. } = self.clone();
        Self { pending, has_state, preparation, read_back, ..self.bare() }
    }

    pub fn for_reporting(&self) -> Self {
        let Self { reason, other_reasons, pending, uses, .. } = self.clone();
        Self { reason, other_reasons, pending, uses, ..self.bare() }
    }
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
