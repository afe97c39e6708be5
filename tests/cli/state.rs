//! Edges that no `dependency` block shows: reads of another stack's state or parameters.

use crate::repo::{INCLUDE_ROOT, Repo};

/// A `remote_state` block, from `BACKEND SETTING, SETTING`.
fn backend(written: &str) -> String {
    let (kind, config) = written.split_once(' ').unwrap();
    format!("remote_state {{\n backend = \"{kind}\"\n config = {{ {config} }}\n}}\n")
}

/// A state read, from `BACKEND SETTING, SETTING; ARGUMENT`.
fn read(written: &str) -> String {
    let (written, more) = written.split_once(';').unwrap_or((written, ""));
    backend(written).replace("remote_state {", &format!("data \"terraform_remote_state\" \"a\" {{\n{more}"))
}

fn writes(name: &str) -> String {
    format!("resource \"aws_ssm_parameter\" \"a\" {{ name = \"{name}\" }}\n")
}

#[test]
fn a_reader_follows_its_producer() {
    let repo = Repo::with_backend().sketch("vpc; app; web: app; iam");
    repo.reads_state("app", "vpc", "vpc");
    assert_eq!(repo.edges("reads_state"), ["app -> vpc"]);
    assert_eq!(repo.edges("dependencies"), ["web -> app"]);
    let pipeline = repo.pipeline("--mode apply --changed vpc/main.tf");
    assert_eq!(pipeline.orders("apply:vpc < plan:app < plan:web").stacks("apply"), ["app", "vpc", "web"]);
}

/// Each paragraph is a backend, then reads that find it (`+`) and reads that do not (`-`).
const ADDRESSES: &str = r#"s3 bucket = "b", key = "k", region = "eu-west-1"
+ s3 bucket = "b", key = "k", region = "us-east-1", role_arn = "r"
+ s3 bucket = "b", key = "k"; workspace = "default"
- s3 bucket = "other", key = "k"
- s3 bucket = "b", key = "k"; workspace = "dev"
- s3 bucket = "b", key = "k"; count = 0
- gcs bucket = "b", prefix = "k"

s3 bucket = "b", key = "env:/dev/k"
+ s3 bucket = "b", key = "k"; workspace = "dev"
- s3 bucket = "b", key = "k", workspace_key_prefix = "ws"; workspace = "dev"

s3 bucket = "b", key = "k", endpoints = { s3 = "https://one.example.com" }
+ s3 bucket = "b", key = "k", endpoint = "https://one.example.com/"
- s3 bucket = "b", key = "k", endpoints = { s3 = "https://two.example.com" }

s3 bucket = "b-${get_aws_account_id()}", key = "k"
+ s3 bucket = "b-111122223333", key = "k"
+ s3 bucket = var.unset, key = "k"
- s3 bucket = var.unset, key = "deeper/k"

gcs bucket = "b", prefix = "/live/vpc/"
+ gcs bucket = "b", prefix = "live/vpc"
- gcs bucket = "b", prefix = "live/vpc"; workspace = "dev"

azurerm storage_account_name = "a", container_name = "c", key = "kenv:dev", resource_group_name = "g"
+ azurerm storage_account_name = "a", container_name = "c", key = "k"; workspace = "dev"
- azurerm storage_account_name = "a", container_name = "other", key = "kenv:dev"

http address = "https://example.com/api/v4/projects/7/terraform/state/vpc"
+ http address = "https://example.com/api/v4/projects/7/terraform/state/vpc", username = "u"
+ http address = "https://example.com/api/v4/projects/team%2Finfra/terraform/state/vpc"
+ http address = "${var.api}/projects/${var.id}/terraform/state/vpc"
- http address = "https://example.com/api/v4/projects/8/terraform/state/vpc"
- http address = "https://example.com/api/v4/projects/7/terraform/state/vpc2"

local path = "${get_repo_root()}/states/vpc.tfstate"
+ local path = "../states/vpc.tfstate"
- local path = "states/vpc.tfstate"

local path = "terraform.tfstate"
- local path = "terraform.tfstate"

remote organization = "o", workspaces = { name = "net-dev" }
+ remote hostname = "app.terraform.io", organization = "o", workspaces = { name = "net-dev" }
+ remote organization = "o", workspaces = { prefix = "net-" }; workspace = "dev"
- remote hostname = "tfe.example.com", organization = "o", workspaces = { name = "net-dev" }

consul path = "p-env:dev"
+ consul path = "p"; workspace = "dev"
- consul path = "p"

pg conn_str = "postgres://writer:a@db.example.com/states"
+ pg conn_str = "postgres://reader:b@db.example.com/states", schema_name = "terraform_remote_state"
- pg conn_str = "postgres://db.example.com/states", schema_name = "other"
- pg conn_str = "postgres://db.example.com/states", table_name = "other"
- pg conn_str = "postgres://db.example.com/other"

kubernetes secret_suffix = "vpc"
+ kubernetes secret_suffix = "vpc", namespace = "default"
- kubernetes secret_suffix = "vpc", namespace = "other"
- kubernetes secret_suffix = "vpc"; workspace = "dev""#;

#[test]
fn every_backend_is_matched_by_its_identity() {
    for paragraph in ADDRESSES.split("\n\n") {
        let (producer, reads) = paragraph.split_once('\n').unwrap();
        let repo = Repo::without_git().sketch("vpc; app");
        repo.config("vpc", &backend(producer));
        for line in reads.lines() {
            let edges = repo.file("app/data.tf", read(&line[2..])).edges("reads_state");
            assert_eq!(edges == ["app -> vpc"], line.starts_with('+'), "{producer}\n{line}");
        }
    }
}

#[test]
fn a_backend_is_found_wherever_it_is_written() {
    let in_code =
        |key: &str| format!("terraform {{\n backend \"s3\" {{\n bucket = \"b\"\n key = \"{key}\"\n }}\n}}\n");
    let generated = format!(
        "generate \"b\" {{\n path = \"backend.tf\"\n if_exists = \"overwrite\"\n contents = <<-TF\n{}TF\n}}",
        in_code("${basename(get_terragrunt_dir())}")
    );
    let whole = backend(r#"s3 bucket = "b", key = "vpc""#);
    for (config, code) in [
        ("", in_code("vpc")),
        (&generated, in_code("replaced")),
        (&backend(r#"s3 key = "vpc""#), in_code("overridden")),
        (r#"remote_state = { backend = "s3", config = { bucket = "b", key = "vpc" } }"#, String::new()),
        (
            &format!("include {{\n path = \"../base.hcl\"\n merge_strategy = \"deep\"\n}}\n{whole}"),
            String::new(),
        ),
    ] {
        let repo = Repo::without_git();
        repo.file("base.hcl", backend(r#"s3 bucket = "parent", key = "parent""#));
        repo.config("vpc", config).file("vpc/backend.tf", code);
        repo.config("app", "").file("app/data.tf", read(r#"s3 bucket = "b", key = "vpc""#));
        assert_eq!(repo.edges("reads_state"), ["app -> vpc"], "{config}");
    }
}

#[test]
fn the_environment_fills_a_backends_gaps() {
    let cloud = "cloud {\n workspaces { name = \"net\" }\n }";
    for (code, name, value, reader) in [
        (cloud, "TF_CLOUD_ORGANIZATION", "o", r#"remote organization = "o", workspaces = { name = "net" }"#),
        (
            "cloud { organization = \"o\" }",
            "TF_WORKSPACE",
            "net",
            r#"remote organization = "o", workspaces = { name = "net" }"#,
        ),
        (
            "backend \"http\" {}",
            "TF_HTTP_ADDRESS",
            "https://example.com/a",
            r#"http address = "https://example.com/a""#,
        ),
        (
            "backend \"kubernetes\" { secret_suffix = \"a\" }",
            "KUBE_NAMESPACE",
            "n",
            r#"kubernetes secret_suffix = "a", namespace = "n""#,
        ),
    ] {
        let mut repo = Repo::without_git().sketch("vpc; app");
        repo.env(name, value).file("vpc/backend.tf", format!("terraform {{\n {code}\n}}"));
        assert_eq!(repo.file("app/data.tf", read(reader)).edges("reads_state"), ["app -> vpc"], "{name}");
    }
}

#[test]
fn variables_take_terraforms_precedence() {
    let mut repo =
        Repo::with_backend().sketch("default; input; environment; tfvars; auto; var-file; argument");
    let reader = read(r#"s3 bucket = "state", key = local.key"#);
    let variable =
        "variable \"to\" { default = \"default\" }\nlocals { key = \"${var.to}/terraform.tfstate\" }";
    repo.file("module/main.tf", format!("{variable}\n{reader}"));
    let config = |repo: &Repo, arguments: &str| {
        let extra = format!("extra_arguments \"a\" {{\n commands = [\"plan\", \"apply\"]\n {arguments}\n }}");
        repo.config("app", &format!("terraform {{\n source = \"../module\"\n {extra}\n}}\n"));
    };
    let check =
        |repo: &Repo, winner: &str| assert_eq!(repo.edges("reads_state"), [format!("app -> {winner}")]);
    config(&repo, "");
    check(&repo, "default");
    check(repo.append("app/terragrunt.hcl", r#"inputs = { to = "input" }"#), "input");
    check(repo.env("TF_VAR_to", "environment"), "environment");
    check(repo.file("app/terraform.tfvars", r#"to = "tfvars""#), "tfvars");
    check(repo.file("app/a.auto.tfvars.json", r#"{"to": "auto"}"#), "auto");
    config(repo.file("app/a.tfvars", r#"to = "var-file""#), r#"required_var_files = ["a.tfvars"]"#);
    check(&repo, "var-file");
    config(&repo, r#"arguments = ["-var", "to=argument"]"#);
    check(&repo, "argument");
}

#[test]
fn reads_are_found_in_all_code() {
    let vpc = read(r#"s3 bucket = "state", key = "vpc/terraform.tfstate""#);
    let json = r#"{"data": {"terraform_remote_state": {"a": {"backend": "s3",
        "config": {"bucket": "state", "key": "vpc/terraform.tfstate"}}}}}"#;
    let block = "data \"terraform_remote_state\" \"a\" {\n backend = \"s3\"\n config {\n bucket = \"${var.b}\"\n key = \"vpc/terraform.tfstate\"\n }\n}";
    let generated = format!("generate \"a\" {{\n path = \"a.tf\"\n contents = <<TF\n{vpc}TF\n}}");
    let call = |more: &str| format!("module \"a\" {{\n source = \"../lookup\"\n {more}\n}}");
    for (file, text, expected) in [
        ("a.tofu", &*vpc, "app -> vpc"),
        ("a.tf.json", json, "app -> vpc"),
        ("a.tofu.json", json, "app -> vpc"),
        ("a.tf", block, "app -> vpc"),
        ("terragrunt.hcl", &generated, "app -> vpc"),
        ("unused/a.tf", &vpc, ""),
        ("a.tf", &call(r#"names = ["vpc", "kms"]"#), "app -> kms, app -> vpc"),
        ("a.tf", &call("for_each = toset([\"kms\"])\n names = [each.key]"), "app -> kms"),
        ("a.tf", &call("count = 0\n names = [\"kms\"]"), ""),
        ("a.tf", &call("count = var.unset\n names = [\"kms\"]"), "app -> kms"),
    ] {
        let repo = Repo::with_backend().sketch("vpc; kms; app");
        let each = read(
            r#"s3 bucket = "state", key = "${each.key}/terraform.tfstate"; for_each = toset(var.names)"#,
        );
        repo.file("lookup/main.tf", format!("variable \"names\" {{}}\n{each}"))
            .file(&format!("app/{file}"), text);
        assert_eq!(repo.edges("reads_state").join(", "), expected, "{text}");
    }
}

#[test]
fn a_stacks_own_file_replaces_the_modules() {
    let repo = Repo::with_backend().sketch("vpc; kms; app");
    repo.append("app/terragrunt.hcl", r#"terraform { source = "../module" }"#);
    repo.reads_state("module", "a", "vpc").reads_state("app", "a", "kms");
    assert_eq!(repo.edges("reads_state"), ["app -> kms"]);
}

#[test]
fn a_key_that_fits_several_buckets_waits_for_all_and_warns() {
    let repo = Repo::new().sketch("app");
    for name in ["dev", "prod"] {
        repo.config(name, &backend(&format!("s3 bucket = \"{name}\", key = \"k\"")));
    }
    repo.file("app/data.tf", read(r#"s3 bucket = var.unset, key = "k""#));
    assert_eq!(repo.edges("reads_state"), ["app -> dev", "app -> prod"]);
    repo.run("generate").ok().says(&["warning", "app/data.tf:1:"]);
}

#[test]
fn an_unknown_key_orders_nothing_and_warns_until_answered() {
    let repo = Repo::with_backend().sketch("vpc; app");
    let unknown = read(r#"s3 bucket = "state", key = "${var.unset}/terraform.tfstate""#);
    assert!(repo.file("app/data.tf", &unknown).edges("reads_state").is_empty());
    repo.run("generate").ok().says(&["warning", "app/data.tf:1:", "depends_on"]);
    let warns = |repo: &Repo| repo.run("generate").ok().stderr.contains("warning");
    assert!(!warns(repo.file("app/data.tf", format!("# tgpipe: allow unresolved-state\n{unknown}"))));
    assert!(!warns(repo.file("app/data.tf", &unknown).settings("stacks: [{match: app, depends_on: [vpc]}]")));
}

#[test]
fn a_parameter_is_read_from_the_writers_in_the_same_bucket_or_else_all() {
    let repo = Repo::new();
    let reads = |name: &str| writes(name).replace("resource", "data");
    for (stack, bucket, code) in [
        ("dev/vpc", "dev", writes("/net/id")),
        ("prod/vpc", "prod", format!("variable \"a\" {{ default = \"net\" }}\n{}", writes("/${var.a}/id"))),
        ("prod/app", "prod", reads("/net/id")),
        ("audit", "audit", reads("/net/id")),
        ("images", "prod", reads("/aws/service/ami")),
    ] {
        repo.config(stack, &backend(&format!("s3 bucket = \"{bucket}\", key = \"{stack}\"")));
        repo.file(&format!("{stack}/main.tf"), code);
    }
    assert_eq!(
        repo.edges("reads_parameters"),
        ["audit -> dev/vpc", "audit -> prod/vpc", "prod/app -> prod/vpc"]
    );
    let pipeline = repo.pipeline("--mode apply --changed dev/vpc/main.tf");
    assert_eq!(pipeline.orders("apply:dev/vpc < plan:audit").stacks("apply"), ["audit", "dev/vpc"]);
}

#[test]
fn a_reader_whose_edge_disappears_is_selected() {
    let repo = Repo::with_backend().sketch("vpc; app; web: app; dns; cdn; other");
    repo.file("vpc/a.tf", writes("/id")).file("app/a.tf", writes("/id").replace("resource", "data"));
    repo.reads_state("cdn", "dns", "dns").branch();
    assert_eq!(repo.remove("vpc/a.tf").selected("--base main"), ["app", "vpc", "web"]);
    repo.commit();
    repo.config("dns", &format!("{INCLUDE_ROOT}{}", backend(r#"s3 bucket = "state", key = "new""#)));
    assert_eq!(repo.selected("--base HEAD"), ["cdn", "dns"]);
}

#[test]
fn credentials_are_never_printed() {
    for address in [
        r#"pg conn_str = "postgres://user:hunter2@db.example.com/a", schema_name = "NAME""#,
        r#"pg conn_str = "host=db.example.com password=hunter2", schema_name = "NAME""#,
        r#"http address = "https://user:hunter2@example.com/NAME""#,
        r#"http address = "https://example.com/NAME?token=hunter2""#,
        r#"s3 bucket = "b", key = "NAME", secret_key = "hunter2""#,
        r#"s3 bucket = get_env("SECRET"), key = "NAME""#,
    ] {
        let mut repo = Repo::new();
        repo.env("SECRET", "hunter2").config("db", &backend(&address.replace("NAME", "old"))).branch();
        repo.config("db", &backend(&address.replace("NAME", "new")));
        let refusal = repo.refuses("--mode apply --base main", &["old", "new"]);
        let others = ["generate", "graph --format json", "layers --format json", "why db"];
        for run in others.map(|command| repo.run(&format!("{command} --base main"))).iter().chain([&refusal])
        {
            assert!(
                !format!("{}{}", run.stdout, run.stderr).contains("hunter2"),
                "{}{}",
                run.stdout,
                run.stderr
            );
        }
    }
}

#[test]
fn included_inputs_merge_by_key_or_deeply() {
    for (strategy, expected) in [("shallow", "app -> kms"), ("deep", "app -> kms, app -> vpc")] {
        let repo = Repo::with_backend().sketch("vpc; kms; app");
        repo.file("a.hcl", r#"inputs = { bucket = "state", names = ["vpc"] }"#);
        let include = format!("include {{\n path = \"../a.hcl\"\n merge_strategy = \"{strategy}\"\n}}");
        let each = read(
            r#"s3 bucket = var.bucket, key = "${each.key}/terraform.tfstate"; for_each = toset(var.names)"#,
        );
        repo.config("app", &format!("{include}\ninputs = {{ names = [\"kms\"] }}"));
        repo.file("app/a.tf", format!("variable \"bucket\" {{}}\nvariable \"names\" {{}}\n{each}"));
        assert_eq!(repo.edges("reads_state").join(", "), expected);
    }
}

#[test]
fn a_dependencys_output_is_unknown_whatever_its_mock_says() {
    let repo = Repo::with_backend().sketch("vpc; kms; app");
    let dependency = "dependency \"a\" {\n config_path = \"../kms\"\n mock_outputs = { key = \"vpc/terraform.tfstate\" }\n}";
    let own = backend(r#"s3 bucket = dependency.a.outputs.bucket, key = "app""#);
    repo.config("app", &format!("{dependency}\n{own}inputs = {{ key = dependency.a.outputs.key }}"));
    repo.file(
        "app/a.tf",
        read(r#"s3 bucket = "state", key = var.key"#)
            + "variable \"key\" { default = \"vpc/terraform.tfstate\" }",
    );
    assert!(repo.edges("reads_state").is_empty());
    repo.run("generate").ok().says(&["warning", "app/a.tf:1:"]);
}

#[test]
fn a_read_of_ones_own_state_or_parameter_is_no_edge() {
    let repo = Repo::with_backend().sketch("app");
    repo.reads_state("app", "a", "app")
        .file("app/a.tf", writes("/a") + &writes("/a").replace("resource", "data"));
    assert_eq!(repo.pipeline("--mode apply").roles(), ["apply:app", "plan:app", "run:app", "write-applies"]);
}

#[test]
fn a_parameter_is_written_through_modules_and_loops_unless_counted_out() {
    let repo = Repo::with_backend().sketch("vpc; off; app");
    let each =
        "resource \"aws_ssm_parameter\" \"a\" {\n for_each = var.values\n name = \"/net/${each.key}\"\n}";
    repo.file("publish/a.tf", format!("variable \"values\" {{}}\n{each}"));
    let call = |more: &str| {
        format!("module \"a\" {{\n source = \"../publish\"\n values = {{ id = aws_vpc.a.id }}\n {more}\n}}")
    };
    repo.file("vpc/a.tf", call("")).file("off/a.tf", call("count = 0"));
    repo.file("app/a.tf", writes("/net/id").replace("resource", "data"));
    assert_eq!(repo.edges("reads_parameters"), ["app -> vpc"]);
}

#[test]
fn a_key_alone_closes_no_cycle_through_another_role() {
    for (identity, edges) in [("", &["net -> app"][..]), (", role_arn = var.role", &[])] {
        let repo = Repo::with_backend().sketch("net; app: net");
        let config = format!("{{ bucket = var.bucket, key = \"app/terraform.tfstate\"{identity} }}");
        repo.file(
            "net/data.tf",
            format!("data \"terraform_remote_state\" \"a\" {{\nbackend = \"s3\"\nconfig = {config}\n}}\n"),
        );
        assert_eq!(repo.edges("reads_state"), edges);
        assert_eq!(repo.run("generate").ok().stderr.contains("adds no dependency"), edges.is_empty());
    }
}

#[test]
fn a_variable_that_arrives_as_text_is_read_as_terraform_reads_it() {
    let flag = r#"terraform {
  extra_arguments "a" { arguments = ["-var=x=[\"vpc\"]"] }
}"#;
    for (config, declaration, names) in [
        ("inputs = { x = true }", "", r#"var.x == "true" ? ["vpc"] : []"#),
        (r#"inputs = { x = ["vpc"] }"#, "", "jsondecode(var.x)"),
        (r#"inputs = { x = ["vpc"] }"#, "type = string", "jsondecode(var.x)"),
        (r#"inputs = { x = ["vpc"] }"#, "default = []", "var.x"),
        (r#"inputs = { x = jsonencode(["vpc"]) }"#, "type = set(string)", "var.x"),
        (r#"inputs = { x = "vpc" }"#, "type = any", "[var.x]"),
        (flag, "type = list(string)", "var.x"),
        ("", "type = any", "var.from_environment"),
    ] {
        let mut repo = Repo::with_backend().sketch("vpc; app");
        let reads = read(&format!(
            r#"s3 bucket = "state", key = "${{each.key}}/terraform.tfstate"; for_each = toset({names})"#
        ));
        repo.append("app/terragrunt.hcl", config).file("app/data.tf", reads);
        repo.append(
            "app/data.tf",
            &format!("variable \"x\" {{ {declaration} }}\nvariable \"from_environment\" {{ type = any }}"),
        );
        repo.env("TF_VAR_from_environment", r#"["vpc"]"#);
        assert_eq!(repo.edges("reads_state"), ["app -> vpc"], "{config} with {declaration}");
    }
}

#[test]
fn a_parameter_written_under_a_partly_known_name_puts_its_readers_in_doubt() {
    for (name, is_in_doubt) in
        [("/net/${var.region}/vpc", true), ("/net/eu/vpc", true), ("/other/eu/vpc", false)]
    {
        let repo = Repo::with_backend().sketch("vpc; app");
        repo.file("vpc/ssm.tf", writes("/net/${var.region}/vpc"));
        repo.file("app/ssm.tf", writes(name).replace("resource", "data"));
        assert_eq!(repo.run("generate").ok().stderr.contains("adds no dependency"), is_in_doubt, "{name}");
    }
}

/// A stack `app` whose module reads the state that its variable `name` names, `vpc` by default.
fn reader_by_name(config: &str, files: &[(&str, &str)]) -> Repo {
    let repo = Repo::with_backend().sketch("vpc; kms");
    let reads = read(r#"s3 bucket = "state", key = "${var.name}/terraform.tfstate""#);
    let variable = "variable \"name\" { default = \"vpc\" }\n";
    repo.file(
        "module/main.tf",
        format!("{variable}module \"a\" {{\n source = \"./a\"\n name = var.name\n}}"),
    );
    repo.file("module/a/variables.tf", format!("{variable}{reads}"));
    repo.config("app", &format!("terraform {{ source = \"../module\" }}\n{config}"));
    files.iter().for_each(|(path, text)| _ = repo.file(path, text));
    repo
}

fn generates(path: &str, more: &str) -> String {
    format!("generate \"a\" {{\n path = \"{path}\"\n contents = \"name = \\\"kms\\\"\"\n {more}\n}}\n")
}

#[test]
fn var_files_count_as_terraform_loads_them() {
    let with = |arguments: &str| format!("terraform {{\n extra_arguments \"a\" {{ {arguments} }}\n}}\n");
    let (kms, vpc) = (r#"name = "kms""#, r#"name = "vpc""#);
    for (config, files, producer) in [
        (String::new(), &[("module/terraform.tfvars", kms), ("app/terraform.tfvars", "")][..], "vpc"),
        (generates("a.auto.tfvars", ""), &[], "kms"),
        (generates("a.auto.tfvars", "disable = true"), &[], "vpc"),
        (generates("terraform.tfvars", ""), &[("app/a.auto.tfvars", vpc)], "vpc"),
        (generates("a.tfvars", ""), &[], "vpc"),
        (generates("a.tfvars", "") + &with(r#"arguments = ["-var-file=a.tfvars"]"#), &[], "kms"),
        (with(r#"env_vars = { TF_CLI_ARGS_plan = "-var-file=a.tfvars" }"#), &[("app/a.tfvars", kms)], "kms"),
    ] {
        assert_eq!(
            reader_by_name(&config, files).edges("reads_state"),
            [format!("app -> {producer}")],
            "{config}"
        );
    }
}

#[test]
fn override_files_count_in_calls_and_in_called_modules() {
    let repo = reader_by_name("", &[("module/override.tf", r#"module "a" { name = "kms" }"#)]);
    assert_eq!(repo.edges("reads_state"), ["app -> kms"]);
    let call = ("module/main.tf", r#"module "a" { source = "./a" }"#);
    let repo =
        reader_by_name("", &[call, ("module/a/override.tf", r#"variable "name" { default = "kms" }"#)]);
    assert_eq!(repo.edges("reads_state"), ["app -> kms"]);
}

#[test]
fn generated_files_that_cannot_be_followed_are_warned_of() {
    for (path, contents, warning) in [
        ("a.auto.tfvars.json", r#"jsonencode({ name = run_cmd("name") })"#, "adds no dependency"),
        ("a/read.tf", r#""data \"terraform_remote_state\" \"b\" {""#, "a/read.tf cannot be parsed"),
    ] {
        let config = format!("generate \"a\" {{\n path = \"{path}\"\n contents = {contents}\n}}");
        reader_by_name(&config, &[]).run("generate").ok().says(&[warning]);
    }
}
