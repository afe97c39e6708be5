//! GitLab: its variables, its API, and the names that it accepts.

mod ci;
mod deployments;
pub mod http;
pub mod names;
mod notes;

pub use ci::{Ci, CommitVariable, MergeRequestCheckout, Trigger};
pub use deployments::{Deployment, Deployments};
pub use notes::{Note, Notes};
