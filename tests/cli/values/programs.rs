//! Hooks, commands and provisioners, which can see more than Terraform does.

use super::*;

#[test]
fn a_program_sees_every_input_unless_all_of_it_can_be_read() {
    let provisioner = |command: &str| {
        format!("resource \"a\" \"b\" {{\n provisioner \"local-exec\" {{ command = {command:?} }}\n}}")
    };
    let external = r#"data "external" "a" { program = ["${path.module}/get.sh"] }"#.to_owned();
    let judge_program = |is_selected, input: &str, code: &str, script: &str| {
        let inputs = format!("inputs = {{ x = 1, {input} = «1¦2» }}");
        judge(
            is_selected,
            &[&[("app/terragrunt.hcl", &inputs), ("app/run.tf", code), ("app/get.sh", script)]],
        );
    };
    let plain = "#!/bin/bash\n# Gets it\nif [ -z \"$1\" ]; then\n  id=$(aws sts get-caller-identity | jq -r '.Account')\nfi\necho \"$id\" >&2";
    for code in [&external, &provisioner("aws s3 ls && ./get.sh ${self.id}")] {
        judge_program(false, "idle", code, plain);
        judge_program(true, "undeclared", code, plain);
    }
    for command in [
        "make",
        "echo $TF_VAR_idle",
        "echo \"$(env)\"",
        "true; ./other.sh",
        "${var.x}",
        "A=1 python3 a.py",
        "echo `env`",
    ] {
        judge_program(true, "idle", &provisioner(command), plain);
    }
    for script in [
        "#!/usr/bin/python3\nprint()",
        "#!/bin/sh\n. ./more.sh",
        "#!/bin/sh\njq -n 'env.A'",
        "#!/bin/sh\necho a | sh",
    ] {
        judge_program(true, "idle", &external, script);
    }
}
