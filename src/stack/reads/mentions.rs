//! Records the paths that a stack passes to something that tgpipe does not evaluate: a command, a provider or a
//! remote module.

use std::collections::BTreeSet;

use super::{Language, ReadKind, Recorder};
use crate::diagnostic::Span;
use crate::hcl::eval::{Shape, Value};
use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;
use crate::repo::tree::{Kind, Lookup};

/// The most changes of directory that are followed in one command.
const MAX_DIRECTORY_CHANGES: usize = 32;

/// What the name of an argument says about its value.
#[derive(Clone, Copy, PartialEq)]
pub enum PathArgument {
    /// A directory that is certainly packed, as with `source_dir`.
    Packed,
    /// Certainly a file, as with `source_file`.
    File,
    /// Possibly a file or a directory, as with `path`, `context` or `chart`.
    Path,
    /// A command line, or the directory that a command runs in.
    Command,
}

impl PathArgument {
    pub fn named(name: &str) -> Option<Self> {
        const PACKED: [&str; 5] = ["source_dir", "source_directory", "source_path", "src_dir", "base_dir"];
        let last_word = name.rsplit('_').next().unwrap_or(name);
        match last_word.trim_end_matches('s') {
            _ if matches!(name, "filename" | "source_file") => Some(Self::File),
            "command" | "program" => Some(Self::Command),
            "dir" | "directory" if name.contains("working_dir") => Some(Self::Command),
            "dir" | "directory" | "path" if PACKED.iter().any(|packed| name.ends_with(packed)) => {
                Some(Self::Packed)
            }
            "dir" | "directory" | "directorie" | "folder" | "path" | "file" | "filename" | "dockerfile"
            | "source" | "src" | "context" | "chart" | "playbook" => Some(Self::Path),
            _ => None,
        }
    }
}

impl Recorder<'_> {
    /// Records the repository paths that a command's arguments name, from each directory that it may run in.
    /// Returns the files among them, which may be scripts.
    pub fn command(&self, arguments: &[Value], directories: &[RepoPath], at: &Span) -> Vec<RepoPath> {
        let texts =
            Vec::from_iter(arguments.iter().flat_map(Value::candidates).filter_map(Value::with_holes));
        let all_words = Vec::from_iter(texts.iter().flat_map(|text| words(text)));
        let directories =
            BTreeSet::from_iter(self.entered(&all_words, directories).chain(directories.iter().cloned()));
        let (mut files, root) = (Vec::new(), RepoPath::root());
        for text in &texts {
            let whole = Some(&**text).filter(|whole| !whole.contains('\n') && whole.contains(ends_a_word));
            for word in words(text).chain(whole) {
                files.extend(directories.iter().filter_map(|directory| self.mention(directory, word, at)));
            }
            for rest in after_variables(text) {
                files.extend(
                    directories.iter().chain([&root]).filter_map(|base| self.mention(base, rest, at)),
                );
            }
        }
        files
    }

    /// The directories that a command changes to, as with `cd DIRECTORY` or `git -C DIRECTORY`. One that a variable
    /// names is most likely the root.
    fn entered(&self, words: &[&str], directories: &[RepoPath]) -> impl Iterator<Item = RepoPath> {
        let changes =
            words.windows(2).filter(|pair| ["cd", "pushd", "-C", "--directory", "-chdir"].contains(&pair[0]));
        changes.take(MAX_DIRECTORY_CHANGES).flat_map(move |pair| match pair[1].starts_with(['$', HOLE]) {
            true => Vec::from_iter(RepoPath::new(
                pair[1].split_once('/').map_or("", |(_, rest)| fixed_part(rest)),
            )),
            false => {
                Vec::from_iter(directories.iter().filter_map(|base| self.place(base, fixed_part(pair[1]))))
            }
        })
    }

    /// Records the files that a line of a job's own script names. The line runs at the repository's root.
    pub(super) fn files_in_job_line(&self, line: &str, at: &Span) {
        let paths = words(line).chain(after_variables(line)).filter(|word| word.contains(['.', '/']));
        for path in paths
            .filter(|word| fixed_part(word) == *word)
            .filter_map(|word| self.place(&RepoPath::root(), word))
        {
            self.hand_over(&path, false, at);
        }
    }

    /// Whether a script has a `workspace select` or a `workspace new` outside its comments.
    pub fn selects_workspace(&self, script: &RepoPath) -> bool {
        self.sources.workspace_scripts.get(script, || {
            let text = self.index().text(script).unwrap_or_default();
            let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let words = Vec::from_iter(lines.flat_map(words));
            words.windows(2).any(|pair| matches!(pair, ["workspace", "select" | "new"]))
        })
    }

    /// Records the paths in the value of an argument that a provider or an unread module gets. `bases` are the
    /// directories of the working copy. In an object, each key counts as the name of an argument.
    pub fn argument(&self, kind: Option<PathArgument>, value: &Value, bases: &[RepoPath], at: &Span) {
        for value in value.candidates() {
            for item in value.as_items().unwrap_or_default() {
                self.argument(kind, item, bases, at);
            }
            for (name, item) in value.certain_attributes().into_iter().flatten() {
                // The other keys of a packed item are its options.
                let outer =
                    kind.map(|kind| if kind == PathArgument::Packed { PathArgument::Path } else { kind });
                self.argument(PathArgument::named(name).or(outer), item, bases, at);
            }
            if let Some((kind, text)) = kind.zip(value.with_holes()).filter(|_| value.depth() == 0) {
                // Only files inside the stack's directory are copied over the source.
                let first = if RepoPath::new(&text).is_some() { 0 } else { bases.len().saturating_sub(1) };
                bases[first..].iter().for_each(|base| self.text_argument(kind, value, base, at));
            }
        }
    }

    fn text_argument(&self, kind: PathArgument, value: &Value, base: &RepoPath, at: &Span) {
        match (kind, value.as_str()) {
            (PathArgument::Packed | PathArgument::File, None) => {
                self.widen(base, value, Language::Terraform, at);
                // A path whose start comes from a resource is not widened, and its end may still name a file.
                for rest in
                    value.with_holes().iter().flat_map(|text| text.strip_prefix(HOLE)?.strip_prefix('/'))
                {
                    self.mention(&RepoPath::root(), rest, at);
                }
            }
            (_, Some(text)) if kind != PathArgument::Command && !text.contains(['*', '\n']) => {
                let path = self.place(base, text).filter(|_| !text.is_empty());
                path.inspect(|path| _ = self.hand_over(path, true, at));
            }
            _ => _ = self.command(std::slice::from_ref(value), std::slice::from_ref(base), at),
        }
    }

    /// Records the paths anywhere in a value that are absolute or lead upwards.
    pub fn paths_in(&self, value: &Value, stack: &RepoPath, at: &Span) {
        match value {
            Value::List(items) | Value::Set(items) => {
                items.iter().for_each(|item| self.paths_in(item, stack, at))
            }
            Value::Object(attributes) => attributes.values().for_each(|item| self.paths_in(item, stack, at)),
            Value::Unknown(unknown) => match &unknown.shape {
                Shape::Any => {}
                Shape::Partial(text) => self.path_in(text, stack, at),
                Shape::OneOf(candidates) => candidates.iter().for_each(|one| self.paths_in(one, stack, at)),
                Shape::AtLeast(known) => known.values().for_each(|item| self.paths_in(item, stack, at)),
            },
            Value::String(text) => self.path_in(text, stack, at),
            _ => {}
        }
    }

    /// Records text that is an absolute or upward path, and such paths inside longer text, as in JSON or
    /// `-var-file=PATH`.
    fn path_in(&self, text: &str, stack: &RepoPath, at: &Span) {
        if !text.contains("..") && !text.contains(self.index().location()) {
            return;
        }
        let is_path = |word: &&str| {
            word.starts_with('/') || word.starts_with('.') && word.split('/').any(|name| name == "..")
        };
        let words =
            text.split(|next| ends_a_word(next) || ":[]{}\\".contains(next)).filter(|word| *word != text);
        for word in words.chain([text]).filter(is_path) {
            self.mention(stack, word, at);
            let is_above = |path: &RepoPath| stack.is_within(path) && !path.is_within(self.stack);
            if let Some(above) = self.place(stack, fixed_part(word)).filter(is_above) {
                let mut highest = self.highest_named.borrow_mut();
                let is_higher = highest.as_ref().is_none_or(|(known, _)| !above.is_within(known));
                *highest = if is_higher { Some((above, at.clone())) } else { highest.take() };
            }
        }
    }

    /// Records text that may be a path, and returns the file that it names, if any. A directory above `base`, such
    /// as the root, is not recorded, because it is usually only the start of other paths.
    pub fn mention(&self, base: &RepoPath, text: &str, at: &Span) -> Option<RepoPath> {
        let path = self.place(base, fixed_part(text)).filter(|path| !base.is_within(path))?;
        // A bare word such as `terraform` or `prod` rarely means the directory that contains the stack.
        self.hand_over(&path, text.contains('/') || !self.stack.is_within(&path), at)
    }

    /// Records that a provider or a program reads a file, or every file in a directory. Returns the file.
    fn hand_over(&self, path: &RepoPath, may_be_directory: bool, at: &Span) -> Option<RepoPath> {
        self.seeing(false, || {
            let Lookup::Found(node) = self.find(path, at) else { return None };
            if node.kind == Kind::File {
                self.record(&node.path, ReadKind::Data, at);
                return Some(node.path.clone());
            }
            if may_be_directory && (node.is_searched_directory() || node.path.name() == "node_modules") {
                self.directory(&node.path, ReadKind::Packed, at);
                self.with_notes(|notes| {
                    notes.reads_values_file |= path.entries_below(&self.sources.values_files).next().is_some()
                });
            }
            None
        })
    }
}

/// A path, or if it has a wildcard or an unknown part, the directory before that.
fn fixed_part(path: &str) -> &str {
    path.find([HOLE, '*', '$'])
        .map_or(path, |wild| &path[..path[..wild].rfind('/').map_or(0, |slash| slash + 1)])
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(ends_a_word).filter(|word| !word.is_empty())
}

/// The ends of the paths whose start only a run knows: `a/b` in `$ROOT/a/b`, in `$(pwd)/a/b` and in `HEAD:a/b`.
fn after_variables(line: &str) -> impl Iterator<Item = &str> {
    line.match_indices(['/', ':']).filter_map(|(position, sign)| {
        let (before, rest) = (line[..position].trim_end_matches('"'), &line[position + 1..]);
        let before_name = || before.trim_end_matches(|next: char| next.is_alphanumeric() || next == '_');
        let follows_one = match sign {
            ":" => before.ends_with("HEAD"),
            _ => before.ends_with([HOLE, ')', '}', '`']) || before_name().ends_with('$'),
        };
        let up_to_next =
            || rest.split_inclusive(|next| ends_a_word(next) || ['$', HOLE, '}', ':'].contains(&next)).next();
        Some(follows_one.then(up_to_next)??.trim_end_matches(|next| ends_a_word(next) || "}:".contains(next)))
    })
}

/// Whether a character separates the words of a shell line.
fn ends_a_word(next: char) -> bool {
    next.is_whitespace() || "\"'`=;|&<>(),".contains(next)
}
