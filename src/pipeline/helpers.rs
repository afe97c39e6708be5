//! `pipeline.helpers`: the user's own files of hidden jobs, for their keywords to extend or refer to.

use std::collections::BTreeSet;

use serde_json::Value;

use super::keywords::merge;
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Span};
use crate::project::Project;
use crate::settings::yaml::{REFERENCE, top_level_keys};
use crate::settings::{JobKeys, Settings};

const MAX_CACHES: usize = 4;
/// GitLab follows `extends` this far.
const MAX_EXTENDS_DEPTH: usize = 11;

pub struct Helpers<'a> {
    settings: &'a Settings,
    /// The top-level keys of the helpers that are files of this repository.
    known: JobKeys,
    /// Whether those are all that the helpers define.
    is_complete: bool,
    pub warnings: Vec<Diagnostic>,
}

impl<'a> Helpers<'a> {
    pub fn read(project: &Project, settings: &'a Settings) -> Self {
        let mut helpers = Self { settings, known: JobKeys::new(), is_complete: true, warnings: Vec::new() };
        for (index, path) in settings.local_helpers().enumerate() {
            let text = path.as_ref().and_then(|path| project.sources.index.text(path));
            if let (Some(path), None) = (&path, &text) {
                let warning = Diagnostic::warning(format!(
                    "GitLab will refuse this pipeline unless {path} is committed"
                ));
                let warning = warning.at(settings.place(&[&"pipeline", &"helpers", &index]));
                helpers.warnings.push(warning.help("a local include's path starts at the repository's root"));
            }
            match text.filter(|text| !text.contains("$[[")).and_then(|text| top_level_keys(&text)) {
                Some(keys) => {
                    helpers.is_complete &= !keys.contains_key("include");
                    merge(&mut helpers.known, &keys);
                }
                None => helpers.is_complete = false,
            }
        }
        helpers
    }

    /// Makes a job extend one of tgpipe's hidden jobs last, and keep that one's files beside its own.
    pub fn extend(&self, job: &mut JobKeys, name: &str, ours: &JobKeys) -> Result<()> {
        let mut extends = items(&job["extends"]).to_vec();
        let inherited = self.inherited(&job["extends"], MAX_EXTENDS_DEPTH);
        if let (Some(Value::Object(theirs)), true) =
            (inherited.get("artifacts"), ours.contains_key("artifacts"))
        {
            self.require_mergeable(theirs, &extends)?;
            // Ours would replace these.
            let mut kept = theirs.clone();
            kept.retain(|key, value| matches!(&**key, "paths" | "reports") && value.get(REFERENCE).is_none());
            job.get("artifacts").and_then(Value::as_object).inspect(|own| merge(&mut kept, own));
            job.insert("artifacts".into(), kept.into());
        }
        extends.push(name.into());
        job["extends"] = if extends.len() == 1 { extends.remove(0) } else { extends.into() };
        keep_files(job, &ours.clone().into());
        Ok(())
    }

    /// What the hidden jobs of an `extends` give, as far as they are known.
    fn inherited(&self, extends: &Value, depth: usize) -> JobKeys {
        let mut keys = JobKeys::new();
        let parents = items(extends).iter().filter_map(|name| self.known.get(name.as_str()?)?.as_object());
        for parent in parents.filter(|_| depth > 0) {
            parent.get("extends").inspect(|further| merge(&mut keys, &self.inherited(further, depth - 1)));
            merge(&mut keys, parent);
        }
        keys
    }

    fn require_mergeable(&self, artifacts: &JobKeys, extends: &[Value]) -> Result<()> {
        let name = extends.iter().find_map(Value::as_str).unwrap_or_default();
        let (what, help) = if artifacts.contains_key("public") {
            ("`artifacts.public`", "remove it: tgpipe sets `access`, and GitLab refuses the two together")
        } else if artifacts.get("reports").is_some_and(|reports| reports["dotenv"].get(REFERENCE).is_some()) {
            ("a `!reference` as `dotenv`", "write the file names out: tgpipe adds its own to that list")
        } else {
            return Ok(());
        };
        Err(ErrorKind::Settings
            .error(format!("the jobs that extend `{name}` would get {what}"))
            .at(self.place_of(name))
            .help(help))
    }

    /// The top-level keys that give these jobs what they extend and refer to.
    pub fn for_jobs<'j>(
        &self,
        jobs: impl Iterator<Item = &'j JobKeys>,
        mut built_in: JobKeys,
    ) -> Result<JobKeys> {
        let wanted: BTreeSet<_> = jobs.flat_map(hidden_jobs_in).collect();
        let is_defined =
            |name: &str| built_in.contains_key(name) || !self.is_complete || self.known.contains_key(name);
        if let Some(missing) = wanted.iter().find(|name| !is_defined(name)) {
            let error =
                ErrorKind::Settings.error(format!("this pipeline uses `{missing}`, which nothing defines"));
            let help = "define it in a file under `pipeline.helpers`: a child pipeline does not see your .gitlab-ci.yml";
            return Err(error.at(self.place_of(missing)).help(help));
        }
        built_in.retain(|name, _| wanted.contains(name.as_str()));
        let include = &self.settings.pipeline.helpers;
        Ok((!include.is_empty())
            .then(|| ("include".to_owned(), include.clone().into()))
            .into_iter()
            .chain(built_in)
            .collect())
    }

    /// The keyword that names a hidden job, or else the files that should define it.
    fn place_of(&self, name: &str) -> Span {
        let settings = self.settings;
        let written = settings.keyword_blocks().find_map(|block| {
            let (key, _) =
                block.keys.iter().find(|(key, value)| hidden_jobs_under(key, value).contains(&name))?;
            Some(settings.place_in(&block, &[key]))
        });
        written.unwrap_or_else(|| settings.place(&[&"pipeline", &"helpers"]))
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
        // Theirs are for success unless they say otherwise, and ours are for failure too.
        if artifacts.contains_key("when") || ours["when"] == "on_failure" {
            artifacts.insert("when".into(), "always".into());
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
