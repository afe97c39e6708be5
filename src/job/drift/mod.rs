//! Drift: what a plan of the checked-out code would change, less the differences that are expected.

mod gate;
mod ignore;
mod message;
pub mod report;
mod results;
pub mod steps;

use ignore::Assessment;
