//! A phrase is a few of tgpipe's own words, with each name from the repository in backticks. It can be shown on a
//! terminal and in Markdown.

use std::fmt::Display;

use crate::diagnostic::printable;

/// A name for a phrase.
pub fn quoted(name: impl Display) -> String {
    format!("`{}`", name.to_string().replace('`', "'"))
}

/// A phrase for a terminal.
pub fn plain(phrase: &str) -> String {
    printable(&phrase.replace('`', ""))
}

/// Such as "a, b and 3 more".
pub fn first_few(items: impl IntoIterator<Item = String>, shown: usize, unlisted: usize) -> String {
    let mut items = items.into_iter();
    let listed = Vec::from_iter(items.by_ref().take(shown)).join(", ");
    match items.count().saturating_add(unlisted) {
        0 => listed,
        rest => format!("{listed} and {rest} more"),
    }
}
