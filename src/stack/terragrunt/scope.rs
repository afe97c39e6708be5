//! What the expressions of one Terragrunt file can see.

use super::config::{Config, outputs_of};
use super::loader::Loader;
use crate::diagnostic::{Result, Span};
use crate::hcl::eval::{Derivation, Effect, Evaluator, Origin, Scope, Slots, Term, Trace, Value};
use crate::hcl::syntax::{Body, Expression, Form, Name};
use crate::path::RepoPath;

pub struct FileScope<'a> {
    pub loader: &'a Loader<'a>,
    file: &'a RepoPath,
    body: &'a Body,
    pub place: Place<'a>,
    /// The further variables: `include`, `feature`, and those that a stack file adds.
    variables: &'a [(&'a str, Value)],
    locals: Slots<&'a Name, &'a Expression>,
}

/// The directories that Terragrunt's path functions return.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// The stack's directory, or that of a configuration that is being read.
    pub unit: &'a RepoPath,
    /// The directory where a relative path in `file()` starts. In an included file, it is that file's directory.
    pub own: &'a RepoPath,
    /// The label and the directory of each include. An included file sees only its own.
    pub includes: &'a [(Name, RepoPath)],
}

impl<'a> Place<'a> {
    pub fn alone(directory: &'a RepoPath) -> Self {
        Self { unit: directory, own: directory, includes: &[] }
    }
}

impl<'a> FileScope<'a> {
    pub fn new(
        loader: &'a Loader<'a>,
        (file, body): (&'a RepoPath, &'a Body),
        place: Place<'a>,
        variables: &'a [(&'a str, Value)],
    ) -> Self {
        let locals = body.blocks("locals").flat_map(|block| &block.body.attributes);
        let locals = Slots::new(locals.map(|local| (&local.name, &local.value)));
        Self { loader, file, body, place, variables, locals }
    }

    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(self, &self.loader.recorder.budget, self.file)
    }

    fn local(&self, name: &str) -> Option<Value> {
        self.locals.get(name, |expression| self.evaluator().value(expression))
    }

    fn dependencies(&self, at: &Span) -> Value {
        let (all, root) = (outputs_of(at.clone()).any(), self.place.unit.as_str());
        if self.trace().is_none() {
            return all;
        }
        all.stamped(|| Term::origin(Origin { root: root.into(), names: Vec::new() }, &[]))
    }

    /// Whether the expression at a place is inside `try` or `can`.
    pub(super) fn is_guarded(&self, at: &Span) -> bool {
        let guards = |outer: &Expression| {
            matches!(&outer.form, Form::Call(call) if matches!(&*call.name, "try" | "can"))
                && outer.any(&|inner| inner.position == at.position)
        };
        at.file == *self.file && self.body.expressions().any(|expression| expression.any(&guards))
    }

    pub fn locals(&self) -> Value {
        Value::object(self.locals.names().filter_map(|name| Some((Name::clone(name), self.local(name)?))))
    }

    pub fn config(&self) -> Config {
        self.locals.names().for_each(|name| drop(self.local(name)));
        let config = Config::evaluate(self.body, &self.evaluator());
        if config
            .attribute("inputs")
            .is_some_and(|inputs| !matches!(inputs.value, Value::Object(_) | Value::Unknown(_)))
        {
            self.loader.recorder.note(Effect::Failure, || Term::Lost);
        }
        config
    }
}

impl Scope for FileScope<'_> {
    fn variable(&self, name: &str, at: &Span) -> Option<Value> {
        if let Some((_, value)) = self.variables.iter().find(|(known, _)| *known == name) {
            return Some(value.clone());
        }
        match name {
            "local" => Some(self.locals()),
            "dependency" => Some(self.dependencies(at)),
            "values" => self.loader.values.clone(),
            _ => None,
        }
    }

    fn member(&self, root: &str, name: &str) -> Option<Value> {
        if root == "local" { self.local(name) } else { None }
    }

    fn salvage(&self, value: &Value, at: &Span) {
        self.loader.recorder.paths_in(value, self.loader.directory, at);
    }

    fn derived(&self, how: Derivation, operands: &[Value], result: &Value) {
        self.loader.recorder.derived(how, operands, result);
    }

    fn call(&self, name: &str, arguments: &[Value], at: &Span) -> Option<Result<Value>> {
        let (result, recorder) = (self.builtin(name, arguments, at)?, self.loader.recorder);
        // A relative path or a command means something else in another directory.
        let place = (name != "get_env").then_some((self.place.unit, self.place.own));
        let term = || Term::of((name, place), &Vec::from_iter(arguments));
        if name == "run_cmd" {
            recorder.note(Effect::Command, term);
        } else if arguments.len() > 2 {
            // No other function here takes more than two arguments, so Terragrunt refuses the call.
            recorder.note(Effect::Failure, term);
        }
        Some(result.map(|value| if recorder.trace.is_some() { value.stamped(term) } else { value }))
    }

    fn trace(&self) -> Option<&Trace> {
        self.loader.recorder.trace.as_ref()
    }
}
