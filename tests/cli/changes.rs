//! Which stacks a change selects.

use serde_json::json;

use crate::repo::{INCLUDE_ROOT, Repo};

/// Asserts which changes select `live/app`: each of `read`, and none of `unread`.
#[track_caller]
fn assert_reads(repo: &Repo, read: &str, unread: &str) {
    for (files, expected) in [(read, true), (unread, false)] {
        for file in files.split_whitespace() {
            let selected = repo.selected(&format!("--changed {file}")).contains(&"live/app".to_owned());
            assert_eq!(selected, expected, "{file}, with {}", repo.read("live/app/terragrunt.hcl"));
        }
    }
}

/// The stack `live/app` with this configuration, and some files.
fn app(config: &str, files: &[(&str, &str)]) -> Repo {
    let repo = Repo::without_git().sketch("live/app");
    repo.config("live/app", config);
    files.iter().for_each(|(path, text)| _ = repo.file(path, text));
    repo
}

#[test]
fn dependents_follow_as_far_as_asked() {
    let repo = Repo::new().sketch("vpc; db: vpc; app: db; web: app; iam");
    repo.branch().touch("db/main.tf").commit();
    assert_eq!(repo.selected("--base main"), ["app", "db", "web"]);
    assert_eq!(repo.selected("--base main --dependents direct"), ["app", "db"]);
    assert_eq!(repo.selected("--base main --dependents none"), ["db"]);
    assert_eq!(repo.selected("--base main --all").len(), 5);
    assert_eq!(repo.selected("").len(), 5);
}

#[test]
fn a_stack_reads_its_directory_but_not_documents_or_nested_stacks() {
    let repo = app(r#"inputs = { a = file("banner.md") }"#, &[("live/app/banner.md", "")]);
    repo.stack("live/app/worker", &[]).stack("live/app-2", &[]);
    let unread = "README.md live/app/README.md live/app/worker/main.tf live/app-2/main.tf live/x.hcl";
    assert_reads(&repo, "live/app/src/deep/new.py live/app/.terraform.lock.hcl live/app/banner.md", unread);
}

#[test]
fn local_modules_are_read_at_any_depth() {
    let files = [
        ("modules/a/a.tf", r#"module "b" { source = "../b" }"#),
        ("modules/b/main.tofu", r#"module "c" { source = "./../c" }"#),
        ("modules/c/main.tf.json", r#"{"module": {"d": {"source": "../d"}}}"#),
        ("modules/d/main.tf", r#"locals { a = templatefile("${path.module}/../policy.md", {}) }"#),
        ("modules/policy.md", ""),
        ("modules/unused/main.tf", ""),
    ];
    let generated = "generate \"a\" {\n path = \"a.tf\"\n contents = \"module \\\"a\\\" { source = \\\"${get_repo_root()}/modules/a\\\" }\"\n}";
    let plain = app("", &files);
    plain.file("live/app/main.tf", r#"module "a" { source = "../../modules/a" }"#);
    let sourced = ["../../modules//a", "${get_repo_root()}/modules//a", "../../modules/a"]
        .map(|source| app(&format!("terraform {{ source = \"{source}\" }}"), &files));
    for repo in sourced.iter().chain([&plain, &app(generated, &files)]) {
        let read = "modules/a/files/x.sh modules/d/main.tf modules/policy.md";
        assert_reads(repo, read, "modules/unused/main.tf modules/a/README.md");
    }
    let remote = app(r#"terraform { source = "git::https://example.com/modules.git//a?ref=v1" }"#, &files);
    assert_reads(&remote, "", "modules/a/a.tf");
}

#[test]
fn the_source_is_the_stacks_own_or_else_the_includes_and_starts_at_the_stack() {
    let files =
        [("root.hcl", r#"terraform { source = "../a" }"#), ("live/a/main.tf", ""), ("live/b/main.tf", "")];
    assert_reads(&app(INCLUDE_ROOT, &files), "root.hcl live/a/main.tf", "a/main.tf");
    let own = format!("{INCLUDE_ROOT}terraform {{ source = \"../b\" }}");
    assert_reads(&app(&own, &files), "live/b/main.tf", "live/a/main.tf");
    let unmerged = "include {\n path = \"../../root.hcl\"\n merge_strategy = \"no_merge\"\n}";
    assert_reads(&app(unmerged, &files), "root.hcl", "live/a/main.tf");
}

#[test]
fn every_file_function_is_a_read() {
    let functions = "file fileexists filebase64 filemd5 filesha1 filesha256 filesha512 filebase64sha256 \
        filebase64sha512 read_terragrunt_config read_tfvars_file sops_decrypt_file mark_as_read";
    for function in functions.split_whitespace() {
        let repo = app(&format!("inputs = {{ a = {function}(\"../a.md\") }}"), &[("live/a.md", "")]);
        assert_reads(&repo, "live/a.md", "live/b.md");
    }
}

#[test]
fn each_function_starts_from_its_own_directory() {
    let (unit, shared) = ("live/app/x.md", "shared/x.md");
    let files = [(unit, ""), (shared, ""), ("x.md", ""), ("live/x.md", "")];
    for (call, when_included, when_read) in [
        (r#"file("x.md")"#, shared, shared),
        (r#"templatefile("x.md", {})"#, shared, shared),
        (r#"fileset(".", "x.*")"#, shared, shared),
        (r#"read_terragrunt_config("x.md")"#, unit, shared),
        (r#"read_tfvars_file("x.md")"#, unit, shared),
        (r#"sops_decrypt_file("x.md")"#, unit, shared),
        (r#"mark_as_read("x.md")"#, unit, shared),
        (r#"file("${get_terragrunt_dir()}/x.md")"#, unit, shared),
        (r#"file("${get_original_terragrunt_dir()}/x.md")"#, unit, unit),
        (r#"file("${get_parent_terragrunt_dir()}/x.md")"#, shared, shared),
        (r#"file("${get_repo_root()}/${get_path_from_repo_root()}/x.md")"#, unit, shared),
        (r#"file(find_in_parent_folders("x.md"))"#, "live/x.md", "x.md"),
    ] {
        for (config, expected) in [
            (r#"include { path = "../../shared/a.hcl" }"#, when_included),
            (r#"inputs = read_terragrunt_config("../../shared/a.hcl").inputs"#, when_read),
        ] {
            let repo = app(config, &files);
            repo.file("shared/a.hcl", format!("inputs = {{ a = {call} }}"));
            assert_reads(&repo, expected, if expected == unit { shared } else { unit });
        }
    }
}

#[test]
fn reads_inside_templates_and_read_configurations_count() {
    let config = r#"dependency "vpc" { config_path = "../vpc" }
    inputs = {
      a = templatefile("../../templates/a.tpl", { id = dependency.vpc.outputs.id })
      b = read_terragrunt_config("../../shared")
    }"#;
    let files = [
        ("live/vpc/terragrunt.hcl", ""),
        ("templates/a.tpl", r#"${id} ${file("../b.txt")}"#),
        ("live/b.txt", ""),
        ("shared/terragrunt.hcl", r#"include { path = "../base.hcl" }"#),
        ("base.hcl", ""),
    ];
    assert_reads(&app(config, &files), "templates/a.tpl live/b.txt shared/terragrunt.hcl base.hcl", "b.txt");
}

#[test]
fn var_files_and_the_arguments_of_commands_are_read() {
    let config = r#"terraform {
      extra_arguments "a" {
        commands           = get_terraform_commands_that_need_vars()
        required_var_files = ["${get_repo_root()}/required.tfvars"]
        optional_var_files = ["${get_terragrunt_dir()}/../absent.tfvars"]
        arguments          = ["-var-file=${get_repo_root()}/joined.tfvars", "-var-file", "${get_repo_root()}/apart.tfvars"]
      }
      before_hook "a" {
        commands = ["plan"]
        execute  = ["sh", "${get_repo_root()}/before.sh"]
      }
      after_hook "a" {
        commands = ["apply"]
        execute  = ["sh", "-c", "cd /tmp && ${get_repo_root()}/after.sh --now"]
      }
      error_hook "a" {
        commands = ["apply"]
        execute  = ["../../error.sh"]
      }
    }
    locals { unused = run_cmd("python3", "../../account.py") }"#;
    let named = "required.tfvars joined.tfvars apart.tfvars before.sh after.sh error.sh account.py";
    let repo = app(config, &Vec::from_iter(named.split(' ').map(|file| (file, ""))));
    assert_reads(repo.file("other.sh", ""), &format!("{named} live/absent.tfvars"), "other.sh");
}

#[test]
fn globs_and_misses_are_read() {
    let config = r#"inputs = {
      users = [for name in fileset("../../users", "*.yaml") : file("../../users/${name}")]
      rules = mark_glob_as_read("../../rules/**/*.{json,yaml}")
      flag  = fileexists("../flag")
      extra = try(file("../extra.txt"), "")
      env   = read_terragrunt_config(find_in_parent_folders("env.hcl", "none.hcl"), {})
    }"#;
    let read = "users/new.yaml rules/a/b.json live/flag live/extra.txt live/env.hcl env.hcl";
    assert_reads(&app(config, &[("users/a.yaml", "")]), read, "users/a.txt users/deep/a.yaml");
}

#[test]
fn a_file_that_starts_or_stops_shadowing_a_parent_selects() {
    let repo = Repo::new();
    repo.file("root.hcl", r#"locals { env = read_terragrunt_config(find_in_parent_folders("env.hcl")) }"#);
    repo.file("env.hcl", "").file("old/env.hcl", "").file("own/env.hcl", "");
    ["old/a", "new/a", "own/a", "same/a"].iter().for_each(|stack| _ = repo.stack(stack, &[]));
    repo.branch().remove("old/env.hcl").file("new/env.hcl", "");
    assert_eq!(repo.selected("--base main"), ["new/a", "old/a"]);
    assert_eq!(repo.selected("--changed env.hcl"), ["old/a", "same/a"]);
}

#[test]
fn an_unknown_condition_reads_both_branches() {
    let config = r#"terraform { source = get_env("UNSET") == "" ? "../../m//a" : "../../m//b" }
    inputs = {
      unknown = get_aws_account_id() == "1" ? file("../a.txt") : file("../b.txt")
    }"#;
    let files =
        ["m/a/main.tf", "m/b/main.tf", "m/c/main.tf", "live/a.txt", "live/b.txt"].map(|file| (file, ""));
    assert_reads(&app(config, &files), "m/a/main.tf m/b/main.tf live/a.txt live/b.txt", "m/c/main.tf");
}

#[test]
fn a_partly_known_path_reads_all_under_its_directory() {
    let repo = app(r#"inputs = { a = file("../../accounts/${get_aws_account_id()}.json") }"#, &[]);
    assert_reads(&repo, "accounts/1.json accounts/deep/2.json", "other/1.json");
    repo.config("live/app", "")
        .file("live/app/a.tf", r#"locals { a = file("${path.module}/../../keys/${var.a}") }"#);
    assert_reads(&repo, "keys/a", "other/a");
}

#[test]
fn a_wholly_unknown_path_widens_only_in_terragrunt_and_until_watched() {
    let repo = app("", &[("live/app/a.tf", "locals { a = filesha256(data.archive_file.a.output_path) }")]);
    assert_reads(&repo, "", "any.txt");
    repo.config("live/app", r#"inputs = { a = file(get_env("UNSET")) }"#);
    assert_reads(&repo, "any.txt README.md", "");
    repo.run("generate").ok().says(&["warning", "live/app/terragrunt.hcl:1:", "watch"]);
    repo.settings("stacks: [{match: live/app, watch: [keys/**]}]");
    assert_reads(&repo, "keys/a live/app/main.tf", "any.txt");
    assert!(!repo.run("generate").ok().stderr.contains("warning"));
}

#[test]
fn a_link_reads_its_target() {
    let repo = app(r#"inputs = { a = file("../alias.txt") }"#, &[("shared/a.tf", ""), ("shared/b.txt", "")]);
    repo.file("assets/deep/c.sh", "").link("live/app/files/assets", "../../../assets");
    repo.link("live/app/a.tf", "../../shared/a.tf").link("live/alias.txt", "../shared/b.txt");
    assert_reads(&repo, "shared/a.tf shared/b.txt live/alias.txt assets/deep/c.sh", "shared/other.tf");
}

#[test]
fn a_base_is_the_merge_base_against_the_work_tree() {
    let repo = Repo::new().sketch("from; to; edited; untracked; ignored; on-main");
    repo.file(".gitignore", "*.log\n").file("from/a.tf", "# long enough to be paired as a rename\n").branch();
    repo.git(&["switch", "-q", "main"]);
    repo.touch("on-main/main.tf").stack("added-on-main", &[]).commit();
    repo.git(&["switch", "-q", "change"]);
    repo.rename("from/a.tf", "to/a.tf").commit();
    repo.touch("edited/main.tf").file("untracked/a.tf", "").file("ignored/crash.log", "");
    assert_eq!(repo.selected("--base main"), ["edited", "from", "to", "untracked"]);
    assert!(repo.pipeline("--base main").stacks("plan-destroy").is_empty());
    repo.run("generate --base origin/mian").exits(2).says(&["origin/mian"]);
}

#[test]
fn gitlab_gives_the_base() {
    let mut repo = Repo::new().sketch("a; b; c");
    let base = repo.commit();
    let dropped = repo.touch("b/main.tf").commit();
    repo.git(&["reset", "-q", "--hard", &base]);
    repo.touch("a/main.tf").commit();
    repo.env("GITLAB_CI", "true").env("CI_PIPELINE_SOURCE", "push");
    repo.env("CI_COMMIT_BRANCH", "main").env("CI_DEFAULT_BRANCH", "main");
    for (before, expected) in
        [(&base, "a"), (&dropped, "a b"), (&"0".repeat(40), "a b c"), (&"12".repeat(20), "a b c")]
    {
        assert_eq!(repo.env("CI_COMMIT_BEFORE_SHA", before).selected("").join(" "), expected);
    }
    repo.run("generate").ok().says(&["warning"]);
    repo.env("CI_PIPELINE_SOURCE", "merge_request_event").env("CI_MERGE_REQUEST_DIFF_BASE_SHA", &base);
    assert_eq!(repo.selected(""), ["a"]);
}

#[test]
fn changes_and_order_pass_through_a_stack_that_gets_no_job() {
    let repo = Repo::new().sketch("vpc; mid: vpc; app: mid");
    let check = |flags: &str| {
        let pipeline = repo.pipeline(&format!("--mode apply --changed vpc/main.tf {flags}"));
        assert_eq!(pipeline.orders("apply:vpc < plan:app").stacks("apply"), ["app", "vpc"]);
        assert_eq!(pipeline.job("plan:app")["stage"], "layer-1");
    };
    check("--exclude mid");
    check("--filter vpc --filter a*");
    check("--changed app/main.tf --dependents none");
    for left_out in ["skip = true", "exclude {\n if = \"true\"\n actions = [\"all\"]\n}"] {
        repo.stack("mid", &["vpc"]).append("mid/terragrunt.hcl", left_out);
        check("");
    }
    assert_eq!(repo.selected("--changed vpc/main.tf --filter app"), ["app"]);
}

#[test]
fn terragrunts_exclude_is_followed() {
    for (block, planned, applied) in [
        ("if = false\n actions = [\"all\"]", "app vpc", "app vpc"),
        ("if = get_env(\"UNSET\") == \"\"\n actions = [\"all\"]", "app vpc", "app vpc"),
        ("if = feature.off.value\n actions = [\"all_except_output\"]", "vpc", "vpc"),
        ("if = true\n actions = [\"apply\"]", "app vpc", "vpc"),
        ("if = true\n actions = [\"destroy\"]", "app vpc", "app vpc"),
        ("if = true\n actions = [\"all\"]\n exclude_dependencies = true", "", ""),
    ] {
        let repo = Repo::without_git().sketch("vpc; app: vpc");
        repo.append(
            "app/terragrunt.hcl",
            &format!("feature \"off\" {{ default = true }}\nexclude {{\n {block}\n}}"),
        );
        assert_eq!(repo.pipeline("").stacks("plan").join(" "), planned, "{block}");
        assert_eq!(repo.pipeline("--mode apply").stacks("apply").join(" "), applied, "{block}");
    }
}

#[test]
fn formatting_is_ignored_on_request_unless_the_file_is_data() {
    let repo = Repo::new().sketch("spaced; text; script; data");
    repo.file("spaced/main.tf", "locals {\nx=1\n}\n").file("text/main.tf", r#"locals { x = "a # b" }"#);
    repo.file("shared.hcl", "").config("includes", r#"include { path = "../shared.hcl" }"#);
    repo.config("data", r#"inputs = { a = filemd5("../shared.hcl") }"#).touch("script/a.sh").branch();
    repo.file("spaced/main.tf", "# why\nlocals {\n  x = 1\n}\n")
        .file("text/main.tf", r#"locals { x = "a # c" }"#);
    repo.touch("shared.hcl").touch("script/a.sh");
    assert_eq!(repo.selected("--base main").len(), 5);
    assert_eq!(repo.selected("--base main --ignore-formatting"), ["data", "script", "text"]);
}

#[test]
fn the_dry_run_gives_layers_and_reasons() {
    let repo = Repo::new().sketch("vpc; db: vpc; app: db; old");
    let base = repo.commit();
    repo.touch("db/main.tf").remove("old");
    let preview = repo.run("layers --base HEAD --format json").ok().json();
    for (pointer, expected) in [
        ("/version", json!(1)),
        ("/diagnostics", json!([])),
        ("/base", json!(base)),
        ("/layers", json!([["db"], ["app"]])),
        ("/removed", json!(["old"])),
        ("/stacks/0/layer", json!(1)),
        ("/stacks/0/reasons/0/kind", json!("dependency")),
        ("/stacks/1/reasons/0/file", json!("db/main.tf")),
    ] {
        assert_eq!(preview.pointer(pointer), Some(&expected), "{pointer}");
    }
    let text =
        repo.run("layers --base HEAD").ok().prints(&["2 of 3 stacks", "main.tf changed", "depends on db"]);
    assert_eq!(repo.run("generate --base HEAD --dry-run --output out.yml").ok().stdout, text.stdout);
    assert!(!repo.root.join("out.yml").exists());
}

#[test]
fn a_stacks_hook_replaces_the_includes_of_the_same_name() {
    let hook = |label: &str, script: &str| {
        format!("before_hook \"{label}\" {{\n commands = [\"plan\"]\n execute = [\"../{script}\"]\n }}\n")
    };
    let root = format!("terraform {{\n{}{}}}", hook("a", "replaced.sh"), hook("b", "kept.sh"));
    let files = [("root.hcl", &*root), ("live/replaced.sh", ""), ("live/kept.sh", "")];
    let repo = app(&format!("{INCLUDE_ROOT}terraform {{\n{}}}", hook("a", "deleted.sh")), &files);
    assert_reads(&repo, "live/kept.sh live/deleted.sh", "live/replaced.sh");
}

#[test]
fn a_source_may_lack_a_dot_or_be_another_stack() {
    let repo =
        app(r#"terraform { source = "m" }"#, &[("live/app/m/a.tf", r#"module "a" { source = "../../b" }"#)]);
    assert_reads(repo.stack("live/b", &[]), "live/b/main.tf", "b/main.tf");
    assert_reads(repo.config("live/app", r#"terraform { source = "../b" }"#), "live/b/main.tf", "");
}

#[test]
fn a_failing_or_unknown_expression_hides_no_read() {
    for expression in [
        r#"[local.absent, file("../a.txt")]"#,
        r#"not_yet_invented(file("../a.txt"))"#,
        r#"[for a in run_cmd("list") : file("../a.txt")]"#,
        r#""%{ if get_aws_account_id() == "1" }${file("../a.txt")}%{ endif }""#,
        r#"try(get_aws_account_id(), file("../a.txt"))"#,
        r#"file(get_aws_account_id() == "1" ? "../a.txt" : "../b.txt")"#,
        r#"file(format("../%s.txt", get_aws_account_id()))"#,
        r#"file(lookup({ a = "../a.txt" }, get_aws_account_id()))"#,
        r#"templatefile("a.tpl", { a = get_aws_account_id() })"#,
    ] {
        let files =
            [("live/a.txt", ""), ("live/app/a.tpl", r#"%{ if a == "1" }${file("../a.txt")}%{ endif }"#)];
        assert_reads(&app(&format!("locals {{ a = {expression} }}"), &files), "live/a.txt", "");
    }
}

#[test]
fn code_reads_the_files_that_its_variables_name() {
    let code = "variable \"a\" {}\nvariable \"b\" { default = \"b\" }\noutput \"a\" { value = [file(var.a), fileset(\"${path.module}/../${var.b}\", \"*\")] }";
    let config = "terraform { source = \"../../m//a\" }\ninputs = { a = \"${get_repo_root()}/a.md\" }";
    assert_reads(&app(config, &[("m/a/a.tf", code), ("a.md", "")]), "a.md m/b/new.md", "m/c/new.txt");
}

#[test]
fn a_new_mode_or_a_new_link_target_is_a_change() {
    let repo = Repo::new().sketch("script; link; other");
    repo.file("script/a.sh", "").file("a.tf", "").file("b.tf", "").link("link/a.tf", "../a.tf").branch();
    crate::repo::Run::of(repo.command("chmod").args(["+x", "script/a.sh"])).ok();
    repo.remove("link/a.tf").link("link/a.tf", "../b.tf");
    assert_eq!(repo.selected("--base main"), ["link", "script"]);
}

#[test]
fn an_included_exclude_is_replaced_or_merged_by_field() {
    for (strategy, own, planned) in [
        ("shallow", "", false),
        ("no_merge", "", true),
        ("deep", "exclude { if = false }", true),
        ("deep", "exclude { if = true }", false),
    ] {
        let config = format!("include {{\n path = \"../a.hcl\"\n merge_strategy = \"{strategy}\"\n}}\n{own}");
        let repo = app(&config, &[("live/a.hcl", "exclude {\n if = true\n actions = [\"all\"]\n}")]);
        assert_eq!(repo.selected("") == ["live/app"], planned, "{config}");
    }
}

#[test]
fn the_known_ending_of_a_path_rules_other_files_out() {
    let repo = Repo::new();
    let read =
        "inputs = jsondecode(read_tfvars_file(find_in_parent_folders(\"vars/${get_env(\"SITE\")}.tfvars\")))";
    repo.stack("live/other", &[]).file("live/app/terragrunt.hcl", read).file("vars/prod.tfvars", "");
    assert_eq!(repo.selected("--changed vars/prod.tfvars"), ["live/app"]);
    assert_eq!(repo.selected("--changed live/vars/new.tfvars"), ["live/app"]);
    assert_eq!(repo.selected("--changed vars/notes.txt --changed live/other/main.tf"), ["live/other"]);
}

#[test]
fn a_path_that_may_be_any_neighbour_says_how_to_stop_that() {
    let repo = Repo::new();
    repo.stack("live/other", &[])
        .file("live/app/terragrunt.hcl", "inputs = { a = file(\"../${get_env(\"NAME\")}\") }");
    repo.run("layers --changed live/other/main.tf")
        .ok()
        .says(&["match: \"live/app\", watch: [GLOB]"])
        .prints(&["2 of 2"]);
    repo.settings("stacks: [{match: live/app, watch: [data]}]");
    assert_eq!(repo.selected("--changed live/other/main.tf"), ["live/other"]);
    assert_eq!(repo.selected("--changed data/a.json"), ["live/app"]);
}

#[test]
fn a_path_in_an_input_is_read_but_a_command_is_no_directory() {
    let repo = Repo::new();
    let config = "inputs = { source_dir = \"../lambda\", version = run_cmd(\"terraform\", \"version\") }";
    repo.file("fn/terragrunt.hcl", config).file("lambda/main.py", "").file("terraform/notes.txt", "");
    assert_eq!(repo.selected("--changed lambda/main.py"), ["fn"]);
    assert_eq!(repo.selected("--changed terraform/notes.txt"), [""; 0]);
}

#[test]
fn exclude_dependencies_leaves_out_only_those_that_terragrunt_sees() {
    let repo = Repo::without_git().sketch("iam; vpc; app: vpc");
    repo.append(
        "app/terragrunt.hcl",
        "exclude {\n if = true\n actions = [\"all\"]\n exclude_dependencies = true\n}",
    );
    repo.settings("stacks: [{match: app, depends_on: [iam]}]");
    assert_eq!(repo.pipeline("").stacks("plan"), ["iam"]);
}

#[test]
fn a_path_that_terraform_is_handed_is_read_however_it_is_built() {
    let root = "inputs = { root = get_repo_root() }";
    let generated = "generate \"a\" {\n path = \"a.tf\"\n contents = \"locals { a = \\\"${get_repo_root()}/lambda\\\" }\"\n}";
    for (config, path) in [
        (root, r#"format("%s/lambda", var.root)"#),
        (root, r#"join("/", [var.root, "lambda"])"#),
        (generated, "null"),
        ("terraform { source = \"../..//module\" }\ninputs = { root = \"../lambda\" }", "var.root"),
    ] {
        let code = format!("variable \"root\" {{}}\ndata \"archive_file\" \"a\" {{ source_dir = {path} }}");
        let files =
            [("live/app/data.tf", &*code), ("module/main.tf", ""), ("lambda/a.py", ""), ("other/a.py", "")];
        assert_reads(&app(config, &files), "lambda/a.py", "other/a.py");
    }
}
