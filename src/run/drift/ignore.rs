//! Sorts a plan's changes into drift and what `drift.ignore` expects.

use regex::RegexSet;
use rustc_hash::FxHashSet;

use crate::diagnostic::{ErrorKind, Result};
use crate::plan::{Action, Difference, Plan, PlannedChange};
use crate::settings::Pattern;

pub struct Assessment<'a> {
    /// Resource changes that are drift, without their ignored differences.
    pub resources: Vec<PlannedChange>,
    pub outputs: Vec<&'a PlannedChange>,
    /// Resource changes that a pattern covers, wholly or in part. An apply would make them all the same.
    pub ignored: Vec<&'a PlannedChange>,
}

impl<'a> Assessment<'a> {
    pub fn of(plan: &'a Plan, patterns: &[Pattern]) -> Result<Self> {
        let rules = Rules::new(patterns)?;
        let mut resources = Vec::new();
        let mut ignored = Vec::new();
        let mut effects = Effects::default();
        for change in &plan.resources {
            let Some(covered) = rules.covered(change) else {
                resources.push(change.clone());
                continue;
            };
            ignored.push(change);
            effects.add(change, &covered);
            resources.extend(rules.remainder(change));
        }
        resources.retain(|change| !effects.explain_resource(change, plan));
        let is_drift =
            |output: &&PlannedChange| !rules.cover(output, &[]) && !effects.explain_output(output, plan);
        let outputs = plan.outputs.iter().filter(is_drift).collect();
        Ok(Self { resources, outputs, ignored })
    }

    pub fn is_clean(&self) -> bool {
        self.resources.is_empty() && self.outputs.is_empty()
    }
}

struct Rules(RegexSet);

impl Rules {
    fn new(patterns: &[Pattern]) -> Result<Self> {
        let whole = patterns.iter().map(|pattern| format!(r"\A(?:{})\z", pattern.0.as_str()));
        RegexSet::new(whole).map(Self).map_err(|_| {
            ErrorKind::Settings
                .error("the patterns in `drift.ignore` cannot be combined")
                .help("make them smaller, and end none with a comment")
        })
    }

    /// Whether a pattern matches the attribute, one of its parents or the bare address.
    fn cover(&self, change: &PlannedChange, path: &[String]) -> bool {
        let mut name = change.address.clone();
        self.0.is_match(&name)
            || path.iter().any(|step| {
                name.extend([".", step]);
                self.0.is_match(&name)
            })
    }

    fn cover_whole(&self, change: &PlannedChange) -> bool {
        let is_forced = change.action == Action::Replace && !change.forced_by.is_empty();
        self.cover(change, &[]) || is_forced && change.forced_by.iter().all(|path| self.cover(change, path))
    }

    /// The ignored differences of a change; `None` if the patterns leave it as it is.
    fn covered<'a>(&self, change: &'a PlannedChange) -> Option<Vec<&'a Difference>> {
        let differences = change.differences.iter();
        if self.cover_whole(change) {
            return Some(differences.collect());
        }
        let covered: Vec<_> = differences.filter(|it| self.cover(change, &it.path)).collect();
        (!covered.is_empty()).then_some(covered)
    }

    /// What is still drift in a change that has ignored parts.
    fn remainder(&self, change: &PlannedChange) -> Option<PlannedChange> {
        if self.cover_whole(change) {
            return None;
        }
        let mut rest = change.clone();
        let ignores_a_cause =
            change.differences.iter().any(|it| it.is_known() && self.cover(change, &it.path));
        // A provider recomputes attributes when another one changes: those go with their cause.
        rest.differences.retain(|it| !self.cover(change, &it.path) && (it.is_known() || !ignores_a_cause));
        if rest.action == Action::Update && rest.differences.is_empty() {
            rest.action = match (rest.imported, &rest.moved_from) {
                (true, _) => Action::Import,
                (false, Some(_)) => Action::Move,
                (false, None) => return None,
            };
        }
        Some(rest)
    }
}

/// What the ignored changes can cause elsewhere in the plan.
#[derive(Default)]
struct Effects {
    /// Their resources and the modules around them, without instance keys.
    origins: FxHashSet<String>,
    fingerprints: FxHashSet<u64>,
}

impl Effects {
    fn add(&mut self, change: &PlannedChange, ignored: &[&Difference]) {
        let resource = without_keys(&change.address);
        if let Some((module, _)) = resource.strip_prefix("module.").and_then(|rest| rest.split_once('.')) {
            self.origins.insert(format!("module.{module}"));
        }
        self.origins.insert(resource);
        self.fingerprints.extend(ignored.iter().filter_map(|difference| difference.fingerprint));
    }

    fn reach(&self, change: &PlannedChange, plan: &Plan) -> bool {
        let mut sources = plan.sources.get(&change.address).into_iter().flatten();
        sources.any(|source| self.origins.contains(&without_keys(source)))
    }

    /// An update that only waits for new values from an ignored resource.
    fn explain_resource(&self, change: &PlannedChange, plan: &Plan) -> bool {
        let only_updates = change.action == Action::Update && !change.imported && change.moved_from.is_none();
        let only_waits =
            !change.differences.is_empty() && !change.differences.iter().any(Difference::is_known);
        only_updates && only_waits && self.reach(change, plan)
    }

    /// A plan does not say what a local reads, so an output is also recognised by how its value changes.
    fn explain_output(&self, output: &PlannedChange, plan: &Plan) -> bool {
        let echoes = |it: &Difference| it.fingerprint.is_none_or(|print| self.fingerprints.contains(&print));
        let only_echoes = !output.differences.is_empty() && output.differences.iter().all(echoes);
        output.action == Action::Update
            && !self.origins.is_empty()
            && (only_echoes || self.reach(output, plan))
    }
}

/// `module.a["x"].b.c[0]` as `module.a.b.c`, which is how a state names a dependency.
fn without_keys(address: &str) -> String {
    let mut bare = String::new();
    let (mut in_key, mut in_quotes) = (false, false);
    let mut characters = address.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '"' => in_quotes = !in_quotes,
            '[' | ']' if !in_quotes => in_key = character == '[',
            _ if !in_key => bare.push(character),
            _ => {}
        }
    }
    bare
}
