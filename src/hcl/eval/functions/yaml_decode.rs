//! `yamldecode`, which types scalars and merges keys in a way of its own, and so works from the parser's events.

use std::sync::LazyLock;

use regex::Regex;
use rust_decimal::Decimal;
use rustc_hash::FxHashMap;
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, ScanError, Tag};

use super::arguments::text;
use super::limits::SizeLimit;
use super::numbers::inexact;
use super::time::from_yaml;
use super::{Failure, Outcome, invalid};
use crate::hcl::eval::{Attributes, MAX_VALUE_DEPTH, Value};

/// The most bytes that are parsed again. Each comment with no space before it costs another pass over the document.
const MAX_BYTES_READ_AGAIN: usize = 64 << 20;

/// A sequence or mapping whose end is still to come. A mapping's keys and values alternate.
struct Open {
    anchor: usize,
    children: Vec<Value>,
}

pub fn yamldecode(document: &Value) -> Outcome {
    let mut document = text(document)?.trim_start_matches('\u{feff}').to_owned();
    let mut read_again = 0;
    loop {
        let (mut refusal, mut line) = (None, 1);
        let mut options = Options::default();
        (options.block_scalar_eof_without_line_feed, options.emit_comments) = (true, false);
        let events = Parser::new_from_str_with_options(&document, options);
        let value = build(events.map_while(|event| {
            let (event, span) = event.map_err(|error| refusal = Some(error)).ok()?;
            line = span.start.line();
            Some(event)
        }));
        let Some(refusal) = refusal else {
            return value.map_err(|failure| match failure {
                Failure::Unreadable(why) => Failure::Unreadable(format!("line {line}: {why}")),
                other => other,
            });
        };
        // Terragrunt needs no space before a comment, except after plain text.
        match touching_comment(&document, &refusal).filter(|_| read_again < MAX_BYTES_READ_AGAIN) {
            Some(start) => {
                document.insert(start, ' ');
                read_again += start;
            }
            // Terragrunt's parser may accept what this one refuses.
            None => {
                let (line, column) = (refusal.marker().line(), refusal.marker().col() + 1);
                return Err(Failure::Unreadable(format!("line {line}, column {column}: {}", refusal.info())));
            }
        }
    }
}

/// The position of the `#` that the parser refused for having no space before it.
fn touching_comment(document: &str, refusal: &ScanError) -> Option<usize> {
    let start = refusal.marker().byte_offset()?;
    let (before, rest) = document.split_at_checked(start)?;
    (rest.starts_with('#') && !before.ends_with(char::is_whitespace)).then_some(start)
}

fn build<'t>(events: impl Iterator<Item = Event<'t>>) -> Outcome {
    let mut open: Vec<Open> = Vec::new();
    let mut anchors = FxHashMap::<usize, Value>::default();
    let mut budget = SizeLimit::default();
    let mut root = None;
    for event in events {
        let (anchor, value) = match event {
            Event::DocumentStart { .. } if root.is_some() => {
                return Err(invalid("the text has more than one YAML document"));
            }
            Event::SequenceStart { anchor_id, tag, .. } | Event::MappingStart { anchor_id, tag, .. } => {
                if tag.is_some_and(|tag| tag.is_custom()) {
                    return Err(unsupported("this tag"));
                }
                if open.len() == MAX_VALUE_DEPTH {
                    return Err(Failure::TooLarge);
                }
                budget.spend(Value::Null.weight())?;
                open.push(Open { anchor: anchor_id, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } => {
                let ended = open.pop().ok_or(Failure::Unsupported)?;
                (ended.anchor, Value::list(ended.children))
            }
            Event::MappingEnd { .. } => {
                let ended = open.pop().ok_or(Failure::Unsupported)?;
                (ended.anchor, mapping(&ended.children)?)
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                (anchor_id, budget.admit(scalar(&value, &style, tag.as_deref())?)?)
            }
            Event::Alias { anchor_id, .. } => {
                let value =
                    anchors.get(&anchor_id).ok_or_else(|| invalid("a YAML anchor contains itself"))?;
                (0, budget.admit(value.clone())?)
            }
            _ => continue,
        };
        if value.depth() > MAX_VALUE_DEPTH {
            return Err(Failure::TooLarge);
        }
        if anchor != 0 {
            anchors.insert(anchor, value.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(value),
            None => root = Some(value),
        }
    }
    root.ok_or_else(|| invalid("the text has no YAML document; an empty one is written `---`"))
}

fn unsupported(what: &str) -> Failure {
    Failure::Unreadable(format!("{what} is not supported"))
}

/// Builds an object from alternating keys and values. A later entry wins, even if it is a merge key.
fn mapping(children: &[Value]) -> Outcome {
    let mut attributes = Attributes::new();
    for [key, value] in children.as_chunks().0 {
        if key.as_str() == Some("<<") {
            // Only some versions can merge a list of mappings.
            let merged = value
                .as_object()
                .ok_or_else(|| unsupported("a `<<` of several mappings, in the one that ends here,"))?;
            attributes.extend(merged.clone());
        } else if key.is_known() {
            attributes.insert(text(key)?, value.clone());
        } else {
            return Err(unsupported("a key of the mapping that ends here"));
        }
    }
    Ok(attributes.into())
}

fn scalar(source: &str, style: &ScalarStyle, tag: Option<&Tag>) -> Outcome {
    let is_plain = matches!(style, ScalarStyle::Plain { .. });
    let Some(tag) = tag else {
        return Ok(if is_plain { plain(source) } else { source.into() });
    };
    match (tag.core_suffix(), plain(source)) {
        (Some("str"), _) => Ok(source.into()),
        (Some("int" | "float"), value @ Value::Number(_))
        | (Some("bool"), value @ Value::Bool(_))
        | (Some("null"), value @ Value::Null)
            if is_plain =>
        {
            Ok(value)
        }
        _ => Err(unsupported("this tag")),
    }
}

fn plain(source: &str) -> Value {
    match source {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if !source.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => source.into(),
        _ => number(source).or_else(|| from_yaml(source)).unwrap_or_else(|| source.into()),
    }
}

/// Parses a number. A leading zero does not make it octal.
fn number(source: &str) -> Option<Value> {
    static NUMBER: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let decimal = r"(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?";
        Regex::new(&format!(r"^(0o[0-7]+|0x[0-9a-fA-F]+|[-+]?({decimal}|\.(inf|Inf|INF)))$")).ok()
    });
    NUMBER.as_ref().filter(|pattern| pattern.is_match(source))?;
    let number = match source.split_at_checked(2) {
        Some(("0o", digits)) => u64::from_str_radix(digits, 8).ok().map(Decimal::from),
        Some(("0x", digits)) => u64::from_str_radix(digits, 16).ok().map(Decimal::from),
        _ => Value::from(source).to_number(),
    };
    Some(number.map_or_else(inexact, Value::Number))
}
