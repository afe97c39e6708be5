//! What is deployed, and what is waiting.

use serde_json::json;

use super::json::document;
use super::reason::describe;
use super::style::{CHANGED, FAINT, HEADING, REMOVED, STACK, paint};
use crate::change::{StackStanding, Standing, Standings};
use crate::diagnostic::{Diagnostic, Result, counted};
use crate::path::RepoPath;
use crate::repo::git::Commit;

const GROUPS: [(Standing, &str); 5] = [
    (Standing::Failed, "failed"),
    (Standing::Gone, "to-destroy"),
    (Standing::Owed, "pending"),
    (Standing::New, "never-applied"),
    (Standing::Current, "current"),
];

/// The stacks that need attention, each with its reason. Those that are current are only counted.
pub fn text(standings: &Standings, shared_parent: &RepoPath, commit: &Commit) -> String {
    let with = |wanted: Standing| standings.iter().filter(move |(_, it)| it.standing == wanted);
    let (name, mut text) = (|path: &RepoPath| path.shortened(shared_parent), String::new());
    for (standing, title) in
        GROUPS.into_iter().filter(|(it, _)| *it != Standing::Current && with(*it).next().is_some())
    {
        let style = if standing <= Standing::Gone { REMOVED } else { CHANGED };
        text += &format!("{}\n", paint(style.bold(), title));
        for (path, stack) in with(standing) {
            let reason = stack
                .cause
                .as_ref()
                .filter(|_| standing != Standing::New)
                .map(|cause| format!(" {}", describe(cause, &name)));
            text += &format!(
                "  {}{}\n",
                paint(STACK, name(path)),
                paint(anstyle::Style::new(), reason.unwrap_or_default())
            );
            text.extend(facts(stack).map(|facts| format!("    {}\n", paint(FAINT, facts))));
        }
        text += "\n";
    }
    let counts = GROUPS
        .into_iter()
        .map(|(standing, title)| (with(standing).count(), title))
        .filter(|(count, _)| *count > 0);
    let counts = Vec::from_iter(counts.map(|(count, title)| format!("{count} {title}"))).join(", ");
    text + &format!(
        "{}: {counts}\n",
        paint(HEADING, format!("{} at {}", counted(standings.len(), "stack"), commit.short()))
    )
}

fn facts(stack: &StackStanding) -> Option<String> {
    let facts = [
        stack.applied.as_ref().map(|it| {
            format!("deployed at {} on {}", it.commit.short(), it.time.strftime("%Y-%m-%d %H:%M UTC"))
        }),
        stack.lacks.as_ref().map(|commit| format!("lacks {}", commit.short())),
        stack.last.as_ref().and_then(|last| last.job_url.clone()),
    ];
    Some(Vec::from_iter(facts.into_iter().flatten()).join(", ")).filter(|facts| !facts.is_empty())
}

pub fn json(standings: &Standings, commit: &Commit, diagnostics: &[Diagnostic]) -> Result<Vec<u8>> {
    let stacks = standings.iter().map(|(path, stack)| {
        json!({
            "path": path,
            "state": stack.standing,
            "commit": stack.applied.as_ref().map(|it| &it.commit),
            "time": stack.applied.as_ref().map(|it| it.time.to_string()),
            "reason": stack.cause.as_ref().map(|cause| describe(cause, &RepoPath::to_string)),
            "lacks": stack.lacks,
            "job_url": stack.last.as_ref().and_then(|last| last.job_url.as_ref()),
        })
    });
    document(diagnostics, json!({"commit": commit, "stacks": Vec::from_iter(stacks)}))
}
