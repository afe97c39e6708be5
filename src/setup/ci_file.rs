//! The parent pipeline, as a new `.gitlab-ci.yml` or as an addition to a team's own.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::path::RepoPath;
use crate::settings::yaml::{YamlFile, quoted};

pub const CI_FILE: &str = ".gitlab-ci.yml";
const COMPONENT: &str = include_str!("../../templates/pipeline.yml");
const HEADER: &str = "\
# Merge requests plan, the default branch applies, and a schedule on it checks for drift.
#
# Set the CI/CD variable TGPIPE_IMAGE to an image built from tgpipe's Dockerfile. The generated jobs run in it too.
# To run chosen stacks, start a pipeline by hand with TGPIPE_STACKS set to their names or globs.

";

/// The component, with each input replaced by its default as that is written.
pub fn parent_pipeline(directory: &RepoPath) -> String {
    let (spec, jobs) = COMPONENT.split_once("\n---\n").unwrap_or_default();
    let mut text = format!("{HEADER}{}", jobs.trim_start());
    let inputs = YamlFile::new(RepoPath::root(), spec).as_written()["spec"]["inputs"].take();
    for (name, input) in inputs.as_object().into_iter().flatten() {
        let value = match &input["default"] {
            // GitLab reads `$$` as `$`.
            _ if name == "directory" => quoted(&directory.to_string().replace('$', "$$")),
            Value::Array(rules) => rules
                .iter()
                .map(|rule| format!("\n    - if: {}", rule["if"].as_str().unwrap_or_default()))
                .collect(),
            Value::String(text) if text.is_empty() && name != "prefix" => quoted(text),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        text = text.replace(&format!("$[[ inputs.{name} ]]"), &value).replace(": \n", ":\n");
    }
    text
}

pub struct ExistingCiFile {
    text: String,
    /// `None` if the file is no YAML that tgpipe can read.
    keys: Option<TopKeys>,
}

/// The keys that can stand in the way of the parent pipeline's jobs.
#[derive(Default, Deserialize)]
struct TopKeys {
    stages: Option<Vec<String>>,
    include: Option<Value>,
    workflow: Option<IgnoredAny>,
}

impl ExistingCiFile {
    pub fn new(text: String) -> Self {
        Self { keys: YamlFile::new(RepoPath::root().child(CI_FILE), &text).parse().ok(), text }
    }

    /// In a job of its own, or through the component or a copy of it.
    pub fn runs_tgpipe(&self) -> bool {
        let includes = self.keys.iter().flat_map(|keys| &keys.include);
        self.text.contains("tgpipe generate")
            || includes.map(Value::to_string).any(|text| text.contains("tgpipe"))
    }

    /// Whether a job of it runs tgpipe in a project, so that its settings are read.
    pub fn runs_in(&self, project: &RepoPath) -> bool {
        let mut given = self.values_of(&["TGPIPE_DIRECTORY", "directory"]);
        if given.is_empty() {
            given.push(".".into());
        }
        given
            .iter()
            .filter_map(|path| RepoPath::new(&path.replace("$$", "$")))
            .any(|path| path == *project || !project.is_root() && path.is_within(project))
    }

    /// As the component's input.
    pub fn gives_image(&self) -> bool {
        let includes = self.keys.iter().flat_map(|keys| &keys.include);
        includes.map(Value::to_string).any(|text| text.contains("\"image\":"))
    }

    /// The texts under these keys, at any depth.
    fn values_of(&self, keys: &[&str]) -> Vec<String> {
        let file = self.keys.as_ref().map(|_| YamlFile::new(RepoPath::root(), &self.text).as_written());
        let (mut pending, mut found) = (Vec::from_iter(&file), Vec::new());
        while let Some(value) = pending.pop() {
            found.extend(keys.iter().filter_map(|key| Some(value.get(key)?.as_str()?.to_owned())));
            pending.extend(value.as_array().into_iter().flatten());
            pending.extend(value.as_object().into_iter().flat_map(|map| map.values()));
        }
        found
    }

    fn has_workflow(&self) -> bool {
        self.keys.as_ref().is_some_and(|keys| keys.workflow.is_some())
    }

    /// What to paste at its end. A second `workflow` would replace the team's, so that part becomes a comment.
    pub fn addition(&self, directory: &RepoPath) -> String {
        let parent = parent_pipeline(directory);
        let start = parent.find("\nworkflow:").filter(|_| self.has_workflow());
        let Some((head, rest)) = start.map(|start| parent.split_at(start + 1)) else { return parent };
        let (workflow, jobs) = rest.split_once("\n\n").unwrap_or((rest, ""));
        let workflow: String = workflow.lines().map(|line| format!("# {line}\n")).collect();
        format!("{head}\n# Work these rules into your own `workflow`:\n{workflow}\n{jobs}")
    }

    /// What else has to change in it.
    pub fn advice(&self) -> Vec<&'static str> {
        let has_stages = self.keys.as_ref().is_some_and(|keys| match &keys.stages {
            Some(stages) => stages.iter().skip_while(|stage| *stage != "test").any(|stage| stage == "deploy"),
            // GitLab's default stages fit, but an included file may replace them.
            None => keys.include.is_none(),
        });
        let about_stages =
            "Its `stages` must list `test`, then `deploy`: add them, or change the two `stage` lines.";
        let about_workflow = "Its `workflow` must run one pipeline for a merge request, and on the default branch \
                              set `auto_cancel: {on_new_commit: none}`, or a newer commit cancels a waiting apply.";
        (!has_stages)
            .then_some(about_stages)
            .into_iter()
            .chain(self.has_workflow().then_some(about_workflow))
            .collect()
    }
}
