//! What a plan shares with other stacks: the states that it read, and the SSM parameters that it reads or writes.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::PlanJson;
use crate::diagnostic::Result;

#[derive(Default)]
pub struct Reads {
    pub states: Vec<StateRead>,
    pub parameters: Vec<Parameter>,
    pub written_parameters: Vec<Parameter>,
    /// Whether the address of some read is known only during the apply.
    pub has_late_address: bool,
}

pub struct Parameter {
    /// The address of the data source or the resource.
    pub address: String,
    pub name: String,
    /// It tells the account and the region. Empty if the plan does not have it.
    pub arn: String,
}

/// One instance of a `terraform_remote_state` block, with the arguments that it really had.
#[derive(Clone, Serialize, Deserialize)]
pub struct StateRead {
    pub address: String,
    /// The block's name.
    pub label: String,
    pub backend: String,
    pub config: Value,
    pub workspace: Option<String>,
    pub defaults: Value,
    /// `None` if the state is read only during the apply.
    #[serde(skip)]
    pub outputs: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document<'a> {
    #[serde(borrow)]
    prior_state: State<'a>,
    #[serde(borrow)]
    resource_changes: Vec<Resource<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State<'a> {
    #[serde(borrow)]
    values: Values<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Values<'a> {
    #[serde(borrow)]
    root_module: Module<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module<'a> {
    #[serde(borrow)]
    resources: Vec<Resource<'a>>,
    #[serde(borrow)]
    child_modules: Vec<Module<'a>>,
}

/// A resource of the prior state, which has `values`, or of the changes. Few are parsed further.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource<'a> {
    address: String,
    mode: String,
    r#type: String,
    name: String,
    #[serde(borrow)]
    values: Option<&'a serde_json::value::RawValue>,
    #[serde(borrow)]
    change: Option<&'a serde_json::value::RawValue>,
}

impl Reads {
    pub fn of(json: &PlanJson) -> Result<Self> {
        let Document { prior_state, resource_changes } = json.part()?;
        let mut reads = Self::in_state(prior_state);
        resource_changes.into_iter().for_each(|resource| reads.add(resource));
        Ok(reads)
    }

    /// The reads in a state, as `show -json` prints it. `None` if the text is not such JSON.
    pub fn of_state(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok().map(Self::in_state)
    }

    fn in_state(state: State) -> Self {
        let (mut reads, mut modules) = (Self::default(), vec![state.values.root_module]);
        while let Some(module) = modules.pop() {
            module.resources.into_iter().for_each(|resource| reads.add(resource));
            modules.extend(module.child_modules);
        }
        reads
    }

    fn add(&mut self, Resource { address, mode, r#type, name, values, change }: Resource) {
        let kinds = ["terraform_remote_state", "aws_ssm_parameter", "aws_ssm_parameters_by_path"];
        if !kinds.contains(&r#type.as_str()) {
            return;
        }
        let parse = |raw: &serde_json::value::RawValue| serde_json::from_str::<Value>(raw.get()).ok();
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let mut change = change.and_then(parse).unwrap_or_else(|| json!({}));
        if mode != "data" {
            let arn = text(&change["after"]["arn"]).unwrap_or_default();
            let name = text(&change["after"]["name"]);
            return self.written_parameters.extend(name.map(|name| Parameter { address, name, arn }));
        }
        let is_late = change["actions"][0] == "read";
        let is_unknown = |name: &str| change["after_unknown"][name].to_string().contains("true");
        self.has_late_address |=
            is_late && ["backend", "config", "workspace", "name", "path"].into_iter().any(is_unknown);
        let late = || change.get_mut("after").filter(|_| is_late).map(Value::take);
        let Some(mut arguments) = values.and_then(parse).or_else(late).filter(Value::is_object) else {
            return;
        };
        if let Some(backend) = text(&arguments["backend"]) {
            self.states.push(StateRead {
                address,
                label: name,
                backend,
                config: arguments["config"].take(),
                workspace: text(&arguments["workspace"]),
                defaults: arguments["defaults"].take(),
                outputs: values.map(|_| arguments["outputs"].take()),
            });
        } else {
            let names = arguments["names"].as_array().into_iter().flatten().chain([&arguments["name"]]);
            let arn = text(&arguments["arn"]).or(text(&arguments["arns"][0])).unwrap_or_default();
            let read = |name| Parameter { address: address.clone(), name, arn: arn.clone() };
            self.parameters.extend(names.filter_map(text).map(read));
        }
    }
}
