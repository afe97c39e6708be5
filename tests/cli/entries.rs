//! The `stacks` entries of the settings: which stacks each form of glob matches, and the forms of `depends_on`.

use serde_json::json;

use crate::repo::Repo;

#[test]
fn every_form_of_glob_finds_its_stacks_among_many_entries() {
    let repo = Repo::new().sketch("dev/net; dev/app; prod/net; prod/eu/app; x[1]; team-a/db");
    let others: String = (0..50).map(|n| format!("- {{match: \"**/app\", watch: other{n}.txt}}\n")).collect();
    for (glob, expected) in [
        ("dev/net", &["dev/net"][..]),
        ("./dev", &["dev/app", "dev/net"]),
        ("prod/**", &["prod/eu/app", "prod/net"]),
        ("**/app", &["dev/app", "prod/eu/app"]),
        ("*/net", &["dev/net", "prod/net"]),
        ("{dev,prod/eu}/app", &["dev/app", "prod/eu/app"]),
        ("[dx]e?/net", &["dev/net"]),
        ("team-*/*", &["team-a/db"]),
        ("x[1]", &["x[1]"]),
    ] {
        repo.settings(&format!("stacks:\n{others}- {{match: \"{glob}\", watch: scripts}}\n"));
        assert_eq!(repo.selected("--changed scripts/deep/run.sh"), expected, "{glob}");
    }
}

#[test]
fn entries_with_the_same_after_list_wait_as_one_group() {
    let repo = Repo::new().sketch("dev/net; prod/net; prod/app");
    repo.settings("stacks: [{match: prod/net, after: dev}, {match: prod/app, after: dev}]");
    let graph = repo.run("graph --format json").ok().json();
    assert_eq!(
        graph["after"],
        json!([{"stacks": ["prod/app", "prod/net"], "after": ["dev/net"], "at": ".tgpipe.yml:1"}])
    );
}

const SECOND_PASS: &str = "stacks: [{match: net, depends_on: [{path: app, second_pass: true}]}]";

#[test]
fn a_second_pass_item_orders_its_stacks_if_it_can() {
    let repo = Repo::new().sketch("net; app");
    repo.settings(SECOND_PASS);
    assert_eq!(repo.run("layers --format json").ok().json()["layers"], json!([["app"], ["net"]]));
    assert_eq!(repo.edges("dependencies"), ["net -> app"]);
    let pipeline = repo.pipeline("--mode apply --changed app/main.tf");
    assert_eq!(pipeline.orders("apply:app < plan:net").stacks("reapply"), [""; 0]);
}

#[test]
fn a_second_pass_item_that_closes_a_cycle_applies_its_stack_again() {
    let repo = Repo::new().sketch("net; app: net");
    repo.settings("stacks: [{match: net, depends_on: [app]}]");
    repo.refuses("", &["dependency cycle", "second_pass: true"]);

    repo.settings(SECOND_PASS);
    let pipeline = repo.pipeline("--mode apply --changed net/main.tf");
    pipeline.orders("apply:net < plan:app < apply:app < replan:net < reapply:net");
    assert_eq!(repo.run("graph --format json").ok().json()["stacks"][1]["closes_cycle"], json!(["app"]));
    repo.run("graph").ok().prints(&["reads back from app"]);
    repo.run("graph --format dot").ok().prints(&["constraint=false"]);
    repo.run("graph --format mermaid").ok().prints(&["reads back"]);
    repo.run("why net --changed app/main.tf").ok().prints(&[
        "reads back from app",
        "at .tgpipe.yml:1",
        "second pass",
    ]);
    assert_eq!(repo.run("lint --format json").ok().json()["findings"], json!([]));
    repo.run("schema").ok().prints(&["second_pass"]);
}

#[test]
fn a_second_pass_item_gives_way_to_a_read_that_tgpipe_can_see() {
    let repo = Repo::with_backend().sketch("net; app");
    repo.reads_state("app", "net", "net").settings(SECOND_PASS);
    assert_eq!(repo.run("layers --format json").ok().json()["layers"], json!([["net"], ["app"]]));
}

#[test]
fn a_stack_is_destroyed_only_after_its_second_pass_reader_has_let_go() {
    let repo = Repo::new().sketch("net; app: net");
    repo.settings(SECOND_PASS).branch().remove("app");
    repo.refuses("--mode apply --base main", &["the dependency app is not a stack"]);
    repo.settings("").pipeline("--mode apply --base main").orders("apply:net < destroy:app");
}

#[test]
fn both_forms_of_depends_on_carry_a_change_that_reaches_no_output() {
    for item in ["net", "{path: net}", "{path: net, second_pass: true}"] {
        let repo = Repo::new().sketch("net; app: net");
        repo.append("app/terragrunt.hcl", "inputs = { id = dependency.d0.outputs.id }");
        repo.branch().append("net/main.tf", "resource \"terraform_data\" \"other\" {}");
        assert_eq!(repo.selected("--base main --dependents outputs"), ["net"]);
        repo.settings(&format!("stacks: [{{match: app, depends_on: [{item}]}}]"));
        assert_eq!(repo.selected("--base main --dependents outputs"), ["app", "net"], "{item}");
    }
}

#[test]
fn an_item_of_depends_on_is_read_as_it_was_typed() {
    let repo = Repo::new().sketch("01; on; 1.10; app");
    repo.settings("stacks: [{match: app, depends_on: [01, on, {path: 1.10}]}]");
    assert_eq!(repo.edges("dependencies"), ["app -> 01", "app -> 1.10", "app -> on"]);
    repo.settings("stacks: [{match: app, depends_on: [{path: on, second-pass: true}]}]");
    repo.run("graph").exits(2).says(&["did you mean `second_pass`?"]);
}
