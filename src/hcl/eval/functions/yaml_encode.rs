//! `yamlencode`, with the layout that Terraform gives.

use super::arguments::text;
use super::limits::Buffer;
use super::{Failure, Outcome, Value};

const FOLD_PAST_COLUMN: usize = 80;
const LONGEST_SIMPLE_KEY: usize = 128;

pub fn yamlencode(value: &Value) -> Outcome {
    let mut writer = Writer::default();
    writer.value(value, 0)?;
    writer.start_line(0)?;
    if matches!(value, Value::Null | Value::Bool(_) | Value::Number(_)) {
        writer.push("...\n")?;
    }
    Ok(writer.output.into())
}

#[derive(Default)]
struct Writer {
    output: Buffer,
    column: usize,
}

impl Writer {
    fn push(&mut self, text: &str) -> Outcome<()> {
        self.column += text.chars().count();
        self.output.push(text)
    }

    fn start_line(&mut self, indent: usize) -> Outcome<()> {
        self.output.push(if self.column > 0 { "\n" } else { "" })?;
        self.column = indent;
        self.output.repeat(' ', indent)
    }

    /// Writes from the current column; any further lines start at `indent`.
    fn value(&mut self, value: &Value, indent: usize) -> Outcome<()> {
        match value {
            Value::Null => self.push("null"),
            Value::String(string) => self.string(string, indent.max(2)),
            Value::List(items) | Value::Set(items) if items.is_empty() => self.push("[]"),
            Value::Object(attributes) if attributes.is_empty() => self.push("{}"),
            Value::List(items) | Value::Set(items) => {
                items.iter().enumerate().try_for_each(|(place, item)| {
                    if place > 0 {
                        self.start_line(indent)?;
                    }
                    self.push("- ")?;
                    self.value(item, indent + 2)
                })
            }
            Value::Object(attributes) => {
                attributes.iter().enumerate().try_for_each(|(place, (key, item))| {
                    if place > 0 {
                        self.start_line(indent)?;
                    }
                    self.entry(key, item, indent)
                })
            }
            _ => self.push(&text(value)?),
        }
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) -> Outcome<()> {
        if key.len() > LONGEST_SIMPLE_KEY || key.contains(['\n', '\r']) {
            return Err(Failure::Unsupported);
        }
        self.quoted(key, None)?;
        self.push(":")?;
        let inner = if value.as_items().is_some() { indent } else { indent + 2 };
        let is_block = value.as_items().is_some_and(|items| !items.is_empty())
            || value.as_object().is_some_and(|attributes| !attributes.is_empty());
        if is_block { self.start_line(inner) } else { self.push(" ") }?;
        self.value(value, inner)
    }

    fn string(&mut self, string: &str, indent: usize) -> Outcome<()> {
        let needs_escapes = string.contains(|c| c != '\n' && !is_printable(c));
        if !string.contains('\n') || string.contains(" \n") || string.ends_with(' ') || needs_escapes {
            return self.quoted(string, Some(indent));
        }
        if string == "\n" || string.ends_with("\n\n") {
            return Err(Failure::Unsupported);
        }
        self.push(if string.starts_with([' ', '\n']) { "|2" } else { "|" })?;
        self.push(if string.ends_with('\n') { "" } else { "-" })?;
        string.lines().try_for_each(|line| {
            self.output.push("\n")?;
            self.output.repeat(' ', if line.is_empty() { 0 } else { indent })?;
            self.push(line)
        })
    }

    fn quoted(&mut self, string: &str, fold_to: Option<usize>) -> Outcome<()> {
        self.push("\"")?;
        for (place, character) in string.char_indices() {
            let (before, after) = (&string[..place], &string[place + character.len_utf8()..]);
            let inside = !before.is_empty() && !before.ends_with(' ') && !after.is_empty();
            match (character, fold_to) {
                (' ', Some(indent)) if inside && self.column > FOLD_PAST_COLUMN => {
                    self.start_line(indent)?;
                    self.push(if after.starts_with(' ') { "\\" } else { "" })
                }
                ('"', _) => self.push("\\\""),
                ('\\', _) => self.push(r"\\"),
                ('\n', _) => self.push(r"\n"),
                ('\r', _) => self.push(r"\r"),
                ('\t', _) => self.push(r"\t"),
                _ if is_printable(character) => self.push(character.encode_utf8(&mut [0; 4])),
                _ => Err(Failure::Unsupported),
            }?;
        }
        self.push("\"")
    }
}

fn is_printable(character: char) -> bool {
    matches!(character, ' '..='~' | '\u{a0}'..'\u{2028}' | '\u{202a}'..='\u{d7ff}')
}
