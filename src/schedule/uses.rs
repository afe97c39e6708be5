//! Works out what each stack takes from the others of its run, which decides whether its plan can be trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::step::is_default;
use super::{Mode, Pass, Scheduled};
use crate::change::Selection;
use crate::digest::Digest;
use crate::hcl::syntax;
use crate::memo::Memo;
use crate::path::RepoPath;
use crate::project::graph::{Edge, Role, StackId};
use crate::project::{Owner, Project};
use crate::settings;
use crate::stack::Stack;
use crate::stack::terraform::Handoff;
use crate::stack::uses::{OutputUses, Through};

/// What a stack takes from another one that is part of the same run.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OutputUse {
    pub stack: RepoPath,
    /// The outputs that it may use.
    #[serde(skip_serializing_if = "is_default")]
    pub named: BTreeSet<String>,
    /// It may use any other output too.
    #[serde(skip_serializing_if = "is_default")]
    pub uses_any: bool,
    /// Those that it cannot be planned without.
    #[serde(skip_serializing_if = "is_default")]
    pub required: BTreeSet<String>,
    /// Those that it may use and that the other stack's code declares. `None` if that code cannot be seen.
    #[serde(skip_serializing_if = "is_default")]
    pub declared: Option<BTreeSet<String>>,
    /// The names of the `terraform_remote_state` blocks through which it reads them.
    #[serde(skip_serializing_if = "is_default")]
    pub state_labels: BTreeSet<String>,
    /// It may read the state or a parameter in a way that analysis cannot see.
    #[serde(skip_serializing_if = "is_default")]
    pub may_read_unseen: bool,
    /// Digests of the names of the SSM parameters that it reads. A name may hold a value.
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: BTreeSet<Digest>,
    /// The read closes a cycle, so the other stack is applied later.
    #[serde(skip_serializing_if = "is_default")]
    pub reads_back: bool,
}

impl OutputUse {
    pub fn may_use(&self, output: &str) -> bool {
        self.uses_any || self.named.contains(output)
    }

    /// False for an edge that is there only for the order.
    pub fn takes_values(&self) -> bool {
        self.uses_any || !self.named.is_empty() || !self.parameters.is_empty()
    }

    /// The name is without its leading slash.
    pub fn parameter(name: &str) -> Digest {
        Digest::of(name).shortened(16)
    }
}

/// Fills in what each preview uses, and what is read back from each step of a second pass.
pub fn add_to(steps: &mut [Scheduled], project: &Project, selection: &Selection, mode: Mode) {
    let finder = UseFinder { project, selection, configs: Memo::default() };
    let (mut read_back, mut seen) = (BTreeMap::<RepoPath, Vec<OutputUse>>::new(), BTreeSet::new());
    for Scheduled { step, stack, .. } in steps {
        let Some(stack) = stack.filter(|_| mode == Mode::Plan || step.pass == Pass::Second) else { continue };
        if mode == Mode::Plan {
            step.uses = finder.uses_of(stack);
            continue;
        }
        step.read_back = read_back.remove(step.path()).unwrap_or_default();
        seen.insert(step.path().clone());
        for used in finder.uses_of(stack).into_iter().filter(|used| !seen.contains(&used.stack)) {
            read_back
                .entry(used.stack.clone())
                .or_default()
                .push(OutputUse { stack: step.path().clone(), ..used });
        }
    }
}

struct UseFinder<'a> {
    project: &'a Project,
    selection: &'a Selection,
    configs: Memo<RepoPath, Arc<OutputUses>>,
}

impl UseFinder<'_> {
    fn uses_of(&self, id: StackId) -> Vec<OutputUse> {
        let stack = &*self.project.stacks[id];
        let has_unread_code = stack.code.incomplete
            || stack.code.has_unread_calls
            || self.project.owners[id].contains(&Owner::Unknown);
        let mut found = BTreeMap::<StackId, OutputUse>::new();
        for edge in self.project.graph.upstream(id).filter(|edge| self.selection.has_job(edge.to)) {
            let used = found.entry(edge.to).or_default();
            // `depends_on` is there for what analysis cannot see.
            let is_listed = edge.span.file.name() == settings::FILE_NAME;
            used.reads_back |= edge.role == Role::ClosesCycle;
            used.may_read_unseen |= is_listed || has_unread_code;
            used.uses_any |= is_listed;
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
                    other => {
                        _ = used.parameters.insert(OutputUse::parameter(other.key().unwrap_or_default()))
                    }
                },
            }
        }
        let complete = |(upstream, used): (StackId, OutputUse)| {
            let upstream = &self.project.stacks[upstream];
            let all = upstream.code.declared_outputs();
            let declared = all
                .map(|all| all.iter().filter(|name| used.may_use(name)).map(|it| it.to_string()).collect());
            OutputUse { stack: upstream.path.clone(), declared, ..used }
        };
        found.into_iter().map(complete).collect()
    }

    fn through_dependencies(&self, stack: &Stack, edge: &Edge, used: &mut OutputUse) {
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

fn add(used: &mut OutputUse, uses: &OutputUses, label: &str) {
    used.uses_any |= uses.may_use_any(label);
    used.named.extend(uses.possible(label).map(str::to_owned));
    used.required.extend(uses.certain(label).map(str::to_owned));
}
