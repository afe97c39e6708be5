//! Works out what a stack's programs can read. Its programs are its hooks, `run_cmd` calls, provisioners and
//! `external` data sources.
//!
//! A program is *plain* if tgpipe can read all of its shell text, and that text uses only the tools listed below.
//! Any other program may read every file, and every input, which it inherits as `TF_VAR_*`.

use std::collections::BTreeSet;

use super::shell::{self, Command, Word};
use crate::hcl::eval::Value;
use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;
use crate::stack::reads::{Notes, Recorder};
use crate::stack::terraform::{MODULE_DIRECTORY, Modules};
use crate::stack::terragrunt::{Config, Section};

/// Plain tools that open no file, ask no server and create no file.
const IDLE_TOOLS: [&str; 21] = [
    "[", "[[", "basename", "date", "dirname", "echo", "exit", "export", "false", "for", "id", "local",
    "printf", "pwd", "set", "sleep", "test", "tr", "true", "uname", "whoami",
];
/// The other plain tools. They ignore `TF_VAR_*` and, used in the usual way, start no other program.
const ACTIVE_TOOLS: [&str; 19] = [
    "aws", "az", "cat", "cd", "cp", "curl", "cut", "docker", "gcloud", "git", "grep", "head", "jq", "mkdir",
    "mv", "rm", "sort", "tail", "wc",
];
/// The active tools that talk to a server.
const CLIENTS: [&str; 4] = ["aws", "az", "curl", "gcloud"];
/// Text with which even a plain tool can read the whole environment, or start a program that can.
const SUSPECT: [&str; 9] = ["TF_", "${!", "$ENV", "env.", "env[", "env|", "/environ", "compose", "export -"];
const SHELLS: [&str; 4] = ["sh", "bash", "/bin/sh", "/bin/bash"];
/// How many scripts and `sh -c` texts may run one another in a row.
const MAX_DEPTH: usize = 4;

/// The inputs that a stack's programs may read, besides those that its code uses.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum InputAccess {
    /// No program inherits the inputs.
    #[default]
    None,
    /// All programs that inherit the inputs are plain. An input with no declared variable may still be meant for
    /// one of them.
    Undeclared,
    All,
}

/// What all the programs of one stack may do.
#[derive(Default)]
pub struct Programs {
    pub inputs: InputAccess,
    /// Whether some program may read files that its command line does not name.
    pub reads_any_file: bool,
    /// Whether some program may look things up or create files. Provisioners count neither here nor in
    /// `reads_any_file`, because they run only if the plan already has changes.
    pub is_active: bool,
    /// Whether a hook or a wrapper is such a program. Those run in the engine's directory, and can change what the
    /// code reads.
    pub has_active_hook: bool,
    /// The file and directory names in the arguments of plain tools.
    pub names: BTreeSet<String>,
}

/// Where a program's relative paths start.
#[derive(Clone, Copy)]
struct Place<'a> {
    directories: &'a [RepoPath],
    /// The directory that [`MODULE_DIRECTORY`] stands for.
    module: Option<&'a RepoPath>,
    depth: usize,
}

impl Programs {
    /// Inspects all programs of a stack. `bases` are the directories that make up the working copy.
    pub fn of(
        recorder: &Recorder,
        config: &Config,
        modules: &Modules,
        bases: &[RepoPath],
        notes: &[&Notes],
    ) -> Self {
        let (mut programs, place) = (Self::default(), Place { directories: bases, module: None, depth: 0 });
        if has_wrapper(recorder, config) || modules.files().any(|code| code.outline().names_inherited_inputs)
        {
            programs.add(recorder, None, place, true);
        }
        config.hooks().for_each(|hook| programs.add_hook(recorder, hook, bases));
        programs.has_active_hook = programs.is_active;
        for (words, directory) in notes.iter().flat_map(|notes| &notes.commands) {
            let place = Place { directories: std::slice::from_ref(directory), ..place };
            programs.add(recorder, line_of(words).as_deref(), place, false);
        }
        for code in modules.files() {
            let module = code.file.path.directory();
            let place = Place { module: Some(&module), ..place };
            code.outline()
                .external_programs
                .iter()
                .for_each(|line| programs.add(recorder, line.as_deref(), place, true));
            for line in &code.outline().provisioners {
                let mut alone = Self::default();
                alone.add(recorder, line.as_deref(), place, true);
                programs.inputs = programs.inputs.max(alone.inputs);
            }
        }
        programs
    }

    fn add_hook(&mut self, recorder: &Recorder, hook: &Section, bases: &[RepoPath]) {
        let directories = match hook.value("working_dir") {
            Some(chosen) => bases.iter().map(|base| recorder.place(base, chosen.as_str()?)).collect(),
            None => Some(bases.to_vec()),
        };
        let line = hook
            .value("execute")
            .and_then(Value::as_items)
            .and_then(line_of)
            .filter(|_| directories.is_some());
        self.add(
            recorder,
            line.as_deref(),
            Place { directories: &directories.unwrap_or_default(), module: None, depth: 0 },
            true,
        );
    }

    /// Adds one program. `line` is `None` if its command line is not known.
    fn add(&mut self, recorder: &Recorder, line: Option<&str>, place: Place, inherits_inputs: bool) {
        let is_plain = line.is_some_and(|line| self.add_shell(recorder, line, place));
        self.reads_any_file |= !is_plain;
        self.is_active |= !is_plain;
        if inherits_inputs {
            self.inputs = self.inputs.max(if is_plain { InputAccess::Undeclared } else { InputAccess::All });
        }
    }

    /// Adds the commands in shell text, and returns whether all are plain.
    fn add_shell(&mut self, recorder: &Recorder, text: &str, place: Place) -> bool {
        let is_readable = place.depth <= MAX_DEPTH && !SUSPECT.iter().any(|suspect| text.contains(suspect));
        let Some(commands) = shell::commands(text).filter(|_| is_readable) else { return false };
        // After a `cd`, a relative path means another file.
        let moves =
            commands.iter().any(|command| command.words.first().is_some_and(|name| name.text == "cd"));
        let inner = Place {
            directories: if moves { &[] } else { place.directories },
            depth: place.depth + 1,
            ..place
        };
        commands.iter().all(|command| self.add_command(recorder, command, inner))
    }

    fn add_command(&mut self, recorder: &Recorder, command: &Command, place: Place) -> bool {
        let [name, arguments @ ..] = &command.words[..] else { return true };
        // `[$a = b ]` is still a test, although the space after the bracket is missing.
        let tool = if name.text.starts_with("[$") { "[" } else { &name.text };
        let prints_environment = match tool {
            "set" => !arguments.iter().any(|word| word.text.starts_with(['-', '+'])),
            "export" => !arguments.iter().any(|word| word.text.contains('=')),
            "jq" => {
                arguments.windows(2).any(|pair| !pair[0].text.starts_with("--arg") && pair[1].text == "env")
            }
            _ => false,
        };
        if prints_environment {
            return false;
        }
        let is_idle = IDLE_TOOLS.contains(&tool);
        if command.is_redirected || ACTIVE_TOOLS.contains(&tool) {
            self.is_active = true;
            // Git sees every edit, in the history and in the work tree.
            self.reads_any_file |=
                tool == "git" && arguments.first().is_none_or(|first| first.text != "clone");
            possible_paths(tool, command).for_each(|argument| self.add_path(recorder, argument));
        }
        match arguments {
            _ if is_idle || ACTIVE_TOOLS.contains(&tool) => true,
            // Unknown text there may be whole commands.
            [flag, text, ..] if SHELLS.contains(&tool) && flag.text == "-c" => {
                !text.text.contains(HOLE) && self.add_shell(recorder, &text.text, place)
            }
            [script, ..] if SHELLS.contains(&tool) => self.add_script(recorder, script, place, false),
            _ => tool.contains('/') && self.add_script(recorder, name, place, true),
        }
    }

    fn add_path(&mut self, recorder: &Recorder, word: &Word) {
        let parts = word.text.split(['/', '=', '@', ':', ',', MODULE_DIRECTORY]);
        let names = Vec::from_iter(parts.filter(|part| !matches!(*part, "" | "." | "..")));
        // A word such as `.`, `../..` or the repository's root is a directory that has no name here.
        let path = word.text.trim_end_matches('/');
        let is_nameless =
            path.ends_with(['.', MODULE_DIRECTORY]) || path.ends_with(&recorder.absolute(&RepoPath::root()));
        self.reads_any_file |= word.is_computed || is_nameless;
        self.names.extend(names.into_iter().map(str::to_owned));
    }

    /// Adds a script in the repository, and returns whether it is plain.
    fn add_script(&mut self, recorder: &Recorder, path: &Word, place: Place, needs_shebang: bool) -> bool {
        let places = match path.text.strip_prefix(MODULE_DIRECTORY) {
            Some(rest) => Vec::from_iter(place.module.and_then(|module| module.join(rest))),
            None => place
                .directories
                .iter()
                .filter_map(|directory| recorder.place(directory, &path.text))
                .collect(),
        };
        let scripts = Vec::from_iter(places.iter().filter_map(|file| recorder.text_in_directory(file)));
        let is_for_a_shell = |script: &str| {
            let interpreter =
                script.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("").trim();
            !needs_shebang || SHELLS.contains(&interpreter.trim_start_matches("/usr/bin/env "))
        };
        !path.is_computed
            && !scripts.is_empty()
            && scripts.iter().all(|script| is_for_a_shell(script) && self.add_shell(recorder, script, place))
    }
}

/// The arguments of a plain tool that it may open as files.
fn possible_paths<'c>(tool: &str, command: &'c Command) -> impl Iterator<Item = &'c Word> {
    let words = &command.words;
    let sends_files = |word: &Word| {
        ["cp", "mv", "sync", "rsync", "deploy", "package", "submit", "build", "-T"].contains(&&*word.text)
            || ["file", "@", "body", "-source", "path", "dir", "upload"]
                .iter()
                .any(|sign| word.text.replace("profile", "").contains(sign))
    };
    // A client's arguments are names and ids, unless the command shows that it sends files.
    let takes_only_names =
        CLIENTS.contains(&tool) && !command.is_redirected && !words.iter().any(sends_files);
    let is_jq = tool == "jq";
    let is_path = move |(position, word): &(usize, &Word)| {
        let is_variable = is_jq && *position > 1 && words[position - 2].text.starts_with("--arg");
        !is_variable && (!takes_only_names || word.text.starts_with(['.', '/', MODULE_DIRECTORY]))
    };
    words.iter().enumerate().skip(1).filter(is_path).map(|(_, word)| word)
}

/// Whether Terragrunt runs some other program in place of the engine.
fn has_wrapper(recorder: &Recorder, config: &Config) -> bool {
    let in_settings =
        ["TG_TF_PATH", "TERRAGRUNT_TFPATH"].into_iter().filter_map(|name| recorder.job_variable(name));
    let engines = Vec::from_iter(
        in_settings.chain(config.attribute("terraform_binary").map(|field| field.value.clone())),
    );
    let mut paths = engines.iter().flat_map(Value::candidates).filter_map(Value::as_str);
    paths.any(|path| !["terraform", "tofu"].iter().any(|name| path.ends_with(name)))
}

/// A list of words as a line for a shell, with each word in quotes.
fn line_of(words: &[Value]) -> Option<String> {
    words.iter().map(|word| Some(format!("'{}' ", word.with_holes()?.replace('\'', r"'\''")))).collect()
}
