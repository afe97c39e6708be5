//! `jsondecode` and `jsonencode`.

use std::fmt;

use rust_decimal::Decimal;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::arguments::text;
use super::limits::{Buffer, SizeLimit};
use super::numbers::inexact;
use super::{Failure, Outcome, invalid};
use crate::hcl::eval::{Attributes, Value};

const REPEATED_KEY: &str = "a key is repeated with a value of another type";

pub fn jsondecode(document: &Value) -> Outcome {
    let document = text(document)?;
    let mut parser = serde_json::Deserializer::from_str(document.trim_start_matches('\u{feff}'));
    let decoded = Decoder(&mut SizeLimit::default()).deserialize(&mut parser);
    decoded.and_then(|value| parser.end().map(|()| value)).map_err(|error| {
        let message = error.to_string();
        if message.starts_with(REPEATED_KEY) {
            invalid(message)
        } else if error.is_data() || message.starts_with("recursion limit") {
            Failure::TooLarge
        } else if message.contains("hex escape") || message.contains("out of range") {
            // Go accepts half a surrogate pair, and a number of any size.
            Failure::Unsupported
        } else {
            invalid(format!("the text is not JSON: {message}"))
        }
    })
}

struct Decoder<'a>(&'a mut SizeLimit);

impl Decoder<'_> {
    fn spend<E: de::Error>(&mut self, weight: usize) -> Result<(), E> {
        self.0.spend(weight).map_err(|_| E::custom("too large"))
    }
}

impl<'de> DeserializeSeed<'de> for Decoder<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(mut self, parser: D) -> Result<Value, D::Error> {
        self.spend(Value::Null.weight())?;
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Decoder<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Number(number.into()))
    }

    /// Only a float's first 15 digits are sure to be the ones that were written.
    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        let decimal = Decimal::from_str_exact(&number.to_string()).ok();
        let short = decimal.filter(|decimal| decimal.mantissa().abs() < 10i128.pow(f64::DIGITS));
        Ok(short.map_or_else(inexact, Value::Number))
    }

    fn visit_str<E: de::Error>(mut self, string: &str) -> Result<Value, E> {
        self.spend(string.len()).map(|()| string.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element_seed(Decoder(self.0))? {
            items.push(item);
        }
        Ok(Value::list(items))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Value, A::Error> {
        let mut attributes = Attributes::new();
        while let Some(key) = map.next_key::<String>()? {
            self.spend(key.len())?;
            let value = map.next_value_seed(Decoder(self.0))?;
            if attributes
                .insert(key.into(), value.clone())
                .is_some_and(|earlier| !have_one_type(&earlier, &value))
            {
                return Err(de::Error::custom(REPEATED_KEY));
            }
        }
        Ok(attributes.into())
    }
}

fn have_one_type(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::List(a), Value::List(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| have_one_type(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| have_one_type(a, b))
        }
        _ => std::mem::discriminant(a) == std::mem::discriminant(b),
    }
}

pub fn jsonencode(value: &Value) -> Outcome {
    let mut output = Buffer::default();
    write(value, &mut output)?;
    Ok(output.into())
}

fn write(value: &Value, output: &mut Buffer) -> Outcome<()> {
    match value {
        Value::Null => output.push("null"),
        Value::String(string) => write_string(string, output),
        Value::List(items) | Value::Set(items) => {
            output.push("[")?;
            for (place, item) in items.iter().enumerate() {
                output.push(if place > 0 { "," } else { "" })?;
                write(item, output)?;
            }
            output.push("]")
        }
        Value::Object(attributes) => {
            output.push("{")?;
            for (place, (key, item)) in attributes.iter().enumerate() {
                output.push(if place > 0 { "," } else { "" })?;
                write_string(key, output)?;
                output.push(":")?;
                write(item, output)?;
            }
            output.push("}")
        }
        _ => output.push(&text(value)?),
    }
}

/// Writes a JSON string. Like Go, it also escapes the characters that are special in HTML.
fn write_string(string: &str, output: &mut Buffer) -> Outcome<()> {
    output.push("\"")?;
    string.chars().try_for_each(|character| match character {
        '"' => output.push("\\\""),
        '\\' => output.push(r"\\"),
        '\n' => output.push(r"\n"),
        '\r' => output.push(r"\r"),
        '\t' => output.push(r"\t"),
        '\u{8}' => output.push(r"\b"),
        '\u{c}' => output.push(r"\f"),
        ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
            output.push(&format!("\\u{:04x}", character as u32))
        }
        _ => output.push_char(character),
    })?;
    output.push("\"")
}
