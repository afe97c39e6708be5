//! Files that reach a stack by an indirect route. Both ways of comparing must select the stack.

use super::*;

const REMOTE: &str = "terraform { source = \"tfr:///a/b/aws?version=1.0.0\" }\n";

#[test]
fn a_module_that_cannot_be_read_may_pack_an_encoded_path_or_a_directory_of_the_stack() {
    let encoded =
        format!("{REMOTE}inputs = {{ a = base64encode(jsonencode([\"${{get_repo_root()}}/src\"])) }}");
    let own = format!("{REMOTE}inputs = {{ site_dir = \"./site\" }}");
    judge(
        true,
        &[
            &[("app/terragrunt.hcl", &encoded), ("src/main.py", "«1¦2»")],
            &[("app/terragrunt.hcl", &own), ("app/site/index.md", "«1¦2»")],
        ],
    );
}

#[test]
fn a_path_may_start_with_a_modules_output() {
    let code = "module \"paths\" { source = \"../paths\" }\n\
                data \"archive_file\" \"a\" { source_dir = \"${module.paths.root}/src\" }";
    let module = ("paths/main.tf", "output \"root\" { value = \"${path.module}/..\" }");
    judge(true, &[&[("app/a.tf", code), module, ("src/main.py", "«1¦2»")]]);
}

#[test]
fn the_jobs_may_name_a_var_file_in_quotes_or_in_a_script() {
    let quoted = r#"pipeline: {job: {variables: {TF_CLI_ARGS_plan: '-var-file="../my vars/a.tfvars"'}}}"#;
    let script =
        "pipeline: {job: {before_script: ['export TF_CLI_ARGS_plan=-var-file=$CI_PROJECT_DIR/a.tfvars']}}";
    judge(
        true,
        &[
            &[(".tgpipe.yml", quoted), ("my vars/a.tfvars", "x = «1¦2»")],
            &[(".tgpipe.yml", script), ("a.tfvars", "x = «1¦2»")],
        ],
    );
}

#[test]
fn a_configuration_that_a_command_picks_may_have_any_extension() {
    let config =
        r#"inputs = { x = read_terragrunt_config("../envs/${run_cmd("echo", "dev")}.conf").locals.a }"#;
    let picked = ("envs/dev.conf", "locals { a = file(\"../size.txt\") }");
    judge(true, &[&[("app/terragrunt.hcl", config), picked, ("size.txt", "«1¦2»")]]);
}

#[test]
fn a_configuration_that_is_read_as_data_is_a_stack_if_a_hook_can_write_its_code() {
    let config = "locals { a = 1 }\ninputs = { x = «1¦2» }\n\
                  terraform {\n before_hook \"a\" { execute = [\"cp\", \"../a.txt\", \"main.tf\"] }\n}";
    let reader = ("net/terragrunt.hcl", "inputs = { a = read_terragrunt_config(\"../other\").locals.a }");
    assert_eq!(edited(&[("other/terragrunt.hcl", config), reader]).selected("--base main"), ["net", "other"]);
}

#[test]
fn every_value_counts_if_a_unit_reads_its_values_file_as_bytes() {
    let stack_file =
        "unit \"a\" {\n source = \"../catalog\"\n path = \"a\"\n values = { x = 1, y = «1¦2» }\n}";
    let var_file =
        "terraform {\n extra_arguments \"a\" { required_var_files = [\"terragrunt.values.hcl\"] }\n}";
    for (config, code, is_selected) in [
        ("inputs = { x = filesha1(\"terragrunt.values.hcl\") }", "", true),
        ("inputs = { x = run_cmd(\"cat\", \"terragrunt.values.hcl\") }", "", true),
        (var_file, "", true),
        ("", "output \"a\" { value = file(\"terragrunt.values.hcl\") }", true),
        ("", "data \"archive_file\" \"a\" { source_dir = path.module }", true),
        ("inputs = { x = fileexists(\"terragrunt.values.hcl\") ? values.x : 0 }", "", false),
    ] {
        let files = [
            ("catalog/terragrunt.hcl", config),
            ("catalog/main.tf", &format!("{USES_X}{code}")),
            ("live/terragrunt.stack.hcl", stack_file),
        ];
        assert_eq!(!edited(&files).selected(VALUES).is_empty(), is_selected, "{config}{code}");
    }
}
