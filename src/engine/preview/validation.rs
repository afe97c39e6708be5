//! Validates a stack that cannot be planned yet, so that a mistake in its code fails it all the same.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::stand_ins::StandIns;
use super::{PlannedUpstream, guard};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::call::{Answer, Call};
use crate::engine::channel::EngineRun;
use crate::engine::process::Output;
use crate::engine::upstream::OutputFetcher;
use crate::engine::{Section, Terragrunt, locked};
use crate::path::RepoPath;

impl Terragrunt<'_> {
    /// Fails if the engine finds a mistake. Gives false if Terragrunt cannot get as far without real outputs.
    pub fn validate(&self, upstream: &BTreeMap<RepoPath, PlannedUpstream>) -> Result<bool> {
        // If Terragrunt fails on every stand-in, it may still get there with the old outputs, or with its mocks.
        for stand_ins in
            StandIns::all().map(Some).chain([None]).take(if upstream.is_empty() { 1 } else { usize::MAX })
        {
            match self.validate_with(upstream, stand_ins)? {
                Some(true) => return Ok(true),
                Some(false) => {
                    return Err(
                        Diagnostic::error("the code is not valid").help("the engine's error is above")
                    );
                }
                None => {}
            }
        }
        Ok(false)
    }

    /// `None` if the engine was not called.
    fn validate_with(
        &self,
        upstream: &BTreeMap<RepoPath, PlannedUpstream>,
        stand_ins: Option<StandIns>,
    ) -> Result<Option<bool>> {
        let overlay = |stack: &RepoPath, outputs: &mut _| {
            stand_ins
                .zip(upstream.get(stack))
                .into_iter()
                .for_each(|(it, planned)| it.lay_over(&planned.outputs, outputs));
        };
        let (outputs, is_valid) = (OutputFetcher::new(self, Some(&overlay)), Mutex::new(None));
        let answer = |call: &Call| {
            let answer = match &*call.arguments.command {
                // The backend's settings may hold stand-ins.
                "init" if self.is_own(call) => {
                    let arguments =
                        call.all_arguments().without(&["backend-config", "backend"]).with(["-backend=false"]);
                    self.init(call, EngineRun::exactly(&arguments))?
                }
                "validate" if self.is_own(call) => {
                    Answer::status(call.run(EngineRun::of(&call.arguments))?.code)
                }
                _ => return outputs.answer(call),
            };
            let has_passed = matches!(answer, Answer::Exit { code: 0, .. });
            *locked(&is_valid) = (!has_passed || call.arguments.command == "validate").then_some(has_passed);
            Ok(answer)
        };
        let mut command = self.command();
        guard(command.arg("validate"));
        self.run(command, Output::Logged("terragrunt validate", Section::Open), &answer)?;
        self.site.session.interrupt.check()?;
        Ok(*locked(&is_valid))
    }
}
