//! Terraform's and Terragrunt's pure functions.

mod arguments;
mod collections;
mod conversion;
mod encoding;
mod format;
mod hashes;
mod json;
mod limits;
mod lists;
mod network;
mod numbers;
mod objects;
mod paths;
mod patterns;
mod strings;
mod table;
mod terragrunt;
#[cfg(test)]
mod tests;
mod time;
mod yaml_decode;
mod yaml_encode;

pub use conversion::unify;
pub use hashes::digest;
pub use json::jsondecode;
use table::{Implementation, Unknowns};
pub use terragrunt::deep_merge;

use super::{MAX_VALUE_DEPTH, MAX_VALUE_WEIGHT, Value};

/// Why a call returned no value. No message contains an argument's value, which could be a secret.
#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    /// Terragrunt would fail too, so `try` may catch it.
    Invalid(String),
    /// Terragrunt might return a value that tgpipe cannot work out, so the result is unknown.
    Unsupported,
    /// tgpipe cannot parse some text, so the result is unknown. The message says what is wrong and where.
    Unreadable(String),
    /// The result would be past a limit on size.
    TooLarge,
}

type Outcome<T = Value> = Result<T, Failure>;

fn invalid(message: impl Into<String>) -> Failure {
    Failure::Invalid(message.into())
}

/// Whether a function depends on nothing but its arguments.
pub fn is_pure(name: &str) -> bool {
    matches!(name, "try" | "can") || table::find(name).is_some()
}

/// Whether a pure function only picks from collections or combines them, and makes no new text.
pub fn only_rearranges(name: &str) -> bool {
    matches!(table::find(name), Some((Unknowns::Kept, _))) && !matches!(name, "format" | "join")
}

/// Whether a function can return another result each time that it is called.
pub fn is_volatile(name: &str) -> bool {
    matches!(
        name.trim_start_matches("core::"),
        "timestamp" | "plantimestamp" | "uuid" | "bcrypt" | "run_cmd" | "templatestring"
    ) || name.starts_with("get_aws_caller_identity")
        || name.starts_with("provider::")
}

/// Calls a pure function; `None` if there is none of that name.
pub fn call(name: &str, arguments: &[Value]) -> Option<Result<Value, Failure>> {
    let (unknowns, body) = table::find(name)?;
    let Some(unknown) = arguments.iter().find_map(Value::unknown) else { return Some(run(body, arguments)) };
    Some(match unknowns {
        Unknowns::Spread => Ok(unknown.cause.any()),
        Unknowns::Kept => match run(body, arguments) {
            Err(Failure::Invalid(_) | Failure::Unsupported | Failure::Unreadable(_)) => {
                Ok(unknown.cause.any())
            }
            outcome => outcome,
        },
    })
}

fn run(body: Implementation, arguments: &[Value]) -> Outcome {
    // Arguments share their parts, so this is what bounds every function that only walks them.
    limits::fit(arguments.iter().map(Value::weight).fold(0, usize::saturating_add) / 2)?;
    let value = match (body, arguments) {
        (Implementation::One(function), [a]) => function(a),
        (Implementation::Two(function), [a, b]) => function(a, b),
        (Implementation::Three(function), [a, b, c]) => function(a, b, c),
        (Implementation::OneOrMore(function), [first, rest @ ..]) => function(first, rest),
        (Implementation::Many(function), all) => function(all),
        (Implementation::Words(words), []) => Ok(Value::list(words.split(' ').map(Value::from))),
        (Implementation::Opaque, _) => Err(Failure::Unsupported),
        _ => Err(arguments::wrong_count()),
    }?;
    if value.weight() > MAX_VALUE_WEIGHT || value.depth() > MAX_VALUE_DEPTH {
        return Err(Failure::TooLarge);
    }
    Ok(value)
}
