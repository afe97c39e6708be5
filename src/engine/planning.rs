//! `terragrunt plan`, and what is taken from the engine's directory around it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::Value;

use super::arguments::{Arguments, VARIABLE_FLAGS};
use super::bundle::{FileWatch, SaveRequest, SourceDigests};
use super::call::{Answer, Call};
use super::channel::EngineRun;
use super::code::files_in;
use super::errors::{ErrorReport, RunFailure};
use super::mocks::{self, MockUse};
use super::places::Places;
use super::plan_file::{PlanFile, lineage_in};
use super::preview::{self, Preview};
use super::process::Output;
use super::state::Backend;
use super::terragrunt::EngineOutcome;
use super::upstream::{OutputFetcher, PrintedOutputs};
use super::{Section, StateLocation, Terragrunt, locked};
use crate::diagnostic::{ErrorKind, Result, cannot};
use crate::digest::Digest;
use crate::path::RepoPath;
use crate::plan::{PlanJson, Reads, RootVariables, Secrets};
use crate::stack::reads::is_code_file;

#[derive(Default)]
pub struct PlanRequest<'a> {
    pub destroys: bool,
    /// Where to save the plan for an apply.
    pub save: Option<SaveRequest<'a>>,
}

/// A plan that the engine has made.
pub struct MadePlan {
    pub json: PlanJson,
    pub json_file: PathBuf,
    pub variables: RootVariables,
    pub reads: Reads,
    pub mock: Option<MockUse>,
    pub engine: EnginePlan,
}

/// What was seen when the engine planned.
pub struct EnginePlan {
    pub state: StateLocation,
    pub backend: Backend,
    /// The state's id. `None` if there is no state yet.
    pub lineage: Option<String>,
    /// It was made with `-target` or `-exclude`.
    pub is_targeted: bool,
    pub sources: SourceDigests,
    /// The text of the lock file.
    pub lock: Option<String>,
    pub(super) places: Places,
    pub(super) data_directory: PathBuf,
    /// `None` if it is encrypted.
    pub(super) file: Option<PlanFile>,
    /// The outputs of other stacks that Terragrunt had fetched by then.
    pub(super) fetched: BTreeMap<RepoPath, PrintedOutputs>,
    /// Those of the stacks that a command asked, so that any of their outputs may have been used.
    pub asked_by_commands: BTreeSet<RepoPath>,
    /// The text of `TF_ENCRYPTION`.
    pub(super) encryption: Option<String>,
}

struct Planning<'a> {
    terragrunt: &'a Terragrunt<'a>,
    plan_file: PathBuf,
    preview: Option<&'a Preview<'a>>,
    outputs: OutputFetcher<'a>,
    /// Present if the plan is to be saved.
    files: Option<FileWatch>,
    sources: Mutex<Option<SourceDigests>>,
    outcome: Mutex<EngineOutcome<EnginePlan>>,
}

impl Terragrunt<'_> {
    pub fn plan(&self, request: &PlanRequest) -> Result<MadePlan, RunFailure> {
        self.plan_with(request, None)
    }

    pub(super) fn plan_with(
        &self,
        request: &PlanRequest,
        preview: Option<&Preview>,
    ) -> Result<MadePlan, RunFailure> {
        let overlay =
            preview.map(|preview| |stack: &RepoPath, outputs: &mut _| preview.lay_over(stack, outputs));
        let planning = Planning {
            terragrunt: self,
            plan_file: self.scratch("plan"),
            preview,
            outputs: OutputFetcher::new(self, overlay.as_ref().map(|overlay| overlay as _)),
            files: request.save.as_ref().map(|_| FileWatch::start(self)),
            sources: Mutex::default(),
            outcome: Mutex::new(EngineOutcome::NotCalled),
        };
        let mut command = self.command();
        command.args(["plan", "-input=false"]);
        // A preview takes no state lock: its author may not be allowed to, and a newer commit may cancel it.
        command.args(preview.map(|_| "-lock=false")).args(request.destroys.then_some("-destroy"));
        command.arg(format!("-out={}", planning.plan_file.display()));
        preview.inspect(|_| preview::guard(&mut command));
        let ran = self
            .run(command, Output::Logged("terragrunt plan", Section::Open), &|call| planning.answer(call))?;
        let (log, outcome) = (
            ran.0.tail.clone(),
            std::mem::replace(&mut *locked(&planning.outcome), EngineOutcome::NotCalled),
        );
        let engine = self.judge("plan", ran, outcome)?;
        let json = PlanJson::read(&planning.json_file())?;
        let variables = RootVariables::of(&json)?;
        let made = MadePlan {
            mock: mocks::first_used(&self.execution, &engine.fetched, &variables.names, &log),
            reads: Reads::of(&json)?,
            json_file: planning.json_file(),
            json,
            variables,
            engine,
        };
        if let Some((save, files)) = request.save.as_ref().zip(planning.files.as_ref()) {
            save.write(self, &made, files, request.destroys)?;
        }
        Ok(made)
    }
}

impl Planning<'_> {
    fn json_file(&self) -> PathBuf {
        self.plan_file.with_extension("json")
    }

    fn answer(&self, call: &Call) -> Result<Answer> {
        match &*call.arguments.command {
            // A hook may plan too, but not into the job's own file.
            "plan" if call.arguments.values("out").any(|out| Path::new(out) == self.plan_file) => {
                let outcome = self.plan(call)?;
                let code = u8::from(!matches!(outcome, EngineOutcome::Done(_)));
                *locked(&self.outcome) = outcome;
                Ok(Answer::status(code))
            }
            "init" if self.terragrunt.is_own(call) => {
                let answer = self.terragrunt.init(call, EngineRun::of(&call.arguments))?;
                locked(&self.sources).get_or_insert_with(|| SourceDigests::of(self.terragrunt, call));
                self.files.iter().for_each(|files| files.note_init(self.terragrunt, call));
                Ok(answer)
            }
            _ => self.outputs.answer(call),
        }
    }

    fn plan(&self, call: &Call) -> Result<EngineOutcome<EnginePlan>> {
        let (terragrunt, arguments) = (self.terragrunt, call.all_arguments());
        let sources =
            locked(&self.sources).get_or_insert_with(|| SourceDigests::of(terragrunt, call)).clone();
        // Terragrunt may be trying again.
        let _ = fs::remove_file(&self.plan_file);
        let own_out = format!("-out={}", self.plan_file.display());
        let edits = self.preview.map(|preview| preview.edit_code(call)).transpose()?;
        self.files.iter().for_each(|files| files.note_engine_start(terragrunt, call));
        let end = call.run(EngineRun::of(&call.arguments.clone().without(&["out"]).with([&*own_out])))?;
        // With `-detailed-exitcode`, 2 is a plan with changes. Terragrunt is told 0, so that its 2 is a hook's.
        if !matches!(end.code, 0 | 2) || !self.plan_file.is_file() {
            return Ok(EngineOutcome::Failed(ErrorReport(end.errors)));
        }
        self.files.iter().for_each(|files| files.note_engine_end(terragrunt, call));
        call.show(Some(&self.plan_file), &self.json_file())?;
        let file = PlanFile::open(&self.plan_file);
        let lineage = match &file {
            Some(file) => file.lineage(),
            None => lineage_in(call.pull_state()?.as_bytes()),
        };
        drop(edits);
        self.hand_to_hooks(call, &arguments, file.as_ref())?;
        let backend = Backend::of(call);
        Ok(EngineOutcome::Done(EnginePlan {
            state: StateLocation::of(&backend, terragrunt.site.root),
            backend,
            is_targeted: ["target", "target-file", "exclude", "exclude-file"]
                .iter()
                .any(|flag| arguments.has(flag)),
            lock: fs::read_to_string(call.directory.join(".terraform.lock.hcl")).ok(),
            places: Places::around(&call.directory, terragrunt.site.root),
            data_directory: call.data_directory(),
            fetched: self.outputs.fetched(),
            asked_by_commands: self.outputs.asked_by_commands(),
            encryption: call.variable("TF_ENCRYPTION").map(str::to_owned),
            lineage,
            sources,
            file,
        }))
    }

    /// The team's own `-out` lost to the job's, and its hooks may read that file. A preview's file is spoiled
    /// first, so that nothing can apply it. An encrypted one cannot be, and is withheld.
    fn hand_to_hooks(&self, call: &Call, arguments: &Arguments, file: Option<&PlanFile>) -> Result<()> {
        match (self.preview, file) {
            (None, _) => {}
            (Some(_), Some(file)) => {
                file.write_spoiled(&self.plan_file).map_err(cannot("spoil the preview's plan"))?
            }
            (Some(_), None) => {
                return fs::remove_file(&self.plan_file).map_err(cannot("remove the preview's plan"));
            }
        }
        for theirs in arguments.values("out").filter(|out| Path::new(out) != self.plan_file) {
            fs::copy(&self.plan_file, call.directory.join(theirs))
                .map_err(cannot("write the plan that `-out` names"))?;
        }
        Ok(())
    }
}

impl Call<'_> {
    /// Writes the JSON of a plan, or else of the state. Through Terragrunt, it would be mixed with what hooks print,
    /// or refused for its mocks.
    pub(super) fn show(&self, plan_file: Option<&Path>, json_file: &Path) -> Result<()> {
        let plan_file = plan_file.map(Path::to_string_lossy);
        let show = |flags: &[&str]| {
            let words = ["-json"].into_iter().chain(plan_file.as_deref());
            EngineRun::exactly(&self.all_arguments().keeping("show", flags).with(words)).into_file(json_file)
        };
        // OpenTofu needs the variables to open an encrypted file, and Terraform refuses them.
        if self.run(EngineRun { is_quiet: true, ..show(&[]) })?.code == 0
            || self.run(show(&VARIABLE_FLAGS))?.code == 0
        {
            return Ok(());
        }
        let what = if plan_file.is_some() { "plan" } else { "state" };
        Err(ErrorKind::Io
            .error(format!("the engine cannot show its own {what} as JSON"))
            .help("its reason is above"))
    }

    /// The state, decrypted. Empty if there is none.
    fn pull_state(&self) -> Result<String> {
        let mut run = EngineRun::silently(&self.all_arguments().keeping("state", &VARIABLE_FLAGS));
        let command = run.arguments.iter().position(|word| word == "state").unwrap_or(0);
        run.arguments.insert(command + 1, "pull".into());
        Ok(self.run(run)?.stdout)
    }
}

impl MadePlan {
    /// The planned type of each output that changes, where the plan file tells.
    pub fn output_types(&self) -> BTreeMap<String, Value> {
        self.engine.file.as_ref().map(PlanFile::output_types).unwrap_or_default()
    }

    /// A digest of the root module's files, generated ones too, that is the same in every checkout.
    pub fn code_digest(&self) -> Digest {
        let Places { directory, checkout, .. } = &self.engine.places;
        let anywhere = |text: String| {
            text.replace(&*directory.to_string_lossy(), "").replace(&*checkout.to_string_lossy(), "")
        };
        let files = files_in(directory, is_code_file).into_iter();
        Digest::of_value(&Vec::from_iter(
            files.map(|(path, text)| (anywhere(path.to_string_lossy().into()), anywhere(text))),
        ))
    }

    /// The texts in the sensitive outputs of its dependencies. Terragrunt passes them on without that mark.
    pub fn upstream_secrets(&self) -> impl Iterator<Item = String> {
        let outputs = self.engine.fetched.values().flat_map(PrintedOutputs::values);
        outputs
            .filter(|output| output["sensitive"] == true)
            .flat_map(|output| Secrets::texts_in(&output["value"]))
    }
}
