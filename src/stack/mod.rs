//! Evaluates one stack on its own: its configuration, its code and the files that it reads.

pub mod given;
pub mod reads;
pub mod terraform;
pub mod terragrunt;
pub mod uses;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, ErrorKind, Result, Span};
use crate::hcl::eval::{Budget, Cause};
use crate::hcl::syntax::File;
use crate::path::RepoPath;
use crate::repo::remote::{GitAddress, SourceOf};
use crate::settings::Access;
use crate::stack::given::Given;
use crate::stack::reads::{Read, ReadKind, Recorder, Revision, is_code_file};
use crate::stack::terraform::{CodeCache, SavedSettings, StackCode};
use crate::stack::terragrunt::{
    Config, Dependency, Exclusion, Experiment, Generated, Loader, LocatedSource, Source, UnknownEdge,
    UnpinnedSource,
};

#[derive(Default)]
pub struct Stack {
    pub path: RepoPath,
    /// The stack's configuration file. For a generated stack, this is the file that is copied.
    pub config: RepoPath,
    pub included: Vec<RepoPath>,
    /// For a generated stack: the directory where `terragrunt stack generate` must run.
    pub generated_in: Option<RepoPath>,
    pub experiments: BTreeSet<Experiment>,
    pub dependencies: Vec<Dependency>,
    pub unknown_edges: Vec<UnknownEdge>,
    /// Each value that `terraform.source` may have.
    pub sources: Vec<Source>,
    /// The sources with no version, in the stack itself and in the stack files that generate it.
    pub unpinned_sources: Vec<UnpinnedSource>,
    /// The git sources that the stack needs, and that have not been fetched.
    pub unfetched: BTreeSet<GitAddress>,
    pub has_hooks: bool,
    pub code: StackCode,
    /// The digests for selection by value. They exist only if [`Revision::compares`] is set and the stack has no
    /// error.
    pub given: Option<Box<Given>>,
    pub exclusion: Option<Box<Exclusion>>,
    /// Where `prevent_destroy` is set, unless it is known to be false.
    pub protected_at: Option<Span>,
    /// The cause and the place of a read whose path is wholly unknown.
    pub unknown_path: Option<(Arc<Cause>, Span)>,
    /// The stack's errors and warnings. A stack with an error is broken.
    pub diagnostics: Vec<Diagnostic>,
    /// Whether the configuration could not be evaluated, so that none of the stack's edges are known.
    pub is_opaque: bool,
    /// Whether some code should be in the repository and cannot be read, so that the stack may have more edges.
    pub misses_code: bool,
    pub is_template: bool,
    /// The place where evaluation reached its work limit, if it did.
    pub ran_out_at: Option<Span>,
    own_reads: Vec<Read>,
    stack_file_reads: Arc<[Read]>,
}

impl Stack {
    pub fn load(
        sources: &Revision,
        cache: &CodeCache,
        path: &RepoPath,
        generated: Option<&Generated>,
        work: usize,
    ) -> Self {
        let recorder = || Recorder::new(sources, path, work);
        let usual = || Self::load_with(recorder(), cache, path, generated).0;
        let for_trace = generated.map(|generated| generated.traced.as_deref());
        if !sources.compares || matches!(for_trace, Some(None)) {
            return usual();
        }
        // The traced evaluation nearly always has the same result as an untraced one, which saves the second.
        let (mut traced, has_diverged) =
            Self::load_with(recorder().traced(), cache, path, for_trace.flatten());
        if !has_diverged {
            return traced;
        }
        let given = traced.given.take().map(|given| Box::new(given.with_reads(traced.reads().cloned())));
        Self { given, ..usual() }
    }

    /// The settings of a stack's backend and providers in the plan job, and those in the apply job if they may
    /// differ.
    pub fn saved_settings(
        sources: &Revision,
        cache: &CodeCache,
        path: &RepoPath,
        generated: Option<&Generated>,
    ) -> (Vec<SavedSettings>, Option<Vec<SavedSettings>>) {
        let evaluate = |job| {
            let mut recorder = Recorder::new(sources, path, Budget::FULL);
            recorder.supposed_job = Some(job);
            let mut stack = Self { path: path.clone(), ..Self::default() };
            let is_evaluated = stack.evaluate(&recorder, cache, generated).is_ok();
            (stack.code.saved_settings, is_evaluated && recorder.depends_on_job.get())
        };
        let (in_plan, depends_on_job) = evaluate(Access::Reads);
        (in_plan, depends_on_job.then(|| evaluate(Access::Writes).0))
    }

    /// Evaluates the stack. Also returns whether tracing made the result differ from that of an untraced
    /// evaluation.
    fn load_with(
        recorder: Recorder,
        cache: &CodeCache,
        path: &RepoPath,
        generated: Option<&Generated>,
    ) -> (Self, bool) {
        let mut stack = Self { path: path.clone(), config: path.child("terragrunt.hcl"), ..Self::default() };
        if let Err(error) = stack.evaluate(&recorder, cache, generated) {
            stack.is_opaque = true;
            recorder.record(path, ReadKind::Directory, &stack.span());
            recorder.directory(path, ReadKind::Directory, &stack.span());
            recorder.report(error);
        }
        stack.ran_out_at = recorder.budget.refusal().and_then(|refusal| refusal.span.clone());
        if stack.ran_out_at.is_some() {
            // These edges are unknown only because of the limit, which is already reported.
            stack.unknown_edges.clear();
            stack.is_opaque = true;
        }
        let has_diverged = recorder.trace.as_ref().is_some_and(|trace| trace.has_diverged.get())
            || generated.is_some_and(|generated| generated.has_diverged);
        let recorded = recorder.finish();
        stack.given.take_if(|_| recorded.diagnostics.iter().any(Diagnostic::is_error));
        let stack = Self {
            generated_in: generated.map(|generated| generated.origin.clone()),
            stack_file_reads: generated.map(|generated| generated.reads.clone()).unwrap_or_default(),
            own_reads: recorded.reads,
            unfetched: recorded.unfetched,
            misses_code: recorded.misses_code,
            diagnostics: recorded.diagnostics,
            unknown_path: recorded.unknown_path.or_else(|| generated?.unknown_path.clone()),
            ..stack
        };
        (stack, has_diverged)
    }

    fn evaluate(
        &mut self,
        recorder: &Recorder,
        cache: &CodeCache,
        generated: Option<&Generated>,
    ) -> Result<()> {
        if let Some(generated) = generated {
            recorder.inherit_variables(&generated.variables);
            generated.fetch_failure.iter().for_each(|warning| recorder.report(warning.clone()));
            self.unpinned_sources.clone_from(&generated.unpinned);
            generated.fault.clone().map_or(Ok(()), Err)?;
        }
        let path = &self.path.clone();
        let loader = recorder.seeing(true, || Loader::new(recorder, path, generated));
        let node = recorder.seeing(true, || loader.config_file())?;
        self.config = node.path.clone();
        let file = recorder.parse_once(node)?;
        self.is_template = generated.is_none() && loader.is_template(&file);
        let config = recorder.seeing(true, || loader.load(&file, generated));
        self.included = loader.included();
        let config = config.inspect_err(|_| self.record_sources(recorder, &file, &loader, generated))?;
        let declared = loader.declared();
        self.experiments = loader.experiments.take();
        self.experiments.extend(generated.iter().flat_map(|generated| &generated.experiments));
        (self.dependencies, self.unknown_edges) = (declared.dependencies, declared.unknown);
        self.has_hooks = config.hooks().next().is_some();
        self.exclusion = Exclusion::of(&config).map(Box::new);
        let protection =
            config.attribute("prevent_destroy").filter(|flag| flag.value.to_bool() != Some(false));
        self.protected_at = protection.map(|flag| flag.span.clone());
        for given in ["inputs", "terraform_binary"].into_iter().filter_map(|name| config.attribute(name)) {
            recorder.paths_in(&given.value, path, &given.span);
        }
        let (sources, source_span) = self.locate_sources(recorder, &file, &config, generated);
        self.code =
            terraform::analyse(recorder, cache, (path, &self.span()), &config, (&sources, &source_span));
        if recorder.trace.is_some() {
            self.given = Some(Box::new(Given::new(recorder, self, &config, &sources, generated)));
        }
        Ok(())
    }

    /// Records the module of a stack that cannot be evaluated, as far as its readable includes show that module.
    fn record_sources(
        &mut self,
        recorder: &Recorder,
        file: &File,
        loader: &Loader,
        generated: Option<&Generated>,
    ) {
        let (sources, at) = self.locate_sources(recorder, file, &loader.load_without_faults(file), generated);
        for directory in sources.iter().filter_map(|source| source.directory.as_ref()) {
            recorder.directory(&directory.path, ReadKind::Directory, &at);
        }
    }

    /// Each candidate for `terraform.source`, and where that is set.
    fn locate_sources(
        &mut self,
        recorder: &Recorder,
        file: &File,
        config: &Config,
        generated: Option<&Generated>,
    ) -> (Vec<LocatedSource>, Span) {
        let mut blocks = config.sections("terraform").rev();
        let Some((block, source)) = blocks.find_map(|block| Some((block, block.field("source")?))) else {
            return (Vec::new(), self.span());
        };
        let original =
            generated.and_then(|unit| unit.original.as_ref()).filter(|_| source.span.file == file.path);
        let in_catalog = original.and_then(|original| {
            file.body.blocks("terraform").find_map(|own| LocatedSource::in_catalog(&own.body, original))
        });
        let located = match in_catalog {
            Some(only) => vec![only],
            None => LocatedSource::candidates(source, SourceOf::Module, &self.path, recorder),
        };
        located
            .iter()
            .filter_map(|one| one.fetch_failure.clone())
            .for_each(|warning| recorder.report(warning));
        self.sources = located.iter().map(|one| one.source.clone()).collect();
        self.unpinned_sources.extend(UnpinnedSource::of(block, SourceOf::Module));
        (located, source.span.clone())
    }

    /// The warnings about the stack's sources that `sources.fetch` could not fetch.
    pub fn fetch_failures(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.kind == ErrorKind::Git && !diagnostic.is_error())
    }

    pub fn span(&self) -> Span {
        Span::start_of(&self.config)
    }

    pub fn reads(&self) -> impl Iterator<Item = &Read> {
        self.own_reads.iter().chain(&*self.stack_file_reads)
    }

    /// Whether there is nothing for the engine to manage: no source, no hook that could write code, and no code but a backend and providers.
    pub fn has_no_code(&self) -> bool {
        let mut blocks = self.code.root.iter().flat_map(|code| &code.file.body.blocks);
        !self.is_opaque
            && !self.has_hooks
            && self.sources.is_empty()
            && !self.code.incomplete
            && blocks.all(|block| matches!(&*block.kind, "terraform" | "provider" | "variable" | "locals"))
    }

    pub fn has_code_beside(&self, sources: &Revision) -> bool {
        let entries =
            sources.index.get(&self.path).and_then(|directory| sources.index.children(directory).ok());
        entries.unwrap_or_default().iter().any(|entry| is_code_file(entry.path.name()))
    }
}
