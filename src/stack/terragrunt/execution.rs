//! How Terragrunt runs a stack: its engine, its hooks, its mocks, and where it puts its dependencies' outputs.
//!
//! Selection needs none of this, so it is evaluated apart, for the stacks that run.

use std::collections::{BTreeMap, BTreeSet};

use super::config::{Config, Section};
use super::decisions::{Decision, decisions_in};
use super::hook::Hook;
use super::{Dependency, Generated, Loader};
use crate::hcl::eval::{Budget, Origin, Term, Value};
use crate::hcl::syntax::{self, Name};
use crate::path::RepoPath;
use crate::stack::reads::{ReadKind, Recorder, Revision};

#[derive(Default)]
pub struct Execution {
    /// False if the configuration could not be evaluated. The other fields are then empty.
    pub is_known: bool,
    /// The value of `terraform_binary`.
    pub engine: Option<String>,
    /// The value of `terraform.source`, if that is not a path. The text has holes where it is unknown.
    pub remote_source: Option<String>,
    /// The backend that its `remote_state` names, with the settings that are known text.
    pub backend: Option<(String, BTreeMap<String, String>)>,
    pub hooks: Vec<Hook>,
    /// The files that `generate` blocks and `remote_state` write.
    pub generated_files: BTreeSet<String>,
    pub dependencies: Vec<Dependency>,
    pub has_unknown_dependencies: bool,
    /// Where the outputs of dependencies go. `None` if a use may have been missed.
    uses: Option<Vec<(Origin, Destination)>>,
    /// The outputs that a condition or a `try` looks at.
    pub decisions: Vec<Decision>,
    /// Whether a hook, an `extra_arguments` block or a mock is set for `plan` and `apply`, but not for `destroy`.
    pub is_set_up_only_for_apply: bool,
}

/// The part of a configuration that a value goes into.
#[derive(Clone, PartialEq)]
pub enum Destination {
    /// An input. Its name is `None` if it is not known.
    Input(Option<Name>),
    /// A hook that no plan runs.
    LaterHook,
    /// Any other attribute or block, by its name, such as `remote_state` or `generate`.
    Setting(Name),
}

/// One use of a dependency's outputs.
pub struct OutputUse<'a> {
    /// The output's name, and the attributes below it. Empty if all outputs are used.
    pub path: &'a [Name],
    /// Where the value goes; `None` if that is not known.
    pub destination: Option<&'a Destination>,
}

impl Execution {
    pub fn of(sources: &Revision, stack: &RepoPath, generated: Option<&Generated>) -> Self {
        let generated = generated.map(|unit| unit.traced.as_deref().unwrap_or(unit));
        let recorder = Recorder::new(sources, stack, Budget::FULL).traced();
        let loader = Loader::new(&recorder, stack, generated);
        let file = loader.config_file().and_then(|node| recorder.parse_once(node));
        let config = file.and_then(|file| loader.load(&file, generated));
        let Some(config) = config.ok().filter(|_| generated.is_none_or(|unit| unit.fault.is_none())) else {
            return Self::default();
        };
        let declared = loader.declared();
        let hooks: Vec<_> = config.sections.iter().filter_map(Hook::of).collect();
        let reads = recorder.reads().into_iter().filter(|read| matches!(read.kind, ReadKind::Config));
        let files = BTreeSet::from_iter(reads.map(|read| read.path));
        let files = files.iter().filter_map(|path| syntax::parse(path, &sources.index.text(path)?).ok());
        Self {
            is_known: true,
            engine: config.attribute("terraform_binary").and_then(|it| Some(it.value.as_str()?.to_owned())),
            remote_source: remote_source(&config, stack, &recorder),
            backend: backend(&config),
            generated_files: generated_files(&config),
            uses: uses(&config),
            decisions: files.flat_map(|file| decisions_in(&file.body)).collect(),
            is_set_up_only_for_apply: config.sections.iter().any(is_set_up_only_for_apply),
            dependencies: declared.dependencies,
            has_unknown_dependencies: !declared.unknown.is_empty(),
            hooks,
        }
    }

    /// The uses of the outputs that one `dependency` block fetches.
    pub fn uses_of<'a>(&'a self, dependency: &Dependency) -> Vec<OutputUse<'a>> {
        let Some(uses) = &self.uses else { return vec![OutputUse { path: &[], destination: None }] };
        let through_block = |(Origin { root, names }, destination): &'a (Origin, Destination)| {
            let is_block = **root == *dependency.declared_in.as_str()
                && names.first().is_none_or(|label| *label == dependency.label)
                && names.get(1).is_none_or(|field| &**field == "outputs");
            is_block
                .then(|| OutputUse { path: names.get(2..).unwrap_or(&[]), destination: Some(destination) })
        };
        uses.iter().filter(|_| !dependency.label.is_empty()).filter_map(through_block).collect()
    }
}

impl OutputUse<'_> {
    /// Whether the use can matter to a plan whose root module declares these variables, or to that plan's apply.
    pub fn matters_to(&self, variables: &BTreeSet<String>) -> bool {
        !matches!(self.destination, Some(Destination::Input(Some(name))) if !variables.contains(&**name))
    }
}

fn uses(config: &Config) -> Option<Vec<(Origin, Destination)>> {
    let mut parts = Vec::new();
    for field in &config.attributes {
        if &*field.name != "inputs" {
            parts.push((Term::of((), &[&field.value]), Destination::Setting(field.name.clone())));
            continue;
        }
        for (name, value) in field.value.certain_attributes().into_iter().flatten() {
            parts.push((Term::of((), &[value]), Destination::Input(Some(name.clone()))));
        }
        if field.value.unknown().is_some() {
            parts.push((Term::of((), &[&field.value]), Destination::Input(None)));
        }
    }
    for section in config.sections.iter().filter(|section| &*section.kind != "dependency") {
        let is_later =
            Hook::of(section).is_some_and(|hook| !hook.may_run_for("plan") && !hook.may_run_for("init"));
        let destination =
            if is_later { Destination::LaterHook } else { Destination::Setting(section.kind.clone()) };
        parts.push((Term::of((), &[&section.attributes().into()]), destination));
    }
    let mut uses = Vec::new();
    for (term, destination) in parts {
        let Term::Made(computation) = term else { return None };
        uses.extend(computation.origins.iter().map(|origin| (origin.clone(), destination.clone())));
    }
    Some(uses)
}

fn remote_source(config: &Config, stack: &RepoPath, recorder: &Recorder) -> Option<String> {
    let source = config.sections("terraform").rev().find_map(|block| block.value("source"))?;
    let text = source.with_holes()?;
    let is_path = source.is_known()
        && (text.starts_with(['/', '.'])
            || stack.join(&text).is_some_and(|path| recorder.entry(&path).is_some()));
    (!is_path).then(|| text.to_string())
}

fn backend(config: &Config) -> Option<(String, BTreeMap<String, String>)> {
    let remote_state = &config.attribute("remote_state")?.value;
    let settings = remote_state.attribute("config")?;
    let texts = settings.certain_attributes()?.iter();
    let texts = texts.filter_map(|(name, value)| Some((name.to_string(), value.as_str()?.to_owned())));
    Some((remote_state.attribute("backend")?.as_str()?.to_owned(), texts.collect()))
}

fn generated_files(config: &Config) -> BTreeSet<String> {
    let backend =
        config.attribute("remote_state").and_then(|it| it.value.attribute("generate")?.attribute("path"));
    let paths = config.sections("generate").filter_map(|block| block.value("path").cloned()).chain(backend);
    paths.filter_map(|path| Some(path.as_str()?.trim_start_matches("./").to_owned())).collect()
}

fn is_set_up_only_for_apply(section: &Section) -> bool {
    let commands = match &*section.kind {
        "before_hook" | "extra_arguments" => section.value("commands"),
        "dependency" => section.value("mock_outputs_allowed_terraform_commands"),
        _ => None,
    };
    let lists =
        |command: &str| commands.and_then(Value::as_items).is_some_and(|all| all.contains(&command.into()));
    lists("plan") && lists("apply") && !lists("destroy")
}
