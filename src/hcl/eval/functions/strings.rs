//! Functions on strings.

use std::collections::BTreeSet;

use unicode_segmentation::UnicodeSegmentation;

use super::arguments::{count, expected, integer, items, text, wrong_count};
use super::limits::{Buffer, bounded_list};
use super::{Outcome, Value};

pub fn chomp(string: &Value) -> Outcome {
    Ok(text(string)?.trim_end_matches(['\r', '\n']).into())
}

pub fn startswith(string: &Value, start: &Value) -> Outcome {
    Ok(text(string)?.starts_with(&*text(start)?).into())
}

pub fn endswith(string: &Value, end: &Value) -> Outcome {
    Ok(text(string)?.ends_with(&*text(end)?).into())
}

pub fn strcontains(string: &Value, part: &Value) -> Outcome {
    Ok(text(string)?.contains(&*text(part)?).into())
}

pub fn indent(spaces: &Value, string: &Value) -> Outcome {
    let spaces = count(spaces)?;
    let mut indented = Buffer::default();
    for line in text(string)?.split_inclusive('\n') {
        indented.push(line)?;
        indented.repeat(' ', if line.ends_with('\n') { spaces } else { 0 })?;
    }
    Ok(indented.into())
}

pub fn join(separator: &Value, lists: &[Value]) -> Outcome {
    if lists.is_empty() {
        return Err(wrong_count());
    }
    let separator = text(separator)?;
    let all = lists.iter().map(items).collect::<Outcome<Vec<_>>>()?;
    let mut joined = Buffer::default();
    for (place, item) in all.into_iter().flatten().enumerate() {
        joined.push(if place > 0 { &separator } else { "" })?;
        joined.push(&item.with_holes().ok_or_else(|| expected("a string", item))?)?;
    }
    Ok(joined.made_from(lists))
}

pub fn lower(string: &Value) -> Outcome {
    Ok(text(string)?.chars().filter_map(|letter| letter.to_lowercase().next()).collect::<String>().into())
}

/// A letter in upper case. Go maps one character to one, so `ß` is unchanged.
fn capital(letter: char) -> char {
    let mut capitals = letter.to_uppercase();
    if capitals.len() == 1 { capitals.next().unwrap_or(letter) } else { letter }
}

pub fn upper(string: &Value) -> Outcome {
    Ok(text(string)?.chars().map(capital).collect::<String>().into())
}

pub fn title(string: &Value) -> Outcome {
    let separates = |c: char| c.is_whitespace() || c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_';
    let string = text(string)?;
    let previous = std::iter::once(' ').chain(string.chars());
    let titled =
        string.chars().zip(previous).map(|(c, before)| if separates(before) { capital(c) } else { c });
    Ok(titled.collect::<String>().into())
}

pub fn split(separator: &Value, string: &Value) -> Outcome {
    let (separator, string) = (text(separator)?, text(string)?);
    let parts = string.split(&*separator).filter(|part| !(part.is_empty() && separator.is_empty()));
    bounded_list(parts.map(|part| Ok(part.into())))
}

pub fn strrev(string: &Value) -> Outcome {
    Ok(text(string)?.graphemes(true).rev().collect::<String>().into())
}

pub fn substr(string: &Value, offset: &Value, length: &Value) -> Outcome {
    let (string, offset, length) = (text(string)?, integer(offset)?, integer(length)?);
    let distance = offset.unsigned_abs() as usize;
    let start = if offset < 0 { string.graphemes(true).count().saturating_sub(distance) } else { distance };
    // After a negative offset, Terraform takes a length of zero to mean the rest.
    let length = if length < 0 || length == 0 && offset < 0 { usize::MAX } else { length as usize };
    Ok(string.graphemes(true).skip(start).take(length).collect::<String>().into())
}

pub fn trim(string: &Value, characters: &Value) -> Outcome {
    let mut unwanted = BTreeSet::new();
    unwanted.extend(text(characters)?.chars());
    Ok(text(string)?.trim_matches(|character| unwanted.contains(&character)).into())
}

pub fn trimprefix(string: &Value, start: &Value) -> Outcome {
    let string = text(string)?;
    Ok(string.strip_prefix(&*text(start)?).unwrap_or(&string).into())
}

pub fn trimsuffix(string: &Value, end: &Value) -> Outcome {
    let string = text(string)?;
    Ok(string.strip_suffix(&*text(end)?).unwrap_or(&string).into())
}

pub fn trimspace(string: &Value) -> Outcome {
    Ok(text(string)?.trim().into())
}
