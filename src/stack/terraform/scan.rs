//! Walks the blocks of a module that read something, and the modules that it calls.

use std::cell::Cell;
use std::sync::Arc;

use super::instances::{each_instance, each_values};
use super::module::{Module, ModuleCall};
use super::{CalledModule, Run, code};
use crate::diagnostic::Span;
use crate::hcl::eval::{Budget, Evaluator, Value};
use crate::hcl::syntax::{Block, Body, Form};
use crate::path::RepoPath;
use crate::repo::remote::SourceOf;
use crate::repo::tree::Lookup;
use crate::stack::reads::Language;

impl Module<'_> {
    pub(super) fn scan(&self) {
        for code in self.codes {
            let evaluator = self.evaluator(&code.file);
            for block in code.reading_blocks() {
                let varies = Cell::new(true);
                let mut visit = |instance: &Evaluator, active: bool| {
                    let active = active && self.call.as_ref().is_none_or(|call| call.active);
                    self.read_files(&block.body, instance, &*block.kind == "module");
                    if &*block.kind == "module" && varies.replace(false) {
                        self.call_module(block, instance, active, &varies);
                    } else if active {
                        // A `check` may hold a data source.
                        let blocks = [block].into_iter().chain(block.body.blocks("data"));
                        blocks.for_each(|block| self.find_handoffs(block, instance));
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

    /// Evaluates the attributes that may name a file, for their reads.
    fn read_files(&self, body: &Body, evaluator: &Evaluator, is_call: bool) {
        let attributes =
            body.attributes.iter().filter(|attribute| !(is_call && &*attribute.name == "source"));
        for expression in
            attributes.map(|attribute| &attribute.value).filter(|value| value.any(&code::names_a_file))
        {
            let value = evaluator.value(expression);
            if expression.any(&code::is_path_text) {
                self.mention(&value, &evaluator.span(expression.position));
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
                        evaluator.with(name, each, |inner| self.read_files(&block.body, inner, false));
                    }
                }
                None => self.read_files(&block.body, evaluator, false),
            }
        }
    }

    /// Records the paths in a value that lead out of the working copy.
    fn mention(&self, value: &Value, at: &Span) {
        match value {
            Value::List(items) | Value::Set(items) => items.iter().for_each(|item| self.mention(item, at)),
            Value::Object(attributes) => attributes.values().for_each(|item| self.mention(item, at)),
            text => self.run.recorder.command(
                std::slice::from_ref(text),
                std::slice::from_ref(self.run.working_directory()),
                at,
            ),
        }
    }

    fn call_module(&self, block: &Block, evaluator: &Evaluator, active: bool, used_arguments: &Cell<bool>) {
        let Run { recorder, cache, analysis, .. } = self.run;
        let Some(source) = block.body.attribute("source") else { return };
        let at = evaluator.span(source.position);
        for candidate in evaluator.value(source).candidates() {
            let Some(path) = self.called_directory(candidate, &at) else { continue };
            let directory = code::module_directory(recorder, &path, &at)
                .filter(|found| !self.route.contains(&found.path));
            let Some(directory) = directory else { continue };
            let (codes, _) = code::module_code(recorder, cache, directory, &at);
            let mut known = analysis.borrow_mut();
            if codes.first().is_some_and(|first| !known.called.iter().any(|seen| Arc::ptr_eq(seen, first))) {
                known.called.extend(codes.iter().cloned());
            }
            let (caller, label) = (self.route.last(), block.label(0));
            let is_this = |call: &CalledModule| {
                (call.caller.as_ref(), &*call.label, &call.directory) == (caller, label, &directory.path)
            };
            if recorder.trace.is_some() && !known.calls.iter().any(is_this) {
                let (caller, directory) = (caller.cloned(), directory.path.clone());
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
                &directory.path,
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

    /// `None` for a source that is unknown, or remote and not fetched.
    fn called_directory(&self, source: &Value, at: &Span) -> Option<RepoPath> {
        let (Run { recorder, bases, .. }, text) = (self.run, source.known_prefix());
        if !["./", "../", "/"].iter().any(|start| text.starts_with(start)) && !matches!(text, "." | "..") {
            let fetched = recorder.fetched(source.as_str()?, SourceOf::Module, at);
            return Some(fetched.map_err(|warning| recorder.report(warning)).ok()??.path);
        }
        let relative =
            if text.starts_with('/') { text.to_owned() } else { format!("{}/{text}", self.relative) };
        let Some(unknown) = source.unknown() else { return self.locate(&relative, at) };
        let start = unknown.cause.starting_with(&relative);
        bases.iter().for_each(|base| recorder.widen(base, &start, Language::Terraform, at));
        None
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
