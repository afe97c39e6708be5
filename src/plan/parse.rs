//! Reads the changes out of a plan's JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::difference::Transition;
use super::{Action, Plan, PlanJson, PlannedChange};
use crate::diagnostic::{ErrorKind, Result, printable};

#[derive(Default, Deserialize)]
#[serde(default)]
struct PlanBody {
    resource_changes: Vec<Resource>,
    output_changes: BTreeMap<String, Transition>,
    complete: Option<bool>,
    applyable: bool,
    deferred_changes: Vec<IgnoredAny>,
    prior_state: State,
    configuration: Root<Configuration>,
}

#[derive(Deserialize)]
struct Resource {
    address: String,
    previous_address: Option<String>,
    mode: Option<String>,
    deposed: Option<String>,
    change: Compared,
}

/// A change that keeps only the values that differ, so that a huge plan stays small.
#[derive(Deserialize)]
#[serde(from = "Transition")]
struct Compared {
    actions: Vec<String>,
    imported: bool,
    differences: Vec<super::Difference>,
    forced_by: Vec<super::AttributePath>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    values: Root<StateModule>,
}

#[derive(Default, Deserialize)]
struct Root<T> {
    #[serde(default)]
    root_module: T,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateModule {
    resources: Vec<StateResource>,
    child_modules: Vec<StateModule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateResource {
    address: String,
    depends_on: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    outputs: BTreeMap<String, Output>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    expression: OutputExpression,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OutputExpression {
    references: Vec<String>,
}

impl Plan {
    pub fn of(json: &PlanJson) -> Result<Self> {
        json.part::<PlanBody>()?.into_plan()
    }
}

impl From<Transition> for Compared {
    fn from(transition: Transition) -> Self {
        let has_both_sides = transition.actions.len() > 1 || transition.actions == ["update"];
        Self {
            imported: transition.importing.is_some(),
            differences: if has_both_sides { transition.differences() } else { Vec::new() },
            forced_by: transition.forced_by(),
            actions: transition.actions,
        }
    }
}

impl PlanBody {
    fn into_plan(self) -> Result<Plan> {
        let mut plan = Plan {
            resources: Vec::new(),
            outputs: Vec::new(),
            output_names: BTreeSet::new(),
            is_applyable: self.applyable,
            resource_count: 0,
            late_reads: 0,
            complete: self.complete != Some(false) && self.deferred_changes.is_empty(),
            sources: sources(self.prior_state, self.configuration.root_module),
        };
        for resource in self.resource_changes {
            if matches!(resource.mode.as_deref(), Some("data" | "ephemeral")) {
                plan.late_reads += usize::from(resource.change.actions == ["read"]);
                continue;
            }
            let change = resource.into_change()?;
            let leaves =
                change.as_ref().is_some_and(|it| matches!(it.action, Action::Destroy | Action::Forget));
            plan.resource_count += usize::from(!leaves);
            plan.resources.extend(change);
        }
        for (name, transition) in self.output_changes {
            let address = format!("output.{name}");
            plan.output_names.extend((transition.actions != ["delete"]).then_some(name));
            let change = transition.into();
            let output = Resource { address, previous_address: None, mode: None, deposed: None, change };
            plan.outputs.extend(output.into_change()?);
        }
        Ok(plan)
    }
}

impl Resource {
    fn into_change(self) -> Result<Option<PlannedChange>> {
        let Compared { actions, imported, differences, forced_by } = self.change;
        let moved_from = self.previous_address.filter(|previous| *previous != self.address);
        let actions: Vec<_> = actions.iter().map(String::as_str).collect();
        let action = match actions[..] {
            ["no-op"] if imported => Action::Import,
            ["no-op"] if moved_from.is_some() => Action::Move,
            ["no-op"] => return Ok(None),
            ["create"] => Action::Create,
            ["update"] => Action::Update,
            ["delete"] => Action::Destroy,
            ["forget"] => Action::Forget,
            ["delete" | "forget", "create"] | ["create", "delete" | "forget"] => Action::Replace,
            _ => {
                let message = format!("the plan has the unknown action {actions:?} for {}", self.address);
                return Err(ErrorKind::Io
                    .error(printable(&message))
                    .help("upgrade tgpipe: this one cannot tell whether that destroys anything"));
            }
        };
        let Self { address, deposed, .. } = self;
        Ok(Some(PlannedChange { address, deposed, action, moved_from, imported, differences, forced_by }))
    }
}

fn sources(state: State, configuration: Configuration) -> BTreeMap<String, Vec<String>> {
    let outputs = configuration.outputs.into_iter();
    let mut sources: BTreeMap<_, _> =
        outputs.map(|(name, output)| (format!("output.{name}"), output.expression.references)).collect();
    let mut modules = vec![state.values.root_module];
    while let Some(module) = modules.pop() {
        sources.extend(module.resources.into_iter().map(|resource| (resource.address, resource.depends_on)));
        modules.extend(module.child_modules);
    }
    sources
}
