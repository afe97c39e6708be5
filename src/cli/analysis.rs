//! The selection flags, and the work that every command which takes them shares.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use super::Context;
use super::workspace::Workspace;
use crate::change::{
    Base, Changed, ChangedFiles, Choice, Comparer, Filter, Findings, Seed, Selection, choose_base,
    since_deployments,
};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::path::RepoPath;
use crate::pipeline::Mode;
use crate::project::Project;
use crate::repo::git::Repository;
use crate::repo::tree::{Disk, Index, Kind, Tree};
use crate::settings::{Dependents, Settings};
use crate::stack::reads::Revision;

#[derive(Default, clap::Args)]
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
    /// Which dependents of a changed stack to select [default: all]
    #[arg(long, value_enum)]
    pub dependents: Option<Dependents>,
    /// Take a configuration file as unchanged if only its layout or comments differ
    #[arg(long)]
    pub ignore_formatting: bool,
}

/// A project, and what changed in it.
pub struct Survey {
    pub workspace: Workspace,
    /// Never dropped: the process is about to end, and freeing a large project takes a tenth of a run.
    pub project: ManuallyDrop<Project>,
    repository: Option<Repository>,
    pub findings: Findings,
}

pub struct Analysis {
    pub workspace: Workspace,
    pub project: ManuallyDrop<Project>,
    pub selection: Selection,
}

impl Flags {
    /// Whether any flag narrows the selection.
    pub fn select_some(&self) -> bool {
        self.base.is_some() || !self.changed.is_empty() || !self.filter.is_empty() || !self.exclude.is_empty()
    }

    /// Loads the project, while git works out what changed. Only with `automatic` is GitLab's base used.
    pub(super) fn survey(&self, directory: &Path, automatic: bool, context: &Context) -> Result<Survey> {
        let Context { environment, console, .. } = context;
        let workspace = Workspace::find(directory, console)?;
        let compares =
            self.base.is_some() || automatic && context.ci.is_job && !self.all && self.changed.is_empty();
        let repository = match workspace
            .has_git
            .then(|| Repository::open(&workspace.root, &context.ci.git_access(environment)))
        {
            Some(Err(error)) if compares => return Err(error),
            None if self.base.is_some() => {
                return Err(ErrorKind::Usage
                    .error("`--base` needs a git repository")
                    .help("use `--changed PATH` or `--all` here"));
            }
            repository => repository.and_then(Result::ok),
        };
        let tree: Box<dyn Tree> = match &repository {
            Some(repository) => repository.work_tree()?,
            None => Box::new(Disk::new(&workspace.root)),
        };
        let choice = match repository.as_ref().filter(|_| compares) {
            Some(repository) => {
                choose_base(repository, self.base.as_deref(), &context.ci, &|text| console.progress(text))?
            }
            None if compares => {
                Choice::Everything { why: "there is no git repository".into(), warning: true }
            }
            None => Choice::Everything {
                why: if self.all { "all were asked for" } else { "no base was given" }.into(),
                warning: false,
            },
        };
        console.progress("");
        let base: Option<&Base> = if let Choice::Base(base) = &choice { Some(base) } else { None };
        let sources = Revision::new(Index::new(tree, &workspace.root.to_string_lossy()), environment);
        let (listed, project) = rayon::join(
            || {
                base.zip(repository.as_ref())
                    .map(|(base, repository)| repository.changes(&base.commit, base.against))
            },
            || Project::load(sources, &workspace.settings),
        );
        let project = ManuallyDrop::new(project?);
        let mut findings = match (&choice, listed.zip(repository.as_ref())) {
            (Choice::Base(base), Some((listed, repository))) => {
                self.comparer(&project, &workspace, repository, context).since(base, listed?)?
            }
            _ if !self.changed.is_empty() => {
                Findings { description: "if the given files changed".into(), ..Findings::default() }
            }
            (Choice::Everything { why, warning }, _) => everything(&project, why, *warning),
            (Choice::Base(_), None) => everything(&project, "there is no git repository", true),
        };
        if self.all {
            findings.seeds = Findings::everything(&project, "").seeds;
        }
        self.suppose(&workspace, &project, &mut findings)?;
        Ok(Survey { workspace, project, repository, findings })
    }

    fn comparer<'a>(
        &self,
        project: &'a Project,
        workspace: &'a Workspace,
        repository: &'a Repository,
        context: &'a Context,
    ) -> Comparer<'a> {
        Comparer {
            project,
            settings: &workspace.settings,
            repository,
            environment: &context.environment,
            ci: &context.ci,
            ignore_formatting: self.ignore_formatting,
        }
    }

    /// Adds the stacks that `--changed` touches.
    fn suppose(&self, workspace: &Workspace, project: &Project, findings: &mut Findings) -> Result<()> {
        if self.changed.is_empty() {
            return Ok(());
        }
        let mut changes = ChangedFiles::default();
        for path in &self.changed {
            let path = workspace.resolve(path)?;
            let is_file = project.sources.index.entry(&path).is_none_or(|node| node.kind == Kind::File);
            changes.paths.insert(path, Changed { only_formatting: false, is_file });
        }
        let touched = changes.touched(project, &workspace.settings, &Vec::from_iter(project.ids()));
        let missing = changes.paths.keys().find(|path| project.sources.index.entry(path).is_none());
        findings.diagnostics.extend(missing.filter(|_| touched.is_empty()).map(|path| {
            Diagnostic::warning(format!("{path} does not exist, and no stack looks for it"))
                .help("check the spelling of `--changed`")
        }));
        findings.seeds.extend(touched.into_iter().map(|(stack, reasons)| Seed::new(stack, reasons)));
        Ok(())
    }

    pub(super) fn analyse(&self, survey: Survey, mode: Mode, context: &Context) -> Result<Analysis> {
        let Context { environment: _, console, .. } = context;
        let Survey { workspace, project, repository, mut findings } = survey;
        let settings = &workspace.settings;
        let (filter, exclude) = (workspace.globs(&self.filter)?, workspace.globs(&self.exclude)?);
        let scope = Filter {
            settings,
            directory: &workspace.directory,
            only: filter,
            exclude,
            action: mode.action(),
        };

        let dependents = self.dependents.unwrap_or(settings.changes.dependents);
        let is_automatic = context.ci.is_job && self.base.is_none() && !self.all && self.changed.is_empty();
        match repository.as_ref().filter(|_| mode == Mode::Apply && is_automatic) {
            Some(repository) if settings.pipeline.environments => {
                let left_out = scope.left_out(&project);
                let eligible: Vec<_> = project.ids().filter(|stack| left_out[*stack].is_none()).collect();
                let comparer = self.comparer(&project, &workspace, repository, context);
                findings = since_deployments(&comparer, &eligible, dependents, findings, &|text| {
                    console.progress(text)
                })?;
                console.progress("");
            }
            _ if mode == Mode::Apply && !settings.pipeline.environments && findings.base.is_some() => {
                findings.diagnostics.push(may_be_forgotten(settings));
            }
            _ => {}
        }
        require_matches(&project, &findings, &scope, &workspace)?;
        findings.diagnostics.extend(require_stacks(&project, &findings, &scope).err());
        findings.diagnostics.extend(nothing_may_run(&project, &scope));
        let selection = Selection::new(&project, &scope, dependents, findings);
        Ok(Analysis { workspace, project, selection })
    }
}

fn everything(project: &Project, why: &str, is_unexpected: bool) -> Findings {
    let warning = Diagnostic::warning(format!("every stack is selected, because {why}"))
        .help("removed stacks cannot be seen without a base; pass `--base REV` to compare with a commit of your choice");
    Findings {
        diagnostics: Vec::from_iter(is_unexpected.then_some(warning)),
        ..Findings::everything(project, &format!("because {why}"))
    }
}

fn may_be_forgotten(settings: &Settings) -> Diagnostic {
    let message = "an apply that is skipped or fails in this pipeline is forgotten by the next push";
    Diagnostic::warning(message).help(format!(
        "set `pipeline: {{environments: true}}` in {} to compare each stack with its last deployment",
        settings.file()
    ))
}

/// A wrong directory must not look like a change that affects nothing.
pub fn require_stacks(project: &Project, findings: &Findings, scope: &Filter) -> Result<()> {
    if paths_in_scope(project, findings, scope).next().is_some() {
        return Ok(());
    }
    let error = Diagnostic::error(format!("there is no stack in {}", scope.directory));
    Err(error
        .help("run tgpipe in a Terragrunt repository, or name a directory with a terragrunt.hcl below it"))
}

fn paths_in_scope<'a>(
    project: &'a Project,
    findings: &'a Findings,
    scope: &Filter,
) -> impl Iterator<Item = &'a RepoPath> {
    let all = project.stacks.iter().chain(findings.removals.iter().map(|removal| &removal.stack));
    all.map(|stack| &stack.path).filter(|path| path.is_within(scope.directory))
}

/// Nor must an exclusion that is too wide.
fn nothing_may_run(project: &Project, scope: &Filter) -> Option<Diagnostic> {
    let mut in_directory = project.stacks.iter().filter(|stack| stack.path.is_within(scope.directory));
    let first = &in_directory.next()?.path;
    let why = scope
        .leaves_out(first)
        .filter(|_| in_directory.all(|stack| scope.leaves_out(&stack.path).is_some()))?;
    let warning = Diagnostic::warning(format!("every stack is left out, starting with {first}: {why}"));
    Some(warning.help("narrow the exclusions; until then, no change applies or plans any of them"))
}

/// Nor must a misspelt filter.
fn require_matches(
    project: &Project,
    findings: &Findings,
    scope: &Filter,
    workspace: &Workspace,
) -> Result<()> {
    for glob in scope.only.written() {
        let alone = workspace.globs(std::slice::from_ref(glob))?;
        if !paths_in_scope(project, findings, scope).any(|path| scope.flag_covers(&alone, path)) {
            let help = "a glob starts at the repository's root or at the project; write `DIR/**` for all stacks under DIR";
            return Err(ErrorKind::Usage.error(format!("no stack matches `--filter {glob}`")).help(help));
        }
    }
    Ok(())
}
