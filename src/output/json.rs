//! JSON for programs. Fields may be added, and none is ever taken away.

use std::io::{self, Write};

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::reason::describe;
use super::why::place_of;
use crate::change::{Reason, Selection};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::{EdgeKind, Role, StackId, Wait, sort_unique};

#[derive(Serialize)]
struct JsonDocument<T> {
    version: u32,
    diagnostics: Vec<Value>,
    #[serde(flatten)]
    content: T,
}

/// `content`'s fields, under the two that every document has.
pub fn document(diagnostics: &[Diagnostic], content: impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    write_document(&mut bytes, diagnostics, content)
        .map_err(|error| ErrorKind::Io.error(format!("cannot write JSON: {error}")))?;
    Ok(bytes)
}

fn write_document(
    mut output: impl Write,
    diagnostics: &[Diagnostic],
    content: impl Serialize,
) -> io::Result<()> {
    let diagnostics = diagnostics.iter().map(|diagnostic| {
        let span = diagnostic.span.as_ref();
        json!({
            "severity": diagnostic.severity,
            "message": diagnostic.message,
            "help": diagnostic.help,
            "file": span.map(|span| &span.file),
            "line": span.map(|span| span.position.line),
            "column": span.map(|span| span.position.column),
            "stacks": diagnostic.stacks,
        })
    });
    let document = JsonDocument { version: 1, diagnostics: diagnostics.collect(), content };
    serde_json::to_writer_pretty(&mut output, &document)?;
    output.write_all(b"\n")
}

#[derive(Serialize)]
struct Stacks<T> {
    stacks: Vec<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Value>,
}

#[derive(Serialize)]
struct GraphStack<'a> {
    path: &'a RepoPath,
    layer: usize,
    dependencies: Vec<&'a RepoPath>,
    reads_state: Vec<&'a RepoPath>,
    reads_parameters: Vec<&'a RepoPath>,
    /// Those of the above that would close a cycle, and so give no order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    closes_cycle: Vec<&'a RepoPath>,
    files: Vec<&'a RepoPath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selected: Option<bool>,
}

/// With `highlight`, each stack also says whether it is selected. A large graph takes megabytes, so it is written
/// as it is made.
pub fn write_graph(
    output: impl Write,
    project: &Project,
    selection: &Selection,
    highlight: bool,
) -> io::Result<()> {
    let layers = project.layers();
    let stacks = project.ids().into_par_iter().map(|id| {
        let upstream = |wanted: &dyn Fn(EdgeKind, Role) -> bool| {
            let mut ids: Vec<StackId> = project
                .graph
                .upstream(id)
                .filter(|edge| wanted(edge.kind, edge.role))
                .map(|edge| edge.to)
                .collect();
            sort_unique(&mut ids);
            ids.into_iter().map(|id| project.path(id)).collect()
        };
        GraphStack {
            path: project.path(id),
            layer: layers[id],
            dependencies: upstream(&|kind, _| !matches!(kind, EdgeKind::State | EdgeKind::Parameter)),
            reads_state: upstream(&|kind, _| kind == EdgeKind::State),
            reads_parameters: upstream(&|kind, _| kind == EdgeKind::Parameter),
            closes_cycle: upstream(&|_, role| role == Role::ClosesCycle),
            files: project.files(id),
            selected: highlight.then(|| selection.has_job(id)),
        }
    });
    write_document(
        output,
        &selection.diagnostics,
        Stacks {
            stacks: stacks.collect(),
            after: (!project.waits.is_empty()).then(|| waits(project, &project.waits)),
        },
    )
}

pub fn layers(project: &Project, selection: &Selection) -> Result<Vec<u8>> {
    let paths = |layer: &Vec<StackId>| layer.iter().map(|stack| project.path(*stack)).collect::<Vec<_>>();
    let stacks = project.ids().filter(|stack| selection.has_job(*stack)).map(|stack| {
        let reasons: Vec<_> =
            selection.reasons(stack).iter().map(|reason| reason_of(project, reason)).collect();
        json!({"path": project.path(stack), "layer": selection.layers[stack], "reasons": reasons})
    });
    let mut content = json!({
        "base": selection.base.as_ref().map(ToString::to_string),
        "layers": selection.by_layer().iter().map(paths).collect::<Vec<_>>(),
        "stacks": stacks.collect::<Vec<_>>(),
        "removed": selection.removals.iter().map(|removal| &removal.stack.path).collect::<Vec<_>>(),
    });
    if !selection.spared.is_empty() {
        content["spared"] =
            json!(selection.spared.keys().map(|stack| project.path(*stack)).collect::<Vec<_>>());
    }
    if !selection.waits.is_empty() {
        content["after"] = waits(project, &selection.waits);
    }
    document(&selection.diagnostics, content)
}

fn waits(project: &Project, waits: &[Wait]) -> Value {
    let paths = |stacks: &[StackId]| stacks.iter().map(|stack| project.path(*stack)).collect::<Vec<_>>();
    waits.iter().map(|wait| json!({"stacks": paths(&wait.waiting), "after": paths(&wait.awaited), "at": wait.span.to_string()})).collect()
}

fn reason_of(project: &Project, reason: &Reason) -> Value {
    let mut described = match reason {
        Reason::Everything => json!({"kind": "all"}),
        Reason::Changed { file, .. } => json!({"kind": "changed", "file": file}),
        Reason::Setting { file, .. } => json!({"kind": "setting", "file": file}),
        Reason::Differs { what, file } => json!({"kind": "value", "what": what, "file": file}),
        Reason::JobVariable { name, file } => json!({"kind": "job-variable", "what": name, "file": file}),
        Reason::Upstream(edge) => json!({"kind": edge.kind, "stack": project.path(edge.to)}),
        Reason::LostEdge { producer, .. } => json!({"kind": "lost-edge", "stack": producer}),
        Reason::UnknownEdges => json!({"kind": "unknown-edges"}),
        Reason::AppliedSince { upstream, .. } => {
            json!({"kind": "upstream-applied", "stack": project.path(*upstream)})
        }
        Reason::Unfinished { .. } => json!({"kind": "unfinished"}),
        Reason::AppliedElsewhere { .. } => json!({"kind": "applied-elsewhere"}),
        Reason::Pending => json!({"kind": "pending"}),
        Reason::NoRecord => json!({"kind": "no-deployment"}),
        Reason::Behind { upstream, .. } => json!({"kind": "behind", "stack": project.path(*upstream)}),
    };
    if let Some(at) = place_of(reason) {
        described["at"] = at.to_string().into();
    }
    described["message"] = describe(&reason.cause(project), &RepoPath::to_string).into();
    described
}
