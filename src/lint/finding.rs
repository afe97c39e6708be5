//! One thing that a rule found.

use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::Edge;

/// What tells a finding from the rule's others. It holds no line, so that it survives edits.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    /// The stack or the directory at fault.
    pub stack: RepoPath,
    /// The stack at the other end of an edge or a move.
    pub other: Option<RepoPath>,
    /// An output, a read or an address.
    pub name: Option<String>,
}

pub struct Finding {
    pub subject: Subject,
    /// Its message leaves out the stack, so that a shared file's findings fold.
    pub diagnostic: Diagnostic,
    /// More places where an allow comment accepts it.
    blocks: Vec<Span>,
}

impl Finding {
    pub(super) fn new(stack: &RepoPath, mut diagnostic: Diagnostic) -> Self {
        if diagnostic.stacks.is_empty() {
            diagnostic = diagnostic.about(stack);
        }
        let subject = Subject { stack: stack.clone(), other: None, name: None };
        Self { subject, diagnostic, blocks: Vec::new() }
    }

    pub(super) fn on_edge(project: &Project, edge: &Edge, message: String, help: impl Into<String>) -> Self {
        let diagnostic = Diagnostic::error(message).at(edge.span.clone()).help(help);
        Self::new(project.path(edge.from), diagnostic).other(project.path(edge.to))
    }

    pub(super) fn other(mut self, stack: &RepoPath) -> Self {
        self.subject.other = Some(stack.clone());
        self
    }

    pub(super) fn named(mut self, name: impl Into<String>) -> Self {
        self.subject.name = Some(name.into());
        self
    }

    pub(super) fn allowed_at(mut self, blocks: impl IntoIterator<Item = Span>) -> Self {
        self.blocks.extend(blocks);
        self
    }

    pub(super) fn with_severity(self, severity: Severity) -> Self {
        Self { diagnostic: self.diagnostic.with_severity(severity), ..self }
    }

    pub(super) fn places(&self) -> impl Iterator<Item = &Span> {
        self.diagnostic.span.iter().chain(&self.blocks)
    }
}
