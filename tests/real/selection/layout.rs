//! A generated repository in memory, and the ways to put a file in it.

use std::collections::{BTreeMap, BTreeSet};

use super::choices::{Choices, Kind};
use crate::repo::Repo;

/// The directories that hold stacks.
pub const GROUPS: [&str; 3] = ["live/dev", "live/prod", "live/prod/eu"];

#[derive(PartialEq)]
enum Entry {
    File(String),
    Link(String),
}

pub struct Stack {
    pub path: String,
    /// The stacks that must be applied first, by index.
    pub upstream: Vec<usize>,
    /// Whether it uses a stack in a way that `terragrunt run --all` may not see.
    pub has_hidden_edge: bool,
}

#[derive(Default)]
pub struct Layout {
    entries: BTreeMap<String, Entry>,
    /// Each comes after its upstream stacks.
    pub stacks: Vec<Stack>,
    /// Whether the first stack has an output that can change at any apply.
    pub has_clock: bool,
}

impl Layout {
    pub fn paths(&self) -> BTreeSet<String> {
        self.stacks.iter().map(|stack| stack.path.clone()).collect()
    }

    /// The path and the text of each file that is not a link.
    pub fn files(&self) -> impl Iterator<Item = (&String, &String)> {
        self.entries.iter().filter_map(|(path, entry)| match entry {
            Entry::File(text) => Some((path, text)),
            Entry::Link(_) => None,
        })
    }

    pub fn has_same_files(&self, other: &Self) -> bool {
        self.entries == other.entries
    }

    pub fn write_over(&self, old: &Self, repo: &Repo) {
        for (path, _) in old.entries_not_in(self) {
            repo.remove(path);
        }
        for (path, entry) in self.entries_not_in(old) {
            match entry {
                Entry::File(text) => repo.file(path, text),
                Entry::Link(target) => repo.link(path, target),
            };
        }
    }

    fn entries_not_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a String, &'a Entry)> {
        self.entries.iter().filter(|(path, entry)| other.entries.get(*path) != Some(entry))
    }

    /// Whether the first stack waits for the second, directly or not.
    pub fn waits_for(&self, stack: usize, other: usize) -> bool {
        self.stacks[stack].upstream.iter().any(|&direct| direct == other || self.waits_for(direct, other))
    }
}

pub struct Builder<'a> {
    pub choices: &'a mut Choices,
    pub layout: Layout,
    /// Whether a stack may look up what another one made.
    pub has_look_ups: bool,
}

impl Builder<'_> {
    /// Each `@` in the text becomes a word that an edit may change.
    pub fn file(&mut self, path: &str, text: &str) {
        let mut text = format!("{text}\n");
        if text.contains('@') {
            text = text.replace('@', &self.word(Kind::Content, &format!("{path}: value")));
        }
        if [".hcl", ".tf", ".tfvars", ".yaml"].iter().any(|ending| path.ends_with(ending)) {
            text += &format!("# {}\n", self.word(Kind::Comment, &format!("{path}: comment")));
        }
        self.layout.entries.insert(path.into(), Entry::File(text));
    }

    pub fn optional(&mut self, path: &str, text: &str) {
        if self.choices.one_in(2, Kind::Presence, &format!("{path}: exists")) {
            self.file(path, text);
        }
    }

    /// A file at the root, which files of the same name nearer to the stacks may hide.
    pub fn shadowed(&mut self, name: &str, text: &str) {
        self.file(name, text);
        GROUPS.iter().for_each(|group| self.optional(&format!("{group}/{name}"), text));
    }

    pub fn unread(&mut self, path: &str) {
        if self.choices.one_in(2, Kind::Unread, &format!("{path}: exists")) {
            let text = self.word(Kind::Unread, &format!("{path}: value"));
            self.layout.entries.insert(path.into(), Entry::File(text));
        }
    }

    /// The targets start at the root.
    pub fn link(&mut self, path: &str, targets: &[impl AsRef<str>]) {
        let kind = if targets.len() > 1 { Kind::Link } else { Kind::Fixed };
        let target = self.choices.pick(kind, &format!("{path}: target"), targets).as_ref();
        let up = "../".repeat(path.matches('/').count());
        self.layout.entries.insert(path.into(), Entry::Link(format!("{up}{target}")));
    }

    /// A link to one of two files with this text.
    pub fn linked(&mut self, path: &str, text: &str) {
        let name = path.rsplit('/').next().unwrap();
        let targets = ["blue", "green"].map(|variant| format!("linked/{variant}/{name}"));
        targets.iter().for_each(|target| self.file(target, text));
        self.link(path, &targets);
    }

    pub fn word(&mut self, kind: Kind, name: &str) -> String {
        format!("w{}", self.choices.number(kind, name, 1_000_000))
    }
}

/// From a directory to the root.
pub fn up_from(directory: &str) -> String {
    vec![".."; directory.split('/').count()].join("/")
}
