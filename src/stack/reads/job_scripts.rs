//! What a stack's jobs read before Terragrunt starts, in their `before_script` and in the helpers that they use.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::commands::{after_variables, words};
use super::helpers::names_input;
use super::mentions::split_at_wildcard;
use super::shell::{Step, steps};
use super::{CHECKOUT_VARIABLE, Read, ReadKind, Recorder, Revision, substitute};
use crate::hcl::eval::Budget;
use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;
use crate::repo::tree::Kind;
use crate::settings::{Access, JobVariable, refers_to_helpers};

impl Recorder<'_> {
    /// Records the helpers, and the scripts and var-files that are named. `bases` are where the engine may run.
    pub fn job_scripts(&self, bases: &[RepoPath]) {
        let (settings, helpers) = (&self.sources.settings, self.sources.helper_files());
        let mut blocks = settings.keywords_for(self.stack, Access::Reads);
        blocks.extend(settings.keywords_for(self.stack, Access::Writes));
        let scripts = blocks.iter().filter_map(|keys| keys.get("before_script"));
        for script in BTreeSet::from_iter(scripts.map(|script| items(script).join("\n"))) {
            self.job_script(&script, bases);
        }
        if helpers.are_global
            || !helpers.reads.is_empty() && blocks.iter().any(|keys| refers_to_helpers(keys))
        {
            self.recorded.borrow_mut().reads.extend_from_slice(&helpers.reads);
            helpers.scripts.iter().for_each(|script| self.job_script(script, bases));
        }
    }

    fn job_script(&self, script: &str, bases: &[RepoPath]) {
        let variables = self.job_variables();
        let version = |given: &BTreeMap<String, JobVariable>, takes_defaults: bool| {
            let value = |written: &str| {
                let (name, default) = written.split_once(":-").map_or((written, None), |(a, b)| (a, Some(b)));
                match (given.get(name), default) {
                    (Some(variable), _) => Some(variable.text.clone()),
                    _ if name == "STACK_PATH" => Some(format!("./{}", self.stack.as_str())),
                    (_, Some(default)) if takes_defaults => Some(default.to_owned()),
                    // Any other variable stays as it is written.
                    _ => Some(format!("${{{name}}}")),
                }
            };
            substitute(&substitute(script, value).concat(), value).concat()
        };
        let choices = if script.contains(":-") { &[false, true][..] } else { &[false] };
        let versions = choices
            .iter()
            .flat_map(|it| [&variables.plan, &variables.apply].map(|given| version(given, *it)));
        for version in BTreeSet::from_iter(versions) {
            let reads =
                self.sources.script_reads.get(&version, || self.sources.reads_of_script(&version).into());
            // A script that many stacks share must not make an edit of one of them select them all.
            let counts =
                |read: &&Read| !matches!(read.kind, ReadKind::Packed) || !self.stack.is_within(&read.path);
            self.recorded.borrow_mut().reads.extend(reads.iter().filter(counts).cloned());
        }
        for line in script.lines().filter(|line| line.contains("TF_CLI_ARGS") || line.contains("-var-file")) {
            let flags = self.expanded_line(line);
            bases.iter().for_each(|base| self.paths_in(&flags, base, &self.settings_span()));
        }
    }
}

impl Revision {
    /// The reads of the files that a job's script names. The script starts at the repository's root.
    fn reads_of_script(&self, script: &str) -> Vec<Read> {
        let root = RepoPath::root();
        let recorder = Recorder::new(self, &root, Budget::FULL);
        let at = recorder.settings_span();
        let mut bases = recorder.walk(script, std::slice::from_ref(&root), &at);
        bases.insert(root.clone());
        let commands = steps(script).into_iter().filter_map(|step| match step {
            Step::Run(command) => Some(command + "\n"),
            _ => None,
        });
        // A path may follow `$PWD` inside a word, as in `file://$PWD/a.json`.
        let in_words =
            ["$PWD/", "${PWD}/", "$(pwd)/"].into_iter().flat_map(|sign| script.split(sign).skip(1));
        let in_words = in_words.filter_map(|rest| words(rest).next()?.split(':').next());
        let script = String::from_iter(commands.chain(in_words.map(|path| format!("{path}\n"))));
        let script = substitute(&script, |name| (name == CHECKOUT_VARIABLE).then(|| ".".into())).concat();
        // A variable at the start of a path may be the root, or one directory.
        let from_root = words(&script).filter_map(|word| word.strip_prefix(HOLE)?.strip_prefix('/'));
        let words = BTreeSet::from_iter(words(&script).chain(from_root).chain(after_variables(&script)));
        // A script or a var-file may also be in a directory that a variable or a helper names.
        let named = self.directories_in(&script);
        let inputs = Vec::from_iter(words.iter().filter(|word| names_input(word)));
        let further = named.iter().chain(&self.helper_files().directories);
        let further = further.flat_map(|base| inputs.iter().map(move |word| (base, **word)));
        for (base, word) in
            bases.iter().flat_map(|base| words.iter().map(move |word| (base, *word))).chain(further)
        {
            let (fixed, wild) = split_at_wildcard(word);
            let Some(path) = recorder.place(base, fixed) else { continue };
            // Most bare words are no paths, and their absence would be recorded for every stack.
            let looks_like_path = word.contains(['.', '/']);
            let is_file = || self.index.get(&path).is_some_and(|node| node.kind == Kind::File);
            // As a pattern, `$MAJOR.$MINOR` or `live/$A/$B` would match other stacks.
            let has_name = wild.contains(char::is_alphanumeric);
            if wild.is_empty() && (looks_like_path || is_file()) {
                recorder.hand_over(&path, false, &at);
            } else if !wild.is_empty() && looks_like_path && (has_name || !path.is_root()) {
                if has_name || !wild.contains('/') {
                    recorder.possible_matches(&path, &wild.replace(HOLE, "*"), &at);
                }
                recorder.hand_over(&path, !has_name, &at);
            }
        }
        recorder.finish().reads
    }

    /// The directories of the repository that a text names from its root.
    pub(super) fn directories_in(&self, text: &str) -> BTreeSet<RepoPath> {
        let paths = words(text).chain(after_variables(text)).filter_map(RepoPath::new);
        paths.filter(|path| self.index.get(path).is_some_and(|node| node.is_searched_directory())).collect()
    }
}

/// The texts of a script, which is text or a list of scripts.
fn items(script: &Value) -> Vec<&str> {
    script.as_str().into_iter().chain(script.as_array().into_iter().flatten().flat_map(items)).collect()
}
