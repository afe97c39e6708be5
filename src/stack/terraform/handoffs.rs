//! Values that pass between stacks with no `dependency` block: remote state and SSM parameters.

use std::convert::Infallible;
use std::sync::Arc;

use super::address::{Address, BackendSettings};
use super::aws::AwsPlace;
use super::backend::settings_of;
use super::module::Module;
use crate::diagnostic::Span;
use crate::hcl::eval::{Cause, Evaluator, Value, across};
use crate::hcl::syntax::{Block, HOLE};

pub struct HiddenRead {
    pub of: Handoff,
    /// The data source's own name.
    pub label: String,
    /// `data.TYPE.NAME`, or `module.NAME` for a read inside a call.
    pub name_in_root: String,
    /// The cause of the unknown part of the address.
    pub doubt: Option<Arc<Cause>>,
    /// For a parameter: the account and the region where it is looked up.
    pub place: AwsPlace,
    pub span: Span,
}

#[derive(PartialEq)]
pub struct ParameterWrite {
    /// The parameter's name without its leading slash. It may have holes.
    pub name: String,
    pub place: AwsPlace,
}

#[derive(PartialEq)]
pub enum Handoff {
    /// A state. The address is `None` if even the backend is unknown.
    State(Option<Address>),
    /// A name, without its leading slash. It may have holes.
    Parameter(String),
    /// Every parameter whose name starts with this.
    ParametersUnder(String),
}

impl Handoff {
    /// The state's key or the parameter's name.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::State(address) => Some(&address.as_ref()?.key),
            Self::Parameter(name) | Self::ParametersUnder(name) => Some(name),
        }
    }
}

pub fn is_handoff(block: &Block) -> bool {
    matches!(
        (&*block.kind, block.label(0)),
        ("data", "terraform_remote_state" | "aws_ssm_parameters_by_path")
            | ("data" | "ephemeral" | "resource", "aws_ssm_parameter")
    )
}

impl Module<'_> {
    pub(super) fn find_handoffs(&self, block: &Block, evaluator: &Evaluator) {
        if !is_handoff(block) {
            return;
        }
        let argument = |name| block.body.attribute(name).map(|value| evaluator.value(value));
        // An ephemeral parameter is named by its ARN.
        let name =
            ["name", "arn"].into_iter().find_map(argument).filter(|_| block.label(0) == "aws_ssm_parameter");
        let place = match name.as_ref().and_then(Value::with_holes).and_then(|text| AwsPlace::of_arn(&text)) {
            Some(place) => place,
            None if block.label(0).starts_with("aws_") => self.aws_place(block, evaluator),
            None => AwsPlace::default(),
        };
        let found = match block.label(0) {
            "terraform_remote_state" => {
                let as_block =
                    || block.body.blocks("config").next().map(|config| settings_of(&config.body, evaluator));
                let config = argument("config").or_else(as_block).unwrap_or(Value::Null);
                self.states(
                    &argument("backend").unwrap_or(Value::Null),
                    &config,
                    &argument("workspace").unwrap_or(Value::Null),
                )
            }
            "aws_ssm_parameters_by_path" => {
                parameters(argument("path"), |path| Handoff::ParametersUnder(path + "/"))
            }
            _ => parameters(name, Handoff::Parameter),
        };
        let mut analysis = self.run.analysis.borrow_mut();
        for (of, doubt) in found {
            match of {
                Handoff::Parameter(name) if &*block.kind == "resource" => {
                    // A name that is wholly unknown would put every read in doubt.
                    let says_something = name.contains(|next| next != HOLE && next != '/');
                    analysis
                        .parameter_writes
                        .extend(says_something.then(|| ParameterWrite { name, place: place.clone() }));
                }
                of => {
                    let (label, span) = (block.label(1).to_owned(), evaluator.span(block.position));
                    if !analysis
                        .hidden_reads
                        .last()
                        .is_some_and(|last| last.span == span && last.of == of && last.place == place)
                    {
                        analysis.hidden_reads.push(HiddenRead {
                            of,
                            label,
                            name_in_root: self.name_in_root(block),
                            doubt,
                            place: place.clone(),
                            span,
                        });
                    }
                }
            }
        }
    }

    /// Each address that a read may have.
    fn states(&self, kind: &Value, config: &Value, workspace: &Value) -> Vec<(Handoff, Option<Arc<Cause>>)> {
        const NAMING: [&str; 4] = ["key", "prefix", "path", "address"];
        let mut found = Vec::new();
        for config in config.candidates() {
            let naming = NAMING.map(|name| config.attribute(name).unwrap_or(Value::Null));
            let choices = [&naming[..], &[kind.clone(), workspace.clone()]].concat();
            let Ok::<_, Infallible>(_) = across(&choices, |chosen| {
                let setting = |name: &str| match NAMING.iter().position(|naming| *naming == name) {
                    Some(index) => Some(chosen[index].clone()),
                    None => config.attribute(name),
                };
                let environment =
                    |name: &str| self.run.variables.environment(name).filter(|_| name != "TF_HTTP_ADDRESS");
                let (kind, workspace, stack) =
                    (&chosen[NAMING.len()], &chosen[NAMING.len() + 1], &self.run.bases[0]);
                let backend = BackendSettings {
                    setting: &setting,
                    environment: &environment,
                    workspace,
                    stack,
                    recorder: self.run.recorder,
                };
                let doubt = chosen
                    .iter()
                    .chain([config])
                    .find_map(Value::unknown)
                    .map(|unknown| unknown.cause.clone());
                found.push((Handoff::State(kind.as_str().and_then(|kind| backend.address(kind))), doubt));
                Ok(Value::Null)
            });
        }
        found
    }
}

fn parameters(
    name: Option<Value>,
    handoff: impl Fn(String) -> Handoff,
) -> Vec<(Handoff, Option<Arc<Cause>>)> {
    let each = name.iter().flat_map(Value::candidates).filter_map(|candidate| {
        let text = candidate.with_holes()?;
        // A read may use an ARN, and may add a version or a label after a colon.
        let name = text.split_once(":parameter").map_or(&*text, |(_, name)| name);
        let name = name.split(':').next().unwrap_or(name).trim_matches('/');
        Some((handoff(name.to_owned()), candidate.unknown().map(|unknown| unknown.cause.clone())))
    });
    each.collect()
}
