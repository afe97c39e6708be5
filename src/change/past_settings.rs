//! The settings that were in force at an earlier commit.

use super::diff::Diff;
use super::spread::Seed;
use super::{Comparer, Findings, Reason, Region};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::path::RepoPath;
use crate::repo::tree::{Index, Kind};
use crate::settings::{FILE_NAME, Settings};
use crate::stack::reads::CONFIG_FILES;

/// Where the settings file may have stood, nearest first: in the directory that was given, or above it.
pub fn places(given: &RepoPath) -> impl Iterator<Item = RepoPath> {
    given.ancestors().filter_map(RepoPath::new).map(|directory| directory.child(FILE_NAME))
}

/// The settings in an old tree. Without a file they are the defaults, for today's `project`.
pub fn read(given: &RepoPath, project: &RepoPath, old: &Index) -> Result<Settings> {
    let Some(file) = places(given).find(|file| old.entry(file).is_some()) else {
        return Settings::parse(project, "");
    };
    let text = old.text(&file).ok_or_else(|| ErrorKind::Settings.error(format!("{file} is not a file")))?;
    let directory = file.directory();
    let mut settings = Settings::parse_past(&directory, &text)?;
    let is_group = |name: &str| {
        let path = directory
            .join(name)
            .filter(|path| old.get(path).is_some_and(|node| node.kind == Kind::Directory));
        path.is_some_and(|path| CONFIG_FILES.iter().all(|config| old.get(&path.child(config)).is_none()))
    };
    settings.stack_globs().for_each(|globs| globs.open_groups(is_group));
    Ok(settings)
}

/// Selects the whole region if the old settings cannot be read, because any stack's job variables may have
/// differed.
pub fn select_all_if_unreadable(comparer: &Comparer, diff: &Diff, region: &Region, findings: &mut Findings) {
    let Some(error) = &diff.unreadable_settings else { return };
    let file = comparer.settings.file();
    let message =
        format!("{file} cannot be read as it was at {}: {}", diff.base.commit.short(), error.message);
    let help =
        "each stack that is compared with that commit is selected, because its job variables may differ";
    findings.diagnostics.push(Diagnostic::warning(message).help(help));
    let reason = Reason::Differs { what: "its settings".into(), file };
    let stacks = region.stacks(comparer.project).into_iter();
    findings.seeds.extend(stacks.map(|stack| Seed::new(stack, vec![reason.clone()])));
}
