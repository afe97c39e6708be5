//! The command line: the only code that prints or reads the environment.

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
use crate::hcl::eval::Budget;
use crate::job::Ending;
use crate::project::Workspace;
use crate::settings::Settings;

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "\
Examples:
  tgpipe layers --base origin/main        Preview what this branch would run
  tgpipe plan --base origin/main          Plan it, through every dependency
  tgpipe generate --output pipeline.yml   Write the child pipeline
  tgpipe init                             Set up a repository

Exit status: 0 fine; 1 the repository has errors or a gate refused; 2 bad usage, settings, git or I/O."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a GitLab child pipeline for the stacks that a change affects
    Generate(generate::GenerateArgs),
    /// Preview the selected stacks by layer, each with its reason
    Layers(layers::LayersArgs),
    /// Plan the selected stacks on this machine, each on the planned outputs of those before it
    Plan(plan::PlanArgs),
    /// Show what is deployed, and what is waiting
    Status(status::StatusArgs),
    /// Explain why a stack is selected, or why it is not
    Why(why::WhyArgs),
    /// Print every stack and edge
    Graph(graph::GraphArgs),
    /// Check the order, the state reads and the outputs that stacks use
    Lint(lint::LintArgs),
    /// Write starter settings and a parent pipeline, never over existing files
    Init(init::InitArgs),
    /// Summarise a plan, and refuse one that destroys or replaces resources
    Review(review::ReviewArgs),
    /// Print shell completions
    #[command(after_help = "Examples:\n  source <(tgpipe completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Print the JSON schema of .tgpipe.yml
    #[command(after_help = "Examples:\n  tgpipe schema > tgpipe.schema.json")]
    Schema,
    /// The whole work of a generated job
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
    let status = match rayon::ThreadPoolBuilder::new().stack_size(Budget::STACK_BYTES).build() {
        Ok(threads) => threads.install(|| dispatch(cli.command, &context)),
        Err(error) => {
            Err(ErrorKind::Io.error(format!("cannot start threads: {error}")).help("set RAYON_NUM_THREADS=1"))
        }
    };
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
