//! Which state the engine really reaches: its backend, the settings that name the state, and the workspace.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::call::Call;
use crate::digest::Digest;
use crate::path::RepoPath;
use crate::plan::StateRead;
use crate::stack::terragrunt::Execution;

/// The settings that name one state among many.
const KEYS: [&str; 6] = ["key", "prefix", "path", "address", "secret_suffix", "workspaces.name"];
/// The settings that name what holds many states.
const STORES: [&str; 6] =
    ["bucket", "storage_account_name", "container_name", "organization", "namespace", "schema_name"];
/// The parts of a URL that do not name anything: its scheme, its user and its query.
pub(super) const URL_TRIMMINGS: &str = r"^[a-z]+://([^@/]*@)?|\?.*$";

/// It holds digests, because an address can have a secret in it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StateLocation {
    pub(super) backend: String,
    pub(super) workspace: Digest,
    pub(super) settings: BTreeMap<String, Digest>,
}

/// The backend that the engine uses. It may contain a secret, so it is never stored or shown.
pub struct Backend {
    pub kind: String,
    pub config: Value,
    pub workspace: Option<String>,
}

impl Backend {
    /// As `init` and any hook have left it.
    pub(super) fn of(call: &Call) -> Self {
        let read = |name: &str| fs::read_to_string(call.data_directory().join(name)).ok();
        let initialised: Value =
            read("terraform.tfstate").and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let (kind, mut config) =
            (initialised["backend"]["type"].as_str(), initialised["backend"]["config"].clone());
        if let (Some("http"), Some(config)) =
            (kind, config.as_object_mut().filter(|it| it.get("address").is_none_or(Value::is_null)))
        {
            config.insert("address".into(), call.variable("TF_HTTP_ADDRESS").into());
        }
        let selected = read("environment").map(|name| name.trim().to_owned());
        let workspace = call.variable("TF_WORKSPACE").map(str::to_owned).or(selected);
        Self { kind: kind.unwrap_or("local").to_owned(), config, workspace }
    }
}

impl StateLocation {
    pub(super) fn of(Backend { kind, config, workspace }: &Backend, checkout: &Path) -> Self {
        Self::new(kind, config, workspace.as_deref(), checkout)
    }

    /// As much as a stack's `remote_state` tells before a run.
    pub(super) fn declared_by(execution: &Execution, checkout: &Path) -> Option<Self> {
        let (backend, settings) = execution.backend.clone()?;
        Some(Self::new(&backend, &Value::from_iter(settings), None, checkout))
    }

    fn new(backend: &str, config: &Value, workspace: Option<&str>, checkout: &Path) -> Self {
        let setting = |name: &str| {
            // A nested block is a list of one object in some versions.
            let value = name
                .split('.')
                .fold(config, |value, step| value.get(0).unwrap_or(value).get(step).unwrap_or(&Value::Null));
            let text =
                value.as_str().filter(|text| !text.is_empty() && (name != "address" || backend == "http"))?;
            Some((name.to_owned(), Digest::of(normalised(backend, name, text, checkout))))
        };
        Self {
            backend: if backend == "cloud" { "remote" } else { backend }.to_owned(),
            workspace: Digest::of(workspace.filter(|name| !name.is_empty()).unwrap_or("default")),
            settings: KEYS.into_iter().chain(STORES).filter_map(setting).collect(),
        }
    }

    /// Whether it has enough settings to be told from every other state.
    pub(super) fn can_be_recognised(&self) -> bool {
        KEYS.iter().any(|key| self.settings.contains_key(*key))
    }

    /// `preview::states` asks the same question in HCL.
    pub(super) fn is_read_by(&self, read: &StateRead, checkout: &Path) -> bool {
        let theirs = Self::new(&read.backend, &read.config, read.workspace.as_deref(), checkout);
        self.can_be_recognised() && self.workspace == theirs.workspace && self.agrees_with(&theirs)
    }

    /// Whether another location has the same backend, and each setting that this one has.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.backend == other.backend
            && self.settings.iter().all(|(name, digest)| other.settings.get(name) == Some(digest))
    }

    /// What differs from another location: `workspace`, `backend`, or the name of a backend's setting.
    pub(super) fn difference_from(&self, other: &Self) -> Option<String> {
        let mut names = self.settings.keys().chain(other.settings.keys());
        let setting = names.find(|name| self.settings.get(*name) != other.settings.get(*name));
        (self.backend != other.backend)
            .then(|| "backend".to_owned())
            .or(setting.map(|name| format!("backend `{name}`")))
            .or((self.workspace != other.workspace).then(|| "workspace".to_owned()))
    }
}

/// One spelling for each setting. A path into the checkout is the same in every checkout.
fn normalised(backend: &str, name: &str, text: &str, checkout: &Path) -> String {
    let text = match (backend, name) {
        ("local", "path") if text.starts_with('/') => {
            let clean = RepoPath::new(text).map_or(text.to_owned(), |path| format!("/{}", path.as_str()));
            clean.replace(&*checkout.to_string_lossy(), "")
        }
        ("http", "address") => {
            Regex::new(URL_TRIMMINGS).map_or(text.into(), |it| it.replace_all(text, "").into_owned())
        }
        _ => text.to_owned(),
    };
    text.trim_matches('/').to_owned()
}
