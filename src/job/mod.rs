//! What runs inside a generated job.

pub mod drift;
pub mod review;
