//! Which stacks may get jobs. Changes and order still pass through the others.

use std::fmt;

use super::Removal;
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Span};
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::{Edge, EdgeKind};
use crate::settings::{Globs, Settings};
use crate::stack::Stack;
use crate::stack::terragrunt::TerragruntAction;

pub struct Filter<'a> {
    pub settings: &'a Settings,
    pub directory: &'a RepoPath,
    /// Each `--filter`.
    pub only: Vec<Globs>,
    pub exclude: Globs,
    pub action: TerragruntAction,
}

/// Why a stack gets no job.
#[derive(Clone)]
pub enum LeftOut {
    OutsideDirectory,
    Filter,
    ExcludeFlag,
    ExcludeSetting,
    Terragrunt(Span),
}

impl Filter<'_> {
    /// Whether a flag's globs match a path. They may start at the repository's root or at the project.
    fn flag_covers(&self, globs: &Globs, path: &RepoPath) -> bool {
        !globs.is_empty() && (globs.cover(&path.to_string()) || self.settings.covers(globs, path))
    }

    /// Why a stack is left out, judged by its path alone. That also works for a removed stack.
    pub fn leaves_out(&self, path: &RepoPath) -> Option<LeftOut> {
        if !path.is_within(self.directory) {
            Some(LeftOut::OutsideDirectory)
        } else if self.settings.covers(&self.settings.exclude, path) {
            Some(LeftOut::ExcludeSetting)
        } else if self.flag_covers(&self.exclude, path) {
            Some(LeftOut::ExcludeFlag)
        } else {
            (!self.only.is_empty() && !self.only.iter().any(|globs| self.flag_covers(globs, path)))
                .then_some(LeftOut::Filter)
        }
    }

    pub(super) fn leaves_removal_out(&self, removed: &Stack) -> Option<LeftOut> {
        self.leaves_out_for(removed, TerragruntAction::Destroy)
    }

    fn leaves_out_for(&self, stack: &Stack, action: TerragruntAction) -> Option<LeftOut> {
        let exclusion = stack.exclusion.as_ref().filter(|exclusion| exclusion.covers(action));
        self.leaves_out(&stack.path)
            .or(exclusion.map(|exclusion| LeftOut::Terragrunt(exclusion.span.clone())))
    }

    fn in_directory<'s>(
        &self,
        project: &'s Project,
        removals: &'s [Removal],
    ) -> impl Iterator<Item = &'s RepoPath> {
        let all = project.stacks.iter().chain(removals.iter().map(|removal| &removal.stack));
        all.map(|stack| &stack.path).filter(|path| path.is_within(self.directory))
    }

    /// Fails if the directory has no stack, so that a wrong directory does not look like a change that
    /// affects nothing.
    pub fn require_stacks(&self, project: &Project, removals: &[Removal]) -> Result<()> {
        self.in_directory(project, removals).next().map(drop).ok_or_else(|| {
            Diagnostic::error(format!("there is no stack in {}", self.directory)).help(
                "run tgpipe in a Terragrunt repository, or name a directory with a terragrunt.hcl below it",
            )
        })
    }

    /// The warning for exclusions that leave out every stack.
    pub(super) fn nothing_may_run(&self, project: &Project) -> Option<Diagnostic> {
        let why = |stack: &Stack| self.leaves_out_for(stack, self.action);
        let mut stacks = project.stacks.iter().filter(|stack| stack.path.is_within(self.directory));
        let first = stacks.next()?;
        let (first, why) = (&first.path, why(first).filter(|_| stacks.all(|stack| why(stack).is_some()))?);
        let warning = Diagnostic::warning(format!("every stack is left out, starting with {first}: {why}"));
        Some(warning.help("narrow the exclusions; until then, no change applies or plans any of them"))
    }

    /// Fails if a `--filter` matches no stack, as a misspelt one does.
    pub(super) fn require_matches(&self, project: &Project, removals: &[Removal]) -> Result<()> {
        let matches_none = |alone: &&Globs| {
            let only = Filter { only: vec![(*alone).clone()], exclude: Globs::default(), ..*self };
            let may_hold_one =
                |path| project.expansion.stands_for_stack_file(path) && only.may_ask_for_stacks_below(path);
            !self
                .in_directory(project, removals)
                .any(|path| self.flag_covers(alone, path) || may_hold_one(path))
        };
        let Some(idle) = self.only.iter().find(matches_none) else { return Ok(()) };
        let help = "a glob starts at the repository's root or at the project; write `DIR/**` for all stacks under DIR";
        Err(ErrorKind::Usage
            .error(format!("no stack matches `--filter {}`", idle.written().concat()))
            .help(help))
    }

    /// Whether a stack below this directory could get a job. That decides whether a stack file that cannot be
    /// expanded is part of the run.
    pub(super) fn may_ask_for_stacks_below(&self, directory: &RepoPath) -> bool {
        let overlaps = |other: &RepoPath| other.is_within(directory) || directory.is_within(other);
        let may_match = |glob: &String| {
            let fixed = glob
                .find(['*', '?', '[', '{', '\\'])
                .map_or(&**glob, |wild| &glob[..glob[..wild].rfind('/').unwrap_or(0)]);
            [&RepoPath::root(), &self.settings.directory]
                .iter()
                .filter_map(|start| start.join(fixed))
                .any(|start| overlaps(&start))
        };
        let is_excluded = self.settings.covers(&self.settings.exclude, directory)
            || self.flag_covers(&self.exclude, directory);
        !is_excluded
            && overlaps(self.directory)
            && (self.only.is_empty() || self.only.iter().flat_map(Globs::written).any(may_match))
    }

    pub fn left_out(&self, project: &Project) -> Vec<Option<LeftOut>> {
        let by_path = |path: &RepoPath| match self.leaves_out(path) {
            Some(LeftOut::OutsideDirectory | LeftOut::Filter)
                if project.expansion.stands_for_stack_file(path) && self.may_ask_for_stacks_below(path) =>
            {
                None
            }
            why => why,
        };
        let mut left_out: Vec<_> = project.stacks.iter().map(|stack| by_path(&stack.path)).collect();
        for (id, stack) in project.stacks.iter().enumerate() {
            let Some(exclusion) = stack.exclusion.as_ref().filter(|exclusion| exclusion.covers(self.action))
            else {
                continue;
            };
            let terragrunt_sees =
                |edge: &&Edge| edge.kind == EdgeKind::Dependency && edge.span.file != self.settings.file();
            let upstream =
                project.graph.upstream(id).filter(|_| exclusion.takes_dependencies).filter(terragrunt_sees);
            for excluded in upstream.map(|edge| edge.to).chain([id]) {
                left_out[excluded].get_or_insert(LeftOut::Terragrunt(exclusion.span.clone()));
            }
        }
        left_out
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OutsideDirectory => formatter.write_str("it is outside the directory that was given"),
            Self::Filter => formatter.write_str("`--filter` does not match it"),
            Self::ExcludeFlag => formatter.write_str("`--exclude` matches it"),
            Self::ExcludeSetting => formatter.write_str("the `exclude` setting matches it"),
            Self::Terragrunt(at) => write!(formatter, "Terragrunt leaves it out at {at}"),
        }
    }
}
