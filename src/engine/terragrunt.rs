//! Terragrunt for one stack: its surroundings, and one run of it with the job answering the engine's calls.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use super::bundle::SourceDigests;
use super::call::{Answer, Call, Handler, Switchboard};
use super::channel::EngineRun;
use super::engines::{Engines, private_directory};
use super::errors::{ErrorReport, RunFailure};
use super::masks::Masks;
use super::places::{self, Owners};
use super::process::{Finished, Output};
use super::{Section, Site, StateLocation, locked};
use crate::diagnostic::{Diagnostic, Result, cannot, printable};
use crate::digest::Digest;
use crate::path::RepoPath;
use crate::project::Preparation;
use crate::repo::git::GitAccess;
use crate::repo::tree::{Disk, Index};
use crate::stack::reads::{CONFIG_FILES, Revision};
use crate::stack::terragrunt::{Execution, Experiment, GENERATED_DIRECTORY, uses_stack_dependencies};

const CACHE_VARIABLES: [&str; 4] =
    ["TF_PLUGIN_CACHE_DIR", "TG_PROVIDER_CACHE", "TG_PROVIDER_CACHE_DIR", "TERRAGRUNT_PROVIDER_CACHE"];
/// These are kept from Terragrunt.
const WITHHELD_VARIABLES: [&str; 12] = [
    // It would run other stacks than this one.
    "TG_ALL",
    "TG_FILTER",
    "TG_FILTERS_FILE",
    "TG_FILTER_AFFECTED",
    "TG_WORKING_DIR",
    "TERRAGRUNT_WORKING_DIR",
    // It would read a dependency's outputs without the engine, or in a directory that names no stack.
    "TG_DEPENDENCY_FETCH_OUTPUT_FROM_STATE",
    "TERRAGRUNT_FETCH_DEPENDENCY_OUTPUT_FROM_STATE",
    "TG_DOWNLOAD_DIR",
    "TERRAGRUNT_DOWNLOAD",
    // It would write the plan somewhere else.
    "TG_OUT_DIR",
    "TG_JSON_OUT_DIR",
];
const SET_TO_TRUE: [&str; 4] = [
    "TG_NON_INTERACTIVE",
    "TERRAGRUNT_NON_INTERACTIVE",
    "TF_IN_AUTOMATION",
    "TG_NO_DEPENDENCY_FETCH_OUTPUT_FROM_STATE",
];

pub struct Terragrunt<'a> {
    pub(super) site: Site<'a>,
    pub(super) stack: RepoPath,
    /// The stack's directory.
    pub(super) directory: PathBuf,
    /// The checkout's files, with this process's own variables.
    pub files: Revision,
    pub execution: Execution,
    /// The digest of its files, if a stack file generates it.
    pub(super) unit_source: Option<Digest>,
    /// The stacks that Terragrunt may evaluate for this one: its dependencies, and theirs.
    pub(super) upstream: BTreeSet<RepoPath>,
    /// The stacks that a `dependency` block in a read configuration names, each with its state if that is declared.
    pub(super) borrowed: BTreeMap<RepoPath, Option<StateLocation>>,
    pub(super) owners: Owners,
    engines: Engines,
    variables: BTreeMap<String, OsString>,
    /// It holds the plan and its JSON, with every secret in them, and goes when the run ends.
    scratch: TempDir,
}

/// What became of the one call that a run was made for.
pub(super) enum EngineOutcome<T> {
    NotCalled,
    Done(T),
    Failed(ErrorReport),
}

impl<'a> Terragrunt<'a> {
    pub fn prepare(site: Site<'a>, stack: &RepoPath, preparation: &Preparation) -> Result<Self> {
        let directory = if stack.is_root() { site.root.to_owned() } else { site.root.join(stack.as_str()) };
        let is_committed = CONFIG_FILES.iter().any(|name| directory.join(name).exists())
            && !stack.as_str().contains(GENERATED_DIRECTORY);
        let variables = generate_all_stacks(&site, preparation)?;
        if !directory.is_dir() {
            return Err(Diagnostic::error(format!("the checkout has no {}", printable(&stack.to_string())))
                .help("the job needs a whole checkout: look at GIT_STRATEGY and GIT_SUBMODULE_STRATEGY"));
        }
        // The units of stack files are on disk by now, and this process has the job's variables.
        let index = Index::new(Box::new(Disk::new(site.root)), &site.root.to_string_lossy());
        let files = Revision::new(index, site.environment, &Arc::default());
        let execution = Execution::of(&files, stack, None);
        let upstream = upstream_executions(&files, &execution);
        let named = Vec::from_iter(upstream.values().filter_map(|it| it.engine.as_deref()));
        let blocks = upstream.values().chain([&execution]).flat_map(|it| &it.dependencies);
        let borrowed = blocks.filter(|it| it.borrowed).filter_map(|it| upstream.get_key_value(&it.target));
        Ok(Self {
            unit_source: (!is_committed).then(|| SourceDigests::of_unit(&directory)),
            borrowed: borrowed
                .map(|(path, it)| (path.clone(), StateLocation::declared_by(it, site.root)))
                .collect(),
            engines: Engines::place(site.environment, execution.engine.as_deref(), &named, &directory)?,
            owners: Owners::new(site.root, [stack].into_iter().chain(upstream.keys())),
            upstream: upstream.into_keys().collect(),
            scratch: private_directory("work-", &site.root.join(".tgpipe"))?,
            stack: stack.clone(),
            site,
            directory,
            files,
            execution,
            variables,
        })
    }

    /// A place for a file or a directory that goes when the run ends.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub(super) fn is_own(&self, call: &Call) -> bool {
        !places::is_temporary(&call.directory)
            && self.owners.of(&call.directory).as_ref() == Some(&self.stack)
    }

    pub(super) fn command(&self) -> Command {
        let mut command = command_in(&self.directory, &self.site, &self.variables);
        command.envs(&self.engines.variables);
        command
    }

    /// Runs `init`, one at a time: Terragrunt initialises dependencies side by side.
    pub(super) fn init(&self, call: &Call, run: EngineRun) -> Result<Answer> {
        let _turn = locked(&self.site.session.init_turn);
        Ok(Answer::status(call.run(run)?.code))
    }

    /// Runs Terragrunt to its end. The second value is the call that the handler refused, if there was one.
    pub(super) fn run(
        &self,
        command: Command,
        output: Output,
        handler: &Handler,
    ) -> Result<(Finished, Option<Diagnostic>)> {
        let switchboard = Switchboard::new(&self.engines, &self.site.session.interrupt);
        let run =
            || self.site.supervise(command, output, &switchboard.masks, &|| switchboard.has_running_engine());
        Ok((switchboard.serve(handler, run)?, switchboard.refusal()))
    }

    /// A run passes only if the engine did its work and Terragrunt then succeeded too.
    pub(super) fn judge<T>(
        &self,
        verb: &str,
        (Finished { status, tail }, refusal): (Finished, Option<Diagnostic>),
        outcome: EngineOutcome<T>,
    ) -> Result<T, RunFailure> {
        let failed = |message: String, help: &str| Diagnostic::error(message).help(help);
        let (error, report) = match (outcome, refusal, self.site.session.interrupt.check()) {
            (EngineOutcome::Done(work), None, _) if status.success() => return Ok(work),
            (_, _, Err(error)) | (_, Some(error), _) => (error, None),
            (EngineOutcome::Done(_), ..) => {
                let message = format!("the engine finished its {verb}, and then Terragrunt failed");
                (failed(message, "look for a hook that failed, above"), None)
            }
            (EngineOutcome::Failed(report), ..) => {
                let ignored = if status.success() { ", though Terragrunt ignored that" } else { "" };
                let error = failed(format!("the {verb} failed{ignored}"), "the engine's error is above");
                (report.held_lock(&self.stack).unwrap_or(error), Some(report))
            }
            (EngineOutcome::NotCalled, ..) if !status.success() => (
                failed(format!("Terragrunt failed before the {verb}"), "its error is above"),
                Some(ErrorReport(tail)),
            ),
            (EngineOutcome::NotCalled, ..) => {
                let help = "if its `exclude` or `skip` leaves this stack out, add it to `exclude` in .tgpipe.yml; \
                            if a command chooses its `terraform_binary`, set TG_TF_PATH instead";
                (failed(format!("Terragrunt ran no {verb} that tgpipe could see"), help), None)
            }
        };
        Err(RunFailure { error, report })
    }
}

fn command_in(directory: &Path, site: &Site, variables: &BTreeMap<String, OsString>) -> Command {
    let mut command = Command::new("terragrunt");
    command.current_dir(directory).envs(site.environment.iter()).env("PWD", directory).envs(variables);
    WITHHELD_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
    command
}

fn variables(site: &Site, experiments: &BTreeSet<Experiment>) -> Result<BTreeMap<String, OsString>> {
    let environment = site.environment;
    let mut variables = BTreeMap::from(SET_TO_TRUE.map(|name| (name.to_owned(), "true".into())));
    if !experiments.is_empty() {
        let needed = experiments.iter().map(|experiment| experiment.name());
        let all = Vec::from_iter(environment.non_empty("TG_EXPERIMENT").into_iter().chain(needed));
        variables.insert("TG_EXPERIMENT".into(), all.join(",").into());
    }
    if CACHE_VARIABLES.iter().all(|name| environment.non_empty(name).is_none()) {
        let cache = &site.session.provider_cache;
        fs::create_dir_all(cache).map_err(cannot("make the provider cache"))?;
        variables.insert("TF_PLUGIN_CACHE_DIR".into(), cache.into());
    }
    // Terragrunt runs git too: in a checkout that another user may own, and against this GitLab.
    let trusted = ("safe.directory".to_owned(), site.root.to_string_lossy().into_owned());
    let settings = [trusted].into_iter().chain(GitAccess::read(environment).server_certificate);
    let users_own: usize =
        environment.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    for ((key, value), index) in settings.zip(users_own.min(10_000)..) {
        variables.insert(format!("GIT_CONFIG_KEY_{index}"), key.into());
        variables.insert(format!("GIT_CONFIG_VALUE_{index}"), value.into());
        variables.insert("GIT_CONFIG_COUNT".into(), (index + 1).to_string().into());
    }
    Ok(variables)
}

/// Generates the units that a stack needs, and returns the variables that Terragrunt needs for them.
fn generate_all_stacks(site: &Site, preparation: &Preparation) -> Result<BTreeMap<String, OsString>> {
    let mut experiments = preparation.experiments.clone();
    loop {
        let variables = variables(site, &experiments)?;
        preparation.generate.iter().try_for_each(|directory| generate_stacks(site, directory, &variables))?;
        // The files of a remote source that was not fetched for the pipeline can be read only now.
        let index = Index::new(Box::new(Disk::new(site.root)), &site.root.to_string_lossy());
        if experiments.contains(&Experiment::StackDependencies)
            || !preparation.generate.iter().any(|directory| uses_stack_dependencies(&index, directory))
        {
            return Ok(variables);
        }
        experiments.insert(Experiment::StackDependencies);
    }
}

fn generate_stacks(site: &Site, directory: &RepoPath, variables: &BTreeMap<String, OsString>) -> Result<()> {
    let mut command = command_in(&site.root.join(directory.as_str()), site, variables);
    command.args(["stack", "generate"]);
    let title = format!("terragrunt stack generate, in {directory}");
    if site
        .supervise(command, Output::Logged(&title, Section::Collapsed), &Masks::default(), &|| false)?
        .status
        .success()
    {
        return Ok(());
    }
    site.session.interrupt.check()?;
    Err(Diagnostic::error(format!(
        "Terragrunt cannot generate the stacks in {}",
        printable(&directory.to_string())
    ))
    .help("its error is in the section above; stack files need Terragrunt 1.x"))
}

/// The stacks whose outputs Terragrunt may fetch for one stack.
fn upstream_executions(files: &Revision, execution: &Execution) -> BTreeMap<RepoPath, Execution> {
    let fetched = |execution: &Execution| {
        let blocks = execution.dependencies.iter().filter(|dependency| !dependency.label.is_empty());
        Vec::from_iter(blocks.map(|dependency| dependency.target.clone()))
    };
    let (mut found, mut pending) = (BTreeMap::new(), fetched(execution));
    while let Some(stack) = pending.pop() {
        found.entry(stack).or_insert_with_key(|stack| {
            let execution = Execution::of(files, stack, None);
            pending.extend(fetched(&execution));
            execution
        });
    }
    found
}
