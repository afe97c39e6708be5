//! Functions on numbers.

use std::num::IntErrorKind;

use rust_decimal::Decimal;

use super::arguments::{expected, integer, items, number, wrong_count};
use super::{Failure, Outcome, Value, invalid};
use crate::hcl::eval::Cause;

/// The longest result of `range`, which is Terraform's own limit.
const LONGEST_RANGE: usize = 1024;

/// The unknown that replaces a number which cannot be represented, so that the rest of a data file is still known.
pub fn inexact() -> Value {
    Cause::new("a number with too many digits", None).any()
}

pub fn abs(value: &Value) -> Outcome {
    Ok(Value::Number(number(value)?.abs()))
}

pub fn ceil(value: &Value) -> Outcome {
    Ok(Value::Number(number(value)?.ceil()))
}

pub fn floor(value: &Value) -> Outcome {
    Ok(Value::Number(number(value)?.floor()))
}

pub fn signum(value: &Value) -> Outcome {
    Ok(Value::Number(integer(value)?.signum().into()))
}

fn fold(first: &Value, rest: &[Value], step: fn(Decimal, Decimal) -> Option<Decimal>) -> Outcome {
    let next = |total, value| step(total, number(value)?).ok_or(Failure::Unsupported);
    rest.iter().try_fold(number(first)?, next).map(Value::Number)
}

pub fn max(first: &Value, rest: &[Value]) -> Outcome {
    fold(first, rest, |a, b| Some(a.max(b)))
}

pub fn min(first: &Value, rest: &[Value]) -> Outcome {
    fold(first, rest, |a, b| Some(a.min(b)))
}

pub fn sum(list: &Value) -> Outcome {
    let (first, rest) = items(list)?.split_first().ok_or_else(|| invalid("the list is empty"))?;
    fold(first, rest, Decimal::checked_add)
}

/// Computes a function in 64-bit floats, as Terraform does.
fn with_floats(a: &Value, b: &Value, function: fn(f64, f64) -> f64) -> Outcome {
    let float = |value| number(value)?.to_string().parse().map_err(|_| Failure::Unsupported);
    let result = function(float(a)?, float(b)?);
    Decimal::from_str_exact(&result.to_string()).map(Value::Number).map_err(|_| Failure::Unsupported)
}

pub fn log(value: &Value, base: &Value) -> Outcome {
    with_floats(value, base, |value, base| value.ln() / base.ln())
}

pub fn pow(base: &Value, exponent: &Value) -> Outcome {
    with_floats(base, exponent, f64::powf)
}

pub fn parseint(digits: &Value, base: &Value) -> Outcome {
    let digits = digits.as_str().ok_or_else(|| expected("a string", digits))?;
    let base = match integer(base)? {
        base @ 2..=36 => base as u32,
        37..=62 => return Err(Failure::Unsupported),
        _ => return Err(invalid("the base must be from 2 to 62")),
    };
    let parsed = i128::from_str_radix(digits, base).map_err(|error| match error.kind() {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => Failure::Unsupported,
        _ => invalid("the string is not a whole number in that base"),
    })?;
    Decimal::try_from_i128_with_scale(parsed, 0).map(Value::Number).map_err(|_| Failure::Unsupported)
}

pub fn range(arguments: &[Value]) -> Outcome {
    let towards = |start, end| if end < start { Decimal::NEGATIVE_ONE } else { Decimal::ONE };
    let (mut next, end, step) = match arguments.iter().map(number).collect::<Outcome<Vec<_>>>()?[..] {
        [end] => (Decimal::ZERO, end, towards(Decimal::ZERO, end)),
        [start, end] => (start, end, towards(start, end)),
        [start, end, step] => (start, end, step),
        _ => return Err(wrong_count()),
    };
    let direction = if step < Decimal::ZERO { std::cmp::Ordering::Greater } else { std::cmp::Ordering::Less };
    if next.cmp(&end) == direction.reverse() {
        return Err(invalid("the step leads away from the end"));
    }
    let mut numbers = Vec::new();
    while next.cmp(&end) == direction {
        if numbers.len() == LONGEST_RANGE {
            return Err(invalid(format!("the range has more than {LONGEST_RANGE} numbers")));
        }
        numbers.push(Value::Number(next));
        next = next.checked_add(step).ok_or(Failure::Unsupported)?;
    }
    Ok(Value::list(numbers))
}
