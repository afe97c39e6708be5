//! What Terragrunt and Terraform are given for one stack, as digests that two versions of it can be compared by.
//! Everything is in it but locals, comments, layout, and the inputs that nothing can use.

mod blocks;
mod difference;
mod fetched;
mod handed_over;
mod inputs;
mod programs;

use std::collections::BTreeMap;
use std::fmt;

use self::fetched::FetchedCalls;
use self::programs::Programs;
use super::Stack;
use super::reads::{Read, Recorder};
use super::terraform::Modules;
use super::terragrunt::{Config, Generated, LocatedSource};
use crate::hcl::eval::{Digest, Effect, Origin, Term, TermBuilder};
use crate::hcl::syntax::Name;

pub struct Given {
    /// Sorted. `None` equals nothing.
    parts: Box<[(GivenPart, Option<Digest>)]>,
    /// `None` if one may have been missed.
    pub uses: Option<Box<[OutputUse]>>,
    /// Without the called modules that were fetched, which count as a whole.
    pub modules: Modules,
    fetched_calls: FetchedCalls,
    /// Any input can change anything, because a program may see it.
    pub runs_programs: bool,
    /// Files that it evaluates and also hands to something that may read them.
    handed_over: Box<[Read]>,
    /// What the traced evaluation read, if it is not the one that the stack is made of.
    reads: Option<Box<[Read]>>,
}

/// What is used of a dependency, and the input that it goes into; `None` is any other place.
pub type OutputUse = (Origin, Option<Name>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum GivenPart {
    Input(Name),
    /// Those that are not known by name.
    OtherInputs,
    /// An attribute or a block, by its kind and its label.
    Setting(Name, Name),
    /// An attribute of the `terraform` block.
    Terraform(Name),
    /// Of hooks and `extra_arguments`.
    Order,
    Effect(Effect),
    /// What it reads from other repositories, other than the root module's code.
    Fetched,
    /// Which files it is made of and hands on.
    Files,
}

/// The terms of a stack's parts, while they are gathered.
type Terms = BTreeMap<GivenPart, Vec<Term>>;

impl Given {
    /// What the evaluation has left in `stack` is taken from it.
    pub(super) fn new(
        recorder: &Recorder,
        stack: &mut Stack,
        config: &Config,
        sources: &[LocatedSource],
        generated: Option<&Generated>,
    ) -> Self {
        let code = &mut stack.code;
        let unseen_blocks =
            config.attribute("generate").is_some_and(|field| field.value.as_object().is_none());
        let mut modules = Modules {
            root: code.root.clone(),
            calls: std::mem::take(&mut code.calls),
            incomplete: code.incomplete || unseen_blocks,
        };
        let mut reads = recorder.reads();
        reads.extend(generated.iter().flat_map(|unit| unit.reads.iter().cloned()));
        modules.incomplete |= inputs::may_be_used_in_holes(recorder, config, &modules, &reads);
        let programs = Programs::of(recorder, config, &modules, &reads);
        let runs_programs = programs != Programs::None;
        let (mut terms, layers) = (Terms::new(), std::mem::take(&mut code.variable_layers));
        let unused = inputs::add(&mut terms, config, &layers, &modules, programs);
        blocks::add(&mut terms, config, &modules);
        fetched::replace_source(&mut terms, sources);

        let own_effects = recorder.trace.iter().flat_map(|trace| trace.effects.take());
        let mut effects: Vec<_> =
            own_effects.chain(generated.iter().flat_map(|unit| unit.effects.iter().cloned())).collect();
        effects.sort_by_key(|(effect, term)| (*effect, term.digest().copied()));
        effects.dedup_by_key(|(effect, term)| (*effect, term.digest().copied()));
        let runs_any = runs_programs || effects.iter().any(|(effect, _)| *effect == Effect::Command);
        effects
            .into_iter()
            .for_each(|(effect, term)| terms.entry(GivenPart::Effect(effect)).or_default().push(term));

        let handed_over =
            handed_over::find(recorder, &stack.path, &reads, (config, &layers), &modules, runs_any);
        terms.insert(
            GivenPart::Files,
            vec![handed_over::paths(&stack.config, reads.iter().chain(&handed_over))],
        );

        let fetched_calls =
            fetched::add(&mut terms, recorder, stack, reads.iter().chain(&handed_over), &mut modules);

        let uses = uses(&terms, &unused);
        let digest = |terms: Vec<Term>| match &terms[..] {
            [only] => only.digest().copied(),
            several => {
                let mut builder = TermBuilder::new(several.len());
                several.iter().for_each(|term| builder.term(term));
                builder.finish().digest().copied()
            }
        };
        let shown = |part| match part {
            GivenPart::Input(name) if recorder.has_read_variables() && recorder.redact(&name) != *name => {
                GivenPart::OtherInputs
            }
            GivenPart::Setting(kind, label) if recorder.has_read_variables() => {
                GivenPart::Setting(kind, recorder.redact(&label).into())
            }
            part => part,
        };
        let mut parts = Terms::new();
        terms.into_iter().for_each(|(part, terms)| parts.entry(shown(part)).or_default().extend(terms));
        let parts = parts.into_iter().map(|(part, terms)| (part, digest(terms))).collect();
        Self {
            parts,
            uses,
            modules,
            fetched_calls,
            runs_programs,
            handed_over: handed_over.into(),
            reads: None,
        }
    }

    pub(super) fn with_reads(self, reads: impl Iterator<Item = Read>) -> Self {
        Self { reads: Some(reads.collect()), ..self }
    }

    /// How many inputs and how many other parts are compared.
    pub fn size(&self) -> (usize, usize) {
        let inputs = self.parts.iter().filter(|(part, _)| matches!(part, GivenPart::Input(_))).count();
        let settings = self
            .parts
            .iter()
            .filter(|(part, _)| matches!(part, GivenPart::Setting(..) | GivenPart::Terraform(_)));
        (inputs, settings.count())
    }
}

/// An input that no code uses still uses its dependency's output.
fn uses(terms: &Terms, unused: &[(Name, Term)]) -> Option<Box<[OutputUse]>> {
    let input = |part: &GivenPart| if let GivenPart::Input(name) = part { Some(name.clone()) } else { None };
    let used = terms.iter().flat_map(|(part, terms)| terms.iter().map(|term| (term, input(part))));
    let mut uses = Vec::new();
    for (term, input) in used.chain(unused.iter().map(|(name, term)| (term, Some(name.clone())))) {
        let Term::Made(computation) = term else { return None };
        uses.extend(computation.origins.iter().map(|origin| (origin.clone(), input.clone())));
    }
    Some(uses.into())
}

/// Names it, and never shows a value.
impl fmt::Display for GivenPart {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Input(name) => write!(formatter, "input {name}"),
            Self::OtherInputs => formatter.write_str("inputs"),
            Self::Setting(kind, label) if label.is_empty() => formatter.write_str(kind),
            Self::Setting(kind, label) => write!(formatter, "{kind} {label}"),
            Self::Terraform(name) => write!(formatter, "terraform.{name}"),
            Self::Order => formatter.write_str("the order of hooks and arguments"),
            Self::Effect(Effect::Failure) => formatter.write_str("an expression that fails"),
            Self::Effect(Effect::Command) => formatter.write_str("a command"),
            Self::Effect(Effect::Variable) => formatter.write_str("the environment variables"),
            Self::Effect(Effect::Dependency) => formatter.write_str("a dependency of a file that it reads"),
            Self::Fetched => formatter.write_str("the files of a remote source"),
            Self::Files => formatter.write_str("the set of files"),
        }
    }
}
