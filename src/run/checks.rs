//! `pipeline.checks`: the team's own commands, each of which can refuse a plan.

use std::path::Path;
use std::process::Command;

use super::Run;
use crate::diagnostic::{Diagnostic, Result};

impl Run<'_> {
    pub(super) fn run_checks(&self, plan_json: &Path) -> Result<()> {
        let checks = &self.settings.pipeline.checks;
        // They are this commit's, and so are the scripts and the policies that they name.
        if let Some(own) = self.own_commit.get().filter(|_| !checks.is_empty()) {
            self.repository()?.switch_to(own)?;
        }
        // As a runner does with a job's script.
        let shell: &[_] = if which::which("bash").is_ok() { &["bash", "-o", "pipefail"] } else { &["sh"] };
        for (line, number) in checks.iter().zip(1..) {
            let mut command = Command::new(shell[0]);
            command.args(&shell[1..]).arg("-ec").arg(line).envs(self.site.environment.iter());
            command.env("TGPIPE_PLAN_JSON", plan_json);
            let title = format!("Check {number}: {}", line.lines().next().unwrap_or_default());
            if !self.site.run_program(command, &title)?.success() {
                return Err(Diagnostic::error(format!("check {number} refused the plan")).help(
                    "its output is above, and it stands under `pipeline.checks`; the plan is not kept",
                ));
            }
        }
        Ok(())
    }
}
