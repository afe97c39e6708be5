//! The states and the parameters that a plan really used. A plan sees addresses that analysis could not work out.

use std::collections::BTreeSet;

use super::graph::StackId;
use super::{Owner, Project};
use crate::digest::Digest;
use crate::hcl::eval::functions::jsondecode;
use crate::hcl::eval::{Budget, Value};
use crate::path::RepoPath;
use crate::stack::reads::{Recorder, Revision};
use crate::stack::terraform::{Address, AwsPlace, BackendSettings, Handoff};

/// A state or an SSM parameter that a plan read or writes.
pub struct ActualHandoff {
    /// The address of the data source or the resource. It is empty for the stack's own state.
    pub address: String,
    pub(super) of: Handoff,
    pub(super) place: AwsPlace,
}

impl ActualHandoff {
    /// `None` for a backend that tgpipe does not know.
    pub fn of_state(
        files: &Revision,
        reader: &RepoPath,
        address: &str,
        (backend, config, workspace): (&str, &serde_json::Value, Option<&str>),
    ) -> Option<Self> {
        let config = jsondecode(&config.to_string().as_str().into()).ok()?;
        let settings = BackendSettings {
            setting: &|name| config.attribute(name),
            environment: &|name| {
                files.environment.get(name).filter(|_| name != "TF_HTTP_ADDRESS").map(Value::from)
            },
            workspace: &workspace.unwrap_or("default").into(),
            stack: reader,
            recorder: &Recorder::new(files, reader, Budget::FULL),
        };
        let of = Handoff::State(Some(settings.address(backend)?));
        Some(Self { address: address.to_owned(), of, place: AwsPlace::default() })
    }

    pub fn of_parameter(address: &str, name: &str, arn: &str) -> Self {
        let name = name.split_once(":parameter").map_or(name, |(_, name)| name).trim_start_matches('/');
        let place = AwsPlace::of_arn(arn).unwrap_or_default();
        Self { address: address.to_owned(), of: Handoff::Parameter(name.to_owned()), place }
    }

    pub fn state(&self) -> Option<&Address> {
        if let Handoff::State(address) = &self.of { address.as_ref() } else { None }
    }

    /// A digest of the state's bucket and key or the parameter's name, in the form that [`known_read_keys`] uses.
    pub fn key(&self) -> Digest {
        key_of(&self.of)
    }
}

/// Digests of the keys and names that a stack is known to read. Analysis has given those reads their edges.
pub fn known_read_keys(project: &Project, stack: StackId) -> BTreeSet<Digest> {
    let reads = project.stacks[stack].code.hidden_reads.iter().zip(&project.owners[stack]);
    reads.filter(|(_, owner)| **owner != Owner::Unknown).map(|(read, _)| key_of(&read.of)).collect()
}

fn key_of(read: &Handoff) -> Digest {
    let bucket = if let Handoff::State(Some(address)) = read { &*address.bucket } else { "" };
    Digest::of(format!("{bucket}/{}", read.key().unwrap_or_default())).shortened(16)
}
