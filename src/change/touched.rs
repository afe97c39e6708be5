//! Step 2: finds the stacks that read a changed path.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::diff::{ChangedFiles, ChangedPath, Diff};
use super::{Comparer, Reason, Region};
use crate::path::RepoPath;
use crate::project::Project;
use crate::project::graph::StackId;
use crate::settings::Settings;
use crate::stack::reads::{CONFIG_FILES, Read, ReadKind, is_inert};

/// How many changed files are kept as reasons for one stack.
pub const MAX_REASONS: usize = 10;

pub type Touched = BTreeMap<StackId, Vec<Reason>>;

/// The directories whose files belong to a stack of their own, and not to one above them.
pub fn boundaries(project: &Project) -> FxHashSet<&str> {
    let stacks = project.stacks.iter().map(|stack| &stack.path);
    stacks.chain(&project.expansion.templates).map(RepoPath::as_str).collect()
}

pub fn stacks(comparer: &Comparer, diff: &Diff, region: &Region) -> Touched {
    let Comparer { project, settings, boundaries, .. } = comparer;
    let mut touched = among(project, settings, boundaries, &diff.files, region.stacks(project));
    if let Some(earlier) = &diff.old_settings {
        for stack in region.stacks(project) {
            let [old, new] = [earlier, *settings].map(|settings| settings.job_variables(project.path(stack)));
            let sides = [(&old.plan, &new.plan), (&old.apply, &new.apply)].into_iter();
            let names = sides.flat_map(|(old, new)| {
                old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name))
            });
            for name in BTreeSet::from_iter(names) {
                touched
                    .entry(stack)
                    .or_default()
                    .push(Reason::JobVariable { name: name.clone(), file: settings.file() });
            }
            let keywords = earlier.set_up_changed_in(settings, project.path(stack)).into_iter();
            let helpers =
                (earlier.pipeline.helpers != settings.pipeline.helpers).then(|| "the list of helpers".into());
            for what in keywords.map(|keyword| format!("the job keyword {keyword}")).chain(helpers) {
                touched.entry(stack).or_default().push(Reason::Differs { what, file: settings.file() });
            }
        }
    }
    touched
}

pub fn among(
    project: &Project,
    settings: &Settings,
    boundaries: &FxHashSet<&str>,
    files: &ChangedFiles,
    stacks: Vec<StackId>,
) -> Touched {
    let matcher = Matcher::new(project, settings, boundaries, files);
    let selects_all = &settings.changes.select_all;
    let mut changed = files.paths.keys().take_while(|_| !selects_all.is_empty());
    let everywhere = changed.find(|file| settings.reaches(selects_all, file));
    let everywhere = everywhere.map(|file| Reason::Setting { file: file.clone(), key: "select_all" });
    let watched = watched_changes(project, settings, files, &stacks);
    let versions = project.version_reads(stacks.iter().copied()).into_iter();
    let versions: FxHashMap<_, _> =
        versions.map(|(above, reads)| (above, matcher.unless_ignored(&reads))).collect();
    let reasons_of = |id: StackId| {
        let stack = &project.stacks[id];
        let mut found = BTreeMap::new();
        for read in stack
            .reads()
            .filter(|read| !matches!(read.kind, ReadKind::Anything) || !settings.has_watch(&stack.path))
        {
            for file in matcher.changed_for(read, MAX_REASONS) {
                // A read of the file itself explains more than one of its directory.
                let known = found.entry(file).or_insert(read);
                *known = if read.path == *file { read } else { known };
            }
        }
        let changed = found.into_iter().take(MAX_REASONS);
        let changed = changed.map(|(file, read)| Reason::Changed { file: file.clone(), read: read.clone() });
        let versions =
            stack.path.ancestors().skip(1).filter_map(|above| versions.get(above)).flatten().cloned();
        let watched = watched.get(&id).into_iter().flatten().cloned();
        let reasons: Vec<_> = changed.chain(versions).chain(watched).chain(everywhere.clone()).collect();
        (!reasons.is_empty()).then_some((id, reasons))
    };
    stacks.into_par_iter().filter_map(reasons_of).collect()
}

/// For each of the stacks, the first changed file of each of its `watch` lists.
fn watched_changes(
    project: &Project,
    settings: &Settings,
    files: &ChangedFiles,
    stacks: &[StackId],
) -> Touched {
    let paths = Vec::from_iter(stacks.iter().map(|stack| project.path(*stack)));
    let watchers = settings.paths_by_entry(&paths, |rule| rule.watch.is_some());
    let lists = Vec::from_iter(watchers.keys().filter_map(|entry| settings.stacks[*entry].watch.as_ref()));
    let (changed, mut watched) = (Vec::from_iter(files.paths.keys()), Touched::new());
    for (watchers, matched) in watchers.values().zip(settings.matching(&lists, &changed, Settings::reaches)) {
        let Some(first) = matched.first() else { continue };
        let reason = Reason::Setting { file: changed[*first].clone(), key: "watch" };
        watchers
            .iter()
            .for_each(|position| watched.entry(stacks[*position]).or_default().push(reason.clone()));
    }
    watched
}

/// Tells which changed paths a read sees.
pub struct Matcher<'a> {
    changes: &'a ChangedFiles,
    /// The changed paths that count as a change to everything below them, such as submodules and links.
    wholes: FxHashSet<&'a str>,
    ignored: FxHashSet<&'a str>,
    boundaries: &'a FxHashSet<&'a str>,
    /// The directories of removed stacks, which were boundaries too.
    removed: FxHashSet<&'a str>,
}

impl<'a> Matcher<'a> {
    pub fn new(
        project: &Project,
        settings: &Settings,
        boundaries: &'a FxHashSet<&'a str>,
        changes: &'a ChangedFiles,
    ) -> Self {
        let with = |test: &dyn Fn(&RepoPath, &ChangedPath) -> bool| {
            changes
                .paths
                .iter()
                .filter(|(path, changed)| test(path, changed))
                .map(|(path, _)| path.as_str())
                .collect()
        };
        let is_lost = |path: &&RepoPath| {
            CONFIG_FILES.contains(&path.name()) && project.sources.index.get(path).is_none()
        };
        Self {
            changes,
            wholes: with(&|_, changed| !changed.is_file),
            ignored: with(&|path, changed| {
                changed.only_formatting || is_inert(path) || settings.reaches(&settings.changes.ignore, path)
            }),
            boundaries,
            removed: changes
                .paths
                .keys()
                .filter(is_lost)
                .filter_map(|path| path.ancestors().nth(1))
                .collect(),
        }
    }

    /// A reason for each of the reads whose file changed and is not under `changes.ignore`.
    fn unless_ignored(&self, reads: &[Read]) -> Vec<Reason> {
        let changed = reads.iter().filter_map(|read| Some((*self.changed_for(read, 1).first()?, read)));
        let counted = BTreeMap::from_iter(changed.filter(|(file, _)| !self.ignored.contains(file.as_str())));
        // A file that was deleted was read, and not only looked for.
        let as_read =
            |file: &RepoPath, read: &Read| Read { path: file.clone(), kind: ReadKind::Data, ..read.clone() };
        counted
            .into_iter()
            .map(|(file, read)| Reason::Changed { file: file.clone(), read: as_read(file, read) })
            .collect()
    }

    pub fn changed_for(&self, read: &Read, at_most: usize) -> Vec<&'a RepoPath> {
        let paths = &self.changes.paths;
        let mut above = read.path.ancestors().take_while(|_| !self.wholes.is_empty());
        if let Some((whole, _)) =
            above.find(|above| self.wholes.contains(above)).and_then(|whole| paths.get_key_value(whole))
        {
            return vec![whole];
        }
        let exact = paths.get_key_value(&read.path);
        let under = |test: &dyn Fn(&RepoPath, &ChangedPath) -> bool| {
            let below = read.path.entries_below(paths);
            let found = exact.into_iter().chain(below).filter(|(path, changed)| test(path, changed));
            found.map(|(path, _)| path).take(at_most).collect()
        };
        let counts = |path: &RepoPath| !self.ignored.contains(path.as_str());
        match &read.kind {
            ReadKind::Code => Vec::new(),
            ReadKind::Data => Vec::from_iter(exact.map(|(path, _)| path)),
            ReadKind::Config | ReadKind::Found => {
                Vec::from_iter(exact.filter(|(_, changed)| !changed.only_formatting).map(|(path, _)| path))
            }
            ReadKind::FoundDirectory => under(&|_, _| self.changes.new_directories.contains(&read.path)),
            ReadKind::Absent | ReadKind::Packed | ReadKind::Anything => under(&|_, _| true),
            ReadKind::Under(ending) => under(&|path, changed| {
                !changed.is_file || path.ancestors().any(|named| named.ends_with(ending.as_str()))
            }),
            ReadKind::Glob(glob) => under(&|path, changed| {
                let relative = path.below(&read.path).unwrap_or("");
                glob.is_match(relative)
                    || !changed.is_file && changed_directory_may_hold_matches(glob.glob().glob(), relative)
            }),
            ReadKind::Directory => under(&|path, _| {
                let mut between = path.ancestors().take_while(|above| above.len() > read.path.as_str().len());
                counts(path)
                    && !between.any(|above| self.boundaries.contains(above) || self.removed.contains(above))
            }),
        }
    }
}

fn changed_directory_may_hold_matches(glob: &str, directory: &str) -> bool {
    glob.contains("**") || glob.matches('/').count() > directory.matches('/').count()
}
