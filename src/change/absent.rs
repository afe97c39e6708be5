//! Stacks that the job's commit has and its checkout lacks, which would otherwise get no job in silence.

use std::collections::BTreeSet;

use super::{BaseRule, Request};
use crate::diagnostic::{Diagnostic, Result};
use crate::path::RepoPath;
use crate::repo::tree::Index;
use crate::stack::reads::CONFIG_FILES;
use crate::stack::terragrunt::{STACK_FILE, discover};

/// The directories of such stacks. With `--base` there are none, because a stack that the work tree lacks
/// counts as removed.
pub fn stacks(request: &Request) -> Result<BTreeSet<RepoPath>> {
    let repository = request
        .git()
        .ok()
        .filter(|_| request.ci.is_job && !matches!(request.question.base, BaseRule::Revision(_)));
    let Some((repository, head)) = repository.and_then(|git| Some((git, git.head().ok()?))) else {
        return Ok(BTreeSet::new());
    };
    let (committed, checkout) = (Index::new(repository.tree(&head)?, ""), &request.project.sources.index);
    let mut found =
        committed.entry(&request.settings.directory).map(|top| discover(&committed, top)).unwrap_or_default();
    found
        .configs
        .retain(|directory| CONFIG_FILES.iter().all(|name| checkout.entry(&directory.child(name)).is_none()));
    found.stack_files.retain(|directory| checkout.entry(&directory.child(STACK_FILE)).is_none());
    Ok(found.configs.into_iter().chain(found.stack_files).collect())
}

pub fn warning(directory: &RepoPath) -> Diagnostic {
    Diagnostic::warning("this checkout lacks a stack that its commit has, so no change can give it a job")
        .about(directory)
        .help("restore it with `git checkout HEAD -- DIR`, or list it under `exclude`")
}
