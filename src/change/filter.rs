//! Which stacks may get jobs. Changes and order still pass through the others.

use std::fmt;

use crate::diagnostic::Span;
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::{Edge, EdgeKind};
use crate::settings::{Globs, Settings};
use crate::stack::terragrunt::TerragruntAction;

pub struct Filter<'a> {
    pub settings: &'a Settings,
    pub directory: &'a RepoPath,
    /// `--filter`
    pub only: Globs,
    pub exclude: Globs,
    pub action: TerragruntAction,
}

#[derive(Clone)]
pub enum LeftOut {
    OutsideDirectory,
    Filter,
    ExcludeFlag,
    ExcludeSetting,
    Terragrunt(Span),
}

impl Filter<'_> {
    /// A flag's glob may start at the repository's root or at the project.
    pub fn flag_covers(&self, globs: &Globs, path: &RepoPath) -> bool {
        !globs.is_empty() && (globs.cover(&path.to_string()) || self.settings.covers(globs, path))
    }

    /// What can be told from the path alone, as for a stack that is gone.
    pub fn leaves_out(&self, path: &RepoPath) -> Option<LeftOut> {
        if !path.is_within(self.directory) {
            Some(LeftOut::OutsideDirectory)
        } else if self.settings.covers(&self.settings.exclude, path) {
            Some(LeftOut::ExcludeSetting)
        } else if self.flag_covers(&self.exclude, path) {
            Some(LeftOut::ExcludeFlag)
        } else {
            (!self.only.is_empty() && !self.flag_covers(&self.only, path)).then_some(LeftOut::Filter)
        }
    }

    pub fn left_out(&self, project: &Project) -> Vec<Option<LeftOut>> {
        let mut left_out: Vec<_> = project.stacks.iter().map(|stack| self.leaves_out(&stack.path)).collect();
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
