//! What a change affects.

mod bases;
mod comparison;
mod deployments;
mod filter;
mod moves;
mod outstanding;
mod past;
mod reason;
mod removals;
mod selection;
mod spread;
mod touched;

pub use bases::{Base, Choice, choose_base};
pub use comparison::Comparer;
pub use deployments::since_deployments;
pub use filter::{LeftOut, Scope};
pub use moves::SuspectMove;
pub use past::History;
pub use reason::Reason;
pub use removals::Removal;
pub use selection::{Findings, Impact};
pub use spread::{Seed, Selection};
pub use touched::{Changed, Changes};
