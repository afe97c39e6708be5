//! Finds the inputs, and the parts of inputs, that are computed from an unknown output.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::Value;

use super::stand_ins::StandIns;
use super::{PlannedUpstream, UnknownReaches, guard};
use crate::diagnostic::Result;
use crate::engine::Terragrunt;
use crate::engine::call::{Answer, Call};
use crate::engine::code::{WorkingCode, files_in, is_automatic_var_file};
use crate::engine::errors::ErrorReport;
use crate::engine::process::Output;
use crate::engine::upstream::OutputFetcher;
use crate::hcl::syntax::{self, Expression, Form};
use crate::path::RepoPath;
use crate::plan::PlannedValue;
use crate::repo::tree;
use crate::stack::terragrunt::Destination;

/// Terragrunt's errors for a value of the wrong form, which a stand-in may well be.
const WRONG_FORM: [&str; 7] = [
    "Invalid function argument",
    "Error in function call",
    "Invalid index",
    "Invalid operand",
    "Iteration over non-iterable value",
    "Invalid template interpolation value",
    "Unsuitable value type",
];

/// The root variables that are unknown, wholly or in part.
pub type UnknownVariables = BTreeMap<String, PlannedValue>;
type Upstream = BTreeMap<RepoPath, PlannedUpstream>;

#[derive(Default)]
pub struct UnknownInputs {
    /// The two values of each input that differs between the sets of stand-ins.
    differing: BTreeMap<String, [Value; 2]>,
    /// Terragrunt could evaluate the configuration with no set of stand-ins.
    has_failed: bool,
}

/// A use of an output that is unknown.
struct UnknownUse<'a> {
    stack: &'a RepoPath,
    /// `None` if it is not known.
    destination: Option<&'a Destination>,
}

fn unknown_uses<'a>(terragrunt: &'a Terragrunt, upstream: &'a Upstream) -> Vec<UnknownUse<'a>> {
    let execution = &terragrunt.execution;
    let mut found = Vec::new();
    for (stack, planned) in upstream.iter().filter(|(_, planned)| planned.outputs.has_unknown_at(&[""; 0])) {
        // A stack file's directory gives the outputs of its units.
        let is_unseen = !execution.is_known
            || execution.has_unknown_dependencies
            || execution.dependencies.iter().any(|it| {
                it.target != *stack && stack.is_within(&it.target) && !terragrunt.files.has_config(&it.target)
            });
        found.extend(is_unseen.then_some(UnknownUse { stack, destination: None }));
        let blocks = execution.dependencies.iter().filter(|dependency| dependency.target == *stack);
        let uses = blocks.flat_map(|dependency| execution.uses_of(dependency));
        let unknown = uses.filter(|used| planned.outputs.has_unknown_at(used.path));
        found.extend(unknown.map(|used| UnknownUse { stack, destination: used.destination }));
    }
    found.retain(|used| used.destination != Some(&Destination::LaterHook));
    found
}

/// The stacks whose unknown outputs the configuration uses.
pub fn sources_of_unknowns(terragrunt: &Terragrunt, upstream: &Upstream) -> BTreeSet<RepoPath> {
    unknown_uses(terragrunt, upstream).into_iter().map(|used| used.stack.clone()).collect()
}

pub enum InputSearch {
    /// The stand-ins to plan with, and the inputs that they reach.
    Found(StandIns, UnknownInputs),
    /// An unknown reaches a setting.
    Blocked(UnknownReaches),
}

pub fn find(terragrunt: &Terragrunt, upstream: &Upstream) -> Result<InputSearch> {
    let uses = unknown_uses(terragrunt, upstream);
    if let Some(name) = uses
        .iter()
        .find_map(|it| if let Some(Destination::Setting(name)) = it.destination { Some(name) } else { None })
    {
        return Ok(InputSearch::Blocked(UnknownReaches::Setting(name.to_string())));
    }
    if uses.is_empty() {
        return Ok(InputSearch::Found(StandIns::default(), UnknownInputs::default()));
    }
    let has_render = has_render(terragrunt)?;
    for stand_ins in StandIns::all() {
        let Some(first) = render(terragrunt, upstream, stand_ins, has_render)? else { continue };
        let Some(second) = render(terragrunt, upstream, stand_ins.second(), has_render)? else { continue };
        let is_traced = uses.iter().all(|used| used.destination.is_some());
        let settings = ["remote_state", "generate", "terraform", "iam_role"];
        if let Some(name) = settings.into_iter().find(|name| !is_traced && first[name] != second[name]) {
            return Ok(InputSearch::Blocked(UnknownReaches::Setting(name.into())));
        }
        // An input such as `timestamp()` differs too, and is known all the same.
        let is_reached = |name: &str| {
            uses.iter()
                .any(|it| !matches!(it.destination, Some(Destination::Input(Some(own))) if **own != *name))
        };
        let [first, second] = [first, second].map(|mut config| config["inputs"].take());
        let names =
            [&first, &second].into_iter().filter_map(Value::as_object).flat_map(|inputs| inputs.keys());
        let differing = names.filter(|name| first[name] != second[name] && is_reached(name));
        let differing =
            differing.map(|name| (name.clone(), [first[name].clone(), second[name].clone()])).collect();
        return Ok(InputSearch::Found(stand_ins, UnknownInputs { differing, has_failed: false }));
    }
    // The plan shows Terragrunt's error, which may have another cause.
    Ok(InputSearch::Found(
        StandIns::default(),
        UnknownInputs { has_failed: true, ..UnknownInputs::default() },
    ))
}

/// Whether Terragrunt has `render`, which replaced `render-json`. Some builds do not know their own version.
fn has_render(terragrunt: &Terragrunt) -> Result<bool> {
    let mut command = terragrunt.command();
    command.arg("--help");
    let (finished, _) = terragrunt.run(command, Output::Withheld, &|_| Ok(Answer::PassThrough))?;
    Ok(ErrorReport(finished.tail).all(r"(?m)^ +(render\S*) ") != ["render-json"])
}

/// The evaluated configuration. It holds every input, so it stays out of the log.
fn render(
    terragrunt: &Terragrunt,
    upstream: &Upstream,
    stand_ins: StandIns,
    has_render: bool,
) -> Result<Option<Value>> {
    let (file, mut command) = (terragrunt.scratch("rendered.json"), terragrunt.command());
    let _ = fs::remove_file(&file);
    match has_render {
        true => command.args(["render", "--json", "--write", "--out"]).arg(&file),
        false => command.args(["render-json", "--terragrunt-json-out"]).arg(&file),
    };
    guard(&mut command);
    let overlay = |stack: &RepoPath, outputs: &mut _| {
        upstream.get(stack).into_iter().for_each(|it| stand_ins.lay_over(&it.outputs, outputs))
    };
    let outputs = OutputFetcher::new(terragrunt, Some(&overlay));
    let (finished, _) = terragrunt.run(command, Output::Withheld, &|call| outputs.answer(call))?;
    let rendered = fs::read(file).ok().filter(|_| finished.status.success());
    // It passes over some errors, and then leaves the inputs out.
    Ok(rendered
        .and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok())
        .filter(|config| config["inputs"].is_object()))
}

impl UnknownInputs {
    pub fn is_empty(&self) -> bool {
        self.differing.is_empty()
    }

    pub fn may_fail_terragrunt(&self, report: &ErrorReport) -> bool {
        let on_an_output = report.0.contains("dependency.").then_some("Unsupported attribute");
        self.has_failed && report.has_only(&Vec::from_iter(WRONG_FORM.into_iter().chain(on_an_output)))
    }

    /// The stack whose unknown output is tested, or goes into an input that looks known all the same.
    pub fn decided_by(
        &self,
        terragrunt: &Terragrunt,
        upstream: &Upstream,
        variables: &BTreeSet<String>,
    ) -> Option<RepoPath> {
        let (execution, uses) = (&terragrunt.execution, unknown_uses(terragrunt, upstream));
        let looks_known = uses.iter().find(|used| match used.destination {
            Some(Destination::Input(Some(name))) => {
                variables.contains(&**name) && !self.differing.contains_key(&**name)
            }
            _ => self.has_failed,
        });
        let is_tested = |stack: &&RepoPath| {
            let labels = Vec::from_iter(
                execution.dependencies.iter().filter(|it| it.target == **stack).map(|it| &it.label),
            );
            let mut decisions = execution
                .decisions
                .iter()
                .filter(|it| it.label.as_ref().is_none_or(|label| labels.contains(&label)));
            decisions.any(|decision| upstream[*stack].outputs.has_unknown_at(&decision.path))
        };
        looks_known
            .map(|used| used.stack)
            .or_else(|| uses.iter().map(|used| used.stack).find(is_tested))
            .cloned()
    }

    /// The inputs that the root module takes, with the known parts that this run has given them.
    pub fn variables(
        &self,
        call: &Call,
        code: &WorkingCode,
        set_outside: &dyn Fn(&str) -> bool,
    ) -> UnknownVariables {
        let overridden = if self.is_empty() { BTreeSet::new() } else { set_by_files_and_flags(call) };
        let blocks = code.root().into_iter().flat_map(|root| root.blocks()).map(|(_, block)| block);
        let declarations: Vec<_> = blocks.filter(|block| &*block.kind == "variable").collect();
        let variable = |(name, [first, second]): (&String, &[Value; 2])| {
            let mut own = declarations.iter().filter(|block| block.label(0) == name).peekable();
            own.peek().filter(|_| !overridden.contains(name) && !set_outside(name))?;
            // Any other variable takes its input as one text.
            if own.filter_map(|block| block.body.attribute("type")).all(is_primitive) {
                return Some((name.clone(), PlannedValue::Unknown("string".into())));
            }
            let given =
                call.variable(&format!("TF_VAR_{name}")).and_then(|text| serde_json::from_str(text).ok());
            Some((name.clone(), partly_known(given.as_ref().unwrap_or(first), first, second)))
        };
        self.differing.iter().filter_map(variable).collect()
    }
}

fn is_primitive(r#type: &Expression) -> bool {
    matches!(&r#type.form, Form::Variable(name) | Form::String(name) if matches!(&**name, "string" | "number" | "bool"))
}

/// A value that is unknown wherever two others differ.
fn partly_known(value: &Value, first: &Value, second: &Value) -> PlannedValue {
    match (value, first, second) {
        _ if first == second => PlannedValue::Plain(value.clone()),
        (Value::Object(fields), Value::Object(a), Value::Object(b))
            if a.len() == b.len() && a.keys().all(|key| b.contains_key(key)) =>
        {
            PlannedValue::Object(
                fields
                    .iter()
                    .map(|(key, it)| (key.clone(), partly_known(it, &first[key], &second[key])))
                    .collect(),
            )
        }
        (Value::Array(items), Value::Array(a), Value::Array(b))
            if a.len() == b.len() && a.len() == items.len() =>
        {
            let items = items.iter().zip(a.iter().zip(b)).map(|(item, (a, b))| partly_known(item, a, b));
            PlannedValue::List { items: items.collect(), is_set: false }
        }
        _ => PlannedValue::Unknown(Value::Null),
    }
}

/// The variables that a var-file or a `-var` sets. Those win over an input.
fn set_by_files_and_flags(call: &Call) -> BTreeSet<String> {
    let arguments = call.all_arguments();
    let named = arguments.values("var-file").map(|name| call.directory.join(name));
    let named = named.filter_map(|path| Some((path.clone(), tree::decode(fs::read(path).ok()?))));
    // Terragrunt passes a null input in a file. That a stand-in made it null says nothing.
    let automatic =
        files_in(&call.directory, |name| is_automatic_var_file(name) && !name.starts_with(".terragrunt-"));
    let files = automatic.into_iter().chain(named).filter_map(|(path, text)| {
        syntax::parse(&RepoPath::root().child(&path.file_name()?.to_string_lossy()), &text).ok()
    });
    let in_files = files.flat_map(|file| file.body.attributes).map(|attribute| attribute.name.to_string());
    in_files
        .chain(arguments.values("var").filter_map(|pair| Some(pair.split_once('=')?.0.to_owned())))
        .collect()
}
