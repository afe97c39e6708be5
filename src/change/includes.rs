//! Checks the order between this run and the runs for the project's other directories.
//!
//! A `.gitlab-ci.yml` may include the component once for each directory. Each include starts a child pipeline of
//! its own, and only their stages order them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::filter::LeftOut;
use super::{Reason, Request, Selection};
use crate::diagnostic::Diagnostic;
use crate::path::RepoPath;
use crate::project::graph::{Role, StackId};
use crate::settings::yaml::YamlFile;

const DEFAULT_STAGES: [&str; 3] = ["build", "test", "deploy"];
/// The default of the component's `run_stage` input.
const DEFAULT_RUN_STAGE: &str = "deploy";

/// An include of the component.
struct Include {
    directory: RepoPath,
    /// The position of its `run_stage` among the pipeline's stages, if that is known.
    stage: Option<usize>,
    stage_name: String,
}

/// A diagnostic for each affected stack outside the run's directory that a stack with a job has to wait for.
/// It is an error if the includes show that nothing makes it wait, and a warning if they do not show the order.
pub fn unordered(request: &Request, selection: &Selection) -> Vec<Diagnostic> {
    let (project, directory) = (request.project, request.filter.directory);
    let crossing = crossing_edges(request, selection);
    let includes = if crossing.is_empty() { Vec::new() } else { includes(request) };
    let own = includes.iter().find(|include| include.directory == *directory);
    let judge = |(stack, upstream): (StackId, StackId)| {
        let (path, upstream) = (project.path(stack), project.path(upstream));
        let other = includes.iter().find(|include| upstream.is_within(&include.directory));
        let message =
            format!("{path} depends on {upstream}, which is affected too but is outside {directory}");
        let diagnostic = match own.zip(other).and_then(|(own, other)| Some((other, other.runs_before(own)?))) {
            Some((_, true)) => return None,
            Some((other, false)) => Diagnostic::error(format!("{message}, and nothing makes it wait for that")).help(format!(
                "include the component once for both directories, or give the include for {directory} a `run_stage` after `{}`",
                other.stage_name
            )),
            None => Diagnostic::warning(message)
                .help("make sure that it is applied first, or run tgpipe on a directory that holds both"),
        };
        Some(diagnostic.about(path))
    };
    crossing.into_iter().filter_map(judge).collect()
}

/// Each affected stack outside the directory that a stack with a job waits for, after the first such stack.
fn crossing_edges(request: &Request, selection: &Selection) -> Vec<(StackId, StackId)> {
    let project = request.project;
    let is_outside = |stack: &StackId| {
        matches!(selection.left_out[*stack], Some(LeftOut::OutsideDirectory))
            && !request.settings.covers(&request.settings.exclude, project.path(*stack))
    };
    let mut crossing = BTreeMap::new();
    for stack in project.ids().filter(|stack| selection.has_job(*stack)) {
        let edges = project.graph.upstream(stack).filter(|edge| edge.role == Role::Orders);
        let affected = edges.map(|edge| edge.to).filter(|upstream| selection.is_affected(*upstream));
        let in_reasons = selection.reasons(stack).iter().filter_map(|reason| match reason {
            Reason::Upstream(edge) if edge.role == Role::Orders => Some(edge.to),
            Reason::Behind { upstream, .. } => Some(*upstream),
            _ => None,
        });
        for upstream in affected.chain(in_reasons).filter(is_outside) {
            crossing.entry(upstream).or_insert(stack);
        }
    }
    crossing.into_iter().map(|(upstream, stack)| (stack, upstream)).collect()
}

/// The includes in the project's CI file that have a `directory` input.
fn includes(request: &Request) -> Vec<Include> {
    let sources = &request.project.sources;
    let file = RepoPath::new(sources.environment.non_empty("CI_CONFIG_PATH").unwrap_or(".gitlab-ci.yml"));
    let Some((text, file)) = file.and_then(|file| Some((sources.index.text(&file)?, file))) else {
        return Vec::new();
    };
    // A `spec` header is a document of its own.
    let file = YamlFile::new(file, text.rsplit("\n---").next().unwrap_or_default());
    let written =
        file.parse::<Option<serde::de::IgnoredAny>>().map(|_| file.as_written()).unwrap_or_default();
    let stages = match written["stages"].as_array() {
        Some(stages) => stages.iter().filter_map(Value::as_str).collect(),
        None => DEFAULT_STAGES.to_vec(),
    };
    let include = |inputs: &Value| {
        let name = inputs["run_stage"].as_str().unwrap_or(DEFAULT_RUN_STAGE);
        let stage = stages.iter().position(|stage| *stage == name);
        Some(Include {
            directory: RepoPath::new(inputs["directory"].as_str()?)?,
            stage,
            stage_name: name.to_owned(),
        })
    };
    written["include"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|entry| include(&entry["inputs"]))
        .collect()
}

impl Include {
    /// `None` if the order of the two stages is not known.
    fn runs_before(&self, other: &Self) -> Option<bool> {
        if self.stage_name == other.stage_name { Some(false) } else { Some(self.stage? < other.stage?) }
    }
}
