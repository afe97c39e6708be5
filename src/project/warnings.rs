//! A stack's errors and warnings.

use super::links::route_in_words;
use super::{Owner, ProblemKind, Project};
use crate::diagnostic::{Diagnostic, Span};
use crate::project::graph::StackId;
use crate::repo::tree::Index;
use crate::settings::Settings;
use crate::stack::terraform::{Handoff, HiddenRead};

impl Project {
    /// The errors that keep a stack from running.
    pub fn errors(&self, id: StackId) -> impl Iterator<Item = Diagnostic> {
        let own = self.stacks[id].diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        let all = own.chain(self.problems[id].iter().map(|problem| &problem.diagnostic));
        all.map(move |error| error.clone().about(self.path(id)))
    }

    /// Whether a stack may depend on any other, so that every change has to select it.
    pub fn has_unknown_edges(&self, id: StackId) -> bool {
        let stack = &self.stacks[id];
        stack.is_opaque
            || stack.misses_code && !self.sources.settings.has_depends_on(&stack.path)
            || self.problems[id].iter().any(|problem| problem.kind == ProblemKind::UnknownEdge)
    }

    /// A stack's warnings, except those that [`Self::unresolved_reads`] gives.
    pub fn warnings(&self, id: StackId, settings: &Settings) -> Vec<Diagnostic> {
        let stack = &self.stacks[id];
        let mut warnings: Vec<_> =
            stack.diagnostics.iter().filter(|diagnostic| !diagnostic.is_error()).cloned().collect();
        if let Some((cause, at)) =
            stack.unknown_path.as_ref().filter(|_| !settings.has_watch(&stack.path) && !stack.is_opaque)
        {
            let message = format!(
                "almost any change selects this stack, because it reads a path that depends on {cause}"
            );
            // One `stacks` entry can cover all the stacks that share the file.
            let shared = at.file.directory();
            let stacks = if stack.path.is_within(&shared) && shared != stack.path {
                shared.child("**")
            } else {
                stack.path.clone()
            };
            let stacks =
                if stacks.is_within(&settings.directory) { stacks } else { settings.directory.child("**") };
            let help =
                format!("say which files it reads: {}", settings.stack_entry(&stacks, "watch: [GLOB]"));
            warnings.push(Diagnostic::warning(message).at(at.clone()).help(help));
        }
        warnings.into_iter().map(|warning| warning.about(&stack.path)).collect()
    }

    /// The error for an `after` setting that closes a cycle.
    pub fn impossible_wait(&self) -> Option<Diagnostic> {
        let (wait, mut route) = self.graph.cycle_through(&self.waits)?;
        route.extend(route.first().copied());
        let error =
            Diagnostic::error(format!("`after` closes a cycle: {}", route_in_words(&self.stacks, &route)));
        Some(
            error.at(wait.span.clone()).help("each stack here waits for the next; narrow `match` or `after`"),
        )
    }

    /// A warning for each state or parameter read whose owner is unknown or ambiguous. There are none if the
    /// stack has a `depends_on` setting.
    pub fn unresolved_reads(&self, id: StackId, settings: &Settings) -> Vec<(&HiddenRead, Diagnostic)> {
        let stack = &self.stacks[id];
        let reads = stack.code.hidden_reads.iter().zip(&self.owners[id]);
        let unresolved = reads.filter_map(|(read, owner)| {
            let what = if matches!(read.of, Handoff::State(_)) { "state" } else { "parameter" };
            let cause =
                read.doubt.as_ref().map(|cause| format!(": it depends on {cause}")).unwrap_or_default();
            let message = match (owner, &read.of) {
                (Owner::Ambiguous(owners), _) => {
                    format!("this state's key fits {} stacks, so the reader depends on all", owners.len())
                }
                (Owner::Unknown, Handoff::State(Some(address))) if address.has_known_key() => {
                    "this state may belong to a stack here, but too little of the two addresses is known, so it adds no dependency"
                        .to_owned()
                }
                (Owner::Unknown, Handoff::Parameter(_) | Handoff::ParametersUnder(_)) if read.doubt.is_none() => {
                    "a stack here may write this parameter, under a name that is unknown, so it adds no dependency".to_owned()
                }
                (Owner::Unknown, _) => {
                    format!("the {what} that is read here is unknown, so it adds no dependency{cause}")
                }
                _ => return None,
            };
            let help = "name the stack that owns it under `depends_on` in .tgpipe.yml, \
                        or put `# tgpipe: allow unresolved-state` above the block";
            Some((read, Diagnostic::warning(message).at(read.span.clone()).help(help).about(&stack.path)))
        });
        let mut unresolved: Vec<_> = unresolved.collect();
        if !unresolved.is_empty() && settings.has_depends_on(&stack.path) {
            unresolved.clear();
        }
        unresolved
    }
}

/// Whether `# tgpipe: allow RULE` is in the comments right above a line, or at its end.
pub fn is_allowed(index: &Index, at: &Span, rule: &str) -> bool {
    let Some(text) = index.text(&at.file).filter(|text| text.contains("tgpipe:")) else { return false };
    let lines: Vec<_> = text.lines().take(at.position.line as usize).collect();
    let is_comment = |line: &&&str| line.trim_start().starts_with(['#', '/']);
    let mut near = lines.last().into_iter().chain(lines.iter().rev().skip(1).take_while(is_comment));
    near.any(|line| {
        let allowed =
            line.split_once("tgpipe:").and_then(|(_, rest)| rest.trim_start().strip_prefix("allow "));
        allowed.is_some_and(|rules| rules.split([' ', ',', '\t', ':']).any(|name| name == rule))
    })
}
