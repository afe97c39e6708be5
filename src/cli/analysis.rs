//! The selection flags, and the request that they make.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use super::workspace::Workspace;
use super::{Console, Context};
use crate::change::{self, Filter, Question, Request, Selection};
use crate::diagnostic::Result;
use crate::gitlab::Deployments;
use crate::pipeline::Mode;
use crate::project::Project;
use crate::repo::git::Repository;
use crate::repo::remote::Fetcher;
use crate::repo::tree::{Disk, Index, Tree};
use crate::settings::{Comparison, Dependents};
use crate::stack::reads::Revision;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Flags {
    /// Compare the work tree with its merge base with REV [in GitLab: found by itself]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Select every stack
    #[arg(long, conflicts_with = "changed")]
    pub all: bool,
    /// Select as if this file had changed; may be repeated
    #[arg(long, value_name = "PATH")]
    pub changed: Vec<PathBuf>,
    /// Give jobs only to stacks that match; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub filter: Vec<String>,
    /// Give no jobs to stacks that match; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// What makes a stack count as changed [default: files]
    #[arg(long, value_enum, ignore_case = true)]
    pub compare: Option<Comparison>,
    /// Which dependents of a changed stack to select [default: all]
    #[arg(long, value_enum, ignore_case = true)]
    pub dependents: Option<Dependents>,
    /// Take a configuration file as unchanged if only its layout or comments differ
    #[arg(long)]
    pub ignore_formatting: bool,
    /// Fetch the git sources of units, stacks and modules, and read them like local ones
    #[arg(long)]
    pub fetch: bool,
}

pub struct Analysis {
    /// Never dropped: the process is about to end, and freeing a large project takes a tenth of a run.
    pub project: ManuallyDrop<Project>,
    pub selection: Selection,
}

impl Flags {
    /// Whether any flag narrows the selection.
    pub fn select_some(&self) -> bool {
        self.base.is_some() || !self.changed.is_empty() || !self.filter.is_empty() || !self.exclude.is_empty()
    }

    pub fn filter<'a>(&self, workspace: &'a Workspace, mode: Mode) -> Result<Filter<'a>> {
        Ok(Filter {
            settings: &workspace.settings,
            directory: &workspace.directory,
            only: self.filter.chunks(1).map(|glob| workspace.globs(glob)).collect::<Result<_>>()?,
            exclude: workspace.globs(&self.exclude)?,
            action: mode.action(),
        })
    }

    /// Loads the project, and asks what the change that these flags describe affects in it.
    pub(super) fn analyse(&self, workspace: &Workspace, mode: Mode, context: &Context) -> Result<Analysis> {
        let (Context { environment, ci, console }, settings) = (context, &*workspace.settings);
        let question = Question {
            base: self.base.clone(),
            finds_base: mode != Mode::Drift,
            all: self.all,
            changed: self.changed.iter().map(|path| workspace.resolve(path)).collect::<Result<_>>()?,
            compare: self.compare.unwrap_or(settings.changes.compare),
            dependents: self.dependents.unwrap_or(settings.changes.dependents),
            ignore_formatting: self.ignore_formatting,
        };
        let repository =
            workspace.has_git.then(|| Repository::open(&workspace.root, &ci.git_access(environment)));
        let opened = repository.as_ref().and_then(|opened| opened.as_ref().ok());
        let tree: Box<dyn Tree> = match opened {
            Some(repository) => repository.work_tree()?,
            None => Box::new(Disk::new(&workspace.root)),
        };
        let fetcher = (self.fetch || settings.sources.fetch).then(|| {
            // It outlives this command's console, and clears its own line.
            let console = Console::default();
            Fetcher::new(&settings.sources, &workspace.root, environment, move |text| console.progress(text))
                .into()
        });
        let index = Index::new(tree, &workspace.root.to_string_lossy());
        let mut files = Revision::new(index, environment, &workspace.settings).fetching(fetcher);
        files.compares = question.needs_what_is_given(ci);
        // Git looks for uncommitted changes while the project loads.
        let scan = || opened.filter(|_| self.base.is_some()).map(Repository::scan_work_tree);
        let project = ManuallyDrop::new(rayon::join(scan, || Project::load(files)).1?);
        let progress = |text: &str| console.progress(text);
        let selection = change::compute(&Request {
            project: &project,
            settings,
            repository: repository.as_ref(),
            ci,
            question,
            filter: self.filter(workspace, mode)?,
            deployments: &|wanted| Deployments::new(ci, environment)?.last(wanted, &progress),
            progress: &progress,
        })?;
        progress("");
        Ok(Analysis { project, selection })
    }
}
