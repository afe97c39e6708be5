//! Questions about a tree that need no evaluation.

use super::{Accessor, Body, Expression, File, Form, Loop, Part};

/// A variable and the steps taken from it.
pub struct Reference<'a> {
    pub root: &'a str,
    pub steps: &'a [Accessor],
    /// Whether the reference is inside `try` or `can`.
    pub guarded: bool,
}

impl<'a> Reference<'a> {
    pub fn name_at(&self, index: usize) -> Option<&'a str> {
        self.steps.get(index).and_then(Accessor::name)
    }
}

impl File {
    /// Whether HCL certainly accepts the file's syntax. It refuses an attribute that is set twice, and a `locals`
    /// block with a label or a block of its own.
    pub fn is_well_formed(&self) -> bool {
        let has_distinct_names = |body: &Body| {
            let mut names = Vec::from_iter(body.attributes.iter().map(|attribute| &attribute.name));
            names.sort_unstable();
            names.windows(2).all(|pair| pair[0] != pair[1])
        };
        !self.is_lax
            && self.body.bodies().all(has_distinct_names)
            && self.body.blocks("locals").all(|block| block.labels.is_empty() && block.body.blocks.is_empty())
    }

    /// Whether the file is well formed and has only attributes with literal values, as a var-file must.
    pub fn has_only_literals(&self) -> bool {
        let is_computed = |inner: &Expression| match &inner.form {
            Form::Null | Form::Bool(_) | Form::Number(_) | Form::String(_) | Form::List(_) => false,
            Form::Object(entries) => {
                entries.iter().any(|(key, _)| !matches!(key.form, Form::String(_) | Form::Number(_)))
            }
            Form::Negate(number) => !matches!(number.form, Form::Number(_)),
            _ => true,
        };
        self.is_well_formed()
            && self.body.blocks.is_empty()
            && !self.body.expressions().any(|value| value.any(&is_computed))
    }
}

impl Body {
    /// The value of every attribute, at any depth of blocks.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.bodies().flat_map(|body| body.attributes.iter().map(|attribute| &attribute.value))
    }

    /// This body, and the body of every block inside it at any depth.
    pub fn bodies(&self) -> impl Iterator<Item = &Body> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let body = pending.pop()?;
            pending.extend(body.blocks.iter().rev().map(|block| &block.body));
            Some(body)
        })
    }

    /// Visits every expression in the body, including those inside other expressions.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expression)) {
        self.expressions().for_each(|expression| expression.walk(visit));
    }

    pub fn references(&self) -> Vec<Reference<'_>> {
        self.expressions().flat_map(Expression::references).collect()
    }
}

impl Expression {
    /// Whether this expression, or one inside it, passes the test.
    pub fn any(&self, test: &impl Fn(&Expression) -> bool) -> bool {
        let mut found = test(self);
        self.each_child(&mut |child| found = found || child.any(test));
        found
    }

    /// Visits this expression, and then every expression inside it at any depth.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expression)) {
        visit(self);
        self.each_child(&mut |child| child.walk(visit));
    }

    pub fn references(&self) -> Vec<Reference<'_>> {
        let mut found = Vec::new();
        self.collect_references(false, &mut found);
        found
    }

    fn collect_references<'a>(&'a self, guarded: bool, found: &mut Vec<Reference<'a>>) {
        let (root, steps) = match &self.form {
            Form::Traversal(root, steps) => (&**root, steps.as_slice()),
            _ => (self, &[][..]),
        };
        if let Form::Variable(root) = &root.form {
            found.push(Reference { root, steps, guarded });
            return indexes(steps).for_each(|index| index.collect_references(guarded, found));
        }
        match &self.form {
            Form::Template(parts) => references_in_parts(parts, guarded, found),
            Form::For(each) => references_in_loop(&each.over, guarded, found, |inside| {
                let body = [&each.value].into_iter().chain(&each.key).chain(&each.condition);
                body.for_each(|part| part.collect_references(guarded, inside));
            }),
            form => {
                let guards = matches!(form, Form::Call(call) if matches!(&*call.name, "try" | "can"));
                self.each_child(&mut |child| child.collect_references(guarded || guards, found));
            }
        }
    }

    pub fn each_child<'a>(&'a self, visit: &mut dyn FnMut(&'a Expression)) {
        match &self.form {
            Form::Template(parts) => each_in_parts(parts, visit),
            Form::List(items) => items.iter().for_each(visit),
            Form::Object(entries) => entries.iter().flat_map(|(key, value)| [key, value]).for_each(visit),
            Form::Call(call) => call.arguments.iter().for_each(visit),
            Form::Traversal(root, steps) => [&**root].into_iter().chain(indexes(steps)).for_each(visit),
            Form::Not(operand) | Form::Negate(operand) => visit(operand),
            Form::Operation(first, rest) => {
                [&**first].into_iter().chain(rest.iter().map(|(_, next)| next)).for_each(visit)
            }
            Form::Conditional(parts) => parts.iter().for_each(visit),
            Form::For(each) => {
                [&each.over.collection, &each.value]
                    .into_iter()
                    .chain(&each.key)
                    .chain(&each.condition)
                    .for_each(visit);
            }
            _ => {}
        }
    }
}

/// Finds the references in a loop, leaving out the loop's own variables.
fn references_in_loop<'a>(
    over: &'a Loop,
    guarded: bool,
    found: &mut Vec<Reference<'a>>,
    body: impl FnOnce(&mut Vec<Reference<'a>>),
) {
    over.collection.collect_references(guarded, found);
    let mut inside = Vec::new();
    body(&mut inside);
    inside.retain(|inner| inner.root != &*over.value && Some(inner.root) != over.key.as_deref());
    found.extend(inside);
}

fn references_in_parts<'a>(parts: &'a [Part], guarded: bool, found: &mut Vec<Reference<'a>>) {
    for part in parts {
        match part {
            Part::Literal(_) => {}
            Part::Interpolation(expression) => expression.collect_references(guarded, found),
            Part::If(condition, then, otherwise) => {
                condition.collect_references(guarded, found);
                references_in_parts(then, guarded, found);
                references_in_parts(otherwise, guarded, found);
            }
            Part::For(over, body) => {
                references_in_loop(over, guarded, found, |inside| references_in_parts(body, guarded, inside))
            }
        }
    }
}

fn indexes(steps: &[Accessor]) -> impl Iterator<Item = &Expression> {
    steps.iter().filter_map(|step| if let Accessor::Index(index) = step { Some(index) } else { None })
}

fn each_in_parts<'a>(parts: &'a [Part], visit: &mut dyn FnMut(&'a Expression)) {
    for part in parts {
        match part {
            Part::Literal(_) => {}
            Part::Interpolation(expression) => visit(expression),
            Part::If(condition, then, otherwise) => {
                visit(condition);
                each_in_parts(then, visit);
                each_in_parts(otherwise, visit);
            }
            Part::For(over, body) => {
                visit(&over.collection);
                each_in_parts(body, visit);
            }
        }
    }
}
