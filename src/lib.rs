//! The implementation of the `tgpipe` command. The command line is the supported interface;
//! `docs/architecture.md` follows one change through these modules. Each group uses only those above it.

// Plain data
mod diagnostic;
mod digest;
mod disk;
mod environment;
mod memo;
mod path;
mod settings;

// Files and git
mod repo;

// GitLab's variables, API and names
mod gitlab;

// Text to values
mod hcl;

// One stack
mod stack;

// All stacks
mod project;

// A plan's JSON
mod plan;
// What one change affects
mod change;
// Its steps, in order
mod schedule;
// Running Terragrunt
mod engine;
// Doing one step
mod run;
// The steps as GitLab jobs
mod pipeline;
// Findings
mod lint;
// A repository's first settings and pipeline
mod setup;
// Text for people and programs
mod output;
// The GitLab side of a job
mod job;
// Flags in, text out
mod cli;

pub use cli::run;
