//! One instance of a module, and what its expressions can see.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use super::code::Code;
use super::{Run, types};
use crate::diagnostic::{Result, Span};
use crate::hcl::eval::{Cause, Derivation, Evaluator, Scope, Slots, Value};
use crate::hcl::syntax::{Block, File, Form, Name};
use crate::path::RepoPath;
use crate::stack::reads::{FileFunctions, Language};

pub struct Module<'a> {
    pub(super) run: &'a Run<'a>,
    pub(super) codes: &'a [Arc<Code>],
    /// The value of `path.module`.
    pub(super) relative: String,
    /// The module's own directory, after those of the modules that lead to it.
    pub(super) route: Vec<RepoPath>,
    pub(super) call: Option<ModuleCall<'a>>,
    /// The module's locals and variables. They are indexed on first use, since most modules need no evaluation.
    names: OnceCell<Names>,
}

pub(super) struct ModuleCall<'a> {
    pub caller: &'a Module<'a>,
    /// The call, then the blocks that override it.
    pub blocks: Vec<&'a Block>,
    pub evaluator: &'a Evaluator<'a>,
    /// The label of the root module's call that leads here.
    pub outermost: &'a str,
    /// False under `count = 0`.
    pub active: bool,
    /// Set when the module uses an argument, which means that another instance of the call could differ.
    pub used_arguments: &'a Cell<bool>,
}

/// Each name's definition, as indexes of its file, its block and its attribute.
struct Names {
    locals: Slots<Name, (usize, usize, usize)>,
    variables: Slots<Name, (usize, usize)>,
}

impl<'a> Module<'a> {
    pub(super) fn root(run: &'a Run<'a>, codes: &'a [Arc<Code>]) -> Self {
        Self { run, codes, relative: ".".into(), route: Vec::new(), call: None, names: OnceCell::new() }
    }

    /// The instance of a module that this module calls.
    pub(super) fn called(
        &'a self,
        directory: &RepoPath,
        codes: &'a [Arc<Code>],
        call: ModuleCall<'a>,
    ) -> Self {
        let route = [&self.route[..], std::slice::from_ref(directory)].concat();
        // Terraform resolves a linked module before it follows that module's own relative paths.
        let relative = self.run.working_directory().route_to(directory);
        Self { run: self.run, codes, relative, route, call: Some(call), names: OnceCell::new() }
    }

    pub(super) fn evaluator<'s>(&'s self, file: &'s File) -> Evaluator<'s> {
        Evaluator::new(self, &self.run.recorder.budget, &file.path)
    }

    /// The address by which the root module refers to a block of this module, or to the call that contains the
    /// block.
    pub(super) fn name_in_root(&self, block: &Block) -> String {
        match &self.call {
            Some(call) => format!("module.{}", call.outermost),
            None => format!("{}.{}.{}", block.kind, block.label(0), block.label(1)),
        }
    }

    fn names(&self) -> &Names {
        self.names.get_or_init(|| {
            let (mut locals, mut variables) = (Vec::new(), Vec::new());
            for (file, code) in self.codes.iter().enumerate() {
                for (index, block) in code.file.body.blocks.iter().enumerate() {
                    let attributes = block.body.attributes.iter().enumerate();
                    match &*block.kind {
                        "locals" => locals
                            .extend(attributes.map(|(nth, local)| (local.name.clone(), (file, index, nth)))),
                        "variable" => {
                            variables.extend(block.labels.first().map(|name| (name.clone(), (file, index))))
                        }
                        _ => {}
                    }
                }
            }
            Names { locals: Slots::new(locals), variables: Slots::new(variables) }
        })
    }

    fn local(&self, name: &str) -> Option<Value> {
        self.names().locals.get(name, |&(file, block, nth)| {
            let file = &self.codes[file].file;
            self.evaluator(file).value(&file.body.blocks[block].body.attributes[nth].value)
        })
    }

    fn input(&self, name: &str, file: &File, block: usize) -> Value {
        let declaration = &file.body.blocks[block];
        if self.run.recorder.supposed_job.is_some() && declaration.body.attribute("ephemeral").is_some() {
            return Cause::new("a variable that no plan keeps", file.span(declaration.position)).any();
        }
        let default = || Some(self.evaluator(file).value(declaration.body.attribute("default")?));
        let value = match &self.call {
            None => self.run.variables.get(declaration, &file.span(declaration.position), default),
            Some(call) => {
                call.used_arguments.set(true);
                let given = call
                    .blocks
                    .iter()
                    .rev()
                    .find_map(|block| block.body.attribute(name))
                    .map(|argument| call.evaluator.value(argument));
                let nullable =
                    declaration.body.attribute("nullable").is_none_or(|flag| flag.form != Form::Bool(false));
                given.filter(|given| nullable || *given != Value::Null).or_else(default)
            }
        };
        let value = value.unwrap_or_else(|| {
            Cause::new(format!("the variable `{name}`, which has no value"), file.span(declaration.position))
                .any()
        });
        declaration
            .body
            .attribute("type")
            .map_or(value.clone(), |declared| types::convert(&value, declared, &self.evaluator(file)))
    }
}

impl Scope for Module<'_> {
    fn variable(&self, name: &str, at: &Span) -> Option<Value> {
        Some(match name {
            "var" | "local" => Cause::new("a name that is not declared", at.clone()).any(),
            "module" => Cause::new("a module's output", at.clone()).any(),
            _ => Cause::of_resource(at.clone()).any(),
        })
    }

    fn member(&self, root: &str, name: &str) -> Option<Value> {
        match (root, name) {
            ("local", _) => self.local(name),
            ("var", _) => self
                .names()
                .variables
                .get(name, |&(file, block)| self.input(name, &self.codes[file].file, block)),
            ("path", "module") => Some(self.relative.as_str().into()),
            ("path", "root") => Some(".".into()),
            ("path", "cwd") => Some(self.run.recorder.absolute(self.run.working_directory()).into()),
            ("terraform" | "tofu", "workspace") => Some(self.run.variables.workspace()),
            _ => None,
        }
    }

    fn salvage(&self, value: &Value, at: &Span) {
        self.run.recorder.paths_in(value, self.run.working_directory(), at);
    }

    fn derived(&self, how: Derivation, operands: &[Value], result: &Value) {
        self.run.recorder.derived(how, operands, result);
    }

    fn call(&self, name: &str, arguments: &[Value], at: &Span) -> Option<Result<Value>> {
        // An input that Terraform gets as JSON text is still a collection here.
        if let ("jsondecode" | "yamldecode", [input @ (Value::List(_) | Value::Set(_) | Value::Object(_))]) =
            (name, arguments)
        {
            return Some(Ok(input.clone()));
        }
        let (recorder, bases) = (self.run.recorder, self.run.bases);
        // Only files inside the stack's directory are copied over the source.
        let leaves = arguments.first().is_some_and(|path| RepoPath::new(path.known_prefix()).is_none());
        let bases = if leaves { &bases[bases.len() - 1..] } else { bases };
        FileFunctions { recorder, bases, language: Language::Terraform, scope: self }
            .call(name, arguments, at)
    }
}
