//! The table of rules. Each has a file here and a page in `docs/rules`.

mod dependency_cycle;
mod duplicate_state;
mod external_state;
mod layer_order;
mod missing_dependency;
mod missing_output;
mod remote_state;
mod reverse_reference;
mod saved_credential;
mod state_cycle;
mod state_moved;
mod unknown_input;
mod unmanaged_directory;
mod unpinned_source;
mod unresolved_state;
mod unsafe_mocks;
mod unstable_archive;
mod zone_with_certificate;

use super::{Finding, Linter};
use crate::diagnostic::{ErrorKind, Result, Severity, nearest};
use crate::project::Project;
use crate::project::graph::{Edge, EdgeKind, StackId};
use crate::settings::{Level, Settings};
use crate::stack::terraform::{Handoff, HiddenRead, Likeness};

pub struct Rule {
    pub name: &'static str,
    /// The rule's page, in Markdown.
    pub page: &'static str,
    default: Severity,
    /// Runs the rule. The severity of its findings is set afterwards.
    pub(super) check: fn(&Linter) -> Vec<Finding>,
}

macro_rules! rule {
    ($name:literal, $default:ident, $module:ident) => {
        Rule {
            name: $name,
            page: include_str!(concat!("../../../docs/rules/", $name, ".md")),
            default: Severity::$default,
            check: $module::check,
        }
    };
}

pub static ALL: &[Rule] = &[
    rule!("reverse-reference", Error, reverse_reference),
    rule!("layer-order", Error, layer_order),
    rule!("dependency-cycle", Error, dependency_cycle),
    rule!("missing-dependency", Error, missing_dependency),
    rule!("state-cycle", Error, state_cycle),
    rule!("remote-state", Warning, remote_state),
    rule!("unresolved-state", Warning, unresolved_state),
    rule!("external-state", Note, external_state),
    rule!("duplicate-state", Error, duplicate_state),
    rule!("missing-output", Error, missing_output),
    rule!("state-moved", Error, state_moved),
    rule!("unmanaged-directory", Warning, unmanaged_directory),
    rule!("unsafe-mocks", Warning, unsafe_mocks),
    rule!("zone-with-certificate", Warning, zone_with_certificate),
    rule!("unknown-input", Warning, unknown_input),
    rule!("unpinned-source", Warning, unpinned_source),
    rule!("saved-credential", Warning, saved_credential),
    rule!("unstable-archive", Warning, unstable_archive),
];

/// The one rule that needs a base.
pub const STATE_MOVED: &str = "state-moved";

impl Rule {
    pub fn named(name: &str) -> Result<&'static Self> {
        ALL.iter().find(|rule| rule.name == name).ok_or_else(|| {
            let names: Vec<_> = ALL.iter().map(|rule| rule.name).collect();
            let help = match nearest(name, names.iter().copied()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("use one of: {}", names.join(", ")),
            };
            ErrorKind::Usage.error(format!("unknown rule `{name}`")).help(help)
        })
    }

    /// The rule's severity; `None` if the rule is off.
    pub(super) fn severity(&self, settings: &Settings) -> Option<Severity> {
        match settings.lint.rules.get(self.name) {
            None => Some(self.default),
            Some(Level::Error) => Some(Severity::Error),
            Some(Level::Warning) => Some(Severity::Warning),
            Some(Level::Note) => Some(Severity::Note),
            Some(Level::Off) => None,
        }
    }
}

/// The words that go between the two stacks of an edge in a message.
fn describe(edge: &Edge) -> &'static str {
    match edge.kind {
        EdgeKind::Dependency | EdgeKind::Borrowed | EdgeKind::SecondPass => "depends on",
        EdgeKind::State => "reads the state of",
        EdgeKind::Parameter => "reads a parameter of",
    }
}

/// Whether a read certainly belongs to its producer. It does not if a bucket is unknown and only the key matched.
fn is_certain(project: &Project, read: &HiddenRead, producer: StackId) -> bool {
    match (&read.of, &project.stacks[producer].code.state) {
        (Handoff::State(Some(address)), Some(state)) => address.likeness(state) == Likeness::Same,
        _ => true,
    }
}
