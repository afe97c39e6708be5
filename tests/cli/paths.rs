//! Paths that a stack names without reading them itself, or reaches by an unusual way.

use crate::repo::Repo;

/// The stack `live/app` with this configuration, and files that it may name.
fn app(config: &str) -> Repo {
    let repo = Repo::without_git();
    repo.config("live/app", config).file("lambda/main.py", "").file("other/main.py", "");
    repo
}

#[track_caller]
fn assert_reads_lambda(repo: &Repo, case: &str) {
    assert_eq!(repo.selected("--changed lambda/main.py"), ["live/app"], "{case}");
    assert_eq!(repo.selected("--changed other/main.py"), [""; 0], "{case}");
}

#[test]
fn a_path_beside_an_unknown_or_a_failure_is_still_read() {
    for inputs in [
        r#"merge(local.secrets, { a = local.path })"#,
        r#"merge({ a = local.path }, local.secrets)"#,
        r#"{ a = local.secrets.on ? [local.path] : [] }"#,
        r#"{ a = [for path in [local.path] : path if local.secrets.on] }"#,
        r#"{ a = local.path, b = file("ignored.key") }"#,
        r#"{ a = templatefile("../../lambda/main.py", { b = file("ignored.key") }) }"#,
    ] {
        let locals =
            "locals {\n path = \"${get_repo_root()}/lambda\"\n secrets = yamldecode(run_cmd(\"vault\"))\n}";
        assert_reads_lambda(&app(&format!("{locals}\ninputs = {inputs}")), inputs);
    }
    let repo = app("include { path = \"../../root.hcl\" }\ninputs = yamldecode(run_cmd(\"vault\"))");
    assert_reads_lambda(repo.file("root.hcl", r#"inputs = { a = "../../lambda" }"#), "included");
}

#[test]
fn extra_arguments_name_paths_however_they_are_put_together() {
    for field in [
        r#"arguments = concat(["-var-file=../../lambda/main.py"], split(" ", run_cmd("flags")))"#,
        r#"arguments = ["-var", "code=${get_repo_root()}/lambda"]"#,
        r#"env_vars = { TF_CLI_ARGS_plan = "-lock=false -var-file=${get_repo_root()}/lambda/main.py" }"#,
        r#"env_vars = { TF_VAR_code = "../../lambda" }"#,
    ] {
        let config =
            format!("terraform {{\n extra_arguments \"a\" {{\n commands = [\"plan\"]\n {field}\n }}\n}}");
        assert_reads_lambda(&app(&config), field);
    }
}

#[test]
fn code_may_build_a_path_from_its_locals_and_variables() {
    for path in [
        r#""${local.root}/lambda""#,
        r#""${var.root}/lambda""#,
        r#""${path.module}/${var.code}""#,
        r#""./../../lambda""#,
        r#"format("%s/../../lambda", path.module)"#,
        r#"join("/", [path.module, "..", "..", "lambda"])"#,
    ] {
        let repo = app("inputs = { root = get_repo_root() }");
        repo.file("live/app/terraform.tfvars", r#"code = "../../lambda""#);
        let names = "variable \"root\" {}\nvariable \"code\" {}\nlocals { root = \"${path.module}/../..\" }";
        repo.file("live/app/a.tf", format!("{names}\ndata \"archive_file\" \"a\" {{ source_dir = {path} }}"));
        assert_reads_lambda(&repo, path);
    }
}

#[test]
fn an_alternative_in_a_glob_may_be_empty() {
    assert_reads_lambda(&app(r#"inputs = { a = fileset("../../lambda", "*.py{c,}") }"#), "glob");
}

#[test]
fn a_file_in_a_linked_directory_is_listed_by_both_names() {
    let repo = app(r#"locals { a = read_terragrunt_config("../link/main.py") }"#);
    let graph = repo.link("live/link", "../lambda").run("graph --format json").ok().json();
    let files = graph["stacks"][0]["files"].as_array().unwrap();
    assert!(files.contains(&"live/link/main.py".into()) && files.contains(&"lambda/main.py".into()));
}

#[test]
fn a_configuration_that_a_command_picks_may_have_any_name() {
    for name in ["prod", "prod.conf"] {
        let repo = app("locals { env = read_terragrunt_config(\"../../envs/${run_cmd(\"pick\")}\") }");
        repo.file(&format!("envs/{name}"), "locals { size = file(\"../sizes/prod.txt\") }")
            .file("envs/notes.txt", "Not (much) of a {configuration}.")
            .file("sizes/prod.txt", "");
        assert_eq!(repo.selected("--changed sizes/prod.txt"), ["live/app"], "{name}");
        assert!(repo.selected("--changed sizes/other.txt").is_empty(), "{name}");
    }
}
