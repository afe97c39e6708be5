//! A variable's declared type: converting a value to it, and checking that a value fits it.

use crate::hcl::eval::{Evaluator, Value};
use crate::hcl::syntax::{Block, Expression, Form};

/// Converts a value to a declared type. A value that does not fit is left as it is, for the engine to refuse.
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

/// Whether the engine certainly accepts a value for a variable. With `as_text`, the value arrives in `TF_VAR_*`.
pub fn certainly_fits(value: &Value, variable: &Block, as_text: bool) -> bool {
    let Some(declared) = variable.body.attribute("type") else { return *value != Value::Null };
    match (&declared.form, value) {
        (_, Value::Null) => false,
        (Form::Variable(name), _) if as_text && &**name == "string" => true,
        (Form::Variable(name), _) if matches!(&**name, "string" | "number" | "bool") => fits(value, declared),
        // For any other type the text is parsed as an expression.
        (_, Value::String(_)) if as_text => false,
        _ => fits(value, declared),
    }
}

fn fits(value: &Value, declared: &Expression) -> bool {
    match (&declared.form, value) {
        (_, Value::Null) => true,
        (_, Value::Unknown(_)) => false,
        // JSON text that contains these would be parsed as a template.
        (_, Value::String(text)) if text.contains("${") || text.contains("%{") => false,
        (Form::Variable(name), _) => match &**name {
            "bool" => value.to_bool().is_some(),
            "number" => value.to_number().is_some(),
            "string" => value.to_text().is_some(),
            name => name == "any" && value.depth() == 0,
        },
        (Form::Call(call), _) => call.arguments.first().is_some_and(|inner| {
            // The items of `list(any)` must also have one type.
            let is_any = |part: &Expression| matches!(&part.form, Form::Variable(name) if &**name == "any");
            let fits_item =
                |item: &Value| fits(item, inner) && (!inner.any(&is_any) || item.as_str().is_some());
            match (&*call.name, &inner.form, value) {
                ("optional", ..) => fits(value, inner),
                ("list" | "set", _, Value::List(items) | Value::Set(items)) => items.iter().all(fits_item),
                ("map", _, Value::Object(attributes)) => attributes.values().all(fits_item),
                ("object", Form::Object(declared), Value::Object(attributes)) => {
                    declared.iter().all(|(name, declared)| {
                        let Form::String(name) = &name.form else { return false };
                        let is_optional =
                            matches!(&declared.form, Form::Call(call) if &*call.name == "optional");
                        attributes.get(name).map_or(is_optional, |given| fits(given, declared))
                    })
                }
                _ => false,
            }
        }),
        _ => false,
    }
}
