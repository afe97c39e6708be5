//! The one evaluator of HCL expressions. It knows no files: a [`Scope`] supplies names and impure functions.
//!
//! Evaluation goes on past an error or an unknown wherever more could be evaluated, because a scope records
//! the files that are read on the way.

mod budget;
mod calls;
mod expression;
pub mod functions;
mod locals;
mod loops;
mod operators;
mod template;
mod term;
mod trace;
mod traversal;
mod unknown;
mod value;

pub use budget::Budget;
pub use expression::{Derivation, Evaluator, Scope};
pub use locals::Slots;
pub use term::{Digest, Origin, Term, TermBuilder};
pub use trace::{Effect, Trace};
pub use unknown::{Cause, CauseKind, Shape, across};
pub use value::{Attributes, MAX_VALUE_DEPTH, MAX_VALUE_WEIGHT, Text, Value};
