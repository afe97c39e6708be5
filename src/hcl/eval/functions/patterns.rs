//! Functions that take a regular expression in Go's syntax.

use std::cell::RefCell;
use std::rc::Rc;

use regex::{Captures, Match, Regex};
use rustc_hash::FxHashMap;

use super::arguments::text;
use super::limits::{Buffer, SizeLimit, bounded_list};
use super::{Failure, Outcome, Value, invalid};

const MOST_CACHED: usize = 256;
const LONGEST_PATTERN: usize = 64 << 10;
/// The most groups in a pattern. A search needs memory for every group at every state of the pattern.
const MOST_GROUPS: usize = 256;

pub fn regex(pattern: &Value, string: &Value) -> Outcome {
    let pattern = compile(&text(pattern)?)?;
    let string = text(string)?;
    groups(&pattern, &pattern.captures(&string).ok_or_else(|| invalid("the pattern does not match"))?)
}

pub fn regexall(pattern: &Value, string: &Value) -> Outcome {
    let pattern = compile(&text(pattern)?)?;
    bounded_list(pattern.captures_iter(&text(string)?).map(|found| groups(&pattern, &found)))
}

pub fn replace(string: &Value, search: &Value, replacement: &Value) -> Outcome {
    let (string, search, replacement) = (text(string)?, text(search)?, text(replacement)?);
    let Some(pattern) = search.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        let mut replaced = Buffer::default();
        for (place, part) in string.split(&*search).enumerate() {
            replaced.push(if place > 0 { &replacement } else { "" })?;
            replaced.push(part)?;
        }
        return Ok(replaced.into());
    };
    let references = replacement.matches('$').count();
    let (mut replaced, mut budget, mut done) = (String::new(), SizeLimit::default(), 0);
    for found in compile(pattern)?.captures_iter(&string) {
        let whole = found.get_match();
        budget.spend(references.saturating_mul(whole.len()))?;
        budget.spend(replacement.len() + whole.start() - done)?;
        replaced.push_str(&string[done..whole.start()]);
        found.expand(&replacement, &mut replaced);
        done = whole.end();
    }
    budget.spend(string.len() - done)?;
    Ok((replaced + &string[done..]).into())
}

/// The match itself, a list of its groups, or an object of its named groups.
fn groups(pattern: &Regex, found: &Captures) -> Outcome {
    let value = |group: Option<Match>| group.map_or(Value::Null, |group| group.as_str().into());
    let values = bounded_list(found.iter().skip(1).map(|group| Ok(value(group))))?;
    let names: Vec<_> = pattern.capture_names().flatten().collect();
    match values.as_items().unwrap_or_default() {
        [] => Ok(value(found.get(0))),
        _ if names.is_empty() => Ok(values),
        all if all.len() == names.len() => Ok(Value::object(names.into_iter().zip(all.iter().cloned()))),
        _ => Err(invalid("the pattern mixes named and unnamed groups")),
    }
}

fn compile(pattern: &str) -> Outcome<Rc<Regex>> {
    thread_local! {
        static COMPILED: RefCell<FxHashMap<String, Option<Rc<Regex>>>> = RefCell::default();
    }
    if pattern.len() > LONGEST_PATTERN {
        return Err(Failure::TooLarge);
    }
    let compiled = COMPILED.with_borrow_mut(|cache| {
        if let Some(compiled) = cache.get(pattern) {
            return compiled.clone();
        }
        if cache.len() == MOST_CACHED {
            cache.clear();
        }
        let compiled = Regex::new(&from_go_syntax(pattern)).ok();
        let compiled = compiled.filter(|regex| regex.captures_len() <= MOST_GROUPS).map(Rc::new);
        cache.insert(pattern.to_owned(), compiled.clone());
        compiled
    });
    // Go may accept a pattern that is refused here.
    compiled.ok_or(Failure::Unsupported)
}

/// Translates a pattern. In Go, `\d`, `\s`, `\w` and `\b` are ASCII, classes do not nest, and a stray brace is a
/// literal.
fn from_go_syntax(pattern: &str) -> String {
    let mut translated = String::new();
    let mut class_start = None;
    let mut rest = pattern;
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        let through = |end: &str| rest.find(end).map_or(rest.len(), |place| place + end.len());
        match (character, class_start) {
            ('\\', _) if rest.starts_with(r"\Q") => {
                length = through(r"\E");
                translated += &regex::escape(rest[2..length].strip_suffix(r"\E").unwrap_or(&rest[2..length]));
            }
            ('\\', _) => {
                let braced = [r"\p{", r"\P{", r"\x{"].iter().any(|start| rest.starts_with(start));
                length = if braced { through("}") } else { rest.chars().take(2).map(char::len_utf8).sum() };
                translated += from_go_escape(&rest[..length]);
            }
            ('[', None) => {
                length = if rest.starts_with("[^") { 2 } else { 1 };
                translated += &rest[..length];
                class_start = Some(translated.len());
            }
            ('[', Some(_)) if rest.starts_with("[:") => {
                length = through(":]");
                translated += &rest[..length];
            }
            (']', Some(start)) if start < translated.len() => {
                translated.push(']');
                class_start = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => translated.extend(['\\', character]),
            ('-', Some(_)) if translated.ends_with('-') => translated += r"\-",
            ('{', None) if !is_repetition(&rest[1..]) => translated += r"\{",
            _ => translated.push(character),
        }
        rest = &rest[length..];
    }
    translated
}

fn from_go_escape(escape: &str) -> &str {
    match escape {
        r"\d" => "[0-9]",
        r"\D" => "[^0-9]",
        r"\s" => r"[\t\n\f\r ]",
        r"\S" => r"[^\t\n\f\r ]",
        r"\w" => "[0-9A-Za-z_]",
        r"\W" => "[^0-9A-Za-z_]",
        r"\b" => r"(?-u:\b)",
        r"\B" => r"(?-u:\B)",
        r"\<" => "<",
        r"\>" => ">",
        other => other,
    }
}

fn is_repetition(after_brace: &str) -> bool {
    after_brace.starts_with(|c: char| c.is_ascii_digit())
        && after_brace.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',').starts_with('}')
}
