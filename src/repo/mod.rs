//! The repository: its files, on disk or in a commit, and what git knows of them.

pub mod git;
pub mod tree;
