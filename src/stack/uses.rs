//! Finds the outputs of other stacks that a file may use, and those that it certainly uses, without evaluating it.

use crate::diagnostic::{Position, Span};
use crate::hcl::syntax::{Accessor, Block, Body, Expression, File, Form, HOLE, Operator, Part};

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
    /// The top-level block or attribute that contains the use.
    pub within: Span,
}

/// The outputs that one file uses, by the label of the block that fetches them.
#[derive(Default)]
pub struct OutputUses {
    /// A label and an output. `None` stands for any.
    possible: Vec<(Option<String>, Option<String>)>,
    certain: Vec<Use>,
}

impl OutputUses {
    pub fn of(file: &File, through: Through) -> Self {
        let known =
            |step: Option<&Accessor>| step?.name().filter(|name| !name.contains(HOLE)).map(str::to_owned);
        let possible = file.body.references().into_iter().filter_map(|reference| {
            let steps = match (through, reference.root) {
                (Through::Dependency, "dependency") => reference.steps,
                // As in `include.root.dependency`, where the label is another file's.
                (Through::Dependency, _)
                    if reference.steps.iter().any(|step| step.name() == Some("dependency")) =>
                {
                    &[]
                }
                (Through::State, "data") if reference.name_at(0) == Some("terraform_remote_state") => {
                    &reference.steps[1..]
                }
                _ => return None,
            };
            // An instance's key may come between the label and `outputs`.
            let outputs = steps.iter().take(3).skip(1).position(|step| step.name() == Some("outputs"));
            Some((known(steps.first()), outputs.and_then(|place| known(steps.get(place + 2)))))
        });
        Self { possible: possible.collect(), certain: certain_uses(file, through) }
    }

    /// The uses of a file that cannot be read, which may use any output.
    pub fn unknown() -> Self {
        Self { possible: vec![(None, None)], certain: Vec::new() }
    }

    pub fn may_use_any(&self, label: &str) -> bool {
        self.under(label).any(|output| output.is_none())
    }

    pub fn possible(&self, label: &str) -> impl Iterator<Item = &str> {
        self.under(label).flatten()
    }

    pub fn certain(&self, label: &str) -> impl Iterator<Item = &str> {
        let uses = self.certain.iter().filter(move |used| used.label == label && !used.output.contains(HOLE));
        uses.map(|used| used.output.as_str())
    }

    fn under(&self, label: &str) -> impl Iterator<Item = Option<&str>> {
        let uses = self.possible.iter().filter(move |(own, _)| own.as_deref().is_none_or(|own| own == label));
        uses.map(|(_, output)| output.as_deref())
    }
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

    /// Finds the certain uses in an expression. It skips every part that may not be evaluated, or whose error may
    /// be dropped.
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
