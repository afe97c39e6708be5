//! A `before_hook`, `after_hook` or `error_hook` block.

use super::config::Section;
use crate::diagnostic::Span;
use crate::hcl::eval::{Digest, Term, Value};
use crate::hcl::syntax::Name;

pub struct Hook {
    /// The block's type, such as `after_hook`.
    pub kind: Name,
    pub label: Name,
    /// The commands that the hook runs for; `None` if they are not known.
    commands: Option<Vec<Value>>,
    /// Whether the hook has an `if` that may be false.
    pub is_conditional: bool,
    /// The items of `execute`, with spaces between them. It has holes where it is unknown.
    pub command_line: String,
    pub execute_at: Option<Span>,
    /// A digest that is equal for two hooks that are sure to do the same. `None` equals nothing.
    pub digest: Option<Digest>,
}

impl Hook {
    /// Reads a hook's block; `None` for any other block, and for a hook that is turned off.
    pub(super) fn of(section: &Section) -> Option<Self> {
        if !section.kind.ends_with("_hook") || section.flag("if") == Some(false) {
            return None;
        }
        let execute = section.field("execute");
        let candidates = execute.iter().flat_map(|execute| execute.value.candidates());
        let arguments = candidates.filter_map(Value::as_items).flatten().filter_map(Value::with_holes);
        let commands = section.value("commands").filter(|commands| commands.is_known());
        Some(Self {
            kind: section.kind.clone(),
            label: section.label.clone(),
            commands: commands.and_then(Value::as_items).map(<[Value]>::to_vec),
            is_conditional: section.value("if").is_some() && section.flag("if").is_none(),
            command_line: Vec::from_iter(arguments).join(" "),
            execute_at: execute.map(|execute| execute.span.clone()),
            digest: Term::of((), &[&section.attributes().into()]).digest().copied(),
        })
    }

    pub fn may_run_for(&self, command: &str) -> bool {
        self.commands.as_ref().is_none_or(|commands| commands.contains(&command.into()))
    }

    pub fn surely_runs_for(&self, command: &str) -> bool {
        self.commands.is_some() && !self.is_conditional && self.may_run_for(command)
    }

    /// The hook's type and label, such as `after_hook "migrate"`.
    pub fn name(&self) -> String {
        format!("{} \"{}\"", self.kind, self.label)
    }

    /// The words of the hook's command line, split roughly as a shell would.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let separates = |next: char| next.is_whitespace() || "\"'`=;|&<>(),".contains(next);
        self.command_line.split(separates).filter(|word| !word.is_empty())
    }
}
