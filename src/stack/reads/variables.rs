//! The environment variables of a stack's jobs. Those in the settings override those of this process.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Recorder;
use super::secrets::Secrets;
use crate::diagnostic::Span;
use crate::hcl::eval::{Budget, Cause, Derivation, Effect, Term, Value};
use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;
use crate::settings::{Access, JobVariable, JobVariables};

/// The environment variables that an evaluation has asked for.
#[derive(Clone, Default)]
pub struct AskedVariables {
    /// The names that are set, and GitLab's run variables. For a stack file, this also has the names that are not
    /// set.
    pub names: BTreeSet<String>,
    secrets: Secrets,
}

/// The starts of the names of GitLab's variables that differ from one pipeline or job to the next.
const RUN_VARIABLES: [&str; 14] = [
    "CI_COMMIT_AUTHOR",
    "CI_COMMIT_BEFORE_SHA",
    "CI_COMMIT_DESCRIPTION",
    "CI_COMMIT_MESSAGE",
    "CI_COMMIT_SHA",
    "CI_COMMIT_SHORT_SHA",
    "CI_COMMIT_TIMESTAMP",
    "CI_COMMIT_TITLE",
    "CI_JOB_ID",
    "CI_JOB_STARTED_AT",
    "CI_JOB_URL",
    "CI_MERGE_REQUEST_",
    "CI_PIPELINE_",
    "GITLAB_USER_",
];
/// The variable in which GitLab names the job's checkout.
pub const CHECKOUT_VARIABLE: &str = "CI_PROJECT_DIR";
/// How many job variables may refer to one another in a row.
const MAX_REFERENCES: usize = 32;

impl Recorder<'_> {
    pub(super) fn job_variables(&self) -> &JobVariables {
        self.job_variables
            .get_or_init(|| self.sources.settings.job_variables(self.jobs_of.unwrap_or(self.stack)))
    }

    /// The start of the settings file, which is where a job variable is said to come from.
    pub fn settings_span(&self) -> Span {
        Span::start_of(&self.sources.settings.file())
    }

    pub fn variable(&self, name: &str) -> Option<Value> {
        self.variable_or(name, || None)
    }

    /// A variable's value from the settings, or else from this process, or else from `unset`. If plan jobs and
    /// apply jobs differ, the result is one of their two values.
    pub fn variable_or(&self, name: &str, unset: impl FnOnce() -> Option<Value>) -> Option<Value> {
        let JobVariables { plan, apply } = self.job_variables();
        if let Some(job) = self.supposed_job {
            self.depends_on_job.set(self.depends_on_job.get() || plan != apply);
            let text = self.expanded(name, if job == Access::Reads { plan } else { apply }, &[]);
            return text
                .map(|text| Cause::new("a variable that is not set here", None).partial(&text))
                .or_else(unset);
        }
        // This is a shortcut: every stack asks for some variables that are hardly ever set.
        let is_set = plan.contains_key(name)
            || apply.contains_key(name)
            || self.sources.environment.get(name).is_some();
        if !is_set && self.jobs_of.is_none() && !is_run_variable(name) {
            return unset();
        }
        let texts = [plan, apply].map(|given| self.expanded(name, given, &[]));
        if texts.iter().all(Option::is_none) {
            return unset();
        }
        self.note(Effect::Variable, || Term::of((name, &texts), &[]));
        let cause = |why| {
            let what = format!("the job variable {}, which {why}", self.redact(name));
            Cause::new(what, self.settings_span())
        };
        let value_of = |text: &str| match text.contains(HOLE) {
            true => cause("refers to one that is not set here").partial(text),
            false => text.into(),
        };
        if let [Some(plan), Some(apply)] = &texts
            && plan == apply
        {
            return Some(value_of(plan));
        }
        let cause = cause("differs between plans and applies");
        let fallback = texts.contains(&None).then(|| unset().unwrap_or_else(|| cause.any()));
        Some(cause.one_of(texts.iter().flatten().map(|text| value_of(text)).chain(fallback)))
    }

    /// A variable's value, if the settings set it.
    pub fn job_variable(&self, name: &str) -> Option<Value> {
        let JobVariables { plan, apply } = self.job_variables();
        (plan.contains_key(name) || apply.contains_key(name)).then(|| self.variable(name)).flatten()
    }

    /// Whether the settings add a step before Terragrunt to the jobs. Such a step may create files.
    pub fn jobs_may_create_files(&self) -> bool {
        let blocks = self.sources.settings.keywords_for(self.stack, Access::Reads);
        blocks
            .iter()
            .any(|keys| ["before_script", "extends", "hooks"].iter().any(|key| keys.contains_key(*key)))
    }

    /// The values of the jobs' variables that may contain a path in the repository.
    pub fn job_variables_with_paths(&self) -> Vec<Value> {
        let JobVariables { plan, apply } = self.job_variables();
        let has_path = |variable: &JobVariable| {
            [CHECKOUT_VARIABLE, "../"].iter().any(|sign| variable.text.contains(sign))
        };
        let names = plan.iter().chain(apply).filter(|(_, variable)| has_path(variable)).map(|(name, _)| name);
        BTreeSet::from_iter(names).into_iter().filter_map(|name| self.variable(name)).collect()
    }

    /// A line of the plan job's own script, with its variables replaced.
    pub(super) fn expanded_line(&self, line: &str) -> Value {
        let pieces = substitute(line, |name| self.expanded(name, &self.job_variables().plan, &[""]));
        Cause::new("a variable that is not set here", self.settings_span()).partial(&pieces.concat())
    }

    /// Each text that one of Terragrunt's own variables may have, under its current name or its name in 0.67.
    pub fn terragrunt_variable(&self, [name, old_name]: [&str; 2]) -> Vec<String> {
        let value = self.variable(name).or_else(|| self.variable(old_name));
        value
            .iter()
            .flat_map(Value::candidates)
            .filter_map(|text| Some(text.with_holes()?.to_string()))
            .collect()
    }

    pub fn has_experiment(&self, experiment: &str) -> bool {
        let named = self.terragrunt_variable(["TG_EXPERIMENT", "TERRAGRUNT_EXPERIMENT"]);
        let all = self.terragrunt_variable(["TG_EXPERIMENT_MODE", "TERRAGRUNT_EXPERIMENT_MODE"]);
        named.iter().flat_map(|names| names.split(',')).any(|name| name.trim() == experiment)
            || all.iter().any(|flag| flag == "1" || flag.eq_ignore_ascii_case("true"))
    }

    /// A variable's text, with a hole for each reference to a variable that only the job may have.
    fn expanded(&self, name: &str, given: &BTreeMap<String, JobVariable>, within: &[&str]) -> Option<String> {
        // The job's checkout has the same files as this one, so this one's path is used.
        if name == CHECKOUT_VARIABLE && !within.is_empty() && !given.contains_key(name) {
            let root = self.index().location();
            let above =
                self.sources.environment.non_empty(name).filter(|top| Path::new(root).starts_with(top));
            return Some(above.unwrap_or(root).to_owned());
        }
        if !self.asked.borrow().names.contains(name) {
            let mut asked = self.asked.borrow_mut();
            asked.names.insert(name.to_owned());
            self.sources.environment.get(name).inspect(|value| asked.secrets.add_variable(name, value));
        }
        let Some(variable) = given.get(name).filter(|_| !within.contains(&name)) else {
            return self.supposed_token(name).or(self.sources.environment.get(name)).map(str::to_owned);
        };
        let at = || self.settings_span();
        if within.len() > MAX_REFERENCES
            || self.budget.spend(16 * Budget::STEP + variable.text.len(), at).is_err()
        {
            return None;
        }
        let within = [within, &[name]].concat();
        if !variable.expands {
            return Some(variable.text.clone());
        }
        let pieces = substitute(&variable.text, |inner| self.expanded(inner, given, &within));
        let text = pieces.concat();
        self.derived(
            Derivation::Joined,
            &Vec::from_iter(pieces.into_iter().map(Value::from)),
            &text.as_str().into(),
        );
        Some(text)
    }

    pub fn asked_variables(&self) -> AskedVariables {
        self.asked.borrow().clone()
    }

    /// Takes over the variables that went into values from elsewhere, such as those of a stack file.
    pub fn inherit_variables(&self, other: &AskedVariables) {
        let mut asked = self.asked.borrow_mut();
        asked.names.extend(other.names.iter().cloned());
        asked.secrets.extend(&other.secrets);
    }

    /// Whether the configuration, or a `TF_*` variable of the jobs, uses one of GitLab's variables that differ from
    /// one pipeline or job to the next.
    pub fn has_read_run_variables(&self) -> bool {
        let for_engine = self.job_variables().plan.iter().filter(|(name, _)| name.starts_with("TF_"));
        let in_values = for_engine.flat_map(|(_, variable)| variable.text.split('$').skip(1));
        let asked = self.asked.borrow();
        let mut names =
            asked.names.iter().map(String::as_str).chain(in_values.map(|name| name.trim_start_matches('{')));
        names.any(is_run_variable)
    }

    /// Whether some value may come from the environment, so that messages have to be redacted.
    pub fn has_read_variables(&self) -> bool {
        !self.asked.borrow().secrets.is_empty()
    }

    /// Notes that a value was made from others, any of which may come from the environment.
    pub fn derived(&self, how: Derivation, operands: &[Value], result: &Value) {
        if self.has_read_variables() {
            self.asked.borrow_mut().secrets.derive(how, operands, result);
        }
    }

    /// Text with `${NAME}` in place of everything that came from an environment variable.
    pub fn redact(&self, text: &str) -> String {
        self.asked.borrow().secrets.redact(text)
    }

    /// The text of a missing path for a message. It is redacted, because it may come from an environment variable.
    pub fn shown(&self, missing: &RepoPath) -> String {
        self.redact(&missing.to_string())
    }
}

fn is_run_variable(name: &str) -> bool {
    RUN_VARIABLES.iter().any(|start| name.starts_with(start))
}

/// The pieces of a text once `$NAME` and `${NAME}` are replaced as GitLab does it. `$$` is a dollar sign.
pub fn substitute(mut text: &str, value_of: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let mut result = Vec::new();
    while let Some((before, rest)) = text.split_once('$') {
        let bare = rest.split_at(
            rest.find(|next: char| !next.is_ascii_alphanumeric() && next != '_').unwrap_or(rest.len()),
        );
        let (name, after) = rest.strip_prefix('{').and_then(|braced| braced.split_once('}')).unwrap_or(bare);
        let value = if name.is_empty() { Some("$".to_owned()) } else { value_of(name) };
        result.extend([before.to_owned(), value.unwrap_or_else(|| HOLE.into())]);
        text = if name.is_empty() { rest.strip_prefix('$').unwrap_or(rest) } else { after };
    }
    result.push(text.to_owned());
    result
}
