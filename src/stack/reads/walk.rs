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
pub(super) const LASTING_CHANGES: [&str; 2] = ["cd", "pushd"];
/// The flags that change it for one command.
const PASSING_CHANGES: [&str; 3] = ["-C", "--directory", "-chdir"];
/// The usual ways for a shell to find the repository's root.
const ROOT_COMMANDS: [&str; 2] = ["$(git rev-parse --show-toplevel)", "`git rev-parse --show-toplevel`"];
/// The words after which a directory is packed or uploaded whole.
const PACKERS: [&str; 4] = ["tar", "zip", "build", "package"];
/// The same, for commands whose last word is where they write.
const COPIERS: [&str; 2] = ["rsync", "sync"];
/// The words after which a packer's name is a program to install.
const INSTALLERS: [&str; 2] = ["add", "install"];
/// The commands whose words are only text.
const PRINTERS: [&str; 2] = ["echo", "printf"];

/// The directories that a command may run in.
#[derive(Clone)]
struct Position {
    directories: Vec<RepoPath>,
    /// Whether the way there had a variable whose value is not known.
    is_guessed: bool,
}

impl Recorder<'_> {
    /// Returns the directories that a line may enter from `starts`. On the way it records what is packed, even
    /// a directory above the stack, which for other commands is only the start of a path.
    pub(super) fn walk(&self, line: &str, starts: &[RepoPath], at: &Span) -> BTreeSet<RepoPath> {
        let line = line.replace("\\\n", " ").replace('"', "");
        let line = ROOT_COMMANDS.iter().fold(line, |line, it| line.replace(it, "${CI_PROJECT_DIR}"));
        let start = Position { directories: starts.to_vec(), is_guessed: false };
        let (mut entered, mut lasting, mut changes) = (BTreeSet::new(), start.clone(), 0);
        for command in line.split([';', '&', '|', '\n']) {
            let mut words = words(running_part(command)).take_while(|word| *word != "#").peekable();
            let (mut current, mut packs, mut copies, mut installs) = (lasting.clone(), false, false, false);
            while let Some(word) = words.next() {
                let lasts = LASTING_CHANGES.contains(&word);
                if (lasts || PASSING_CHANGES.contains(&word)) && changes < MAX_DIRECTORY_CHANGES {
                    let target = words.find(|word| !word.starts_with('-')).unwrap_or("");
                    (current, changes) = (self.go_to(target, &current), changes + 1);
                    // The change before this one may have been in a subshell.
                    entered.extend(
                        current.directories.iter().cloned().chain(self.go_to(target, &start).directories),
                    );
                    if lasts {
                        lasting = current.clone();
                    }
                } else if packs || copies && words.peek().is_some() {
                    self.pack(word, &current, starts, at);
                }
                installs |= INSTALLERS.contains(&word);
                packs |= !installs && PACKERS.contains(&word);
                copies |= !installs && COPIERS.contains(&word);
            }
        }
        entered
    }

    /// Records the directory that a word names, or whose entries it names with a last `*`.
    fn pack(&self, word: &str, from: &Position, starts: &[RepoPath], at: &Span) {
        let path = if word.starts_with(['$', HOLE]) {
            word.split_once('/').map_or("", |(_, rest)| rest)
        } else {
            word
        };
        if !matches!(&path[fixed_part(path).len()..], "" | "*") {
            return;
        }
        let Position { directories, is_guessed } = self.go_to(word, from);
        let counts = |path: &&RepoPath| match self.stack.is_within(path) && *path != self.stack {
            true => !is_guessed,
            false => !(starts.contains(path) || is_guessed && path.is_root()),
        };
        directories.iter().filter(counts).for_each(|path| _ = self.hand_over(path, true, at));
    }

    /// Where a word leads. A variable at its start is most likely the root.
    fn go_to(&self, word: &str, from: &Position) -> Position {
        if word.starts_with(['$', HOLE]) {
            let (variable, rest) = word.split_once('/').unwrap_or((word, ""));
            let is_guessed = variable.trim_matches(['$', '{', '}']) != CHECKOUT_VARIABLE
                || fixed_part(rest) != rest.trim_end_matches('*');
            return Position { directories: Vec::from_iter(RepoPath::new(fixed_part(rest))), is_guessed };
        }
        let directories =
            from.directories.iter().filter_map(|base| self.place(base, fixed_part(word))).collect();
        let is_guessed =
            from.is_guessed && !word.starts_with('/') || fixed_part(word) != word.trim_end_matches('*');
        Position { directories, is_guessed }
    }
}

/// The part of a command that may enter or pack a directory. In one that prints, it starts at the first substitution.
fn running_part(command: &str) -> &str {
    let known = [&PRINTERS[..], &LASTING_CHANGES, &PASSING_CHANGES, &PACKERS, &COPIERS];
    let first = words(command).find(|word| *word == "#" || known.iter().any(|list| list.contains(word)));
    if !first.is_some_and(|word| PRINTERS.contains(&word)) {
        return command;
    }
    let starts = ["$(", "`"].into_iter().filter_map(|sign| command.find(sign));
    starts.min().map_or("", |start| &command[start..])
}
