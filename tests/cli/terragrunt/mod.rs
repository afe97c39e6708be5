//! The constructs of Terragrunt 1.x, and sources in other repositories.

mod yaml;
