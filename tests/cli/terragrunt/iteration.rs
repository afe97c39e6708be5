//! `expansion` and `enabled`.

use super::{STACK_FILE, short, unit};
use crate::repo::Repo;

fn expanded(kind: &str, source: &str, expansion: &str, more: &str) -> String {
    format!("{kind} \"a\" {{\n expansion {{ {expansion} }}\n source = \"{source}\"\n {more}\n}}\n")
}

#[test]
fn a_unit_or_a_stack_is_generated_for_each_element() {
    let repo = Repo::new();
    repo.config("units/app", "dependencies { paths = values.up }");
    let chain = "path = \"n${count.index}\"\n values = { up = [for n in range(count.index) : \"../n${n}\"] }";
    repo.file(
        "site/terragrunt.stack.hcl",
        expanded("unit", "${get_repo_root()}/units/app", "count = values.n", chain),
    );
    let sites = expanded(
        "stack",
        "../site",
        "for_each = { eu = 2, us = 1 }",
        "path = each.key\n values = { n = each.value }",
    );
    repo.file(STACK_FILE, sites);
    assert_eq!(short(repo.selected("")), ["live/eu/n0", "live/eu/n1", "live/us/n0"]);
    assert_eq!(short(repo.edges("dependencies")), ["live/eu/n1 -> live/eu/n0"]);
    repo.branch().file(STACK_FILE, repo.read(STACK_FILE).replace("eu = 2", "eu = 1"));
    let pipeline = repo.pipeline("--mode apply --base main --compare values");
    assert_eq!(pipeline.stacks("destroy"), ["live/.terragrunt-stack/eu/.terragrunt-stack/n1"]);
    assert_eq!(pipeline.stacks("apply"), [""; 0]);
}

#[test]
fn a_dependency_gives_an_edge_for_each_element() {
    let repo = Repo::new().sketch("blue; green; red");
    let each = "expansion { for_each = { blue = true, green = true, red = false } }";
    let block = format!(
        "dependency \"net\" {{\n {each}\n config_path = \"../${{each.key}}\"\n enabled = each.value\n}}\n"
    );
    repo.config("jobs", &(block + "inputs = { a = dependency.net[\"blue\"].outputs.id }"));
    assert_eq!(repo.edges("dependencies"), ["jobs -> blue", "jobs -> green"]);
    repo.branch().file("blue/main.tf", "output \"id\" { value = 1 }");
    assert_eq!(repo.selected("--base main --dependents outputs"), ["blue", "jobs"]);
}

#[test]
fn instances_that_cannot_be_told_stop_the_run() {
    for expansion in ["for_each = toset(split(\",\", run_cmd(\"x\")))", "for_each = 1", "count = 1e9", ""] {
        let repo = Repo::new().sketch("units/app");
        let key = "${try(each.key, count.index)}";
        repo.file(STACK_FILE, expanded("unit", "../units/app", expansion, &format!("path = \"{key}\"")));
        repo.config(
            "app",
            &format!("dependency \"a\" {{\n expansion {{ {expansion} }}\n config_path = \"../{key}\"\n}}"),
        );
        repo.refuses("", &["is not a known relative path", "this dependency is unknown"]);
    }
}

#[test]
fn enabled_counts_only_with_its_experiment() {
    let mut repo = Repo::new().sketch("units/net; units/jobs");
    let net = unit("net", "../units/net", "");
    repo.file(STACK_FILE, net.clone() + &unit("jobs", "../units/jobs", "")).branch();
    repo.file(STACK_FILE, net + &unit("jobs", "../units/jobs", "enabled = false"));
    assert_eq!(short(repo.selected("")), ["live/jobs", "live/net"]);
    repo.env("TG_EXPERIMENT", "cas, block-iteration");
    assert_eq!(short(repo.selected("")), ["live/net"]);
    assert_eq!(repo.pipeline("--mode apply --base main").stacks("destroy"), ["live/.terragrunt-stack/jobs"]);
}
