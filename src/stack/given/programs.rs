//! Whether the programs of a stack can see its inputs, which they inherit as `TF_VAR_*`.

use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;
use crate::stack::reads::{Read, ReadKind, Recorder};
use crate::stack::terraform::{MODULE_DIRECTORY, Modules};
use crate::stack::terragrunt::Config;

/// Tools that take no notice of `TF_VAR_*` and, used in the usual way, start no other program.
const PLAIN_TOOLS: [&str; 32] = [
    "[", "[[", "aws", "az", "cat", "cd", "cp", "curl", "cut", "date", "docker", "echo", "exit", "export",
    "false", "gcloud", "git", "grep", "head", "jq", "local", "mkdir", "mv", "printf", "rm", "sleep", "sort",
    "tail", "test", "tr", "true", "wc",
];
/// Words after which a command starts, and words that end a construct.
const KEYWORDS: [&str; 12] =
    ["if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}"];
/// Ways for even those tools to get at the environment as a whole, or to run something that may.
const SUSPECT: [&str; 9] = ["TF_", "${!", "$ENV", "env.", "env[", "env|", "/environ", "compose", "export -"];
const SHELLS: [&str; 4] = ["#!/bin/sh", "#!/bin/bash", "#!/usr/bin/env sh", "#!/usr/bin/env bash"];

#[derive(Clone, Copy, PartialEq)]
pub enum Programs {
    None,
    /// Provisioners and `external` data sources whose shell text can all be read here, and names no input.
    Plain,
    /// A hook, a wrapper around the engine, or any other program.
    Opaque,
}

impl Programs {
    pub fn of(recorder: &Recorder, config: &Config, modules: &Modules, reads: &[Read]) -> Self {
        let mut lines = modules
            .files()
            .flat_map(|code| code.outline().programs.iter().map(move |line| (code, line)))
            .peekable();
        let engine = config.attribute("terraform_binary").and_then(|field| field.value.as_str());
        let is_wrapped =
            engine.is_some_and(|engine| !["terraform", "tofu"].iter().any(|name| engine.ends_with(name)));
        if is_wrapped
            || config.sections.iter().any(|section| section.kind.ends_with("_hook"))
            || modules.files().any(|code| code.outline().names_inherited_inputs)
        {
            return Self::Opaque;
        } else if lines.peek().is_none() {
            return Self::None;
        }
        // A script in one of these counts by its bytes already.
        let directories: Vec<_> = reads
            .iter()
            .filter(|read| matches!(read.kind, ReadKind::Directory))
            .map(|read| &read.path)
            .collect();
        let is_plain_script = |module: RepoPath, path: &str| {
            let places = match path.strip_prefix(MODULE_DIRECTORY) {
                Some(rest) => Vec::from_iter(module.join(rest)),
                None => directories.iter().filter_map(|directory| directory.join(path)).collect(),
            };
            let scripts: Vec<_> =
                places.iter().filter_map(|place| recorder.text_in_directory(place)).collect();
            let is_plain = |script: &String| {
                SHELLS.contains(&script.lines().next().unwrap_or("").trim_end())
                    && is_plain_shell(script, &|_| false)
            };
            !path.contains("..")
                && !path.starts_with('/')
                && !scripts.is_empty()
                && scripts.iter().all(is_plain)
        };
        let is_plain = lines.all(|(code, line)| {
            // After a `cd`, a script's path would mean another file.
            line.as_ref().is_some_and(|line| {
                is_plain_shell(line, &|path| {
                    !line.contains("cd ") && is_plain_script(code.file.path.directory(), path)
                })
            })
        });
        if is_plain { Self::Plain } else { Self::Opaque }
    }
}

fn is_plain_shell(text: &str, is_plain_script: &dyn Fn(&str) -> bool) -> bool {
    let is_plain = |word: &String| {
        PLAIN_TOOLS.contains(&&**word)
            || word.contains('/') && !word.contains([HOLE, '$']) && is_plain_script(word)
    };
    !SUSPECT.iter().any(|suspect| text.contains(suspect))
        && commands(text).is_some_and(|commands| commands.iter().all(is_plain))
}

/// The first word of each command in shell text; `None` for a form that is not followed here.
fn commands(text: &str) -> Option<Vec<String>> {
    #[derive(Default)]
    struct Level {
        word: String,
        has_command: bool,
        in_quotes: bool,
    }
    let (mut found, mut level, mut outer) = (Vec::new(), Level::default(), Vec::new());
    let mut characters = text.chars().chain(['\n']).peekable();
    while let Some(next) = characters.next() {
        match next {
            '\\' => level.word.extend(characters.next().filter(|escaped| *escaped != '\n')),
            '`' => return None,
            '$' if characters.next_if_eq(&'(').is_some() => {
                level.word.push('$');
                outer.push(std::mem::take(&mut level));
            }
            '"' => level.in_quotes = !level.in_quotes,
            _ if level.in_quotes => level.word.push(next),
            '\'' => level.word.extend(characters.by_ref().take_while(|quoted| *quoted != '\'')),
            '#' if level.word.is_empty() => while characters.next_if(|rest| *rest != '\n').is_some() {},
            // A subshell, a function or a here-document.
            '(' => return None,
            '<' if characters.peek() == Some(&'<') => return None,
            '&' if level.word.ends_with('>') => level.word.push(next),
            ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|' | ')' => {
                let word = std::mem::take(&mut level.word);
                let is_assignment = word.split_once('=').is_some_and(|(name, _)| {
                    name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
                });
                if !(level.has_command || word.is_empty() || is_assignment || KEYWORDS.contains(&&*word)) {
                    level.has_command = true;
                    // A test that touches its bracket is still a test.
                    let word = if word.starts_with("[$") { "[".to_owned() } else { word };
                    found.extend((word != "for").then_some(word));
                }
                match next {
                    ')' => level = outer.pop()?,
                    '\n' | ';' | '&' | '|' => level.has_command = false,
                    _ => {}
                }
            }
            _ => level.word.push(next),
        }
    }
    (outer.is_empty() && level.word.is_empty()).then_some(found)
}
