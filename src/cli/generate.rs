//! `tgpipe generate`

use std::path::PathBuf;

use super::analysis::{Analysis, Flags};
use super::console::write_file;
use super::workspace::Workspace;
use super::{Context, Status, by_hand, layers};
use crate::diagnostic::{Result, counted};
use crate::pipeline::{Generator, Mode};
use crate::report::preview;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tgpipe generate --output pipeline.yml           In GitLab: plan what this merge request changes
  tgpipe generate --mode apply --base origin/main
  tgpipe generate live/prod --mode drift")]
pub struct GenerateArgs {
    /// Only stacks under this directory get jobs
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    #[arg(long, value_enum, ignore_case = true, default_value = "plan")]
    mode: Mode,
    /// Write the pipeline to this file, whole or not at all [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the layers, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(args: GenerateArgs, context: &Context) -> Result<Status> {
    let Context { environment, console, .. } = context;
    let workspace = &Workspace::find(&args.directory, console)?;
    let analysis = by_hand::analyse(args.flags, workspace, args.mode, context)?;
    if args.dry_run {
        return layers::show(&analysis, layers::LayersFormat::Text, console);
    }
    let Analysis { project, selection } = &analysis;
    console.diagnostics(&selection.diagnostics);
    if selection.has_errors() {
        console.say("No pipeline was written.");
        if project.ids().any(|stack| selection.has_job(stack) && project.errors(stack).next().is_some()) {
            console
                .say("A broken stack can also be left out, with `--exclude GLOB` or the `exclude` setting.");
        }
        return Ok(Status::Refused);
    }
    let pipeline =
        Generator { project, settings: &workspace.settings, environment, ci: &context.ci, mode: args.mode }
            .generate(selection)?;
    console.diagnostics(&pipeline.warnings);
    match &args.output {
        Some(path) => write_file(path, &pipeline.yaml)?,
        None => console.raw(&pipeline.yaml)?,
    }
    let parts = if pipeline.parts > 0 {
        format!(" in {}", counted(pipeline.parts, "nested pipeline"))
    } else {
        String::new()
    };
    let place = args.output.map(|path| format!(" to {}", path.display())).unwrap_or_default();
    console.say(&preview::headline(project, selection));
    console.say(&format!(
        "Wrote {}{parts}{place}, in {} mode",
        counted(pipeline.jobs, "job"),
        args.mode.name()
    ));
    Ok(Status::Fine)
}
