//! `tgpipe graph`

use std::path::PathBuf;

use super::{Context, Flags, Status};
use crate::change::Analysis;
use crate::diagnostic::{ErrorKind, Result};
use crate::output::picture::{Grouping, Picture};
use crate::output::{dot, graph, json, mermaid};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tgpipe graph
  tgpipe graph --format json | jq '.stacks[].path'
  tgpipe graph --base origin/main --format dot | dot -Tsvg > graph.svg
  tgpipe graph --format mermaid --group account")]
pub struct GraphArgs {
    /// Any directory of the project
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// The output format
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: GraphFormat,
    /// How a picture groups the stacks [default: layer]
    #[arg(long, value_enum, ignore_case = true)]
    group: Option<Grouping>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum GraphFormat {
    Text,
    Json,
    /// A picture for Graphviz
    Dot,
    /// A picture for Markdown
    Mermaid,
}

pub fn run(args: GraphArgs, context: &Context) -> Result<Status> {
    let Context { console, .. } = context;
    if args.group.is_some() && matches!(args.format, GraphFormat::Text | GraphFormat::Json) {
        return Err(ErrorKind::Usage
            .error("`--group` is for pictures")
            .help("add `--format dot` or `--format mermaid`"));
    }
    let analyser = context.open(&args.directory)?;
    let (Analysis { project, selection }, workspace) = (&args.flags.analyse(&analyser)?, &analyser.workspace);
    let highlights = selection.base.is_some()
        || args.flags.select_some()
        || workspace.directory != workspace.settings.directory;
    let is_selected = |stack| highlights && selection.has_job(stack);
    console.diagnostics(&selection.diagnostics);
    let picture = || Picture::new(project, args.group.unwrap_or(Grouping::Layer), &is_selected);
    match args.format {
        GraphFormat::Text => console.styled(&graph::text(project, &is_selected))?,
        GraphFormat::Json => {
            console.streamed(|output| json::write_graph(output, project, selection, highlights))?
        }
        GraphFormat::Dot => console.raw(dot::render(&picture()))?,
        GraphFormat::Mermaid => console.raw(mermaid::render(&picture()))?,
    }
    Ok(Status::refused_if(selection.has_errors()))
}
