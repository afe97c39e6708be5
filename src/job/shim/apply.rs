//! The engine's `apply`. Terragrunt has done all its copying by now, so what the plan built can be put back.

use super::built::{self, Places};
use super::variables::without_variables;
use super::{EngineCall, EngineOutcome, Order, working_directory};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};

impl EngineCall<'_> {
    pub(super) fn apply(&self, order: &Order) -> Result<EngineOutcome> {
        let saved = order.saved.as_ref().ok_or_else(|| ErrorKind::Io.error("there is no saved plan"))?;
        let planned = saved.circumstances()?;
        if self.exchange.empty_outputs() < planned.mocked {
            return Err(Diagnostic::error(
                "the plan holds mock outputs of a dependency that has real ones by now",
            )
            .help("run the plan job again"));
        }
        let places = Places::around(working_directory()?, &order.checkout);
        if places.copy.is_some() != planned.paths.places.copy.is_some() {
            return Err(Diagnostic::error(
                "Terragrunt runs the engine in another kind of directory than it did for the plan",
            )
            .help("give both jobs the same version of Terragrunt"));
        }
        built::unpack(&places, saved)?;
        let mut command = self.command(&without_variables(&self.arguments, &order.plan_file));
        let _links = planned.paths.revive(&places, &mut command)?;
        let _set_aside = planned.variables.withhold(&mut command)?;
        Ok(if self.supervise(&mut command)?.success() { EngineOutcome::Done } else { EngineOutcome::Failed })
    }
}
