//! Which files are compared by their bytes, and which by what is made of them.

use super::*;

#[test]
fn a_file_counts_by_its_bytes_unless_all_that_reads_it_is_compared() {
    let app = |text| ("app/terragrunt.hcl", text);
    let (shared, own) = (("data.yaml", "a: 1\nb: «1¦2»"), ("app/data.yaml", "a: 1\nb: «1¦2»"));
    let (reads_shared, reads_own) = (
        app(r#"inputs = { x = yamldecode(file("../data.yaml")).a }"#),
        app(r#"inputs = { x = yamldecode(file("data.yaml")).a }"#),
    );
    judge(false, &[&[shared, reads_shared], &[own, reads_own]]);
    let code = |text| ("app/more.tf", text);
    judge(
        true,
        &[
            &[own],
            &[shared, reads_shared, code(r#"locals { a = file("${path.module}/../data.yaml") }"#)],
            &[own, reads_own, code(r#"data "local_file" "a" { filename = "${path.module}/data.yaml" }"#)],
            &[
                shared,
                app(r#"inputs = { x = [file("../data.yaml") != "", "${get_repo_root()}/data.yaml"] }"#),
            ],
            &[
                shared,
                app(
                    "iam_role = find_in_parent_folders(\"data.yaml\")\nlocals { a = file(\"../data.yaml\") }",
                ),
            ],
            &[shared, app(r#"inputs = { x = sops_decrypt_file("../data.yaml") }"#)],
            &[shared, app(r#"locals { a = mark_as_read("../data.yaml") }"#)],
            &[
                shared,
                app(r#"inputs = { x = [run_cmd("cat", "../data.yaml"), file("../data.yaml") != ""] }"#),
            ],
            &[
                shared,
                ("other.yaml", ""),
                app(r#"inputs = { x = file(run_cmd("id") == "a" ? "../data.yaml" : "../other.yaml") }"#),
            ],
            &[shared, app(r#"inputs = { x = file(get_env("UNSET", "../data.yaml")) }"#)],
            &[
                ("a.tpl", "«a¦b»${v}"),
                app(r#"inputs = { x = templatefile("../a.tpl", { v = run_cmd("id") }) }"#),
            ],
            &[("app/.terraform.lock.hcl", "# «a¦b»")],
            &[("app/run.sh", "«a¦ABSENT»")],
            &[code("data \"archive_file\" \"a\" { source_dir = path.module } # «a¦b»")],
            &[
                ("broken.hcl", "locals { a = «1¦2» + }"),
                app(r#"inputs = { x = read_terragrunt_config("../broken.hcl").locals.a }"#),
            ],
        ],
    );
}

#[test]
fn code_is_compared_by_its_blocks_and_var_files_by_the_keys_that_it_uses() {
    let call = ("app/call.tf", "module \"m\" { source = \"../m\" }");
    let passes = |flags| {
        format!(
            "terraform {{\n extra_arguments \"a\" {{\n commands = [\"plan\", \"init\"]\n {flags}\n }}\n}}"
        )
    };
    let (var_file, backend) = (
        passes("required_var_files = [\"../a.tfvars\"]"),
        passes("arguments = [\"-backend-config=../a.tfvars\"]"),
    );
    let (var_file, backend) = (("app/terragrunt.hcl", &*var_file), ("app/terragrunt.hcl", &*backend));
    judge(
        false,
        &[
            &[("app/a.tf", "«locals { a = 1 }¦ABSENT»"), ("app/b.tf", "«ABSENT¦locals {\n  a = 1\n}»")],
            &[call, ("m/main.tf", "locals { a = 1 } # «a¦b»")],
            &[var_file, ("a.tfvars", "x = 1\nidle = «1¦2»")],
            &[("app/a.auto.tfvars", "«ABSENT¦idle = 2»")],
        ],
    );
    judge(
        true,
        &[
            &[("app/a.tf", "«locals { a = 1 }¦ABSENT»")],
            &[("app/a.tf", "«locals { a = 1 }¦ABSENT»"), ("app/a_override.tf", "«ABSENT¦locals { a = 1 }»")],
            &[("app/a.tf.json", r#"{"resource": {"a": {"b": {"c": «1¦2»}}}}"#)],
            &[call, ("m/main.tf", "locals { a = «1¦2» }")],
            &[var_file, ("a.tfvars", "x = «1¦2»")],
            &[backend, ("a.tfvars", "region = «1¦2»")],
            &[("app/a.auto.tfvars", "«x = 2¦ABSENT»")],
            &[
                ("app/a.auto.tfvars", "idle = «1¦2»"),
                ("app/b.tf.json", r#"{"output": {"a": {"value": "${var.idle}"}}}"#),
            ],
            &[("app/a.auto.tfvars", "«needed = 1¦»"), ("app/b.tf", "variable \"needed\" {}")],
        ],
    );
}

#[test]
fn an_evaluated_file_counts_by_its_bytes_if_something_else_may_read_it() {
    let config = ("app/terragrunt.hcl", "inputs = { x = yamldecode(file(\"src/conf/a.yaml\")).a }");
    let data = ("app/src/conf/a.yaml", "a: 1\nb: «1¦2»");
    let archive = |directory| format!("data \"archive_file\" \"z\" {{ source_dir = {directory} }}");
    let by_command = "inputs = { x = [yamldecode(file(\"../a.yaml\")).a, run_cmd(\"./get.sh\")] }";
    judge(false, &[&[config, data]]);
    judge(
        true,
        &[
            &[config, data, ("app/zip.tf", &archive("\"${path.module}/src\""))],
            &[
                config,
                data,
                ("app/zip.tf", &archive("var.idle")),
                ("app/terraform.tfvars", "idle = \"./src\""),
            ],
            &[
                ("app/terragrunt.hcl", by_command),
                ("a.yaml", "a: 1\nb: «1¦2»"),
                ("app/get.sh", "grep b ../a.yaml"),
            ],
            &[
                ("app/m.tf", "module \"m\" { source = \"./m\" }"),
                ("app/zip.tf", &archive("\"${path.module}/m\"")),
                ("app/m/main.tf", "# «a¦b»"),
            ],
        ],
    );
}

#[test]
fn code_that_moves_into_a_file_that_is_replaced_or_not_copied_is_lost() {
    let moved = [("app/a.tf", "«locals { a = 1 }¦»"), ("app/b.tf", "«ABSENT¦locals { a = 1 }»")];
    for config in [
        "remote_state {\n backend = \"local\"\n generate = { path = \"b.tf\", if_exists = \"overwrite\" }\n}",
        "generate \"b\" {\n path = \"b.tf\"\n disable = true\n if_disabled = \"remove\"\n}",
        "generate \"b\" {\n path = run_cmd(\"echo\", \"b.tf\")\n contents = \"\"\n}",
        "terraform { exclude_from_copy = [\"b*\"] }",
        "terraform { source = \"tfr:///a/b/aws?version=1.0.0\" }",
        "terraform {\n before_hook \"a\" { execute = [\"rm\", \"b.tf\"] }\n}",
    ] {
        judge(true, &[&[&moved[..], &[("app/terragrunt.hcl", config)]].concat()]);
    }
    let refusing = "generate \"b\" {\n path = \"b.tf\"\n if_exists = \"error\"\n contents = \"\"\n}";
    judge(true, &[&[("app/terragrunt.hcl", refusing), ("app/b.tf", "«ABSENT¦# empty»")]]);
}

#[test]
fn a_file_that_is_generated_from_one_of_the_same_name_is_compared_as_code() {
    let generate = "generate \"p\" {\n path = \"provider.tf\"\n if_exists = \"overwrite\"\n contents = file(\"../common/provider.tf\")\n}";
    let config = ("app/terragrunt.hcl", generate);
    judge(false, &[&[config, ("common/provider.tf", "locals { a = 1 } # «a¦b»")]]);
    judge(true, &[&[config, ("common/provider.tf", "locals { a = «1¦2» }")]]);
}

#[test]
fn a_value_that_comes_through_a_file_that_a_command_picks_is_compared() {
    let config = r#"locals {
      known  = read_terragrunt_config("../envs/dev.hcl").locals.region
      picked = read_terragrunt_config("../envs/${run_cmd("echo", "dev")}.hcl")
    }
    inputs = { x = [local.known, local.picked.locals.size] }"#;
    let env =
        ("envs/dev.hcl", "locals {\n region = \"a\"\n size = yamldecode(file(\"../common.yaml\")).size\n}");
    judge(true, &[&[("app/terragrunt.hcl", config), env, ("common.yaml", "size: «1¦2»")]]);
}

#[test]
fn an_include_that_a_command_picks_may_read_any_file() {
    let config = "include \"env\" { path = \"../envs/${run_cmd(\"echo\", \"dev\")}.hcl\" }";
    let env = ("envs/dev.hcl", "inputs = { x = file(\"../size.txt\") }");
    let repo = edited(&[("app/terragrunt.hcl", config), env, ("size.txt", "«1¦2»")]);
    repo.run("generate --mode plan --base main").exits(1).says(&["the included file is unknown"]);
}
