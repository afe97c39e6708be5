//! The root module's variables, as a plan has them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::PlanJson;
use crate::diagnostic::Result;

pub struct RootVariables {
    /// Every variable that the root module declares.
    pub names: BTreeSet<String>,
    /// Those that are ephemeral. `None` for a plan of Terraform's, which does not say.
    pub ephemeral: Option<BTreeSet<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    variables: BTreeMap<String, IgnoredAny>,
    configuration: Configuration,
    /// Only Terraform writes it.
    applyable: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    root_module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module {
    variables: BTreeMap<String, Declaration>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Declaration {
    ephemeral: bool,
}

impl RootVariables {
    pub fn of(json: &PlanJson) -> Result<Self> {
        let Document { variables, configuration, applyable } = json.part()?;
        let declared = configuration.root_module.variables;
        let ephemeral = declared.iter().filter(|(_, it)| it.ephemeral).map(|(name, _)| name.clone());
        Ok(Self {
            ephemeral: applyable.is_none().then(|| ephemeral.collect()),
            names: variables.into_keys().chain(declared.into_keys()).collect(),
        })
    }
}
