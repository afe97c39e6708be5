//! The outputs of other stacks that a file is sure to ask for, whatever its values are.

use crate::diagnostic::{Position, Span};
use crate::hcl::syntax::{Accessor, Block, Body, Expression, File, Form, Operator, Part};

#[derive(Clone, Copy, PartialEq)]
pub enum Through {
    /// `dependency.LABEL.outputs.NAME`
    Dependency,
    /// `data.terraform_remote_state.LABEL.outputs.NAME`
    State,
}

pub struct Use {
    pub label: String,
    pub output: String,
    pub at: Span,
    /// The top-level block or attribute that it stands in.
    pub within: Span,
}

pub fn certain_uses(file: &File, through: Through) -> Vec<Use> {
    let mut walk = Walk { file, through, within: Position::default(), found: Vec::new() };
    for attribute in &file.body.attributes {
        walk.within = attribute.value.position;
        walk.expression(&attribute.value);
    }
    for block in &file.body.blocks {
        walk.within = block.position;
        walk.block(block);
    }
    walk.found
}

/// The `count` or `for_each` that may leave a block with no instance.
pub fn repetition(body: &Body) -> Option<&Expression> {
    let count = body.attribute("count");
    let count = count.filter(|count| !matches!(&count.form, Form::Number(number) if !number.is_zero()));
    body.attribute("for_each").or(count)
}

struct Walk<'a> {
    file: &'a File,
    through: Through,
    within: Position,
    found: Vec<Use>,
}

impl Walk<'_> {
    fn block(&mut self, block: &Block) {
        if let Some(repetition) = repetition(&block.body) {
            return self.expression(repetition);
        }
        // A failed check only warns, and OpenTofu's `enabled` is a count of one or none.
        let can_be_disabled =
            block.body.blocks("lifecycle").any(|inner| inner.body.attribute("enabled").is_some());
        if &*block.kind != "check" && !can_be_disabled {
            block.body.attributes.iter().for_each(|attribute| self.expression(&attribute.value));
            block.body.blocks.iter().for_each(|inner| self.block(inner));
        }
    }

    /// Leaves out every part that may not be evaluated, or whose error may be dropped.
    fn expression(&mut self, expression: &Expression) {
        match &expression.form {
            Form::Call(call) if matches!(&*call.name, "try" | "can") => {}
            Form::Conditional(parts) => match parts[0].form {
                Form::Bool(condition) => self.expression(&parts[if condition { 1 } else { 2 }]),
                _ => self.expression(&parts[0]),
            },
            Form::For(each) => self.expression(&each.over.collection),
            Form::Operation(_, rest)
                if rest.iter().any(|(by, _)| matches!(by, Operator::And | Operator::Or)) => {}
            Form::Template(parts) => parts.iter().for_each(|part| match part {
                Part::Literal(_) => {}
                Part::Interpolation(inner) | Part::If(inner, ..) => self.expression(inner),
                Part::For(over, _) => self.expression(&over.collection),
            }),
            _ => {
                if let Some((label, output)) = self.output_in(expression) {
                    let (at, within) = (self.file.span(expression.position), self.file.span(self.within));
                    self.found.push(Use { label: label.into(), output: output.into(), at, within });
                }
                expression.each_child(&mut |child| self.expression(child));
            }
        }
    }

    fn output_in<'e>(&self, expression: &'e Expression) -> Option<(&'e str, &'e str)> {
        let Form::Traversal(root, steps) = &expression.form else { return None };
        let Form::Variable(root) = &root.form else { return None };
        let (label, rest) = match (self.through, &**root, steps.as_slice()) {
            (Through::Dependency, "dependency", [label, rest @ ..]) => (label, rest),
            (Through::State, "data", [kind, label, rest @ ..])
                if kind.name()? == "terraform_remote_state" =>
            {
                let picks_instance = matches!(rest.first()?, Accessor::Index(_) | Accessor::LegacyIndex(_))
                    && rest[0].name() != Some("outputs");
                (label, &rest[usize::from(picks_instance)..])
            }
            _ => return None,
        };
        match rest {
            [outputs, output, ..] if outputs.name()? == "outputs" => label.name().zip(output.name()),
            _ => None,
        }
    }
}
