//! Functions on timestamps.

use std::sync::LazyLock;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use regex::{Captures, Regex};
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::arguments::text;
use super::limits::Buffer;
use super::{Failure, Outcome, Value, invalid};

/// RFC 3339, and the looser forms of YAML.
static TIMESTAMP: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let time = r"(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d+))?(Z|([-+])(\d\d):(\d\d))?";
    Regex::new(&format!(r"(?-u)^(\d{{4}})-(\d\d?)-(\d\d?)(?:(?:[Tt]| +){time})?$")).ok()
});

struct Timestamp {
    local: DateTime,
    /// Minutes ahead of UTC; `None` if no zone was written.
    offset: Option<i64>,
}

impl Timestamp {
    fn read(source: &str) -> Option<Self> {
        let found: Captures = TIMESTAMP.as_ref()?.captures(source)?;
        let part = |group| found.get(group).map_or("", |part| part.as_str());
        let small = |group| part(group).parse::<i8>().unwrap_or(0);
        let nanoseconds = format!("{:0<9.9}", part(7)).parse().ok()?;
        let year = part(1).parse().ok()?;
        let local =
            DateTime::new(year, small(2), small(3), small(4), small(5), small(6), nanoseconds).ok()?;
        let minutes = i64::from(small(10)) * 60 + i64::from(small(11));
        let offset = found.get(8).map(|_| if part(9) == "-" { -minutes } else { minutes });
        Some(Self { local, offset })
    }

    fn of(value: &Value) -> Outcome<Self> {
        let source = text(value)?;
        let parsed = Self::read(&source).filter(|parsed| parsed.offset.is_some());
        let parsed = parsed.ok_or_else(|| invalid("the timestamp is not in RFC 3339 form"))?;
        // Versions differ in which of the looser forms they accept.
        let strict = source.starts_with(&parsed.local.strftime("%Y-%m-%dT%H:%M:%S").to_string());
        if strict { Ok(parsed) } else { Err(Failure::Unsupported) }
    }

    fn zone(&self, separator: &str, utc: Option<&str>) -> String {
        let minutes = self.offset.unwrap_or(0);
        let sign = if minutes < 0 { '-' } else { '+' };
        match utc {
            Some(name) if minutes == 0 => name.to_owned(),
            _ => format!("{sign}{:02}{separator}{:02}", minutes.abs() / 60, minutes.abs() % 60),
        }
    }

    fn to_value(&self) -> Value {
        format!("{}{}", self.local.strftime("%Y-%m-%dT%H:%M:%S"), self.zone(":", Some("Z"))).into()
    }

    fn since_epoch(&self) -> SignedDuration {
        self.local.duration_since(DateTime::ZERO) - SignedDuration::from_mins(self.offset.unwrap_or(0))
    }

    fn field(&self, verb: &str) -> Outcome<String> {
        let directive = match verb {
            "YYYY" => "%Y",
            "YY" => return Ok(format!("{:02}", self.local.year() % 100)),
            "MMMM" => "%B",
            "MMM" => "%b",
            "MM" => "%m",
            "M" => "%-m",
            "DD" => "%d",
            "D" => "%-d",
            "EEEE" => "%A",
            "EEE" => "%a",
            "hh" => "%H",
            "h" => "%-H",
            "HH" => "%I",
            "H" => "%-I",
            "AA" => "%p",
            "aa" => "%P",
            "mm" => "%M",
            "m" => "%-M",
            "ss" => "%S",
            "s" => "%-S",
            "ZZZZZ" => return Ok(self.zone(":", None)),
            "ZZZZ" => return Ok(self.zone("", None)),
            "ZZZ" => return Ok(self.zone("", Some("UTC"))),
            "Z" => return Ok(self.zone(":", Some("Z"))),
            _ => return Err(invalid("the date format has an unknown verb")),
        };
        Ok(self.local.strftime(directive).to_string())
    }
}

/// A YAML date or time, as RFC 3339. A `T` needs a zone, and a space allows none.
pub fn from_yaml(source: &str) -> Option<Value> {
    let parsed = Timestamp::read(source)?;
    (parsed.offset.is_some() == source.contains(['T', 't'])).then(|| parsed.to_value())
}

pub fn formatdate(format: &Value, timestamp: &Value) -> Outcome {
    let (format, timestamp) = (text(format)?, Timestamp::of(timestamp)?);
    let (mut output, mut rest, mut quoted) = (Buffer::default(), &*format, false);
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        if rest.starts_with("''") {
            length = 2;
            output.push("'")?;
        } else if character == '\'' {
            quoted = !quoted;
        } else if character.is_ascii_alphabetic() && !quoted {
            length = rest.len() - rest.trim_start_matches(character).len();
            output.push(&timestamp.field(&rest[..length])?)?;
        } else {
            output.push_char(character)?;
        }
        rest = &rest[length..];
    }
    if quoted { Err(invalid("the date format has an unclosed quote")) } else { Ok(output.into()) }
}

pub fn timeadd(timestamp: &Value, duration: &Value) -> Outcome {
    let timestamp = Timestamp::of(timestamp)?;
    let duration = parse_duration(&text(duration)?).ok_or_else(|| invalid("the duration is malformed"))?;
    let local = timestamp.local.checked_add(duration).ok().filter(|local| local.year() >= 0);
    Ok(Timestamp { local: local.ok_or(Failure::Unsupported)?, ..timestamp }.to_value())
}

pub fn timecmp(a: &Value, b: &Value) -> Outcome {
    let order = Timestamp::of(a)?.since_epoch().cmp(&Timestamp::of(b)?.since_epoch());
    Ok(Value::Number((order as i8).into()))
}

/// Go's form, such as `-1h30.5m`.
fn parse_duration(source: &str) -> Option<SignedDuration> {
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = source.strip_prefix(['-', '+']).unwrap_or(source);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let mut total = 0i64;
    loop {
        let (amount, after) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, after) = after.split_at(after.find(in_number).unwrap_or(after.len()));
        let nanoseconds: i64 = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        total =
            total.checked_add(amount.parse::<Decimal>().ok()?.checked_mul(nanoseconds.into())?.to_i64()?)?;
        rest = after;
        if rest.is_empty() {
            return Some(SignedDuration::from_nanos(if source.starts_with('-') { -total } else { total }));
        }
    }
}
