//! The limit on the work that one stack may take.

use std::cell::{Cell, OnceCell};

use crate::diagnostic::{Diagnostic, Result, Span};

/// How deeply evaluation may recurse, through locals, templates and read files together.
const MAX_DEPTH: usize = 2000;

/// Counts work, in bytes handled. Once a limit is passed every further step fails, so `try` cannot hide the
/// failure.
pub struct Budget {
    left: Cell<usize>,
    depth: Cell<usize>,
    refusal: OnceCell<Diagnostic>,
}

impl Budget {
    /// The work that one expression costs.
    pub const STEP: usize = 64;
    /// The stack that a thread needs to go as deep as is allowed. Parsing, and walking a value, nest far less.
    pub const STACK_BYTES: usize = MAX_DEPTH * (16 << 10);
    pub const FULL: usize = 8_000_000 * Self::STEP;

    pub fn new(work: usize) -> Self {
        Self { left: Cell::new(work), depth: Cell::new(0), refusal: OnceCell::new() }
    }

    pub fn refusal(&self) -> Option<&Diagnostic> {
        self.refusal.get()
    }

    pub fn spend(&self, work: usize, at: impl FnOnce() -> Span) -> Result<()> {
        match self.left.get().checked_sub(work.max(1)) {
            Some(left) => {
                self.left.set(left);
                Ok(())
            }
            None => Err(self.refuse("evaluating this takes more work than one stack may", at())),
        }
    }

    /// Runs one step of a recursion.
    pub fn descend<T>(&self, at: impl Fn() -> Span, step: impl FnOnce() -> Result<T>) -> Result<T> {
        self.spend(Self::STEP, &at)?;
        if self.depth.get() >= MAX_DEPTH {
            return Err(self.refuse(&format!("evaluating this goes more than {MAX_DEPTH} levels deep"), at()));
        }
        self.depth.set(self.depth.get() + 1);
        let result = step();
        self.depth.set(self.depth.get() - 1);
        result
    }

    pub fn refuse(&self, what: &str, at: Span) -> Diagnostic {
        self.left.set(0);
        let help = "look for a loop, a recursion or a range that runs away";
        self.refusal
            .get_or_init(|| Diagnostic::error(format!("over the limit: {what}")).at(at).help(help))
            .clone()
    }
}
