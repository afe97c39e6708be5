//! A plan job sees the states that a stack really reads, and fails if the graph lacks such an edge.

use crate::code::*;
use crate::gitlab_model::GitLab;
use crate::moto::Moto;
use crate::player::{Player, Status};
use crate::repo::Repo;
use crate::tools::{Live, Tools};

/// A block that calls a module in another repository, which reads a stack's state.
fn hidden_read(live: &Live, catalog: &Repo, stack: &str) -> String {
    let output = "output \"id\" { value = data.terraform_remote_state.up.outputs.id }";
    let source = catalog.file("main.tf", live.state_read(stack) + output).release("v1") + "?ref=v1";
    format!("module \"m\" {{ source = \"{source}\" }}\noutput \"read\" {{ value = module.m.id }}\n")
}

#[test]
fn a_read_in_a_module_that_was_not_fetched_fails_until_it_is_declared() {
    let (live, catalog) = (Live::new(Tools::Current), Repo::new());
    let gitlab = GitLab::hosting(live.unit("net", "", KNOWN));
    gitlab.push().passed();
    live.unit("app", "", &hidden_read(&live, &catalog, "net"));
    gitlab.push().failed("plan:app", &["reads the state of net", r#"depends_on: ["net"]"#]);

    live.settings("stacks: [{match: app, depends_on: [net]}]");
    gitlab.push().passed();
    live.branch();
    live.input("net", "new");
    gitlab.merge_request().passed().said("plan:app", &["new+"]);
    gitlab.merge().passed();
    assert_eq!(live.output("app", "read"), "new+");
}

#[test]
fn a_read_that_closes_a_cycle_is_declared_for_a_second_pass() {
    let (live, catalog) = (Live::new(Tools::Current), Repo::new());
    let gitlab = GitLab::hosting(live.unit("net", "", KNOWN).unit("app", &uses("net"), KNOWN));
    gitlab.push().passed();
    live.append("net/main.tf", &hidden_read(&live, &catalog, "app"));
    gitlab.push().failed("plan:net", &[r#"depends_on: [{path: "app", second_pass: true}]"#]);

    live.input("net", "new").settings("stacks: [{match: net, depends_on: [{path: app, second_pass: true}]}]");
    assert_eq!(gitlab.push().passed().clicked(), ["apply:app", "apply:net", "reapply:net"]);
    assert_eq!(live.output("net", "read"), "new++");
    assert_eq!(gitlab.push().generated().stacks("plan"), [""; 0]);
}

#[test]
fn a_read_whose_address_only_the_apply_tells_is_checked_after_it() {
    let (live, catalog) = (Live::new(Tools::Current), Repo::new());
    let gitlab = GitLab::hosting(live.unit("net", "", KNOWN));
    gitlab.push().passed();
    let path = format!("{:?}", live.state_file("net"));
    let read = live.state_read("net").replace(&path, "terraform_data.path.output");
    let source = catalog
        .file("main.tf", format!("{read}resource \"terraform_data\" \"path\" {{ input = {path} }}"))
        .release("v1");
    let code = format!("variable \"size\" {{}}\nmodule \"m\" {{ source = \"{source}?ref=v1\" }}");
    live.unit("app", "", &code).unit("web", "dependencies { paths = [\"../net\"] }", &code);
    // The apply jobs could not plan.
    live.settings("pipeline: {plan: {variables: {TF_VAR_size: 1}}}");
    let run = gitlab.push();
    run.failed("apply:app", &["the plan is applied", r#"depends_on: ["net"]"#]);
    assert_eq!(run.job("apply:web").status, Status::Passed, "{}", run.job("apply:web").log);
}

#[test]
fn a_read_may_be_of_a_stack_whose_own_key_is_unknown_or_of_none() {
    let (live, catalog) = (Live::new(Tools::Current), Repo::new());
    let command = r#"${run_cmd("--terragrunt-quiet", "printenv", "STATE_DIR")}"#;
    live.file("root.hcl", live.read("root.hcl").replace(r#"${get_env("STATE_DIR")}"#, command));
    let gitlab = GitLab::hosting(live.unit("net", "", KNOWN));
    gitlab.push().passed();
    live.unit("app", "", &hidden_read(&live, &catalog, "net"));
    gitlab
        .push()
        .failed("plan:app", &["may read the state of net", r#"depends_on: ["net"]"#, "`depends_on: []`"]);
    live.settings("stacks: [{match: app, depends_on: []}]");
    gitlab.push().passed();
}

#[test]
fn a_stack_whose_backend_was_not_fetched_fails_until_its_reader_follows_it() {
    let (live, catalog) = (Live::new(Tools::Current), Repo::new());
    let backend =
        format!("terraform {{\n  backend \"local\" {{ path = {:?} }}\n}}\n", live.state_file("net"));
    let source = catalog.file("main.tf", backend + KNOWN).release("v1");
    live.file("net/terragrunt.hcl", format!("terraform {{ source = \"{source}//.?ref=v1\" }}\n"));
    live.unit("app", "", &live.state_read("net"));
    let plan = |flags: &str| Player::new(&live).play(&format!("--mode plan --all --filter {flags}"));
    live.commit();
    plan("net")
        .failed("plan:net", &["app may read the state of net", r#"{match: "app", depends_on: ["net"]}"#]);
    live.settings("stacks: [{match: app, depends_on: [net]}]").commit();
    plan("net").passed();
}

#[test]
fn a_parameter_that_an_unfetched_module_writes_needs_an_edge_from_the_reader_in_its_own_account() {
    let (mut live, catalog) = (Live::new(Tools::Current).with_providers(), Repo::new());
    let _moto = Moto::start(&mut live);
    let write = "resource \"aws_ssm_parameter\" \"a\" {\n  name = \"/vpc\"\n  type = \"String\"\n  value = \"a\"\n}\n";
    let source = catalog.file("main.tf", write).release("v1");
    for account in ["dev", "prod"] {
        live.unit(&format!("{account}/net"), "", &format!("module \"m\" {{ source = \"{source}?ref=v1\" }}"));
        live.unit(&format!("{account}/app"), "", "data \"aws_ssm_parameter\" \"a\" { name = \"/vpc\" }");
    }
    live.commit();
    let run = Player::new(&live).play("--mode plan --all --filter prod/net");
    run.failed("plan:prod/net", &[r#"{match: "prod/app", depends_on: ["prod/net"]}"#]);
    assert!(!run.job("plan:prod/net").log.contains("dev/app"));

    // A writer that can be read is placed by its region.
    let region = |name: &str| format!("provider \"aws\" {{ region = \"{name}\" }}\n");
    live.unit("prod/net", "", &(region("us-east-1") + write))
        .append("prod/app/main.tf", &region("eu-west-1"))
        .commit();
    Player::new(&live).play("--mode plan --all --filter prod/net").passed();
}

#[test]
fn one_writer_does_not_hide_another_and_fetching_finds_both() {
    let (mut live, catalog) = (Live::new(Tools::Current).with_providers(), Repo::new());
    let _moto = Moto::start(&mut live);
    let write = "variable \"name\" {}\nresource \"aws_ssm_parameter\" \"a\" {\n  name = var.name\n  type = \"String\"\n  value = \"a\"\n}\n";
    let source = catalog.file("parameter.tf", write).release("v1");
    let named = |name: &str| format!("inputs = {{ name = \"/prod/{name}\" }}\n");
    for name in ["vpc", "db"] {
        live.unit(name, &(named(name) + &format!("terraform {{ source = \"{source}?ref=v1\" }}")), "");
    }
    live.unit("dns", &named("dns"), write)
        .unit("all", "", "data \"aws_ssm_parameters_by_path\" \"a\" { path = \"/prod\" }")
        .unit("app", "", "data \"aws_ssm_parameter\" \"a\" { name = \"/prod/db\" }")
        .settings("stacks: [{match: app, depends_on: [vpc]}]");
    let advice = [r#"{match: "all", depends_on: ["db"]}"#, r#"{match: "app", depends_on: ["db"]}"#];
    Player::new(&live).play("--mode plan --all --filter db").failed("plan:db", &advice);
    Player::new(&live).play("--mode plan --all --filter db --fetch").passed();
}

#[test]
fn one_key_in_two_buckets_is_two_states() {
    let (mut live, catalog) = (Live::new(Tools::Current), Repo::new());
    let moto = Moto::start(&mut live);
    let config = |bucket: &str, key: &str| {
        format!("{{ bucket = \"{bucket}\", key = \"{key}\", use_path_style = true }}")
    };
    let read = |bucket: &str| {
        format!(
            "data \"terraform_remote_state\" \"a\" {{\n  backend = \"s3\"\n  config = {}\n}}\n",
            config(bucket, "net")
        )
    };
    for account in ["hub", "prod"] {
        moto.call(&live, "PUT", "s3", &format!("/{account}"));
        let config = config(
            &format!("${{run_cmd(\"--terragrunt-quiet\", \"echo\", \"{account}\")}}"),
            "${path_relative_to_include()}",
        );
        let generate = "{ path = \"backend.tf\", if_exists = \"overwrite\" }";
        live.file(
            &format!("{account}/root.hcl"),
            format!(
                "remote_state {{\n  backend = \"s3\"\n  generate = {generate}\n  config = {config}\n}}\n"
            ),
        );
        live.unit(&format!("{account}/net"), "", KNOWN);
    }
    let gitlab = GitLab::hosting(&live);
    gitlab.push().passed();
    let source = catalog.file("own/main.tf", read("prod")).file("hub/main.tf", read("hub")).release("v1");
    let call = |name: &str| format!("module \"m\" {{ source = \"{source}//{name}?ref=v1\" }}");
    live.unit("prod/app", "", &call("own")).unit("prod/dns", &uses("net"), &call("hub"));
    let run = gitlab.push();
    run.failed("plan:prod/app", &[r#"depends_on: ["prod/net"]"#]);
    run.failed("plan:prod/dns", &["may read the state of hub/net or prod/net", "name only that one"]);
}
