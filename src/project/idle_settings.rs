//! Finds settings that have no effect: a glob that matches no stack, and a settings file that is not read.

use std::collections::BTreeSet;

use super::Project;
use super::graph::StackId;
use crate::diagnostic::{Diagnostic, Span};
use crate::path::RepoPath;
use crate::settings::{FILE_NAME, Globs, Settings};

const OTHER_SPELLING: &str = ".tgpipe.yaml";

/// A glob of a `stacks` entry that fits no stack.
pub struct UnmatchedGlob<'s> {
    pub glob: &'s str,
    /// `match` or `after`.
    pub key: &'static str,
    pub at: Span,
}

impl Project {
    /// The globs of `match` and `after` that fit none of today's stacks.
    pub fn unmatched_entries<'s>(&self, settings: &'s Settings) -> Vec<UnmatchedGlob<'s>> {
        let lists = settings.stacks.iter().flat_map(|rule| [&rule.stacks, &rule.after]);
        let (unmatched, mut found) = (self.unmatched_globs(settings, lists), Vec::new());
        for (entry, rule) in settings.stacks.iter().enumerate().take_while(|_| !unmatched.is_empty()) {
            for (key, globs) in [("match", &rule.stacks), ("after", &rule.after)] {
                let written =
                    globs.written().iter().enumerate().filter(|(_, it)| unmatched.contains(it.as_str()));
                let at = |nth: usize| settings.place(&[&"stacks", &entry, &key, &nth]);
                found.extend(written.map(|(nth, glob)| UnmatchedGlob { glob, key, at: at(nth) }));
            }
        }
        found
    }

    /// The warnings about `exclude` entries that look like typing mistakes.
    pub fn idle_exclusions(&self, settings: &Settings) -> Vec<Diagnostic> {
        let unmatched_globs = self.unmatched_globs(settings, [&settings.exclude].into_iter());
        // An exclusion may also name a directory that is not a stack, or be meant for stacks that do not
        // exist yet.
        let is_typo = |glob: &str| {
            let is_there =
                settings.directory.join(glob).is_some_and(|path| self.sources.index.entry(&path).is_some());
            !is_there && !glob.contains('*') && unmatched_globs.contains(glob)
        };
        let unmatched = settings.exclude.written().iter().enumerate().filter(|(_, glob)| is_typo(glob));
        let warning = |(nth, glob): (usize, &String)| {
            Diagnostic::warning(format!("no stack matches `{glob}`, so it excludes nothing"))
                .at(settings.place(&[&"exclude", &nth]))
                .help("a glob starts at this file's directory; write `DIR/**` for all stacks under DIR")
        };
        unmatched.map(warning).collect()
    }

    /// Those of the globs that match no stack and no directory above one.
    fn unmatched_globs<'s>(
        &self,
        settings: &Settings,
        lists: impl Iterator<Item = &'s Globs>,
    ) -> BTreeSet<&'s str> {
        let mut globs = BTreeSet::from_iter(lists.flat_map(Globs::written).map(String::as_str));
        globs.retain(|glob| settings.directory.join(glob).is_none_or(|path| self.id(&path).is_none()));
        let compile = |glob: &&str| {
            let is_group =
                settings.directory.join(glob).is_some_and(|path| self.sources.index.get(&path).is_some());
            let below = is_group.then(|| format!("{}/", glob.trim_end_matches('/')));
            Globs::new([*glob].into_iter().chain(below.as_deref())).unwrap_or_default()
        };
        let compiled = Vec::from_iter(globs.iter().map(compile));
        let stacks = Vec::from_iter(self.stacks.iter().map(|stack| &stack.path));
        let matched = settings.matching(&Vec::from_iter(&compiled), &stacks, Settings::covers);
        globs.into_iter().zip(matched).filter(|(_, stacks)| stacks.is_empty()).map(|(glob, _)| glob).collect()
    }

    /// An error for each settings file above a stack that may run, other than the one in force.
    /// Only the nearest file at or above the directory that was given counts.
    pub fn unread_settings(&self, settings: &Settings, may_run: impl Fn(StackId) -> bool) -> Vec<Diagnostic> {
        let parents =
            BTreeSet::from_iter(self.ids().filter(|id| may_run(*id)).map(|id| self.path(id).directory()));
        let directories = BTreeSet::from_iter(parents.iter().flat_map(RepoPath::ancestors));
        let directories = directories
            .into_iter()
            .filter_map(RepoPath::new)
            .filter(|path| path.is_within(&settings.directory));
        let files =
            directories.flat_map(|directory| [FILE_NAME, OTHER_SPELLING].map(|name| directory.child(name)));
        let error = |file: RepoPath| {
            let help = match file.name() {
                OTHER_SPELLING => format!("rename it to {FILE_NAME}"),
                _ => {
                    format!("give tgpipe the directory {}, or exclude that directory here", file.directory())
                }
            };
            Diagnostic::error(format!("{file} is not read, so its stacks would run without those settings"))
                .help(help)
        };
        files
            .filter(|file| *file != settings.file() && self.sources.index.get(file).is_some())
            .map(error)
            .collect()
    }
}
