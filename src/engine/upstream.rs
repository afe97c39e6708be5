//! The outputs that Terragrunt fetches from other stacks during one run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use serde_json::{Map, Value};

use super::arguments::Arguments;
use super::call::{Answer, Call};
use super::channel::{EngineRun, Stdout};
use super::places::is_temporary;
use super::state::Backend;
use super::{StateLocation, Terragrunt, locked};
use crate::diagnostic::{Diagnostic, Result};
use crate::path::RepoPath;

/// A stack's outputs as `output -json` prints them: each with its `value`, its `type` and `sensitive`.
pub type PrintedOutputs = Map<String, Value>;

/// Changes a stack's outputs before Terragrunt sees them. Only previews have one.
pub type Overlay<'a> = dyn Fn(&RepoPath, &mut PrintedOutputs) + Sync + 'a;

pub struct OutputFetcher<'a> {
    terragrunt: &'a Terragrunt<'a>,
    overlay: Option<&'a Overlay<'a>>,
    fetched: Mutex<BTreeMap<RepoPath, PrintedOutputs>>,
    asked_by_commands: Mutex<BTreeSet<RepoPath>>,
}

impl<'a> OutputFetcher<'a> {
    pub fn new(terragrunt: &'a Terragrunt<'a>, overlay: Option<&'a Overlay<'a>>) -> Self {
        Self { terragrunt, overlay, fetched: Mutex::default(), asked_by_commands: Mutex::default() }
    }

    /// What Terragrunt has been given so far, by stack.
    pub fn fetched(&self) -> BTreeMap<RepoPath, PrintedOutputs> {
        locked(&self.fetched).clone()
    }

    /// The stacks whose outputs a hook or a `run_cmd` has read. It got their real values, also in a preview.
    pub fn asked_by_commands(&self) -> BTreeSet<RepoPath> {
        locked(&self.asked_by_commands).clone()
    }

    /// Answers any call that is not the run's own work.
    pub fn answer(&self, call: &Call) -> Result<Answer> {
        let (arguments, printed) = (&call.arguments, &self.terragrunt.site.session.printed_outputs);
        let is_fetch =
            &*arguments.command == "output" && arguments.has("json") && arguments.operands.is_empty();
        let stack = if is_fetch { self.fetched_stack(call)? } else { self.stack_by_directory(call) };
        let known =
            stack.as_ref().filter(|_| self.overlay.is_some()).and_then(|it| locked(printed).get(it).cloned());
        match (&*arguments.command, stack) {
            // With this flag, Terragrunt prepares a directory only to read the outputs in it.
            ("init", _) if known.is_some() && arguments.values("get").eq(["false"]) => Ok(Answer::status(0)),
            ("init", _) => self.terragrunt.init(call, EngineRun::of(arguments)),
            ("output", Some(stack)) if !is_fetch || !self.may_depend_on(&stack) => {
                let all = call.run(EngineRun::silently(&Arguments::of("output").with(["-json"])))?;
                if let Some(outputs) = parse_outputs(&all.stdout) {
                    locked(&self.fetched).entry(stack.clone()).or_insert(outputs);
                }
                locked(&self.asked_by_commands).insert(stack);
                Ok(Answer::PassThrough)
            }
            ("output", Some(stack)) => {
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

    /// Whether a `dependency` block may name a stack, or the stack file that it comes from.
    fn may_depend_on(&self, stack: &RepoPath) -> bool {
        let Terragrunt { execution, upstream, files, .. } = self.terragrunt;
        !execution.is_known
            || execution.has_unknown_dependencies
            || upstream.iter().any(|it| it == stack || stack.is_within(it) && !files.has_config(it))
    }

    /// The other stack that a call is for, if its directory tells that.
    fn stack_by_directory(&self, call: &Call) -> Option<RepoPath> {
        let Terragrunt { owners, stack: own, borrowed, .. } = self.terragrunt;
        let is_certain = borrowed.is_empty() || !is_temporary(&call.directory);
        owners.of(&call.directory).filter(|stack| is_certain && stack != own)
    }

    /// The other stack whose outputs a call reads. For a `dependency` block in a read configuration, an old
    /// Terragrunt works in the cache of the stack that reads it, and only the backend tells whose state that is.
    fn fetched_stack(&self, call: &Call) -> Result<Option<RepoPath>> {
        let Terragrunt { owners, stack: own, borrowed, site, .. } = self.terragrunt;
        let by_directory = self.stack_by_directory(call);
        if by_directory.is_some() || !is_temporary(&call.directory) {
            return Ok(by_directory);
        }
        let reached = StateLocation::of(&Backend::of(call), site.root);
        let agreeing = borrowed.iter().filter_map(|(stack, state)| Some((stack, state.as_ref()?)));
        let agreeing = Vec::from_iter(agreeing.filter(|(_, state)| state.agrees_with(&reached)));
        let named = agreeing.iter().find(|(_, state)| state.can_be_recognised());
        match (named, &agreeing[..], owners.of(&call.directory).filter(|stack| stack != own)) {
            (Some((stack, _)), ..) | (_, [(stack, _)], None) => Ok(Some((*stack).clone())),
            (_, [], Some(stack)) => Ok(Some(stack)),
            _ => Err(Diagnostic::error("tgpipe cannot tell which stack's outputs Terragrunt is reading").help(
                "move the `dependency` block out of the configuration that `read_terragrunt_config` reads, \
                 or use Terragrunt 1.x",
            )),
        }
    }
}

/// A wrapper around the engine may print lines of its own before the JSON.
pub fn parse_outputs(stdout: &str) -> Option<PrintedOutputs> {
    let start = if stdout.starts_with('{') { 0 } else { stdout.find("\n{")? };
    serde_json::Deserializer::from_str(&stdout[start..]).into_iter().next()?.ok()
}
