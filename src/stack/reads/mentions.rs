//! Paths that a stack hands to something that is not evaluated here: a command, a provider, a remote module.

use super::{ReadKind, Recorder};
use crate::diagnostic::Span;
use crate::hcl::eval::{Shape, Value};
use crate::hcl::syntax::HOLE;
use crate::path::RepoPath;
use crate::repo::tree::{Kind, Lookup};

impl Recorder<'_> {
    /// Records the repository files that a command's arguments name, from each directory it may run in.
    pub fn command(&self, arguments: &[Value], directories: &[RepoPath], at: &Span) {
        let separates = |next: char| next.is_whitespace() || "\"'`=;|&<>(),".contains(next);
        for text in arguments.iter().flat_map(Value::candidates).filter_map(Value::with_holes) {
            let words = text.split(separates).filter(|word| !word.is_empty() && *word != &*text);
            for word in words.chain([&*text].into_iter().filter(|whole| !whole.contains('\n'))) {
                directories.iter().for_each(|directory| self.mention(directory, word, at));
            }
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

    /// Text that is a path, or flags such as `-var-file=PATH`.
    fn path_in(&self, text: &str, stack: &RepoPath, at: &Span) {
        let is_path = |word: &&str| ["/", "../", "./../"].iter().any(|start| word.starts_with(start));
        let has_flags = text.starts_with('-') && !text.starts_with("---");
        let words = text.split(|next| has_flags && matches!(next, ' ' | '='));
        words.filter(is_path).for_each(|word| self.mention(stack, word, at));
    }

    /// Records text that may be a path. A directory that holds `base`, such as the root, says nothing.
    pub fn mention(&self, base: &RepoPath, text: &str, at: &Span) {
        let fixed = match text.find([HOLE, '*']) {
            Some(wild) => &text[..text[..wild].rfind('/').map_or(0, |slash| slash + 1)],
            None => text,
        };
        let Some(path) = self.place(base, fixed).filter(|path| !base.is_within(path)) else { return };
        self.seeing(false, || match self.find(&path, at) {
            Lookup::Found(file) if file.kind == Kind::File => self.record(&file.path, ReadKind::Data, at),
            // A bare word such as `terraform` is a command, whatever directory has its name.
            Lookup::Found(directory) if directory.is_searched_directory() && text.contains('/') => {
                self.directory(&directory.path, ReadKind::Directory, at);
            }
            _ => {}
        });
    }
}
