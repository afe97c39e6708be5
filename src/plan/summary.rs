//! What is kept of a plan for reports: counts, addresses and the names of attributes. Values only on request,
//! and never a secret.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::secrets::HIDDEN;
use super::{Action, AttributePath, Difference, Plan, PlannedChange, Secrets};

const MAX_LISTED_CHANGES: usize = 500;
const MAX_LISTED_ATTRIBUTES: usize = 20;
const LONGEST_VALUE: usize = 60;

#[derive(Clone, Serialize, Deserialize)]
pub struct PlanSummary {
    pub is_empty: bool,
    /// How many resources get each action.
    pub counts: BTreeMap<Action, usize>,
    /// The first few hundred resource changes, destructive ones first.
    pub listed: Vec<ListedChange>,
    pub unlisted: usize,
    /// The outputs that change, by name.
    pub outputs: BTreeMap<String, ListedChange>,
    /// Every output that the stack has once the plan is applied.
    pub output_names: BTreeSet<String>,
    /// What it does to SSM parameters, which other stacks may read.
    pub parameter_actions: BTreeSet<Action>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListedChange {
    pub action: Action,
    pub address: String,
    pub attributes: Vec<ListedAttribute>,
    pub unlisted_attributes: usize,
    pub moved_from: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListedAttribute {
    /// Such as `input.image`. Empty for an output that changes as a whole.
    pub name: String,
    /// The old and the new value, each on one short line.
    pub values: Option<[String; 2]>,
}

impl PlanSummary {
    pub fn of(plan: &Plan, secrets: &Secrets, shows_values: bool) -> Self {
        let mut changes: Vec<_> = plan.resources.iter().collect();
        changes.sort_by_key(|change| change.action);
        let listed = |change: &PlannedChange| ListedChange::of(change, secrets, shows_values);
        let output = |change: &PlannedChange| (change.address.replacen("output.", "", 1), listed(change));
        let parameters = changes.iter().filter(|change| change.address.contains("aws_ssm_parameter."));
        Self {
            is_empty: plan.is_empty(),
            counts: plan.counts(),
            listed: changes.iter().take(MAX_LISTED_CHANGES).map(|change| listed(change)).collect(),
            unlisted: changes.len().saturating_sub(MAX_LISTED_CHANGES),
            outputs: plan.outputs.iter().map(output).collect(),
            output_names: plan.output_names.clone(),
            parameter_actions: parameters.map(|change| change.action).collect(),
        }
    }

    pub fn count(&self, action: Action) -> usize {
        self.counts.get(&action).copied().unwrap_or(0)
    }

    pub fn destructive(&self) -> usize {
        self.count(Action::Destroy).saturating_add(self.count(Action::Replace))
    }
}

impl ListedChange {
    pub fn of(change: &PlannedChange, secrets: &Secrets, shows_values: bool) -> Self {
        let causes = change.causes();
        let attribute = |(path, difference): &(&AttributePath, Option<&Difference>)| ListedAttribute {
            name: secrets.hide_in_path(path),
            values: difference.filter(|_| shows_values).map(|difference| shown_values(difference, secrets)),
        };
        Self {
            action: change.action,
            address: secrets.hide_in_address(&change.label()),
            attributes: causes.iter().take(MAX_LISTED_ATTRIBUTES).map(attribute).collect(),
            unlisted_attributes: causes.len().saturating_sub(MAX_LISTED_ATTRIBUTES),
            moved_from: change.moved_from.as_deref().map(|address| secrets.hide_in_address(address)),
        }
    }
}

/// If one side holds a secret, the other is likely to be an older one, so both are hidden.
fn shown_values(difference: &Difference, secrets: &Secrets) -> [String; 2] {
    let Some(values) = difference.values.as_deref() else {
        return ["(sensitive value)"; 2].map(String::from);
    };
    if values.iter().any(|value| secrets.are_in(value)) {
        return [HIDDEN; 2].map(String::from);
    }
    let [before, after] = values.each_ref().map(Value::to_string);
    // A long value is shown from just before the place where the two differ.
    let same = before.chars().zip(after.chars()).take_while(|(old, new)| old == new).count();
    let is_long = [&before, &after].iter().any(|text| text.chars().count() > LONGEST_VALUE);
    let skipped = if is_long && difference.is_known() { same.saturating_sub(LONGEST_VALUE / 3) } else { 0 };
    let shorten = |text: &str| {
        let mut rest = text.chars().skip(skipped);
        let kept: String = rest.by_ref().take(LONGEST_VALUE).collect();
        format!("{}{kept}{}", if skipped > 0 { "…" } else { "" }, rest.next().map_or("", |_| "…"))
    };
    [shorten(&before), if difference.is_known() { shorten(&after) } else { "(known after apply)".into() }]
}
