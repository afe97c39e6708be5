//! Generated pipelines, and the commands that their jobs run.

pub mod scripted;

mod approvals;
mod drift_pipeline;
mod drift_report;
mod keywords;
mod pipeline;
mod properties;
mod report;
pub mod review;
mod runner;
mod snapshots;
mod splitting;
