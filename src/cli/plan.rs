//! `tgpipe plan`

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::{Console, Context, Flags, Status};
use crate::change::Analysis;
use crate::diagnostic::{Diagnostic, Result, printable};
use crate::engine::{Log, Section};
use crate::output::diagnostics;
use crate::output::run::{Entry, RunReport, Verdict, json, markdown, text};
use crate::output::style::{REMOVED, paint};
use crate::pipeline::spec::RunOverview;
use crate::run::local::{LocalRun, Watcher};
use crate::schedule::{Mode, Schedule};

#[derive(clap::Args)]
#[command(after_help = "\
It runs Terragrunt, with your own credentials, in a scratch copy of the work tree. It takes no state lock, and
changes neither a state nor your files. Hooks and `run_cmd` run as they do for `terragrunt plan`.

Examples:
  tgpipe plan --base origin/main
  tgpipe plan live/dev --all --jobs 8
  tgpipe plan --base origin/main --format markdown > preview.md

The exit status is 1 if a plan failed or a gate refused it. A deferred plan is not a failure.")]
pub struct PlanArgs {
    /// Plan only the stacks under this directory
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// The format of the report
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: PlanFormat,
    /// How many stacks to plan at once [default: the number of processors, up to 8]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PlanFormat {
    Text,
    Markdown,
    Json,
}

/// A large provider takes most of a gigabyte.
const MOST_JOBS_BY_DEFAULT: usize = 8;

pub fn run(args: PlanArgs, context: &Context) -> Result<Status> {
    let Context { environment, ci, console } = context;
    let analyser = context.open(&args.directory)?;
    let (Analysis { project, selection }, workspace) = (&args.flags.analyse(&analyser)?, &analyser.workspace);
    console.diagnostics(&selection.diagnostics);
    if selection.has_errors() {
        console.say("Nothing was planned.");
        return Ok(Status::Refused);
    }
    let schedule = Schedule::new(
        project,
        selection,
        &workspace.settings,
        Mode::Plan,
        analyser.changed_hooks(project, selection)?,
    )?;
    let processors =
        || std::thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MOST_JOBS_BY_DEFAULT);
    let logs = Vec::from_iter(schedule.steps.iter().map(|_| StepLog::default()));
    let local = LocalRun {
        workspace,
        project,
        repository: analyser.repository().ok(),
        environment,
        jobs: args.jobs.map_or_else(processors, NonZeroUsize::get),
        watcher: &Display { console, schedule: &schedule, logs, state: Mutex::default() },
    };
    let entries =
        local.preview(&schedule, |store| Entry::all(schedule.steps.iter().map(|it| &it.step), store));
    console.progress.show("");
    let (total, shared_parent, passed_over) =
        (schedule.steps.len(), schedule.shared_parent.clone(), selection.passed_over.clone());
    let (entries, overview) =
        (entries?, RunOverview { total, shared_parent, passed_over, ..RunOverview::default() });
    let report = RunReport::new(&entries, &overview, 0);
    match args.format {
        PlanFormat::Text => console.styled(&text::render(&report))?,
        PlanFormat::Markdown => console.raw(markdown::render(&report, markdown::Detail::FULL, ci))?,
        PlanFormat::Json => console.raw(json::render(&report, &selection.diagnostics)?)?,
    }
    Ok(Status::refused_if(report.count(Verdict::Failed) + report.count(Verdict::NotRun) > 0))
}

/// Shows which stacks are being planned, and the whole log of each that fails.
struct Display<'a> {
    console: &'a Console,
    schedule: &'a Schedule,
    logs: Vec<StepLog>,
    /// The steps that are running, and how many are done.
    state: Mutex<(BTreeSet<usize>, usize)>,
}

#[derive(Default)]
struct StepLog(Mutex<Vec<u8>>);

impl Display<'_> {
    fn update(&self, change: impl FnOnce(&mut (BTreeSet<usize>, usize))) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut state);
        let names =
            Vec::from_iter(state.0.iter().map(|step| &*self.schedule.steps[*step].step.name)).join(", ");
        self.console.progress.show(&format!(
            "Planned {} of {}. Planning {}",
            state.1,
            self.logs.len(),
            printable(&names)
        ));
    }
}

impl Watcher for Display<'_> {
    fn start(&self, step: usize) -> &dyn Log {
        self.update(|(running, _)| _ = running.insert(step));
        &self.logs[step]
    }

    fn finish(&self, step: usize, failure: Option<&Diagnostic>) {
        let log = std::mem::take(&mut *self.logs[step].0.lock().unwrap_or_else(PoisonError::into_inner));
        self.update(|(running, done)| {
            running.remove(&step);
            *done += 1;
            if let Some(error) = failure {
                self.console.progress.show("");
                let title = paint(
                    REMOVED.bold(),
                    format!("The plan of {} failed:", self.schedule.steps[step].step.path()),
                );
                self.console.say(&format!("{title}\n{}", String::from_utf8_lossy(&log).trim_end()));
                self.console.diagnostics(std::slice::from_ref(error));
            }
        });
    }
}

impl Log for StepLog {
    fn print(&self, text: &str) {
        self.relay(text.as_bytes());
    }

    fn relay(&self, bytes: &[u8]) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(bytes);
    }

    fn diagnose(&self, found: &[Diagnostic]) {
        self.print(&diagnostics::summary(found, &|_| None));
    }

    fn begin_section(&self, title: &str, _: Section) {
        self.print(&format!("$ {}\n", printable(title)));
    }

    fn end_section(&self) {}
}
