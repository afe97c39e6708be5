//! Hidden reads that close a cycle, and the second pass that settles them.

use serde_json::json;

use crate::repo::Repo;

const PEER: &str = "data.terraform_remote_state.app.outputs.id";

/// `net` reads back the state of `app`, which depends on it.
fn tangled() -> Repo {
    let repo = Repo::with_backend().sketch("net; app: net; db: net");
    repo.reads_state("net", "app", "app").settings("pipeline: {approval: each}");
    repo
}

#[test]
fn the_reader_runs_only_after_a_changed_producer() {
    let repo = tangled();
    assert_eq!(repo.run("layers --format json").ok().json()["layers"], json!([["net"], ["app", "db"]]));
    let pipeline = repo.pipeline("--mode apply --changed app/main.tf");
    assert_eq!(pipeline.roles(), ["apply:app", "plan:app", "reapply:net", "replan:net"]);
    assert_eq!(
        pipeline.orders("apply:app < replan:net < reapply:net").manual_jobs(),
        ["apply:app", "reapply:net"]
    );
    assert_eq!(repo.pipeline("--changed app/main.tf").roles(), ["plan:app", "plan:net", "report"]);
    assert_eq!(repo.selected("--changed db/main.tf"), ["db"]);
}

#[test]
fn a_changed_reader_runs_in_both_passes() {
    let pipeline = tangled().pipeline("--mode apply --changed net/main.tf");
    assert_eq!(pipeline.orders("apply:net < plan:app < apply:app < replan:net").stacks("reapply"), ["net"]);
}

#[test]
fn dependents_join_only_if_an_output_can_depend_on_the_read() {
    for (code, joins) in [
        ("output \"a\" { value = PEER }", true),
        ("locals { a = PEER }\nlocals { b = [local.a] }\noutput \"a\" { value = local.b }", true),
        ("resource \"x\" \"a\" {\n rule { to = PEER }\n}\noutput \"a\" { value = x.a.id }", true),
        ("module \"a\" {\n source = \"a/b/c\"\n to = PEER\n}\noutput \"a\" { value = module.a.other }", true),
        ("output \"a\" { value = data.terraform_remote_state[\"app\"].outputs }", true),
        ("output \"a\" { value = \"%{ for a in PEER }${a}%{ endfor }\" }", true),
        ("resource \"x\" \"a\" { to = PEER }\noutput \"a\" { value = x.b.id }", false),
        ("module \"a\" {\n source = \"a/b/c\"\n to = PEER\n}", false),
    ] {
        let repo = tangled();
        let pipeline =
            repo.file("net/a.tf", code.replace("PEER", PEER)).pipeline("--mode apply --changed app/main.tf");
        assert_eq!(pipeline.stacks("reapply").join(" "), if joins { "app db net" } else { "net" }, "{code}");
        assert_eq!(pipeline.stacks("apply"), ["app"]);
        assert!(!joins || pipeline.runs_before("reapply:net", "replan:db"));
    }
}

#[test]
fn a_read_inside_a_module_reaches_all_of_that_modules_outputs() {
    let repo = Repo::with_backend().sketch("net; app: net");
    repo.reads_state("lookup", "app", "app");
    repo.file("net/a.tf", "module \"a\" { source = \"../lookup\" }\noutput \"a\" { value = module.a.any }");
    assert_eq!(repo.pipeline("--mode apply --changed app/main.tf").stacks("reapply"), ["app", "net"]);
}

#[test]
fn a_parameter_handed_on_carries_the_second_pass() {
    let repo = tangled().sketch("cdn");
    repo.file(
        "net/a.tf",
        format!("resource \"aws_ssm_parameter\" \"a\" {{\n name = \"/a\"\n value = {PEER}\n}}"),
    );
    repo.file("cdn/a.tf", r#"data "aws_ssm_parameter" "a" { name = "/a" }"#);
    repo.pipeline("--mode apply --changed app/main.tf").orders("apply:app < reapply:net < replan:cdn");
}

#[test]
fn of_two_stacks_that_read_each_other_the_numbers_and_then_the_paths_decide() {
    for (first, second) in [("2-net", "10-app"), ("01-net", "02-app"), ("b", "a")] {
        let repo = Repo::with_backend().sketch(&format!("{first}; {second}"));
        repo.reads_state(first, "a", second).reads_state(second, "a", first);
        repo.pipeline("--mode apply")
            .orders(&format!("apply:{first} < plan:{second} < apply:{second} < replan:{first}"));
    }
}

#[test]
fn settling_waits_across_a_producer_that_gets_no_job() {
    let repo = tangled().sketch("iam; app: net iam");
    repo.pipeline("--mode apply --changed iam/main.tf --exclude app").orders("apply:iam < replan:net");
}

#[test]
fn a_dependent_of_two_readers_runs_after_both() {
    let repo = tangled().sketch("dns; mail: net dns; web: net dns");
    repo.reads_state("dns", "app", "mail");
    let output = format!("output \"a\" {{ value = {PEER} }}");
    repo.file("net/a.tf", &output).file("dns/a.tf", &output);
    let flags = "--mode apply --changed app/main.tf";
    repo.pipeline(flags).orders("reapply:net < reapply:mail < reapply:dns < replan:web");
    repo.pipeline(&format!("{flags} --exclude mail")).orders("reapply:net < reapply:dns < replan:web");
}
