//! Finds credentials that a saved plan keeps, and that have expired or are the wrong ones when it is applied.

mod data_sources;

use rayon::prelude::*;

use super::{Finding, Linter};
use crate::diagnostic::Diagnostic;
use crate::hcl::eval::{Text, Value};
use crate::project::Project;
use crate::stack::Stack;
use crate::stack::terraform::{CodeCache, SavedSettings, SettingsOf};

/// Settings of a backend whose value is always a short-lived token.
const TOKEN_SETTINGS: [&str; 3] = ["web_identity_token", "oidc_token", "oidc_request_token"];
/// The settings whose value is a short-lived token if it comes from a command.
const SESSION_SETTINGS: [&str; 2] = ["access_token", "token"];

pub fn check(linter: &Linter) -> Vec<Finding> {
    let (Project { stacks, sources, expansion, .. }, cache) = (linter.project, CodeCache::default());
    let of_stack = |stack: &Stack| {
        let (in_plan, in_apply) =
            Stack::saved_settings(sources, &cache, &stack.path, expansion.units.get(&stack.path));
        let found = in_plan.iter().filter_map(|settings| judge(settings, in_apply.as_deref()));
        Vec::from_iter(
            found
                .chain(data_sources::tokens_in_providers(&stack.code))
                .map(|found| Finding::new(&stack.path, found)),
        )
    };
    linter.stacks.par_iter().flat_map_iter(|id| of_stack(&stacks[*id])).collect()
}

/// Checks the settings in one block or flag. `in_apply` is all the settings of the apply job, if they may differ.
fn judge(settings: &SavedSettings, in_apply: Option<&[SavedSettings]>) -> Option<Diagnostic> {
    let what = if settings.of == SettingsOf::Backend { "backend" } else { "provider" };
    let (message, help) = if settings.holds_token
        || settings.of == SettingsOf::Backend && has_token_setting(&settings.values)
    {
        let help = match settings.values.attribute("address").or(settings.values.attribute("password")) {
            Some(_) if settings.of == SettingsOf::Backend => {
                "remove it, and give the jobs `TF_HTTP_USERNAME: gitlab-ci-token` and `TF_HTTP_PASSWORD: $CI_JOB_TOKEN`".to_owned()
            }
            _ => format!("remove it, and let the {what} read the token from an environment variable or a file in each job"),
        };
        (
            format!(
                "the saved plan keeps the job's token that this gives the {what}, and it has expired by the apply"
            ),
            help,
        )
    } else if in_apply.is_some_and(|others| !others.contains(settings)) {
        (
            format!("this {what} has other settings in an apply than in a plan, but the saved plan keeps those of the plan"),
            "choose the role through a variable that the engine reads in each job, such as `AWS_ROLE_ARN`, or with `iam_role`".to_owned(),
        )
    } else {
        return None;
    };
    Some(Diagnostic::error(message).at(settings.at.clone()).help(help))
}

fn has_token_setting(values: &Value) -> bool {
    let is_from_command =
        |value: &Value| value.unknown().is_some_and(|unknown| unknown.cause.what.contains("run_cmd"));
    let is_token = |(name, value): (&Text, &Value)| {
        TOKEN_SETTINGS.contains(&&**name) && ![Value::Null, "".into()].contains(value)
            || SESSION_SETTINGS.contains(&&**name) && is_from_command(value)
    };
    values.any(&|inner| inner.certain_attributes().is_some_and(|settings| settings.iter().any(is_token)))
}
