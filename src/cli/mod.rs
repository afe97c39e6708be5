//! The command line. It parses arguments, reads the environment once, and prints results.

mod console;
mod generate;
mod graph;
mod init;
mod job;
mod layers;
mod lint;
mod plan;
mod review;
mod selection;
mod status;
mod threads;
mod why;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand};
use console::Console;
use selection::Flags;

use crate::change::Analyser;
use crate::diagnostic::{ErrorKind, Result};
use crate::engine::Shim;
use crate::environment::Environment;
use crate::gitlab::Ci;
use crate::job::Ending;
use crate::project::Workspace;
use crate::settings::Settings;

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "\
Examples:
  tgpipe layers --base origin/main        List the stacks that this branch changes
  tgpipe plan --base origin/main          Preview the changes, including those to dependents
  tgpipe generate --output pipeline.yml   Write the child pipeline
  tgpipe init                             Set up a repository

Exit status:
  0  Success
  1  The repository has errors, a plan failed, or a gate refused a plan
  2  The arguments or the settings are wrong, or git, a file or a request failed"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a GitLab child pipeline for the stacks that a change affects
    Generate(generate::GenerateArgs),
    /// List the stacks that a change selects, in order, each with its reason
    Layers(layers::LayersArgs),
    /// Preview the selected stacks on this machine, as a merge request would
    Plan(plan::PlanArgs),
    /// Show what is deployed, and what is waiting
    Status(status::StatusArgs),
    /// Explain why a stack is selected, or why it is not
    Why(why::WhyArgs),
    /// Print all stacks and their dependencies, as text, JSON or a picture
    Graph(graph::GraphArgs),
    /// Check the stacks for mistakes in their order, their states and their outputs
    Lint(lint::LintArgs),
    /// Set up a repository: write the settings and the parent pipeline, unless they exist
    Init(init::InitArgs),
    /// Summarise a plan, and refuse one that destroys or replaces resources
    Review(review::ReviewArgs),
    /// Print shell completions
    #[command(after_help = "Examples:\n  source <(tgpipe completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Print the JSON schema of .tgpipe.yml
    #[command(after_help = "Examples:\n  tgpipe schema > tgpipe.schema.json")]
    Schema,
    /// Do the work of one job in a generated pipeline
    #[command(hide = true)]
    Job(job::JobArgs),
}

/// The surroundings of a command.
struct Context {
    environment: Environment,
    ci: Ci,
    console: Console,
}

impl Context {
    fn workspace(&self, directory: &Path) -> Result<Workspace> {
        Workspace::find(directory, &|root| self.console.note_root(root))
    }

    fn analyser(&self, workspace: Workspace) -> Analyser<'_> {
        let progress = self.console.progress.clone();
        Analyser::new(workspace, &self.environment, &self.ci, Arc::new(move |text| progress.show(text)))
    }

    fn open(&self, directory: &Path) -> Result<Analyser<'_>> {
        Ok(self.analyser(self.workspace(directory)?))
    }
}

/// How a command ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Fine = 0,
    /// The repository has errors, or a gate refused.
    Refused = 1,
    /// The command could not do its work.
    Failed = 2,
    /// Only a drift job ends with this status.
    Drift = 3,
}

impl Status {
    fn after(error: ErrorKind) -> Self {
        if error == ErrorKind::Repository { Self::Refused } else { Self::Failed }
    }

    fn refused_if(refused: bool) -> Self {
        if refused { Self::Refused } else { Self::Fine }
    }
}

impl From<Ending> for Status {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Passed => Self::Fine,
            Ending::Refused => Self::Refused,
            Ending::Drift => Self::Drift,
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let environment: Environment = variables.collect();
    if let Some(call) = Shim::recognise(std::env::args_os(), &environment) {
        return ExitCode::from(call.run().unwrap_or_else(|error| {
            Console::default().diagnostics(&[error]);
            Status::Refused as u8
        }));
    }
    let cli = Cli::parse();
    let context = Context { ci: Ci::read(&environment), environment, console: Console::default() };
    let status = threads::start(&context.environment)
        .and_then(|pool| pool.install(|| dispatch(cli.command, &context)));
    match status {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) => {
            context.console.diagnostics(std::slice::from_ref(&error));
            ExitCode::from(Status::after(error.kind) as u8)
        }
    }
}

fn dispatch(command: Command, context: &Context) -> Result<Status> {
    let Context { console, .. } = context;
    match command {
        Command::Generate(args) => generate::run(args, context),
        Command::Layers(args) => layers::run(args, context),
        Command::Why(args) => why::run(args, context),
        Command::Graph(args) => graph::run(args, context),
        Command::Lint(args) => lint::run(args, context),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tgpipe", &mut script);
            console.raw(script).map(|()| Status::Fine)
        }
        Command::Schema => {
            console.raw(format!("{:#}\n", schemars::schema_for!(Settings).as_value())).map(|()| Status::Fine)
        }
        Command::Init(args) => init::run(args, context),
        Command::Review(args) => review::run(args, context),
        Command::Job(args) => job::run(args, context),
        Command::Plan(args) => plan::run(args, context),
        Command::Status(args) => status::run(args, context),
    }
}
