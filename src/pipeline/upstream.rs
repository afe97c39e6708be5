//! Works out what each stack takes from the others of its run, which decides whether its plan can be trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::briefing::UpstreamUse;
use super::runner::short_hash;
use crate::change::Selection;
use crate::hcl::syntax::{self, HOLE};
use crate::memo::Memo;
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::{Edge, Role, StackId};
use crate::stack::Stack;
use crate::stack::terraform::Handoff;
use crate::stack::uses::{OutputUses, Through};

pub struct UpstreamFinder<'a> {
    project: &'a Project,
    selection: &'a Selection,
    configs: Memo<RepoPath, Arc<OutputUses>>,
}

impl<'a> UpstreamFinder<'a> {
    pub fn new(project: &'a Project, selection: &'a Selection) -> Self {
        Self { project, selection, configs: Memo::default() }
    }

    pub fn uses_of(&self, id: StackId) -> Vec<UpstreamUse> {
        let stack = &*self.project.stacks[id];
        let mut found = BTreeMap::<StackId, UpstreamUse>::new();
        for edge in self.project.graph.upstream(id).filter(|edge| self.selection.has_job(edge.to)) {
            let used = found.entry(edge.to).or_default();
            used.reads_back |= edge.role == Role::ClosesCycle;
            match edge.read.and_then(|read| stack.code.hidden_reads.get(read)) {
                None => self.through_dependencies(stack, edge, used),
                Some(read) => match &read.of {
                    Handoff::State(_) => {
                        used.state_labels.insert(read.label.clone());
                        let module = read.span.file.directory();
                        // The root module may be spread over the stack's directory, its source and generated files.
                        let is_in_root = stack.code.root.iter().any(|code| code.file.path == read.span.file);
                        let called =
                            stack.code.called.iter().filter(|code| code.file.path.directory() == module);
                        let files: Vec<_> =
                            if is_in_root { stack.code.root.iter().collect() } else { called.collect() };
                        for code in files {
                            add(used, &OutputUses::of(&code.file, Through::State), &read.label);
                        }
                    }
                    Handoff::Parameter(name) if !name.contains(HOLE) => {
                        _ = used.parameters.insert(short_hash(name))
                    }
                    _ => _ = used.parameters.insert(String::new()),
                },
            }
        }
        let fetched = BTreeSet::from_iter(
            stack.dependencies.iter().filter(|it| !it.label.is_empty()).map(|it| &it.target),
        );
        found.retain(|upstream, used| used.takes_values() || fetched.contains(self.project.path(*upstream)));
        let complete = |(upstream, used): (StackId, UpstreamUse)| {
            let upstream = &self.project.stacks[upstream];
            let all = upstream.code.declared_outputs().unwrap_or_default();
            let declared =
                all.iter().filter(|name| used.may_use(name)).map(|name| name.to_string()).collect();
            UpstreamUse { stack: upstream.path.to_string(), declared, declares_any: !all.is_empty(), ..used }
        };
        found.into_iter().map(complete).collect()
    }

    fn through_dependencies(&self, stack: &Stack, edge: &Edge, used: &mut UpstreamUse) {
        let upstream = self.project.path(edge.to);
        used.uses_any |= !stack.unknown_edges.is_empty();
        for dependency in stack.dependencies.iter().filter(|dependency| !dependency.label.is_empty()) {
            if dependency.target != *upstream {
                // A stack file's directory gives the outputs of all its units.
                used.uses_any |=
                    upstream.is_within(&dependency.target) && self.project.id(&dependency.target).is_none();
                continue;
            }
            // A configuration that it reads, or its stack file, may use them too.
            used.uses_any |=
                dependency.borrowed || stack.generated_in.is_some() && dependency.block.file != stack.config;
            for file in stack.included.iter().chain([&stack.config]) {
                add(used, &self.configs.get(file, || Arc::new(self.read_config(file))), &dependency.label);
            }
        }
    }

    fn read_config(&self, path: &RepoPath) -> OutputUses {
        let file = self.project.sources.index.text(path).and_then(|text| syntax::parse(path, &text).ok());
        file.map_or_else(OutputUses::unknown, |file| OutputUses::of(&file, Through::Dependency))
    }
}

fn add(used: &mut UpstreamUse, uses: &OutputUses, label: &str) {
    used.uses_any |= uses.may_use_any(label);
    used.named.extend(uses.possible(label).map(str::to_owned));
    used.required.extend(uses.certain(label).map(str::to_owned));
}
