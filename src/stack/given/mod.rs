//! Digests everything that Terragrunt and the engine receive for one stack, so that two versions of the stack can
//! be compared. Locals, comments, layout and the inputs that nothing can use are left out.

mod blocks;
mod difference;
mod fetched;
mod handed_over;
mod inputs;
mod programs;
mod shell;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use self::fetched::FetchedCalls;
use self::programs::{InputAccess, Programs};
use super::Stack;
use super::reads::{Notes, Read, Recorder};
use super::terraform::Modules;
use super::terragrunt::{Config, Generated, LocatedSource};
use crate::hcl::eval::{Digest, Effect, Origin, Term, TermBuilder};
use crate::hcl::syntax::Name;
use crate::repo::remote::GitAddress;

/// Everything that can decide the plan of one version of a stack.
pub struct Given {
    /// Each part with its digest, sorted. A part with no digest is never equal to another.
    parts: Box<[(GivenPart, Option<Digest>)]>,
    /// The stack's uses of its dependencies' outputs; `None` if a use may have been missed.
    pub uses: Option<Box<[OutputUse]>>,
    /// The stack's code, without the called modules that were fetched. Each of those is compared as a whole.
    pub modules: Modules,
    fetched_calls: FetchedCalls,
    /// The fetched sources whose ref looks like a version. If one turns out to be a branch, the stack cannot be
    /// compared.
    pub versions: Box<[GitAddress]>,
    /// Whether the plan can differ although all parts are equal, for example through a program or a source that
    /// moves.
    pub is_incomparable: bool,
    /// Whether the stack may find another stack's resources without using an output, as a data source or a command
    /// can.
    pub looks_things_up: bool,
    /// Whether a program inherits the inputs, so that any input can change anything.
    runs_programs: bool,
    /// The inputs that can differ at any apply; `None` if anything can.
    volatile_inputs: Option<BTreeSet<Name>>,
    /// Files that tgpipe evaluates, and whose bytes have to be compared anyway.
    handed_over: Box<[Read]>,
    /// What the traced evaluation read, if the stack itself comes from a second, plain one.
    reads: Option<Box<[Read]>>,
}

/// A use of a dependency, and the input that the value goes into. The input is `None` if the value goes anywhere
/// else.
pub type OutputUse = (Origin, Option<Name>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum GivenPart {
    Input(Name),
    /// The inputs whose names are unknown.
    OtherInputs,
    /// An attribute or a block, by its kind and its label.
    Setting(Name, Name),
    /// An attribute of the `terraform` block.
    Terraform(Name),
    /// The order of the hooks and the `extra_arguments` blocks.
    Order,
    Effect(Effect),
    /// The files that the stack reads from other repositories, other than the root module's code.
    Fetched,
    /// The paths of the files that the stack consists of, or passes to a provider or a program.
    Files,
}

/// The terms of a stack's parts, while they are gathered.
type Terms = BTreeMap<GivenPart, Vec<Term>>;

impl Given {
    /// Digests an evaluated stack. This takes the module calls and the variable layers out of `stack`.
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
        let own_notes = recorder.take_notes();
        let notes = Vec::from_iter(
            generated.iter().flat_map(|unit| &unit.notes).map(|notes| &**notes).chain([&own_notes]),
        );
        let in_sources = sources.iter().filter_map(|source| Some(source.directory.as_ref()?.path.clone()));
        let bases = Vec::from_iter([stack.path.clone()].into_iter().chain(in_sources));
        let programs = Programs::of(recorder, config, &modules, &bases, &notes);
        let runs_programs = programs.inputs != InputAccess::None;
        let has_outside_value = notes.iter().any(|notes| notes.has_outside_value);
        let looks_things_up = programs.is_active
            || has_outside_value
            || modules.incomplete
            || code.has_unread_calls
            || modules.files().any(|code| code.outline().looks_things_up);

        let (mut terms, layers) = (Terms::new(), std::mem::take(&mut code.variable_layers));
        let unused = inputs::add(&mut terms, recorder, (config, &layers), &modules, programs.inputs);
        blocks::add(&mut terms, config, &modules);
        fetched::replace_source(&mut terms, sources);
        add_effects(&mut terms, &notes);

        let runs_any = runs_programs || terms.contains_key(&GivenPart::Effect(Effect::Command));
        let mut handed_over = handed_over::find(
            recorder,
            &stack.path,
            &reads,
            (config, &layers),
            &modules,
            (&programs, runs_any),
        );
        handed_over.extend(handed_over::overwritten(recorder, config, &bases));
        terms.insert(
            GivenPart::Files,
            vec![
                handed_over::paths(&stack.config, reads.iter().chain(&handed_over)),
                file_names(config, &modules),
            ],
        );

        let fetched_calls =
            fetched::add(&mut terms, recorder, stack, reads.iter().chain(&handed_over), &mut modules);

        let uses = uses(&terms, &unused);
        let volatile_inputs =
            volatile_inputs(&terms).filter(|_| !programs.has_active_hook && !has_outside_value);
        let is_incomparable = may_differ_anyway(recorder, &programs, &notes);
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
            versions: notes.iter().flat_map(|notes| notes.versions.iter().cloned()).collect(),
            is_incomparable,
            looks_things_up,
            runs_programs,
            volatile_inputs,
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

/// Adds each distinct effect once, so that neither their order nor their number counts.
fn add_effects(terms: &mut Terms, notes: &[&Notes]) {
    let mut effects = Vec::from_iter(notes.iter().flat_map(|notes| &notes.effects));
    effects.sort_by_key(|(effect, term)| (*effect, term.digest()));
    effects.dedup_by_key(|(effect, term)| (*effect, term.digest()));
    for (effect, term) in effects {
        terms.entry(GivenPart::Effect(*effect)).or_default().push(term.clone());
    }
}

/// A term for which code is in which file. That matters only if some files may be replaced by name, or not be
/// copied.
fn file_names(config: &Config, modules: &Modules) -> Term {
    let matters = modules.incomplete
        || config.sections("terraform").any(|block| block.field("exclude_from_copy").is_some());
    Term::of(Vec::from_iter(modules.files().filter(|_| matters).map(|code| code.outline().digest)), &[])
}

/// Whether any edit to the stack's files may change its plan in a way that no digest shows.
fn may_differ_anyway(recorder: &Recorder, programs: &Programs, notes: &[&Notes]) -> bool {
    let may_create_files = || programs.is_active || recorder.jobs_may_create_files();
    programs.reads_any_file
        || recorder.has_read_run_variables()
        || notes.iter().any(|notes| {
            notes.has_moving_source || notes.reads_values_file || notes.assumes_absence && may_create_files()
        })
}

/// The inputs that are computed from a command or the time; `None` if some other part is.
fn volatile_inputs(terms: &Terms) -> Option<BTreeSet<Name>> {
    let is_volatile = |term: &Term| !matches!(term, Term::Made(computation) if !computation.is_volatile);
    let parts = terms
        .iter()
        .filter(|(part, terms)| !matches!(part, GivenPart::Effect(_)) && terms.iter().any(is_volatile));
    parts.map(|(part, _)| if let GivenPart::Input(name) = part { Some(name.clone()) } else { None }).collect()
}

/// The uses of outputs in these terms. An input that no code uses still uses its dependency's output.
fn uses(terms: &Terms, unused: &[(Name, Term)]) -> Option<Box<[OutputUse]>> {
    let input = |part: &GivenPart| if let GivenPart::Input(name) = part { Some(name.clone()) } else { None };
    let used = terms
        .iter()
        .filter(|(part, _)| !part.only_fails())
        .flat_map(|(part, terms)| terms.iter().map(|term| (term, input(part))));
    let mut uses = Vec::new();
    for (term, input) in used.chain(unused.iter().map(|(name, term)| (term, Some(name.clone())))) {
        let Term::Made(computation) = term else { return None };
        uses.extend(computation.origins.iter().map(|origin| (origin.clone(), input.clone())));
    }
    // A use whose result is thrown away still fails if the output is removed. It goes into no variable.
    for term in terms.iter().filter(|(part, _)| part.only_fails()).flat_map(|(_, terms)| terms) {
        let Term::Made(computation) = term else { continue };
        uses.extend(computation.origins.iter().map(|origin| (origin.clone(), Some("".into()))));
    }
    Some(uses.into())
}

impl GivenPart {
    /// See [`Effect::only_fails`].
    fn only_fails(&self) -> bool {
        matches!(self, Self::Effect(effect) if effect.only_fails())
    }
}

/// Shows the part's name, and never a value.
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
            Self::Effect(Effect::BranchTypes) => formatter.write_str("the types of a conditional's results"),
            Self::Effect(Effect::Unknown) => formatter.write_str("an expression that only a run can check"),
            Self::Effect(Effect::UnusedBlock) => formatter.write_str("a block that Terragrunt checks"),
            Self::Fetched => formatter.write_str("the files of a remote source"),
            Self::Files => formatter.write_str("the set of files"),
        }
    }
}
