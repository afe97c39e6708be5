//! Generated pipelines, and the commands that their jobs run.

mod drift_pipeline;
mod drift_report;
mod pipeline;
mod properties;
mod review;
mod snapshots;
mod splitting;
