//! Recognises the tokens that expire with their job, so that lint can find them in the settings that a plan saves.

use super::Recorder;
use crate::hcl::eval::Value;
use crate::settings::Access;

/// The variables that contain such a token: GitLab's own, and those of a cloud session.
const TOKEN_NAMES: [&str; 6] = [
    "CI_JOB_TOKEN",
    "CI_REGISTRY_PASSWORD",
    "CI_DEPENDENCY_PROXY_PASSWORD",
    "CI_REPOSITORY_URL",
    "AWS_SESSION_TOKEN",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
];
/// The usual endings of an ID token's name. They find the tokens that are declared outside the settings.
const TOKEN_ENDINGS: [&str; 6] = ["ID_TOKEN", "OIDC_TOKEN", "IDENTITY_TOKEN", "_JWT", "_JWT_V1", "_JWT_V2"];
/// The start of the text that stands for a token. Its end differs between the plan and the apply.
const SUPPOSED_TOKEN: &str = "tgpipe-supposed-token";

impl Recorder<'_> {
    fn is_token(&self, name: &str) -> bool {
        let is_declared = || {
            let blocks = self.sources.settings.keywords_for(self.stack, Access::Reads);
            blocks.iter().any(|keys| keys.get("id_tokens").is_some_and(|tokens| tokens.get(name).is_some()))
        };
        TOKEN_NAMES.contains(&name)
            || TOKEN_ENDINGS.iter().any(|ending| name.ends_with(ending))
            || is_declared()
    }

    /// The stand-in for a token's variable in [`Self::supposed_job`], whether or not that variable is set here.
    pub(super) fn supposed_token(&self, name: &str) -> Option<&'static str> {
        let job = self.supposed_job.filter(|_| self.is_token(name))?;
        self.depends_on_job.set(true);
        Some(if job == Access::Reads {
            "tgpipe-supposed-token-of-the-plan"
        } else {
            "tgpipe-supposed-token-of-the-apply"
        })
    }

    /// The engine's command in [`Self::supposed_job`].
    pub fn supposed_command(&self) -> Option<Value> {
        let job = self.supposed_job?;
        self.depends_on_job.set(true);
        Some(if job == Access::Reads { "plan" } else { "apply" }.into())
    }

    /// Whether a value contains a job's token at any depth.
    pub fn holds_token(&self, value: &Value) -> bool {
        // A stack file is not evaluated as a particular job, so it passes on the real token or an unknown.
        let names =
            Vec::from_iter(self.asked.borrow().names.iter().filter(|name| self.is_token(name)).cloned());
        let real = names.iter().filter_map(|name| self.sources.environment.non_empty(name));
        let tokens = Vec::from_iter(real.chain([SUPPOSED_TOKEN]));
        value.any(&|inner| {
            inner.with_holes().is_some_and(|text| tokens.iter().any(|token| text.contains(token)))
                || inner
                    .unknown()
                    .is_some_and(|unknown| names.iter().any(|name| unknown.cause.what.contains(name)))
        })
    }
}
