//! The outputs of other stacks that a plan used. If one has changed by the time of the apply, the plan holds the
//! id of something that may be gone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Bundle, state_reads};
use crate::diagnostic::{Diagnostic, Result, printable};
use crate::digest::Digest;
use crate::engine::call::Call;
use crate::engine::code::WorkingCode;
use crate::engine::upstream::PrintedOutputs;
use crate::engine::{MadePlan, Terragrunt};
use crate::path::RepoPath;
use crate::plan::{PlanJson, Reads, StateRead};
use crate::stack::uses::{OutputUses, Through};

#[derive(Default, Serialize, Deserialize)]
pub struct UsedOutputs {
    from_dependencies: BTreeMap<RepoPath, Used>,
    /// By the digest of each `terraform_remote_state` instance's address.
    from_states: BTreeMap<Digest, Used>,
    /// How to read those states again. `None` if the plan is encrypted: then only the plan may hold that.
    reads: Option<Vec<StateRead>>,
}

#[derive(Serialize, Deserialize)]
struct Used {
    /// `None` stands for all outputs.
    names: Option<BTreeSet<String>>,
    digest: Digest,
}

impl Used {
    fn new(names: Option<BTreeSet<String>>, values: &BTreeMap<&String, &Value>) -> Self {
        let used =
            values.iter().filter(|(name, _)| names.as_ref().is_none_or(|names| names.contains(**name)));
        Self { digest: Digest::of_value(&Vec::from_iter(used)), names }
    }

    fn is_same_in(&self, values: &BTreeMap<&String, &Value>) -> bool {
        Self::new(self.names.clone(), values).digest == self.digest
    }
}

impl UsedOutputs {
    pub(super) fn of<'c>(
        terragrunt: &Terragrunt,
        plan: &MadePlan,
        code: &dyn Fn() -> &'c WorkingCode,
    ) -> Self {
        let fetched = plan.engine.fetched.iter().map(|(stack, outputs)| {
            (
                stack.clone(),
                Used::new(names_from_dependency(terragrunt, plan, stack), &printed_values(outputs)),
            )
        });
        let reads = plan.reads.states.iter().filter(|read| read.outputs.is_some());
        let uses = std::cell::LazyCell::new(|| {
            let of_file = |tree: Option<&_>| {
                tree.map_or_else(OutputUses::unknown, |it| OutputUses::of(it, Through::State))
            };
            Vec::from_iter(code().files().map(|file| of_file(file.tree.as_ref())))
        });
        let from_state = |read: &StateRead| {
            let named = uses.iter().flat_map(|uses| uses.possible(&read.label)).map(str::to_owned);
            let names = (!uses.iter().any(|uses| uses.may_use_any(&read.label))).then(|| named.collect());
            (Digest::of(&read.address), Used::new(names, &values(read.outputs.as_ref())))
        };
        Self {
            from_dependencies: fetched.collect(),
            from_states: reads.clone().map(from_state).collect(),
            reads: plan.engine.file.as_ref().map(|_| reads.cloned().collect()),
        }
    }

    pub(in crate::engine) fn require_same_from_dependencies(
        &self,
        fetched: &BTreeMap<RepoPath, PrintedOutputs>,
    ) -> Result<()> {
        let has_changed = |(stack, used): &(&RepoPath, &Used)| {
            fetched.get(*stack).is_some_and(|outputs| !used.is_same_in(&printed_values(outputs)))
        };
        let Some((stack, _)) = self.from_dependencies.iter().find(has_changed) else { return Ok(()) };
        let message =
            format!("the outputs of {} have changed since the plan used them", printable(&stack.to_string()));
        Err(Diagnostic::error(message).about(stack))
    }

    /// The first read of a state that would give other outputs now.
    pub(in crate::engine) fn changed_read(
        &self,
        terragrunt: &Terragrunt,
        call: &Call,
        bundle: &Bundle,
    ) -> Result<Option<StateRead>> {
        let reads = match &self.reads {
            _ if self.from_states.is_empty() => return Ok(None),
            Some(reads) => reads.clone(),
            None => {
                let json = terragrunt.scratch("saved.json");
                call.show(Some(&bundle.plan_file()), &json)?;
                Reads::of(&PlanJson::read(&json)?)?
                    .states
                    .into_iter()
                    .filter(|read| read.outputs.is_some())
                    .collect()
            }
        };
        let has_changed = |(read, outputs): &(&StateRead, Value)| {
            self.from_states
                .get(&Digest::of(&read.address))
                .is_some_and(|used| !used.is_same_in(&values(Some(outputs))))
        };
        let mut now = reads.iter().zip(state_reads::read_again(terragrunt, call, &reads)?);
        Ok(now.find(has_changed).map(|(read, _)| read.clone()))
    }
}

/// The outputs of a stack that the plan used. `None` stands for all.
fn names_from_dependency(
    terragrunt: &Terragrunt,
    plan: &MadePlan,
    stack: &RepoPath,
) -> Option<BTreeSet<String>> {
    let execution = &terragrunt.execution;
    // Terragrunt also fetches outputs for a dependency's own configuration. A command may fetch any.
    terragrunt
        .upstream
        .get(stack)
        .filter(|_| !execution.has_unknown_dependencies && !plan.engine.asked_by_commands.contains(stack))?;
    let blocks = execution.dependencies.iter().filter(|dependency| dependency.target == *stack);
    let uses = blocks.flat_map(|dependency| execution.uses_of(dependency));
    uses.filter(|used| used.matters_to(&plan.variables.names))
        .map(|used| Some(used.path.first()?.to_string()))
        .collect()
}

fn printed_values(outputs: &PrintedOutputs) -> BTreeMap<&String, &Value> {
    outputs.iter().map(|(name, output)| (name, &output["value"])).collect()
}

fn values(outputs: Option<&Value>) -> BTreeMap<&String, &Value> {
    outputs.and_then(Value::as_object).into_iter().flatten().collect()
}
