//! What the types allow and tgpipe does not.

use std::fmt::Display;

use super::yaml::Route;
use super::{JobKeys, Settings};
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
    /// The first fault.
    pub(super) fn fault(&self) -> Option<Diagnostic> {
        let limits = self.pipeline.limits;
        let minimums: [(Route, _, _); 3] = [
            (&[&"pipeline", &"limits", &"needs"], limits.needs, 2),
            (&[&"pipeline", &"limits", &"jobs"], limits.jobs, 1),
            (&[&"drift", &"concurrency"], self.drift.concurrency, 1),
        ];
        if let Some((route, _, least)) = minimums.into_iter().find(|(_, value, least)| value < least) {
            let error = ErrorKind::Settings.error(format!("`{}` is too small", route.last()?));
            return Some(error.at(self.place(route)).help(format!("use {least} or more")));
        }
        let mut rules = self.stacks.iter().enumerate();
        self.fault_in_job(&self.pipeline.job, &[&"pipeline", &"job"]).or_else(|| {
            rules.find_map(|(index, rule)| self.fault_in_job(&rule.job, &[&"stacks", &index, &"job"]))
        })
    }

    fn fault_in_job(&self, job: &JobKeys, route: Route) -> Option<Diagnostic> {
        job.iter().find_map(|(key, value)| {
            let mut variables = value.as_object().into_iter().flatten().map(|(name, _)| name);
            let (variable, reason) = match key.as_str() {
                "environment" if self.pipeline.environments => (None, "`pipeline.environments` sets it"),
                "variables" => {
                    (Some(variables.find(|name| name.starts_with("STACK_"))?), "tgpipe sets it for each job")
                }
                key if RESERVED_JOB_KEYS.contains(&key) => {
                    (None, "it would change the order or the approval gate")
                }
                _ => return None,
            };
            let mut route = [route, &[key]].concat();
            route.extend(variable.map(|name| name as &dyn Display));
            let error =
                ErrorKind::Settings.error(format!("a `job` may not set `{}`", variable.unwrap_or(key)));
            Some(error.at(self.place(&route)).help(format!("remove it: {reason}")))
        })
    }
}
