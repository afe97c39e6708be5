//! The order that directory names such as `01-network` and `02-dns` promise.

use std::cmp::Ordering;

use regex::Regex;

use crate::path::RepoPath;

/// Compares the first segments in which two paths differ, if both are numbered.
pub fn compare(a: &RepoPath, b: &RepoPath, pattern: Option<&Regex>) -> Option<Ordering> {
    let (a, b) = a.segments().zip(b.segments()).find(|(a, b)| a != b)?;
    let (a, b) = (number(a, pattern)?, number(b, pattern)?);
    Some(a.len().cmp(&b.len()).then(a.cmp(b)))
}

/// The digits, without leading zeros, so that a number of any length compares.
fn number<'a>(segment: &'a str, pattern: Option<&Regex>) -> Option<&'a str> {
    let is_digit = |next: char| next.is_ascii_digit();
    let marked = match pattern {
        Some(pattern) => pattern.find(segment)?.as_str(),
        None => Some(segment).filter(|name| {
            name.starts_with(is_digit) && name.trim_start_matches(is_digit).starts_with(['-', '_', '.'])
        })?,
    };
    let digits = marked[marked.find(is_digit)?..].split(|next| !is_digit(next)).next()?;
    Some(digits.trim_start_matches('0'))
}
