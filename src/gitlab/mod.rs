//! GitLab: its variables, its API, and the names that it accepts.

mod api;
mod ci;
mod deployments;
pub mod http;
mod merge_requests;
pub mod names;
mod notes;
mod origin;

pub use api::{Api, TOKEN_VARIABLE};
pub use ci::{Ci, CommitVariable, MergeRequestCheckout, Trigger};
pub use deployments::{Deployment, DeploymentKind, DeploymentStatus, Deployments, EnvironmentRow, Wanted};
pub use merge_requests::MergeRequest;
pub use notes::Notes;
