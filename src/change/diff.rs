//! The files that differ from a base.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::region::RegionPart;
use super::{Base, Comparer, Region, past_settings};
use crate::diagnostic::{Diagnostic, Result};
use crate::hcl::syntax::same_tokens;
use crate::path::RepoPath;
use crate::project::Project;
use crate::repo::git::{ChangeKind, FileChange};
use crate::repo::tree::{Index, Kind};
use crate::settings::Settings;

pub struct Diff<'a> {
    pub base: &'a Base,
    pub listed: Vec<FileChange>,
    pub files: ChangedFiles,
    /// The settings at the base, if their file changed.
    pub old_settings: Option<Arc<Settings>>,
    /// Why that file cannot be read. `old_settings` then holds the defaults, and proves nothing.
    pub unreadable_settings: Option<Diagnostic>,
}

#[derive(Default)]
pub struct ChangedFiles {
    pub paths: BTreeMap<RepoPath, ChangedPath>,
    /// Directories that did not exist before.
    pub new_directories: FxHashSet<RepoPath>,
}

#[derive(Clone, Copy)]
pub struct ChangedPath {
    /// Only its layout or its comments differ, and the user asked to ignore that.
    pub only_formatting: bool,
    /// It is a plain file both before and after. A submodule or a link also counts as a change to every path
    /// below it.
    pub is_file: bool,
}

impl<'a> Diff<'a> {
    pub fn since(comparer: &Comparer, base: &'a Base, region: &Region) -> Result<Self> {
        let Comparer { project, repository, request, .. } = comparer;
        let listed = match region {
            Region::Whole => repository.changes(&base.commit, base.against)?,
            Region::Part(part) => repository.changes_at(&base.commit, &places_that_matter(comparer, part))?,
        };
        let (now, old) = (&project.sources.index, comparer.index_at(&base.commit)?);
        let describe = |FileChange { path, kind }: &FileChange| {
            let only_formatting = request.question.ignore_formatting
                && *kind == ChangeKind::Modified
                && is_configuration(path.name())
                && old.text(path).zip(now.text(path)).is_some_and(|(old, new)| same_tokens(path, &old, &new));
            let is_file = is_file(now, path) && (*kind == ChangeKind::Added || is_file(&old, path));
            (path.clone(), ChangedPath { only_formatting: only_formatting && is_file, is_file })
        };
        let mut files =
            ChangedFiles { paths: listed.par_iter().map(describe).collect(), ..ChangedFiles::default() };
        for added in listed.iter().filter(|change| change.kind == ChangeKind::Added) {
            let above = std::iter::successors(added.path.parent(), RepoPath::parent);
            files.new_directories.extend(above.take_while(|directory| old.get(directory).is_none()));
        }
        let has_changed = past_settings::places(comparer.request.filter.directory)
            .any(|file| files.paths.contains_key(&file));
        let (old_settings, unreadable_settings) = match has_changed
            .then(|| past_settings::read(request.filter.directory, &comparer.settings.directory, &old))
        {
            None => (None, None),
            Some(Ok(settings)) => (Some(settings.into()), None),
            Some(Err(error)) => {
                (Some(Settings::parse(&comparer.settings.directory, "")?.into()), Some(error))
            }
        };
        Ok(Self { base, listed, files, old_settings, unreadable_settings })
    }
}

impl ChangedFiles {
    pub fn supposed(project: &Project, paths: &[RepoPath]) -> Self {
        let describe = |path: &RepoPath| ChangedPath {
            only_formatting: false,
            is_file: is_file(&project.sources.index, path),
        };
        Self { paths: paths.iter().map(|path| (path.clone(), describe(path))).collect(), ..Self::default() }
    }
}

fn places_that_matter(comparer: &Comparer, part: &RegionPart) -> FxHashSet<RepoPath> {
    let Comparer { project, settings, .. } = comparer;
    let stacks = part.stacks.iter().map(|stack| &project.stacks[*stack]);
    let read = stacks.clone().flat_map(|stack| stack.reads()).map(|read| read.path.clone());
    let watched =
        stacks.flat_map(|stack| settings.rules_for(&stack.path)).filter_map(|rule| rule.watch.as_ref());
    let globs = watched.chain([&settings.changes.select_all]).flat_map(|globs| globs.written());
    let fixed_starts = globs.map(|glob| {
        let wild = glob.find(['*', '?', '[', '{', '\\']);
        let fixed = wild.map_or(&**glob, |wild| &glob[..glob[..wild].rfind('/').unwrap_or(0)]);
        // A glob that starts with a wildcard also matches routes that lead upwards.
        settings.directory.join(fixed).filter(|start| *start != settings.directory).unwrap_or_default()
    });
    let versions = project.version_reads(part.stacks.iter().copied());
    let read = read.chain(versions.values().flat_map(|reads| reads.iter()).map(|read| read.path.clone()));
    read.chain(fixed_starts)
        .chain(part.gone.iter().cloned())
        .chain(past_settings::places(comparer.request.filter.directory))
        .collect()
}

fn is_file(index: &Index, path: &RepoPath) -> bool {
    index.entry(path).is_none_or(|node| node.kind == Kind::File)
}

fn is_configuration(name: &str) -> bool {
    [".hcl", ".tf", ".tofu", ".tfvars"].iter().any(|ending| name.trim_end_matches(".json").ends_with(ending))
}
