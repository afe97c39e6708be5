//! Tells from the syntax alone which attributes may name a file. Only those are evaluated.

use crate::hcl::syntax::{Attribute, Block, Expression, Form, Part};
use crate::stack::reads::{PathArgument, is_file_function};

/// Whether a block's arguments go to code that tgpipe may not see: a provider, or a module from elsewhere.
pub fn hands_over_arguments(block: &Block) -> bool {
    match &*block.kind {
        "resource" | "data" | "ephemeral" | "provider" | "action" | "check" => true,
        "module" => !block
            .body
            .attribute("source")
            .is_some_and(|source| matches!(&source.form, Form::String(path) if path.starts_with('.'))),
        _ => false,
    }
}

/// Whether the name of an attribute, or of a key inside it, suggests a path.
pub fn has_path_name(attribute: &Attribute) -> bool {
    let is_path_key =
        |key: &Expression| matches!(&key.form, Form::String(name) if PathArgument::named(name).is_some());
    let has_path_key = |inner: &Expression| matches!(&inner.form, Form::Object(entries) if entries.iter().any(|(key, _)| is_path_key(key)));
    PathArgument::named(&attribute.name).is_some() || attribute.value.any(&has_path_key)
}

/// Whether an expression calls a file function, or is text that may be a path.
pub fn names_a_file(expression: &Expression) -> bool {
    matches!(&expression.form, Form::Call(call) if is_file_function(&call.name)) || is_path_text(expression)
}

/// Whether an expression is text such as `"${path.module}/../lambda"` or `"../lambda"`, which a provider may read.
pub fn is_path_text(expression: &Expression) -> bool {
    let leads_up = |text: &str| text.contains("../") || text.ends_with("/..");
    match &expression.form {
        Form::String(text) => leads_up(text) || &**text == "..",
        Form::Template(parts) => {
            parts.iter().any(|part| matches!(part, Part::Literal(text) if leads_up(text)))
                || is_computed_path(parts)
        }
        Form::Call(call) => match (&*call.name, call.arguments.first().map(|first| &first.form)) {
            ("format", Some(Form::String(pattern))) => pattern.starts_with("%s/"),
            ("dirname", _) => true,
            ("join", Some(Form::String(separator))) => &**separator == "/",
            _ => false,
        },
        _ => false,
    }
}

/// Whether a template is a path that must be evaluated, such as `"${local.root}/lambda"` or
/// `"${path.module}/${var.code}"`.
fn is_computed_path(parts: &[Part]) -> bool {
    let uses = |part: &Part, roots: &[&str]| {
        let is_root =
            |inner: &Expression| matches!(&inner.form, Form::Variable(name) if roots.contains(&&**name));
        matches!(part, Part::Interpolation(expression) if expression.any(&is_root))
    };
    let [start, Part::Literal(next), ..] = parts else { return false };
    next.starts_with('/')
        && uses(start, &["local", "var", "each", "path"])
        && parts.iter().any(|part| uses(part, &["local", "var", "each"]))
}
