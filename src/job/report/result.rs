//! The file that a plan job leaves: its outcome, counts, addresses and the names of outputs. Never a value.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::shortfall::Shortfall;
use super::verdict::Evidence;
use crate::diagnostic::Result;
use crate::gitlab::Ci;
use crate::job::review::{Action, Plan, PlannedChange};
use crate::job::write_file;

const MAX_LISTED: usize = 500;
const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct PlanResult {
    origin: Origin,
    pub job_url: Option<String>,
    pub outcome: PlanOutcome,
    /// A plan that a gate refused has them too.
    pub changes: Option<PlanSummary>,
}

/// What tells a result from one that another job left.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Origin {
    stack: String,
    is_removal: bool,
    pipeline: Option<u64>,
    commit: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PlanOutcome {
    Made {
        on_mocks: bool,
    },
    Deferred(Shortfall),
    /// In tgpipe's own words, since those of other programs can quote a value.
    Failed(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlanSummary {
    pub is_empty: bool,
    /// Of resources.
    pub counts: BTreeMap<Action, usize>,
    /// Destructive changes first.
    pub listed: Vec<ListedChange>,
    pub unlisted: usize,
    pub changed_outputs: BTreeMap<String, Action>,
    /// All that the stack has once the plan is applied.
    pub outputs: BTreeSet<String>,
    /// What it does to SSM parameters, which other stacks may read.
    pub parameter_actions: BTreeSet<Action>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListedChange {
    pub action: Action,
    pub address: String,
    /// Only the resource's own: further down, a key may be a value.
    pub attributes: BTreeSet<String>,
    pub moved_from: Option<String>,
}

impl PlanResult {
    pub fn new(
        stack: String,
        is_removal: bool,
        outcome: PlanOutcome,
        changes: Option<PlanSummary>,
        ci: &Ci,
    ) -> Self {
        Self { origin: Origin::of(stack, is_removal, ci), job_url: ci.job_url.clone(), outcome, changes }
    }

    /// A name for a stack's files. GitLab would read a path as a glob.
    pub fn key(stack: &str, is_removal: bool) -> String {
        let hash = Sha256::new().chain_update([u8::from(is_removal)]).chain_update(stack).finalize();
        hash.iter().take(16).map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn write(&self, directory: &Path) -> Result<()> {
        write_file(&file(directory, &self.origin), &format!("{}\n", serde_json::json!(self)))
    }

    pub(super) fn read(directory: &Path, stack: &str, is_removal: bool, ci: &Ci) -> Evidence {
        let expected = Origin::of(stack.to_owned(), is_removal, ci);
        let path = file(directory, &expected);
        let bytes = match fs::metadata(&path) {
            Err(error) if error.kind() == NotFound => return Evidence::Missing,
            Ok(found) if found.is_file() && found.len() <= MAX_FILE_BYTES => {
                fs::read(path).unwrap_or_default()
            }
            _ => return Evidence::Damaged,
        };
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(result) if result.origin != expected => Evidence::Foreign,
            Ok(Self { outcome: PlanOutcome::Made { .. }, changes: None, .. }) | Err(_) => Evidence::Damaged,
            Ok(result) => Evidence::Result(Box::new(result)),
        }
    }
}

impl Origin {
    fn of(stack: String, is_removal: bool, ci: &Ci) -> Self {
        Self {
            stack,
            is_removal,
            pipeline: ci.pipeline_id,
            commit: ci.commit.as_ref().map(ToString::to_string),
        }
    }
}

impl PlanSummary {
    pub fn of(plan: &Plan) -> Self {
        let mut changes: Vec<_> = plan.resources.iter().collect();
        changes.sort_by_key(|change| change.action);
        let counts = Action::ALL
            .into_iter()
            .map(|action| (action, plan.count(action)))
            .filter(|(_, count)| *count > 0);
        let output = |change: &PlannedChange| (change.address.replacen("output.", "", 1), change.action);
        let is_parameter = |change: &&&PlannedChange| change.address.contains("aws_ssm_parameter.");
        Self {
            is_empty: plan.is_empty(),
            counts: counts.collect(),
            listed: changes.iter().take(MAX_LISTED).map(|change| ListedChange::of(change)).collect(),
            unlisted: changes.len().saturating_sub(MAX_LISTED),
            changed_outputs: plan.outputs.iter().map(output).collect(),
            outputs: plan.output_names.clone(),
            parameter_actions: changes.iter().filter(is_parameter).map(|change| change.action).collect(),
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
    fn of(change: &PlannedChange) -> Self {
        let own = |path: String| path.split('.').next().unwrap_or_default().to_owned();
        Self {
            action: change.action,
            address: change.label(),
            attributes: change.attributes().into_iter().map(own).filter(|name| !name.is_empty()).collect(),
            moved_from: change.moved_from.clone(),
        }
    }
}

fn file(directory: &Path, origin: &Origin) -> PathBuf {
    directory.join(PlanResult::key(&origin.stack, origin.is_removal)).with_extension("json")
}
