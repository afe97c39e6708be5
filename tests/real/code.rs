//! Pieces of Terraform code and Terragrunt configuration that many tests use.

use serde_json::json;

use crate::repo::INCLUDE_ROOT;
use crate::tools::Live;

/// Its output is its input with a `+`, and is known at plan time.
pub const KNOWN: &str = r#"variable "up" { default = "start" }
resource "terraform_data" "this" { input = var.up }
output "id" { value = "${var.up}+" }
"#;

/// A new input replaces the resource, so the output is unknown until the apply.
pub const REPLACED: &str = r#"variable "up" { default = "start" }
resource "terraform_data" "this" { triggers_replace = var.up }
output "id" { value = terraform_data.this.id }
"#;

pub const ONE_MORE: &str = "resource \"terraform_data\" \"more\" {}\n";

impl Live {
    /// A stack that includes the root file.
    pub fn unit(&self, path: &str, config: &str, code: &str) -> &Self {
        self.config(path, &format!("{INCLUDE_ROOT}{config}\n"));
        self.file(&format!("{path}/main.tf"), format!("{code}\n"));
        self
    }

    /// Sets a stack's input `up`, in place of the rest of its configuration.
    pub fn input(&self, path: &str, value: &str) -> &Self {
        self.config(path, &format!("{INCLUDE_ROOT}inputs = {{ up = \"{value}\" }}\n"));
        self
    }

    /// A block that reads a stack's state as `data.terraform_remote_state.up`.
    pub fn state_read(&self, stack: &str) -> String {
        let config = format!("{{ path = {:?} }}", self.state_file(stack));
        format!("data \"terraform_remote_state\" \"up\" {{\n  backend = \"local\"\n  config = {config}\n}}\n")
    }
}

/// A dependency with no mocks, whose output `id` is the input `up`.
pub fn uses(stack: &str) -> String {
    uses_as(stack, "up = dependency.up.outputs.id")
}

pub fn uses_as(stack: &str, inputs: &str) -> String {
    format!("dependency \"up\" {{ config_path = \"../{stack}\" }}\ninputs = {{ {inputs} }}\n")
}

pub fn terraform(blocks: &[&str]) -> String {
    format!("terraform {{\n{}}}\n", blocks.concat())
}

/// `heading` is such as `before_hook "login"`, and `commands` such as `plan apply`.
pub fn hook(heading: &str, commands: &str, line: &str) -> String {
    let (commands, execute) = (json!(Vec::from_iter(commands.split(' '))), json!(["sh", "-c", line]));
    format!("{heading} {{\n  commands = {commands}\n  execute = {execute}\n}}\n")
}

pub fn extra_arguments(command: &str, arguments: &[&str]) -> String {
    format!(
        "extra_arguments \"own\" {{\n  commands = [\"{command}\"]\n  arguments = {}\n}}\n",
        json!(arguments)
    )
}

/// A resource that runs a command when it is created.
pub fn running(name: &str, command: &str) -> String {
    let provisioner = format!("provisioner \"local-exec\" {{ command = {} }}", json!(command));
    format!("resource \"terraform_data\" \"{name}\" {{\n  {provisioner}\n}}\n")
}
