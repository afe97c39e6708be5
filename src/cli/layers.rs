//! `tgpipe layers`

use std::path::PathBuf;

use super::analysis::{Analysis, Flags};
use super::workspace::Workspace;
use super::{Console, Context, Status};
use crate::diagnostic::Result;
use crate::pipeline::Mode;
use crate::report::{json, preview};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tgpipe layers --base origin/main            What would this branch run?
  tgpipe layers --changed modules/vpc/main.tf What would a change to this file run?
  tgpipe layers live/prod --all --format json")]
pub struct LayersArgs {
    /// Only stacks under this directory get jobs
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: LayersFormat,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LayersFormat {
    Text,
    Json,
}

pub fn run(args: LayersArgs, context: &Context) -> Result<Status> {
    let Context { console, .. } = context;
    let workspace = &Workspace::find(&args.directory, console)?;
    show(&args.flags.analyse(workspace, Mode::Plan, context)?, args.format, console)
}

pub fn show(
    Analysis { project, selection, .. }: &Analysis,
    format: LayersFormat,
    console: &Console,
) -> Result<Status> {
    console.diagnostics(&selection.diagnostics);
    match format {
        LayersFormat::Text => console.styled(&preview::render(project, selection))?,
        LayersFormat::Json => console.raw(json::layers(project, selection)?)?,
    }
    Ok(Status::refused_if(selection.has_errors()))
}
