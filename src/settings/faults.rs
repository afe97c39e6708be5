//! Checks for settings that parse but are not allowed.

use serde_json::Value;

use super::yaml::{REFERENCE, Route};
use super::{KeywordBlock, Settings};
use crate::diagnostic::{Diagnostic, ErrorKind};

/// The job keywords that tgpipe needs for the order, the approval and the saved plan.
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
    /// The error for the first setting that is not allowed, if there is one.
    pub(super) fn fault(&self) -> Option<Diagnostic> {
        let in_keywords = || self.keyword_blocks().find_map(|block| self.fault_in_keywords(&block));
        self.too_small().or_else(in_keywords)
    }

    fn too_small(&self) -> Option<Diagnostic> {
        let limits = self.pipeline.limits;
        let minimums: [(Route, _, _); 3] = [
            (&[&"pipeline", &"limits", &"needs"], limits.needs, 2),
            (&[&"pipeline", &"limits", &"jobs"], limits.jobs, 1),
            (&[&"drift", &"concurrency"], self.drift.concurrency, 1),
        ];
        let (route, _, least) = minimums.into_iter().find(|(_, value, least)| value < least)?;
        let error = ErrorKind::Settings.error(format!("`{}` is too small", route.last()?));
        Some(error.at(self.place(route)).help(format!("use {least} or more")))
    }

    fn fault_in_keywords(&self, block: &KeywordBlock) -> Option<Diagnostic> {
        let refuse = |route: &[&str], what: &str, help: &str| {
            let error = ErrorKind::Settings.error(format!("`{}` may not {what}", block.name));
            Some(error.at(self.place_in(block, route)).help(help))
        };
        let forbid = |route: &[&str], reason: &str| {
            refuse(route, &format!("set `{}`", route.last()?), &format!("remove it: {reason}"))
        };
        let is_plain_map = |value: &Value| value.is_object() && value.get(REFERENCE).is_none();
        block.keys.iter().find_map(|(key, value)| match key.as_str() {
            "environment" if self.pipeline.environments => forbid(&[key], "`pipeline.environments` sets it"),
            "variables" | "artifacts" if !is_plain_map(value) => refuse(
                &[key],
                &format!("have `{key}` that are not a map"),
                "write its entries out, since tgpipe adds its own; `extends` can bring shared variables",
            ),
            "artifacts" if value["paths"].is_object() => {
                refuse(&[key, "paths"], "have `paths` that are not a list", "tgpipe adds its own to that list")
            }
            "artifacts" if value["reports"]["dotenv"].get(REFERENCE).is_some() => refuse(
                &[key, "reports", "dotenv"],
                "have a `!reference` as `dotenv`",
                "write the file names out: tgpipe adds its own to that list, and GitLab refuses a list in a list",
            ),
            "artifacts" if value.get("public").is_some() => {
                forbid(&[key, "public"], "tgpipe sets `access`, and GitLab refuses the two together")
            }
            "variables" => value.as_object()?.iter().find_map(|(name, value)| match value {
                _ if name.starts_with("STACK_") => forbid(&[key, name], "tgpipe sets it for each job"),
                Value::Null | Value::Array(_) => refuse(
                    &[key, name],
                    &format!("give the variable `{name}` something other than text"),
                    "GitLab refuses that: put the value in quotes, and write \"\" for an empty one",
                ),
                _ => None,
            }),
            key if RESERVED_JOB_KEYS.contains(&key) => {
                forbid(&[key], "it would change the order or the approval gate")
            }
            _ => None,
        })
    }
}
