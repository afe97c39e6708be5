//! Everything that people and programs read, as text. Nothing here prints.

pub mod applied;
pub mod diagnostics;
pub mod dot;
pub mod drift;
pub mod graph;
pub mod json;
pub mod layers;
pub mod lint;
mod markdown;
pub mod mermaid;
mod phrase;
pub mod picture;
pub mod plan;
pub mod reason;
pub mod review;
pub mod run;
pub mod status;
pub mod step;
pub mod style;
pub mod why;
