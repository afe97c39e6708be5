//! String templates. What is known of a string is kept around its unknown parts.

use super::unknown::MAX_CANDIDATES;
use super::{Derivation, Evaluator, MAX_VALUE_WEIGHT, Value, across};
use crate::diagnostic::{Position, Result};
use crate::hcl::syntax::Part;

impl Evaluator<'_> {
    pub(super) fn template(&self, parts: &[Part], at: Position) -> Result<Value> {
        match parts {
            [Part::Interpolation(lone)] => self.evaluate(lone),
            _ => self.render(parts, at),
        }
    }

    fn render(&self, parts: &[Part], at: Position) -> Result<Value> {
        let piece = |part: &Part| match part {
            Part::Literal(text) => self.spend(text.len(), at).map(|()| text.as_str().into()),
            Part::Interpolation(expression) => self.evaluate(expression),
            Part::If(condition, then, otherwise) => {
                self.choose(condition, |chosen| self.render(if chosen { then } else { otherwise }, at))
            }
            Part::For(over, body) => {
                self.repeat(over, |inner| inner.render(body, at), |pieces| self.join(&pieces, at))
            }
        };
        let pieces: Vec<_> = parts.iter().map(piece).collect();
        self.join(&pieces.into_iter().collect::<Result<Vec<_>>>()?, at)
    }

    fn join(&self, pieces: &[Value], at: Position) -> Result<Value> {
        let length = pieces.iter().map(Value::weight).fold(0, usize::saturating_add);
        if length > MAX_VALUE_WEIGHT {
            return Err(self.too_large(at));
        }
        let undecided = pieces.iter().any(|piece| piece.candidates().len() > 1);
        self.spend(length * if undecided { MAX_CANDIDATES / 8 } else { 1 }, at)?;
        across(pieces, |pieces| {
            let mut text = String::with_capacity(length);
            for piece in pieces {
                let wrong = || self.error(at, format!("{} cannot be part of a string", piece.type_name()));
                text.push_str(&piece.with_holes().ok_or_else(wrong)?);
            }
            let joined = match pieces.iter().find_map(Value::unknown) {
                Some(unknown) => unknown.cause.partial(&text),
                None => text.into(),
            };
            self.scope.derived(Derivation::Joined, pieces, &joined);
            Ok(joined)
        })
    }
}
