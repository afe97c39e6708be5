//! The edges that `dependency` and `dependencies` blocks declare.

use super::config::{Config, Section};
use super::discovery::defines_stacks;
use super::loader::Loader;
use super::{Experiment, STACK_FILE};
use crate::diagnostic::Span;
use crate::hcl::eval::{Text, Value};
use crate::hcl::syntax::Name;
use crate::path::RepoPath;
use crate::repo::tree::{Kind, Lookup};
use crate::stack::reads::CONFIG_FILES;

pub struct Dependency {
    /// The directory that the block names, with links resolved.
    pub target: RepoPath,
    /// The target as messages name it if it is missing.
    pub shown: RepoPath,
    /// The block's label. It is empty for a `dependencies` block.
    pub label: Name,
    /// The directory in which the configuration that has the block is evaluated.
    pub declared_in: RepoPath,
    pub block: Span,
    /// Whether the block is in a configuration that the stack reads. Terragrunt fetches such a block's outputs, but
    /// does not wait for its stack.
    pub borrowed: bool,
    pub mocks: Option<Box<Mocks>>,
}

pub struct Mocks {
    /// The names of the mock outputs; `None` if they are not known.
    pub outputs: Option<Vec<Text>>,
    /// Whether an apply is allowed to use the mocks.
    pub reach_apply: bool,
    /// Whether the block asks for mocks at the apply too, by skipping the outputs or listing `apply` among the
    /// commands.
    pub are_deliberate: bool,
    pub merge: MockMerge,
    /// The mock values. Only a traced evaluation keeps them.
    pub values: Option<Value>,
}

/// How mocks fill the gaps in a dependency that has outputs.
#[derive(Clone, Copy)]
pub enum MockMerge {
    Never,
    Shallow,
    Deep,
}

/// A dependency whose target cannot be worked out.
pub struct UnknownEdge {
    /// The reason, as the end of a sentence that starts with "its path".
    pub why: String,
    pub span: Span,
}

pub(super) struct DependencyTarget {
    pub directory: RepoPath,
    /// The link that the path names, if that is a stack too. Terragrunt orders by a link's target, but with its
    /// `symlinks` experiment the outputs are those of the link's stack.
    link: Option<RepoPath>,
}

#[derive(Default)]
pub struct Declared {
    pub dependencies: Vec<Dependency>,
    pub unknown: Vec<UnknownEdge>,
}

impl Loader<'_> {
    pub fn declared(&self) -> Declared {
        self.declared.take()
    }

    /// Removes the edges from index `first` on, if one of them leads to no stack and `try` catches that. Returns
    /// whether it did.
    pub(super) fn withdraw_if_missing(&self, first: usize, is_caught: impl FnOnce() -> bool) -> bool {
        let dependencies = &mut self.declared.borrow_mut().dependencies;
        let missing = dependencies[first..].iter().find(|edge| !self.holds_stacks(&edge.target));
        let Some(edge) = missing.filter(|_| is_caught()) else { return false };
        // A stack that appears there makes the read succeed.
        for name in CONFIG_FILES.iter().chain([&STACK_FILE]) {
            self.recorder.find(&edge.target.child(name), &edge.block);
        }
        dependencies.truncate(first);
        true
    }

    /// Adds a configuration's edges, whose relative paths start at `base`.
    pub(super) fn declare(&self, config: &Config, base: &RepoPath, borrowed: bool) {
        for block in config.sections("dependency").filter(|block| block.flag("enabled") != Some(false)) {
            let overrides =
                || config.sections("dependency").filter(|other| other.label == block.label).count() > 1;
            match block.field("config_path") {
                Some(path) => self.add(block, &path.value, &path.span, base, borrowed),
                None if overrides() => {}
                None => self.add(block, &Value::Null, &block.span, base, borrowed),
            }
        }
        for block in config.sections("dependencies").filter(|_| !borrowed) {
            let Some(paths) = block.field("paths") else { continue };
            for path in paths.value.as_items().unwrap_or(std::slice::from_ref(&paths.value)) {
                self.add(block, path, &paths.span, base, borrowed);
            }
        }
    }

    fn add(&self, block: &Section, path: &Value, span: &Span, base: &RepoPath, borrowed: bool) {
        let target = match path {
            Value::Unknown(unknown) => Err(format!("depends on {}", unknown.cause)),
            Value::String(text) => self.target(base, text, span).ok_or("leads out of the repository".into()),
            other => Err(format!("is {}, not a string", other.type_name())),
        };
        let mut declared = self.declared.borrow_mut();
        let DependencyTarget { directory, link } = match target {
            Ok(target) => target,
            Err(why) => return declared.unknown.push(UnknownEdge { why, span: span.clone() }),
        };
        // A shared list of dependencies often names the stack that reads it.
        for target in
            [directory].into_iter().chain(link).filter(|target| !borrowed || target != self.directory)
        {
            let redacted = self.recorder.has_read_variables().then(|| self.recorder.shown(&target));
            declared.dependencies.push(Dependency {
                shown: redacted.and_then(|text| RepoPath::new(&text)).unwrap_or_else(|| target.clone()),
                target,
                label: block.label.clone(),
                declared_in: base.clone(),
                block: block.span.clone(),
                borrowed,
                mocks: mocks(block, self.recorder.trace.is_some()),
            });
        }
    }

    /// Whether there is a configuration or a stack file in a directory.
    pub(super) fn holds_stacks(&self, directory: &RepoPath) -> bool {
        CONFIG_FILES.iter().chain([&STACK_FILE]).any(|name| self.recorder.listed(directory, name).is_some())
    }

    /// The directory that a path names, with links resolved.
    pub(super) fn target(&self, base: &RepoPath, text: &str, at: &Span) -> Option<DependencyTarget> {
        let mut path = self.recorder.place(base, text)?;
        if defines_stacks(path.name()) {
            path = path.directory();
        }
        let (directory, has_stack_file) = match self.recorder.is_generated(&path) {
            true => (path.clone(), self.recorder.listed(&path, STACK_FILE).is_some()),
            false => match self.recorder.find(&path, at) {
                Lookup::Found(file) if file.kind == Kind::File => (file.path.directory(), false),
                Lookup::Found(directory) => {
                    (directory.path.clone(), self.recorder.holds(directory, STACK_FILE))
                }
                Lookup::Missing(path) => (path, false),
                Lookup::Outside => return None,
            },
        };
        if has_stack_file {
            self.needs(Experiment::StackDependencies);
        }
        let is_stack =
            path != directory && self.holds_stacks(&path) && self.recorder.has_experiment("symlinks");
        Some(DependencyTarget { directory, link: is_stack.then_some(path) })
    }
}

fn mocks(block: &Section, keeps_values: bool) -> Option<Box<Mocks>> {
    let outputs = block.value("mock_outputs")?.as_object().map(|outputs| outputs.keys().cloned().collect());
    let reach_apply = match block.value("mock_outputs_allowed_terraform_commands") {
        None => true,
        Some(commands) => commands
            .as_items()
            .is_some_and(|commands| commands.is_empty() || commands.contains(&"apply".into())),
    };
    let commands = block.value("mock_outputs_allowed_terraform_commands").and_then(Value::as_items);
    let are_deliberate =
        block.flag("skip_outputs") == Some(true) || commands.is_some_and(|all| all.contains(&"apply".into()));
    let merge = match block.value("mock_outputs_merge_strategy_with_state").map(Value::as_str) {
        Some(Some("no_merge")) => MockMerge::Never,
        Some(Some("shallow")) => MockMerge::Shallow,
        Some(_) => MockMerge::Deep,
        None if block
            .value("mock_outputs_merge_with_state")
            .is_some_and(|it| it.to_bool() != Some(false)) =>
        {
            MockMerge::Shallow
        }
        None => MockMerge::Never,
    };
    let values = block.value("mock_outputs").filter(|_| keeps_values).cloned();
    Some(Box::new(Mocks { outputs, reach_apply, are_deliberate, merge, values }))
}
