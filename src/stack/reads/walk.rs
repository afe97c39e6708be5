//! Follows a command line's changes of directory, as with `cd DIRECTORY` or `git -C DIRECTORY`.

use std::collections::BTreeSet;

use super::commands::words;
use super::mentions::{fixed_part, split_at_wildcard};
use super::shell::{Step, steps};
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
/// The words after which a directory is packed or uploaded whole.
const PACKERS: [&str; 4] = ["tar", "zip", "build", "package"];
/// The same, for commands whose last word is where they write.
const COPIERS: [&str; 3] = ["cp", "rsync", "sync"];
/// The programs that read the directory that they run in.
const BUILDERS: [&str; 10] =
    ["make", "npm", "yarn", "pnpm", "mvn", "gradle", "./gradlew", "go", "cargo", "dotnet"];
/// The words after a builder that only ask it something.
const QUESTIONS: [&str; 6] = ["version", "--version", "-v", "env", "config", "pkg"];
/// The words after which a packer's name is a program to install.
const INSTALLERS: [&str; 2] = ["add", "install"];
/// The commands whose words are only text.
const PRINTERS: [&str; 2] = ["echo", "printf"];

/// What a command does with the words that follow, as far as its earlier words tell.
enum Action {
    Packs,
    Copies,
    Installs,
    Other,
}

/// The directories that a command may run in.
#[derive(Clone)]
struct Position {
    directories: Vec<RepoPath>,
    /// Whether the way there had a variable whose value is not known.
    is_guessed: bool,
}

/// Where a shell is, between two commands.
struct Walk<'a> {
    starts: &'a [RepoPath],
    position: Position,
    /// Where `cd -` leads.
    previous: Position,
    /// Where `popd` and the end of a subshell lead.
    saved: Vec<Position>,
    entered: BTreeSet<RepoPath>,
    changes: usize,
}

impl Recorder<'_> {
    /// Returns the directories that a line may enter from `starts`. On the way it records what is packed, even
    /// a directory above the stack, which for other commands is only the start of a path.
    pub(super) fn walk(&self, line: &str, starts: &[RepoPath], at: &Span) -> BTreeSet<RepoPath> {
        let (saved, entered, changes) = Default::default();
        let mut walk = Walk {
            starts,
            position: Position::at(starts),
            previous: Position::at(starts),
            saved,
            entered,
            changes,
        };
        for step in steps(line) {
            match step {
                Step::Enter => walk.saved.push(walk.position.clone()),
                Step::Run(command) if words(&command).all(|word| word != "popd") => {
                    self.walk_command(&command, &mut walk, at)
                }
                Step::Run(_) | Step::Leave => walk.position = walk.saved.pop().unwrap_or(walk.position),
            }
        }
        walk.entered
    }

    fn walk_command(&self, command: &str, walk: &mut Walk, at: &Span) {
        let mut words = words(command).take_while(|word| *word != "#").peekable();
        let (mut current, mut action, mut builds) = (walk.position.clone(), Action::Other, false);
        let mut before = "";
        while let Some(word) = words.next() {
            let lasts = LASTING_CHANGES.contains(&word);
            if (lasts || PASSING_CHANGES.contains(&word)) && walk.changes < MAX_DIRECTORY_CHANGES {
                current = self.enter(words.find(|word| !is_flag(word)).unwrap_or(""), &current, walk, at);
                walk.saved.extend((word == "pushd").then(|| walk.position.clone()));
                if lasts {
                    walk.previous = std::mem::replace(&mut walk.position, current.clone());
                }
                continue;
            }
            builds |= BUILDERS.contains(&word) && !words.peek().is_some_and(|next| QUESTIONS.contains(next));
            match action {
                Action::Packs => self.pack(word, &current, walk.starts, at),
                // After a bucket's address, only the destination can follow.
                Action::Copies if word.contains("://") && !word.starts_with("http") => break,
                Action::Copies
                    if !is_flag(word) && (is_flag(before) || words.clone().any(|word| !is_flag(word))) =>
                {
                    self.pack(word, &current, walk.starts, at)
                }
                Action::Other if PRINTERS.contains(&word) => break,
                Action::Other => action = Action::of(word),
                _ => {}
            }
            before = word;
        }
        // From the root, a build is unlikely to read everything.
        if builds && !current.directories.iter().any(RepoPath::is_root) {
            self.pack(".", &current, walk.starts, at);
        }
    }

    fn enter(&self, target: &str, from: &Position, walk: &mut Walk, at: &Span) -> Position {
        let reached = if target == "-" { walk.previous.clone() } else { self.go_to(target, from) };
        walk.changes += 1;
        walk.entered.extend(reached.directories.iter().cloned());
        // The change before this one may have been in a branch that is not taken.
        walk.entered.extend(self.go_to(target, &Position::at(walk.starts)).directories);
        // After `cd envs/$NAME`, a file may be in any directory below `envs`.
        for directory in
            reached.directories.iter().filter(|it| reached.is_guessed && !self.stack.is_within(it))
        {
            self.hand_over(directory, true, at);
        }
        reached
    }

    /// Records the directory that a word names, or the entries of it that a wildcard names.
    fn pack(&self, word: &str, from: &Position, starts: &[RepoPath], at: &Span) {
        // To Go, `./...` is every directory below this one.
        let word = word.strip_suffix("...").unwrap_or(word);
        let variable = word.starts_with(['$', HOLE]).then(|| word.split_inclusive('/').next()).flatten();
        let path = &word[variable.map_or(0, str::len)..];
        let (_, wild) = split_at_wildcard(path);
        if wild.contains(['$', HOLE]) {
            return;
        }
        let Position { directories, is_guessed } = self.go_to(&word[..word.len() - wild.len()], from);
        let counts = |path: &&RepoPath| match self.stack.is_within(path) && *path != self.stack {
            true => !is_guessed,
            false => !(starts.contains(path) || is_guessed && path.is_root()),
        };
        for directory in directories.iter().filter(counts) {
            match wild {
                "" | "*" => _ = self.hand_over(directory, true, at),
                _ => self.possible_matches(directory, wild, at),
            }
        }
    }

    /// Where a word leads. A variable at its start is most likely the root.
    fn go_to(&self, word: &str, from: &Position) -> Position {
        if word.starts_with(['$', HOLE]) {
            let (variable, rest) = word.split_once('/').unwrap_or((word, ""));
            let (name, directory) = (variable.trim_matches(['$', '{', '}']), RepoPath::new(fixed_part(rest)));
            // A single name after another variable, as in `$TMP/terraform`, may match a directory by chance.
            let names_root = ["ROOT", "REPO"].iter().any(|part| name.contains(part));
            let fits = |path: &RepoPath| path.as_str().contains('/') || names_root && !path.is_root();
            let is_certain = name == CHECKOUT_VARIABLE || directory.as_ref().is_some_and(fits);
            let is_guessed = !is_certain || fixed_part(rest) != rest.trim_end_matches('*');
            return Position { directories: Vec::from_iter(directory), is_guessed };
        }
        let directories =
            from.directories.iter().filter_map(|base| self.place(base, fixed_part(word))).collect();
        let is_guessed =
            from.is_guessed && !word.starts_with('/') || fixed_part(word) != word.trim_end_matches('*');
        Position { directories, is_guessed }
    }
}

impl Position {
    fn at(directories: &[RepoPath]) -> Self {
        Self { directories: directories.to_vec(), is_guessed: false }
    }
}

impl Action {
    fn of(word: &str) -> Self {
        match word {
            _ if INSTALLERS.contains(&word) => Self::Installs,
            _ if PACKERS.contains(&word) => Self::Packs,
            _ if COPIERS.contains(&word) => Self::Copies,
            _ => Self::Other,
        }
    }
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-') && word != "-"
}
