//! What a generated pipeline tells `tgpipe job`, and where the two agree that files are.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const PLANS_DIRECTORY: &str = ".tgpipe/plans/";
pub const RESULTS_DIRECTORY: &str = ".tgpipe/results/";
pub const DRIFT_DIRECTORY: &str = ".tgpipe/drift/";
pub const PROVIDERS_DIRECTORY: &str = ".tgpipe/providers/";
pub const PARTS_DIRECTORY: &str = ".tgpipe/parts";
pub const COUNTS_FILE: &str = ".tgpipe/review.json";
pub const VERDICT_FILE: &str = ".tgpipe/verdict.env";
pub const REPORT_FILE: &str = "tgpipe-report.md";
pub const JUNIT_FILE: &str = "tgpipe-report.xml";
pub const DRIFT_REPORT_FILE: &str = "drift-report.md";

/// What a plan job calls its verdict in [`VERDICT_FILE`].
pub const RESULT_VARIABLE: &str = "TGPIPE_RESULT";
/// What the nested pipeline of its apply calls it.
pub const VERDICT_VARIABLE: &str = "TGPIPE_VERDICT";
/// The verdict that needs no click.
pub const EMPTY_VERDICT: &str = "empty";
/// Set by the rule that makes an apply manual.
pub const CLICKED_VARIABLE: &str = "TGPIPE_CLICKED";
/// A list of [`UpstreamUse`], as JSON.
pub const UPSTREAM_VARIABLE: &str = "TGPIPE_UPSTREAM";
pub const EXPERIMENTS_VARIABLE: &str = "TGPIPE_EXPERIMENTS";

const MAX_UNPACKED_BYTES: u64 = 256 << 20;

/// What a job is to do: the word after `tgpipe job`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Task {
    Plan,
    Apply,
    PlanAndApply,
    ApplyIfApproved,
    PlanDestroy,
    Destroy,
    Drift,
    Remediate,
    DriftReport,
    Report,
    WritePipelines,
}

impl Task {
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub fn command(self) -> String {
        format!("tgpipe job {} --generated-by {}", self.name(), env!("CARGO_PKG_VERSION"))
    }

    /// The command, with something [packed](pack) as its input.
    pub fn command_reading(self, packed: &str) -> String {
        format!("{} <<'END'\n{packed}END\n", self.command())
    }
}

/// What a stack takes from another one that is planned in the same run.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UpstreamUse {
    pub stack: String,
    /// The outputs that it may use.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub named: BTreeSet<String>,
    /// It may use any other output too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub uses_any: bool,
    /// Those that it cannot be planned without.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub required: BTreeSet<String>,
    /// Those that it may use and that the other stack's code declares.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub declared: BTreeSet<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub declares_any: bool,
    /// The names of the `terraform_remote_state` blocks through which it reads them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub state_labels: BTreeSet<String>,
    /// The hashes of the SSM parameters that it reads, as a name may hold a value. Empty for one that is not known.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub parameters: BTreeSet<String>,
    /// The read closes a cycle, so the other stack is applied later.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reads_back: bool,
}

impl UpstreamUse {
    pub fn may_use(&self, output: &str) -> bool {
        self.uses_any || self.named.contains(output)
    }

    /// A `dependency` block may be there only for the order, and Terragrunt fetches its outputs all the same.
    pub fn takes_values(&self) -> bool {
        self.uses_any || !self.named.is_empty() || !self.parameters.is_empty()
    }
}

/// The input of [`Task::Report`].
#[derive(Serialize, Deserialize)]
pub struct ReportBriefing {
    /// Tells this project's note from those of others on the same merge request.
    pub note_key: String,
    /// The pipeline that generated this one. Its children are numbered as they start, so not in order.
    pub run: Option<u64>,
    /// How many stacks the run has, in all of its parts.
    pub total: usize,
    pub stacks: Vec<ReportedStack>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ReportedStack {
    pub path: String,
    /// Its path, without the directories that all stacks share.
    pub name: String,
    pub is_removal: bool,
    /// Completes "it ...". Paths stand in backticks.
    pub reason: String,
    pub upstream: Vec<UpstreamUse>,
}

/// The input of [`Task::WritePipelines`]: each file's text, by its name in [`PARTS_DIRECTORY`].
pub type NestedFiles = BTreeMap<String, String>;

/// Lines of compressed text, which a shell and YAML leave alone and which count little towards GitLab's limits.
pub fn pack(bytes: &[u8]) -> io::Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect())
}

pub fn pack_json(value: &impl Serialize) -> io::Result<String> {
    pack(&serde_json::to_vec(value)?)
}

pub fn unpack_json<T: DeserializeOwned>(packed: &str) -> Option<T> {
    let compressed = BASE64_STANDARD.decode(String::from_iter(packed.split_whitespace())).ok()?;
    let mut bytes = Vec::new();
    GzDecoder::new(compressed.as_slice()).take(MAX_UNPACKED_BYTES).read_to_end(&mut bytes).ok()?;
    serde_json::from_slice(&bytes).ok()
}
