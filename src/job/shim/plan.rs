//! The engine's `plan`, and what is taken from its directory straight afterwards.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;

use super::built::{self, Places};
use super::old_paths::PlannedPaths;
use super::saved::{Circumstances, SavedPlan};
use super::variables::{PlannedVariables, variable_arguments};
use super::{EngineCall, EngineOutcome, Order, working_directory};
use crate::diagnostic::{ErrorKind, Result};
use crate::job::cannot;

impl EngineCall<'_> {
    pub(super) fn plan(&self, order: &Order) -> Result<EngineOutcome> {
        // Terragrunt may be trying again.
        let _ = fs::remove_file(&order.plan_file);
        let status = self.supervise(&mut self.command(&self.arguments))?;
        // With `-detailed-exitcode`, 2 is a plan with changes. Terragrunt is told 0, so that its 2 is a hook's.
        if !matches!(status.code(), Some(0 | 2)) || !order.plan_file.is_file() {
            return Ok(EngineOutcome::Failed);
        }
        self.show(&order.plan_file)?;
        if let Some(saved) = &order.saved {
            self.save(order, saved)?;
        }
        // The team's own `-out` lost to ours, and its hooks may read that file.
        let outs = self.arguments.iter().filter_map(|word| word.to_str()?.strip_prefix("-out="));
        for theirs in outs.filter(|out| Path::new(out) != order.plan_file) {
            fs::copy(&order.plan_file, theirs).map_err(cannot("write the plan that `-out` names"))?;
        }
        Ok(EngineOutcome::Done)
    }

    /// Through Terragrunt, the JSON would be mixed with what hooks print, or refused because of mocks.
    fn show(&self, plan_file: &Path) -> Result<()> {
        let show = |variables: &[OsString], errors: Stdio| {
            let json = File::create(self.exchange.plan_json()).map_err(cannot("write the plan as JSON"))?;
            let arguments = [&["show".into(), "-json".into()], variables, &[plan_file.into()]].concat();
            let mut command = self.command(&arguments);
            command.env_remove("TF_CLI_ARGS").env_remove("TF_CLI_ARGS_show").stdout(json).stderr(errors);
            Ok(command.status().map_err(|error| self.cannot_start(error))?.success())
        };
        // OpenTofu needs the variables to open an encrypted plan, and Terraform refuses them.
        let is_shown: Result<bool> = show(&[], Stdio::null());
        if is_shown? || show(&variable_arguments(&self.arguments), Stdio::inherit())? {
            return Ok(());
        }
        Err(ErrorKind::Io.error("the engine cannot show its own plan as JSON").help("its reason is above"))
    }

    fn save(&self, order: &Order, saved: &SavedPlan) -> Result<()> {
        let places = Places::around(working_directory()?, &order.checkout);
        let json = fs::read(self.exchange.plan_json()).map_err(cannot("read the plan's JSON"))?;
        let since =
            self.exchange.ready_since(&places.directory).map_err(cannot("tell what the plan built"))?;
        fs::create_dir_all(&saved.0).map_err(cannot("save the plan"))?;
        built::pack(
            &places,
            since,
            saved,
            order.max_built_bytes,
            self.environment.non_empty("CI_JOB_TOKEN"),
        )?;
        fs::copy(&order.plan_file, saved.plan_file()).map_err(cannot("save the plan"))?;
        // Without it, a provider that is released before the apply makes the engine refuse the plan.
        if let Ok(lock) = fs::read(".terraform.lock.hcl") {
            fs::write(saved.lock_file(), lock).map_err(cannot("save the lock file"))?;
        }
        let is_destroy = self.arguments.contains(&"-destroy".into());
        saved.keep(&Circumstances {
            variables: PlannedVariables::of(&json, self.environment)?,
            paths: PlannedPaths::of(places, &json),
            mocked: if is_destroy { 0 } else { self.exchange.empty_outputs() },
        })
    }
}
