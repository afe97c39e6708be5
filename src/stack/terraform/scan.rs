//! Walks the blocks of a module that read something, and the modules that it calls.

use std::cell::Cell;
use std::sync::Arc;

use super::instances::{each_instance, each_values};
use super::module::{Module, ModuleCall};
use super::{CalledModule, Code, Run, code, paths};
use crate::diagnostic::Span;
use crate::hcl::eval::{Budget, Evaluator, Value};
use crate::hcl::syntax::{Attribute, Block, Body, Form};
use crate::path::RepoPath;
use crate::repo::remote::{SourceOf, is_registry_address};
use crate::repo::tree::Lookup;
use crate::stack::reads::PathArgument;

impl Module<'_> {
    pub(super) fn scan(&self) {
        if self.run.recorder.supposed_job.is_some() {
            let settings = self.provider_settings();
            self.run.analysis.borrow_mut().saved_settings.extend(settings);
        }
        for code in self.codes {
            let evaluator = self.evaluator(&code.file);
            for block in code.reading_blocks() {
                let varies = Cell::new(true);
                let mut visit = |instance: &Evaluator, active: bool| {
                    let active = active && self.call.as_ref().is_none_or(|call| call.active);
                    self.read_files(block, &block.body, instance);
                    if &*block.kind == "module" && varies.replace(false) {
                        self.call_module(block, instance, active, &varies);
                    } else if active {
                        // A `check` may contain a data source.
                        let blocks = [block].into_iter().chain(block.body.blocks("data"));
                        blocks.for_each(|block| self.find_handoffs(block, instance));
                        self.check_archive(block, instance);
                    }
                };
                match &*block.kind {
                    "resource" | "data" | "ephemeral" | "module" | "provider" | "import" => {
                        each_instance(&block.body, &evaluator, &mut visit);
                    }
                    _ => visit(&evaluator, true),
                }
            }
        }
    }

    /// Evaluates the attributes that may name a file, for their reads. `body` is that of `outer`, or inside it.
    fn read_files(&self, outer: &Block, body: &Body, evaluator: &Evaluator) {
        let is_source = |attribute: &Attribute| &*outer.kind == "module" && &*attribute.name == "source";
        for attribute in body.attributes.iter().filter(|attribute| !is_source(attribute)) {
            let is_argument = paths::hands_over_arguments(outer) && paths::has_path_name(attribute);
            if is_argument || attribute.value.any(&paths::names_a_file) {
                self.record_paths(attribute, is_argument, evaluator);
            }
        }
        for block in &body.blocks {
            match block.body.attribute("for_each").filter(|_| &*block.kind == "dynamic") {
                Some(collection) => {
                    let name = match block.body.attribute("iterator").map(|iterator| &iterator.form) {
                        Some(Form::Variable(name)) => name,
                        _ => block.label(0),
                    };
                    for each in each_values(&evaluator.value(collection)) {
                        evaluator.with(name, each, |inner| self.read_files(outer, &block.body, inner));
                    }
                }
                None => self.read_files(outer, &block.body, evaluator),
            }
        }
    }

    fn record_paths(
        &self,
        Attribute { name, value: expression }: &Attribute,
        is_argument: bool,
        evaluator: &Evaluator,
    ) {
        let (Run { recorder, bases, .. }, at) = (self.run, evaluator.span(expression.position));
        let value = evaluator.value(expression);
        if is_argument {
            recorder.argument(PathArgument::named(name), &value, bases, &at);
        }
        match expression.any(&paths::is_path_text) {
            true => self.mention(&value, &at),
            // A file that is decoded here may list directories.
            false => recorder.paths_in(&value, self.run.working_directory(), &at),
        }
    }

    /// Records the paths in a value that lead out of the working copy.
    fn mention(&self, value: &Value, at: &Span) {
        match value {
            Value::List(items) | Value::Set(items) => items.iter().for_each(|item| self.mention(item, at)),
            Value::Object(attributes) => attributes.values().for_each(|item| self.mention(item, at)),
            text => {
                _ = self.run.recorder.command(
                    std::slice::from_ref(text),
                    std::slice::from_ref(self.run.working_directory()),
                    at,
                )
            }
        }
    }

    fn call_module(&self, block: &Block, evaluator: &Evaluator, active: bool, used_arguments: &Cell<bool>) {
        let Run { recorder, analysis, .. } = self.run;
        let Some(source) = block.body.attribute("source") else { return };
        let at = evaluator.span(source.position);
        for candidate in evaluator.value(source).candidates() {
            recorder.with_notes(|notes| {
                notes.has_moving_source |=
                    candidate.as_str().is_some_and(is_registry_address) && !has_exact_version(block);
            });
            let called = self.called_directory(candidate, &at).and_then(|path| self.code_in(path, &at));
            if called.is_none() {
                self.hand_over_arguments(block, evaluator);
            }
            let mut known = analysis.borrow_mut();
            known.has_unread_calls |= called.is_none();
            let Some((directory, codes)) = called.filter(|(directory, _)| !self.route.contains(directory))
            else {
                continue;
            };
            if codes.first().is_some_and(|first| !known.called.iter().any(|seen| Arc::ptr_eq(seen, first))) {
                known.called.extend(codes.iter().cloned());
            }
            let (caller, label) = (self.route.last(), block.label(0));
            let is_this = |call: &CalledModule| {
                (call.caller.as_ref(), &*call.label, &call.directory) == (caller, label, &directory)
            };
            if recorder.trace.is_some() && !known.calls.iter().any(is_this) {
                let (caller, directory) = (caller.cloned(), directory.clone());
                known.calls.push(CalledModule {
                    caller,
                    label: label.into(),
                    directory,
                    codes: codes.clone(),
                });
            }
            drop(known);
            let outermost = self.call.as_ref().map_or(block.label(0), |call| call.outermost);
            let overriding = self
                .codes
                .iter()
                .filter(|code| code.is_override())
                .flat_map(|code| code.file.body.blocks("module"));
            let blocks =
                [block].into_iter().chain(overriding.filter(|other| other.labels == block.labels)).collect();
            let inner = self.called(
                &directory,
                &codes,
                ModuleCall { caller: self, blocks, evaluator, outermost, active, used_arguments },
            );
            let work = codes.len() * 16 * Budget::STEP;
            let scanned = recorder.budget.spend(work, || at.clone()).and_then(|()| {
                recorder.budget.descend(
                    || at.clone(),
                    || {
                        inner.scan();
                        Ok(())
                    },
                )
            });
            if scanned.is_err() {
                return;
            }
        }
    }

    /// Records the paths in the arguments of a module that cannot be read.
    fn hand_over_arguments(&self, call: &Block, evaluator: &Evaluator) {
        for Attribute { value, .. } in call.body.attributes.iter().filter(|it| &*it.name != "source") {
            let (base, at) = (self.run.working_directory(), evaluator.span(value.position));
            self.run.recorder.goes_to_unread_code(&evaluator.value(value), base, &at);
        }
    }

    /// The real directory and the code of a called module; `None` if it has no code.
    fn code_in(&self, path: RepoPath, at: &Span) -> Option<(RepoPath, Vec<Arc<Code>>)> {
        let Run { recorder, cache, bases, copy, .. } = self.run;
        let mut generated = Vec::new();
        copy.add_generated(bases, &path, &mut generated);
        if !generated.is_empty() && !matches!(recorder.find(&path, at), Lookup::Found(_)) {
            return Some((path, generated));
        }
        let directory = code::module_directory(recorder, &path, at)?;
        let (mut codes, _) = code::module_code(recorder, cache, directory, at);
        copy.add_generated(bases, &path, &mut codes);
        Some((directory.path.clone(), codes))
    }

    /// The directory of a called module; `None` if its source is unknown, or remote and not fetched.
    fn called_directory(&self, source: &Value, at: &Span) -> Option<RepoPath> {
        let (recorder, text) = (self.run.recorder, source.known_prefix());
        let is_local =
            ["./", "../", "/"].iter().any(|start| text.starts_with(start)) || matches!(text, "." | "..");
        if let Some(unknown) = source.unknown() {
            // The module that it turns out to be may call any other.
            let may_be_local = is_local || text.is_empty() && !source.with_holes()?.contains(['?', ':']);
            may_be_local.then(|| recorder.read_anything(&RepoPath::root(), &unknown.cause, at));
            return None;
        } else if !is_local {
            let fetched = recorder.fetched(source.as_str()?, SourceOf::Call, at);
            return Some(fetched.map_err(|warning| recorder.report(warning)).ok()??.path);
        }
        let relative =
            if text.starts_with('/') { text.to_owned() } else { format!("{}/{text}", self.relative) };
        self.locate(&relative, at)
    }

    /// The directory that a path in the working copy was copied from.
    fn locate(&self, relative: &str, at: &Span) -> Option<RepoPath> {
        let (recorder, (source, over)) = (self.run.recorder, self.run.bases.split_last()?);
        let in_source = recorder.place(source, relative);
        let exists = |path: &RepoPath| matches!(recorder.find(path, at), Lookup::Found(_));
        let in_stack = over
            .first()
            .and_then(|stack| recorder.place(stack, relative).filter(|path| path.is_within(stack)));
        in_stack.filter(exists).or(in_source)
    }
}

/// Whether a `module` block asks for one release. A range such as `~> 5.0` gives a newer one as soon as it exists.
fn has_exact_version(call: &Block) -> bool {
    let version = call.body.attribute("version").map(|version| &version.form);
    matches!(version, Some(Form::String(text)) if !text.contains(['<', '>', '~', '!']))
}
