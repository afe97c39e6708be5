//! Traced evaluation, which is used to compare two versions of a stack.
//!
//! It computes a [`Term`] for every unknown, and notes what could make a run fail. It also assumes less than an
//! untraced evaluation does: a failure becomes an unknown, because the job may have a file that is missing here.

use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::mem::discriminant;
use std::sync::Arc;

use super::term::{Digest, Term, TermBuilder};
use super::{Cause, Evaluator, Shape, Value, functions};
use crate::diagnostic::Result;
use crate::hcl::syntax::{Accessor, Expression, Form, Part};

/// What a traced evaluation finds besides its values.
#[derive(Default)]
pub struct Trace {
    pub effects: RefCell<Vec<(Effect, Term)>>,
    /// Whether an untraced evaluation would have had another result, so that this one's values are only good for
    /// comparing.
    pub has_diverged: Cell<bool>,
    /// Whether some value depends on a file being absent.
    pub assumes_absence: Cell<bool>,
    /// An unknown that the innermost `try` or `can` has met, and that may make its attempt fail.
    doubt: Cell<Option<Arc<Cause>>>,
}

/// Something that can change a run or make it fail, although it shows in none of the run's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// An expression that fails here.
    Failure,
    /// A call of `run_cmd`.
    Command,
    /// An environment variable that is set here. The job may have another value.
    Variable,
    /// A `dependency` block that is not merged into the stack's configuration, and whose outputs it can use.
    Dependency,
    /// A conditional whose two results differ in type. HCL converts them to one type, or fails.
    BranchTypes,
    /// A computation whose result is unknown. It may fail, even if nothing uses the result.
    Unknown,
    /// A block that Terragrunt checks but does not run with, such as one in a file that is only read.
    UnusedBlock,
}

impl Effect {
    /// Whether the effect can only make a run fail, and never change what a successful run does.
    pub fn only_fails(self) -> bool {
        matches!(self, Self::Unknown | Self::UnusedBlock)
    }
}

impl Trace {
    pub fn note(&self, effect: Effect, term: Term) {
        self.effects.borrow_mut().push((effect, term));
    }
}

impl Evaluator<'_> {
    /// Evaluates an expression, and computes its term from the values of its operands.
    pub(super) fn traced(&self, trace: &Trace, expression: &Expression) -> Result<Value> {
        let (form, operands) = (&expression.form, RefCell::default());
        let result = Evaluator { operands: Some(&operands), ..*self }.checked(expression);
        let term = |result: &Value, failure: &str| {
            let mut builder = TermBuilder::new(failure);
            builder.is_volatile = !failure.is_empty() || calls(form, functions::is_volatile);
            self.outline(form, &mut builder);
            operands.borrow().iter().for_each(|operand| builder.value(operand));
            builder.allows_pending = true;
            builder.value(result);
            builder.finish()
        };
        let value = match &result {
            Ok(value) if value.is_known() => value.clone(),
            Ok(value) if only_moves_values(form) => value.clone().stamped(|| term(value, "")),
            Ok(value) => value.stamp(&term(value, ""), true, &mut 0),
            Err(error) => Cause::of_error(error).any().stamped(|| term(&Value::Null, &error.message)),
        };
        self.note_operand(&value);
        match (result, value.term()) {
            (Err(error), _) if self.is_guarded || self.budget.refusal().is_some() => {
                calls(form, |name| !functions::is_pure(name)).then(|| trace.assumes_absence.set(true));
                return Err(error);
            }
            (Ok(_), Some(term)) if !self.is_guarded && !matches!(form, Form::Variable(_)) => {
                trace.note(Effect::Unknown, term.clone());
            }
            (Err(_), Some(term)) => {
                trace.has_diverged.set(true);
                trace.note(Effect::Failure, term.clone());
            }
            _ => {}
        }
        Ok(value)
    }

    /// Notes the types of a conditional's results if they differ. For that it evaluates the result that is not
    /// chosen. If that fails, `written` supplies a value of the type that its syntax shows.
    pub(super) fn note_branch_types(
        &self,
        chosen: &Value,
        other: &Expression,
        written: impl FnOnce() -> Value,
    ) {
        let Some(trace) = self.trace.filter(|_| *chosen != Value::Null) else { return };
        // An untraced evaluation does not read the files of this branch.
        other
            .any(&|inner| calls(&inner.form, |name| !functions::is_pure(name)))
            .then(|| trace.has_diverged.set(true));
        let doubt = trace.doubt.take();
        let value = Evaluator { operands: None, is_guarded: true, ..*self }
            .evaluate(other)
            .unwrap_or_else(|_| written());
        trace.doubt.set(doubt);
        let is_affordable =
            self.spend(chosen.weight().saturating_add(value.weight()), other.position).is_ok();
        if is_affordable && value != Value::Null {
            match type_of(chosen).zip(type_of(&value)) {
                Some((chosen, other)) if chosen == other => {}
                Some(types) => trace.note(Effect::BranchTypes, Term::of(types, &[])),
                None => trace.note(Effect::BranchTypes, Term::Lost),
            }
        }
    }

    /// Notes a default of another kind than the value that `lookup` found. For a map, HCL converts it or fails.
    pub(super) fn note_default_type(&self, found: &Value, default: &Value) {
        let kinds = [found, default].map(discriminant);
        if let Some(trace) = self.trace.filter(|_| kinds[0] != kinds[1] && *default != Value::Null) {
            trace.note(Effect::BranchTypes, Term::of(kinds, &[]));
        }
    }

    pub(super) fn note_operand(&self, value: &Value) {
        self.operands.into_iter().for_each(|operands| operands.borrow_mut().push(value.clone()));
        if let (Some(trace), Value::Unknown(unknown), true) = (self.trace, value, self.is_guarded)
            && value.certain_attributes().is_none()
        {
            trace.doubt.set(Some(unknown.cause.clone()));
        }
    }

    /// Evaluates an argument of `try` or `can`. If the argument may fail in a run although its value is not an
    /// unknown, as with `[unknown]`, the cause is returned too.
    pub(super) fn attempt(&self, expression: &Expression) -> Result<(Value, Option<Arc<Cause>>)> {
        let Some(trace) = self.trace else { return Ok((self.evaluate(expression)?, None)) };
        let outer = trace.doubt.take();
        let result = self.evaluate(expression);
        let doubt = trace.doubt.replace(outer).filter(|_| !matches!(result, Err(_) | Ok(Value::Unknown(_))));
        trace.has_diverged.set(trace.has_diverged.get() || doubt.is_some());
        Ok((result?, doubt))
    }

    /// Takes a value from a scope. An unknown in it that has no term yet gets [`Term::Lost`].
    pub(super) fn taken_from_scope(&self, value: Value) -> Value {
        if self.trace.is_some() { value.stamped(|| Term::Lost) } else { value }
    }

    /// Digests an expression's form. Its operands and the names of locals are left out, because their values are
    /// digested.
    fn outline(&self, form: &Form, builder: &mut TermBuilder) {
        discriminant(form).hash(builder);
        match form {
            Form::HugeNumber(digits) => digits.hash(builder),
            Form::Variable(name) => self.loops_around(name).hash(builder),
            Form::Template(parts) => outline_parts(parts, builder),
            Form::Call(call) => (&call.name, call.arguments.len(), call.expands).hash(builder),
            Form::Traversal(_, steps) => steps.iter().for_each(|step| match step {
                Accessor::Index(_) => discriminant(step).hash(builder),
                fixed => fixed.hash(builder),
            }),
            Form::Operation(_, rest) => rest.iter().for_each(|(operator, _)| operator.hash(builder)),
            Form::For(each) => (each.key.is_some(), each.groups, each.condition.is_some()).hash(builder),
            Form::List(items) => items.len().hash(builder),
            Form::Object(entries) => entries.len().hash(builder),
            Form::Null | Form::Bool(_) | Form::Number(_) | Form::String(_) | Form::Hole => {}
            Form::Not(_) | Form::Negate(_) | Form::Conditional(_) => {}
        }
    }
}

fn calls(form: &Form, test: impl Fn(&str) -> bool) -> bool {
    matches!(form, Form::Call(call) if test(&call.name))
}

/// A digest of a value's type; `None` if that cannot be compared. The length of a list whose items have one type
/// is left out. An unknown counts as a type of its own, unless it is known to be a string.
fn type_of(value: &Value) -> Option<Digest> {
    let builder = match value {
        Value::List(items) | Value::Set(items) => {
            let mut types = items.iter().map(type_of).collect::<Option<Vec<_>>>()?;
            if types.windows(2).all(|pair| pair[0] == pair[1]) {
                types.truncate(1);
            }
            TermBuilder::new((discriminant(value), types))
        }
        Value::Object(attributes) => {
            let types = attributes.iter().map(|(name, inner)| Some((name, type_of(inner)?)));
            TermBuilder::new((discriminant(value), types.collect::<Option<Vec<_>>>()?))
        }
        Value::Unknown(unknown) if matches!(unknown.shape, Shape::Partial(_)) => return type_of(&"".into()),
        Value::Unknown(_) => return Term::of("type", &[value]).digest().copied(),
        _ => TermBuilder::new(discriminant(value)),
    };
    Some(builder.digest())
}

fn outline_parts(parts: &[Part], builder: &mut TermBuilder) {
    parts.len().hash(builder);
    for part in parts {
        discriminant(part).hash(builder);
        match part {
            Part::Literal(text) => text.hash(builder),
            Part::Interpolation(_) => {}
            Part::If(_, then, otherwise) => {
                [then, otherwise].iter().for_each(|parts| outline_parts(parts, builder))
            }
            Part::For(_, body) => outline_parts(body, builder),
        }
    }
}

/// Whether an expression passes an unknown on unchanged. Any other form may compute a new one.
fn only_moves_values(form: &Form) -> bool {
    match form {
        Form::Template(parts) => matches!(parts[..], [Part::Interpolation(_)]),
        Form::Call(call) => matches!(&*call.name, "merge" | "lookup" | "read_terragrunt_config"),
        _ => matches!(
            form,
            Form::Variable(_)
                | Form::List(_)
                | Form::Object(_)
                | Form::Traversal(..)
                | Form::Conditional(_)
                | Form::For(_)
        ),
    }
}
