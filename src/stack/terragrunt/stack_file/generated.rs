//! Describes a generated directory, as the stack files that lead to it define it.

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
    /// The directory that is copied; `None` for a remote source that has not been fetched.
    pub original: Option<SourceDirectory>,
    /// The warning that the source could not be fetched.
    pub fetch_failure: Option<Diagnostic>,
    /// The blocks that lead to this directory, and whose source has no version.
    pub unpinned: Vec<UnpinnedSource>,
    pub values: Option<Value>,
    /// The stack with whose job variables the stack files were evaluated, and the variables that they read.
    pub(super) jobs_of: RepoPath,
    pub variables: Arc<AskedVariables>,
    /// The stack files that lead to this directory, and everything that they read.
    pub reads: Arc<[Read]>,
    /// The cause and the place of a read by those stack files whose path is wholly unknown.
    pub unknown_path: Option<(Arc<Cause>, Span)>,
    /// The error that keeps the directory's configuration from being known.
    pub fault: Option<Diagnostic>,
    /// The experiments that `terragrunt stack generate` needs in `origin`.
    pub experiments: BTreeSet<Experiment>,
    pub autoinclude: Option<Autoinclude>,
    pub(super) depth: usize,
    /// This directory as a traced evaluation of the stack files describes it, if that led to the same copy.
    pub traced: Option<Box<Generated>>,
    /// In a traced evaluation: the notes of each stack file and block that leads to this directory.
    pub notes: Vec<Arc<Notes>>,
    pub has_diverged: bool,
}

impl Generated {
    /// The starting point for evaluating an outermost stack file.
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
