//! One thing that a rule found.

use regex::Regex;

use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::Edge;

/// The identity of a finding among those of its rule. It has no line number, so that it survives edits.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    /// The stack or the directory at fault.
    pub stack: RepoPath,
    /// The stack at the other end of an edge or a move.
    pub other: Option<RepoPath>,
    /// An output, a read or an address.
    pub name: Option<String>,
}

impl Subject {
    /// Whether another subject of the same stack matches this one, with any text in place of each `${NAME}`.
    pub(super) fn may_stand_for(&self, other: &Self) -> bool {
        let fits = |shown: Option<&str>, written: Option<&str>| match shown.zip(written) {
            Some((shown, written)) => {
                let fixed = shown.split("${").enumerate().map(|(nth, piece)| match piece.split_once('}') {
                    Some((_, after)) if nth > 0 => regex::escape(after),
                    _ => regex::escape(piece),
                });
                Regex::new(&format!("^{}$", Vec::from_iter(fixed).join(".+")))
                    .is_ok_and(|pattern| pattern.is_match(written))
            }
            None => shown == written,
        };
        fits(self.other.as_ref().map(RepoPath::as_str), other.other.as_ref().map(RepoPath::as_str))
            && fits(self.name.as_deref(), other.name.as_deref())
    }
}

pub struct Finding {
    pub subject: Subject,
    /// The finding's message. It leaves out the stack, so that the findings of a shared file can be shown as one.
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
