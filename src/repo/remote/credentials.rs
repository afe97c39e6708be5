//! Who gets the job's token, and how it and other credentials are kept out of messages.

use percent_encoding::percent_decode_str;

use super::GitAddress;
use crate::environment::Environment;

/// The longest part of git's message that an error quotes.
const MAX_REASON: usize = 300;
/// The credential helper that supplies the job's token. Git runs it only for the addresses that it is configured
/// for, even after a redirect.
const TOKEN_HELPER: &str =
    r#"!f() { test "$1" != get || printf 'username=gitlab-ci-token\npassword=%s\n' "$CI_JOB_TOKEN"; }; f"#;

/// The GitLab that this job runs for. Deliberately not `Debug`: it contains a token.
pub struct OwnServer {
    host: Option<String>,
    url: Option<String>,
    job_token: Option<String>,
}

impl OwnServer {
    pub fn read(environment: &Environment) -> Self {
        let text = |name| environment.non_empty(name).map(str::to_owned);
        Self { host: text("CI_SERVER_HOST"), url: text("CI_SERVER_URL"), job_token: text("CI_JOB_TOKEN") }
    }

    fn holds(&self, address: &GitAddress) -> bool {
        self.host.as_ref().is_some_and(|host| host.eq_ignore_ascii_case(address.host()))
    }

    /// The reason, if any, why an address must not be contacted.
    pub fn objection_to(&self, address: &GitAddress) -> Option<&'static str> {
        let sent = format!("{} {address}", percent_decode_str(&address.url()).decode_utf8_lossy());
        if self.holds(address) {
            None
        } else if address.scheme == "http" {
            Some("`http` is fetched only from CI_SERVER_HOST")
        } else {
            let has_token = self.job_token.as_ref().is_some_and(|token| sent.contains(token));
            has_token.then_some("its address holds the job token, which goes only to CI_SERVER_HOST")
        }
    }

    /// The value of `GIT_ALLOW_PROTOCOL`, which also binds redirects and `insteadOf`.
    pub fn protocols_for(&self, address: &GitAddress) -> &'static str {
        if self.holds(address) { "https:ssh:file:http" } else { "https:ssh:file" }
    }

    /// The git settings that send the job's token to this server, and to no other.
    pub fn token_settings(&self, address: &GitAddress) -> Vec<String> {
        let is_secure = self.url.as_ref().is_some_and(|url| url.starts_with("https:"));
        let may_have_it = self.holds(address) && (address.scheme != "http" || !is_secure);
        let asked = may_have_it.then(|| format!("{}://{}", address.scheme, address.authority));
        let origins = self.url.iter().chain(&asked).filter(|_| self.job_token.is_some());
        origins.map(|origin| format!("credential.{origin}.helper={TOKEN_HELPER}")).collect()
    }

    /// Git's reason for a failure, on one line and with no credential.
    pub fn reason_in(&self, stderr: &str, address: &GitAddress) -> String {
        let lines = stderr.lines().map(str::trim).filter(|line| {
            !line.is_empty() && !["hint:", "warning:", "Warning:"].iter().any(|start| line.starts_with(start))
        });
        let lines = lines.take(2).map(|line| line.trim_start_matches("fatal: ").trim_end_matches('.'));
        let text = Vec::from_iter(lines).join("; ");
        let mut reason = Vec::from_iter(text.split(' ').map(without_login)).join(" ");
        // If there is no password, the user may be a token.
        let password = address.user.as_deref().and_then(|user| user.rsplit(':').next());
        for secret in
            password.filter(|_| address.scheme != "ssh").into_iter().chain(self.job_token.as_deref())
        {
            let forms = [secret.into(), percent_decode_str(secret).decode_utf8_lossy()];
            reason = forms
                .iter()
                .filter(|form| !form.is_empty())
                .fold(reason, |text, form| text.replace(&**form, "***"));
        }
        let reason: String = reason.chars().filter(|next| !next.is_control()).take(MAX_REASON).collect();
        if reason.is_empty() { "git failed".to_owned() } else { reason }
    }
}

/// A word without the user, the password and the query of a URL in it, which `insteadOf` may have added.
fn without_login(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
    let rest = rest.rsplit('@').next().unwrap_or(rest);
    format!("{scheme}://{}", rest.split('?').next().unwrap_or(rest))
}
