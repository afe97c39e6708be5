//! The repository: its files, on disk or in a commit, what git knows of them, and the sources that they name.

pub mod git;
pub mod remote;
pub mod tree;
