//! Unary and binary operators.

use rust_decimal::Decimal;

use super::{Derivation, Evaluator, Value, across};
use crate::diagnostic::{Position, Result};
use crate::hcl::syntax::{Expression, Operator};

impl Evaluator<'_> {
    pub(super) fn not(&self, operand: &Expression) -> Result<Value> {
        Ok(match self.condition(operand)? {
            Value::Bool(flag) => Value::Bool(!flag),
            unknown => unknown,
        })
    }

    pub(super) fn negate(&self, operand: &Expression) -> Result<Value> {
        let zero = Value::Number(Decimal::ZERO);
        self.apply(Operator::Subtract, &zero, &self.evaluate(operand)?, operand.position)
    }

    pub(super) fn operation(
        &self,
        first: &Expression,
        rest: &[(Operator, Expression)],
        at: Position,
    ) -> Result<Value> {
        rest.iter().fold(self.evaluate(first), |left, (operator, right)| {
            let right = self.evaluate(right);
            let decisive = match operator {
                Operator::Or => Some(true),
                Operator::And => Some(false),
                _ => None,
            };
            let decides = |side: &Result<Value>| side.as_ref().is_ok_and(|value| value.to_bool() == decisive);
            // HCL checks the types of both sides first.
            let is_no_bool = |side: &Result<Value>| {
                side.as_ref()
                    .is_ok_and(|value| value.is_known() && *value != Value::Null && value.to_bool().is_none())
            };
            match decisive.filter(|_| !is_no_bool(&left) && !is_no_bool(&right)) {
                Some(outcome) if decides(&left) || decides(&right) => Ok(Value::Bool(outcome)),
                _ => across(&[left?, right?], |pair| {
                    let result = self.apply(*operator, &pair[0], &pair[1], at)?;
                    matches!(result, Value::Number(_))
                        .then(|| self.scope.derived(Derivation::Computed, pair, &result));
                    Ok(result)
                }),
            }
        })
    }

    fn apply(&self, operator: Operator, left: &Value, right: &Value, at: Position) -> Result<Value> {
        if let Some(unknown) = left.unknown().or(right.unknown()) {
            return Ok(unknown.cause.any());
        }
        let wrong = |wanted: &str| self.error(at, format!("this operator needs {wanted} on both sides"));
        let bools = || left.to_bool().zip(right.to_bool()).ok_or_else(|| wrong("a bool"));
        let numbers = || left.to_number().zip(right.to_number()).ok_or_else(|| wrong("a number"));
        let compare =
            |test: fn(&Decimal, &Decimal) -> bool| numbers().map(|(a, b)| Value::Bool(test(&a, &b)));
        let compute = |exact: fn(Decimal, Decimal) -> Option<Decimal>| {
            numbers().map(|(a, b)| exact(a, b).map_or_else(|| self.inexact(at), Value::Number))
        };
        match operator {
            Operator::Or => bools().map(|(a, b)| Value::Bool(a || b)),
            Operator::And => bools().map(|(a, b)| Value::Bool(a && b)),
            Operator::Equal | Operator::NotEqual => {
                self.spend(left.weight().min(right.weight()) / 8, at)?;
                Ok(Value::Bool((left == right) == (operator == Operator::Equal)))
            }
            Operator::Less => compare(Decimal::lt),
            Operator::LessOrEqual => compare(Decimal::le),
            Operator::Greater => compare(Decimal::gt),
            Operator::GreaterOrEqual => compare(Decimal::ge),
            Operator::Add => compute(Decimal::checked_add),
            Operator::Subtract => compute(Decimal::checked_sub),
            Operator::Multiply => compute(Decimal::checked_mul),
            Operator::Divide => compute(Decimal::checked_div),
            Operator::Modulo => compute(|a, b| if b.is_zero() { Some(a) } else { a.checked_rem(b) }),
        }
    }
}
