//! The places where a configuration decides something by a dependency's output.
//!
//! Terragrunt has no unknown values, so a preview gives it a stand-in for an output that is not known yet. A
//! value that is computed from a stand-in is found by trying another one. A decision is not: `id == "abc"` is
//! false for both.

use crate::hcl::syntax::{Accessor, Body, Expression, Form, Name, Operator, Part};

/// Functions that test their arguments, or choose between them.
const DECIDING_FUNCTIONS: [&str; 17] = [
    "alltrue",
    "anytrue",
    "can",
    "coalesce",
    "coalescelist",
    "contains",
    "endswith",
    "fileexists",
    "lookup",
    "max",
    "min",
    "regexall",
    "startswith",
    "strcontains",
    "timecmp",
    "try",
    "constraint_check",
];

/// An output that a decision depends on.
pub struct Decision {
    /// The `dependency` block's label; `None` if it may be any block.
    pub label: Option<Name>,
    /// The output's name, and the attributes below it, as far as they are written out.
    pub path: Vec<Name>,
}

pub fn decisions_in(body: &Body) -> Vec<Decision> {
    let mut deciding = Vec::new();
    body.walk(&mut |expression| match &expression.form {
        Form::Conditional(parts) => deciding.push(&parts[0]),
        Form::For(each) if each.condition.is_some() => {
            deciding.extend(each.condition.iter().chain([&each.over.collection]))
        }
        Form::Template(parts) => conditions_in(parts, &mut deciding),
        Form::Call(call) if DECIDING_FUNCTIONS.contains(&&*call.name) => deciding.push(expression),
        Form::Operation(_, rest) if rest.iter().any(|(operator, _)| !is_arithmetic(*operator)) => {
            deciding.push(expression);
        }
        _ => {}
    });
    let references = deciding.into_iter().flat_map(Expression::references);
    let decisions = references.filter_map(|reference| {
        // As in `local.common.dependency.net.outputs.id`, the block may be another file's.
        let block = reference.steps.iter().position(|step| step.name() == Some("dependency"));
        let start = if reference.root == "dependency" { 0 } else { block? + 1 };
        let mut names = reference.steps[start..].iter().map_while(Accessor::name).map(Name::from);
        let label = names.next();
        names
            .next()
            .is_none_or(|field| &*field == "outputs")
            .then(|| Decision { label, path: names.collect() })
    });
    decisions.collect()
}

fn is_arithmetic(operator: Operator) -> bool {
    use Operator::*;
    matches!(operator, Add | Subtract | Multiply | Divide | Modulo)
}

fn conditions_in<'a>(parts: &'a [Part], found: &mut Vec<&'a Expression>) {
    for part in parts {
        match part {
            Part::If(condition, then, otherwise) => {
                found.push(condition);
                [then, otherwise].into_iter().for_each(|parts| conditions_in(parts, found));
            }
            Part::For(_, body) => conditions_in(body, found),
            Part::Literal(_) | Part::Interpolation(_) => {}
        }
    }
}
