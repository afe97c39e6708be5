//! A plan in a form that can be compared with a later one, and from which no value can be guessed.
//!
//! Every digest is an HMAC that is keyed with the state's lineage. Only those who may read the state know that.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::difference::part_of;
use super::{Action, Plan, PlanJson, Reads, Secrets};
use crate::diagnostic::Result;
use crate::digest::Digest;

/// The top-level keys of a plan's JSON that are compared in detail, or that differ between two equal plans.
/// Any other, such as the engine's version or a key that a later engine adds, has to be the same.
const SET_APART: [&str; 10] = [
    "resource_changes",
    "output_changes",
    "variables",
    "configuration",
    "timestamp",
    "prior_state",
    "planned_values",
    "resource_drift",
    "relevant_attributes",
    "checks",
];
/// Terraform derives these from the changes.
const DERIVED: [&str; 2] = ["applyable", "errored"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Fingerprint {
    state: Digest,
    /// By the digest of each address.
    changes: BTreeMap<Digest, Change>,
    parts: BTreeMap<PlanPart, Digest>,
    /// The variables that had stand-ins, and are not compared.
    unknown_variables: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Change {
    action: Action,
    /// As a report shows it.
    address: String,
    /// The digest of each path at which the new value is unknown.
    unknown: BTreeSet<Digest>,
    values: Digest,
}

/// Something besides its changes that decides what a plan's apply does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlanPart {
    /// The repository's files that the stack reads.
    Files,
    /// The root module, with the files that Terragrunt generates.
    Code,
    Hooks,
    Sources,
    Providers,
    JobSettings,
    /// The variables and other states' outputs that a provisioner or a provider may use.
    /// A plan does not show what they do there.
    Variables,
    Engine,
}

/// A way in which a plan is not the one that was reviewed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Surprise {
    NewChange(Action, String),
    OtherValues(Action, String),
    DroppedChange(Action, String),
    Part(PlanPart),
}

/// What a fingerprint is made from.
pub struct FingerprintInput<'a> {
    pub json: &'a PlanJson,
    pub plan: &'a Plan,
    pub lineage: &'a str,
    pub secrets: &'a Secrets,
    pub parts: BTreeMap<PlanPart, Digest>,
    /// Its path differs from job to job.
    pub checkout: &'a str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document<'a> {
    resource_changes: Vec<Resource>,
    output_changes: BTreeMap<String, Value>,
    variables: BTreeMap<String, Value>,
    #[serde(borrow)]
    configuration: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Resource {
    address: String,
    deposed: Option<String>,
    previous_address: Option<String>,
    provider_name: Option<String>,
    change: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    provider_config: Value,
}

impl Fingerprint {
    pub fn of(input: &FingerprintInput, unknown_variables: BTreeSet<String>) -> Result<Self> {
        Self::new(input, unknown_variables, None)
    }

    /// How a new plan differs from this one. `None` if it is of another state. With `may_resolve`, a value that
    /// was unknown may have become anything.
    pub fn surprises_in(&self, input: &FingerprintInput, may_resolve: bool) -> Result<Option<Vec<Surprise>>> {
        let now = Self::new(input, self.unknown_variables.clone(), may_resolve.then_some(self))?;
        let mut surprises =
            Vec::from_iter(now.changes.iter().filter_map(|(key, new)| match self.changes.get(key) {
                Some(old) if old.action != new.action => {
                    Some(Surprise::NewChange(new.action, new.address.clone()))
                }
                Some(old) if (&old.values, &old.unknown) == (&new.values, &new.unknown) => None,
                Some(_) => Some(Surprise::OtherValues(new.action, new.address.clone())),
                None => Some(Surprise::NewChange(new.action, new.address.clone())),
            }));
        let dropped = self.changes.iter().filter(|(key, _)| !now.changes.contains_key(*key));
        surprises.extend(dropped.map(|(_, old)| Surprise::DroppedChange(old.action, old.address.clone())));
        surprises.sort_by_key(|surprise| match surprise {
            Surprise::NewChange(action, address) | Surprise::OtherValues(action, address) => {
                (false, *action, address.clone())
            }
            Surprise::DroppedChange(action, address) => (true, *action, address.clone()),
            Surprise::Part(_) => (true, Action::Move, String::new()),
        });
        let parts = now.parts.iter().filter(|(part, digest)| self.parts.get(part) != Some(digest));
        surprises.extend(parts.map(|(part, _)| Surprise::Part(*part)));
        Ok((now.state == self.state).then_some(surprises))
    }

    /// With `earlier`, the places that were unknown in that plan are left out in place of this one's.
    fn new(
        input: &FingerprintInput,
        unknown_variables: BTreeSet<String>,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let FingerprintInput { json, plan, lineage, secrets, .. } = *input;
        let keyed = |value: &Value| Digest::keyed(lineage, value.to_string()).shortened(32);
        let Document { resource_changes, output_changes, variables, configuration } = json.part()?;
        let planned = plan.resources.iter().chain(&plan.outputs);
        let planned = BTreeMap::from_iter(planned.map(|change| ((&change.address, &change.deposed), change)));
        let outputs = output_changes.into_iter().map(|(name, change)| {
            let (deposed, previous_address, provider_name) = Default::default();
            Resource { address: format!("output.{name}"), deposed, previous_address, provider_name, change }
        });
        let mut changes = BTreeMap::new();
        for Resource { address, deposed, previous_address, provider_name, change } in
            resource_changes.into_iter().chain(outputs)
        {
            let Some(planned) = planned.get(&(&address, &deposed)) else { continue };
            let key = keyed(&json!([address, deposed]));
            let given = earlier.and_then(|earlier| earlier.changes.get(&key)).map(|change| &change.unknown);
            let mut blanks = Blanks { key: key.as_str(), lineage, given, found: BTreeSet::new() };
            let after = blanks.known_part(&change["after"], &change["after_unknown"], &mut Vec::new());
            let mut values = json!([
                change["actions"],
                change["importing"],
                previous_address,
                provider_name,
                change["before"],
                after
            ]);
            values.sort_all_objects();
            let (unknown, address) =
                (given.cloned().unwrap_or(blanks.found), secrets.hide_in_address(&planned.label()));
            changes.insert(key, Change { action: planned.action, address, unknown, values: keyed(&values) });
        }

        let configuration = configuration.map_or("{}", RawValue::get);
        let providers = serde_json::from_str::<Configuration>(configuration)
            .unwrap_or_default()
            .provider_config
            .to_string();
        // The JSON does not say what a provisioner's arguments, or a local in a provider's, are made of.
        let may_use_any = configuration.contains("\"provisioners\"")
            || ["\"local.", "\"module.", "\"data."].iter().any(|start| providers.contains(start));
        let is_unseen = |name: &String| may_use_any || providers.contains(&format!("\"var.{name}\""));
        let states = if may_use_any { Reads::of(json)?.states } else { Vec::new() };
        let states = states.into_iter().map(|read| (read.address, read.outputs.unwrap_or_default()));
        let variables =
            variables.into_iter().filter(|(name, _)| is_unseen(name) && !unknown_variables.contains(name));
        let mut rest: BTreeMap<String, &RawValue> = json.part()?;
        rest.retain(|key, _| !SET_APART.contains(&&**key) && !DERIVED.contains(&&**key));
        let mut parts = input.parts.clone();
        parts.insert(
            PlanPart::Variables,
            Digest::of(Value::from_iter(variables.chain(states)).to_string().replace(input.checkout, "")),
        );
        parts.insert(PlanPart::Engine, Digest::of_value(&rest));
        let parts = parts.into_iter().map(|(part, digest)| (part, keyed(&json!([part, digest])))).collect();
        Ok(Self { state: keyed(&Value::Null), changes, parts, unknown_variables })
    }
}

/// The places in one change's new value that are left out of its digest.
struct Blanks<'a> {
    key: &'a str,
    lineage: &'a str,
    /// Those of an earlier plan. Without them, each unknown is left out and noted in `found`.
    given: Option<&'a BTreeSet<Digest>>,
    found: BTreeSet<Digest>,
}

impl Blanks<'_> {
    /// A plan leaves an unknown attribute out, so a blank, a null and a missing attribute are all alike.
    fn known_part(&mut self, value: &Value, unknown: &Value, path: &mut Vec<String>) -> Value {
        let digest = || Digest::keyed(self.lineage, json!([self.key, path]).to_string()).shortened(16);
        match (self.given, *unknown == true) {
            (Some(given), _) if !given.is_empty() && given.contains(&digest()) => return Value::Null,
            (Some(_), true) => return json!({"": "unknown"}),
            (None, true) => {
                self.found.insert(digest());
                return Value::Null;
            }
            _ => {}
        }
        let mut part = |key: String| {
            let (value, unknown) = (part_of(value, &key), part_of(unknown, &key));
            path.push(key);
            let known = self.known_part(value, unknown, path);
            (path.pop().unwrap_or_default(), known)
        };
        match value {
            Value::Array(items) => (0..items.len()).map(|index| part(index.to_string()).1).collect(),
            Value::Object(fields) => {
                let keys = BTreeSet::from_iter(
                    fields.keys().chain(unknown.as_object().into_iter().flat_map(|it| it.keys())),
                );
                keys.into_iter().map(|key| part(key.clone())).filter(|(_, known)| !known.is_null()).collect()
            }
            plain => plain.clone(),
        }
    }
}
