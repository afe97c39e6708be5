//! Finds the stacks that own what a plan really read. A plan sees addresses that analysis could not work out.

use std::collections::BTreeSet;

use super::graph::StackId;
use super::producers::Producers;
use super::{Owner, Project};
use crate::digest::Digest;
use crate::hcl::eval::functions::jsondecode;
use crate::hcl::eval::{Budget, Value};
use crate::path::RepoPath;
use crate::stack::reads::{Recorder, Revision};
use crate::stack::terraform::{AwsPlace, BackendSettings, Handoff, HiddenRead};

/// A state or an SSM parameter that a plan read.
pub struct ActualRead {
    /// The data source's address.
    pub address: String,
    of: Handoff,
    place: AwsPlace,
}

impl ActualRead {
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

    pub fn is_of_state(&self) -> bool {
        matches!(self.of, Handoff::State(_))
    }

    /// A digest of the state's key or the parameter's name, in the form that [`known_read_keys`] uses.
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
    Digest::of(read.key().unwrap_or_default()).shortened(16)
}

impl Project {
    /// For each read, its data source's address and the other stacks that may own what it read.
    pub fn owners_of(&self, reader: StackId, reads: Vec<ActualRead>) -> Vec<(String, Vec<StackId>)> {
        let as_hidden = |ActualRead { address, of, place }| HiddenRead {
            of,
            label: String::new(),
            name_in_root: address,
            doubt: None,
            place,
            span: self.stacks[reader].span(),
        };
        let (reads, producers) =
            (Vec::from_iter(reads.into_iter().map(as_hidden)), Producers::new(&self.stacks));
        let with_owners = |read| {
            let owners = producers.owner(reader, read).stacks().to_vec();
            (read.name_in_root.clone(), if owners.contains(&reader) { Vec::new() } else { owners })
        };
        reads.iter().map(with_owners).collect()
    }
}
