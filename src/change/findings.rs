//! The results of a comparison, before the selection spreads to dependents.

use std::collections::{BTreeMap, BTreeSet};

use super::bases::{Base, NoBase};
use super::diff::ChangedFiles;
use super::spread::Seed;
use super::standing::Recorded;
use super::{PendingStack, Reason, Removal, Request, Spared, SuspectMove, touched};
use crate::diagnostic::Diagnostic;
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::StackId;
use crate::repo::git::Commit;
use crate::stack::terraform::Address;

#[derive(Default)]
pub struct Findings {
    /// Completes "N of M stacks, ...".
    pub description: String,
    pub base: Option<Commit>,
    pub seeds: Vec<Seed>,
    pub spared: BTreeMap<StackId, Spared>,
    pub removals: Vec<Removal>,
    pub suspect_moves: Vec<SuspectMove>,
    /// The old states that a `forget` or `moved` entry covers, and that must not be destroyed.
    pub kept_states: Vec<Address>,
    /// The directories whose state another stack has taken over.
    pub inherited: BTreeSet<RepoPath>,
    /// The errors about old sources that could not be fetched, by the directory that named each.
    pub unfetched: Vec<(RepoPath, Diagnostic)>,
    /// The new stacks whose state belongs to another project.
    pub shared_states: Vec<(StackId, Diagnostic)>,
    /// The stacks whose files this push changed, where the seeds come from deployments instead.
    pub edited: Vec<StackId>,
    pub recorded: Option<Recorded>,
    pub pending: Vec<PendingStack>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Findings {
    pub fn since(base: &Base) -> Self {
        Self {
            description: format!("compared with {} ({})", base.description, base.commit.short()),
            base: Some(base.commit.clone()),
            ..Self::default()
        }
    }

    pub fn everything(project: &Project, why: &str) -> Self {
        let seeds = project.ids().map(|id| Seed::new(id, vec![Reason::Everything])).collect();
        Self { description: format!("because {why}"), seeds, ..Self::default() }
    }

    pub fn without_base(request: &Request, why: NoBase) -> Self {
        match why {
            _ if !request.question.changed.is_empty() => {
                Self { description: "if the given files changed".into(), ..Self::default() }
            }
            NoBase::Expected(why) => Self::everything(request.project, why),
            NoBase::Unexpected(why) => {
                let help = "removed and moved stacks cannot be seen without a base; \
                            pass `--base REV` to compare with a commit of your choice";
                let warning =
                    Diagnostic::warning(format!("every stack is selected, because {why}")).help(help);
                Self { diagnostics: vec![warning], ..Self::everything(request.project, &why) }
            }
        }
    }

    /// Adds the seeds for `--all` and `--changed`.
    pub fn add_what_was_asked_for(&mut self, request: &Request) {
        let Request { project, settings, question, .. } = request;
        if question.all {
            self.seeds = Self::everything(project, "").seeds;
        }
        if question.changed.is_empty() {
            return;
        }
        let files = ChangedFiles::supposed(project, &question.changed);
        let touched =
            touched::among(project, settings, &touched::boundaries(project), &files, project.ids().collect());
        let missing = files.paths.keys().find(|path| project.sources.index.entry(path).is_none());
        self.diagnostics.extend(missing.filter(|_| touched.is_empty()).map(|path| {
            Diagnostic::warning(format!("{path} does not exist, and no stack looks for it"))
                .help("check the spelling of `--changed`")
        }));
        self.seeds.extend(touched.into_iter().map(|(stack, reasons)| Seed::new(stack, reasons)));
    }

    /// The seeds that a changed file selects.
    pub fn edited_stacks(&self) -> Vec<StackId> {
        let edited =
            self.seeds.iter().filter(|seed| seed.reasons.iter().any(|reason| reason.file().is_some()));
        edited.map(|seed| seed.stack).collect()
    }

    /// Takes the seeds out. If a removal is the only change, the seeds are the stacks whose dependencies are
    /// unknown.
    pub fn take_seeds(&mut self, project: &Project) -> Vec<Seed> {
        self.edited.extend(self.edited_stacks());
        if self.seeds.is_empty() && !self.removals.is_empty() {
            return Seed::doubtful(project).collect();
        }
        std::mem::take(&mut self.seeds)
    }
}
