//! The root module's variables, by Terraform's order of precedence.

use std::collections::BTreeMap;
use std::convert::Infallible;

use crate::diagnostic::{Result, Span};
use crate::hcl::eval::{Cause, Evaluator, Scope, Value, across};
use crate::hcl::syntax::{Attribute, Block, Expression, File, Form, HOLE, parse_generated};
use crate::path::RepoPath;
use crate::repo::tree::{Lookup, Node};
use crate::stack::reads::{PathArgument, ReadKind, Recorder};
use crate::stack::terragrunt::{Arguments, Config, Layer};

pub struct Variables<'a> {
    recorder: &'a Recorder<'a>,
    inputs: Option<&'a Value>,
    /// `terraform.tfvars` and `*.auto.tfvars`.
    automatic: Vec<Layer>,
    arguments: &'a Arguments,
}

impl<'a> Variables<'a> {
    pub fn new(
        recorder: &'a Recorder<'a>,
        config: &'a Config,
        arguments: &'a Arguments,
        directories: &[&'a Node],
    ) -> Self {
        let is_automatic = |name: &str| {
            let name = name.trim_end_matches(".json");
            !name.contains('/') && (name == "terraform.tfvars" || name.ends_with(".auto.tfvars"))
        };
        let entries = directories.iter().rev().flat_map(|directory| recorder.children(directory));
        let on_disk = entries.filter(|entry| is_automatic(entry.path.name())).filter_map(|entry| {
            let Lookup::Found(file) = recorder
                .seeing(true, || recorder.file(&entry.path, ReadKind::Code, &Span::start_of(&entry.path)))
            else {
                return None;
            };
            let layer = recorder
                .parse_variables(file)
                .map_or_else(|error| Layer::Unseen(Cause::of_error(&error)), Layer::File);
            Some((entry.path.name(), layer))
        });
        // In Terraform's order. A file replaces an earlier one of its name.
        let mut by_name: BTreeMap<_, _> =
            on_disk.map(|(name, layer)| ((name.contains(".auto."), name), vec![layer])).collect();
        for (name, overwrites, layer) in arguments.generated.iter().filter(|(name, ..)| is_automatic(name)) {
            overwrites.write(by_name.entry((name.contains(".auto."), name)).or_default(), layer.clone());
        }
        let automatic = by_name.into_values().flatten().collect();
        Self {
            recorder,
            inputs: config.attribute("inputs").map(|inputs| &inputs.value),
            automatic,
            arguments,
        }
    }

    /// The var-files and flags, from the lowest precedence to the highest.
    pub fn layers(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.automatic.iter().chain(&self.arguments.variables)
    }

    /// Records the paths that the var-files name. If the root module cannot be read, nothing shows which variables
    /// are directories that it packs, so those are recognised by their names.
    pub fn record_paths(&self, bases: &[RepoPath], is_incomplete: bool, at: &Span) {
        let recorder = self.recorder;
        let record_packed = |name: &str, value: &dyn Fn() -> Value, at: &Span| {
            let Some(kind) = PathArgument::named(name).filter(|_| is_incomplete) else { return };
            // A name such as `root_dir` often goes with a directory that is only the start of other paths.
            let is_inside = |text: &str| {
                !text.starts_with('/') && RepoPath::new(text).is_some_and(|path| !path.is_root())
            };
            let value = value();
            if kind == PathArgument::Packed
                || kind != PathArgument::Command && value.as_str().is_some_and(is_inside)
            {
                recorder.argument(Some(kind), &value, bases, at);
            }
        };
        for (name, value) in self.inputs.and_then(Value::certain_attributes).into_iter().flatten() {
            record_packed(name, &|| value.clone(), at);
        }
        for layer in self.layers() {
            let Layer::File(file) = layer else { continue };
            for Attribute { name, value } in &file.body.attributes {
                let evaluated = || value_in_var_file(recorder, file, value);
                record_packed(name, &evaluated, &file.span(value.position));
                if value.any(&|inner| matches!(&inner.form, Form::String(text) if text.contains('/'))) {
                    let (evaluated, at) = (evaluated(), file.span(value.position));
                    bases.iter().for_each(|base| recorder.paths_in(&evaluated, base, &at));
                }
            }
        }
    }

    /// A variable of the environment that Terraform runs in.
    pub fn environment(&self, name: &str) -> Option<Value> {
        self.in_env_vars(name).or_else(|| self.recorder.variable(name))
    }

    /// Like [`Self::environment`], but only for a variable that is set for this stack and not just for this
    /// process.
    pub fn stack_environment(&self, name: &str) -> Option<Value> {
        self.in_env_vars(name).or_else(|| self.recorder.job_variable(name))
    }

    fn in_env_vars(&self, name: &str) -> Option<Value> {
        self.arguments
            .environment
            .iter()
            .rev()
            .find_map(|variables| variables.as_object()?.get(name).cloned())
    }

    pub fn workspace(&self) -> Value {
        let chosen = self.environment("TF_WORKSPACE").or_else(|| self.arguments.workspace.clone());
        chosen.unwrap_or_else(|| "default".into())
    }

    pub fn get(
        &self,
        declaration: &Block,
        at: &Span,
        default: impl FnOnce() -> Option<Value>,
    ) -> Option<Value> {
        let name = declaration.label(0);
        let layers = self.layers();
        let from_text = |value| self.through_text(value, declaration, at);
        pick(layers, name, self.recorder, &from_text, || {
            let input = || self.inputs?.attribute(name).filter(|input| *input != Value::Null);
            self.environment(&format!("TF_VAR_{name}")).or_else(input).map(from_text).or_else(default)
        })
    }

    /// Converts a value as Terraform does for inputs, `TF_VAR_*` and `-var`. Those arrive as text, which is parsed
    /// only for some declared types.
    fn through_text(&self, value: Value, declaration: &Block, at: &Span) -> Value {
        let form = |name| declaration.body.attribute(name).map(|attribute| &attribute.form);
        let is_parsed = match form("type") {
            Some(Form::Variable(name) | Form::String(name)) => {
                !matches!(&**name, "string" | "number" | "bool")
            }
            Some(_) => true,
            // Terraform 0.11 took the type from the default.
            None => matches!(form("default"), Some(Form::List(_) | Form::Object(_))),
        };
        let Ok::<_, Infallible>(passed) = across(&[value], |chosen| {
            let passed = match &chosen[0] {
                text if is_parsed => text.with_holes().and_then(|text| self.parse(&text, at)),
                // A collection stays whole, so that one unknown in it does not hide the rest.
                plain => plain.to_text().map(Value::String),
            };
            Ok(passed.unwrap_or_else(|| chosen[0].clone()))
        });
        passed
    }

    fn parse(&self, text: &str, at: &Span) -> Option<Value> {
        // Text that starts with a hole says no more once it is parsed, and would lose its cause.
        let file =
            parse_generated("", &format!("value = {text}\n"), at).ok().filter(|_| !text.starts_with(HOLE))?;
        Evaluator::new(&Plain, &self.recorder.budget, &file.path).evaluate(file.body.attribute("value")?).ok()
    }
}

/// The last layer's value for a name, or else `below`. If a later layer cannot be read, that value is only one
/// possibility.
pub fn pick<'l>(
    layers: impl DoubleEndedIterator<Item = &'l Layer>,
    name: &str,
    recorder: &Recorder,
    from_flag: &dyn Fn(Value) -> Value,
    below: impl FnOnce() -> Option<Value>,
) -> Option<Value> {
    let mut doubt = None;
    let found = layers.rev().find_map(|layer| match layer {
        Layer::Values(values, _) => values.attribute(name).map(from_flag),
        Layer::File(file) => Some(value_in_var_file(recorder, file, file.body.attribute(name)?)),
        Layer::Unseen(cause) => {
            doubt = Some(cause);
            None
        }
    });
    let found = found.or_else(below);
    match doubt {
        Some(cause) => Some(cause.one_of(found.into_iter().chain([cause.any()]))),
        None => found,
    }
}

pub fn value_in_var_file(recorder: &Recorder, file: &File, value: &Expression) -> Value {
    Evaluator::new(&Plain, &recorder.budget, &file.path).value(value)
}

/// The scope of a var-file, which has no variables and no impure functions.
struct Plain;

impl Scope for Plain {
    fn variable(&self, _: &str, _: &Span) -> Option<Value> {
        None
    }

    fn call(&self, _: &str, _: &[Value], _: &Span) -> Option<Result<Value>> {
        None
    }
}
