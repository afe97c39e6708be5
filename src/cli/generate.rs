//! `tgpipe generate`

use std::path::PathBuf;

use super::{Context, Flags, Status, layers};
use crate::change::Analysis;
use crate::diagnostic::{Result, counted};
use crate::disk::write_file;
use crate::job::detect::Detection;
use crate::output;
use crate::schedule::Mode;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tgpipe generate --output pipeline.yml           In a merge request: preview the stacks that it changes
  tgpipe generate --mode apply --base origin/main
  tgpipe generate live/prod --mode drift")]
pub struct GenerateArgs {
    /// Give jobs only to the stacks under this directory
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// What the pipeline does
    #[arg(long, value_enum, ignore_case = true, default_value = "plan")]
    mode: Mode,
    /// Write the pipeline to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Only list the selected stacks, and write no pipeline
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(args: GenerateArgs, context: &Context) -> Result<Status> {
    let (console, analyser) = (&context.console, context.open(&args.directory)?);
    let query = args.flags.query(&analyser.workspace)?;
    let mut detection = Detection::new(analyser, query, args.mode, console)?;
    if args.dry_run {
        return layers::show(&detection.analysis, layers::LayersFormat::Text, console);
    }
    let Analysis { project, selection } = &detection.analysis;
    console.diagnostics(&selection.diagnostics);
    if selection.has_errors() {
        console.say("No pipeline was written.");
        if project.ids().any(|stack| selection.has_job(stack) && project.errors(stack).next().is_some()) {
            console
                .say("A broken stack can also be left out, with `--exclude GLOB` or the `exclude` setting.");
        }
        return Ok(Status::Refused);
    }
    let selected = output::layers::render(project, selection);
    let pipeline = detection.generate(|pipeline| match &args.output {
        Some(path) => write_file(path, &pipeline.yaml),
        None => console.raw(&pipeline.yaml),
    })?;
    console.diagnostics(&pipeline.warnings);
    let parts = if pipeline.parts > 0 {
        format!(" in {}", counted(pipeline.parts, "nested pipeline"))
    } else {
        String::new()
    };
    let place = args.output.map(|path| format!(" to {}", path.display())).unwrap_or_default();
    console.say(selected.trim_end());
    console.say(&format!(
        "Wrote {}{parts}{place}, in {} mode",
        counted(pipeline.jobs, "job"),
        args.mode.name()
    ));
    Ok(Status::Fine)
}
