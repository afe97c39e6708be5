//! Terragrunt for one stack, with a shim in front of whichever engine it chooses.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use super::JobContext;
use super::checkout::Checkout;
use super::process::{Finished, Section, Supervisor, cancelled};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::job::cannot;
use crate::job::review::printable;
use crate::job::shim::{EXCHANGE_VARIABLE, EngineOutcome, Exchange, Order, SavedPlan};
use crate::path::RepoPath;
use crate::pipeline::briefing::{EXPERIMENTS_VARIABLE, PROVIDERS_DIRECTORY};

/// Terragrunt finds these on `PATH` by itself.
const ENGINES: [&str; 2] = ["tofu", "terraform"];
/// Today's name and the one before 0.73.
const ENGINE_VARIABLES: [&str; 2] = ["TG_TF_PATH", "TERRAGRUNT_TFPATH"];
const CACHE_VARIABLES: [&str; 4] =
    ["TF_PLUGIN_CACHE_DIR", "TG_PROVIDER_CACHE", "TG_PROVIDER_CACHE_DIR", "TERRAGRUNT_PROVIDER_CACHE"];
/// With one of these, Terragrunt would run other stacks than the job's.
const DIVERTING_VARIABLES: [&str; 6] = [
    "TG_ALL",
    "TG_FILTER",
    "TG_FILTERS_FILE",
    "TG_FILTER_AFFECTED",
    "TG_WORKING_DIR",
    "TERRAGRUNT_WORKING_DIR",
];
const UNATTENDED: [&str; 3] = ["TG_NON_INTERACTIVE", "TERRAGRUNT_NON_INTERACTIVE", "TF_IN_AUTOMATION"];

pub struct Terragrunt<'a> {
    context: &'a JobContext<'a>,
    /// The stack's.
    pub directory: PathBuf,
    pub exchange: Exchange,
    pub supervisor: Supervisor<'a>,
    variables: BTreeMap<&'static str, OsString>,
    said_mocks: Cell<bool>,
    /// It holds the plan's JSON, with every secret in it, and goes when the job ends.
    scratch: TempDir,
}

/// A run in which the engine did not do its work, or Terragrunt failed around it.
pub struct RunFailure {
    pub error: Diagnostic,
    /// The end of the output, if Terragrunt or the engine failed by itself before the work was done.
    pub output: Option<String>,
}

impl From<Diagnostic> for RunFailure {
    fn from(error: Diagnostic) -> Self {
        Self { error, output: None }
    }
}

impl<'a> Terragrunt<'a> {
    pub fn prepare(context: &'a JobContext<'a>, stack: &RepoPath) -> Result<Self> {
        let own = context.root.join(".tgpipe");
        let scratch = fs::create_dir_all(&own).and_then(|()| TempDir::with_prefix_in("work-", &own));
        let scratch = scratch.map_err(cannot("write to the checkout"))?;
        let mut terragrunt = Self {
            context,
            directory: context.root.join(stack.as_str()),
            exchange: Exchange::at(scratch.path().to_owned()),
            supervisor: Supervisor::new(context.log)?,
            variables: UNATTENDED.into_iter().map(|name| (name, "true".into())).collect(),
            said_mocks: Cell::default(),
            scratch,
        };
        terragrunt.set_variables()?;
        terragrunt.generate_stacks()?;
        if !terragrunt.directory.is_dir() {
            return Err(Diagnostic::error(format!("the checkout has no {}", printable(&stack.to_string())))
                .help("the job needs a whole checkout: look at GIT_STRATEGY and GIT_SUBMODULE_STRATEGY"));
        }
        terragrunt.place_shims()?;
        Ok(terragrunt)
    }

    /// A place for a plan that is not kept, or not yet.
    pub fn draft(&self) -> SavedPlan {
        SavedPlan(self.scratch.path().join("saved"))
    }

    pub fn plan(
        &self,
        flags: &[&str],
        saved: Option<&SavedPlan>,
        max_built_bytes: u64,
    ) -> Result<(), RunFailure> {
        let plan_file = self.scratch.path().join("plan");
        let order =
            Order { checkout: self.context.root.into(), plan_file, saved: saved.cloned(), max_built_bytes };
        let mut command = self.command(&self.directory);
        command.args(["plan", "-input=false"]).args(flags).arg(order.out_argument());
        self.run(command, "plan", &order)
    }

    pub fn apply(&self, saved: &SavedPlan) -> Result<(), RunFailure> {
        let (checkout, plan_file) = (self.context.root.into(), saved.plan_file());
        let order = Order { checkout, plan_file, saved: Some(saved.clone()), max_built_bytes: 0 };
        let mut command = self.command(&self.directory);
        command.args(["apply", "-input=false"]).arg(&order.plan_file);
        self.run(command, "apply", &order)
    }

    /// In the last run. Where Terragrunt reads a dependency's state by itself, only its warning tells.
    pub fn used_mocks(&self) -> bool {
        self.exchange.empty_outputs() > 0 || self.said_mocks.get()
    }

    /// It passes only if the engine did its work and Terragrunt agrees.
    fn run(&self, command: Command, verb: &str, order: &Order) -> Result<(), RunFailure> {
        self.exchange.begin(order).map_err(cannot("write to the checkout"))?;
        let Finished { status, tail } =
            self.supervisor.run(command, &format!("terragrunt {verb}"), Section::Open, &self.exchange)?;
        self.said_mocks.set(tail.contains("mock outputs provided"));
        let failed = |message: String, help: &str| Diagnostic::error(message).help(help);
        let by_itself = |error| RunFailure { error, output: Some(tail) };
        Err(match (self.exchange.outcome(), status.success()) {
            (Some(EngineOutcome::Done), true) => return Ok(()),
            _ if self.supervisor.is_cancelled() => cancelled().into(),
            (Some(EngineOutcome::Done), false) => {
                failed(format!("the engine finished its {verb}, and then Terragrunt failed"), "look for a hook that failed, above").into()
            }
            (Some(EngineOutcome::Refused { message, help }), _) => failed(message, &help.unwrap_or("retry the job".into())).into(),
            (Some(EngineOutcome::Failed), true) => {
                by_itself(failed(format!("the {verb} failed, though Terragrunt ignored that"), "the engine's error is above"))
            }
            (Some(EngineOutcome::Failed), false) => by_itself(failed(format!("the {verb} failed"), "the engine's error is above")),
            (None, false) => by_itself(failed(format!("Terragrunt failed before the {verb}"), "its error is above")),
            (None, true) => failed(
                format!("Terragrunt ran no {verb} that tgpipe could see"),
                "if its `exclude` or `skip` leaves this stack out, add it to `exclude` in .tgpipe.yml; if it picks its own engine, set TG_TF_PATH",
            )
            .into(),
        })
    }

    fn command(&self, directory: &Path) -> Command {
        let mut command = Command::new("terragrunt");
        command.current_dir(directory).env("PWD", directory).envs(&self.variables);
        DIVERTING_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        command
    }

    fn set_variables(&mut self) -> Result<()> {
        let environment = self.context.environment;
        if let Some(needed) = environment.non_empty(EXPERIMENTS_VARIABLE) {
            let all = Vec::from_iter(environment.non_empty("TG_EXPERIMENT").into_iter().chain([needed]));
            self.variables.insert("TG_EXPERIMENT", all.join(",").into());
        }
        if CACHE_VARIABLES.iter().all(|name| environment.non_empty(name).is_none()) {
            let cache = self.context.root.join(PROVIDERS_DIRECTORY);
            fs::create_dir_all(&cache).map_err(cannot("make the provider cache"))?;
            self.variables.insert("TF_PLUGIN_CACHE_DIR", cache.into());
        }
        Ok(())
    }

    fn generate_stacks(&self) -> Result<()> {
        for written in self.context.environment.get("STACK_GENERATE").unwrap_or_default().lines() {
            let mut command = self.command(&self.context.root.join(written));
            command.args(["stack", "generate"]);
            let title = format!("terragrunt stack generate, in {written}");
            if !self.supervisor.run(command, &title, Section::Collapsed, &self.exchange)?.status.success() {
                return Err(Diagnostic::error(format!(
                    "Terragrunt cannot generate the stacks in {}",
                    printable(written)
                ))
                .help("its error is in the section above; stack files need Terragrunt 1.x"));
            }
        }
        Ok(())
    }

    /// A shim for each name on `PATH` leaves the choice to Terragrunt. Only an engine's path has to be replaced.
    fn place_shims(&mut self) -> Result<()> {
        let environment = self.context.environment;
        let search_path = environment.get("PATH").unwrap_or_default();
        let set = ENGINE_VARIABLES
            .into_iter()
            .filter_map(|name| Some((name, environment.non_empty(name)?.to_owned())));
        let mut chosen: Vec<_> = set.collect();
        if chosen.is_empty() {
            chosen.extend(self.unusual_engine());
        }
        let (by_path, by_name): (Vec<_>, Vec<_>) =
            chosen.iter().partition(|(_, engine)| engine.contains('/'));
        let mut has_engine = !by_path.is_empty();
        for name in by_name.iter().map(|(_, name)| name.as_str()).chain(ENGINES) {
            let Ok(engine) = which::which_in(name, Some(search_path), &self.directory) else { continue };
            self.exchange.add_shim(name, &engine).map_err(cannot("stand in for the engine"))?;
            has_engine = true;
        }
        for (variable, engine) in by_path {
            let name = if *variable == ENGINE_VARIABLES[0] { "engine" } else { "old-engine" };
            let shim =
                self.exchange.add_shim(name, Path::new(engine)).map_err(cannot("stand in for the engine"))?;
            self.variables.insert(variable, shim.into());
        }
        if !has_engine {
            return Err(ErrorKind::Io
                .error("this job has neither OpenTofu nor Terraform")
                .help("set `pipeline.job.image` to an image that has one, or name it in TG_TF_PATH"));
        }
        let search_path =
            env::join_paths([self.exchange.shims()].into_iter().chain(env::split_paths(search_path)));
        self.variables.insert("PATH", search_path.map_err(cannot("put the checkout's directory on PATH"))?);
        self.variables.insert(EXCHANGE_VARIABLE, self.exchange.directory().into());
        Ok(())
    }

    /// The stack's `terraform_binary`, and the variable that overrides it. Asking costs a whole evaluation, so
    /// Terragrunt is asked only in a repository that names some other engine than the usual two.
    fn unusual_engine(&self) -> Option<(&'static str, String)> {
        let is_usual = |line: &str| {
            ENGINES.iter().any(|name| line.replace(' ', "").trim() == format!("terraform_binary=\"{name}\""))
        };
        let checkout = Checkout { root: self.context.root, environment: self.context.environment };
        if checkout.lines_with("terraform_binary").is_some_and(|lines| lines.lines().all(is_usual)) {
            return None;
        }
        // What it prints holds every input, so it stays out of the log.
        let ask = |arguments: &[&str]| {
            let output = self.command(&self.directory).args(arguments).stdin(Stdio::null()).output().ok()?;
            let rendered = String::from_utf8_lossy(&output.stdout).into_owned();
            let (_, rest) = rendered.rsplit_once("\"terraform_binary\":")?;
            serde_json::Deserializer::from_str(rest).into_iter::<String>().next()?.ok()
        };
        // A new Terragrunt refuses the old command at once. An old one would hand the new command to the engine.
        let by_old = ask(&["render-json", "--terragrunt-json-out", "/dev/stdout"])
            .map(|engine| (ENGINE_VARIABLES[1], engine));
        let named = by_old.or_else(|| Some((ENGINE_VARIABLES[0], ask(&["render", "--json"])?)));
        named.filter(|(_, engine)| !engine.is_empty())
    }
}
