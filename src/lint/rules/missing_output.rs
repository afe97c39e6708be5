//! A use of an output that its producer does not declare. Wherever there is doubt, it finds nothing.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Finding, Linter, is_certain};
use crate::diagnostic::{Diagnostic, Span, nearest};
use crate::hcl::syntax::{self, Block, Form, HOLE};
use crate::memo::Memo;
use crate::path::RepoPath;
use crate::project::graph::StackId;
use crate::project::{Owner, Project};
use crate::stack::Stack;
use crate::stack::terraform::{Code, Handoff};
use crate::stack::uses::{Through, Use, certain_uses, repetition};

/// The most outputs of a producer that are searched for a suggestion.
const MAX_SUGGESTED_FROM: usize = 500;

pub fn check(linter: &Linter) -> Vec<Finding> {
    let project = linter.project;
    let outputs = project.ids().map(|_| OnceLock::new()).collect();
    let checker = Checker { project, outputs, configs: Memo::default() };
    let of_stack =
        |id: &StackId| checker.through_dependencies(*id).into_iter().chain(checker.through_states(*id));
    linter.stacks.par_iter().flat_map_iter(of_stack).collect()
}

struct Checker<'a> {
    project: &'a Project,
    /// The outputs that each stack declares, if all of them are known.
    outputs: Vec<OnceLock<Option<FxHashSet<&'a str>>>>,
    configs: Memo<RepoPath, Arc<ConfigUses>>,
}

#[derive(Default)]
struct ConfigUses {
    uses: Vec<Use>,
    /// The dependencies that may be disabled or skip their outputs.
    unfetched: FxHashSet<String>,
}

/// One stack that a label may refer to, and the block that names it.
struct Candidate<'a> {
    producer: Option<StackId>,
    block: &'a Span,
}

impl<'a> Checker<'a> {
    fn through_dependencies(&self, id: StackId) -> Vec<Finding> {
        let stack = &self.project.stacks[id];
        let mut by_label = FxHashMap::<&str, Vec<_>>::default();
        for dependency in stack.dependencies.iter().filter(|one| !one.borrowed && !one.label.is_empty()) {
            by_label.entry(&dependency.label).or_default().push(dependency);
        }
        if by_label.is_empty() || !stack.unknown_edges.is_empty() {
            return Vec::new();
        }
        let files = stack.included.iter().chain([&stack.config]);
        let configs: Vec<_> = files.map(|file| self.configs.get(file, || self.read_config(file))).collect();
        let found = configs.iter().flat_map(|config| &config.uses).filter_map(|used| {
            let dependencies = by_label.get(used.label.as_str())?;
            let is_mocked = dependencies.iter().filter_map(|one| one.mocks.as_ref()).any(|mocks| {
                mocks.outputs.as_ref().is_none_or(|names| names.iter().any(|name| **name == *used.output))
            });
            if is_mocked || configs.iter().any(|config| config.unfetched.contains(&used.label)) {
                return None;
            }
            let candidates = dependencies.iter().rev();
            let candidates =
                candidates.map(|one| Candidate { producer: self.project.id(&one.target), block: &one.block });
            self.judge(stack, used, &candidates.collect::<Vec<_>>())
        });
        found.collect()
    }

    fn read_config(&self, path: &RepoPath) -> Arc<ConfigUses> {
        let text = self.project.sources.index.text(path);
        let Some(file) = text.and_then(|text| syntax::parse(path, &text).ok()) else { return Arc::default() };
        let may_differ = |block: &Block, flag, usual| {
            block.body.attribute(flag).is_some_and(|value| value.form != Form::Bool(usual))
        };
        let unfetched = (file.body.blocks("dependency"))
            .filter(|block| may_differ(block, "enabled", true) || may_differ(block, "skip_outputs", false))
            .map(|block| block.label(0).to_owned());
        Arc::new(ConfigUses {
            unfetched: unfetched.collect(),
            uses: certain_uses(&file, Through::Dependency),
        })
    }

    fn through_states(&self, id: StackId) -> Vec<Finding> {
        let stack = &self.project.stacks[id];
        let mut by_block = FxHashMap::<(&Span, &str), Vec<_>>::default();
        for (read, owner) in stack.code.hidden_reads.iter().zip(&self.project.owners[id]) {
            let producers = match (&read.of, owner) {
                (Handoff::State(_), Owner::Stacks(producers)) => {
                    producers.iter().map(|id| is_certain(self.project, read, *id).then_some(*id)).collect()
                }
                (Handoff::State(_), _) => vec![None],
                _ => continue,
            };
            let candidates = producers.into_iter().map(|producer| Candidate { producer, block: &read.span });
            by_block.entry((&read.span, &read.label)).or_default().extend(candidates);
        }
        let mut found = Vec::new();
        for module in if by_block.is_empty() { Vec::new() } else { certain_modules(stack) } {
            let mut by_label = FxHashMap::<&str, Vec<_>>::default();
            for (code, block) in
                module.iter().flat_map(|code| code.file.body.blocks("data").map(move |block| (code, block)))
            {
                if block.label(0) == "terraform_remote_state" {
                    by_label.entry(block.label(1)).or_default().push((block, code.file.span(block.position)));
                }
            }
            let uses = module.iter().filter(|_| !by_label.is_empty());
            for used in uses.flat_map(|code| certain_uses(&code.file, Through::State)) {
                let Some([(block, at)]) = by_label.get(used.label.as_str()).map(Vec::as_slice) else {
                    continue;
                };
                let candidates = by_block.get(&(at, used.label.as_str()));
                let candidates = candidates.filter(|_| !may_have_default(block, &used.output));
                found.extend(candidates.and_then(|candidates| self.judge(stack, &used, candidates)));
            }
        }
        found
    }

    /// A finding, if every stack that the label may refer to is known to lack the output.
    fn judge(&self, stack: &Stack, used: &Use, candidates: &[Candidate]) -> Option<Finding> {
        let lacks = |candidate: &Candidate| {
            let declared = candidate.producer.and_then(|producer| self.declared(producer));
            declared.is_some_and(|declared| !declared.contains(used.output.as_str()))
        };
        if used.output.contains(HOLE) || !candidates.iter().all(lacks) {
            return None;
        }
        let producer = candidates.first()?.producer?;
        let (path, declared) = (self.project.path(producer), self.declared(producer)?);
        let choices = declared.iter().copied().filter(|_| declared.len() <= MAX_SUGGESTED_FROM);
        let help = match nearest(&used.output, choices) {
            Some(meant) => format!("did you mean `{meant}`? Otherwise declare the output there"),
            None => "declare the output there, or guard this use with `try`".to_owned(),
        };
        let message = format!("{path} declares no output `{}`", used.output);
        let blocks = candidates.iter().map(|candidate| candidate.block.clone());
        let finding = Finding::new(&stack.path, Diagnostic::error(message).at(used.at.clone()).help(help));
        Some(finding.other(path).named(&used.output).allowed_at(blocks.chain([used.within.clone()])))
    }

    fn declared(&self, producer: StackId) -> Option<&FxHashSet<&'a str>> {
        let work_out = || {
            let outputs = self.project.stacks[producer].code.declared_outputs()?;
            outputs.iter().all(|name| !name.contains(HOLE)).then(|| outputs.into_iter().collect())
        };
        self.outputs[producer].get_or_init(work_out).as_ref()
    }
}

/// The files of each module that is sure to run as it is written.
fn certain_modules(stack: &Stack) -> Vec<&[Arc<Code>]> {
    let (root, called) = (&stack.code.root, &stack.code.called);
    let mut calls = root.iter().chain(called).flat_map(|code| code.file.body.blocks("module"));
    let mut modules = vec![root.as_slice()];
    if calls.all(|call| repetition(&call.body).is_none()) {
        modules.extend(called.chunk_by(|a, b| a.file.path.directory() == b.file.path.directory()));
    }
    modules.retain(|module| {
        stack.sources.len() < 2 && module.iter().all(|code| !code.name.contains("override."))
    });
    modules
}

fn may_have_default(read: &Block, output: &str) -> bool {
    match read.body.attribute("defaults").map(|defaults| &defaults.form) {
        Some(Form::Object(entries)) => {
            entries.iter().any(|(key, _)| !matches!(&key.form, Form::String(name) if **name != *output))
        }
        Some(_) => true,
        None => read.body.blocks("defaults").next().is_some(),
    }
}
