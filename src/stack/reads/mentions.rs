//! Records the paths that a stack passes to something that tgpipe does not evaluate: a command, a provider or a
//! remote module.

use super::commands::ends_a_word;
use super::{Language, ReadKind, Recorder};
use crate::diagnostic::Span;
use crate::hcl::eval::{CauseKind, Shape, Value};
use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;
use crate::repo::tree::{Kind, Lookup};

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
            (PathArgument::File, None) if value.known_prefix().is_empty() => self.file_anywhere(value, at),
            (PathArgument::Packed | PathArgument::File, None) => {
                self.widen(base, value, Language::Terraform, at);
                // A path whose start comes from a resource is not widened, and its end may still name a directory.
                for rest in
                    value.with_holes().iter().flat_map(|text| text.strip_prefix(HOLE)?.strip_prefix('/'))
                {
                    self.guess(&RepoPath::root(), rest, true, at);
                }
            }
            (_, Some(text)) if kind != PathArgument::Command && !text.contains(['*', '\n']) => {
                let path = self.place(base, text).filter(|_| !text.is_empty());
                path.inspect(|path| _ = self.hand_over(path, true, at));
            }
            _ => _ = self.command(std::slice::from_ref(value), std::slice::from_ref(base), at),
        }
    }

    /// Records a file argument whose start is unknown. It is often a file to write or a mere label, so it counts as
    /// any file only if a command gives all of it.
    fn file_anywhere(&self, value: &Value, at: &Span) {
        let (Some(unknown), Some(text), root) = (value.unknown(), value.with_holes(), RepoPath::root())
        else {
            return;
        };
        match text.rsplit([HOLE, '/']).next().unwrap_or("") {
            "" if unknown.cause.kind == CauseKind::Command => self.read_anything(&root, &unknown.cause, at),
            "" => {}
            ending => _ = self.read_under(&root, ending, at),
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
        // Above the stack, a bare word such as `terraform` or `dev` is rarely the directory of that name.
        let is_above_stack = self.stack.below(base).is_some_and(|rest| !rest.is_empty());
        self.hand_over(&path, text.contains('/') || !is_above_stack, at)
    }

    /// Like [`Self::mention`], from a directory that is only likely. No directory that contains the stack counts.
    pub(super) fn guess(
        &self,
        base: &RepoPath,
        text: &str,
        may_be_directory: bool,
        at: &Span,
    ) -> Option<RepoPath> {
        let path = self
            .place(base, fixed_part(text))
            .filter(|path| !self.stack.is_within(path) && !base.is_within(path))?;
        self.hand_over(&path, may_be_directory, at)
    }

    /// Records that a provider or a program reads a file, or every file in a directory. Returns the file.
    pub(super) fn hand_over(&self, path: &RepoPath, may_be_directory: bool, at: &Span) -> Option<RepoPath> {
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
pub(super) fn fixed_part(path: &str) -> &str {
    path.find([HOLE, '*', '$'])
        .map_or(path, |wild| &path[..path[..wild].rfind('/').map_or(0, |slash| slash + 1)])
}

/// The [`fixed_part`] of a path, and the rest of it.
pub(super) fn split_at_wildcard(path: &str) -> (&str, &str) {
    path.split_at(fixed_part(path).len())
}
