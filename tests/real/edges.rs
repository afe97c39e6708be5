//! A plan job sees the states that a stack really reads, and fails if the graph lacks such an edge.

use crate::code::*;
use crate::gitlab_model::GitLab;
use crate::repo::Repo;
use crate::tools::{Live, Tools};

/// A block that calls a module in another repository, which reads a stack's state.
fn hidden_read(live: &Live, catalog: &Repo, stack: &str) -> String {
    let output = "output \"id\" { value = data.terraform_remote_state.up.outputs.id }";
    catalog.file("main.tf", live.state_read(stack) + output).commit();
    catalog.git(&["tag", "v1"]);
    let source = format!("git::file://{}?ref=v1", catalog.root.display());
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
