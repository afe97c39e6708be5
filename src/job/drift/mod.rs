//! Drift: what a plan of the checked-out code would change, less the differences that are expected.

pub mod gate;
mod ignore;
pub mod message;
pub mod report;
pub mod results;

pub use ignore::Assessment;
