//! The `.tgpipe.yml` that `init` writes.

use std::collections::BTreeMap;

use crate::diagnostic::Diagnostic;
use crate::path::RepoPath;
use crate::settings::yaml::quoted;

const INTRODUCTION: &str = include_str!("../../templates/settings.yml");

/// What one repository needs besides the defaults.
pub struct Draft {
    pub directory: RepoPath,
    pub fetches: bool,
    /// Each stack that cannot run, with its first error.
    pub excluded: BTreeMap<RepoPath, Diagnostic>,
}

impl Draft {
    pub fn new(directory: &RepoPath) -> Self {
        Self { directory: directory.clone(), fetches: false, excluded: BTreeMap::new() }
    }

    pub fn render(&self) -> String {
        let mut text = INTRODUCTION.to_owned();
        if self.fetches {
            text += "\n# A stack file has remote units, whose order is known only once they are fetched.\n";
            text += "sources:\n  fetch: true\n";
        }
        if !self.excluded.is_empty() {
            text += "\n# These stacks could not run, so they get no job. Delete an entry when its stack is fixed.\n";
            text += "exclude:\n";
        }
        for (stack, error) in &self.excluded {
            text += &format!("  # {}\n  - {}\n", reason(error), quoted(&self.glob_of(stack)));
        }
        text
    }

    /// Matches this stack and no other.
    fn glob_of(&self, stack: &RepoPath) -> String {
        let glob = globset::escape(&self.directory.route_to(stack)).replace('\\', "\\\\");
        if glob.starts_with('!') { format!("\\{glob}") } else { glob }
    }
}

/// An error on one line, so that it can stand in a comment.
pub fn reason(error: &Diagnostic) -> String {
    let place = error.span.as_ref().filter(|span| !error.message.ends_with(&span.to_string()));
    let place = place.map(|span| format!(" ({span})")).unwrap_or_default();
    let text = format!("{}{place}", error.message);
    let words = text.split(|next: char| next.is_whitespace() || next.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
