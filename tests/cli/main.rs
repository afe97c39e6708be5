//! Behaviour, tested through the binary. These tests need only `git`.
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../support/pipeline.rs"]
mod generated;
#[path = "../support/gitlab.rs"]
mod gitlab_model;
#[path = "../support/player.rs"]
mod player;
#[path = "../support/repo.rs"]
mod repo;
#[path = "../support/server.rs"]
mod server;

mod bad_input;
mod bases;
mod by_hand;
mod changes;
mod clones;
mod commands;
mod component;
mod deployments;
mod docs;
mod entries;
mod functions;
mod graph;
mod help;
mod includes;
mod init;
mod jobs;
mod lifecycle;
mod lint;
mod lint_archives;
mod lint_credentials;
mod lint_rules;
mod outputs;
mod packed;
mod paths;
mod pictures;
mod records;
mod renames;
mod settings;
mod settling;
mod short_names;
mod stack_files;
mod state;
mod submodules;
mod terragrunt;
mod unseen;
mod upgrading;
mod values;
mod version_files;
mod why;
