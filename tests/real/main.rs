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

mod gitlab;
mod tools;

mod component;
mod drift;
mod evaluator;
mod examples;
mod lambda;
mod owner;
mod pipelines;
mod review;
mod runner;
mod schema;
mod scripts;
mod selection;
mod terminal;
mod tutorial;
