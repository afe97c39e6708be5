//! Plans a stack on the outputs that the stacks before it will have, although none of them is applied yet.
//!
//! 1. `stand_ins`: Terragrunt is given the planned outputs, with a stand-in for each value that is unknown.
//! 2. `inputs`: it evaluates the configuration with two sets of stand-ins. Whatever differs is unknown.
//! 3. `reach`: the preview is deferred if an unknown reaches a provider or a backend.
//! 4. `variables`, `states`: the working copy is edited, so that the engine sees real unknowns and the planned
//!    outputs of the states that it reads. No stand-in reaches the plan.

mod edits;
mod expression;
mod inputs;
mod reach;
mod stand_ins;
mod states;
mod validation;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::Mutex;

use edits::Edits;
use inputs::{InputSearch, UnknownInputs};
use serde::{Deserialize, Serialize};
use stand_ins::StandIns;

use super::call::Call;
use super::code::WorkingCode;
use super::errors::RunFailure;
use super::places::Places;
use super::upstream::PrintedOutputs;
use super::{MadePlan, PlanRequest, StateLocation, Terragrunt, locked};
use crate::diagnostic::{Diagnostic, Result};
use crate::path::RepoPath;
use crate::plan::OutputChanges;

/// The engine's errors for an unknown in a place where a plan needs a value.
const NEEDS_A_VALUE: [&str; 7] = [
    "Invalid count argument",
    "Invalid for_each argument",
    "Invalid enabled argument",
    "Invalid import id argument",
    "Unable to compute static value",
    "Dynamic value in static context",
    "Module output not supported in static context",
];

/// What the plan of an upstream stack means for the stacks after it.
#[derive(Clone, Serialize, Deserialize)]
pub struct PlannedUpstream {
    pub outputs: OutputChanges,
    /// Its state, if the stack that is previewed may read it.
    pub state: Option<StateLocation>,
    /// It has no state yet.
    pub is_new: bool,
}

pub enum PreviewEnd {
    Planned(Box<Previewed>),
    /// It cannot be planned before these stacks are applied.
    Deferred(UnknownReaches, BTreeSet<RepoPath>),
    Failed(RunFailure),
}

pub struct Previewed {
    pub plan: MadePlan,
    /// The stacks whose unknown outputs went into it.
    pub unknown_from: BTreeSet<RepoPath>,
    /// The root variables that were unknown, wholly or in part.
    pub unknown_variables: BTreeSet<String>,
    /// The stacks whose planned outputs it read through `terraform_remote_state`.
    pub read_from: BTreeSet<RepoPath>,
    /// Terragrunt decided something by a stand-in for this stack's output, so the real inputs may differ.
    pub decided_by: Option<RepoPath>,
}

/// A place that needs a value before a plan can be made.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UnknownReaches {
    Provider,
    Backend,
    /// `count`, `for_each` and their kin.
    Instances,
    /// A block or an attribute of Terragrunt's, by its name.
    Setting(String),
    /// An expression of Terragrunt's that fails on every stand-in.
    Function,
    /// Code that tgpipe cannot edit.
    UnreadableCode,
}

/// One preview in progress.
pub(super) struct Preview<'a> {
    terragrunt: &'a Terragrunt<'a>,
    upstream: &'a BTreeMap<RepoPath, PlannedUpstream>,
    stand_ins: StandIns,
    inputs: UnknownInputs,
    /// What editing the code has found.
    deferral: Mutex<Option<UnknownReaches>>,
    unknown_variables: Mutex<BTreeSet<String>>,
}

impl Terragrunt<'_> {
    pub fn preview(
        &self,
        destroys: bool,
        upstream: &BTreeMap<RepoPath, PlannedUpstream>,
    ) -> Result<PreviewEnd> {
        let from_dependencies = inputs::sources_of_unknowns(self, upstream);
        let (stand_ins, inputs) = match inputs::find(self, upstream)? {
            InputSearch::Found(stand_ins, inputs) => (stand_ins, inputs),
            InputSearch::Blocked(place) => return Ok(PreviewEnd::Deferred(place, from_dependencies)),
        };
        let (deferral, unknown_variables) = Default::default();
        let preview = Preview { terragrunt: self, upstream, stand_ins, inputs, deferral, unknown_variables };
        let planned = self.plan_with(&PlanRequest { destroys, save: None }, Some(&preview));
        let has_unknown = |stack: &&RepoPath| upstream[*stack].outputs.has_unknown_at(&[""; 0]);
        let unknown_variables = std::mem::take(&mut *locked(&preview.unknown_variables));
        let mut unknown_from =
            if unknown_variables.is_empty() { BTreeSet::new() } else { from_dependencies.clone() };
        let failure = match planned {
            Ok(plan) => {
                let read_from = states::read_by(&plan, &preview);
                unknown_from.extend(read_from.iter().filter(has_unknown).cloned());
                let decided_by = preview.inputs.decided_by(self, upstream, &plan.variables.names);
                return Ok(PreviewEnd::Planned(
                    Previewed { plan, unknown_from, unknown_variables, read_from, decided_by }.into(),
                ));
            }
            Err(failure) => failure,
        };
        unknown_from.extend(from_dependencies);
        unknown_from
            .extend(upstream.keys().filter(has_unknown).filter(|it| upstream[*it].state.is_some()).cloned());
        let by_engine = failure.report.as_ref().filter(|_| !unknown_from.is_empty()).and_then(|report| {
            let in_terragrunt =
                preview.inputs.may_fail_terragrunt(report).then_some(UnknownReaches::Function);
            report.has_only(&NEEDS_A_VALUE).then_some(UnknownReaches::Instances).or(in_terragrunt)
        });
        let place = locked(&preview.deferral).take().or(by_engine);
        Ok(place.map_or(PreviewEnd::Failed(failure), |place| PreviewEnd::Deferred(place, unknown_from)))
    }
}

impl Preview<'_> {
    pub fn lay_over(&self, stack: &RepoPath, outputs: &mut PrintedOutputs) {
        self.upstream.get(stack).into_iter().for_each(|it| self.stand_ins.lay_over(&it.outputs, outputs));
    }

    /// Edits the working copy for the engine's plan. Dropping the result undoes that.
    pub fn edit_code(&self, call: &Call) -> Result<Edits> {
        let states = states::offered(self);
        if self.inputs.is_empty() && states.is_empty() {
            return Ok(Edits::default());
        }
        let code = WorkingCode::read(&call.directory, &call.data_directory());
        let site = self.terragrunt.site;
        // A variable that the job has wins over an input.
        let unknown = self
            .inputs
            .variables(call, &code, &|name| site.environment.get(&format!("TF_VAR_{name}")).is_some());
        *locked(&self.unknown_variables) = unknown.keys().cloned().collect();
        let edited = reach::check(&code, &unknown, &states).and_then(|()| {
            let mut edits = Edits::default();
            variables::make_unknown(&code, &unknown, &mut edits)?;
            states::give_planned_outputs(&code, &states, &site.root.to_string_lossy(), &mut edits)?;
            let Places { checkout, copy, directory } = Places::around(&call.directory, site.root);
            let scratch = [checkout, copy.unwrap_or(directory), call.data_directory()];
            if edits.stay_within(&scratch) { Ok(edits) } else { Err(UnknownReaches::UnreadableCode) }
        });
        let mut edits = edited.map_err(|place| {
            *locked(&self.deferral) = Some(place);
            Diagnostic::error("the plan is deferred")
        })?;
        edits.write()?;
        if !unknown.is_empty() {
            variables::install(call)?;
        }
        Ok(edits)
    }
}

/// A preview changes nothing, and an old Terragrunt would create a state bucket that it does not find.
pub(super) fn guard(command: &mut Command) {
    let forbidden = ["TERRAGRUNT_FAIL_ON_STATE_BUCKET_CREATION", "TERRAGRUNT_DISABLE_BUCKET_UPDATE"];
    command.envs(forbidden.map(|name| (name, "true"))).env_remove("TG_BACKEND_BOOTSTRAP");
}
