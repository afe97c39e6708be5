//! What Terragrunt passes to Terraform and to hooks: variables, var-files and backend settings.

use std::sync::Arc;

use super::Overwrites;
use super::config::{Config, Section};
use crate::diagnostic::Span;
use crate::hcl::eval::{Cause, Text, Value};
use crate::hcl::syntax::{File, parse_generated};
use crate::path::RepoPath;
use crate::repo::tree::Lookup;
use crate::stack::reads::{Language, ReadKind, Recorder};

/// Values from one place.
#[derive(Clone)]
pub enum Layer {
    Values(Value),
    File(Arc<File>),
    /// A file that cannot be seen, which may set anything.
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

impl Arguments {
    /// `bases` are the directories that make up the working copy, the stack's first.
    pub fn collect(config: &Config, bases: &[RepoPath], recorder: &Recorder) -> Self {
        let generated = config.sections("generate").filter_map(generated_var_file).collect();
        let mut arguments = Self { generated, ..Self::default() };
        for block in config.sections("extra_arguments") {
            let commands =
                block.value("commands").filter(|commands| commands.is_known()).and_then(Value::as_items);
            let applies_to =
                |command: &str| commands.is_none_or(|commands| commands.contains(&command.into()));
            let found = arguments.of_block(block, applies_to("plan"), bases, recorder);
            if applies_to("plan") {
                arguments.variables.extend(found.variables);
                arguments.environment.extend(found.environment);
            }
            if applies_to("init") {
                arguments.backend.extend(found.backend);
            }
        }
        for hook in config.sections.iter().filter(|section| section.kind.ends_with("_hook")) {
            let Some(command) = hook.field("execute") else { continue };
            let chosen = hook.value("working_dir").and_then(Value::as_str);
            let directories: Vec<_> =
                bases.iter().filter_map(|base| recorder.place(base, chosen.unwrap_or("."))).collect();
            for words in command.value.candidates().iter().filter_map(Value::as_items) {
                recorder.command(words, &directories, &command.span);
            }
            arguments.workspace = selected_workspace(hook, &command.value).or(arguments.workspace);
            if let (Some(chosen), Some(stack)) = (chosen, bases.first()) {
                recorder.mention(stack, chosen, &command.span);
            }
        }
        arguments
    }

    /// With `plans`, the keys of its var-files become variables, so those files are seen.
    fn of_block(&self, block: &Section, plans: bool, bases: &[RepoPath], recorder: &Recorder) -> Self {
        let mut found =
            Self { environment: Vec::from_iter(block.value("env_vars").cloned()), ..Self::default() };
        let file = |path: &Value, required, is_seen, at: &Span| {
            let mut layers = recorder.seeing(is_seen, || var_files(path, required, bases, recorder, at));
            let in_stack = path.as_str().and_then(|text| recorder.place(bases.first()?, text));
            let name = in_stack.as_ref().and_then(|path| path.below(bases.first()?));
            for (_, overwrites, generated) in
                self.generated.iter().filter(|(written, ..)| Some(&**written) == name)
            {
                layers.retain(|layer| !matches!(layer, Layer::Unseen(_)));
                overwrites.write(&mut layers, generated.clone());
            }
            layers
        };
        let from_environment =
            block.field("env_vars").map(|variables| (cli_arguments(&variables.value), &variables.span));
        let from_environment = from_environment.iter().map(|(words, at)| (words.as_slice(), *at));
        for (words, at) in from_environment.chain(lists(block, "arguments")) {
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
                    let layers =
                        if flag == "backend-config" { &mut found.backend } else { &mut found.variables };
                    match value.with_holes().as_deref().and_then(|text| text.split_once('=')) {
                        Some((name, text)) if flag != "var-file" => {
                            let value = part_of(&value, text);
                            if let Some(working) = bases.last().filter(|_| flag == "var") {
                                recorder.paths_in(&value, working, at);
                            }
                            layers.push(Layer::Values(Value::object([(Text::from(name), value)])));
                        }
                        _ if flag != "var" => {
                            layers.extend(file(&value, true, plans && flag == "var-file", at))
                        }
                        _ => {}
                    }
                }
            }
        }
        if let (Some(working), Some(variables)) = (bases.last(), block.field("env_vars")) {
            recorder.paths_in(&variables.value, working, &variables.span);
        }
        for (name, required) in [("required_var_files", true), ("optional_var_files", false)] {
            for (paths, at) in lists(block, name) {
                found.variables.extend(paths.iter().flat_map(|path| file(path, required, plans, at)));
            }
        }
        found
    }
}

/// The name after `workspace select` or `workspace new`, in a list of words or in a line for a shell.
fn selected_workspace(hook: &Section, command: &Value) -> Option<Value> {
    // An `init` has ended before a plan starts.
    let earlier: &[&str] = if &*hook.kind == "before_hook" { &["init", "plan", "apply"] } else { &["init"] };
    let commands = hook.value("commands").filter(|commands| commands.is_known()).and_then(Value::as_items);
    let runs = commands.is_none_or(|commands| earlier.iter().any(|name| commands.contains(&(*name).into())));
    let items = command.as_items().filter(|_| runs && hook.flag("if") != Some(false))?;
    let line = Vec::from_iter(items.iter().filter_map(Value::with_holes)).join(" ").replace(['"', '\''], "");
    let words = Vec::from_iter(line.split(|next: char| next.is_whitespace() || ";|&".contains(next)));
    let start = words.windows(2).position(|pair| matches!(pair, ["workspace", "select" | "new"]))?;
    let name = words[start + 2..].iter().find(|word| !word.is_empty() && !word.starts_with('-'))?;
    let from_shell = Cause::new("the workspace that a hook selects", hook.span.clone());
    Some(match command.unknown() {
        _ if name.contains(['$', '`']) => from_shell.any(),
        unknown => unknown.map_or(&from_shell, |unknown| &unknown.cause).partial(name),
    })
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

/// The words of `TF_CLI_ARGS`, which Terraform puts before its other arguments.
fn cli_arguments(variables: &Value) -> Vec<Value> {
    let set = ["TF_CLI_ARGS", "TF_CLI_ARGS_plan"].iter().filter_map(|name| variables.as_object()?.get(*name));
    let words = set.flat_map(|line| {
        let text = line.with_holes().unwrap_or_default().replace(['"', '\''], "");
        text.split_whitespace().map(|word| part_of(line, word)).collect::<Vec<_>>()
    });
    words.collect()
}

/// Each list that a field may be. One that is unknown stands for its own items.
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
