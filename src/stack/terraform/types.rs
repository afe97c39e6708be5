//! Converts a variable's value to its declared type.

use crate::hcl::eval::{Evaluator, Value};
use crate::hcl::syntax::{Expression, Form};

/// A value that does not fit stays as it is: Terraform will refuse it itself.
pub fn convert(value: &Value, declared: &Expression, evaluator: &Evaluator) -> Value {
    let converted = match &declared.form {
        Form::Variable(name) => match &**name {
            "bool" => value.to_bool().map(Value::Bool),
            "number" => value.to_number().map(Value::Number),
            "string" => value.to_text().map(Value::String),
            _ => None,
        },
        Form::Call(call) => call.arguments.first().and_then(|inner| match (&*call.name, &inner.form) {
            ("list", _) => {
                Some(Value::list(value.as_items()?.iter().map(|item| convert(item, inner, evaluator))))
            }
            ("set", _) => {
                Some(Value::set(value.as_items()?.iter().map(|item| convert(item, inner, evaluator))))
            }
            ("map", _) => Some(Value::object(
                value.as_object()?.iter().map(|(key, item)| (key.clone(), convert(item, inner, evaluator))),
            )),
            ("object", Form::Object(declared)) => {
                let mut attributes = value.as_object()?.clone();
                for (name, declared) in declared {
                    let Form::String(name) = &name.form else { continue };
                    let given = attributes.remove(name).unwrap_or(Value::Null);
                    attributes.insert(name.clone(), convert(&given, declared, evaluator));
                }
                Some(attributes.into())
            }
            ("optional", _) => Some(match call.arguments.get(1).filter(|_| *value == Value::Null) {
                Some(default) => convert(&evaluator.value(default), inner, evaluator),
                None => convert(value, inner, evaluator),
            }),
            _ => None,
        }),
        _ => None,
    };
    converted.unwrap_or_else(|| value.clone())
}
