//! Directories that a stack packs or uploads, however their path reaches the resource.

use crate::repo::Repo;

const NONE: [&str; 0] = [];

/// The stack `app`, whose module packs the directory that an expression gives.
fn packing(directory: &str, inputs: &str) -> Repo {
    let repo = Repo::new();
    let source = "terraform { source = \"${get_repo_root()}//modules/fn\" }";
    repo.config("app", &format!("{source}\ninputs = {{ {inputs} }}\n"));
    let archive =
        format!("variable \"v\" {{}}\ndata \"archive_file\" \"z\" {{ source_dir = {directory} }}\n");
    repo.file("modules/fn/main.tf", archive).file("src/api/main.py", "").file("src/web/main.py", "");
    repo
}

#[track_caller]
fn packs_only_the_api(repo: &Repo) {
    for file in ["src/api/lib/new.py", "src/api/README.md", "src/api/a.tftest.hcl"] {
        assert_eq!(repo.selected(&format!("--changed {file}")), ["app"], "{file}");
    }
    assert_eq!(repo.selected("--changed src/web/main.py"), NONE);
}

#[test]
fn the_path_may_come_through_any_computation() {
    for (directory, inputs) in [
        ("jsondecode(var.v).src", r#"v = jsonencode({ src = "${get_repo_root()}/src/api" })"#),
        ("yamldecode(var.v).src", r#"v = yamlencode({ src = "../../src/api" })"#),
        ("base64decode(var.v)", r#"v = base64encode("../../src/api")"#),
        ("dirname(var.v)", r#"v = "${get_repo_root()}/src/api/main.py""#),
        (r#""${dirname(dirname(path.cwd))}/src/api""#, ""),
        (r#"replace(var.v, "modules", "src/api")"#, r#"v = "../../modules""#),
    ] {
        let repo = packing(directory, inputs);
        packs_only_the_api(&repo);
    }
}

#[test]
fn the_path_may_come_from_a_var_file_a_yaml_file_or_a_job_variable() {
    for (directory, file, text) in [
        ("var.v", "app/terraform.tfvars", "v = \"../../src/api\""),
        ("var.v.src", "app/a.auto.tfvars.json", r#"{"v": {"src": "../../src/api"}}"#),
        (r#"yamldecode(file("a.yaml")).src"#, "modules/fn/a.yaml", "src: ../../src/api"),
        ("var.v", ".tgpipe.yml", "pipeline: {job: {variables: {TF_VAR_v: $CI_PROJECT_DIR/src/api}}}"),
    ] {
        packs_only_the_api(packing(directory, "").file(file, text));
    }
}

#[test]
fn a_module_that_cannot_be_read_may_pack_any_path_that_it_is_given() {
    let remote = "terraform { source = \"tfr:///a/b/aws?version=1.0.0\" }\n";
    let repo = packing("\"\"", "");
    repo.config("app", &format!("{remote}inputs = {{ v = jsonencode([\"${{get_repo_root()}}/src/api\"]) }}"));
    packs_only_the_api(&repo);
    packs_only_the_api(repo.config("app", remote).file("app/terraform.tfvars", "v = [\"../src/api\"]"));
}

#[test]
fn an_argument_of_any_name_may_get_its_path_from_a_decoded_file() {
    let repo = packing("\"\"", "");
    let code = "locals { c = yamldecode(file(\"a.yaml\")) }\nresource \"a\" \"b\" { bundle = local.c.src }";
    packs_only_the_api(repo.file("modules/fn/main.tf", code).file("modules/fn/a.yaml", "src: ../../src/api"));
}

#[test]
fn an_ignored_file_counts_in_a_directory_that_is_packed() {
    for (code, hook) in [
        (r#"data "archive_file" "z" { source_dir = "${path.module}/site" }"#, ""),
        (r#"data "archive_file" "z" { source_dir = "site" }"#, ""),
        ("resource \"docker_image\" \"a\" {\n build { context = \"./site\" }\n}", ""),
        (r#"resource "docker_build" "a" { build = { context = "site" } }"#, ""),
        ("module \"m\" {\n source = \"a/b/aws\"\n source_path = [{ path = \"site\" }]\n}", ""),
        (r#"data "external" "a" { program = ["sh", "-c", "tar c site | sha1sum"] }"#, ""),
        ("", r#"["zip", "-r", "a.zip", "site"]"#),
    ] {
        let repo = Repo::new();
        let hook = format!("terraform {{\n before_hook \"a\" {{ execute = concat([], {hook}) }}\n}}");
        repo.config("app", &hook).file("app/main.tf", code).file("app/site/index.md", "");
        assert_eq!(repo.selected("--changed app/site/index.md"), ["app"], "{code}{hook}");
        assert_eq!(repo.selected("--changed app/README.md"), NONE, "{code}{hook}");
    }
}

#[test]
fn a_packed_directory_may_hold_the_stack() {
    let input = "inputs = { source_path = dirname(get_terragrunt_dir()) }";
    let local = "variable \"source_path\" {}\ndata \"archive_file\" \"z\" { source_dir = var.source_path }";
    for (source, code) in [("", local), ("terraform { source = \"tfr:///a/b/aws?version=1\" }", "")] {
        let repo = Repo::new();
        repo.config("shop/infra", &format!("{source}\n{input}")).file("shop/infra/main.tf", code);
        assert_eq!(repo.selected("--changed shop/main.py"), ["shop/infra"], "{source}");
        assert_eq!(repo.selected("--changed other.py"), NONE, "{source}");
    }
}

#[test]
fn a_path_that_only_leads_to_other_paths_is_not_packed() {
    let repo = Repo::new();
    let code = "variable \"root_dir\" {}\nmodule \"m\" {\n source = \"./m\"\n root_dir = var.root_dir\n}\n\
                locals { base_dir = var.root_dir }\nresource \"aws_iam_role\" \"a\" { path = \"/\" }";
    repo.config("app", "inputs = { root_dir = get_repo_root() }")
        .file("app/main.tf", code)
        .file("app/m/main.tf", "");
    assert_eq!(repo.selected("--changed other.py"), NONE);
}

#[test]
fn a_module_that_cannot_be_read_may_read_any_file_of_a_directory_above_that_it_gets() {
    let remote = "source = \"git::https://git.invalid/modules.git//app?ref=v1\"";
    let root = |more: &str, inputs: &str| {
        (format!("terraform {{\n{remote}\n{more}\n}}\ninputs = {inputs}"), String::new())
    };
    let own =
        |arguments| format!("extra_arguments \"a\" {{\ncommands = [\"plan\", \"apply\"]\n{arguments}\n}}");
    let call = |argument| {
        let code = format!("variable \"in\" {{}}\nmodule \"m\" {{\n {remote}\n at = {argument}\n}}");
        ("inputs = { in = { root = get_repo_root(), name = \"a\" } }".to_owned(), code)
    };
    let read = [
        root("", "{ a = get_repo_root() }"),
        root("", "{ a = get_path_to_repo_root() }"),
        root("", "{ a = jsonencode({ root = get_repo_root() }) }"),
        root("", "{ a = \"${get_repo_root()}/${run_cmd(\"pick\")}\" }"),
        root("", "merge({ a = get_repo_root() }, jsondecode(run_cmd(\"pick\")))"),
        root(&own("env_vars = { TF_VAR_a = get_repo_root() }"), "{}"),
        root(&own("arguments = [\"-var\", \"a=${get_repo_root()}\"]"), "{}"),
        ("terraform { source = run_cmd(\"pick\") }\ninputs = { a = get_repo_root() }".into(), String::new()),
        call("var.in.root"),
        call("\"${path.module}/../..\""),
        call("abspath(\"../..\")"),
    ];
    let unread = [
        root("", "{ a = get_terragrunt_dir(), b = \"/\", c = \"and so on...\" }"),
        root("before_hook \"a\" {\ncommands = [\"plan\"]\nexecute = [\"ls\", get_repo_root()]\n}", "{}"),
        call("var.in.name"),
    ];
    for ((config, code), is_read) in read.into_iter().map(|it| (it, true)).chain(unread.map(|it| (it, false)))
    {
        let repo = Repo::new();
        repo.config("live/app", &config).file("live/app/call.tf", &code);
        assert_eq!(repo.selected("--changed lambda/a.md").len(), usize::from(is_read), "{config}\n{code}");
        assert_eq!(repo.run("generate").stderr.contains("watch: [GLOB]"), is_read, "{config}\n{code}");
        repo.settings("stacks: [{match: live/app, watch: [other/**]}]");
        assert_eq!(repo.selected("--changed lambda/a.md"), NONE);
    }
}

#[test]
fn a_path_may_start_at_a_resource_and_may_be_a_committed_node_modules() {
    packs_only_the_api(&packing(r#""${terraform_data.root.output}/src/api""#, ""));
    let repo = packing("var.v", r#"v = "${get_repo_root()}/layer/node_modules""#);
    assert_eq!(
        repo.file("layer/node_modules/a.js", "").selected("--changed layer/node_modules/a.js"),
        ["app"]
    );
}

#[test]
fn a_file_argument_whose_path_is_unknown_reads_every_file_that_it_may_mean() {
    for (block, path) in [
        ("\"archive_file\" \"a\" { source_file", r#""${run_cmd("root")}/src/api/main.py""#),
        ("\"local_file\" \"a\" { filename", r#""${get_repo_root()}/${run_cmd("name")}.py""#),
        ("\"local_file\" \"a\" { filename", r#"run_cmd("path")"#),
    ] {
        let repo = packing("", &format!("v = {path}"));
        repo.file("modules/fn/main.tf", format!("variable \"v\" {{}}\ndata {block} = var.v }}\n"));
        assert_eq!(repo.selected("--changed src/api/main.py"), ["app"], "{path}");
    }
}

#[test]
fn a_file_that_is_written_under_an_unknown_name_does_not_read_everything() {
    for name in ["var.v", "\"${var.v}.pem\""] {
        let repo = packing("", "");
        repo.file(
            "modules/fn/main.tf",
            format!("variable \"v\" {{}}\nresource \"local_file\" \"a\" {{ filename = {name} }}\n"),
        );
        assert_eq!(repo.selected("--changed src/api/main.py"), NONE, "{name}");
    }
}
