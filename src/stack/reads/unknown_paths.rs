//! Reads whose path is unknown, or known only in part. Such a read counts for every file that it may mean.

use std::sync::Arc;

use super::{CONFIG_FILES, ReadKind, Recorder, is_code_file};
use crate::diagnostic::Span;
use crate::hcl::eval::{Cause, CauseKind, Value};
use crate::hcl::syntax::{self, HOLE};
use crate::path::RepoPath;
use crate::repo::tree::{Index, Kind, Node};

/// If a path may mean more files than this that read other files, any file in the repository counts as read.
const MAX_POSSIBLE_FILES: usize = 64;

/// The kind of file in which a path is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Terragrunt,
    Terraform,
}

/// What a file is read as, for the kinds of file that can read others in turn.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum FileRole {
    Configuration,
    Template,
}

/// A directory, the known end of a path under it, and the kind of file that is wanted.
pub(super) type FileSearch = (RepoPath, String, FileRole);

/// The files that an unknown path may mean.
enum Extent {
    /// The files under a directory whose path has this ending.
    Under(RepoPath, String),
    /// Any file under a directory above the stack.
    Anything(RepoPath),
}

impl Recorder<'_> {
    /// Records a read of every file that an unknown path may mean.
    pub fn widen(&self, base: &RepoPath, path: &Value, language: Language, at: &Span) {
        match self.extent(base, path, language) {
            Some((Extent::Under(directory, ending), _)) => _ = self.read_under(&directory, &ending, at),
            Some((Extent::Anything(directory), cause)) => self.read_anything(&directory, cause, at),
            None => {}
        }
    }

    /// Like [`Self::widen`], for a file that may read others. The caller must evaluate each file that this returns.
    pub fn possible_files(
        &self,
        (base, path): (&RepoPath, &Value),
        (language, role): (Language, FileRole),
        at: &Span,
    ) -> Arc<[RepoPath]> {
        let Some((extent, cause)) = self.extent(base, path, language) else { return Arc::default() };
        if let Extent::Under(directory, ending) = extent {
            let Some(top) = self.read_under(&directory, &ending, at) else { return Arc::default() };
            let search = (top.path.clone(), ending, role);
            if let Some(files) = self.sources.possible_files.get(&search, || find(self.index(), top, &search))
            {
                return files;
            }
        }
        self.read_anything(&RepoPath::root(), cause, at);
        Arc::default()
    }

    pub(super) fn read_under(&self, directory: &RepoPath, ending: &str, at: &Span) -> Option<&Node> {
        self.seeing(false, || self.directory(directory, ReadKind::Under(ending.to_owned().into()), at))
    }

    /// Records that any file under a directory may be read. That leads to a warning which names the cause.
    pub fn read_anything(&self, directory: &RepoPath, cause: &Arc<Cause>, at: &Span) {
        self.seeing(false, || self.record(directory, ReadKind::Anything, at));
        self.recorded.borrow_mut().unknown_path.get_or_insert((cause.clone(), at.clone()));
    }

    /// Records that code which cannot be read gets the stack's variables. It may read any file in a directory
    /// above the stack that those name, such as the repository's root.
    pub fn variables_go_to_unread_code(&self) {
        if let Some((directory, at)) = self.highest_named.borrow().clone() {
            self.read_anything(&directory, &Cause::new("a module that tgpipe cannot read", None), &at);
        }
    }

    /// Like [`Self::variables_go_to_unread_code`], for one value.
    pub fn goes_to_unread_code(&self, value: &Value, base: &RepoPath, at: &Span) {
        let by_others = self.highest_named.take();
        self.paths_in(value, base, at);
        self.variables_go_to_unread_code();
        self.highest_named.replace(by_others);
    }

    /// The files that an unknown path may mean; `None` if the path is known, or cannot be in the repository.
    fn extent<'v>(
        &self,
        base: &RepoPath,
        path: &'v Value,
        language: Language,
    ) -> Option<(Extent, &'v Arc<Cause>)> {
        let (cause, text, start) = (&path.unknown()?.cause, path.with_holes()?, path.known_prefix());
        // The untraced evaluation stops at the failure, and the files that it reads anyway are compared by bytes.
        if cause.kind == CauseKind::Failure && self.diverges() {
            return None;
        }
        if start.is_empty() {
            // A path that comes from a resource is that of a build product, such as an archive.
            let is_built = language == Language::Terraform && cause.kind == CauseKind::Resource;
            return (!is_built).then(|| (Extent::Anything(RepoPath::root()), cause));
        }
        let directory = self.place(base, &start[..start.rfind('/').map_or(0, |slash| slash + 1)])?;
        let ending =
            text.rsplit([HOLE, '/']).next().filter(|ending| !matches!(*ending, "." | "..")).unwrap_or("");
        let is_above_stack = self.stack.below(&directory).is_some_and(|rest| !rest.is_empty());
        Some(match ending.is_empty() && is_above_stack {
            true => (Extent::Anything(directory), cause),
            false => (Extent::Under(directory, ending.to_owned()), cause),
        })
    }
}

/// The files that fit a search and may read others; `None` if there are too many, or a link may lead to more.
fn find(index: &Index, top: &Node, (_, ending, role): &FileSearch) -> Option<Arc<[RepoPath]>> {
    let reads_others = |file: &RepoPath| match role {
        // `envs/${name}.hcl` does not mean the stacks under `envs`.
        FileRole::Configuration if CONFIG_FILES.contains(&file.name()) => ending != ".hcl",
        FileRole::Configuration => {
            file.name().trim_end_matches(".json").ends_with(".hcl")
                || if ending.contains('.') {
                    file.name().ends_with(ending)
                } else {
                    is_configuration(index, file)
                }
        }
        FileRole::Template => index.text(file).is_some_and(|text| {
            text.match_indices("file").any(|(start, _)| {
                text[start..].trim_start_matches(char::is_alphanumeric).trim_start().starts_with('(')
            })
        }),
    };
    let (mut files, mut pending) = (Vec::new(), vec![top]);
    while let Some(directory) = pending.pop() {
        for entry in index.children(directory).ok()? {
            if entry.kind == Kind::Directory {
                pending.extend(entry.is_searched_directory().then_some(entry));
            } else if index.get(&entry.path).is_some_and(|target| target.kind == Kind::Directory) {
                return None;
            } else if entry.path.ancestors().any(|named| named.ends_with(ending)) && reads_others(&entry.path)
            {
                files.push(entry.path.clone());
            }
        }
    }
    files.sort();
    (files.len() <= MAX_POSSIBLE_FILES).then(|| files.into())
}

/// Whether a file of any name, other than Terraform's code, holds HCL that does more than set plain values.
fn is_configuration(index: &Index, file: &RepoPath) -> bool {
    let text = index.text(file).filter(|text| !is_code_file(file.name()) && text.contains(['(', '{']));
    text.is_some_and(|text| syntax::parse(file, &text).is_ok())
}
