//! A job's token in a backend's settings. The plan keeps those, and the token is dead by the apply.

use rayon::prelude::*;

use super::{Finding, Linter};
use crate::diagnostic::Diagnostic;
use crate::project::Project;
use crate::stack::Stack;
use crate::stack::terraform::CodeCache;

const HELP: &str =
    "remove it, and give the jobs `TF_HTTP_USERNAME: gitlab-ci-token` and `TF_HTTP_PASSWORD: $CI_JOB_TOKEN`";

pub fn check(linter: &Linter) -> Vec<Finding> {
    let (Project { stacks, sources, expansion, .. }, cache) = (linter.project, CodeCache::default());
    let suspects = linter.stacks.par_iter().map(|id| &*stacks[*id]).filter(|stack| stack.may_read_job_token);
    let found = suspects.filter_map(|Stack { path, .. }: &Stack| {
        let at = Stack::job_token_in_backend(sources, &cache, path, expansion.units.get(path))?;
        let message =
            "the saved plan keeps the job token that this gives the backend, and it is dead by the apply";
        Some(Finding::new(path, Diagnostic::error(message).at(at).help(HELP)))
    });
    found.collect()
}
