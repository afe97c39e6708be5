//! One stack's access to files and to the environment.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::mem::discriminant;
use std::sync::Arc;

use super::{AskedVariables, Notes, Read, ReadKind, Revision};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::hcl::eval::{Budget, Cause, Effect, Term, Trace, Value};
use crate::hcl::syntax::{self, File};
use crate::path::RepoPath;
use crate::repo::remote::GitAddress;
use crate::repo::tree::{Index, Kind, Lookup, Node, decode};
use crate::settings::{Access, JobVariables};

pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// The work that looking up one path costs.
pub(super) const LOOKUP_WORK: usize = 8 * Budget::STEP;

pub struct Recorder<'s> {
    pub(super) sources: &'s Revision,
    pub(super) stack: &'s RepoPath,
    pub budget: Budget,
    pub trace: Option<Trace>,
    pub(super) notes: RefCell<Notes>,
    /// The value of [`Read::is_seen`] for the reads that are being made.
    pub(super) sees: Cell<bool>,
    pub(super) recorded: RefCell<Recorded>,
    /// The highest directory above the stack that a variable's value names, and where it does.
    pub(super) highest_named: RefCell<Option<(RepoPath, Span)>>,
    /// For a stack file: the stack whose jobs evaluate it.
    pub(super) jobs_of: Option<&'s RepoPath>,
    pub(super) job_variables: OnceCell<JobVariables>,
    pub(super) asked: RefCell<AskedVariables>,
    /// The kind of job to imitate. If set, the stack is evaluated with that job's command and variables, and with
    /// stand-ins for its tokens.
    pub supposed_job: Option<Access>,
    /// Whether `supposed_job` made a difference to any value.
    pub depends_on_job: Cell<bool>,
}

#[derive(Default)]
pub struct Recorded {
    pub reads: Vec<Read>,
    /// Errors break the stack; warnings do not.
    pub diagnostics: Vec<Diagnostic>,
    /// The cause and the place of a read whose path is wholly unknown.
    pub unknown_path: Option<(Arc<Cause>, Span)>,
    /// The git sources that the stack needs, and that have not been fetched.
    pub unfetched: BTreeSet<GitAddress>,
    /// Whether some code that should be in the repository is missing or cannot be parsed.
    pub misses_code: bool,
}

impl<'s> Recorder<'s> {
    pub fn new(sources: &'s Revision, stack: &'s RepoPath, work: usize) -> Self {
        let recorded = RefCell::new(Recorded { reads: Vec::with_capacity(32), ..Recorded::default() });
        Self {
            sources,
            stack,
            budget: Budget::new(work),
            trace: None,
            notes: RefCell::default(),
            sees: Cell::new(false),
            recorded,
            highest_named: RefCell::default(),
            jobs_of: None,
            job_variables: OnceCell::new(),
            asked: RefCell::default(),
            supposed_job: None,
            depends_on_job: Cell::new(false),
        }
    }

    pub fn in_jobs_of(self, stack: &'s RepoPath) -> Self {
        Self { jobs_of: Some(stack), ..self }
    }

    pub fn traced(self) -> Self {
        Self { trace: Some(Trace::default()), ..self }
    }

    /// Runs `work`, and sets [`Read::is_seen`] to `is_seen` for the reads that it makes.
    pub fn seeing<T>(&self, is_seen: bool, work: impl FnOnce() -> T) -> T {
        let outer = self.sees.replace(is_seen);
        let result = work();
        self.sees.set(outer);
        result
    }

    /// Returns whether this evaluation is traced. If so, it also notes that the result will differ from an untraced
    /// one.
    pub fn diverges(&self) -> bool {
        self.trace.as_ref().inspect(|trace| trace.has_diverged.set(true)).is_some()
    }

    pub fn finish(self) -> Recorded {
        let mut recorded = self.recorded.into_inner();
        // Stable, so that the first place to ask for a path is the one that is kept.
        recorded.reads.sort_by(|a, b| a.path.cmp(&b.path));
        recorded.reads.dedup_by(|later, first| {
            let repeats = later.path == first.path
                && discriminant(&later.kind) == discriminant(&first.kind)
                && !matches!(later.kind, ReadKind::Glob(_) | ReadKind::Under(_));
            first.is_seen &= !repeats || later.is_seen;
            repeats
        });
        // A new allocation of the exact size, because the allocator does not shrink a block by less than half.
        let mut exact = Vec::with_capacity(recorded.reads.len());
        exact.append(&mut recorded.reads);
        recorded.reads = exact;
        recorded.diagnostics.extend(self.budget.refusal().cloned());
        recorded
    }

    pub fn record(&self, path: &RepoPath, kind: ReadKind, at: &Span) {
        self.recorded.borrow_mut().reads.push(Read {
            path: path.clone(),
            kind,
            at: at.clone(),
            is_seen: self.sees.get(),
        });
    }

    /// The reads so far, with repeats.
    pub fn reads(&self) -> Vec<Read> {
        self.recorded.borrow().reads.clone()
    }

    pub fn report(&self, diagnostic: Diagnostic) {
        let mut recorded = self.recorded.borrow_mut();
        if !recorded.diagnostics.contains(&diagnostic) {
            recorded.diagnostics.push(diagnostic);
        }
    }

    /// Reports a warning about code that should be here and cannot be read, so that its edges are unknown.
    pub fn report_missing_code(&self, warning: Diagnostic) {
        self.recorded.borrow_mut().misses_code = true;
        self.report(warning);
    }

    pub(super) fn index(&self) -> &'s Index {
        &self.sources.index
    }

    pub fn absolute(&self, path: &RepoPath) -> String {
        self.index().absolute(path)
    }

    pub fn place(&self, base: &RepoPath, text: &str) -> Option<RepoPath> {
        self.index().place(base, text)
    }

    /// Finds a path. It records the links on the way, and the path's absence if nothing is there.
    pub fn find(&self, path: &RepoPath, at: &Span) -> Lookup<'s> {
        if self.budget.spend(LOOKUP_WORK, || at.clone()).is_err() {
            return Lookup::Outside;
        }
        // A generated values file exists in the job, but its bytes are not known here.
        if self.sources.values_files.contains_key(path) {
            self.with_notes(|notes| notes.reads_values_file = true);
            return Lookup::Outside;
        }
        let mut originals = self.originals(path).map(|original| self.follow(&original, at));
        originals.find(|lookup| matches!(lookup, Lookup::Found(_))).unwrap_or_else(|| self.follow(path, at))
    }

    /// The values that a stack file would write to this path.
    pub fn values_in(&self, path: &RepoPath) -> Option<Value> {
        let file = self.sources.values_files.get(path)?;
        self.inherit_variables(&file.variables);
        let unseen = || Cause::new("the values of a stack file", None).any().stamped(|| Term::Lost);
        Some(match self.diverges() {
            true => file.traced.clone().unwrap_or_else(unseen),
            false => file.values.clone(),
        })
    }

    pub fn is_generated(&self, path: &RepoPath) -> bool {
        self.originals(path).next().is_some()
    }

    /// The files that a stack file would copy to this path, with the innermost copy first.
    pub(super) fn originals(&self, path: &RepoPath) -> impl Iterator<Item = RepoPath> {
        let copies = &self.sources.copies;
        let around = path
            .ancestors()
            .take_while(|_| !copies.is_empty())
            .filter_map(|above| copies.get_key_value(above));
        around.map(|(generated, original)| original.child(path.below(generated).unwrap_or("")))
    }

    fn follow(&self, path: &RepoPath, at: &Span) -> Lookup<'s> {
        let lookup = self.index().lookup(path, &mut |link| self.record(link, ReadKind::Found, at));
        match &lookup {
            Ok(Lookup::Missing(missing)) => self.record(missing, ReadKind::Absent, at),
            // Through a linked directory, a file is also known by the name that was used.
            Ok(Lookup::Found(file)) if file.kind == Kind::File && file.path != *path => {
                self.record(path, ReadKind::Found, at)
            }
            _ => {}
        }
        lookup.unwrap_or_else(|error| {
            self.report(error);
            Lookup::Outside
        })
    }

    /// Finds a path and records that it exists.
    pub fn probe(&self, path: &RepoPath, at: &Span) -> Lookup<'s> {
        let lookup = self.find(path, at);
        if let Lookup::Found(node) = lookup {
            let kind = if node.kind == Kind::Directory { ReadKind::FoundDirectory } else { ReadKind::Found };
            self.record(&node.path, kind, at);
        }
        lookup
    }

    /// Finds a file and records that it is read.
    pub fn file(&self, path: &RepoPath, kind: ReadKind, at: &Span) -> Lookup<'s> {
        match self.find(path, at) {
            Lookup::Found(node) if node.kind == Kind::File => {
                self.record(&node.path, kind, at);
                Lookup::Found(node)
            }
            Lookup::Found(directory) => Lookup::Missing(directory.path.clone()),
            other => other,
        }
    }

    /// A file's bytes. A file that cannot be read breaks the stack, even inside `try`.
    pub fn bytes(&self, file: &Node, at: &Span) -> Result<Vec<u8>> {
        let bytes = self.index().bytes(file).inspect_err(|error| self.report(error.clone()))?;
        self.budget.spend(bytes.len(), || at.clone())?;
        Ok(bytes)
    }

    /// A file's bytes, or `None` if it is too large to read. Any change to such a file counts as a difference.
    pub fn bytes_within_limit(&self, file: &Node, at: &Span) -> Result<Option<Vec<u8>>> {
        let bytes = self.index().bytes_within_limit(file).inspect_err(|error| self.report(error.clone()))?;
        self.budget.spend(bytes.as_ref().map_or(0, Vec::len), || at.clone())?;
        Ok(bytes)
    }

    /// Parses a file that no other stack is likely to need.
    pub fn parse_once(&self, file: &Node) -> Result<File> {
        let bytes = self.index().bytes(file).inspect_err(|error| self.report(error.clone()))?;
        // HCL reads only UTF-8, and JSON has no byte order mark.
        let is_lax = self.sources.compares
            && (str::from_utf8(&bytes).is_err()
                || bytes.starts_with(BYTE_ORDER_MARK) && file.path.name().ends_with(".json"));
        syntax::parse(&file.path, &decode(bytes)).map(|file| File { is_lax: file.is_lax || is_lax, ..file })
    }

    pub fn parse(&self, file: &Node) -> Result<Arc<File>> {
        let parsed = self.sources.parsed.get(&file.path, || self.parse_once(file).map(Arc::new));
        // The error is cached, so the file is read again to report it for this stack too.
        parsed.or_else(|error| {
            self.index().bytes(file).inspect_err(|error| self.report(error.clone())).and(Err(error))
        })
    }

    /// Parses a var-file. One that cannot be parsed may set any variable, and does not break the stack.
    pub fn parse_variables(&self, file: &Node) -> Result<Arc<File>> {
        let parsed = self.parse(file).inspect_err(|_| self.note(Effect::Failure, || Term::Lost))?;
        self.compare_by_bytes_unless(&file.path, || parsed.has_only_literals());
        Ok(parsed)
    }
}
