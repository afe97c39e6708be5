//! Attributes, indexes and splats.

use rust_decimal::prelude::ToPrimitive;

use super::{Evaluator, Term, Value, across};
use crate::diagnostic::{Position, Result};
use crate::hcl::syntax::{Accessor, Expression, Form};

impl Evaluator<'_> {
    pub(super) fn traversal(&self, root: &Expression, steps: &[Accessor], at: Position) -> Result<Value> {
        if let (Form::Variable(root), [first, rest @ ..]) = (&root.form, steps)
            && self.bound(root).is_none()
            && let Some(member) = first.name().and_then(|name| self.scope.member(root, name))
        {
            let member = self.taken_from_scope(member);
            self.note_operand(&member);
            return self.follow(member, rest, at);
        }
        self.follow(self.evaluate(root)?, steps, at)
    }

    fn follow(&self, mut value: Value, mut steps: &[Accessor], at: Position) -> Result<Value> {
        while let [step, rest @ ..] = steps {
            steps = rest;
            let key = match step {
                Accessor::Attribute(name) => Value::String(name.clone()),
                Accessor::Index(index) => self.evaluate(index)?,
                Accessor::LegacyIndex(index) => Value::Number(*index),
                Accessor::FullSplat | Accessor::AttributeSplat => {
                    let inside = |next: &&Accessor| {
                        *step == Accessor::FullSplat
                            || matches!(next, Accessor::Attribute(_) | Accessor::LegacyIndex(_))
                    };
                    let each;
                    (each, steps) = rest.split_at(rest.iter().take_while(inside).count());
                    value = self.budget.descend(
                        || self.span(at),
                        || across(&[value], |one| self.splat(&one[0], each, at)),
                    )?;
                    continue;
                }
            };
            let pair = [value, key];
            value = across(&pair, |pair| {
                self.index(&pair[0], &pair[1], at)?.ok_or_else(|| {
                    // A computed key could be a secret.
                    let key = step.name().map_or("such key".to_owned(), |name| format!("attribute `{name}`"));
                    self.error(at, format!("{} has no {key}", pair[0].type_name()))
                })
            })?;
            if self.trace.is_some() {
                value = value.stamped(|| Term::index(&pair[0], &pair[1]));
            }
        }
        Ok(value)
    }

    fn index(&self, collection: &Value, key: &Value, at: Position) -> Result<Option<Value>> {
        Ok(match (collection, key) {
            (_, Value::Unknown(key)) => {
                self.spend(collection.weight(), at)?;
                // Null stands for a key that is not there.
                let any_of = |items: Vec<Value>| key.cause.one_of(items.into_iter().chain([Value::Null]));
                Some(match collection {
                    Value::Object(attributes) => any_of(attributes.values().cloned().collect()),
                    Value::List(items) => any_of(items.to_vec()),
                    _ => key.cause.any(),
                })
            }
            (Value::List(items), key) => {
                let index =
                    key.to_number().filter(|number| number.is_integer()).and_then(|number| number.to_usize());
                index.and_then(|index| items.get(index).cloned())
            }
            (_, key) => key.to_text().and_then(|name| collection.attribute(&name)),
        })
    }

    fn splat(&self, value: &Value, each: &[Accessor], at: Position) -> Result<Value> {
        let items = match value {
            Value::Unknown(unknown) => return self.follow(unknown.cause.any(), each, at),
            Value::Null => &[],
            other => other.as_items().unwrap_or(std::slice::from_ref(other)),
        };
        self.spend(items.len() * (each.len() + 1) * super::Budget::STEP, at)?;
        items
            .iter()
            .map(|item| self.follow(item.clone(), each, at))
            .collect::<Result<Vec<_>>>()
            .map(Value::list)
    }
}
