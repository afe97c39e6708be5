//! Writes values as HCL.

use serde_json::Value;

/// An expression that evaluates to this value.
pub fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(literal)).join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| format!("{} = {}", quoted(key), literal(field)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        plain => plain.to_string(),
    }
}

/// A string in which nothing is a template.
pub fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|next| match next {
        '"' | '\\' | '$' | '%' => format!("\\u{:04X}", u32::from(next)),
        _ if next.is_control() => format!("\\u{:04X}", u32::from(next)),
        _ => next.to_string(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}
