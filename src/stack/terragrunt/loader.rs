//! Evaluates a configuration with its includes, and the configurations that it reads.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::config::{Config, Section};
use super::dependencies::Declared;
use super::includes::Include;
use super::scope::{FileScope, Place};
use super::stack_file::{Generated, STACK_FILE};
use super::{Experiment, validity};
use crate::diagnostic::{Diagnostic, Result, Severity, Span};
use crate::hcl::eval::{Attributes, Cause, Effect, Scope, Term, Value};
use crate::hcl::syntax::{Expression, File, Form};
use crate::path::RepoPath;
use crate::repo::tree::{Lookup, Node};
use crate::stack::reads::{CONFIG_FILES, ReadKind, Recorder, VALUES_FILE};

/// How deeply configurations may read one another.
const MAX_READ_DEPTH: usize = 64;
pub const AUTOINCLUDE_FILE: &str = "terragrunt.autoinclude.hcl";
const STACK_AUTOINCLUDE_FILE: &str = "terragrunt.autoinclude.stack.hcl";

/// The state of evaluating one stack.
pub struct Loader<'a> {
    pub recorder: &'a Recorder<'a>,
    pub directory: &'a RepoPath,
    pub(super) values: Option<Value>,
    /// The stack's edges so far, from its own configuration and from those that it reads.
    pub(super) declared: RefCell<Declared>,
    /// The files that the stack itself includes.
    pub(super) included: RefCell<Vec<RepoPath>>,
    /// The experiments that the files evaluated so far need.
    pub experiments: RefCell<BTreeSet<Experiment>>,
    /// The value of each configuration that has been read; `None` while it is still being read.
    read: RefCell<FxHashMap<RepoPath, Option<Value>>>,
}

impl<'a> Loader<'a> {
    pub fn new(recorder: &'a Recorder<'a>, directory: &'a RepoPath, generated: Option<&Generated>) -> Self {
        let (declared, included, experiments, read) = Default::default();
        let mut loader = Self { recorder, directory, values: None, declared, included, experiments, read };
        loader.values = match generated.and_then(|generated| generated.values.clone()) {
            Some(values) => Some(values),
            None => loader.beside(VALUES_FILE).map(|file| loader.variables_in(file)),
        };
        loader
    }

    /// Finds a file in the stack's directory. Its absence is not recorded, because the whole directory counts as
    /// read.
    fn beside(&self, name: &str) -> Option<&'a Node> {
        let path = self.recorder.listed(self.directory, name)?;
        match self.recorder.file(&path, ReadKind::Config, &Span::start_of(&path)) {
            Lookup::Found(file) => Some(file),
            _ => None,
        }
    }

    pub fn config_file(&self) -> Result<&'a Node> {
        CONFIG_FILES.iter().find_map(|name| self.beside(name)).ok_or_else(|| {
            Diagnostic::error(format!("cannot read the configuration in {}", self.directory))
                .at(Span::start_of(&self.directory.child("terragrunt.hcl")))
                .help("make it a readable file inside the repository; a link must lead to one")
        })
    }

    pub(super) fn needs(&self, experiment: Experiment) {
        self.experiments.borrow_mut().insert(experiment);
    }

    pub fn included(&self) -> Vec<RepoPath> {
        self.included.take()
    }

    /// Whether the file needs `values` and has none, so that it can only be copied by a stack file.
    pub fn is_template(&self, file: &File) -> bool {
        let mentions_values = |expression: &Expression| {
            expression.any(&|inner| matches!(&inner.form, Form::Variable(name) if &**name == "values"))
        };
        self.values.is_none()
            && file.body.expressions().any(mentions_values)
            && file.body.references().iter().any(|reference| reference.root == "values" && !reference.guarded)
    }

    /// The attributes of a file of plain values.
    pub(super) fn variables_in(&self, file: &Node) -> Value {
        let values = self.recorder.parse(file).map(|file| {
            self.recorder.compare_by_bytes_unless(&file.path, || file.has_only_literals());
            let scope = FileScope::new(self, (&file.path, &file.body), Place::alone(self.directory), &[]);
            Value::object(scope.config().attributes.into_iter().map(|field| (field.name, field.value)))
        });
        values.unwrap_or_else(|error| self.unreadable(&error))
    }

    fn traced_in<'d>(&self, directory: &'d RepoPath) -> Option<&'d RepoPath> {
        self.recorder.trace.as_ref().map(|_| directory)
    }

    /// The unknown value of a file that could not be evaluated.
    fn unreadable(&self, error: &Diagnostic) -> Value {
        self.recorder.note(Effect::Failure, || Term::Lost);
        Cause::of_error(error).any()
    }

    /// Notes the parts of a configuration that is not merged into the stack's. Terragrunt still checks them, and
    /// fetches the outputs of its dependencies.
    fn note_unmerged(&self, config: &Config, directory: &RepoPath) {
        for block in config.sections.iter().chain(&config.replaced) {
            match &*block.kind {
                "dependency" => self.recorder.note(Effect::Dependency, || {
                    Term::of((directory, &block.label), &[&block.attributes().into()])
                }),
                _ => self.note_unused(block),
            }
        }
        for field in config.attributes.iter().filter(|field| &*field.name != "inputs") {
            self.recorder.note(Effect::UnusedBlock, || Term::of(&field.name, &[&field.value]));
        }
    }

    pub(super) fn note_unused(&self, block: &Section) {
        let term = || Term::of((&block.kind, &block.label, &block.context), &[&block.attributes().into()]);
        self.recorder.note(Effect::UnusedBlock, term);
    }

    /// Makes a file count by its bytes if Terragrunt may refuse it.
    pub(super) fn check(&self, file: &File) {
        self.recorder.compare_by_bytes_unless(&file.path, || validity::is_certainly_valid(file));
    }

    /// The stack's own configuration, with everything merged in.
    pub fn load(&self, file: &File, generated: Option<&Generated>) -> Result<Config> {
        let (mut config, _) = self.evaluate(file, self.directory, false)?;
        if let Some(written) = generated.and_then(|generated| generated.autoinclude.as_ref()) {
            config.merge_autoinclude(self.autoinclude(written));
        } else if let Some(file) = self.beside(AUTOINCLUDE_FILE) {
            self.needs(Experiment::StackDependencies);
            let (file, place) = (self.recorder.parse_once(file)?, Place::alone(self.directory));
            self.check(&file);
            config.merge_autoinclude(FileScope::new(self, (&file.path, &file.body), place, &[]).config());
        }
        if config.sections("terraform").any(|block| block.flag("update_source_with_cas") == Some(true)) {
            self.needs(Experiment::Cas);
        }
        self.declare(&config, self.directory, false);
        Ok(config)
    }

    /// `read_terragrunt_config`: the file behaves like a stack in its own directory.
    pub(super) fn read_config(
        &self,
        path: &RepoPath,
        file: &Node,
        at: &Span,
        is_guarded: impl FnOnce() -> bool,
    ) -> Result<Value> {
        let first = self.declared.borrow().dependencies.len();
        let value = self.value_of_config(path, file, at);
        // The read fails if one of the file's dependencies is not there, and `try` catches that.
        if self.withdraw_if_missing(first, is_guarded) {
            self.read.borrow_mut().retain(|_, value| value.is_none());
            return Err(Diagnostic::error(format!("a dependency of {path} is not a stack")).at(at.clone()));
        }
        Ok(value)
    }

    fn value_of_config(&self, path: &RepoPath, file: &Node, at: &Span) -> Value {
        match self.read.borrow().get(path) {
            Some(Some(value)) => return value.clone(),
            Some(None) => {
                self.recorder.note(Effect::Failure, || Term::Lost);
                return Cause::new(format!("{path}, which reads itself"), at.clone()).any();
            }
            None => {}
        }
        if self.read.borrow().values().filter(|value| value.is_none()).count() >= MAX_READ_DEPTH {
            let what = format!("configurations read one another more than {MAX_READ_DEPTH} deep");
            return Cause::of_error(&self.recorder.budget.refuse(&what, at.clone())).any();
        }
        self.read.borrow_mut().insert(path.clone(), None);
        let directory = path.directory();
        let value = self.recorder.parse(file).and_then(|parsed| match path.name() {
            VALUES_FILE => Ok(self.variables_in(file)),
            STACK_FILE => Ok(self.read_stack_file(&parsed, &directory, at)),
            _ => {
                let (config, locals) = self.evaluate(&parsed, &directory, true)?;
                self.declare(&config, &directory, true);
                self.note_unmerged(&config, &directory);
                Ok(config.to_value(locals, self.traced_in(&directory)))
            }
        });
        let value = value.unwrap_or_else(|error| {
            let unknown = self.unreadable(&error);
            self.recorder.report(error.with_severity(Severity::Warning));
            unknown
        });
        let value = if self.recorder.trace.is_some() { value.stamped(|| Term::Lost) } else { value };
        self.read.borrow_mut().insert(path.clone(), Some(value.clone()));
        value
    }

    /// The value of a stack file that is read as a configuration. Its locals are under `local`. Its blocks and its
    /// `values` are unknown.
    fn read_stack_file(&self, file: &File, directory: &RepoPath, at: &Span) -> Value {
        self.check(file);
        let unknown = Cause::new("a part of a stack file other than its locals", at.clone()).any();
        let variables = [("values", unknown.clone())];
        let scope = FileScope::new(self, (&file.path, &file.body), Place::alone(directory), &variables);
        Value::object([("local", scope.locals()), ("unit", unknown.clone()), ("stack", unknown)])
    }

    /// A file with its includes merged in and, if it `is_read`, its locals.
    fn evaluate(&self, file: &File, directory: &RepoPath, is_read: bool) -> Result<(Config, Value)> {
        Ok(self.merged(file, &self.includes(file, directory, is_read)?, directory, is_read))
    }

    /// The stack's configuration without the includes that make [`Self::load`] fail.
    pub fn load_without_faults(&self, file: &File) -> Config {
        let includes = Vec::from_iter(self.each_include(file, self.directory, true).into_iter().flatten());
        self.merged(file, &includes, self.directory, false).0
    }

    fn merged(
        &self,
        file: &File,
        includes: &[Include],
        directory: &RepoPath,
        is_read: bool,
    ) -> (Config, Value) {
        let places: Vec<_> =
            includes.iter().map(|include| (include.label.clone(), include.directory.clone())).collect();
        let files = includes.iter().map(|include| &*include.file).chain([file]);
        files.clone().for_each(|file| self.check(file));
        let mut variables =
            Vec::from_iter(self.features(files, directory).map(|features| ("feature", features)));
        let (mut inherited, mut exposed) = (Vec::new(), Attributes::new());
        for (include, place) in includes.iter().zip(places.chunks(1)) {
            let place = Place { unit: directory, own: &include.directory, includes: place };
            let scope = FileScope::new(self, (&include.file.path, &include.file.body), place, &variables);
            let mut config = scope.config();
            if include.exposed {
                exposed.insert(
                    include.label.clone(),
                    config.to_value(scope.locals(), self.traced_in(directory)),
                );
            }
            if include.merge.is_none() {
                self.note_unmerged(&config, directory);
            }
            // Only the file that sets `skip` is skipped.
            config.attributes.retain(|field| &*field.name != "skip");
            inherited.extend(include.merge.map(|merge| (config, merge)));
        }
        if !exposed.is_empty() {
            variables.push(("include", exposed.remove("").unwrap_or_else(|| exposed.into())));
        }
        let place = Place { unit: directory, own: directory, includes: &places };
        let scope = FileScope::new(self, (&file.path, &file.body), place, &variables);
        let merged = inherited.into_iter().rfold(scope.config(), |over, (mut under, merge)| {
            let both = [&under, &over].map(|config| config.attribute("inputs"));
            // A merge with unknown inputs is unknown, so the paths in both sides are recorded first.
            if !is_read && both.iter().flatten().any(|inputs| matches!(inputs.value, Value::Unknown(_))) {
                both.iter().flatten().for_each(|inputs| scope.salvage(&inputs.value, &inputs.span));
            }
            under.merge(over, merge);
            under
        });
        (merged, if is_read { scope.locals() } else { Value::Null })
    }

    /// The files whose `unit` and `stack` blocks a stack file includes.
    pub(super) fn included_stack_files(&self, file: &File) -> Result<Vec<Arc<File>>> {
        Ok(self.includes(file, self.directory, true)?.into_iter().map(|include| include.file).collect())
    }

    pub(super) fn stack_autoinclude_file(&self) -> Result<Option<Arc<File>>> {
        self.beside(STACK_AUTOINCLUDE_FILE).map(|file| self.recorder.parse(file)).transpose()
    }

    /// `feature.NAME.value`: the last default, unless `TG_FEATURE` overrides it.
    fn features<'f>(&self, files: impl Iterator<Item = &'f File>, directory: &RepoPath) -> Option<Value> {
        let mut features = Attributes::new();
        for (file, block) in
            files.flat_map(|file| file.body.blocks("feature").map(move |block| (file, block)))
        {
            let scope = FileScope::new(self, (&file.path, &file.body), Place::alone(directory), &[]);
            let default = block
                .body
                .attribute("default")
                .map_or(Value::Null, |default| scope.evaluator().value(default));
            let flags = self.recorder.variable("TG_FEATURE");
            let mut overrides = flags.as_ref().and_then(Value::as_str).unwrap_or("").split(',');
            let value = match (
                overrides.find_map(|pair| pair.strip_prefix(block.label(0))?.strip_prefix('=')),
                default,
            ) {
                (_, default) if flags.as_ref().is_some_and(|flags| !flags.is_known()) => {
                    Cause::new("TG_FEATURE, which only the job knows", file.span(block.position))
                        .any()
                        .stamped(|| Term::of(("feature", block.label(0)), &[&default]))
                }
                // The job may set it.
                (None, default) if self.recorder.diverges() => {
                    let cause = Cause::new("a feature that the job may set", file.span(block.position));
                    cause
                        .one_of([default.clone(), cause.any()])
                        .stamped(|| Term::of(("feature", block.label(0)), &[&default]))
                }
                (None, default) => default,
                (Some(text), Value::Bool(_)) => Value::Bool(text == "true"),
                (Some(text), Value::Number(_)) => {
                    Value::from(text).to_number().map_or(text.into(), Value::Number)
                }
                (Some(text), _) => text.into(),
            };
            if value.is_known() {
                self.recorder.note(Effect::Variable, || Term::of(("feature", block.label(0)), &[]));
            }
            features.insert(block.label(0).into(), Value::object([("value", value)]));
        }
        (!features.is_empty()).then(|| features.into())
    }
}
