//! What a change affects.

mod bases;
mod diff;
mod deployed;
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
pub use diff::Comparer;
pub use deployed::since_deployments;
pub use filter::{Filter, LeftOut};
pub use moves::SuspectMove;
pub use past::History;
pub use reason::Reason;
pub use removals::Removal;
pub use selection::{Findings, Selection};
pub use spread::{Seed, Spread};
pub use touched::{Changed, ChangedFiles};
