//! The instances that `count` and `for_each` make of a block.

use crate::hcl::eval::{Cause, Evaluator, Value};
use crate::hcl::syntax::Body;

/// A `count` above this is treated as one instance with an unknown index.
const MAX_COUNT: usize = 1024;

/// Visits each instance of a block. A block with none is visited once, as inactive, for the files it names.
pub fn each_instance(body: &Body, evaluator: &Evaluator, visit: &mut dyn FnMut(&Evaluator, bool)) {
    let (name, instances) = match (body.attribute("for_each"), body.attribute("count")) {
        (Some(collection), _) => ("each", each_values(&evaluator.value(collection))),
        (_, Some(count)) => {
            let index = |index: Value| Value::object([("index", index)]);
            let count = evaluator.value(count);
            let numbers: Option<Vec<usize>> =
                count.candidates().iter().map(|one| one.to_number()?.try_into().ok()).collect();
            let instances = match numbers
                .and_then(|numbers| numbers.into_iter().max())
                .filter(|most| *most <= MAX_COUNT)
            {
                Some(most) => (0..most).map(|number| index(number.into())).collect(),
                None => vec![
                    count
                        .unknown()
                        .map_or_else(|| Cause::new("a large `count`", None), |unknown| unknown.cause.clone())
                        .any(),
                ],
            };
            ("count", instances)
        }
        _ => return visit(evaluator, !is_disabled(body, evaluator)),
    };
    if instances.is_empty() {
        visit(evaluator, false);
    }
    instances.into_iter().for_each(|instance| evaluator.with(name, instance, |inner| visit(inner, true)));
}

/// Whether a block has OpenTofu's `lifecycle { enabled = false }`.
fn is_disabled(body: &Body, evaluator: &Evaluator) -> bool {
    let mut flags = body.blocks("lifecycle").filter_map(|lifecycle| lifecycle.body.attribute("enabled"));
    flags.any(|flag| evaluator.value(flag).to_bool() == Some(false))
}

/// The value of `each` for every item of a collection, or of any collection that the value may be.
pub fn each_values(collection: &Value) -> Vec<Value> {
    let entries = collection.candidates().iter().filter_map(Value::entries).flatten();
    entries.map(|(key, value)| Value::object([("key", key), ("value", value)])).collect()
}
