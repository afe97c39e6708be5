//! `tgpipe layers`

use std::path::PathBuf;

use super::{Console, Context, Flags, Status};
use crate::change::Analysis;
use crate::diagnostic::Result;
use crate::output::{json, layers};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tgpipe layers --base origin/main            What would this branch run?
  tgpipe layers --changed modules/vpc/main.tf What would a change to this file run?
  tgpipe layers live/prod --all --format json")]
pub struct LayersArgs {
    /// List only the stacks under this directory
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// The output format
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
    show(&args.flags.analyse(&context.open(&args.directory)?)?, args.format, &context.console)
}

pub fn show(
    Analysis { project, selection, .. }: &Analysis,
    format: LayersFormat,
    console: &Console,
) -> Result<Status> {
    console.diagnostics(&selection.diagnostics);
    match format {
        LayersFormat::Text => console.styled(&layers::render(project, selection))?,
        LayersFormat::Json => console.raw(json::layers(project, selection)?)?,
    }
    Ok(Status::refused_if(selection.has_errors()))
}
