//! The entry point of this module: it loads a project, and selects its stacks for a query.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    BaseRule, Filter, Question, RecordSource, RecordUse, Request, Selection, Standings, compute, hooks,
    past_settings,
};
use crate::diagnostic::{ErrorKind, Result};
use crate::environment::Environment;
use crate::gitlab::Ci;
use crate::path::RepoPath;
use crate::project::graph::StackId;
use crate::project::{Project, Workspace};
use crate::repo::git::{Commit, Repository};
use crate::repo::remote::Fetcher;
use crate::repo::tree::{Disk, Index, Tree};
use crate::settings::{Comparison, Dependents, Globs};
use crate::stack::reads::Revision;
use crate::stack::terragrunt::TerragruntAction;

/// How to select, as far as flags say. Where a field is `None`, the settings decide.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Method {
    pub compare: Option<Comparison>,
    pub dependents: Option<Dependents>,
    pub ignore_formatting: bool,
    pub fetch: bool,
}

/// What to select.
#[derive(Clone, Default)]
pub struct Query<'a> {
    pub base: BaseRule,
    pub all: bool,
    /// Files to take as changed.
    pub changed: Vec<RepoPath>,
    /// Each `--filter`, as it was written.
    pub only: Vec<String>,
    pub exclude: Vec<String>,
    pub method: Method,
    /// Whether the selected stacks are to be applied, and not only planned.
    pub applies: bool,
    pub records: RecordUse<'a>,
}

/// A project, and the selection for one query.
pub struct Analysis {
    /// The project. It is never dropped, because the process is about to end and freeing a large project
    /// takes a tenth of a run.
    pub project: ManuallyDrop<Project>,
    pub selection: Selection,
}

/// Loads one workspace's project, and runs queries on it.
pub struct Analyser<'a> {
    pub workspace: Workspace,
    pub environment: &'a Environment,
    pub ci: &'a Ci,
    /// Says what slow work is under way.
    pub progress: Arc<dyn Fn(&str) + Send + Sync>,
    /// `None` if there is no git repository. One that cannot be opened matters only if it is needed.
    repository: Option<Result<Repository>>,
}

impl<'a> Query<'a> {
    /// The query for all that an apply on the default branch would run, whatever was pushed last.
    pub fn owed<'s>(&self, source: &'s RecordSource) -> Query<'s> {
        let (exclude, records) = (self.exclude.clone(), RecordUse::Compare(source));
        Query {
            base: BaseRule::None,
            exclude,
            method: self.method,
            applies: true,
            records,
            ..Query::default()
        }
    }

    /// Whether it chooses stacks by anything other than a comparison that GitLab's variables or records give.
    pub fn is_explicit(&self) -> bool {
        self.all || !self.changed.is_empty() || matches!(self.base, BaseRule::Revision(_))
    }
}

impl<'a> Analyser<'a> {
    pub fn new(
        workspace: Workspace,
        environment: &'a Environment,
        ci: &'a Ci,
        progress: Arc<dyn Fn(&str) + Send + Sync>,
    ) -> Self {
        let repository =
            workspace.has_git.then(|| Repository::open(&workspace.root, &ci.git_access(environment)));
        Self { workspace, environment, ci, progress, repository }
    }

    pub fn repository(&self) -> Result<&Repository> {
        let missing =
            || ErrorKind::Usage.error("there is no git repository here").help("run tgpipe in a clone");
        self.repository.as_ref().ok_or_else(missing)?.as_ref().map_err(Clone::clone)
    }

    /// A new analyser for the same directory, for use after the checkout has changed.
    pub fn reread(&self) -> Result<Self> {
        Ok(Self::new(self.workspace.reread()?, self.environment, self.ci, self.progress.clone()))
    }

    /// An analyser for another commit, with the settings of that commit. Nothing is checked out.
    pub fn at(&self, commit: &Commit) -> Result<Self> {
        let Workspace { directory, settings, root, .. } = &self.workspace;
        let repository = self.repository()?.at(commit)?;
        let index = Index::new(repository.tree(commit)?, &root.to_string_lossy());
        let settings = past_settings::read(directory, &settings.directory, &index)?.into();
        let workspace = Workspace { settings, ..self.workspace.clone() };
        Ok(Self { workspace, repository: Some(Ok(repository)), progress: self.progress.clone(), ..*self })
    }

    pub fn analyse(&self, query: &Query) -> Result<Analysis> {
        let project = self.load(query)?;
        Ok(Analysis { selection: self.select(&project, query)?, project })
    }

    /// The project, with what this query needs to know of each stack.
    pub fn load(&self, query: &Query) -> Result<ManuallyDrop<Project>> {
        let Workspace { root, settings, .. } = &self.workspace;
        let tree: Box<dyn Tree> = match self.repository() {
            Ok(repository) => repository.work_tree()?,
            Err(_) => Box::new(Disk::new(root)),
        };
        let fetcher = (query.method.fetch || settings.sources.fetch).then(|| {
            let progress = self.progress.clone();
            Fetcher::new(&settings.sources, root, self.environment, move |text| progress(text)).into()
        });
        let index = Index::new(tree, &root.to_string_lossy());
        let mut files = Revision::new(index, self.environment, settings).fetching(fetcher);
        files.compares = self.compares_values(query);
        // Git looks for uncommitted changes while the project loads.
        let repository = self.repository().ok().filter(|_| matches!(query.base, BaseRule::Revision(_)));
        rayon::join(|| repository.map(Repository::scan_work_tree), || Project::load(files))
            .1
            .map(ManuallyDrop::new)
    }

    pub fn select(&self, project: &Project, query: &Query) -> Result<Selection> {
        let selection = compute(&self.request(project, query)?);
        (self.progress)("");
        selection
    }

    /// Where each stack stands against its deployments.
    pub fn standings(
        &self,
        project: &Project,
        query: &Query,
        source: &RecordSource,
    ) -> Result<Arc<Standings>> {
        Ok(self.select(project, &query.owed(source))?.standings.unwrap_or_default())
    }

    /// For each stack with a job, the names of its apply hooks that are new or changed.
    pub fn changed_hooks(
        &self,
        project: &Project,
        selection: &Selection,
    ) -> Result<BTreeMap<StackId, Vec<String>>> {
        hooks::changed(project, selection, self.repository().ok())
    }

    /// The query's filter. A `--filter` that names no directory may be a stack's short name.
    pub fn filter(&self, project: &Project, query: &Query) -> Result<Filter<'_>> {
        let Workspace { settings, directory, .. } = &self.workspace;
        let only = |written: &String| -> Result<Globs> {
            let is_path = [&RepoPath::root(), &settings.directory].into_iter().any(|start| {
                start
                    .join(written)
                    .is_some_and(|path| project.stacks.iter().any(|it| it.path.is_within(&path)))
            });
            let named = if is_path { None } else { project.stack_named(written, directory)? };
            self.workspace.globs(&[named.map_or(written.clone(), |path| globset::escape(path.as_str()))])
        };
        Ok(Filter {
            settings,
            directory,
            only: query.only.iter().map(only).collect::<Result<_>>()?,
            exclude: self.workspace.globs(&query.exclude)?,
            action: if query.applies { TerragruntAction::Apply } else { TerragruntAction::Plan },
        })
    }

    fn request<'r>(&'r self, project: &'r Project, query: &Query<'r>) -> Result<Request<'r>> {
        Ok(Request {
            project,
            settings: &self.workspace.settings,
            repository: self.repository.as_ref(),
            ci: self.ci,
            question: self.question(query),
            filter: self.filter(project, query)?,
            records: query.records,
            progress: &*self.progress,
        })
    }

    fn question(&self, query: &Query) -> Question {
        let changes = &self.workspace.settings.changes;
        Question {
            base: query.base.clone(),
            all: query.all,
            changed: query.changed.clone(),
            compare: query.method.compare.unwrap_or(changes.compare),
            dependents: query.method.dependents.unwrap_or(changes.dependents),
            ignore_formatting: query.method.ignore_formatting,
        }
    }

    /// Whether the answer depends on the values that each stack gets, which are kept only on request.
    fn compares_values(&self, query: &Query) -> bool {
        let Question { base, all, changed, compare, dependents, .. } = self.question(query);
        let has_base = match base {
            BaseRule::Revision(_) | BaseRule::Exactly(_) => true,
            BaseRule::Automatic if self.ci.is_job => true,
            _ => matches!(query.records, RecordUse::Compare(_)),
        };
        let follows_outputs = dependents == Dependents::Outputs && (has_base || !changed.is_empty());
        !all && (follows_outputs || has_base && compare == Comparison::Values)
    }
}
