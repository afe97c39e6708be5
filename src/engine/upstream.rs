//! The outputs that Terragrunt fetches from other stacks during one run.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::{Map, Value};

use super::call::{Answer, Call};
use super::channel::{EngineRun, Stdout};
use super::{Terragrunt, locked};
use crate::diagnostic::Result;
use crate::path::RepoPath;

/// A stack's outputs as `output -json` prints them: each with its `value`, its `type` and `sensitive`.
pub type PrintedOutputs = Map<String, Value>;

/// Changes a stack's outputs before Terragrunt sees them. Only previews have one.
pub type Overlay<'a> = dyn Fn(&RepoPath, &mut PrintedOutputs) + Sync + 'a;

pub struct OutputFetcher<'a> {
    terragrunt: &'a Terragrunt<'a>,
    overlay: Option<&'a Overlay<'a>>,
    fetched: Mutex<BTreeMap<RepoPath, PrintedOutputs>>,
}

impl<'a> OutputFetcher<'a> {
    pub fn new(terragrunt: &'a Terragrunt<'a>, overlay: Option<&'a Overlay<'a>>) -> Self {
        Self { terragrunt, overlay, fetched: Mutex::default() }
    }

    /// What Terragrunt has been given so far, by stack.
    pub fn fetched(&self) -> BTreeMap<RepoPath, PrintedOutputs> {
        locked(&self.fetched).clone()
    }

    /// Answers any call that is not the run's own work.
    pub fn answer(&self, call: &Call) -> Result<Answer> {
        let Terragrunt { owners, stack: own, site, .. } = self.terragrunt;
        let (arguments, printed) = (&call.arguments, &site.session.printed_outputs);
        let stack = owners.of(&call.directory).filter(|stack| stack != own);
        let known =
            stack.as_ref().filter(|_| self.overlay.is_some()).and_then(|it| locked(printed).get(it).cloned());
        match (&*arguments.command, stack) {
            // With this flag, Terragrunt prepares a directory only to read the outputs in it.
            ("init", _) if known.is_some() && arguments.values("get").eq(["false"]) => Ok(Answer::status(0)),
            ("init", _) => self.terragrunt.init(call, EngineRun::of(arguments)),
            ("output", Some(stack)) if arguments.has("json") && arguments.operands.is_empty() => {
                let stdout = match known {
                    Some(stdout) => stdout,
                    None => {
                        match call.run(EngineRun { stdout: Stdout::Captured, ..EngineRun::of(arguments) })? {
                            end if end.code == 0 => end.stdout,
                            end => return Ok(Answer::Exit { code: end.code, stdout: end.stdout }),
                        }
                    }
                };
                let Some(mut outputs) = parse_outputs(&stdout) else {
                    return Ok(Answer::Exit { code: 0, stdout });
                };
                let stdout = match self.overlay {
                    None => stdout,
                    Some(overlay) => {
                        locked(printed).insert(stack.clone(), stdout);
                        overlay(&stack, &mut outputs);
                        format!("{}\n", Value::from(outputs.clone()))
                    }
                };
                locked(&self.fetched).insert(stack, outputs);
                Ok(Answer::Exit { code: 0, stdout })
            }
            _ => Ok(Answer::PassThrough),
        }
    }
}

/// A wrapper around the engine may print lines of its own before the JSON.
pub fn parse_outputs(stdout: &str) -> Option<PrintedOutputs> {
    let start = if stdout.starts_with('{') { 0 } else { stdout.find("\n{")? };
    serde_json::Deserializer::from_str(&stdout[start..]).into_iter().next()?.ok()
}
