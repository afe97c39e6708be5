//! Where a state is kept, in one form for every backend.

use std::fmt;

use crate::hcl::eval::{Derivation, Value};
use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;
use crate::stack::reads::Recorder;

/// A state's address. Each part has a [`HOLE`] where it is unknown. Only `Display` is safe to show.
#[derive(Clone)]
pub struct Address {
    pub backend: &'static str,
    /// An endpoint or a host. It often comes from outside the code, so it counts only if both sides have one.
    server: Option<String>,
    /// The store that has many states: a bucket, a container, an organization or a database.
    pub bucket: String,
    pub key: String,
    /// Whether the address is a relative local path, which Terragrunt puts in the stack's own working copy.
    pub is_private: bool,
    /// Whether the state is reached through a role or a profile of its own.
    has_own_identity: bool,
    /// The text to show, if the address contains a value from the environment.
    redacted: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Different,
    /// The known parts of the two agree.
    Possible,
    Same,
}

/// A backend's settings, and the sources of their defaults.
pub struct BackendSettings<'a> {
    pub setting: &'a dyn Fn(&str) -> Option<Value>,
    pub environment: &'a dyn Fn(&str) -> Option<Value>,
    pub workspace: &'a Value,
    pub stack: &'a RepoPath,
    pub recorder: &'a Recorder<'a>,
}

impl BackendSettings<'_> {
    /// A setting, or a part of one as in `workspaces.name`.
    fn get(&self, path: &str) -> Option<String> {
        let (name, inner) = path.split_once('.').map_or((path, None), |(name, inner)| (name, Some(inner)));
        let value = (self.setting)(name)?;
        let value = match inner {
            Some(inner) => value.as_items().and_then(<[Value]>::first).unwrap_or(&value).attribute(inner)?,
            None => value,
        };
        value.with_holes().filter(|text| !text.is_empty()).map(|text| text.to_string())
    }

    fn get_or_env(&self, path: &str, variable: &str) -> Option<String> {
        self.get(path).or_else(|| Some((self.environment)(variable)?.with_holes()?.to_string()))
    }

    /// The state's address; `None` for a backend that tgpipe does not know.
    pub fn address(&self, kind: &str) -> Option<Address> {
        let hole = || HOLE.to_string();
        let need = |path: &str| self.get(path).unwrap_or_else(hole);
        let or = |value: Option<String>, default: &str| value.unwrap_or_else(|| default.to_owned());
        // An endpoint or a prefix that is wholly unknown is most likely not set at all.
        let optional = |path: &str| self.get(path).filter(|text| *text != hole());
        let workspace = self.workspace.with_holes().map_or_else(|| "default".into(), |name| name.to_string());
        let named = (workspace != "default").then_some(&workspace);
        let suffixed =
            |key: String, mark: &str| named.map_or(key.clone(), |name| format!("{key}{mark}{name}"));
        let (backend, server, bucket, key) = match kind {
            "s3" => {
                let prefix = or(self.get("workspace_key_prefix"), "env:");
                let key =
                    named.map_or_else(|| need("key"), |name| format!("{prefix}/{name}/{}", need("key")));
                ("s3", optional("endpoints.s3").or_else(|| optional("endpoint")), need("bucket"), key)
            }
            "gcs" => {
                let object = format!("{}/{workspace}.tfstate", or(self.get("prefix"), "").trim_matches('/'));
                ("gcs", None, need("bucket"), object.trim_start_matches('/').to_owned())
            }
            "azurerm" => {
                let container = format!("{}/{}", need("storage_account_name"), need("container_name"));
                ("azurerm", None, container, suffixed(need("key"), "env:"))
            }
            "http" => {
                let (store, name) =
                    split_url(&self.get_or_env("address", "TF_HTTP_ADDRESS").unwrap_or_else(hole));
                ("http", None, store, name)
            }
            "remote" | "cloud" => {
                let name = match (self.get("workspaces.name"), self.get("workspaces.prefix")) {
                    (Some(name), _) => name,
                    (None, prefix) => or(prefix, "") + named.unwrap_or(&hole()),
                };
                let organization =
                    self.get_or_env("organization", "TF_CLOUD_ORGANIZATION").unwrap_or_else(hole);
                (
                    "remote",
                    Some(or(self.get_or_env("hostname", "TF_CLOUD_HOSTNAME"), "app.terraform.io")),
                    organization,
                    name,
                )
            }
            "consul" => ("consul", optional("address"), String::new(), suffixed(need("path"), "-env:")),
            "pg" => {
                let schema = or(self.get_or_env("schema_name", "PG_SCHEMA_NAME"), "terraform_remote_state");
                let table = or(self.get_or_env("table_name", "PG_TABLE_NAME"), "states");
                let database =
                    self.get_or_env("conn_str", "PG_CONN_STR").map_or_else(hole, |text| database_of(&text));
                ("pg", None, database, format!("{schema}.{table}/{workspace}"))
            }
            "kubernetes" => {
                let namespace = or(self.get_or_env("namespace", "KUBE_NAMESPACE"), "default");
                (
                    "kubernetes",
                    optional("host"),
                    namespace,
                    format!("tfstate-{workspace}-{}", need("secret_suffix")),
                )
            }
            "local" => {
                let directory = or(self.get("workspace_dir"), "terraform.tfstate.d");
                let other = named.map(|name| format!("{directory}/{name}/terraform.tfstate"));
                return Some(self.local(&or(other.or_else(|| self.get("path")), "terraform.tfstate")));
            }
            _ => return None,
        };
        let has_own_identity =
            ["role_arn", "assume_role.role_arn", "profile"].iter().any(|name| self.get(name).is_some());
        let server = server.map(|server| without_secrets(&server).to_owned());
        Some(self.redacted(Address {
            backend,
            server,
            bucket,
            key,
            is_private: false,
            has_own_identity,
            redacted: None,
        }))
    }

    fn local(&self, path: &str) -> Address {
        let key = match self.recorder.place(self.stack, path) {
            _ if path.starts_with(HOLE) => path.to_owned(),
            Some(inside) => inside.to_string(),
            None => format!("/{}", RepoPath::new(path).as_ref().map_or(path, RepoPath::as_str)),
        };
        let is_private = !path.starts_with(['/', HOLE]);
        self.redacted(Address {
            backend: "local",
            server: None,
            bucket: String::new(),
            key,
            is_private,
            has_own_identity: false,
            redacted: None,
        })
    }

    fn redacted(&self, mut address: Address) -> Address {
        if self.recorder.has_read_variables() {
            // A key is joined from these and the workspace, with no slash between them.
            let joined = ["key", "path", "workspaces.prefix", "schema_name", "table_name", "secret_suffix"];
            let parts = joined
                .iter()
                .filter_map(|name| self.get(name))
                .map(Value::from)
                .chain([self.workspace.clone()]);
            self.recorder.derived(Derivation::Joined, &Vec::from_iter(parts), &address.key.as_str().into());
            address.redacted = Some(self.recorder.redact(&address.to_string()));
        }
        address
    }
}

/// A URL without its scheme, user, password and query.
fn without_secrets(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest
        .split(['?', '#'])
        .next()
        .filter(|before| before.contains('/') || !rest.contains('@'))
        .unwrap_or(rest);
    let after_user = rest.rsplit('@').next().unwrap_or(rest);
    after_user.split(['?', '#']).next().unwrap_or(after_user).trim_end_matches('/')
}

/// Splits a GitLab state's URL into its project and the state's name. Any other URL is a key as a whole.
fn split_url(url: &str) -> (String, String) {
    let plain = without_secrets(url);
    if let Some((project, name)) = plain.split_once("/terraform/state/") {
        return (project.to_owned(), name.to_owned());
    }
    // The query may name the state or contain a token, so `Display` leaves it out.
    (String::new(), url.rsplit_once('?').map_or(plain.to_owned(), |(_, query)| format!("{plain}?{query}")))
}

/// The host and the database of a connection string, in either of its forms.
fn database_of(connection: &str) -> String {
    if connection.contains("://") || !connection.contains('=') {
        return without_secrets(connection).replace(":5432/", "/");
    }
    let setting = |name: &str| {
        connection.split_whitespace().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    };
    let port =
        setting("port").filter(|port| *port != "5432").map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}{port}/{}", setting("host").unwrap_or("localhost"), setting("dbname").unwrap_or(""))
}

impl Address {
    pub fn has_known_key(&self) -> bool {
        !self.key.contains(HOLE)
    }

    pub fn is_known(&self) -> bool {
        self.has_known_key()
            && !self.bucket.contains(HOLE)
            && !self.server.iter().any(|server| server.contains(HOLE))
    }

    /// Whether some of the address comes from an environment variable.
    pub fn uses_variables(&self) -> bool {
        self.redacted.as_ref().is_some_and(|text| text.contains("${"))
    }

    /// Whether a read that fits a state by its key alone has signs of being in another account.
    pub fn seems_foreign_to(&self, state: &Self) -> bool {
        self.has_own_identity && !state.has_own_identity && self.likeness(state) == Likeness::Possible
    }

    /// Whether one stack's address differs between two commits. The unknown parts are assumed to be the same, so
    /// different text around them means a different address.
    pub fn was_changed_to(&self, new: &Self) -> bool {
        let is_rewritten = |old: &str, new: &str| old != new && old.contains(HOLE) && new.contains(HOLE);
        self.likeness(new) == Likeness::Different
            || is_rewritten(&self.bucket, &new.bucket)
            || is_rewritten(&self.key, &new.key)
    }

    pub fn likeness(&self, other: &Self) -> Likeness {
        if self.backend != other.backend {
            return Likeness::Different;
        }
        let servers =
            self.server.as_ref().zip(other.server.as_ref()).map_or(Likeness::Same, |(a, b)| compare(a, b));
        // GitLab takes a project's number or its encoded path.
        let spelled_apart = self.backend == "http" && self.bucket.contains('%') != other.bucket.contains('%');
        let buckets = if spelled_apart { Likeness::Possible } else { compare(&self.bucket, &other.bucket) };
        servers.min(buckets).min(compare(&self.key, &other.key))
    }
}

/// Compares two texts that may have holes, by the text before the first hole and after the last.
pub fn compare(a: &str, b: &str) -> Likeness {
    let ends = |text| -> Option<(&str, &str)> {
        Some((str::split_once(text, HOLE)?.0, str::rsplit_once(text, HOLE)?.1))
    };
    let possible = match (ends(a), ends(b)) {
        (None, None) => return if a == b { Likeness::Same } else { Likeness::Different },
        (Some((start, end)), None) => b.starts_with(start) && b.ends_with(end),
        (None, Some((start, end))) => a.starts_with(start) && a.ends_with(end),
        (Some(a), Some(b)) => {
            (a.0.starts_with(b.0) || b.0.starts_with(a.0)) && (a.1.ends_with(b.1) || b.1.ends_with(a.1))
        }
    };
    if possible { Likeness::Possible } else { Likeness::Different }
}

/// Two addresses are equal if they are written the same, including their holes.
impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        (self.backend, &self.server, &self.bucket, &self.key)
            == (other.backend, &other.server, &other.bucket, &other.key)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(redacted) = &self.redacted {
            return formatter.write_str(redacted);
        }
        let key = if self.backend == "http" { self.key.split('?').next().unwrap_or("") } else { &self.key };
        let text = match self.backend {
            // No part of a connection string is shown.
            "pg" | "local" | "consul" => format!("{}:{key}", self.backend),
            _ if self.bucket.is_empty() => format!("{}://{key}", self.backend),
            _ => format!("{}://{}/{key}", self.backend, self.bucket),
        };
        formatter.write_str(&text.replace(HOLE, "<unknown>"))
    }
}
