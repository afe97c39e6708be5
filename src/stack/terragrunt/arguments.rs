//! What Terragrunt passes to Terraform and to hooks: variables, var-files and backend settings.

use std::sync::Arc;

use super::config::{Config, Section};
use super::{Overwrites, hooks};
use crate::diagnostic::Span;
use crate::hcl::eval::{Cause, Text, Value};
use crate::hcl::syntax::{File, parse_generated};
use crate::path::RepoPath;
use crate::repo::tree::Lookup;
use crate::stack::reads::{Language, ReadKind, Recorder};

/// One source of variables or backend settings.
#[derive(Clone)]
pub enum Layer {
    /// One flag's name and value, as an object, and where the flag is written.
    Values(Value, Span),
    File(Arc<File>),
    /// A file that cannot be read, which may set anything.
    Unseen(Arc<Cause>),
}

#[derive(Default)]
pub struct Arguments {
    /// `-var` and `-var-file`; later ones win.
    pub variables: Vec<Layer>,
    /// `-backend-config`; later ones win.
    pub backend: Vec<Layer>,
    /// `env_vars`; later ones win.
    pub environment: Vec<Value>,
    /// The var-files that `generate` blocks write, by their path in the working copy.
    pub generated: Vec<(String, Overwrites, Layer)>,
    /// The workspace that a hook selects before a plan.
    pub workspace: Option<Value>,
}

/// Whether a list of flags is passed to `plan` and to `init`. Only the flags of those two commands decide values.
#[derive(Clone, Copy)]
struct Commands {
    plan: bool,
    init: bool,
}

/// The variables whose words the engine puts before its other arguments.
const FLAG_VARIABLES: [(&str, Commands); 5] = [
    ("TF_CLI_ARGS", Commands { plan: true, init: true }),
    ("TF_CLI_ARGS_plan", Commands { plan: true, init: false }),
    ("TF_CLI_ARGS_init", Commands { plan: false, init: true }),
    ("TF_CLI_ARGS_apply", Commands { plan: false, init: false }),
    ("TF_CLI_ARGS_destroy", Commands { plan: false, init: false }),
];

impl Commands {
    fn of(block: &Section) -> Self {
        let listed = block.value("commands").filter(|commands| commands.is_known()).and_then(Value::as_items);
        let has = |command: &str| listed.is_none_or(|listed| listed.contains(&command.into()));
        Self { plan: has("plan"), init: has("init") }
    }

    fn and(self, other: Self) -> Self {
        Self { plan: self.plan && other.plan, init: self.init && other.init }
    }
}

/// Gathers the [`Arguments`] of one working copy.
struct Collector<'a> {
    arguments: Arguments,
    bases: &'a [RepoPath],
    recorder: &'a Recorder<'a>,
}

impl Arguments {
    /// `bases` are the directories that make up the working copy, the stack's first.
    pub fn collect(config: &Config, bases: &[RepoPath], recorder: &Recorder) -> Self {
        let generated = config.sections("generate").filter_map(generated_var_file).collect();
        let workspace = hooks::read(config, bases, recorder);
        let mut collector =
            Collector { arguments: Self { generated, workspace, ..Self::default() }, bases, recorder };
        collector.add_environment(config);
        config.sections("extra_arguments").for_each(|block| collector.add_block(block));
        collector.arguments
    }
}

impl Collector<'_> {
    /// Adds the flags in the job's variables and in `env_vars`, and records the paths that either names.
    fn add_environment(&mut self, config: &Config) {
        let recorder = self.recorder;
        let blocks = config.sections("extra_arguments");
        let env_vars =
            Vec::from_iter(blocks.filter_map(|block| Some((block.field("env_vars")?, Commands::of(block)))));
        for (name, commands) in FLAG_VARIABLES {
            // `env_vars` replaces the job's variable for the block's commands, and a later block wins.
            let mut left = commands;
            for (field, listed) in env_vars.iter().rev() {
                if let Some(line) = field.value.as_object().and_then(|variables| variables.get(name)) {
                    self.add_flags(&words_of(line), left.and(*listed), &field.span);
                    left = left.and(Commands { plan: !listed.plan, init: !listed.init });
                }
            }
            if let Some(line) = recorder.variable(name) {
                self.add_flags(&words_of(&line), left, &recorder.settings_span());
            }
        }
        recorder.job_scripts(self.bases);
        for value in recorder.job_variables_with_paths() {
            self.bases.iter().for_each(|base| recorder.paths_in(&value, base, &recorder.settings_span()));
        }
        for (field, listed) in env_vars {
            self.bases.last().inspect(|working| recorder.paths_in(&field.value, working, &field.span));
            self.arguments.environment.extend(listed.plan.then(|| field.value.clone()));
        }
    }

    fn add_block(&mut self, block: &Section) {
        let commands = Commands::of(block);
        lists(block, "arguments").for_each(|(words, at)| self.add_flags(words, commands, at));
        for (name, required) in [("required_var_files", true), ("optional_var_files", false)] {
            for (paths, at) in lists(block, name) {
                let layers = Vec::from_iter(
                    paths.iter().flat_map(|path| self.file(path, required, commands.plan, at)),
                );
                self.arguments.variables.extend(layers.into_iter().filter(|_| commands.plan));
            }
        }
    }

    fn add_flags(&mut self, words: &[Value], commands: Commands, at: &Span) {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            for text in word.candidates().iter().filter_map(Value::with_holes) {
                let (flag, attached) =
                    text.split_once('=').map_or((&*text, None), |(flag, rest)| (flag, Some(rest)));
                let flag = flag.trim_start_matches('-');
                if !matches!(flag, "var" | "var-file" | "backend-config") {
                    continue;
                }
                let value = match attached {
                    Some(rest) => part_of(word, rest),
                    None => words.next().cloned().unwrap_or(Value::Null),
                };
                let layers = self.layers_of_flag(flag, &value, commands.plan, at);
                match flag {
                    "backend-config" if commands.init => self.arguments.backend.extend(layers),
                    "var" | "var-file" if commands.plan => self.arguments.variables.extend(layers),
                    _ => {}
                }
            }
        }
    }

    fn layers_of_flag(&self, flag: &str, value: &Value, is_for_plans: bool, at: &Span) -> Vec<Layer> {
        match value.with_holes().as_deref().and_then(|text| text.split_once('=')) {
            Some((name, text)) if flag != "var-file" => {
                let value = part_of(value, text);
                if let Some(working) = self.bases.last().filter(|_| flag == "var") {
                    self.recorder.paths_in(&value, working, at);
                }
                vec![Layer::Values(Value::object([(Text::from(name), value)]), at.clone())]
            }
            _ if flag == "var" => Vec::new(),
            _ => self.file(value, true, is_for_plans && flag == "var-file", at),
        }
    }

    /// Reads a var-file or a backend's settings file. With `is_seen`, its keys are compared as variables.
    fn file(&self, path: &Value, required: bool, is_seen: bool, at: &Span) -> Vec<Layer> {
        let Self { arguments, bases, recorder } = self;
        let mut layers = recorder.seeing(is_seen, || var_files(path, required, bases, recorder, at));
        let in_stack = path.as_str().and_then(|text| recorder.place(bases.first()?, text));
        let name = in_stack.as_ref().and_then(|path| path.below(bases.first()?));
        for (_, overwrites, generated) in
            arguments.generated.iter().filter(|(written, ..)| Some(&**written) == name)
        {
            layers.retain(|layer| !matches!(layer, Layer::Unseen(_)));
            overwrites.write(&mut layers, generated.clone());
        }
        layers
    }
}

fn generated_var_file(block: &Section) -> Option<(String, Overwrites, Layer)> {
    let name = block.value("path")?.as_str().filter(|name| name.contains(".tfvars"))?;
    let contents = block.value("contents").filter(|_| block.flag("disable") != Some(true))?;
    let file = contents.with_holes().and_then(|text| parse_generated(name, &text, &block.span).ok());
    let layer = match (file, contents.unknown()) {
        (Some(file), _) if !file.body.attributes.is_empty() => Layer::File(file.into()),
        (_, unknown) => Layer::Unseen(unknown?.cause.clone()),
    };
    Some((name.trim_start_matches("./").to_owned(), Overwrites::of(block), layer))
}

/// The words of a `TF_CLI_ARGS` variable, for each value that it may have.
fn words_of(variable: &Value) -> Vec<Value> {
    let words = variable.candidates().iter().flat_map(|line| {
        let text = line.with_holes().unwrap_or_default();
        let words =
            shlex::split(&text).unwrap_or_else(|| text.split_whitespace().map(str::to_owned).collect());
        Vec::from_iter(words.iter().map(|word| part_of(line, word)))
    });
    words.collect()
}

/// Each list that a field may be. An unknown list is returned as one unknown item.
fn lists<'a>(block: &'a Section, name: &str) -> impl Iterator<Item = (&'a [Value], &'a Span)> {
    block.field(name).into_iter().flat_map(|field| {
        let lists = field.value.candidates().iter();
        lists.map(|list| (list.as_items().unwrap_or(std::slice::from_ref(list)), &field.span))
    })
}

/// A piece of a string that may have holes.
fn part_of(whole: &Value, text: &str) -> Value {
    whole.unknown().map_or_else(|| text.into(), |unknown| unknown.cause.partial(text))
}

fn var_files(path: &Value, required: bool, bases: &[RepoPath], recorder: &Recorder, at: &Span) -> Vec<Layer> {
    let unseen = || Layer::Unseen(Cause::new("a var-file that is not in the repository", at.clone()));
    let mut layers = Vec::new();
    for candidate in path.candidates() {
        bases.iter().for_each(|base| recorder.widen(base, candidate, Language::Terragrunt, at));
        let Some(text) = candidate.as_str() else { continue };
        let places = bases.iter().filter_map(|base| recorder.place(base, text));
        let found =
            places.map(|place| recorder.file(&place, ReadKind::Config, at)).find_map(|lookup| match lookup {
                Lookup::Found(file) => Some(file),
                _ => None,
            });
        match found {
            Some(file) => layers.push(recorder.parse_variables(file).map_or_else(|_| unseen(), Layer::File)),
            None => layers.extend(required.then(unseen)),
        }
    }
    layers.extend(path.unknown().map(|unknown| Layer::Unseen(unknown.cause.clone())));
    layers
}
