//! The hidden jobs that generated jobs extend: the runner's, the embedded shell jobs, or the user's own.

use std::collections::BTreeSet;

use serde_json::Value;

use super::briefing::Task;
use super::{Generator, runner};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Span};
use crate::path::RepoPath;
use crate::settings::yaml::REFERENCE;
use crate::settings::{JobKeys, Runner, Settings};

const SHELL_JOBS: &str = include_str!("../../templates/jobs.yml");
const MAX_CACHES: usize = 4;

pub struct Templates<'a> {
    settings: &'a Settings,
    /// Those that tgpipe has for this runner.
    built_in: JobKeys,
    /// The text of the user's included files, if that is all that they include.
    included: Option<String>,
    pub warnings: Vec<Diagnostic>,
}

impl<'a> Templates<'a> {
    pub fn new(generator: &Generator<'a>) -> Result<Self> {
        let Generator { project, settings, mode, .. } = *generator;
        let built_in = match settings.pipeline.runner {
            Runner::Tgpipe => runner::templates(mode),
            Runner::Shell => serde_saphyr::from_str(SHELL_JOBS).map_err(|error| {
                ErrorKind::Pipeline.error(format!("the embedded templates are damaged: {error}"))
            })?,
        };
        let (mut warnings, mut included) = (Vec::new(), Some(String::new()));
        for (key, entries) in
            [("include", &settings.pipeline.include), ("helpers", &settings.pipeline.helpers)]
        {
            for (index, entry) in entries.iter().enumerate() {
                let path = entry
                    .get("local")
                    .unwrap_or(entry)
                    .as_str()
                    .filter(|path| !path.contains(['*', '$', ':']));
                let text = path.and_then(RepoPath::new).and_then(|path| project.sources.index.text(&path));
                if let (Some(path), None) = (path, &text) {
                    warnings.push(
                        Diagnostic::warning(format!(
                            "GitLab will refuse this pipeline unless {path} is committed"
                        ))
                        .at(settings.place(&[&"pipeline", &key, &index]))
                        .help("a local include's path starts at the repository's root"),
                    );
                }
                let is_whole = |text: &String| {
                    !text.lines().any(|line| line.starts_with("include:")) && !text.contains("$[[")
                };
                included = included.zip(text.filter(is_whole)).map(|(all, text)| all + &text + "\n");
            }
        }
        Ok(Self { settings, built_in, included, warnings })
    }

    /// Makes a job extend the hidden job for its task, and keep that one's files beside its own.
    pub fn extend(&self, task: Task, job: &mut JobKeys) {
        let pipeline = &self.settings.pipeline;
        let theirs = items(&job["extends"]).to_vec();
        let name = match pipeline.runner {
            Runner::Tgpipe => runner::template_name(task),
            Runner::Shell => format!(".terragrunt-{}", task.name()),
        };
        let mut extends = vec![Value::from(name.as_str())];
        if name == ".terragrunt-plan" && self.settings.review.is_some() && pipeline.include.is_empty() {
            extends.push(".terragrunt-review".into());
        }
        // The last one wins, and nothing may replace the runner's script.
        let place = if pipeline.runner == Runner::Tgpipe { 0 } else { extends.len() };
        extends.splice(place..place, theirs);
        job["extends"] = if extends.len() == 1 { extends.remove(0) } else { extends.into() };
        if let Some(template) = self.built_in.get(&name) {
            keep_files(job, template);
        }
    }

    /// The top-level keys that give these jobs what they extend and refer to.
    pub fn for_jobs<'j>(&self, jobs: impl Iterator<Item = &'j JobKeys>) -> Result<JobKeys> {
        let mut wanted: BTreeSet<_> = jobs.flat_map(hidden_jobs_in).collect();
        let pipeline = &self.settings.pipeline;
        let is_built_in = |name: &str| pipeline.include.is_empty() && self.built_in.contains_key(name);
        let may_be_included = |name: &str| {
            let defines =
                |text: &String| ["", "\"", "'"].iter().any(|quote| text.contains(&format!("{name}{quote}:")));
            self.included.as_ref().is_none_or(defines)
        };
        if let Some(missing) = wanted.iter().find(|name| !is_built_in(name) && !may_be_included(name)) {
            let help = match missing.starts_with(".terragrunt-") && pipeline.runner == Runner::Shell {
                true => {
                    "define it in a file under `pipeline.include`; tgpipe's templates/jobs.yml has every job to start from"
                }
                false => {
                    "define it in a file under `pipeline.helpers`: a child pipeline does not see your .gitlab-ci.yml"
                }
            };
            let error =
                ErrorKind::Settings.error(format!("this pipeline uses `{missing}`, which nothing defines"));
            return Err(error.at(self.place_of(missing)).help(help));
        }
        let include = [&pipeline.include[..], &pipeline.helpers].concat();
        let mut keys =
            JobKeys::from_iter((!include.is_empty()).then(|| ("include".to_owned(), include.into())));
        wanted.retain(|name| is_built_in(name));
        let parents = wanted.iter().flat_map(|name| items(&self.built_in[*name]["extends"]));
        wanted.extend(Vec::from_iter(parents.filter_map(Value::as_str)));
        let used = self.built_in.iter().filter(|(name, _)| wanted.contains(name.as_str()));
        keys.extend(used.map(|(name, job)| (name.clone(), job.clone())));
        Ok(keys)
    }

    /// The keyword that names a hidden job, or else the files that should define it.
    fn place_of(&self, name: &str) -> Span {
        let settings = self.settings;
        let written = settings.keyword_blocks().find_map(|block| {
            let (key, _) =
                block.keys.iter().find(|(key, value)| hidden_jobs_under(key, value).contains(&name))?;
            Some(settings.place_in(&block, &[key]))
        });
        written.unwrap_or_else(|| settings.place(&[&"pipeline", &"include"]))
    }
}

/// `extends` replaces lists, so the user's artifacts and caches would drop the template's.
fn keep_files(job: &mut JobKeys, template: &Value) {
    if let (Some(Value::Object(artifacts)), Some(ours)) =
        (job.get_mut("artifacts"), template.get("artifacts"))
    {
        if let Some(paths) = artifacts.get_mut("paths") {
            *paths = joined(&ours["paths"], paths);
        }
        if let Some(when) =
            artifacts.get_mut("when").filter(|when| **when == "on_failure" || ours["when"] == "always")
        {
            *when = "always".into();
        }
    }
    // An empty list is how GitLab turns caching off.
    if let (Some(caches), Some(ours)) = (job.get_mut("cache"), template.get("cache"))
        && (1..MAX_CACHES).contains(&items(caches).len())
        && caches.as_object().is_none_or(|keys| !keys.is_empty())
    {
        *caches = joined(caches, ours);
    }
}

/// One list of two keywords that are each an item or a list.
pub fn joined(first: &Value, second: &Value) -> Value {
    let more = items(second).iter().filter(|item| !items(first).contains(item));
    items(first).iter().chain(more).cloned().collect()
}

fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn hidden_jobs_in(job: &JobKeys) -> impl Iterator<Item = &str> {
    job.iter().flat_map(|(key, value)| hidden_jobs_under(key, value))
}

/// The names that one keyword extends or refers to.
fn hidden_jobs_under<'v>(key: &str, value: &'v Value) -> Vec<&'v str> {
    match (key, value) {
        ("extends", names) => items(names).iter().filter_map(Value::as_str).collect(),
        (REFERENCE, route) => Vec::from_iter(route[0].as_str().filter(|name| name.starts_with('.'))),
        (_, Value::Array(items)) => items.iter().flat_map(|item| hidden_jobs_under("", item)).collect(),
        (_, Value::Object(keys)) => {
            let inner = |(key, value): (&String, &'v Value)| {
                hidden_jobs_under(if key == REFERENCE { key } else { "" }, value)
            };
            keys.iter().flat_map(inner).collect()
        }
        _ => Vec::new(),
    }
}
