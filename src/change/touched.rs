//! Which stacks read a changed path.

use std::collections::BTreeMap;
use std::ops::Bound;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Reason;
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::StackId;
use crate::settings::{Globs, Settings};
use crate::stack::reads::{CONFIG_FILES, Read, ReadKind};

/// More changed files than this add nothing to a stack's explanation.
const MAX_REASONS: usize = 10;

#[derive(Clone, Copy, Default)]
pub struct Changed {
    /// Only its layout or its comments differ, and the user asked to ignore that.
    pub only_formatting: bool,
    /// It is a plain file on both sides, so it stands for nothing below it, as a submodule or a link may.
    pub is_file: bool,
}

#[derive(Default)]
pub struct ChangedFiles {
    pub paths: BTreeMap<RepoPath, Changed>,
    /// Directories that did not exist before.
    pub new_directories: FxHashSet<RepoPath>,
}

struct Matcher<'a> {
    changes: &'a ChangedFiles,
    /// The changed paths that stand for everything below them.
    wholes: FxHashSet<&'a str>,
    ignored: FxHashSet<&'a str>,
    /// Directories whose files belong to a stack of their own.
    boundaries: FxHashSet<&'a str>,
}

impl ChangedFiles {
    /// Those of the stacks that read something changed, with their reasons.
    pub fn touched(
        &self,
        project: &Project,
        settings: &Settings,
        among: &[StackId],
    ) -> Vec<(StackId, Vec<Reason>)> {
        let with = |test: &dyn Fn(&RepoPath, &Changed) -> bool| -> FxHashSet<&str> {
            self.paths
                .iter()
                .filter(|(path, changed)| test(path, changed))
                .map(|(path, _)| path.as_str())
                .collect()
        };
        // A changed configuration file that is gone marks a removed stack.
        let configs = self
            .paths
            .keys()
            .filter(|path| CONFIG_FILES.contains(&path.name()) && project.sources.index.get(path).is_none());
        let stacks = project.stacks.iter().map(|stack| &stack.path).chain(&project.expansion.templates);
        let matcher = Matcher {
            changes: self,
            wholes: with(&|_, changed| !changed.is_file),
            ignored: with(&|path, changed| {
                changed.only_formatting || settings.reaches(&settings.changes.ignore, path)
            }),
            boundaries: stacks
                .map(RepoPath::as_str)
                .chain(configs.filter_map(|path| path.ancestors().nth(1)))
                .collect(),
        };
        let first_under =
            |globs: &Globs| self.paths.keys().find(|path| settings.reaches(globs, path)).cloned();
        let everywhere =
            first_under(&settings.changes.select_all).map(|file| Reason::Setting { file, key: "select_all" });
        let watched: Vec<_> = settings
            .stacks
            .iter()
            .filter_map(|rule| Some((rule, first_under(rule.watch.as_ref()?)?)))
            .collect();
        let reasons_of = |&id: &StackId| {
            let stack = &project.stacks[id];
            let mut found = BTreeMap::new();
            for read in stack
                .reads()
                .filter(|read| !matches!(read.kind, ReadKind::Anything) || !settings.has_watch(&stack.path))
            {
                for file in matcher.changed_for(read) {
                    // A read of the file itself explains more than one of its directory.
                    let known = found.entry(file).or_insert(read);
                    *known = if read.path == *file { read } else { known };
                }
            }
            let changed = found
                .into_iter()
                .take(MAX_REASONS)
                .map(|(file, read)| Reason::Changed { file: file.clone(), read: read.clone() });
            let watched = watched.iter().filter(|(rule, _)| settings.covers(&rule.stacks, &stack.path));
            let watched = watched.map(|(_, file)| Reason::Setting { file: file.clone(), key: "watch" });
            let reasons: Vec<_> = changed.chain(watched).chain(everywhere.clone()).collect();
            (!reasons.is_empty()).then_some((id, reasons))
        };
        among.par_iter().filter_map(reasons_of).collect()
    }
}

impl<'a> Matcher<'a> {
    fn changed_for(&self, read: &Read) -> Vec<&'a RepoPath> {
        let paths = &self.changes.paths;
        let mut above = read.path.ancestors().take_while(|_| !self.wholes.is_empty());
        if let Some((whole, _)) =
            above.find(|above| self.wholes.contains(above)).and_then(|whole| paths.get_key_value(whole))
        {
            return vec![whole];
        }
        let exact = paths.get_key_value(&read.path);
        let under = |test: &dyn Fn(&RepoPath, &Changed) -> bool| {
            let from = paths.range::<RepoPath, _>((Bound::Included(&read.path), Bound::Unbounded));
            let near = from.take_while(|(path, _)| path.as_str().starts_with(read.path.as_str()));
            let found = near.filter(|(path, changed)| path.is_within(&read.path) && test(path, changed));
            found.map(|(path, _)| path).take(MAX_REASONS).collect()
        };
        let counts = |path: &RepoPath| !self.ignored.contains(path.as_str());
        match &read.kind {
            ReadKind::Code => Vec::new(),
            ReadKind::Data => Vec::from_iter(exact.map(|(path, _)| path)),
            ReadKind::Config | ReadKind::Found => {
                Vec::from_iter(exact.filter(|(_, changed)| !changed.only_formatting).map(|(path, _)| path))
            }
            ReadKind::FoundDirectory => under(&|_, _| self.changes.new_directories.contains(&read.path)),
            ReadKind::Absent => under(&|_, _| true),
            ReadKind::Under(ending) => under(&|path, changed| {
                !changed.is_file || path.ancestors().any(|named| named.ends_with(&**ending))
            }),
            ReadKind::Anything => under(&|path, _| counts(path)),
            ReadKind::Glob(glob) => under(&|path, changed| {
                let relative = path.below(&read.path).unwrap_or("");
                glob.is_match(relative)
                    || !changed.is_file && changed_directory_may_hold_matches(glob.glob().glob(), relative)
            }),
            ReadKind::Directory => under(&|path, _| {
                let mut between = path.ancestors().take_while(|above| above.len() > read.path.as_str().len());
                counts(path) && !between.any(|above| self.boundaries.contains(above))
            }),
        }
    }
}

fn changed_directory_may_hold_matches(glob: &str, directory: &str) -> bool {
    glob.contains("**") || glob.matches('/').count() > directory.matches('/').count()
}
