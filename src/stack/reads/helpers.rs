//! The repository's files under `pipeline.helpers`, and those that they include in turn.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::commands::words;
use super::walk::LASTING_CHANGES;
use super::{Read, ReadKind, Recorder, Revision};
use crate::hcl::eval::Budget;
use crate::path::RepoPath;
use crate::settings::yaml::top_level_keys;
use crate::settings::{Settings, local_include};

/// The top-level keys of a pipeline's file that reach every job, without `extends` or `!reference`.
const GLOBAL_KEYS: [&str; 3] = ["variables", "default", "before_script"];
/// The keywords that name files without running anything.
const PASSIVE_KEYS: [&str; 7] = ["rules", "only", "except", "workflow", "artifacts", "cache", "include"];
/// The signs of a line that may name a script or a var-file.
const SIGNS_OF_INPUT: [&str; 5] = ["TF_CLI_ARGS", "-var-file", ".tfvars", ".sh", ".env"];

#[derive(Default)]
pub struct HelperFiles {
    pub reads: Vec<Read>,
    /// For each top-level key that a job may use, the lines that may name a script or a var-file, and the
    /// changes of directory.
    pub scripts: BTreeSet<String>,
    /// The directories that they name, in a variable or a command.
    pub directories: BTreeSet<RepoPath>,
    /// Whether they may set something for every job.
    pub are_global: bool,
}

impl Revision {
    pub(super) fn helper_files(&self) -> &HelperFiles {
        self.helper_files.get_or_init(|| {
            let root = RepoPath::root();
            let (recorder, mut helpers) = (Recorder::new(self, &root, Budget::FULL), HelperFiles::default());
            let (mut pending, mut seen) = (self.settings.pipeline.helpers.clone(), BTreeSet::new());
            let (mut texts, mut templates, mut sees_all) = (Vec::new(), Vec::new(), true);
            while let Some(entry) = pending.pop() {
                sees_all &= local_include(&entry).is_some();
                let files = local_include(&entry).into_iter().flat_map(|path| recorder.included(path));
                for text in files.filter(|it| seen.insert(it.clone())).filter_map(|it| self.index.text(&it)) {
                    // A `spec` header is a document of its own.
                    let Some(mut keys) = text.rsplit("\n---").next().and_then(top_level_keys) else {
                        texts.push(text.to_string());
                        (helpers.are_global, sees_all) = (true, false);
                        continue;
                    };
                    helpers.are_global |= GLOBAL_KEYS.iter().any(|key| keys.contains_key(*key));
                    sees_all &= !text.contains("$[[");
                    if let Some(include) = keys.remove("include") {
                        pending.extend(include.as_array().cloned().unwrap_or(vec![include]));
                    }
                    templates.extend(keys);
                }
            }
            let used = used_names(&self.settings, &templates);
            let counted = templates.iter().filter(|(name, _)| !sees_all || used.contains(name.as_str()));
            texts.extend(counted.map(|(name, value)| lines(name, value)));
            helpers.scripts.extend(texts.iter().filter_map(|text| script_in(text)));
            helpers.directories.extend(texts.iter().flat_map(|text| self.directories_in(text)));
            HelperFiles { reads: recorder.finish().reads, ..helpers }
        })
    }
}

impl Recorder<'_> {
    /// Records and returns the files that a local include may mean. To GitLab, `**` is any text, slashes too.
    fn included(&self, written: &str) -> Vec<RepoPath> {
        let pattern = super::substitute(written.trim_start_matches('/'), |_| Some("**".into())).concat();
        let pattern = match pattern.split_once("**") {
            Some((start, _)) => {
                let directory = &start[..start.rfind('/').map_or(0, |slash| slash + 1)];
                format!("{directory}**/*{}", pattern.rsplit(['*', '/']).next().unwrap_or(""))
            }
            None => pattern,
        };
        let at = self.settings_span();
        let files = match pattern.contains('*') {
            true => self.glob(&RepoPath::root(), &pattern, &at).ok().flatten().unwrap_or_default(),
            false => Vec::from_iter(RepoPath::new(&pattern)),
        };
        files.iter().for_each(|file| _ = self.file(file, ReadKind::Data, &at));
        files
    }
}

/// The names of the helpers' keys that may reach a job. Any text may be such a name, as in `extends` or `!reference`.
fn used_names<'a>(settings: &'a Settings, templates: &'a [(String, Value)]) -> BTreeSet<&'a str> {
    let mut by_name = BTreeMap::<&str, Vec<&Value>>::new();
    templates.iter().for_each(|(name, value)| by_name.entry(name).or_default().push(value));
    let mut pending = Vec::from_iter(settings.keyword_blocks().flat_map(|block| block.keys.values()));
    pending.extend(GLOBAL_KEYS.iter().filter_map(|key| by_name.get(key)).flatten());
    let mut used = BTreeSet::from(GLOBAL_KEYS);
    while let Some(value) = pending.pop() {
        match value {
            Value::String(name) if used.insert(name) => {
                pending.extend(by_name.get(&**name).into_iter().flatten())
            }
            Value::Array(items) => pending.extend(items),
            Value::Object(keys) => pending.extend(keys.values()),
            _ => {}
        }
    }
    used
}

/// The texts under a key, each on a line of its own. A variable's line starts with its name.
fn lines(key: &str, value: &Value) -> String {
    match value {
        _ if PASSIVE_KEYS.contains(&key) => String::new(),
        Value::String(text) => format!("{key} {text}\n"),
        Value::Array(items) => items.iter().map(|item| lines("", item)).collect(),
        Value::Object(keys) => {
            keys.iter().map(|(inner, item)| lines(if inner == "value" { key } else { inner }, item)).collect()
        }
        _ => String::new(),
    }
}

/// The commands that matter, or `None` if none of them may name a script or a var-file.
fn script_in(text: &str) -> Option<String> {
    let moves = |command: &str| words(command).any(|word| LASTING_CHANGES.contains(&word));
    let commands = text.split([';', '&', '\n']).filter(|command| names_input(command) || moves(command));
    names_input(text).then(|| Vec::from_iter(commands).join("\n"))
}

/// Whether a text may name a script or a var-file.
pub(super) fn names_input(text: &str) -> bool {
    SIGNS_OF_INPUT.iter().any(|sign| text.contains(sign))
}
