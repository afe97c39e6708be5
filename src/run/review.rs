//! Compares a plan on the default branch with the preview that its merge request showed.
//!
//! A preview is made by its author's code, so it is only a claim. It can spare a click, and is never applied.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::planning::Examined;
use super::{Consent, Run};
use crate::diagnostic::Result;
use crate::digest::Digest;
use crate::engine::Terragrunt;
use crate::hcl::eval::Budget;
use crate::path::RepoPath;
use crate::plan::{Fingerprint, FingerprintInput, PlanPart, Surprise};
use crate::schedule::{Pass, Step};
use crate::settings::Access;
use crate::stack::Stack;
use crate::stack::terraform::CodeCache;

/// What a preview leaves for the plan after the merge.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReviewedPlan {
    fingerprint: Fingerprint,
    /// The stacks whose unknown outputs went into it.
    pub unknown_from: BTreeSet<RepoPath>,
}

/// What there is to compare a plan with. `number` is the merge request's.
pub enum Review {
    Found { number: u64, plan: ReviewedPlan },
    Missing { number: Option<u64>, why: NotCompared },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Comparison {
    Same {
        number: u64,
    },
    Differs {
        number: u64,
        surprises: Vec<Surprise>,
        /// The stacks whose applies have settled its unknown values, and were neither as reviewed nor clicked.
        unreviewed: Vec<RepoPath>,
    },
    NotCompared {
        number: Option<u64>,
        why: NotCompared,
    },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NotCompared {
    NoMergeRequest,
    Fork,
    /// With the cause.
    Unreadable(String),
    /// The merge request's last pipeline has no report for its last commit.
    NoPreview,
    /// That pipeline did not plan this stack.
    NotPlanned,
    /// Its preview was provisional, deferred or failed.
    NotFinal,
    /// It was pending with someone else's change.
    Pending,
    FirstApply,
    OtherState,
    SecondPass,
}

impl Review {
    pub(super) fn plan(&self) -> Option<&ReviewedPlan> {
        if let Self::Found { plan, .. } = self { Some(plan) } else { None }
    }
}

impl Run<'_> {
    /// A digest of the repository's files that the stack reads. It has to be taken before any hook writes.
    pub(super) fn files_digest(&self, terragrunt: &Terragrunt) -> Digest {
        let files = &terragrunt.files;
        let stack = Stack::load(files, &CodeCache::default(), self.step.path(), None, Budget::FULL);
        let mut contents = BTreeMap::new();
        for read in stack.reads() {
            if !contents.contains_key(&read.path) {
                contents.extend(read.contents(&files.index));
            }
        }
        Digest::of_value(&contents)
    }

    /// `None` if there is no state, whose lineage would be the key.
    pub(super) fn reviewed_plan(
        &self,
        terragrunt: &Terragrunt,
        examined: &Examined,
        files: Digest,
        unknown_from: BTreeSet<RepoPath>,
        unknown_variables: BTreeSet<String>,
    ) -> Result<Option<ReviewedPlan>> {
        let fingerprint =
            self.input(terragrunt, examined, files).map(|input| Fingerprint::of(&input, unknown_variables));
        Ok(fingerprint.transpose()?.map(|fingerprint| ReviewedPlan { fingerprint, unknown_from }))
    }

    pub(super) fn compare(
        &self,
        terragrunt: &Terragrunt,
        examined: &Examined,
        files: Option<Digest>,
        review: &Review,
    ) -> Result<Comparison> {
        let (number, ReviewedPlan { fingerprint, unknown_from }) = match review {
            Review::Found { number, plan } => (*number, plan),
            Review::Missing { number, why } => {
                return Ok(Comparison::NotCompared { number: *number, why: why.clone() });
            }
        };
        let input = files.and_then(|files| self.input(terragrunt, examined, files));
        let surprises =
            input.map(|input| fingerprint.surprises_in(&input, !unknown_from.is_empty())).transpose()?;
        let Some(surprises) = surprises.flatten() else {
            return Ok(Comparison::NotCompared { number: Some(number), why: NotCompared::OtherState });
        };
        let unreviewed =
            Vec::from_iter(unknown_from.iter().filter(|stack| !self.was_seen_applied(stack)).cloned());
        Ok(match surprises.is_empty() && unreviewed.is_empty() {
            true => Comparison::Same { number },
            false => Comparison::Differs { number, surprises, unreviewed },
        })
    }

    /// Whether this run has applied an upstream stack as reviewed, or after a click. An empty plan that was not
    /// the reviewed one means that something else has applied it.
    fn was_seen_applied(&self, stack: &RepoPath) -> bool {
        let stored = self.store.read(&Step::key_of(stack, Pass::First));
        stored.as_ref().ok().and_then(|stored| stored.outcome.planned()).is_some_and(|planned| {
            let needs_consent =
                planned.saved.as_ref().is_some_and(|saved| saved.consent != Consent::Unattended);
            planned.is_as_reviewed() || needs_consent && !planned.summary.is_empty
        })
    }

    fn input<'e>(
        &self,
        terragrunt: &'e Terragrunt,
        examined: &'e Examined,
        files: Digest,
    ) -> Option<FingerprintInput<'e>> {
        let (Examined { made, plan, secrets, .. }, checkout) = (examined, terragrunt.files.index.location());
        let hooks = terragrunt
            .execution
            .hooks
            .iter()
            .map(|hook| (hook.name(), hook.command_line.replace(checkout, "")));
        // The hashes in a lock file that `init` writes depend on where it found each provider.
        let lock = made.engine.lock.iter().flat_map(|text| text.lines().map(str::trim));
        let providers = lock.filter(|line| line.starts_with("provider ") || line.starts_with("version"));
        let keywords = [Access::Reads, Access::Writes].map(|access| {
            Vec::from_iter(
                self.settings.keywords_for(self.step.path(), access).into_iter().filter(|it| !it.is_empty()),
            )
        });
        let parts = BTreeMap::from([
            (PlanPart::Files, files),
            (PlanPart::Code, made.code_digest()),
            (PlanPart::Hooks, Digest::of_value(&Vec::from_iter(hooks))),
            (PlanPart::Sources, Digest::of_value(&made.engine.sources)),
            (PlanPart::Providers, Digest::of_value(&Vec::from_iter(providers))),
            (PlanPart::JobSettings, Digest::of_value(&keywords)),
        ]);
        Some(FingerprintInput {
            json: &made.json,
            plan,
            lineage: made.engine.lineage.as_ref()?,
            secrets,
            parts,
            checkout,
        })
    }
}
