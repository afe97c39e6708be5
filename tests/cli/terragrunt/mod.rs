//! The constructs of Terragrunt 1.x, and sources in other repositories.

mod catalogs;
mod code;
mod fetching;
mod filters;
mod guards;
mod iteration;
mod links;
mod parameters;
mod rules;
mod secrets;
mod variables;
mod yaml;

use crate::repo::Repo;

const STACK_FILE: &str = "live/terragrunt.stack.hcl";

/// A `unit` or a `stack` block whose path is its name.
fn block(kind: &str, name: &str, source: &str, more: &str) -> String {
    format!("{kind} \"{name}\" {{\n source = \"{source}\"\n path = \"{name}\"\n {more}\n}}\n")
}

fn unit(name: &str, source: &str, more: &str) -> String {
    block("unit", name, source, more)
}

/// Paths or edges without the directories that generation adds.
fn short(paths: Vec<String>) -> Vec<String> {
    paths.iter().map(|path| path.replace(".terragrunt-stack/", "")).collect()
}

fn state_read(key: &str) -> String {
    let config = format!("{{ bucket = \"state\", key = \"{key}/terraform.tfstate\" }}");
    format!("data \"terraform_remote_state\" \"a\" {{\n backend = \"s3\"\n config = {config}\n}}\n")
}

impl Repo {
    fn module(&self, stack: &str, source: &str) -> &Self {
        self.config(stack, &format!("terraform {{ source = \"{source}\" }}\n"))
    }

    /// From now on, git notes what it runs.
    fn trace_git(&mut self) -> &mut Self {
        let log = self.outside("git.log");
        self.env("GIT_TRACE", log.to_str().unwrap())
    }

    fn git_runs(&self, command: &str) -> usize {
        let log = std::fs::read_to_string(self.outside("git.log")).unwrap_or_default();
        log.matches(&format!("built-in: git {command} ")).count()
    }
}
