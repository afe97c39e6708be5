//! All that a generated job is told. It stands in the job's script, as the input of `tgpipe job`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::files::{EMPTY_VERDICT, REVIEWED_VERDICT};
use super::packing::{pack, unpack};
use crate::change::{Method, PassedOver, PendingStack};
use crate::diagnostic::{Result, cannot};
use crate::digest::Digest;
use crate::path::RepoPath;
use crate::repo::git::Commit;
use crate::run::{Consent, Intent, NotCompared};
use crate::schedule::{Pass, Step, is_default};

/// Starts the line that names each file after the spec. To YAML it starts a document.
const FILE_HEADING: &str = "--- # ";

#[derive(Serialize, Deserialize)]
pub struct JobSpec {
    /// The name of the job that it is for.
    pub job: String,
    pub work: Work,
    /// The directory of the settings file.
    pub project: RepoPath,
    /// A digest of the settings that the pipeline was generated from.
    pub settings: Digest,
    /// The flags that it was generated with. A job that looks at the project again must see the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub method: Method,
    /// The pipeline that generated this one. Its children are numbered as they start, so not in order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Work {
    Stack(Box<StackWork>),
    Report(ReportSpec),
    DriftReport(Vec<Step>),
    /// Writes the files that follow the spec.
    WritePipelines,
    /// Links the merged merge request's note to the manual apply beside this job.
    Link(Box<Step>, NoteAddress),
}

#[derive(Serialize, Deserialize)]
pub struct StackWork {
    pub intent: Intent,
    pub step: Step,
    /// For a preview: the commit of the target branch to merge first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merge: Option<Commit>,
    /// For a plan on the default branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewPointer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<NoteAddress>,
}

/// Where a merge request's preview of one step is.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReviewPointer {
    /// The merge request's number, if one was found.
    pub number: Option<u64>,
    /// The report job that keeps it.
    pub job: Result<u64, NotCompared>,
}

/// The note that tells a merged merge request what became of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct NoteAddress {
    pub number: u64,
    pub key: Digest,
    /// Whether this pipeline is the merge's own. Any other only brings the existing lines up to date.
    pub adds_lines: bool,
    /// Whether other jobs may write at the same time.
    pub is_shared: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ReportSpec {
    /// Tells this project's note from those of others on the same merge request.
    pub note_key: Digest,
    pub overview: RunOverview,
    pub steps: Vec<Step>,
}

/// What a report says of the run as a whole.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunOverview {
    /// How many steps the run has, in all of its parts.
    pub total: usize,
    pub shared_parent: RepoPath,
    /// Why the branch is previewed alone, and not its merge with the target.
    pub unmerged: Option<String>,
    pub pending: Vec<PendingStack>,
    /// Why the pending stacks are not known.
    pub pending_unknown: Option<String>,
    pub passed_over: Vec<PassedOver>,
}

/// What the report job keeps of its previews, by the key of each step.
#[derive(Serialize, Deserialize)]
pub struct ReviewIndex {
    /// The merge request's commit that was previewed.
    pub commit: Option<Commit>,
    /// For a preview that can be compared with, the stacks whose unknown outputs went into it.
    pub steps: BTreeMap<Digest, Result<BTreeSet<RepoPath>, NotCompared>>,
}

/// The files that [`Work::WritePipelines`] writes: each name with its text.
pub type NestedFiles = Vec<(String, String)>;

/// Whether the input of a job is written out or compressed.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Readable,
    Packed,
}

impl JobSpec {
    /// The job's script.
    pub fn command(&self, files: &[(String, String)], form: Form) -> Result<String> {
        let mut input = serde_json::to_string(self).map_err(cannot("write a job's input"))? + "\n";
        input.extend(files.iter().map(|(name, text)| format!("{FILE_HEADING}{name}\n{text}")));
        let input = if form == Form::Packed { pack(&input)? } else { input };
        Ok(format!(
            "tgpipe job {} --generated-by {} <<'END'\n{input}END\n",
            self.work.task(),
            env!("CARGO_PKG_VERSION")
        ))
    }

    /// `None` if the input is damaged.
    pub fn read(input: &str) -> Option<(Self, NestedFiles)> {
        let input = if input.starts_with('{') { input.to_owned() } else { unpack(input)? };
        let heading = format!("\n{FILE_HEADING}");
        let mut parts = input.strip_suffix('\n')?.split(&heading);
        let spec = serde_json::from_str(parts.next()?).ok()?;
        let files = parts
            .map(|part| part.split_once('\n').map(|(name, text)| (name.to_owned(), format!("{text}\n"))));
        Some((spec, files.collect::<Option<_>>()?))
    }
}

impl Work {
    /// The word after `tgpipe job`, for people who read the pipeline.
    pub fn task(&self) -> &'static str {
        match self {
            Self::Stack(work) => task_of(work.intent),
            Self::Report(_) => "report",
            Self::DriftReport(_) => "drift-report",
            Self::WritePipelines => "write-pipelines",
            Self::Link(..) => "note",
        }
    }
}

fn task_of(intent: Intent) -> &'static str {
    match intent {
        Intent::Preview | Intent::PlanToApply(_) => "plan",
        Intent::Apply(Consent::Unattended) => "plan-and-apply",
        Intent::Apply(_) => "apply",
        Intent::CheckDrift => "drift",
        Intent::Remediate(_) => "remediate",
    }
}

pub fn job_name(intent: Intent, step: &Step) -> String {
    let action = match (intent, step.pass) {
        (Intent::CheckDrift, _) => "drift",
        (Intent::Remediate(_), _) => "remediate",
        (Intent::Apply(_), Pass::First) => "apply",
        (Intent::Apply(_), Pass::Second) => "reapply",
        (Intent::Apply(_), Pass::Removal) => "destroy",
        (_, Pass::First) => "plan",
        (_, Pass::Second) => "replan",
        (_, Pass::Removal) => "plan-destroy",
    };
    format!("{action}:{}", step.name)
}

/// The name of the job that starts the nested pipeline of a step's apply.
pub fn trigger_name(step: &Step) -> String {
    format!("{}:{}", if step.pass == Pass::Second { "rerun" } else { "run" }, step.name)
}

/// The verdicts of a plan with which its apply starts by itself. Only such an apply has a nested pipeline.
pub fn verdicts_without_click(consent: Consent) -> &'static [&'static str] {
    match consent {
        Consent::IfEmpty => &[EMPTY_VERDICT],
        Consent::IfAsReviewed => &[EMPTY_VERDICT, REVIEWED_VERDICT],
        Consent::Clicked | Consent::Unattended => &[],
    }
}
