//! Stack files that copy from a catalog in the repository.

use super::{STACK_FILE, block, short, state_read, unit};
use crate::repo::Repo;

const CAS: &str = "update_source_with_cas = true";

fn changed(repo: &Repo, file: &str) -> Vec<String> {
    short(repo.selected(&format!("--changed {file}")))
}

#[test]
fn with_cas_a_source_counts_from_the_catalog_if_it_stays_inside_the_download() {
    let repo = Repo::new();
    repo.file("catalog/modules/queue/main.tf", "").file("live/modules/queue/main.tf", "");
    repo.config(
        "catalog/units/queue",
        &format!("terraform {{\n source = \"../..//modules/queue\"\n {CAS}\n}}"),
    );
    repo.file("catalog/stacks/site/terragrunt.stack.hcl", unit("deep", "../../units/queue", CAS));
    let blocks = [
        unit("whole", "../catalog//units/queue", ""),
        unit("alone", "../catalog/units/queue", CAS),
        block("stack", "site", "../catalog//stacks/site", ""),
    ];
    repo.file(STACK_FILE, blocks.concat());
    assert_eq!(changed(&repo, "catalog/modules/queue/main.tf"), ["live/site/deep", "live/whole"]);
    assert_eq!(changed(&repo, "live/modules/queue/main.tf"), ["live/alone"]);
}

#[test]
fn the_functions_of_an_autoinclude_read_beside_the_stack_file_and_in_the_unit() {
    let repo = Repo::with_backend().sketch("units/queue; net; db");
    repo.file("units/queue/main.tf", format!("variable \"up\" {{}}\n{}", state_read("${var.up}")));
    let reads = r#"autoinclude { inputs = yamldecode(file("${get_terragrunt_dir()}/limits.yml")) }"#;
    repo.file(STACK_FILE, unit("jobs", "../units/queue", reads)).file("units/queue/limits.yml", "up: db");
    assert_eq!(short(repo.edges("reads_state")), ["live/jobs -> db"]);
    repo.file("live/limits.yml", "up: net");
    assert_eq!(short(repo.edges("reads_state")), ["live/jobs -> net"]);
    assert_eq!(changed(&repo, "live/limits.yml"), ["live/jobs"]);
    for file in ["live/limits.yml", "units/queue/limits.yml"] {
        let before = repo.commit();
        repo.append(file, "\n# a comment");
        assert_eq!(repo.selected(&format!("--base {before} --compare values")), [""; 0]);
        repo.file(file, "up: other");
        assert_eq!(short(repo.selected(&format!("--base {before} --compare values"))), ["live/jobs"]);
    }
}

#[test]
fn an_autoinclude_replaces_a_dependency_with_its_edge() {
    let repo = Repo::new().sketch("units/net");
    repo.config("units/queue", r#"dependency "net" { config_path = "../old" }"#);
    for path in [
        "unit.new.path",
        r#""${get_terragrunt_dir()}/.terragrunt-stack/new""#,
        r#""${get_terragrunt_dir()}/../new""#,
    ] {
        let autoinclude = format!("autoinclude {{\n dependency \"net\" {{ config_path = {path} }}\n}}");
        let others = unit("old", "../units/net", "") + &unit("new", "../units/net", "");
        repo.file(STACK_FILE, others + &unit("jobs", "../units/queue", &autoinclude));
        assert_eq!(short(repo.edges("dependencies")), ["live/jobs -> live/new"], "{path}");
    }
}

#[test]
fn an_input_that_an_autoinclude_overrides_may_name_a_missing_value() {
    let repo = Repo::with_backend().sketch("net");
    repo.config("units/queue", "inputs = { size = values.size, up = values.up }");
    repo.file("units/queue/main.tf", format!("variable \"up\" {{}}\n{}", state_read("${var.up}")));
    let more = "values = { up = \"net\" }\n autoinclude { inputs = { size = 1 } }";
    repo.file(STACK_FILE, unit("jobs", "../units/queue", more));
    assert_eq!(short(repo.edges("reads_state")), ["live/jobs -> net"]);
}

#[test]
fn an_included_stack_file_sees_the_includers_locals_and_may_repeat_no_name() {
    let repo = Repo::new().sketch("units/net");
    let head = "locals { units = \"../units\" }\ninclude \"a\" { path = \"../shared.stack.hcl\" }\n";
    repo.file(STACK_FILE, head.to_owned() + &unit("jobs", "${local.units}/net", ""));
    repo.file("shared.stack.hcl", unit("net", "${local.units}/net", ""));
    assert_eq!(changed(&repo, "shared.stack.hcl"), ["live/jobs", "live/net"]);
    repo.append("shared.stack.hcl", &unit("jobs", "${local.units}/net", ""));
    repo.refuses("", &["there is already a unit `jobs`", "shared.stack.hcl:6"]);
}

#[test]
fn what_a_template_uses_is_a_template() {
    let repo = Repo::new().sketch("catalog/net; catalog/spare; other");
    let stack = |name: &str, source: &str, more| {
        block("stack", name, &format!("${{get_repo_root()}}/catalog/{source}"), more)
    };
    repo.file("catalog/base/terragrunt.stack.hcl", unit("net", "${get_repo_root()}/catalog/net", ""));
    repo.file("catalog/site/terragrunt.stack.hcl", stack("base", "${values.kind}", ""));
    repo.file("catalog/idle/terragrunt.stack.hcl", unit("a", "${get_repo_root()}/catalog/spare", ""));
    repo.file("catalog/unused/terragrunt.stack.hcl", stack("a", "idle", "values = values.all"));
    repo.file(STACK_FILE, stack("blue", "site", "values = { kind = \"base\" }"));
    assert_eq!(short(repo.selected("")), ["live/blue/base/net", "other"]);
}

#[test]
fn a_block_may_copy_plain_files_that_other_units_read() {
    for (flag, place) in [("no_dot_terragrunt_stack", "../../settings"), ("no_validation", "../settings")] {
        let repo = Repo::new();
        repo.file("shared/limits.yml", "size: 1")
            .config("units/net", &format!("inputs = {{ a = file(\"{place}/limits.yml\") }}"));
        let net = unit("net", "../units/net", "");
        repo.file(STACK_FILE, unit("settings", "../shared", &format!("{flag} = true")) + &net);
        assert_eq!(short(repo.selected("")), ["live/net"]);
        assert_eq!(changed(&repo, "shared/limits.yml"), ["live/net"]);
        repo.file(STACK_FILE, unit("settings", "../shared", "") + &net).refuses("", &["holds no Terragrunt"]);
    }
}

#[test]
fn a_scaffolds_template_is_never_a_stack_and_selects_nothing() {
    let repo = Repo::new();
    repo.module("jobs", "../queue")
        .file("queue/main.tf", "")
        .config("queue/.boilerplate", "{{ range .all }}");
    assert_eq!(repo.selected(""), ["jobs"]);
    assert_eq!(
        repo.branch().remove("queue/.boilerplate").pipeline("--mode apply --base main").roles(),
        ["no-changes"]
    );
}

#[test]
fn try_catches_the_missing_dependency_of_a_file_that_is_read() {
    let repo = Repo::new().sketch("live/net; live/db");
    repo.file(
        "live/shared.hcl",
        "dependency \"net\" { config_path = \"../net\" }\nlocals { up = \"../net\" }",
    );
    let read = r#"read_terragrunt_config("../shared.hcl").locals.up"#;
    repo.config("live/jobs", &format!("dependencies {{ paths = [try({read}, \"../db\")] }}"));
    assert_eq!(repo.edges("dependencies"), ["live/jobs -> live/db"]);
    assert_eq!(changed(repo.file("net/README.md", ""), "net/terragrunt.hcl"), ["live/jobs"]);
    repo.append("live/jobs/terragrunt.hcl", &format!("\nlocals {{ a = {read} }}"));
    repo.refuses("", &["the dependency net is not a stack"]);
}

#[test]
fn a_stack_file_that_cannot_be_expanded_stops_only_a_run_that_it_could_be_part_of() {
    let repo = Repo::new().sketch("other/app; units/net");
    repo.file(STACK_FILE, block("stack", "site", "git::https://git.invalid/c.git//site?ref=v1", ""));
    for flags in ["--changed README.md", "other", "--filter other/**", "--exclude live/**"] {
        repo.run(&format!("generate {flags}")).ok().says(&["warning: this source is not in the repository"]);
    }
    for flags in
        ["--changed other/app/main.tf", "--filter **/app", "--filter other/** --filter live/*/site/*/app"]
    {
        repo.refuses(flags, &["error: this source is not in the repository", "sources: {fetch: true}"]);
    }
}
