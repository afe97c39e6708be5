//! Evaluates one expression.

use std::cell::RefCell;

use super::{Budget, Cause, MAX_VALUE_DEPTH, MAX_VALUE_WEIGHT, Shape, Trace, Value, functions};
use crate::diagnostic::{Diagnostic, Position, Result, Span};
use crate::hcl::syntax::{Expression, Form, Part};
use crate::path::RepoPath;

/// The names and the impure functions that an expression can use.
pub trait Scope {
    fn variable(&self, name: &str, at: &Span) -> Option<Value>;

    /// The value of `root.name`, for a scope where that is cheaper than the whole of `root`.
    fn member(&self, _root: &str, _name: &str) -> Option<Value> {
        None
    }

    /// Called with each value that is lost in an unknown or a failure, since that value may name files.
    fn salvage(&self, _value: &Value, _at: &Span) {}

    /// Called with each value that is made from others, so that the scope can track where a secret went.
    fn derived(&self, _how: Derivation, _operands: &[Value], _result: &Value) {}

    /// The trace, if this evaluation is for selection by value.
    fn trace(&self) -> Option<&Trace> {
        None
    }

    /// Calls an impure function; `None` if the scope has no such function.
    fn call(&self, name: &str, arguments: &[Value], at: &Span) -> Option<Result<Value>>;
}

/// How a value is made from others.
#[derive(Clone, Copy, PartialEq)]
pub enum Derivation {
    /// The operands are joined unchanged, as in a template.
    Joined,
    /// A function or an operator may change the operands beyond recognition.
    Computed,
}

#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub(super) scope: &'a dyn Scope,
    pub(super) budget: &'a Budget,
    pub(super) file: &'a RepoPath,
    pub(super) binding: Option<&'a Binding<'a>>,
    pub(super) trace: Option<&'a Trace>,
    /// In a traced evaluation: the values of the enclosing expression's operands so far.
    pub(super) operands: Option<&'a RefCell<Vec<Value>>>,
    /// Whether evaluation is inside `try` or `can`, which catch a failure.
    pub(super) is_guarded: bool,
}

/// A loop's variable, and those of the loops around it.
pub(super) struct Binding<'a> {
    name: &'a str,
    value: Value,
    outer: Option<&'a Binding<'a>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(scope: &'a dyn Scope, budget: &'a Budget, file: &'a RepoPath) -> Self {
        Self { scope, budget, file, binding: None, trace: scope.trace(), operands: None, is_guarded: false }
    }

    /// Evaluates with one more name in scope.
    pub fn with<T>(&self, name: &str, value: Value, evaluate: impl FnOnce(&Evaluator) -> T) -> T {
        let binding = Binding { name, value, outer: self.binding };
        evaluate(&Evaluator { binding: Some(&binding), ..*self })
    }

    pub fn span(&self, position: Position) -> Span {
        Span::new(self.file, position)
    }

    pub(super) fn error(&self, position: Position, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.span(position))
    }

    pub(super) fn bound(&self, name: &str) -> Option<&Value> {
        let mut bindings = std::iter::successors(self.binding, |binding| binding.outer);
        bindings.find(|binding| binding.name == name).map(|binding| &binding.value)
    }

    /// How many loop variables were bound before this one. That number identifies the variable, whatever its name.
    pub(super) fn loops_around(&self, name: &str) -> Option<usize> {
        let bindings = std::iter::successors(self.binding, |binding| binding.outer);
        bindings.skip_while(|binding| binding.name != name).count().checked_sub(1)
    }

    /// Evaluates an expression, and turns a failure into an unknown. That unknown matters only if something needs
    /// it, and `try` cannot hide it.
    pub fn value(&self, expression: &Expression) -> Value {
        self.evaluate(expression).unwrap_or_else(|error| Cause::of_error(&error).any())
    }

    pub fn evaluate(&self, expression: &Expression) -> Result<Value> {
        match self.trace {
            Some(trace) => self.traced(trace, expression),
            None => self.checked(expression),
        }
    }

    /// Evaluates within the limits.
    pub(super) fn checked(&self, expression: &Expression) -> Result<Value> {
        let at = expression.position;
        let value = self.budget.descend(|| self.span(at), || self.form(&expression.form, at))?;
        if value.weight() > MAX_VALUE_WEIGHT || value.depth() > MAX_VALUE_DEPTH {
            return Err(self.too_large(at));
        }
        Ok(value)
    }

    pub(super) fn too_large(&self, at: Position) -> Diagnostic {
        self.budget.refuse("this value is too large or too deeply nested", self.span(at))
    }

    pub(super) fn spend(&self, work: usize, at: Position) -> Result<()> {
        self.budget.spend(work, || self.span(at))
    }

    fn form(&self, form: &Form, at: Position) -> Result<Value> {
        match form {
            Form::Null => Ok(Value::Null),
            Form::Bool(flag) => Ok(Value::Bool(*flag)),
            Form::Number(number) => Ok(Value::Number(*number)),
            Form::HugeNumber(_) => Ok(self.inexact(at)),
            Form::String(text) => Ok(Value::String(text.clone())),
            Form::Hole => Ok(Cause::new("an unknown part of generated code", self.span(at)).any()),
            Form::Template(parts) => self.template(parts, at),
            Form::Variable(name) => self.variable(name, at),
            Form::List(items) => self.all(items).map(Value::list),
            Form::Object(entries) => self.object(entries),
            Form::Call(call) => self.call(call, at),
            Form::Traversal(root, steps) => self.traversal(root, steps, at),
            Form::Not(operand) => self.not(operand),
            Form::Negate(operand) => self.negate(operand),
            Form::Operation(first, rest) => self.operation(first, rest, at),
            Form::Conditional(parts) => self.conditional(parts),
            Form::For(each) => self.for_expression(each),
        }
    }

    pub(super) fn inexact(&self, at: Position) -> Value {
        Cause::new("a number of more than 28 digits", self.span(at)).any()
    }

    fn variable(&self, name: &str, at: Position) -> Result<Value> {
        let value = self
            .bound(name)
            .cloned()
            .or_else(|| Some(self.taken_from_scope(self.scope.variable(name, &self.span(at))?)));
        value.ok_or_else(|| self.error(at, format!("there is no variable `{name}`")))
    }

    /// Evaluates every expression, then returns the first error if there was one.
    pub(super) fn all<'e>(
        &self,
        expressions: impl IntoIterator<Item = &'e Expression>,
    ) -> Result<Vec<Value>> {
        let expressions = expressions.into_iter();
        let (mut values, mut failure) = (Vec::with_capacity(expressions.size_hint().0), None);
        for expression in expressions {
            match self.evaluate(expression) {
                Ok(value) => values.push(value),
                Err(error) => failure = failure.or(Some((error, expression.position))),
            }
        }
        let Some((failure, at)) = failure else { return Ok(values) };
        self.salvage(&values, at);
        Err(failure)
    }

    pub(super) fn salvage<'v>(&self, values: impl IntoIterator<Item = &'v Value>, at: Position) {
        let affordable = values.into_iter().take_while(|value| self.spend(value.weight() / 2, at).is_ok());
        affordable.for_each(|value| self.scope.salvage(value, &self.span(at)));
    }

    fn object(&self, entries: &[(Expression, Expression)]) -> Result<Value> {
        let values = self.all(entries.iter().flat_map(|(key, value)| [key, value]))?;
        let (mut attributes, mut open) = (super::Attributes::new(), None);
        for (pair, (written, _)) in values.chunks_exact(2).zip(entries) {
            if let Value::Unknown(key) = &pair[0] {
                // An unknown key may replace any attribute before it.
                self.salvage(std::mem::take(&mut attributes).values().chain([&pair[1]]), written.position);
                open = Some(key.cause.clone());
                continue;
            }
            let key =
                pair[0].to_text().ok_or_else(|| self.error(written.position, "a key must be a string"))?;
            attributes.insert(key, pair[1].clone());
        }
        Ok(match open {
            Some(cause) => cause.shaped(Shape::AtLeast(attributes)),
            None => attributes.into(),
        })
    }

    /// Evaluates a condition to a bool or an unknown.
    pub(super) fn condition(&self, condition: &Expression) -> Result<Value> {
        match self.evaluate(condition)? {
            Value::Unknown(unknown) => Ok(unknown.cause.any()),
            known => known.to_bool().map(Value::Bool).ok_or_else(|| {
                self.error(
                    condition.position,
                    format!("a condition must be a bool, not {}", known.type_name()),
                )
            }),
        }
    }

    /// Takes the branch that a condition chooses, or both if it is not known.
    pub(super) fn choose(
        &self,
        condition: &Expression,
        branch: impl Fn(bool) -> Result<Value>,
    ) -> Result<Value> {
        let condition = self.condition(condition);
        if let Ok(Value::Bool(chosen)) = condition {
            return branch(chosen);
        }
        let (then, otherwise) = (branch(true), branch(false));
        let condition = condition?;
        Ok(match condition.unknown() {
            Some(unknown) => {
                unknown.cause.one_of([then, otherwise].map(|result| result.unwrap_or(Value::Null)))
            }
            None => condition,
        })
    }

    fn conditional(&self, [condition, then, otherwise]: &[Expression; 3]) -> Result<Value> {
        self.choose(condition, |chosen| {
            let (taken, other) = if chosen { (then, otherwise) } else { (otherwise, then) };
            let value = self.evaluate(taken)?;
            self.note_branch_types(&value, other, || stand_in(other));
            let may_change = value.is_known() && !matches!(value, Value::Null | Value::String(_));
            let other = if may_change { stand_in(other) } else { Value::Null };
            if other == Value::Null {
                return Ok(value);
            }
            // Both results are converted to one type. A mismatch is tolerated, since a declared type may have fixed
            // it.
            self.spend(value.weight().saturating_add(other.weight()), taken.position)?;
            let unified = functions::unify(vec![value.clone(), other]);
            Ok(unified.ok().and_then(|both| both.into_iter().next()).unwrap_or(value))
        })
    }
}

/// A value of an expression's type, as far as that shows without evaluating it; null where it does not.
fn stand_in(expression: &Expression) -> Value {
    match &expression.form {
        Form::Bool(flag) => Value::Bool(*flag),
        Form::Number(number) => Value::Number(*number),
        Form::String(text) => Value::String(text.clone()),
        Form::Template(parts) if !matches!(parts[..], [Part::Interpolation(_)]) => "".into(),
        Form::List(items) => Value::list(items.iter().map(stand_in)),
        Form::Object(entries) => {
            let entry = |(key, value): &(Expression, Expression)| match &key.form {
                Form::String(name) => Some((name.clone(), stand_in(value))),
                _ => None,
            };
            entries.iter().map(entry).collect::<Option<Vec<_>>>().map_or(Value::Null, Value::object)
        }
        _ => Value::Null,
    }
}
