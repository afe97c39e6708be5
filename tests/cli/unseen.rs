//! Reads and edges that do not show in a stack's own files: those behind an unknown path, in the jobs' variables,
//! in a script, or in code that is generated or missing.

use serde_json::json;

use crate::lint_rules::found;
use crate::repo::{INCLUDE_ROOT, Repo};

const NONE: [&str; 0] = [];
const PICKED: &str = "${run_cmd(\"echo\", \"dev\")}";

fn state_read(key: &str, more: &str) -> String {
    let config = format!("{{ bucket = \"state\", key = \"{key}/terraform.tfstate\" }}");
    format!("data \"terraform_remote_state\" \"a\" {{\n backend = \"s3\"\n config = {config}\n {more}\n}}\n")
}

#[test]
fn a_file_that_a_command_picks_is_read_with_all_that_it_reads() {
    let reads = "file(\"${get_repo_root()}/common.yaml\")";
    let config = format!("locals {{ a = {reads} }}");
    for (call, file, text) in [
        ("read_terragrunt_config(\"../envs/PICKED.hcl\")", "envs/dev.hcl", &config),
        ("read_terragrunt_config(\"../envs/PICKED/env.hcl\")", "envs/eu/dev/env.hcl", &config),
        ("read_terragrunt_config(\"../envs/PICKED\")", "envs/dev.hcl", &config),
        ("read_terragrunt_config(find_in_parent_folders(\"PICKED.hcl\"))", "dev.hcl", &config),
        ("templatefile(\"../envs/PICKED.tpl\", {})", "envs/dev.tpl", &format!("${{{reads}}}")),
    ] {
        let repo = Repo::new().sketch("app");
        repo.config("app", &format!("inputs = {{ x = {} }}", call.replace("PICKED", PICKED)));
        repo.file(file, text).file("common.yaml", "");
        assert_eq!(repo.selected("--changed common.yaml"), ["app"], "{call}");
        assert_eq!(repo.selected("--changed other.yaml"), NONE, "{call}");
    }
}

#[test]
fn a_configuration_that_a_command_picks_brings_its_dependencies() {
    let repo = Repo::new().sketch("app; net; envs/dev/db: net");
    repo.config("app", &format!("inputs = read_terragrunt_config(\"../envs/{PICKED}.hcl\").inputs"));
    repo.file("envs/dev.hcl", "dependency \"a\" { config_path = \"dev/db\" }");
    repo.file("envs/old.hcl", "dependency \"a\" { config_path = \"gone\" }");
    assert_eq!(repo.edges("dependencies"), ["app -> envs/dev/db", "envs/dev/db -> net"]);
}

#[test]
fn too_many_files_to_pick_from_make_every_change_count() {
    let repo = Repo::new().sketch("app");
    repo.config("app", &format!("inputs = read_terragrunt_config(\"../envs/{PICKED}.hcl\").inputs"));
    (0..65).for_each(|number| _ = repo.file(&format!("envs/{number}.hcl"), ""));
    assert_eq!(repo.selected("--changed other.yaml"), ["app"]);
}

#[test]
fn a_module_that_a_command_picks_may_read_all_that_is_copied_with_it() {
    let repo = Repo::new();
    repo.config("app", &format!("terraform {{ source = \"../code//modules/{PICKED}\" }}"));
    repo.file("code/modules/dev/main.tf", "module \"m\" { source = \"../../lib\" }")
        .file("code/lib/main.tf", "");
    assert_eq!(repo.selected("--changed code/lib/main.tf"), ["app"]);
    assert_eq!(repo.selected("--changed other.yaml"), NONE);
}

#[test]
fn an_unknown_path_in_code_may_be_any_file_unless_a_resource_gives_it() {
    for (code, may_be_any) in [
        ("locals { a = file(var.path) }", true),
        ("locals { a = fileset(var.path, \"*\") }", true),
        ("data \"archive_file\" \"z\" { source_dir = var.path }", true),
        ("module \"m\" { source = var.path }", true),
        ("resource \"aws_iam_role\" \"a\" { path = var.path }", false),
        ("locals { a = filesha1(data.archive_file.z.output_path) }", false),
        ("locals { a = file(local_file.a.filename) }", false),
    ] {
        let repo = Repo::new();
        repo.config("app", &format!("inputs = {{ path = \"{PICKED}\" }}"));
        repo.file("app/main.tf", format!("variable \"path\" {{}}\n{code}"));
        assert_eq!(repo.selected("--changed other.yaml").len(), usize::from(may_be_any), "{code}");
        repo.settings("stacks: [{match: app, watch: []}]");
        assert_eq!(repo.selected("--changed other.yaml"), NONE, "{code}");
    }
}

#[test]
fn the_jobs_variables_may_name_files() {
    for variables in [
        "job: {variables: {TF_CLI_ARGS_plan: -var-file=$CI_PROJECT_DIR/prod.tfvars}}",
        "plan: {variables: {TF_CLI_ARGS: '-lock=false -var-file \"${CI_PROJECT_DIR}/prod.tfvars\"'}}",
        "apply: {variables: {TF_CLI_ARGS_apply: -var-file=../prod.tfvars}}",
        "job: {variables: {TF_CLI_ARGS_init: -backend-config=$DIR/prod.tfvars, DIR: $CI_PROJECT_DIR}}",
        "job: {variables: {TF_CLI_CONFIG_FILE: $CI_PROJECT_DIR/prod.tfvars}}",
    ] {
        let mut repo = Repo::new().sketch("app; other");
        repo.file("prod.tfvars", "").settings(&format!("stacks: [{{match: app, {variables}}}]"));
        assert_eq!(repo.selected("--changed prod.tfvars"), ["app"], "{variables}");
        repo.env("CI_PROJECT_DIR", "/builds/elsewhere");
        assert_eq!(repo.selected("--changed prod.tfvars"), ["app"], "{variables}");
    }
}

#[test]
fn a_var_file_in_the_jobs_variables_gives_values_unless_env_vars_replaces_it() {
    let repo = Repo::with_backend().sketch("app; net; db");
    repo.append("app/main.tf", &format!("variable \"up\" {{}}\n{}", state_read("${var.up}", "")));
    repo.file("net.tfvars", "up = \"net\"");
    repo.settings("stacks: [{match: app, job: {variables: {TF_CLI_ARGS_plan: -var-file=../net.tfvars}}}]");
    assert_eq!(repo.edges("reads_state"), ["app -> net"]);
    let env_vars = "commands = [\"plan\"]\n env_vars = { TF_CLI_ARGS_plan = \"-var up=db\" }";
    repo.append(
        "app/terragrunt.hcl",
        &format!("terraform {{\n extra_arguments \"a\" {{\n {env_vars}\n }}\n}}"),
    );
    assert_eq!(repo.edges("reads_state"), ["app -> db"]);
}

#[test]
fn a_wrapper_around_the_engine_is_read() {
    let repo = Repo::new().sketch("app");
    repo.config("app", "terraform_binary = \"${get_repo_root()}/bin/tofu.sh\"").file("bin/tofu.sh", "");
    assert_eq!(repo.selected("--changed bin/tofu.sh"), ["app"]);
}

#[test]
fn a_stack_whose_script_selects_a_workspace_is_the_producer_in_any_workspace() {
    let repo = Repo::with_backend().sketch("net; in-default; in-prod; other");
    let hook = "commands = [\"plan\"]\n execute = [\"sh\", \"${get_repo_root()}/choose.sh\"]";
    repo.append("net/terragrunt.hcl", &format!("terraform {{\n before_hook \"a\" {{\n {hook}\n }}\n}}"));
    repo.append("in-default/main.tf", &state_read("net", "")).append("other/main.tf", &state_read("far", ""));
    repo.append("in-prod/main.tf", &state_read("net", "workspace = \"prod\""));
    repo.file("choose.sh", "# tofu workspace select prod\n");
    assert_eq!(repo.edges("reads_state"), ["in-default -> net"]);
    repo.file("choose.sh", "tofu workspace select -or-create \"$NAME\"\n");
    assert_eq!(repo.edges("reads_state"), ["in-default -> net", "in-prod -> net"]);
}

#[test]
fn code_that_is_generated_into_a_called_module_is_read() {
    for has_other_files in [true, false] {
        let repo = Repo::with_backend().sketch("app; net");
        let contents = state_read("net", "");
        let generate =
            format!("generate \"a\" {{\n path = \"m/a.tf\"\n contents = <<END\n{contents}END\n}}\n");
        repo.append("app/terragrunt.hcl", &generate)
            .append("app/main.tf", "module \"m\" { source = \"./m\" }");
        has_other_files.then(|| repo.file("app/m/main.tf", ""));
        assert_eq!(repo.edges("reads_state"), ["app -> net"]);
        assert_eq!(repo.run("graph").ok().stderr, "");
    }
}

#[test]
fn any_change_selects_a_stack_whose_code_is_missing_until_depends_on_is_set() {
    for (config, code) in [
        ("terraform { source = \"../vendor/vpc\" }", ""),
        ("", "module \"m\" { source = \"../vendor/vpc\" }"),
        ("generate \"a\" {\n path = \"a.tf\"\n contents = \"data \\\"terraform_remote_state\\\" {\"\n}", ""),
    ] {
        let repo = Repo::new().sketch("net");
        repo.config("app", config).file("app/main.tf", code);
        assert_eq!(repo.selected("--changed net/main.tf"), ["app", "net"], "{config}{code}");
        repo.run("generate --mode apply").ok().says(&["any change selects this stack"]);
        repo.settings("stacks: [{match: app, depends_on: []}]");
        assert_eq!(repo.selected("--changed net/main.tf"), ["net"], "{config}{code}");
    }
}

#[test]
fn a_unit_may_read_its_own_values_file() {
    let repo = Repo::new();
    let after = "jsondecode(read_tfvars_file(\"terragrunt.values.hcl\")).after";
    repo.config("units/any", &format!("dependencies {{ paths = [for name in {after} : \"../${{name}}\"] }}"));
    let unit = |name, after| {
        format!(
            "unit \"{name}\" {{\n source = \"../units/any\"\n path = \"{name}\"\n values = {{ after = {after} }}\n}}\n"
        )
    };
    repo.file("live/terragrunt.stack.hcl", unit("net", "[]") + &unit("app", "[\"net\"]"));
    assert_eq!(repo.edges("dependencies"), ["live/.terragrunt-stack/app -> live/.terragrunt-stack/net"]);
}

#[test]
fn a_configuration_with_no_code_that_is_only_read_is_no_stack() {
    let repo = Repo::with_backend().sketch("app");
    repo.config("names", &format!("{INCLUDE_ROOT}locals {{ a = 1 }}"));
    repo.append("app/terragrunt.hcl", "inputs = read_terragrunt_config(\"../names\").locals\n").branch();
    assert_eq!(repo.selected(""), ["app"]);
    repo.run("why names").ok().prints(&["only read it"]);
    assert_eq!(repo.touch("names/terragrunt.hcl").selected("--base main"), ["app"]);

    let resource = "generate \"a\" {\n path = \"a.tf\"\n contents = \"resource \\\"a\\\" \\\"b\\\" {}\"\n}";
    assert_eq!(repo.append("names/terragrunt.hcl", resource).selected(""), ["app", "names"]);
}

#[test]
fn a_stack_that_is_left_as_data_is_removed() {
    let repo = Repo::with_backend().sketch("app; names");
    repo.append("app/terragrunt.hcl", "inputs = read_terragrunt_config(\"../names\").locals\n");
    repo.branch().remove("names/main.tf");
    assert_eq!(repo.run("layers --format json --base main").ok().json()["removed"], json!(["names"]));
}

#[test]
fn a_stack_that_cannot_be_evaluated_still_uses_its_module() {
    let repo = Repo::new().sketch("modules/lookup");
    let include = "include \"backend\" { path = find_in_parent_folders(\"backend.hcl\") }";
    repo.config("live/group", &format!("terraform {{ source = \"../../modules/group\" }}\n{include}"));
    repo.file("modules/group/main.tf", "");
    assert_eq!(found(&repo, "unmanaged-directory", ""), NONE);
    repo.refuses("--changed modules/group/main.tf", &["backend.hcl"]);
}

#[test]
fn gitlabs_module_registry_is_not_a_git_repository() {
    let mut repo = Repo::new().sketch("pinned; unpinned");
    let call = |more| format!("module \"m\" {{\n source = \"gitlab.com/acme/network/aws\"\n {more}\n}}");
    repo.append("pinned/main.tf", &call("version = \"1.0.0\"")).append("unpinned/main.tf", &call(""));
    assert_eq!(found(&repo, "unpinned-source", ""), ["unpinned"]);
    // Without git, an attempt to fetch would give a warning.
    crate::clones::hide_git(&mut repo);
    assert_eq!(repo.run("graph --fetch").ok().stderr, "");
}
