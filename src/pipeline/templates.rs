//! The hidden jobs that generated jobs extend: the embedded ones, or the user's own.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::diagnostic::{Diagnostic, ErrorKind, Result, Span};
use crate::path::RepoPath;
use crate::project::Project;
use crate::settings::{JobKeys, Settings};

const EMBEDDED: &str = include_str!("../../templates/jobs.yml");

pub struct Templates<'a> {
    settings: &'a Settings,
    embedded: JobKeys,
    /// The text of the user's included files, if that is all that they include.
    included: Option<String>,
    pub warnings: Vec<Diagnostic>,
}

impl<'a> Templates<'a> {
    pub fn new(project: &Project, settings: &'a Settings) -> Result<Self> {
        let embedded = serde_saphyr::from_str(EMBEDDED).map_err(|error| {
            ErrorKind::Pipeline.error(format!("the embedded templates are damaged: {error}"))
        })?;
        let mut warnings = Vec::new();
        let texts = settings.pipeline.include.iter().enumerate().map(|(index, entry)| {
            let path = entry
                .get("local")
                .unwrap_or(entry)
                .as_str()
                .filter(|path| !path.contains(['*', '$', ':']))?;
            let text = RepoPath::new(path).and_then(|path| project.sources.index.text(&path));
            if text.is_none() {
                let warning = Diagnostic::warning(format!(
                    "GitLab will refuse this pipeline unless {path} is committed"
                ));
                warnings.push(
                    warning
                        .at(settings.place(&[&"pipeline", &"include", &index]))
                        .help("a local include's path starts at the repository's root"),
                );
            }
            text.filter(|text| !text.lines().any(|line| line.starts_with("include:")))
        });
        let included =
            texts.collect::<Vec<_>>().into_iter().collect::<Option<Vec<_>>>().map(|texts| texts.join("\n"));
        Ok(Self { settings, embedded, included, warnings })
    }

    /// The `extends` that names a job, or else the files that should define it.
    fn place_of_extends(&self, name: &str) -> Span {
        let settings = self.settings;
        let names_it = |job: &JobKeys| extended(job.get("extends")).any(|other| other == name);
        match settings.stacks.iter().position(|rule| names_it(&rule.job)) {
            Some(index) => settings.place(&[&"stacks", &index, &"job", &"extends"]),
            None if names_it(&settings.pipeline.job) => settings.place(&[&"pipeline", &"job", &"extends"]),
            None => settings.place(&[&"pipeline", &"include"]),
        }
    }

    /// The top-level keys that give these jobs what they extend.
    pub fn for_jobs<'j>(&self, jobs: impl Iterator<Item = &'j JobKeys>) -> Result<JobKeys> {
        let mut wanted: BTreeSet<_> = jobs.flat_map(|job| extended(job.get("extends"))).collect();
        let include = &self.settings.pipeline.include;
        let is_defined = |name: &str| match &self.included {
            _ if include.is_empty() => self.embedded.contains_key(name),
            Some(text) => ["", "\"", "'"].iter().any(|quote| text.contains(&format!("{name}{quote}:"))),
            None => true,
        };
        if let Some(missing) = wanted.iter().find(|name| !is_defined(name)) {
            let error = ErrorKind::Settings
                .error(format!("this pipeline extends `{missing}`, which nothing defines"));
            let help = "define it in a file under `pipeline.include`; tgpipe's templates/jobs.yml has every job to start from";
            return Err(error.at(self.place_of_extends(missing)).help(help));
        }
        if !include.is_empty() {
            return Ok(JobKeys::from_iter([("include".to_owned(), include.clone().into())]));
        }
        let parents: Vec<_> =
            wanted.iter().flat_map(|name| extended(self.embedded[*name].get("extends"))).collect();
        wanted.extend(parents);
        let used = self.embedded.iter().filter(|(name, _)| wanted.contains(name.as_str()));
        Ok(used.map(|(name, job)| (name.clone(), job.clone())).collect())
    }
}

fn extended(extends: Option<&Value>) -> impl Iterator<Item = &str> {
    let names = extends
        .map_or(&[][..], |extends| extends.as_array().map_or(std::slice::from_ref(extends), Vec::as_slice));
    names.iter().filter_map(Value::as_str)
}
