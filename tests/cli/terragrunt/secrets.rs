//! No value from the environment reaches what tgpipe prints or writes, whichever way it takes.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{STACK_FILE, block, state_read, unit};
use crate::repo::Repo;

const FROM_ENVIRONMENT: &str = "get_env(\"HIDDEN\")";
const CHANGES: [&str; 4] = ["@", "lower(@)", "replace(@, \"-\", \"_\")", "\"a-${@}\""];

/// Each use has `@` where the value goes. All of them lead to a message, a finding or an address.
fn uses() -> Vec<String> {
    let generated = format!("contents = <<END\n{}END", state_read("${@}"));
    [
        "dependency \"a\" {\n config_path = \"../${@}\"\n mock_outputs = { a = 1 }\n}",
        "dependency \"a\" {\n expansion { for_each = toset([@]) }\n config_path = each.key\n mock_outputs = { a = 1 }\n}",
        "remote_state {\n backend = \"s3\"\n config = { bucket = \"state\", key = @ }\n}",
        &format!("generate \"a\" {{\n path = \"a.tf\"\n {generated}\n}}"),
        "terraform { source = \"../${@}\" }",
        "terraform { source = \"git::file:///nowhere/${@}?ref=${@}\" }",
        "dependencies { paths = [file(@)] }",
        "dependencies { paths = [find_in_parent_folders(@), get_env(@), {}[@], yamldecode(\"[${@}\")] }",
    ]
    .map(str::to_owned)
    .into()
}

/// Gives two units the value in one of several ways, and tells how they name it.
fn carry(repo: &Repo, way: usize, value: &str) -> String {
    let units = |more: &str| ["a", "b"].map(|name| unit(name, "${get_repo_root()}/units/app", more)).concat();
    let values = format!("values = {{ it = {value} }}");
    let (stack_file, name) = match way {
        0 => (units(""), value),
        1 => (units(&values), "values.it"),
        2 => {
            repo.file("site/terragrunt.stack.hcl", units("values = values"));
            (block("stack", "eu", "../site", &values), "values.it")
        }
        3 => {
            repo.file("far/terragrunt.stack.hcl", unit("c", "../units/plain", &values))
                .config("units/plain", "");
            (
                units(""),
                r#"read_terragrunt_config("${get_repo_root()}/far/.terragrunt-stack/c/terragrunt.values.hcl").it"#,
            )
        }
        _ => {
            repo.settings("pipeline: {job: {variables: {PASSED: $HIDDEN}}}");
            (units(&values.replace("HIDDEN", "PASSED")), "values.it")
        }
    };
    repo.file(STACK_FILE, stack_file);
    name.to_owned()
}

proptest! {
    #![proptest_config(Config { cases: 4, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_way_shows_a_value(core in "zq[a-z0-9]{6}", changes in prop::collection::vec(0..CHANGES.len(), 5), first in 0..5usize) {
        for (nth, used) in uses().iter().enumerate() {
            let (way, mut repo) = ((first + nth) % 5, Repo::without_git());
            let name = carry(&repo, way, &CHANGES[changes[way]].replace('@', FROM_ENVIRONMENT));
            repo.env("HIDDEN", &format!("Key-{core}")).config("units/app", &used.replace('@', &name));
            let runs = ["lint --format json --fetch", "lint --write-baseline", "graph --format json"].map(|command| repo.run(command));
            let shown = runs.map(|run| run.stdout + &run.stderr).concat() + &repo.read(".tgpipe-baseline.yml");
            prop_assert!(!shown.contains(&core), "{used}, way {way}:\n{shown}");
            prop_assert!(shown.contains("${HIDDEN}"), "{used}, way {way}, shows nothing:\n{shown}");
        }
    }
}

/// A stack that reads the state at this key, and depends on a directory of that name.
fn naming(expression: &str) -> Repo {
    let repo = Repo::new();
    let read = format!(
        "generate \"a\" {{\n path = \"a.tf\"\n contents = <<END\n{}END\n}}",
        state_read("${local.it}/us-east-1")
    );
    repo.config(
        "app",
        &format!("locals {{ it = {expression} }}\n{read}\ndependencies {{ paths = [\"../${{local.it}}\"] }}"),
    );
    repo
}

#[test]
fn a_short_value_a_slice_and_a_hash_are_shown_as_the_variables_name() {
    for (value, expression, shown) in [
        ("qz", "@", "${HIDDEN}"),
        ("1", "\"app-${@}\"", "app-${HIDDEN}"),
        ("qz", "format(\"app%s\", upper(@))", "app${HIDDEN}"),
        ("correct-horse", "substr(@, 0, 5)", "${HIDDEN}"),
        ("correct-horse", "\"app-${split(\"-\", @)[1]}\"", "app-${HIDDEN}"),
        ("correct-horse", "substr(sha1(@), 0, 8)", "${HIDDEN}"),
        ("correct-horse", "parseint(substr(md5(@), 0, 4), 16) + 1", "${HIDDEN}"),
        ("{\"a\": \"horse\"}", "jsondecode(@).a", "${HIDDEN}"),
    ] {
        let mut repo = naming(&expression.replace('@', FROM_ENVIRONMENT));
        repo.env("HIDDEN", value).run("lint").exits(1).prints(&[
            &format!("s3://state/{shown}/us-east-1/terraform.tfstate"),
            &format!("the dependency {shown} is not a stack"),
        ]);
    }
}

#[test]
fn a_baseline_that_spells_out_a_short_value_still_accepts_its_finding() {
    let mut repo = naming("\"app-${get_env(\"HIDDEN\")}\"");
    let accepting =
        |other| format!("version: 1\naccepted:\n  missing-dependency: [{{stack: app, other: {other}}}]");
    repo.env("HIDDEN", "qz").file(".tgpipe-baseline.yml", accepting("app-qz")).run("lint").ok();
    repo.file(".tgpipe-baseline.yml", accepting("db-qz")).run("lint").exits(1);
}
