//! GitLab's API.

mod deployments;
pub mod http;
pub mod names;

pub use deployments::{Deployment, Deployments};
