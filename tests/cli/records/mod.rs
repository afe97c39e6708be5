//! What GitLab's deployments make of a series of pipelines, played whole.

pub mod world;

mod daily;
