//! What the stack files on the way to a generated directory say of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Span};
use crate::hcl::eval::{Cause, Value};
use crate::path::RepoPath;
use crate::stack::reads::{AskedVariables, Notes, Read, Revision, SourceDirectory, ValuesFile};
use crate::stack::terragrunt::autoinclude::Autoinclude;
use crate::stack::terragrunt::{Experiment, UnpinnedSource};

/// A directory that a `unit` or a `stack` block generates.
#[derive(Clone, Default)]
pub struct Generated {
    /// The directory of the outermost stack file, where generation starts.
    pub origin: RepoPath,
    /// What it is a copy of; `None` for a remote source that has not been fetched.
    pub original: Option<SourceDirectory>,
    /// The warning that it could not be.
    pub fetch_failure: Option<Diagnostic>,
    /// The blocks on the way here whose source has no version.
    pub unpinned: Vec<UnpinnedSource>,
    pub values: Option<Value>,
    /// The stack with whose job variables the stack files were evaluated, and the variables that they read.
    pub(super) jobs_of: RepoPath,
    pub variables: Arc<AskedVariables>,
    /// The stack files on the way here, and all that they read.
    pub reads: Arc<[Read]>,
    /// Why one of those paths is wholly unknown, and where.
    pub unknown_path: Option<(Arc<Cause>, Span)>,
    /// Why its configuration cannot be known.
    pub fault: Option<Diagnostic>,
    /// Those that generating its origin needs.
    pub experiments: BTreeSet<Experiment>,
    pub autoinclude: Option<Autoinclude>,
    pub(super) depth: usize,
    /// The same from a traced evaluation of the stack files, if that led to the same copy.
    pub traced: Option<Box<Generated>>,
    /// In a traced one: the notes of each stack file and block on the way here, and whether the trace diverged.
    pub notes: Vec<Arc<Notes>>,
    pub has_diverged: bool,
}

impl Generated {
    /// What an outermost stack file is evaluated with.
    pub(super) fn start(sources: &Revision, origin: &RepoPath, jobs_of: &RepoPath) -> Self {
        let untraced = Self { origin: origin.clone(), jobs_of: jobs_of.clone(), ..Self::default() };
        Self { traced: sources.compares.then(|| Box::new(untraced.clone())), ..untraced }
    }

    pub(super) fn original_path(&self) -> Option<&RepoPath> {
        self.original.as_ref().map(|original| &original.path)
    }

    pub(super) fn values_file(&self) -> Option<ValuesFile> {
        let traced = self.traced.as_ref().and_then(|traced| traced.values.clone());
        Some(ValuesFile { values: self.values.clone()?, traced, variables: self.variables.clone() })
    }

    pub(super) fn without_values(&self) -> Self {
        let traced = self.traced.as_ref().map(|traced| Box::new(traced.without_values()));
        Self { original: None, values: None, autoinclude: None, traced, ..self.clone() }
    }
}
