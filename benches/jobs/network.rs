//! Ten stacks on AWS: a VPC, and nine that each put a subnet and a security group in it.

use crate::repo::{INCLUDE_ROOT, Run};
use crate::tools::Live;

pub const RANGE: &str = "10.0.0.0/16";

const ROOT: &str = r#"remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    bucket         = "example-state"
    key            = "${path_relative_to_include()}/terraform.tfstate"
    region         = "us-east-1"
    use_path_style = true
  }
}
"#;

const VPC: &str = r#"variable "name" {}
variable "range" {}
resource "aws_vpc" "this" {
  cidr_block = var.range
  tags       = { Name = var.name }
}
output "id" { value = aws_vpc.this.id }
output "name" { value = var.name }
"#;

const SUBNET: &str = r#"variable "vpc" {}
variable "name" {}
variable "number" {}
resource "aws_subnet" "this" {
  vpc_id     = var.vpc
  cidr_block = "10.0.${var.number}.0/24"
  tags       = { Name = var.name }
}
resource "aws_security_group" "this" { vpc_id = var.vpc }
"#;

/// Applies all ten, and commits them with their lock files.
pub fn deploy(live: &Live) {
    live.file("root.hcl", ROOT).file("vpc/main.tf", VPC);
    set_vpc(live, "first", RANGE);
    for number in 1..=9 {
        live.file(&format!("subnet-{number}/main.tf"), SUBNET);
        configure_subnet(live, number, "first");
    }
    Run::of(live.command("terragrunt").args(["run", "--all", "--parallelism", "1", "--", "apply"])).ok();
    live.git(&["add", "--force", ":(glob)*/.terraform.lock.hcl"]);
    live.commit();
    live.git(&["clean", "-ffdxq"]);
}

/// The name is a known output. Another range replaces the VPC, and so makes its id unknown.
pub fn set_vpc(live: &Live, name: &str, range: &str) {
    live.config("vpc", &format!("{INCLUDE_ROOT}inputs = {{ name = {name:?}, range = {range:?} }}\n"));
}

/// Changes a tag of the first subnet.
pub fn set_subnet(live: &Live, tag: &str) {
    configure_subnet(live, 1, tag);
}

fn configure_subnet(live: &Live, number: usize, tag: &str) {
    let name = format!("\"${{dependency.vpc.outputs.name}} {tag}\"");
    let inputs = format!("inputs = {{ vpc = dependency.vpc.outputs.id, name = {name}, number = {number} }}");
    let dependency = "dependency \"vpc\" { config_path = \"../vpc\" }";
    live.config(&format!("subnet-{number}"), &format!("{INCLUDE_ROOT}{dependency}\n{inputs}\n"));
}
