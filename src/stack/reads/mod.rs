//! What a stack reads. Every file access goes through a [`Recorder`], so nothing is read unrecorded.

mod commands;
mod content;
mod credentials;
mod directories;
mod fetched;
mod functions;
mod helpers;
mod job_scripts;
mod mentions;
mod notes;
mod parents;
mod recorder;
mod secrets;
mod shell;
mod tool_versions;
mod unknown_paths;
mod variables;
mod walk;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use fetched::SourceDirectory;
pub use functions::{FileFunctions, is_file_function};
use globset::GlobMatcher;
pub use mentions::PathArgument;
pub use notes::Notes;
pub use recorder::Recorder;
pub use unknown_paths::{FileRole, Language};
pub use variables::{AskedVariables, CHECKOUT_VARIABLE, substitute};

use crate::diagnostic::{Result, Span};
use crate::environment::Environment;
use crate::hcl::eval::Value;
use crate::hcl::syntax::File;
use crate::memo::Memo;
use crate::path::RepoPath;
use crate::repo::remote::Fetcher;
use crate::repo::tree::Index;
use crate::settings::Settings;

/// The names of a stack's configuration. Terragrunt prefers the first.
pub const CONFIG_FILES: [&str; 2] = ["terragrunt.hcl.json", "terragrunt.hcl"];

/// The file in which a stack file passes `values` to a unit.
pub const VALUES_FILE: &str = "terragrunt.values.hcl";
/// Where a catalog keeps the Go templates of `terragrunt scaffold`.
pub const SCAFFOLD_DIRECTORY: &str = ".boilerplate";

pub fn is_code_file(name: &str) -> bool {
    let stem = name.strip_suffix(".json").unwrap_or(name);
    (stem.ends_with(".tf") || stem.ends_with(".tofu")) && !name.starts_with('.')
}

/// Whether a file among the code is one that no plan or apply loads: a test, or a template for `scaffold`.
pub fn is_inert(file: &RepoPath) -> bool {
    let name = file.name().rsplit_once('.').filter(|(_, syntax)| matches!(*syntax, "hcl" | "json"));
    name.is_some_and(|(stem, _)| [".tftest", ".tofutest", ".tfmock"].iter().any(|kind| stem.ends_with(kind)))
        || file.segments().any(|name| name == SCAFFOLD_DIRECTORY)
}

/// One version of the repository, shared by all stacks.
pub struct Revision {
    pub index: Index,
    pub environment: Environment,
    /// The project's settings, which set the variables of each stack's jobs.
    pub settings: Arc<Settings>,
    /// Fetches remote sources. It is `None` unless `sources.fetch` is on.
    pub fetcher: Option<Arc<Fetcher>>,
    /// Directories that stack files would generate, and what each is a copy of.
    pub copies: BTreeMap<RepoPath, RepoPath>,
    /// The files in which stack files would pass `values` on.
    pub values_files: BTreeMap<RepoPath, ValuesFile>,
    /// Whether to keep the digests that selection by value compares.
    pub compares: bool,
    /// The syntax tree of each file. Values are not cached, because a shared file's values depend on the stack that
    /// uses it.
    parsed: Memo<RepoPath, Result<Arc<File>>>,
    globs: Memo<String, Option<Arc<GlobMatcher>>>,
    links: Memo<RepoPath, Result<Arc<[RepoPath]>>>,
    possible_files: Memo<unknown_paths::FileSearch, Option<Arc<[RepoPath]>>>,
    tool_versions: Memo<RepoPath, Arc<[Read]>>,
    workspace_scripts: Memo<RepoPath, bool>,
    helper_files: OnceLock<helpers::HelperFiles>,
    script_reads: Memo<String, Arc<[Read]>>,
    parent_searches: Memo<(RepoPath, String), parents::ParentSearch>,
}

pub struct ValuesFile {
    pub values: Value,
    /// The values from a traced evaluation.
    pub traced: Option<Value>,
    /// The environment variables that the values may be computed from.
    pub variables: Arc<AskedVariables>,
}

impl Revision {
    pub fn new(index: Index, environment: &Environment, settings: &Arc<Settings>) -> Self {
        Self {
            index,
            environment: environment.clone(),
            settings: settings.clone(),
            fetcher: None,
            copies: BTreeMap::new(),
            values_files: BTreeMap::new(),
            compares: false,
            parsed: Memo::default(),
            globs: Memo::default(),
            links: Memo::default(),
            possible_files: Memo::default(),
            tool_versions: Memo::default(),
            workspace_scripts: Memo::default(),
            helper_files: OnceLock::new(),
            script_reads: Memo::default(),
            parent_searches: Memo::default(),
        }
    }

    /// Another version of the repository, with the same environment, settings and fetcher.
    pub fn at(&self, index: Index) -> Self {
        Self::new(index, &self.environment, &self.settings).fetching(self.fetcher.clone())
    }

    pub fn fetching(self, fetcher: Option<Arc<Fetcher>>) -> Self {
        let Some(mounts) = fetcher.as_ref().map(|fetcher| fetcher.mounts.clone()) else { return self };
        Self { index: self.index.with_mounts(&mounts), fetcher, ..self }
    }

    pub fn has_config(&self, directory: &RepoPath) -> bool {
        CONFIG_FILES.iter().any(|name| self.index.get(&directory.child(name)).is_some())
    }
}

#[derive(Clone, Debug)]
pub struct Read {
    pub path: RepoPath,
    pub kind: ReadKind,
    /// The place that asked for the path.
    pub at: Span,
    /// Whether tgpipe evaluates or parses the content, so that the result can be compared in place of the bytes.
    pub is_seen: bool,
}

#[derive(Clone, Debug)]
pub enum ReadKind {
    /// A file whose bytes matter.
    Data,
    /// A file that is parsed as configuration.
    Config,
    /// A file that was looked for and found, or a link.
    Found,
    /// A code file. A change to it counts through the read of its directory, where `changes.ignore` applies.
    Code,
    /// A place where nothing was found.
    Absent,
    /// A directory whose existence matters, and not its content.
    FoundDirectory,
    /// The files of a stack or a module, except for nested stacks and ignored files.
    Directory,
    /// A directory that is passed to a provider or a command, which may pack or upload every file in it.
    Packed,
    /// The files under a directory that match a glob.
    Glob(Arc<GlobMatcher>),
    /// A path under a directory, of which only this ending is known. A thin pointer keeps every read small.
    Under(Arc<String>),
    /// Any file under a directory above the stack. No more of the path is known.
    Anything,
}

impl Read {
    /// The existing file that this read names, if it names one.
    pub fn file(&self) -> Option<&RepoPath> {
        matches!(self.kind, ReadKind::Data | ReadKind::Config | ReadKind::Found | ReadKind::Code)
            .then_some(&self.path)
    }
}
