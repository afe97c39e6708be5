//! Settings that do not do what they seem to: a glob that is about no stack, and a file that is not read.

use std::collections::BTreeSet;

use super::Project;
use crate::diagnostic::Diagnostic;
use crate::path::RepoPath;
use crate::settings::{FILE_NAME, Globs, Settings};

const OTHER_SPELLING: &str = ".tgpipe.yaml";

impl Project {
    pub fn idle_settings(&self, settings: &Settings) -> Vec<Diagnostic> {
        let help = "a glob starts at this file's directory; write `DIR/**` for all stacks under DIR";
        let idle = |glob: &str, what: &str| {
            Diagnostic::warning(format!("no stack matches `{glob}`, so {what} nothing")).help(help)
        };
        let mut warnings = self.unread_settings(settings);
        let unmatched_globs = self.unmatched_globs(settings);
        for (entry, rule) in settings.stacks.iter().enumerate() {
            let of_match = if rule.stacks.written().len() == 1 { "this entry does" } else { "it adds" };
            for (key, globs, what) in
                [("match", &rule.stacks, of_match), ("after", &rule.after, "`after` waits for")]
            {
                let unmatched = globs
                    .written()
                    .iter()
                    .enumerate()
                    .filter(|(_, glob)| unmatched_globs.contains(glob.as_str()));
                warnings.extend(unmatched.map(|(nth, glob)| {
                    idle(glob, what).at(settings.place(&[&"stacks", &entry, &key, &nth]))
                }));
            }
        }
        // An exclusion may also be about a directory that is no stack, or stand ready for later ones.
        let is_typo = |glob: &str| {
            let is_there =
                settings.directory.join(glob).is_some_and(|path| self.sources.index.entry(&path).is_some());
            !is_there && !glob.contains('*') && unmatched_globs.contains(glob)
        };
        let unmatched = settings.exclude.written().iter().enumerate().filter(|(_, glob)| is_typo(glob));
        warnings.extend(
            unmatched.map(|(nth, glob)| idle(glob, "it excludes").at(settings.place(&[&"exclude", &nth]))),
        );
        warnings
    }

    /// The globs of `match`, `after` and `exclude` that match no stack and no directory above one.
    fn unmatched_globs<'s>(&self, settings: &'s Settings) -> BTreeSet<&'s str> {
        let lists =
            settings.stacks.iter().flat_map(|rule| [&rule.stacks, &rule.after]).chain([&settings.exclude]);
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

    /// Only the nearest file at or above the directory that was given counts.
    fn unread_settings(&self, settings: &Settings) -> Vec<Diagnostic> {
        let running = self.stacks.iter().filter(|stack| !settings.covers(&settings.exclude, &stack.path));
        let parents = BTreeSet::from_iter(running.map(|stack| stack.path.directory()));
        let directories = BTreeSet::from_iter(parents.iter().flat_map(RepoPath::ancestors));
        let directories = directories
            .into_iter()
            .filter_map(RepoPath::new)
            .filter(|path| path.is_within(&settings.directory));
        let files =
            directories.flat_map(|directory| [FILE_NAME, OTHER_SPELLING].map(|name| directory.child(name)));
        let warning = |file: RepoPath| {
            let help = match file.name() {
                OTHER_SPELLING => format!("rename it to {FILE_NAME}"),
                _ => {
                    format!("give tgpipe the directory {}, or exclude that directory here", file.directory())
                }
            };
            Diagnostic::warning(format!("{file} is not read, so its stacks run without those settings"))
                .help(help)
        };
        files
            .filter(|file| *file != settings.file() && self.sources.index.get(file).is_some())
            .map(warning)
            .collect()
    }
}
