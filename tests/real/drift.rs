//! Drift pipelines, run whole.

use std::fs;

use crate::code::*;
use crate::gitlab_model::GitLab;
use crate::player::{Player, Status};
use crate::server::{Reply, Server};
use crate::tools::{BOTH, Live, Tools, apply_all};

const DRIFT: &str = "--mode drift";
const CHAIN: &str = include_str!("../fixtures/plans/chain.tf");

fn change_by_hand(live: &Live, stack: &str) {
    fs::write(live.state_file(stack), live.state(stack).to_string().replace("\"start\"", "\"by hand\""))
        .unwrap();
}

fn is_changed_by_hand(live: &Live, stack: &str) -> bool {
    live.state(stack).to_string().contains("by hand")
}

#[test]
fn drift_fails_the_pipeline_and_is_told_from_a_failure() {
    let live = Live::new(Tools::Current);
    apply_all(live.unit("net", "", KNOWN).unit("db", "", KNOWN).settings("drift: {concurrency: 1}"));
    change_by_hand(&live, "net");
    let webhook = Server::start(|_| Reply::new(200, "ok"));
    let run = Player::new(&live).with("TGPIPE_DRIFT_WEBHOOK", &webhook.url).play(DRIFT);
    assert_eq!(run.status(), Status::Failed);
    assert!(run.artifact("drift-report", "drift-report.md").contains("terraform_data.this"));
    assert!(webhook.requests()[0].body.contains("net") && is_changed_by_hand(&live, "net"));

    live.unit("broken", "", "output \"x\" { value = var.missing }");
    Player::new(&live).play(DRIFT).failed("drift-report", &["1 drifted, 1 failed, 1 clean"]);
}

#[test]
fn automatic_remediation_undoes_drift_but_applies_no_pending_change() {
    let live = Live::new(Tools::Current);
    live.unit("net", "", KNOWN).unit("waits", "", KNOWN).settings("drift: {remediate: auto}");
    let gitlab = GitLab::hosting(&live);
    gitlab.push().passed();
    live.input("waits", "not approved");
    gitlab.player().without_clicks().push().green();
    change_by_hand(&live, "net");
    assert_eq!(
        gitlab.schedule().said("drift-report", &["1 pending", "1 remediated"]).status(),
        Status::Passed
    );
    assert_eq!((is_changed_by_hand(&live, "net"), &*live.id("waits")), (false, "start+"));
}

#[test]
fn approved_remediation_applies_only_drift_that_is_still_there() {
    let live = Live::new(Tools::Old);
    apply_all(live.unit("net", "", KNOWN).settings("drift: {remediate: manual}"));
    change_by_hand(&live, "net");
    let run = Player::new(&live).without_clicks().play(DRIFT);
    assert!(is_changed_by_hand(&live, "net"));
    let run = run.click("remediate:net");
    assert!(!is_changed_by_hand(&live, "net"));
    run.retry("remediate:net").said("remediate:net", &["No drift is left"]);
}

#[test]
fn what_follows_from_an_ignored_difference_is_ignored_too_and_never_reverted() {
    let through_a_module = r#"variable "size" { default = 1 }
module "m" {
  source   = "./m"
  for_each = toset(["a.\"]"])
  size     = var.size
}
resource "terraform_data" "outer" { input = values(module.m)[0].direct }
output "text" { value = "size ${values(module.m)[0].known}" }"#;
    let changes = [
        ("ignored", "size = 2"),
        ("label", "size = 2, label = \"x\""),
        ("owner", "size = 2, owner = \"x\""),
        ("replaced", "generation = 2"),
        ("module", "size = 2"),
    ];
    for tools in BOTH {
        let live = Live::new(tools);
        changes.iter().for_each(|(stack, _)| _ = live.unit(stack, "", CHAIN));
        live.unit("module", "", through_a_module).file("module/m/main.tf", CHAIN);
        apply_all(&live);
        for (stack, inputs) in changes {
            live.append(&format!("{stack}/terragrunt.hcl"), &format!("inputs = {{ {inputs} }}\n"));
        }
        live.settings(
            r"drift: {remediate: auto, ignore: ['(module\.m\[.*\]\.)?terraform_data\.this\.input\.size']}",
        );
        let run = Player::new(&live).play(DRIFT);
        run.said("drift:ignored", &["No drift"]).said("drift:module", &["No drift"]);
        run.said("drift:label", &["output.label"]).said("drift:owner", &["input.tags.owner"]);
        run.failed("remediate:owner", &["ignore_changes"])
            .failed("remediate:replaced", &["replace terraform_data.this"]);
    }
}
