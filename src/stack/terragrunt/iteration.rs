//! The instances that an `expansion` block makes of a `dependency`, a `unit` or a `stack`.

use crate::hcl::eval::{Cause, Evaluator, Term, Value};
use crate::hcl::syntax::{Block, Name};

const MAX_INSTANCES: usize = 100_000;

pub struct BlockInstance {
    /// The block's label, and after it the key in brackets.
    pub label: Name,
    /// The variable that the instance adds, `each` or `count`, and its value.
    pub binding: Option<(&'static str, Value)>,
}

impl BlockInstance {
    /// The instances of a block. A block with no `expansion` has one. So does a block whose instances are unknown,
    /// and that instance's key is unknown.
    pub fn all_of(block: &Block, evaluator: &Evaluator) -> Vec<Self> {
        let label = block.label(0);
        let Some(expansion) = block.body.blocks("expansion").next() else {
            return vec![Self { label: label.into(), binding: None }];
        };
        let argument = |name| expansion.body.attribute(name).map(|value| evaluator.value(value));
        let (name, given) = match argument("for_each") {
            Some(collection) => ("each", collection),
            None => ("count", argument("count").unwrap_or(Value::Null)),
        };
        let entries = match name {
            "each" => given.entries(),
            _ => given
                .to_number()
                .and_then(|count| usize::try_from(count).ok())
                .filter(|count| *count <= MAX_INSTANCES)
                .map(|count| (0..count).map(|index| (index.into(), Value::Null)).collect()),
        };
        let instance = |(key, value): (Value, Value)| {
            let label = format!("{label}[{}]", key.to_text()?).into();
            let parts =
                if name == "each" { vec![("key", key), ("value", value)] } else { vec![("index", key)] };
            Some(Self { label, binding: Some((name, Value::object(parts))) })
        };
        entries.and_then(|entries| entries.into_iter().map(instance).collect()).unwrap_or_else(|| {
            let invalid = || {
                let what =
                    format!("an `expansion` that is not a set, a map or a count of at most {MAX_INSTANCES}");
                Cause::new(what, evaluator.span(expansion.position))
            };
            let unknown = given.unknown().map_or_else(invalid, |unknown| unknown.cause.clone()).any();
            let binding = Some((name, unknown.stamped(|| Term::of(name, &[&given]))));
            vec![Self { label: format!("{label}[]").into(), binding }]
        })
    }

    pub fn evaluate<T>(&self, evaluator: &Evaluator, work: impl FnOnce(&Evaluator) -> T) -> T {
        match &self.binding {
            Some((name, value)) => evaluator.with(name, value.clone(), work),
            None => work(evaluator),
        }
    }
}

/// An instance's label without its key. Messages use this, because a key is a computed value and could be a secret.
pub fn block_label(instance: &str) -> &str {
    instance.split('[').next().unwrap_or(instance)
}
