//! Converts an argument to the type of its parameter. Each conversion fails on an unknown.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::{Failure, Outcome, invalid};
use crate::hcl::eval::{Attributes, Text, Value};

pub fn wrong_count() -> Failure {
    invalid("wrong number of arguments")
}

pub fn expected(what: &str, found: &Value) -> Failure {
    invalid(format!("expected {what}, found {}", found.type_name()))
}

pub fn text(value: &Value) -> Outcome<Text> {
    value.to_text().ok_or_else(|| expected("a string", value))
}

pub fn flag(value: &Value) -> Outcome<bool> {
    value.to_bool().ok_or_else(|| expected("a bool", value))
}

pub fn number(value: &Value) -> Outcome<Decimal> {
    value.to_number().ok_or_else(|| match value.as_str() {
        // Terraform's numbers have a wider range, and may have a binary exponent.
        Some(text) if text.replacen(['p', 'P'], "e", 1).parse::<f64>().is_ok() => Failure::Unsupported,
        _ => expected("a number", value),
    })
}

pub fn big_integer(value: &Value) -> Outcome<i128> {
    let whole = Some(number(value)?).filter(Decimal::is_integer);
    whole.and_then(|whole| whole.to_i128()).ok_or_else(|| invalid("expected a whole number"))
}

pub fn integer(value: &Value) -> Outcome<i64> {
    big_integer(value)?.try_into().map_err(|_| invalid("the number does not fit in 64 bits"))
}

pub fn count(value: &Value) -> Outcome<usize> {
    integer(value)?.try_into().map_err(|_| invalid("the number must not be negative"))
}

pub fn list(value: &Value) -> Outcome<&[Value]> {
    if let Value::List(items) = value { Ok(items) } else { Err(expected("a list", value)) }
}

/// The items of a list or a set. A set that contains an unknown has an unknown order and length.
pub fn items(value: &Value) -> Outcome<&[Value]> {
    match value {
        Value::Set(items) if value.is_known() => Ok(items),
        _ => list(value),
    }
}

pub fn object(value: &Value) -> Outcome<&Attributes> {
    value.as_object().ok_or_else(|| expected("an object", value))
}
