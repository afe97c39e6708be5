//! What the types allow and tgpipe does not.

use super::Settings;
use crate::diagnostic::{Diagnostic, ErrorKind};

/// Job keys that hold the order, the gate or the saved plan.
const RESERVED_JOB_KEYS: [&str; 11] = [
    "stage",
    "needs",
    "rules",
    "when",
    "allow_failure",
    "resource_group",
    "dependencies",
    "only",
    "except",
    "parallel",
    "trigger",
];

impl Settings {
    /// The first fault, with the key it stands under.
    pub(super) fn fault(&self) -> Option<(&str, Diagnostic)> {
        let limits = self.pipeline.limits;
        let minimums = [
            ("needs", limits.needs, 2),
            ("jobs", limits.jobs, 1),
            ("concurrency", self.drift.concurrency, 1),
        ];
        if let Some((key, _, least)) = minimums.into_iter().find(|(_, value, least)| value < least) {
            return Some((
                key,
                ErrorKind::Settings
                    .error(format!("`{key}` is too small"))
                    .help(format!("use {least} or more")),
            ));
        }
        let jobs = std::iter::once(&self.pipeline.job).chain(self.stacks.iter().map(|rule| &rule.job));
        jobs.flat_map(|job| job.iter()).find_map(|(key, value)| {
            let mut variables = value.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
            let (key, reason) = match key.as_str() {
                "environment" if self.pipeline.environments => {
                    ("environment", "`pipeline.environments` sets it")
                }
                "variables" => {
                    (variables.find(|name| name.starts_with("STACK_"))?, "tgpipe sets it for each job")
                }
                key if RESERVED_JOB_KEYS.contains(&key) => {
                    (key, "it would change the order or the approval gate")
                }
                _ => return None,
            };
            Some((
                key,
                ErrorKind::Settings
                    .error(format!("a `job` may not set `{key}`"))
                    .help(format!("remove it: {reason}")),
            ))
        })
    }
}
