//! Terraform's side: reads in `check` and `ephemeral` blocks, tests, workspaces and large files.

use super::state_read;
use crate::repo::{INCLUDE_ROOT, Repo};

#[test]
fn a_check_block_reads_a_state() {
    let json = r#"{"check": {"a": {"data": {"terraform_remote_state": {"a": {"backend": "s3",
        "config": {"bucket": "state", "key": "net/terraform.tfstate"}}}}}}}"#;
    for (file, code) in
        [("a.tf", format!("check \"a\" {{\n{}}}", state_read("net"))), ("a.tf.json", json.into())]
    {
        let repo = Repo::with_backend().sketch("net; jobs");
        assert_eq!(repo.file(&format!("jobs/{file}"), code).edges("reads_state"), ["jobs -> net"]);
    }
}

#[test]
fn an_ephemeral_parameter_is_named_by_its_arn() {
    let repo = Repo::with_backend().sketch("db; jobs");
    repo.file("db/a.tf", r#"resource "aws_ssm_parameter" "a" { name = "/db/password" }"#);
    let arn = "arn:aws:ssm:${data.aws_region.a.name}:${var.account}:parameter/db/password";
    repo.file("jobs/a.tf", format!("ephemeral \"aws_ssm_parameter\" \"a\" {{ arn = \"{arn}\" }}"));
    assert_eq!(repo.edges("reads_parameters"), ["jobs -> db"]);
}

#[test]
fn only_a_block_that_is_known_to_be_disabled_gives_no_edge() {
    for (enabled, edges) in [("false", 0), ("true", 2), ("var.unset", 2)] {
        let repo = Repo::with_backend().sketch("net; reads; calls");
        let lifecycle = format!("lifecycle {{ enabled = {enabled} }}\n");
        repo.file("reads/a.tf", state_read("net").replace(" backend", &format!("{lifecycle} backend")));
        repo.file("calls/a.tf", format!("module \"a\" {{\n source = \"../m\"\n {lifecycle}}}"))
            .file("m/a.tf", state_read("net"));
        assert_eq!(repo.edges("reads_state").len(), edges, "{enabled}");
    }
}

#[test]
fn tests_select_nothing_unless_they_are_read() {
    let repo = Repo::new();
    repo.module("jobs", "../queue").file("queue/main.tf", "");
    for file in
        ["queue/tests/a.tftest.hcl", "queue/a.tofutest.json", "queue/tests/a.tfmock.hcl", "jobs/a.tftest.hcl"]
    {
        assert_eq!(repo.selected(&format!("--changed {file}")), [""; 0], "{file}");
    }
    repo.file("queue/main.tf", r#"output "a" { value = file("a.tftest.hcl") }"#)
        .file("queue/a.tftest.hcl", "");
    assert_eq!(repo.selected("--changed queue/a.tftest.hcl"), ["jobs"]);
}

#[test]
fn a_hook_that_selects_a_workspace_changes_the_state() {
    for (command, edges) in [
        (r#"["tofu", "workspace", "select", "-or-create", NAME]"#, 1),
        (r#"["sh", "-c", "tofu workspace select '${NAME}'||tofu workspace new ${NAME}"]"#, 1),
        (r#"["sh", "-c", "tofu workspace select $STAGE"]"#, 2),
    ] {
        let repo = Repo::with_backend().sketch("reader");
        let hook =
            format!("before_hook \"a\" {{\n commands = [\"plan\", \"apply\"]\n execute = {command}\n}}");
        let state = "remote_state {\n backend = \"s3\"\n config = { bucket = \"state\", key = \"net/terraform.tfstate\" }\n}";
        for stage in ["dev", "prod"] {
            repo.config(
                stage,
                &format!("{state}\nterraform {{\n{}\n}}", hook.replace("NAME", &format!("\"{stage}\""))),
            );
        }
        repo.file("reader/a.tf", state_read("net").replace(" backend", " workspace = \"prod\"\n backend"));
        assert_eq!(repo.edges("reads_state"), ["reader -> dev", "reader -> prod"][2 - edges..], "{command}");
        repo.run("lint").ok();
    }
}

#[test]
fn the_hash_of_a_large_file_is_unknown_and_its_bytes_count() {
    let repo = Repo::with_backend().sketch("in-code; other");
    repo.config("in-inputs", &format!("{INCLUDE_ROOT}inputs = {{ hash = filemd5(\"../build.zip\") }}"));
    repo.file("in-inputs/main.tf", r#"output "a" { value = var.hash }"#);
    repo.append("in-code/main.tf", r#"output "a" { value = filebase64sha256("../build.zip") }"#);
    repo.file("build.zip", vec![0; 17 << 20]).branch().file("build.zip", vec![1; 17 << 20]).commit();
    for compare in ["files", "values"] {
        assert_eq!(repo.selected(&format!("--base main --compare {compare}")), ["in-code", "in-inputs"]);
    }
}
