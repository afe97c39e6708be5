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

fn hook(command: &str) -> String {
    format!("terraform {{\n before_hook \"a\" {{ execute = {command} }}\n}}\n")
}

#[test]
fn a_hook_of_plain_tools_is_judged_like_such_a_provisioner() {
    let script = ("app/get.sh", "aws sts get-caller-identity --profile \"$1\" | jq --arg a \"$2\" .Account");
    for (command, is_plain) in [
        (r#"["rm", "-rf", "/var/tmp/build"]"#, true),
        (r#"["git", "clone", "https://git.invalid/a.git", "/var/tmp/a"]"#, true),
        (r#"["sh", "-c", "echo 'a b' && sleep 1"]"#, true),
        (r#"["bash", "get.sh"]"#, true),
        (r#"["sh", "-c", "echo $TF_VAR_idle"]"#, false),
        (r#"["sh", "-c", "echo ${run_cmd("whoami")}"]"#, false),
        (r#"["sh", "-c", "set"]"#, false),
        (r#"["sh", "-c", "export >all.txt"]"#, false),
        (r#"["jq", "-n", "env"]"#, false),
        (r#"["tflint"]"#, false),
    ] {
        let config = |input| hook(command) + &format!("inputs = {{ x = 1, {input} = «1¦2» }}");
        judge(!is_plain, &[&[script, ("app/terragrunt.hcl", &config("idle"))]]);
        judge(true, &[&[script, ("app/terragrunt.hcl", &config("undeclared"))]]);
    }
}

#[test]
fn a_program_may_read_an_evaluated_file_under_any_name() {
    let data = ("config/dev.yaml", "region: r\nsize: «1¦2»");
    let reads = "locals { region = yamldecode(file(\"../config/dev.yaml\")).region }\n";
    for (script, is_selected) in [
        ("grep size \"../config/$1.yaml\"", true),
        ("cat ../*/*.yaml", true),
        ("grep -r size ../config", true),
        ("grep -r size ..", true),
        ("aws s3 cp \"$1\" s3://a", true),
        ("tr a b < \"$1\"", true),
        ("git log -1", true),
        ("python3 size.py", true),
        ("cat ../other.txt", false),
        ("aws ssm get-parameter --name \"$1\"", false),
    ] {
        let script = ("get.sh", &*format!("#!/bin/sh\n{script}"));
        let by_command = format!("{reads}inputs = {{ x = run_cmd(\"sh\", \"../get.sh\") }}");
        let by_hook = reads.to_owned() + &hook("[\"../get.sh\"]");
        let external = ("app/a.tf", "data \"external\" \"a\" { program = [\"${path.module}/../get.sh\"] }");
        judge(
            is_selected,
            &[
                &[data, script, ("app/terragrunt.hcl", &by_command)],
                &[data, script, ("app/terragrunt.hcl", &by_hook)],
                &[data, script, external, ("app/terragrunt.hcl", reads)],
            ],
        );
    }
}

#[test]
fn git_and_the_pipelines_own_variables_see_every_edit() {
    let with = |value| format!("inputs = {{ x = {value} }} # «a¦b»");
    judge(
        true,
        &[&[("app/terragrunt.hcl", &with(r#"run_cmd("--terragrunt-quiet", "git", "rev-parse", "HEAD")"#))]],
    );
    judge(false, &[&[("app/terragrunt.hcl", &with(r#"run_cmd("git", "rev-parse", "--show-toplevel")"#))]]);
    let mut repo = edited(&[("app/terragrunt.hcl", &with(r#"get_env("CI_COMMIT_SHA")"#))]);
    assert_eq!(repo.env("CI_COMMIT_SHA", "abcd").selected(VALUES), ["app"]);
    let settings = (".tgpipe.yml", "pipeline: {job: {variables: {TF_VAR_x: build-$CI_PIPELINE_ID}}}");
    judge(true, &[&[("app/terragrunt.hcl", &with("1")), settings]]);
}

#[test]
fn a_file_that_is_missing_here_may_be_made_in_the_job() {
    for value in [
        r#"fileexists("made") ? «1¦2» : 0"#,
        r#"try("${file("made")}«a¦b»", "")"#,
        r#"read_terragrunt_config("made.hcl", { inputs = { on = false } }).inputs.on ? «1¦2» : 0"#,
        r#"[for name in fileset(".", "made*") : «1¦2»]"#,
    ] {
        let alone = format!("inputs = {{ x = {value} }}");
        let with_hook = hook(r#"["cp", "/tmp/a", "made"]"#) + &alone;
        let settings = (".tgpipe.yml", "pipeline: {job: {before_script: [touch app/made]}}");
        judge(true, &[&[("app/terragrunt.hcl", &with_hook)], &[("app/terragrunt.hcl", &alone), settings]]);
        judge(false, &[&[("app/terragrunt.hcl", &alone)]]);
    }
}

#[test]
fn a_provisioner_may_choose_between_words_but_not_between_commands() {
    for (other, is_selected) in [("b.sql", false), ("b.sql; make", true)] {
        let command = format!(r#"cat ${{var.x == 1 ? "a.sql" : "{other}"}}"#);
        let code =
            format!("resource \"a\" \"b\" {{\n provisioner \"local-exec\" {{ command = \"{command}\" }}\n}}");
        judge(
            is_selected,
            &[&[("app/a.tf", &code), ("app/terragrunt.hcl", "inputs = { x = 1, idle = «1¦2» }")]],
        );
    }
}
