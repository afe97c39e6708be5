//! The selection flags, and the query that they make.

use std::path::PathBuf;

use crate::change::{Analyser, Analysis, BaseRule, Method, Query};
use crate::diagnostic::Result;
use crate::project::Workspace;
use crate::settings::{Comparison, Dependents};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Flags {
    /// Select what has changed since the merge base with REV, including uncommitted files. A GitLab job finds
    /// its base by itself. Elsewhere, every stack is selected by default
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Select every stack
    #[arg(long, conflicts_with = "changed")]
    pub all: bool,
    /// Select as if this file had changed. May be repeated
    #[arg(long, value_name = "PATH")]
    pub changed: Vec<PathBuf>,
    /// Keep only the stacks that match a glob, or a short name such as prod/dns. May be repeated
    #[arg(long, value_name = "GLOB")]
    pub filter: Vec<String>,
    /// Leave out the stacks that match a glob. May be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// What makes a stack count as changed [default: `changes.compare` in the settings, or files]
    #[arg(long, value_enum, ignore_case = true)]
    pub compare: Option<Comparison>,
    /// Which dependents of a changed stack to select [default: `changes.dependents` in the settings, or all]
    #[arg(long, value_enum, ignore_case = true)]
    pub dependents: Option<Dependents>,
    /// Treat a configuration file as unchanged if only its layout or comments differ
    #[arg(long)]
    pub ignore_formatting: bool,
    /// Fetch the git sources of units, stacks and modules, and read them like local ones
    #[arg(long)]
    pub fetch: bool,
}

impl Flags {
    /// Whether any flag narrows the selection.
    pub fn select_some(&self) -> bool {
        self.base.is_some() || !self.changed.is_empty() || !self.filter.is_empty() || !self.exclude.is_empty()
    }

    pub fn query(&self, workspace: &Workspace) -> Result<Query<'static>> {
        Ok(Query {
            base: self.base.clone().map_or(BaseRule::Automatic, BaseRule::Revision),
            all: self.all,
            changed: self.changed.iter().map(|path| workspace.resolve(path)).collect::<Result<_>>()?,
            only: self.filter.clone(),
            exclude: self.exclude.clone(),
            method: Method {
                compare: self.compare,
                dependents: self.dependents,
                ignore_formatting: self.ignore_formatting,
                fetch: self.fetch,
            },
            ..Query::default()
        })
    }

    pub fn analyse(&self, analyser: &Analyser) -> Result<Analysis> {
        analyser.analyse(&self.query(&analyser.workspace)?)
    }
}
