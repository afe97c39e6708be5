//! Follows a command line's changes of directory, as with `cd DIRECTORY` or `git -C DIRECTORY`.

use std::collections::BTreeSet;

use super::commands::words;
use super::mentions::fixed_part;
use super::{CHECKOUT_VARIABLE, Recorder};
use crate::diagnostic::Span;
use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;

/// The most changes of directory that are followed in one command line.
const MAX_DIRECTORY_CHANGES: usize = 32;
/// The words that change the directory for the rest of the line.
const LASTING_CHANGES: [&str; 2] = ["cd", "pushd"];
/// The flags that change it for one command.
const PASSING_CHANGES: [&str; 3] = ["-C", "--directory", "-chdir"];
/// The usual ways for a shell to find the repository's root.
const ROOT_COMMANDS: [&str; 2] = ["$(git rev-parse --show-toplevel)", "`git rev-parse --show-toplevel`"];
/// The words after which a directory is packed or uploaded whole.
const PACKERS: [&str; 6] = ["tar", "zip", "build", "package", "rsync", "sync"];

impl Recorder<'_> {
    /// Returns the directories that a line may enter from `starts`. On the way it records what is packed, even
    /// a directory above the stack, which for other commands is only the start of a path.
    pub(super) fn walk(&self, line: &str, starts: &[RepoPath], at: &Span) -> BTreeSet<RepoPath> {
        let line = ROOT_COMMANDS
            .iter()
            .fold(line.replace('"', ""), |line, it| line.replace(it, "${CI_PROJECT_DIR}"));
        let (mut entered, mut lasting, mut changes) = (BTreeSet::new(), starts.to_vec(), 0);
        for command in line.split([';', '&', '|', '\n']) {
            let installs = words(command).any(|word| matches!(word, "add" | "install"));
            let (mut words, mut current, mut packs) = (words(command), lasting.clone(), false);
            while let Some(word) = words.next() {
                let lasts = LASTING_CHANGES.contains(&word);
                if (lasts || PASSING_CHANGES.contains(&word)) && changes < MAX_DIRECTORY_CHANGES {
                    let target = words.next().unwrap_or("");
                    (current, changes) = (self.places(target, &current), changes + 1);
                    // The change before this one may have been in a subshell.
                    entered.extend(current.iter().cloned().chain(self.places(target, starts)));
                    if lasts {
                        lasting.clone_from(&current);
                    }
                } else if packs && names_one_path(word) {
                    let counts = |path: &RepoPath| {
                        !starts.contains(path) || self.stack.is_within(path) && path != self.stack
                    };
                    let packed = self.places(word, &current).into_iter().filter(counts);
                    packed.for_each(|path| _ = self.hand_over(&path, true, at));
                }
                packs |= !installs && PACKERS.contains(&word);
            }
        }
        entered
    }

    /// What a word means in each of these directories. A variable at its start is most likely the root.
    fn places(&self, word: &str, directories: &[RepoPath]) -> Vec<RepoPath> {
        match word.starts_with(['$', HOLE]) {
            true => {
                Vec::from_iter(RepoPath::new(word.split_once('/').map_or("", |(_, rest)| fixed_part(rest))))
            }
            false => directories.iter().filter_map(|base| self.place(base, fixed_part(word))).collect(),
        }
    }
}

/// Whether a word has no wildcard, and no variable but the one that names the checkout, at its start.
fn names_one_path(word: &str) -> bool {
    let (start, rest) = word.split_once('/').unwrap_or((word, ""));
    let is_checkout = start.trim_matches(['$', '{', '}']) == CHECKOUT_VARIABLE;
    let path = if is_checkout { rest } else { word };
    fixed_part(path) == path
}
