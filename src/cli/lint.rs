//! `tgpipe lint`

use std::path::PathBuf;

use anstream::adapter::strip_str;

use super::{Console, Context, Flags, Status};
use crate::change::{Analysis, Query};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::disk::write_file;
use crate::lint::{Baseline, LintOutcome, Linter, Rule};
use crate::output::lint;
use crate::project::Project;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tgpipe lint
  tgpipe lint --base origin/main              Also find states that this branch moves
  tgpipe lint --write-baseline                Accept today's findings, so that only new ones fail
  tgpipe lint --explain reverse-reference
  tgpipe lint --format codequality --output gl-code-quality.json")]
pub struct LintArgs {
    /// Report only the stacks under this directory
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// The output format
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: LintFormat,
    /// Write the report to this file, and also print it as text
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also find states that moved since the merge base with REV. A GitLab job finds its base by itself
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Fetch the git sources of units, stacks and modules, and read them like local ones
    #[arg(long)]
    fetch: bool,
    /// Accept today's findings in .tgpipe-baseline.yml
    #[arg(long)]
    write_baseline: bool,
    /// Explain one rule, with an example
    #[arg(long, value_name = "RULE", conflicts_with_all = ["format", "output", "base", "write_baseline"])]
    explain: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LintFormat {
    Text,
    Json,
    /// GitLab's Code Quality report
    Codequality,
}

pub fn run(args: LintArgs, context: &Context) -> Result<Status> {
    let Context { console, .. } = context;
    if let Some(rule) = &args.explain {
        return console.raw(Rule::named(rule)?.page).map(|()| Status::Fine);
    }
    let flags = Flags { base: args.base.clone(), fetch: args.fetch, ..Flags::default() };
    let analyser = context.open(&args.directory)?;
    let (Analysis { project, selection }, workspace) = (&flags.analyse(&analyser)?, &analyser.workspace);
    let filter = analyser.filter(project, &Query::default())?;
    filter.require_stacks(project, &selection.removals).map_err(|error| error.with_kind(ErrorKind::Usage))?;
    console.diagnostics(&selection.notices);
    let linter = Linter::new(project, &filter, selection.base.as_ref().map(|_| &*selection.suspect_moves))?;
    let mut baseline = Baseline::load(&linter)?;
    let mut outcome = linter.run();
    if args.write_baseline {
        baseline.renew(&linter, &outcome);
        write_file(&workspace.root.join(baseline.file.as_str()), baseline.render())?;
        console.say(&format!("Wrote {}", baseline.file));
    }
    baseline.apply(&linter, &mut outcome);
    report(&outcome, &selection.notices, project, &args, console)?;
    let has_errors = outcome.has_errors() || selection.notices.iter().any(Diagnostic::is_error);
    Ok(Status::refused_if(has_errors && !args.write_baseline))
}

fn report(
    outcome: &LintOutcome,
    notices: &[Diagnostic],
    project: &Project,
    args: &LintArgs,
    console: &Console,
) -> Result<()> {
    let for_programs = match args.format {
        LintFormat::Text => None,
        LintFormat::Json => Some(lint::json(outcome, notices)?),
        LintFormat::Codequality => Some(lint::code_quality(outcome)),
    };
    if let (Some(report), None) = (&for_programs, &args.output) {
        console.say(&lint::summary(outcome));
        return console.raw(report);
    }
    let text = lint::text(outcome, &|path| project.sources.index.text(path));
    if let Some(file) = &args.output {
        write_file(file, for_programs.unwrap_or_else(|| strip_str(&text).to_string()))?;
    }
    console.styled(&text)
}
