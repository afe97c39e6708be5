//! What went wrong, where, and what to do about it.

use std::fmt;
use std::ops::Deref;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::path::RepoPath;

/// A place in a file. Lines and columns count from 1; columns and widths are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u16,
    pub width: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: RepoPath,
    pub position: Position,
}

impl Span {
    pub fn new(file: &RepoPath, position: Position) -> Self {
        Self { file: file.clone(), position }
    }

    pub fn at(file: &RepoPath, line: u64, column: u64) -> Self {
        let line = u32::try_from(line).unwrap_or(u32::MAX).max(1);
        let column = u16::try_from(column).unwrap_or(u16::MAX).max(1);
        Self::new(file, Position { line, column, width: 1 })
    }

    pub fn start_of(file: &RepoPath) -> Self {
        Self::at(file, 1, 1)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.position.line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// Whose fault an error is, which decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The stacks have an error, or a gate refuses what they would do.
    Repository,
    /// A flag, an argument or a variable.
    Usage,
    /// `.tgpipe.yml` or the baseline.
    Settings,
    Git,
    /// A file, a stream or a server.
    Io,
    /// No pipeline that GitLab accepts can hold the selection.
    Pipeline,
}

impl ErrorKind {
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).with_kind(self)
    }
}

/// Boxed, because it is the error of most `Result`s in the crate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Details {
    pub severity: Severity,
    pub kind: ErrorKind,
    pub message: String,
    pub span: Option<Span>,
    pub help: Option<String>,
    /// The stacks it concerns.
    pub stacks: Vec<RepoPath>,
}

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

impl Diagnostic {
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        let (kind, message) = (ErrorKind::Repository, message.into());
        Self(Box::new(Details { severity, kind, message, span: None, help: None, stacks: Vec::new() }))
    }

    /// An error in the stacks. [`ErrorKind::error`] makes the other kinds.
    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message)
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }

    pub fn at(mut self, span: impl Into<Option<Span>>) -> Self {
        self.0.span = span.into();
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub fn about(mut self, stack: &RepoPath) -> Self {
        self.0.stacks.push(stack.clone());
        self
    }

    pub fn with_severity(mut self, severity: Severity) -> Self {
        self.0.severity = severity;
        self
    }

    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

/// Folds repeats, so that one mistake in a shared file is reported once. Errors come first.
pub fn fold(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Vec<Diagnostic> {
    let mut folded: Vec<Diagnostic> = Vec::new();
    let mut seen = FxHashMap::default();
    for diagnostic in diagnostics {
        let key = (diagnostic.severity, diagnostic.message.clone(), diagnostic.span.clone());
        let index = *seen.entry(key).or_insert(folded.len());
        match folded.get_mut(index) {
            Some(first) => first.0.stacks.extend(diagnostic.0.stacks),
            None => folded.push(diagnostic),
        }
    }
    for diagnostic in &mut folded {
        diagnostic.0.stacks.sort();
        diagnostic.0.stacks.dedup();
    }
    folded.sort_by_key(|diagnostic| diagnostic.severity);
    folded
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let tolerance = (name.len() / 3).clamp(1, 6);
    let similar =
        candidates.into_iter().filter(|candidate| candidate.len().abs_diff(name.len()) <= tolerance);
    let (distance, best) = similar.map(|other| (strsim::damerau_levenshtein(name, other), other)).min()?;
    (distance <= tolerance).then_some(best)
}

/// "1 stack", "2 stacks".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Makes an I/O error for `map_err`. `what` completes "cannot ...".
pub fn cannot<E: fmt::Display>(what: &str) -> impl FnOnce(E) -> Diagnostic {
    move |error| ErrorKind::Io.error(format!("cannot {what}: {error}"))
}

/// Escapes the characters that could start a line, steer a terminal or reorder the text around them.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Text as one word for a shell, for a command that a message suggests.
pub fn shell_word(text: &str) -> String {
    printable(&shlex::try_quote(text).unwrap_or_default())
}
