//! Function calls, including `try` and `can`, which catch the errors of their arguments.

use super::functions::{self, Failure};
use super::{Cause, Derivation, Evaluator, Value, across};
use crate::diagnostic::{Position, Result};
use crate::hcl::syntax::{Call, Expression};

impl Evaluator<'_> {
    pub(super) fn call(&self, call: &Call, at: Position) -> Result<Value> {
        let guarded = || Evaluator { is_guarded: true, ..*self };
        match (&*call.name, call.arguments.as_slice()) {
            ("try", alternatives) if !call.expands => return guarded().first_success(alternatives, at),
            ("can", [attempt]) => {
                return Ok(match guarded().attempt(attempt) {
                    Ok((Value::Unknown(unknown), _)) => unknown.cause.any(),
                    Ok((_, Some(doubt))) => doubt.any(),
                    result => Value::Bool(result.is_ok()),
                });
            }
            _ => {}
        }
        let mut arguments = self.all(&call.arguments)?;
        if call.expands {
            match arguments.pop() {
                Some(Value::Unknown(unknown)) => return Ok(unknown.cause.any()),
                Some(Value::List(items) | Value::Set(items)) => arguments.extend(items.iter().cloned()),
                _ => return Err(self.error(at, "only a list can be expanded with `...`")),
            }
        }
        let value = across(&arguments, |arguments| self.invoke(&call.name, arguments, at))?;
        if let ("lookup", [map, _, default]) = (&*call.name, &arguments[..])
            && self.trace.is_some()
        {
            // If the key is missing, any of the map's values shows its type.
            let sample = map.as_object().filter(|_| value == *default).and_then(|map| map.values().next());
            self.note_default_type(sample.unwrap_or(&value), default);
        }
        let merges = self.trace.is_some() && &*call.name == "merge";
        Ok(if merges { value.stamped_as_merge_of(&arguments) } else { value })
    }

    fn invoke(&self, name: &str, arguments: &[Value], at: Position) -> Result<Value> {
        // These cost the same however large their collection is, and are common inside loops.
        let picks = matches!(name, "lookup" | "element" | "length")
            && arguments.first().is_some_and(|first| first.depth() > 0);
        let work =
            arguments.iter().skip(usize::from(picks)).map(Value::weight).fold(0, usize::saturating_add);
        self.spend(work / 2, at)?;
        let span = self.span(at);
        let value = match self.scope.call(name, arguments, &span) {
            // The result depends on files that no argument shows, so it counts as an operand.
            Some(result) => result.inspect(|value| self.note_operand(value))?,
            None => match functions::call(name, arguments) {
                Some(Ok(value)) if functions::only_rearranges(name) => value,
                Some(Ok(value)) => {
                    self.scope.derived(Derivation::Computed, arguments, &value);
                    value
                }
                Some(Err(Failure::Invalid(reason))) => {
                    return Err(self.error(at, format!("`{name}`: {reason}")));
                }
                Some(Err(Failure::Unreadable(why))) => {
                    Cause::new(format!("`{name}()` of text that cannot be read ({why})"), span).any()
                }
                Some(Err(Failure::TooLarge)) => return Err(self.too_large(at)),
                Some(Err(Failure::Unsupported)) | None => Cause::new(format!("`{name}()`"), span).any(),
            },
        };
        if !picks && matches!(value, Value::Unknown(_)) {
            self.salvage(arguments.iter().filter(|argument| argument.depth() > 0), at);
        }
        self.spend(if picks { 0 } else { value.weight() }, at)?;
        Ok(value)
    }

    /// `try`. An unknown may still fail in a run, so the alternatives after it remain possible.
    fn first_success(&self, alternatives: &[Expression], at: Position) -> Result<Value> {
        let (mut possible, mut failure, mut first_doubt) = (Vec::new(), None, None);
        for alternative in alternatives {
            match self.attempt(alternative) {
                Ok((value, doubt)) => {
                    let is_certain = value.is_known() && doubt.is_none();
                    first_doubt = first_doubt.or(doubt);
                    possible.push(value);
                    if is_certain {
                        break;
                    }
                }
                Err(error) => failure = Some(error),
            }
        }
        if let Some(doubt) = first_doubt {
            return Ok(doubt.one_of(possible));
        }
        match possible.first() {
            Some(Value::Unknown(unknown)) => Ok(unknown.cause.clone().one_of(possible)),
            Some(first) => Ok(first.clone()),
            None => Err(failure.unwrap_or_else(|| self.error(at, "`try` needs an argument"))),
        }
    }
}
