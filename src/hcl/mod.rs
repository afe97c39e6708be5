//! HCL, from text to values. It knows no files.

pub mod eval;
pub mod syntax;
