//! Reads the YAML files that users keep for tgpipe.

use serde::de::DeserializeOwned;
use serde_saphyr::{Error, UserMessageFormatter};

use crate::diagnostic::{Diagnostic, ErrorKind, Result, Span, nearest};
use crate::path::RepoPath;

/// An empty file, or one with only comments, gives the defaults.
pub fn parse<T: DeserializeOwned + Default>(file: &RepoPath, text: &str) -> Result<T> {
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: false };
    match serde_saphyr::from_str_with_options::<Option<T>>(&untab(text), options) {
        Ok(parsed) => Ok(parsed.unwrap_or_default()),
        Err(error) => Err(explain(file, &error)),
    }
}

/// YAML forbids tabs as indentation, but a file indented with tabs alone has only one meaning.
fn untab(text: &str) -> String {
    if text.lines().any(|line| line.starts_with(' ') && !line.trim().is_empty()) {
        return text.to_owned();
    }
    let spaced = text.split_inclusive('\n').map(|line| {
        let rest = line.trim_start_matches('\t');
        "  ".repeat(line.len() - rest.len()) + rest
    });
    spaced.collect()
}

fn explain(file: &RepoPath, error: &Error) -> Diagnostic {
    let span = error.location().map_or(Span::start_of(file), |at| Span::at(file, at.line(), at.column()));
    let choices = |name: &str, known: &[&str]| match nearest(name, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("use one of: {}", known.join(", ")),
    };
    let (message, help) = match error {
        Error::SerdeUnknownField { field, expected, .. } => {
            (format!("unknown key `{field}`"), choices(field, expected))
        }
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            (format!("unknown value `{variant}`"), choices(variant, expected))
        }
        other => {
            let message = other.render_with_formatter(&UserMessageFormatter);
            let message = message.rsplit_once(" at line ").map_or(&*message, |(before, _)| before);
            (message.to_owned(), "correct the file; indent with spaces and put globs in quotes".to_owned())
        }
    };
    ErrorKind::Settings.error(message).at(span).help(help)
}

/// Where a word first stands outside a comment, for faults that are found after parsing.
pub fn span_of(file: &RepoPath, text: &str, word: &str) -> Span {
    let found = text.lines().zip(1..).find_map(|(line, number)| {
        let column = line.split('#').next()?.find(word)?;
        Some(Span::at(file, number, column as u64 + 1))
    });
    found.unwrap_or_else(|| Span::start_of(file))
}
