//! Works out which outputs of a root module a change can affect.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::{CodePart, Target};
use super::{ChangedCode, Code, HiddenRead, Modules, StackCode};
use crate::hcl::syntax::{Block, Name};
use crate::path::RepoPath;

/// The arguments of a module call that are not its variables.
const META_ARGUMENTS: [&str; 6] = ["source", "version", "count", "for_each", "providers", "depends_on"];
/// Past this many visits to modules in one stack, every output counts as changed.
const MAX_VISITS: usize = 10_000;
const MAX_DEPTH: usize = 64;

/// The outputs that may change.
#[derive(Clone, PartialEq)]
pub enum Outputs {
    All,
    Only(BTreeSet<Name>),
}

impl Outputs {
    pub const NONE: Self = Self::Only(BTreeSet::new());

    /// Whether the named output may change. With no name, whether any output may.
    pub fn include(&self, name: Option<&str>) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => name.map_or(!names.is_empty(), |name| names.contains(name)),
        }
    }

    pub fn add(&mut self, more: &Self) {
        match (&mut *self, more) {
            (Self::Only(names), Self::Only(more)) => names.extend(more.iter().cloned()),
            _ => *self = Self::All,
        }
    }
}

/// The changes whose effect on a stack's outputs is asked for.
#[derive(Default)]
pub struct Causes {
    pub code: ChangedCode,
    /// The root module's variables that change.
    pub variables: BTreeSet<Name>,
    /// The outputs that change in each remote state, by the address of its data source.
    pub states: BTreeMap<String, Outputs>,
}

impl Modules {
    /// Follows references from what changes to the root module's outputs, through local modules. The parts that
    /// can change at any apply, and the modules that cannot be read, always count as changed.
    pub fn outputs_reached_by(&self, causes: &Causes) -> Outputs {
        let mut walk = OutputWalk { modules: self, causes, visits: 0, depth: 0 };
        match self.incomplete {
            true => Outputs::All,
            false => walk.module(None, &self.root, &causes.variables).unwrap_or(Outputs::NONE),
        }
    }

    /// The outputs that the code asks a remote state for; `None` among them stands for any.
    pub fn outputs_asked_of(&self, state: &str) -> impl Iterator<Item = Option<&str>> {
        let targets = self.files().flat_map(|code| &code.outline().parts).flat_map(|part| &part.refers_to);
        targets.filter(move |target| target.covers(state)).map(|target| target.output.as_deref())
    }
}

impl Target {
    /// Whether the reference may mean this address. `data.terraform_remote_state[local.name]` may mean any block of
    /// that type.
    fn covers(&self, address: &str) -> bool {
        address.strip_prefix(&self.address).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

struct OutputWalk<'a> {
    modules: &'a Modules,
    causes: &'a Causes,
    visits: usize,
    depth: usize,
}

impl OutputWalk<'_> {
    /// The outputs of a module that may change; `None` if nothing in the module changes.
    fn module(
        &mut self,
        directory: Option<&RepoPath>,
        codes: &[Arc<Code>],
        variables: &BTreeSet<Name>,
    ) -> Option<Outputs> {
        self.visits += 1;
        let edited = self.causes.code.get(&directory.cloned()).into_iter().flatten();
        let parts: Vec<_> = codes.iter().flat_map(|code| &code.outline().parts).collect();
        let volatile = parts.iter().filter(|part| part.is_volatile);
        let edited = (edited.map(|part| (&part.address, &part.argument, part.reaches_all)))
            .chain(volatile.map(|part| (&part.address, &part.argument, part.reaches_all)));
        if self.visits > MAX_VISITS
            || self.depth > MAX_DEPTH
            || edited.clone().any(|(.., reaches_all)| reaches_all)
        {
            return Some(Outputs::All);
        }
        let mut users = FxHashMap::<&str, Vec<(&CodePart, &Target)>>::default();
        for part in &parts {
            part.refers_to
                .iter()
                .for_each(|target| users.entry(&target.address).or_default().push((part, target)));
        }
        // Each call is followed once even with no changed argument, because its own code may have changed.
        let mut calls: BTreeMap<&str, BTreeSet<Name>> = parts
            .iter()
            .filter(|part| part.argument.is_some())
            .map(|part| (&*part.address, BTreeSet::new()))
            .collect();
        let mut unfollowed: BTreeSet<&str> = calls.keys().copied().collect();
        let mut pending: Vec<_> =
            variables.iter().map(|name| (format!("var.{name}"), Outputs::All)).collect();
        pending.extend(
            self.causes
                .states
                .iter()
                .filter(|(address, _)| users.keys().any(|used| address.starts_with(used)))
                .map(|(address, outputs)| (address.clone(), outputs.clone())),
        );
        for (address, argument, _) in edited {
            match calls.get_mut(&**address).zip(argument.clone()) {
                Some((arguments, name)) => _ = arguments.insert(name),
                None => pending.push((address.clone(), Outputs::All)),
            }
        }
        let mut changed = FxHashMap::<String, Outputs>::default();
        loop {
            while let Some((address, outputs)) = pending.pop() {
                let known = changed.get(&address).cloned();
                let merged = changed.entry(address.clone()).or_insert(Outputs::NONE);
                merged.add(&outputs);
                if known.as_ref() == Some(merged) {
                    continue;
                }
                let names = address.match_indices('.').map(|(dot, _)| &address[..dot]).chain([&*address]);
                for (part, target) in names.filter_map(|name| users.get(name)).flatten() {
                    if target.output.as_deref().is_some_and(|output| !merged.include(Some(output))) {
                        continue;
                    }
                    match calls.get_mut(&*part.address).zip(part.argument.clone()) {
                        _ if part.reaches_all => return Some(Outputs::All),
                        Some((arguments, name)) => {
                            unfollowed.extend(arguments.insert(name).then_some(&*part.address))
                        }
                        None => pending.push((part.address.clone(), Outputs::All)),
                    }
                }
            }
            let Some(call) = unfollowed.pop_first() else { break };
            // With instances, the name after the call's may be an instance's and not an output's.
            let has_instances =
                parts.iter().any(|part| part.address == call && part.argument.as_deref() == Some("for_each"));
            let outputs = self.call(directory, call, &calls[call]);
            pending.extend(
                outputs.map(|outputs| (call.to_owned(), if has_instances { Outputs::All } else { outputs })),
            );
        }
        let outputs = changed.keys().filter_map(|address| address.strip_prefix("output.")).map(Name::from);
        (!changed.is_empty()).then(|| Outputs::Only(outputs.collect()))
    }

    fn call(
        &mut self,
        caller: Option<&RepoPath>,
        address: &str,
        arguments: &BTreeSet<Name>,
    ) -> Option<Outputs> {
        let is_this = |call: &&super::CalledModule| {
            call.caller.as_ref() == caller && address.strip_prefix("module.") == Some(&call.label)
        };
        let called: Vec<_> = self.modules.calls.iter().filter(is_this).collect();
        if called.is_empty() || arguments.iter().any(|name| META_ARGUMENTS.contains(&&**name)) {
            return Some(Outputs::All);
        }
        self.depth += 1;
        let each =
            called.into_iter().filter_map(|call| self.module(Some(&call.directory), &call.codes, arguments));
        let outputs = each.reduce(|mut all, more| {
            all.add(&more);
            all
        });
        self.depth -= 1;
        outputs
    }
}

impl StackCode {
    fn root_blocks(&self) -> impl Iterator<Item = &Block> {
        self.root.iter().flat_map(|code| &code.file.body.blocks)
    }

    /// The names of the root module's outputs; `None` if some of its code cannot be read.
    pub fn declared_outputs(&self) -> Option<Vec<&str>> {
        let outputs = self.root_blocks().filter(|block| &*block.kind == "output").map(|block| block.label(0));
        (!self.incomplete && !self.root.is_empty()).then(|| outputs.collect())
    }

    /// Whether an output or a written parameter can depend on a read. Module calls are not looked into, and doubt
    /// means yes.
    pub fn passes_on(&self, read: &HiddenRead) -> bool {
        let (mut uses, mut pending) = (FxHashMap::<&str, Vec<&str>>::default(), Vec::new());
        for part in self.root.iter().flat_map(|code| &code.outline().parts) {
            let is = |start: &str| part.address.starts_with(start);
            let writes = !self.parameter_writes.is_empty() && (is("module.") || is("aws_ssm_parameter."));
            // Any resource may depend on a provider without naming it.
            pending.extend((writes || is("output.") || is("provider ")).then_some(&*part.address));
            uses.entry(&part.address)
                .or_default()
                .extend(part.refers_to.iter().map(|target| &*target.address));
        }
        let mut reached = FxHashSet::default();
        while let Some(name) = pending.pop() {
            pending.extend(uses.remove(name).unwrap_or_default());
            reached.insert(name);
        }
        self.incomplete || reached.contains(&*read.name_in_root)
    }
}
