//! The findings of a traced evaluation that decide whether a stack can be compared by value.

use super::{ReadKind, Recorder};
use crate::diagnostic::Span;
use crate::hcl::eval::{Effect, Term, Value};
use crate::path::RepoPath;
use crate::repo::remote::GitAddress;

/// The findings of one traced evaluation: of a stack, or of a stack file on the way to a unit.
#[derive(Default)]
pub struct Notes {
    pub effects: Vec<(Effect, Term)>,
    /// The words of each `run_cmd`, and the directory that it runs in.
    pub commands: Vec<(Vec<Value>, RepoPath)>,
    /// Whether some value depends on a file being absent.
    pub assumes_absence: bool,
    /// Whether some value can change with no commit, because it comes from a file outside the repository or from
    /// the time in a template.
    pub has_outside_value: bool,
    /// Whether a generated `terragrunt.values.hcl` is read as bytes, so that any of its values may matter.
    pub reads_values_file: bool,
    /// Whether some remote source has no version, or a ref that looks like a branch.
    pub has_moving_source: bool,
    /// The fetched sources whose ref looks like a version. Only their server can tell if it is a branch after all.
    pub versions: Vec<GitAddress>,
}

impl Recorder<'_> {
    pub fn note(&self, effect: Effect, term: impl FnOnce() -> Term) {
        if let Some(trace) = &self.trace {
            trace.note(effect, term());
        }
    }

    /// Changes the notes, if this evaluation is traced.
    pub fn with_notes(&self, change: impl FnOnce(&mut Notes)) {
        if self.trace.is_some() {
            change(&mut self.notes.borrow_mut());
        }
    }

    /// Notes that a value depends on a file not being there. A hook or a command may yet create it.
    pub fn assume_absence(&self) {
        self.with_notes(|notes| notes.assumes_absence = true);
    }

    /// In a traced evaluation, makes a file count by its bytes unless it is certainly valid. This is for faults
    /// that tgpipe tolerates, and that Terragrunt or the engine would refuse.
    pub fn compare_by_bytes_unless(&self, file: &RepoPath, is_valid: impl FnOnce() -> bool) {
        if self.trace.is_some() && !is_valid() {
            self.seeing(false, || self.record(file, ReadKind::Config, &Span::start_of(file)));
        }
    }

    pub fn take_notes(&self) -> Notes {
        let mut notes = self.notes.take();
        if let Some(trace) = &self.trace {
            notes.effects = trace.effects.take();
            notes.assumes_absence |= trace.assumes_absence.get();
        }
        notes
    }

    /// Runs `work` for one block of a stack file, and separates the notes that concern only that block's unit.
    pub fn apart<T>(&self, work: impl FnOnce() -> T) -> (T, Notes) {
        let Some(trace) = &self.trace else { return (work(), Notes::default()) };
        let first = trace.effects.borrow().len();
        let result = work();
        let is_own = |(effect, _): &mut (Effect, Term)| effect.only_fails();
        let (effects, mut all) =
            (trace.effects.borrow_mut().extract_if(first.., is_own).collect(), self.notes.borrow_mut());
        let (has_moving_source, versions) =
            (std::mem::take(&mut all.has_moving_source), std::mem::take(&mut all.versions));
        (result, Notes { effects, has_moving_source, versions, ..Notes::default() })
    }
}
