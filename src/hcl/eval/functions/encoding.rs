//! Base64, URL and CSV encodings.

use std::collections::BTreeSet;
use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::arguments::text;
use super::limits::{Buffer, bounded_list, fit};
use super::{Failure, Outcome, invalid};
use crate::hcl::eval::{MAX_VALUE_WEIGHT, Text, Value};

pub const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
const ESCAPED_IN_A_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

fn to_base64(bytes: &[u8]) -> Outcome {
    fit(bytes.len() / 3 * 4)?;
    Ok(BASE64.encode(bytes).into())
}

fn from_base64(encoded: &Value) -> Outcome<Vec<u8>> {
    BASE64.decode(text(encoded)?.replace(['\r', '\n'], "")).map_err(|_| invalid("the text is not base64"))
}

pub fn base64encode(string: &Value) -> Outcome {
    to_base64(text(string)?.as_bytes())
}

pub fn base64decode(encoded: &Value) -> Outcome {
    String::from_utf8(from_base64(encoded)?).map(Value::from).map_err(|_| invalid("the result is not UTF-8"))
}

pub fn base64gunzip(encoded: &Value) -> Outcome {
    let (compressed, mut bytes) = (from_base64(encoded)?, Vec::new());
    let mut decoder = flate2::read::MultiGzDecoder::new(&*compressed).take(MAX_VALUE_WEIGHT as u64 + 1);
    decoder.read_to_end(&mut bytes).map_err(|_| invalid("the data is not gzip"))?;
    fit(bytes.len())?;
    String::from_utf8(bytes).map(Value::from).map_err(|_| Failure::Unsupported)
}

pub fn textencodebase64(string: &Value, encoding: &Value) -> Outcome {
    let string = text(string)?;
    let to_bytes = match &*text(encoding)?.to_ascii_uppercase() {
        "UTF-8" => return to_base64(string.as_bytes()),
        "UTF-16LE" => u16::to_le_bytes,
        "UTF-16BE" => u16::to_be_bytes,
        _ => return Err(Failure::Unsupported),
    };
    fit(string.encode_utf16().count() * 2)?;
    to_base64(&string.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>())
}

pub fn textdecodebase64(encoded: &Value, encoding: &Value) -> Outcome {
    let bytes = from_base64(encoded)?;
    let from_utf16 = |unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect(),
        _ => None,
    };
    let decoded: Option<String> = match &*text(encoding)?.to_ascii_uppercase() {
        "UTF-8" => String::from_utf8(bytes).ok(),
        "UTF-16LE" => from_utf16(u16::from_le_bytes),
        "UTF-16BE" => from_utf16(u16::from_be_bytes),
        _ => None,
    };
    decoded.map(Value::from).ok_or(Failure::Unsupported)
}

pub fn urlencode(string: &Value) -> Outcome {
    let mut encoded = Buffer::default();
    utf8_percent_encode(&text(string)?, ESCAPED_IN_A_QUERY)
        .try_for_each(|piece| encoded.push(if piece == "%20" { "+" } else { piece }))?;
    Ok(encoded.into())
}

pub fn urldecode(encoded: &Value) -> Outcome {
    let encoded = text(encoded)?.replace('+', " ");
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !encoded.split('%').skip(1).all(is_escape) {
        return Err(invalid("a `%` is not followed by two hexadecimal digits"));
    }
    Ok(Value::from(&*percent_decode_str(&encoded).decode_utf8().map_err(|_| Failure::Unsupported)?))
}

pub fn csvdecode(document: &Value) -> Outcome {
    // Terraform keeps a byte order mark in the first name. After a blank line, so does this reader.
    let document = format!("\n{}\n", text(document)?).replace("\r\n", "\n");
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.has_headers(false).terminator(csv::Terminator::Any(b'\n'));
    let records = reader.from_reader(document.as_bytes()).into_records();
    let mut rows = records.map(|row| row.map_err(|_| invalid("the rows differ in their number of fields")));
    let header = rows.next().ok_or_else(|| invalid("the text has no header line"))??;
    fit(header.len() * Value::Null.weight())?;
    let names: Vec<Text> = header.iter().map(Text::from).collect();
    if BTreeSet::from_iter(&names).len() < names.len() {
        return Err(invalid("two columns have the same name"));
    }
    bounded_list(rows.map(|row| Ok(Value::object(names.iter().cloned().zip(row?.iter().map(Value::from))))))
}
