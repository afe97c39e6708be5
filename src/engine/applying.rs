//! `terragrunt apply` of a saved plan, after the checks that it still is what was planned.

use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::arguments::{Arguments, VARIABLE_FLAGS};
use super::bundle::{Bundle, FileWatch, Manifest, SourceDigests};
use super::call::{Answer, Call};
use super::channel::EngineRun;
use super::errors::ErrorReport;
use super::places::Places;
use super::process::Output;
use super::state::Backend;
use super::terragrunt::EngineOutcome;
use super::upstream::OutputFetcher;
use super::{Section, StateLocation, Terragrunt, locked};
use crate::diagnostic::{Diagnostic, Result, cannot};
use crate::plan::{Reads, StateRead};

/// The engine writes its state to this file if the backend refuses it.
const UNSAVED_STATE: &str = "errored.tfstate";
/// The errors with which the engine refuses a saved plan before it changes anything.
const REFUSALS: [&str; 6] = [
    "Saved plan is stale",
    "Saved plan does not match",
    "Inconsistent dependency lock file",
    "Mismatch between input and plan",
    "Failed to read plan",
    "Failed to load",
];

pub struct ApplyRequest<'a> {
    pub bundle: &'a Bundle,
    pub destroys: bool,
    /// Where to keep a state that the backend refuses.
    pub unsaved_state: &'a Path,
    /// Whether to return what the stack has read, from its state after the apply.
    pub wants_reads: bool,
}

/// The reads in a stack's state, and where that state is.
pub struct StoredReads {
    pub reads: Reads,
    pub backend: Backend,
}

pub enum ApplyFailure {
    /// The saved plan no longer holds, or cannot be used. Nothing was changed, and a new plan is needed.
    PlanOutdated(Diagnostic),
    /// The same, because this read of another stack's state would give other outputs now.
    ReadOutdated(Box<StateRead>),
    /// The engine may have made some of the changes, and the state has those.
    HalfWay(Diagnostic),
    /// The engine made changes, and the backend refused the state that has them. It is kept where that was asked.
    StateUnsaved,
    /// Anything else. The error says what to do.
    Other(Diagnostic),
}

struct Applying<'a> {
    terragrunt: &'a Terragrunt<'a>,
    request: &'a ApplyRequest<'a>,
    manifest: Manifest,
    outputs: OutputFetcher<'a>,
    files: FileWatch,
    sources: Mutex<Option<SourceDigests>>,
    outcome: Mutex<EngineOutcome<Option<Result<StoredReads>>>>,
    /// Why the plan was not applied, if one of the checks refused it.
    outdated: Mutex<Option<ApplyFailure>>,
    may_have_changed: AtomicBool,
}

impl Terragrunt<'_> {
    /// Applies the plan. The reads, if they were asked for, may be an error although the plan is applied.
    pub fn apply(&self, request: &ApplyRequest) -> Result<Option<Result<StoredReads>>, ApplyFailure> {
        let applying = Applying {
            terragrunt: self,
            manifest: request.bundle.open().map_err(ApplyFailure::PlanOutdated)?,
            outputs: OutputFetcher::new(self, None),
            files: FileWatch::default(),
            sources: Mutex::default(),
            outcome: Mutex::new(EngineOutcome::NotCalled),
            outdated: Mutex::default(),
            may_have_changed: AtomicBool::new(false),
            request,
        };
        let (plan_file, mut command) = (request.bundle.plan_file(), self.command());
        // Hooks go by Terragrunt's command. The shim turns this `destroy` into the apply of the saved plan.
        let has_destroy_hook = self.execution.hooks.iter().any(|hook| hook.may_run_for("destroy"));
        let verb = match request.destroys && (has_destroy_hook || !self.execution.is_set_up_only_for_apply) {
            true => "destroy",
            false => "apply",
        };
        command.args([verb, "-input=false"]);
        let disguised = format!("-backup={}", plan_file.display());
        match verb {
            "destroy" => command.arg("-auto-approve").arg(disguised),
            // Terragrunt leaves out `-var` and `-var-file` when it sees a plan file.
            _ if applying.manifest.variables.are_needed() => command.arg(disguised),
            _ => command.arg(&plan_file),
        };
        let output = Output::Logged(&format!("terragrunt {verb}"), Section::Open);
        let ran = self.run(command, output, &|call| applying.answer(call)).map_err(ApplyFailure::Other)?;
        let outcome = std::mem::replace(&mut *locked(&applying.outcome), EngineOutcome::NotCalled);
        let is_done = matches!(outcome, EngineOutcome::Done(_));
        let failure = match self.judge("apply", ran, outcome) {
            Ok(reads) => return Ok(reads),
            Err(failure) => failure,
        };
        Err(match (locked(&applying.outdated).take(), failure.report) {
            _ if request.unsaved_state.is_file() => ApplyFailure::StateUnsaved,
            _ if applying.may_have_changed.load(Ordering::SeqCst) && !is_done => {
                ApplyFailure::HalfWay(failure.error)
            }
            (Some(outdated), _) => outdated,
            (None, Some(report)) if report.has_only(&REFUSALS[..2]) => ApplyFailure::PlanOutdated(
                Diagnostic::error("the plan is stale: the state has changed since it was made"),
            ),
            (None, Some(report)) if report.has_only(&REFUSALS) => ApplyFailure::PlanOutdated(
                Diagnostic::error("the engine refused the saved plan, for the reason above"),
            ),
            _ => ApplyFailure::Other(failure.error),
        })
    }
}

impl Applying<'_> {
    fn answer(&self, call: &Call) -> Result<Answer> {
        let (arguments, plan_file) = (&call.arguments, self.request.bundle.plan_file());
        let mut named = arguments.operands.iter().map(String::as_str).chain(arguments.values("backup"));
        match &*arguments.command {
            // A hook may apply too, but not the job's own file.
            "apply" | "destroy" if named.any(|file| Path::new(file) == plan_file) => self.apply(call),
            "init" if self.terragrunt.is_own(call) => self.init(call),
            _ => self.outputs.answer(call),
        }
    }

    /// The plan's lock file wins: a provider that was released since would make the engine refuse the plan.
    fn init(&self, call: &Call) -> Result<Answer> {
        self.request.bundle.place_lock_file(&call.directory)?;
        let answer =
            self.terragrunt.init(call, EngineRun::exactly(&call.all_arguments().without(&["upgrade"])))?;
        locked(&self.sources).get_or_insert_with(|| SourceDigests::of(self.terragrunt, call));
        self.files.note_init(self.terragrunt, call);
        Ok(answer)
    }

    fn apply(&self, call: &Call) -> Result<Answer> {
        let mut run = EngineRun::of(&self.arguments(call)?);
        let restored = self.restore_plan(call, &mut run).inspect_err(|error| {
            if self.terragrunt.site.session.interrupt.check().is_ok() {
                locked(&self.outdated).get_or_insert(ApplyFailure::PlanOutdated(error.clone()));
            }
        })?;
        let unsaved = call.directory.join(UNSAVED_STATE);
        let _ = fs::remove_file(&unsaved);
        self.terragrunt.site.session.interrupt.check()?;
        let changed_before = self.may_have_changed.swap(true, Ordering::SeqCst);
        let end = call.run(run)?;
        if unsaved.is_file() {
            keep(&unsaved, self.request.unsaved_state)?;
        }
        let report = ErrorReport(end.errors);
        if end.code != 0
            && (report.has_only(&REFUSALS) || report.has_only(&["Error acquiring the state lock"]))
        {
            self.may_have_changed.store(changed_before, Ordering::SeqCst);
        }
        drop(restored);
        *locked(&self.outcome) = match end.code {
            0 => EngineOutcome::Done(self.request.wants_reads.then(|| self.stored_reads(call))),
            _ => EngineOutcome::Failed(report),
        };
        Ok(Answer::status(u8::from(end.code != 0)))
    }

    fn stored_reads(&self, call: &Call) -> Result<StoredReads> {
        let file = self.terragrunt.scratch("state.json");
        call.show(None, &file)?;
        let json = fs::read_to_string(&file).map_err(cannot("read the state's JSON"))?;
        let reads =
            Reads::of_state(&json).ok_or_else(|| Diagnostic::error("the state's JSON is not well-formed"))?;
        Ok(StoredReads { reads, backend: Backend::of(call) })
    }

    /// The plan has most variables' values. Of `["-var", "x=1"]`, Terragrunt drops only the first word.
    fn arguments(&self, call: &Call) -> Result<Arguments> {
        let needed = self.manifest.variables.needed_flags(call, &self.terragrunt.scratch("var-files"))?;
        let mut arguments =
            call.arguments.clone().without(&VARIABLE_FLAGS).with(needed.iter().map(String::as_str));
        if arguments.command == "destroy" || self.manifest.variables.are_needed() {
            arguments =
                arguments.without(&["backup", "auto-approve", "destroy", "target", "exclude", "refresh"]);
        }
        arguments.command = "apply".into();
        arguments.operands = vec![self.request.bundle.plan_file().to_string_lossy().into_owned()];
        Ok(arguments)
    }

    /// Checks what the plan rests on, and puts back what it built. Terragrunt has done all its copying by now.
    /// What is returned undoes the changes that are only for the engine.
    fn restore_plan(&self, call: &Call, run: &mut EngineRun) -> Result<impl Sized + use<>> {
        let (terragrunt, planned) = (self.terragrunt, &self.manifest);
        let places = Places::around(&call.directory, terragrunt.site.root);
        if places.copy.is_some() != planned.paths.places.copy.is_some() {
            let message = "Terragrunt runs the engine in another kind of directory than it did for the plan";
            return Err(Diagnostic::error(message).help("give both jobs the same version of Terragrunt"));
        }
        if let Some(what) =
            StateLocation::of(&Backend::of(call), terragrunt.site.root).difference_from(&planned.state)
        {
            return Err(Diagnostic::error(format!(
                "the apply would reach another state: its {what} is not the plan's"
            ))
            .help("give the plan and the apply the same hooks, and the same variables for the backend"));
        }
        if let Some(sources) = &planned.sources {
            locked(&self.sources)
                .get_or_insert_with(|| SourceDigests::of(terragrunt, call))
                .require_same_as(sources)?;
        }
        planned.outputs.require_same_from_dependencies(&self.outputs.fetched())?;
        self.request.bundle.unpack(&planned.built, &places, &self.files)?;
        let links = planned.paths.revive(&places, run)?;
        if let Some(read) = planned.outputs.changed_read(terragrunt, call, self.request.bundle)? {
            *locked(&self.outdated) = Some(ApplyFailure::ReadOutdated(read.into()));
            return Err(Diagnostic::error("a state that the plan read has changed"));
        }
        Ok((links, planned.variables.withhold(&call.directory, run)?))
    }
}

fn keep(unsaved: &Path, kept: &Path) -> Result<()> {
    let copied = fs::create_dir_all(kept.parent().unwrap_or(kept)).and_then(|()| fs::copy(unsaved, kept));
    copied
        .map(drop)
        .map_err(cannot(&format!("keep the state that the backend refused, {}", unsaved.display())))
}
