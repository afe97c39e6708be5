//! Runs the lint rules, and removes the findings that a comment or the baseline accepts.

mod baseline;
mod finding;
mod rules;

pub use baseline::Baseline;
pub use finding::{Finding, Subject};
use rayon::prelude::*;
pub use rules::Rule;
use rustc_hash::FxHashSet;

use crate::change::{Filter, SuspectMove};
use crate::diagnostic::{Diagnostic, Result, Severity, fold};
use crate::path::RepoPath;
use crate::project::graph::{Edge, StackId};
use crate::project::{ProblemKind, Project, is_allowed};
use crate::settings::Settings;

/// What the rules look at.
pub struct Linter<'a> {
    project: &'a Project,
    settings: &'a Settings,
    filter: &'a Filter<'a>,
    /// The stacks to report on.
    stacks: Vec<StackId>,
    /// The suspected moves; `None` if there is no base to compare with.
    moves: Option<&'a [SuspectMove]>,
}

pub struct LintOutcome {
    /// The findings, sorted by rule and then by stack.
    pub findings: Vec<(&'static Rule, Finding)>,
    /// The errors and warnings that belong to no rule.
    pub diagnostics: Vec<Diagnostic>,
    /// How many findings the baseline accepts.
    pub accepted: usize,
    pub stacks: usize,
}

impl LintOutcome {
    pub fn has_errors(&self) -> bool {
        let found = self.findings.iter().map(|(_, finding)| &finding.diagnostic);
        found.chain(&self.diagnostics).any(Diagnostic::is_error)
    }
}

impl<'a> Linter<'a> {
    pub fn new(project: &'a Project, filter: &'a Filter, moves: Option<&'a [SuspectMove]>) -> Result<Self> {
        let settings = filter.settings;
        for name in settings.lint.rules.keys() {
            Rule::named(name).map_err(|error| error.at(settings.place(&[&"lint", &"rules", name])))?;
        }
        let stacks = project.ids().filter(|id| filter.leaves_out(project.path(*id)).is_none()).collect();
        Ok(Self { project, settings, filter, stacks, moves })
    }

    pub fn run(&self) -> LintOutcome {
        let of_rule = |rule| self.check(rule).into_iter().map(move |finding| (rule, finding));
        let diagnostics = self.stacks.iter().flat_map(|stack| self.diagnostics(*stack));
        LintOutcome {
            findings: rules::ALL.par_iter().flat_map_iter(of_rule).collect(),
            diagnostics: fold(
                diagnostics.chain(self.likely_templates()).chain(self.project.impossible_wait()),
            ),
            accepted: 0,
            stacks: self.stacks.len(),
        }
    }

    fn check(&self, rule: &Rule) -> Vec<Finding> {
        let Some(severity) = rule.severity(self.settings) else { return Vec::new() };
        let index = &self.project.sources.index;
        let mut found = (rule.check)(self);
        found.retain(|finding| !finding.places().any(|place| is_allowed(index, place, rule.name)));
        found.sort_by(|a, b| a.subject.cmp(&b.subject));
        found.dedup_by(|a, b| a.subject == b.subject);
        found.into_iter().map(|finding| finding.with_severity(severity)).collect()
    }

    fn diagnostics(&self, id: StackId) -> Vec<Diagnostic> {
        let Self { project, settings, .. } = self;
        let own = project.stacks[id].diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        let unknown = project.problems[id].iter().filter(|problem| problem.kind == ProblemKind::UnknownEdge);
        let errors = own.chain(unknown.map(|problem| &problem.diagnostic));
        let errors = errors.map(|error| error.clone().about(project.path(id)));
        errors.chain(project.warnings(id, settings)).collect()
    }

    /// A hint about configurations that others include. One with a `source` still counts as a stack, and its errors
    /// then look false.
    fn likely_templates(&self) -> Option<Diagnostic> {
        let Self { project, settings, .. } = self;
        let included: FxHashSet<_> = project.stacks.iter().flat_map(|stack| &stack.included).collect();
        let broken = self.stacks.iter().filter(|id| {
            included.contains(&project.stacks[**id].config) && project.errors(**id).next().is_some()
        });
        let message = "a terragrunt.hcl that other stacks include is a stack too, and has errors on its own";
        let help =
            format!("if it is only there to be included, list it under `exclude` in {}", settings.file());
        let note = Diagnostic::new(Severity::Note, message).help(help);
        Some(broken.fold(note, |note, id| note.about(project.path(*id))))
            .filter(|note| !note.stacks.is_empty())
    }

    /// Whether this run checked a rule for a stack.
    fn has_judged(&self, rule: &Rule, stack: &RepoPath) -> bool {
        rule.severity(self.settings).is_some()
            && (self.moves.is_some() || rule.name != rules::STATE_MOVED)
            && self.filter.leaves_out(stack).is_none()
            && self.project.id(stack).is_none_or(|id| !self.project.stacks[id].is_opaque)
    }

    /// The edges from the stacks to report on.
    fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.stacks.iter().flat_map(|stack| self.project.graph.upstream(*stack))
    }
}
