//! Everything that people and programs read, as text. Nothing here prints.

pub mod diagnostics;
pub mod dot;
pub mod graph;
pub mod json;
pub mod lint;
pub mod mermaid;
pub mod picture;
pub mod preview;
pub mod style;
pub mod why;
