//! Tests against real tools, found on `PATH`: `terragrunt` (1.x), `terragrunt-0.67`, `tofu`, `terraform`,
//! `gitlab-ci-local`, `check-jsonschema`, `moto_server` and `script`; and providers, in the mirror that `PROVIDERS`
//! names. `.ci/run` installs them. A missing tool fails the test.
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

mod code;
mod gitlab;
mod moto;
mod tools;

mod component;
mod drift;
mod edges;
mod evaluator;
mod examples;
mod jobs;
mod lambda;
mod local_plan;
mod lost_state;
mod owner;
mod pipelines;
mod previews;
mod review;
mod reviewed;
mod schema;
mod secrets;
mod selection;
mod stale_inputs;
mod terminal;
mod tutorial;
mod unapproved;
