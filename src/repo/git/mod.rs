//! Reads git: old trees, changed files, and how commits are related.
//!
//! A [`backend::Backend`] only supplies raw objects and history. Trees and differences are worked out here, once,
//! so that every kind of clone has the same results.

mod backend;
mod changes;
mod checkout;
mod command;
mod executable;
mod fetch;
mod history;
mod library;
mod objects;
mod renames;
mod repository;
mod snapshot;
mod sparse;
#[cfg(test)]
mod tests;
mod versions;

pub use changes::{Against, ChangeKind, FileChange};
pub use command::GitAccess;
pub(super) use command::{Git, finish, query};
pub use objects::Commit;
pub use repository::Repository;
