//! A merge request plans each stack on the planned outputs of the stacks before it.

use crate::code::*;
use crate::gitlab_model::GitLab;
use crate::player::Player;
use crate::repo::Run;
use crate::tools::{BOTH, Live, Tools, apply_all, holds};

/// Applies what is there, edits it on a branch, and previews that.
#[track_caller]
fn preview(live: &Live, edit: impl FnOnce()) -> Player<'_> {
    apply_all(live);
    live.branch();
    edit();
    Player::new(live).play("--base main")
}

/// Asserts that a stack's row in the report's table has each text.
#[track_caller]
fn shows(run: &Player, stack: &str, texts: &[&str]) {
    let report = run.report();
    let row = report.lines().find(|line| {
        line.starts_with('|') && line.split('|').nth(1).unwrap().contains(&format!("`{stack}`"))
    });
    assert!(
        row.is_some_and(|row| texts.iter().all(|text| row.contains(text))),
        "no {stack} {texts:?} in:\n{report}"
    );
}

#[test]
fn known_values_flow_through_dependencies_and_state_reads_and_new_stacks_need_no_mocks() {
    for tools in BOTH {
        let live = Live::new(tools);
        let reads = |stack| {
            live.state_read(stack)
                + "output \"id\" { value = \"${data.terraform_remote_state.up.outputs.id}!\" }"
        };
        live.unit("net", "", KNOWN).unit("db", &uses("net"), KNOWN).unit("dns", "", &reads("db"));
        let run = preview(&live, || {
            live.input("net", "new").append("db/main.tf", "output \"port\" { value = 5432 }\n");
            live.unit("fresh", &uses_as("db", "up = dependency.up.outputs.port + 1"), KNOWN);
            let shared = "locals { it = read_terragrunt_config(\"../shared/dns.hcl\") }\n\
                          inputs = { up = local.it.dependency.up.outputs.id }";
            live.unit("fresh-reader", "", &reads("fresh"))
                .unit("last", shared, KNOWN)
                .file("shared/dns.hcl", uses("dns"));
        });
        let run = run.passed();
        run.said("plan:last", &["new++!+"]).said("plan:fresh-reader", &["5433+!"]);
        assert!(run.report().contains("6 of 6 stacks change"), "{}", run.report());
        assert_eq!(live.id("dns"), "start++!");
    }
}

const NETWORK: &str = r#"variable "up" { default = "a" }
resource "terraform_data" "this" { input = "10.${length(var.up)}.0.0/16" }
output "id" { value = terraform_data.this.output }
output "all" { value = { name = "fixed", cidr = terraform_data.this.output } }"#;

const TAKES_A_NETWORK: &str = r#"variable "all" {
  type = object({ name = string, cidr = string, size = optional(number, 2) })
  validation {
    condition     = endswith(var.all.cidr, "/16")
    error_message = "Not a network."
  }
}
variable "hash" { type = string }
resource "terraform_data" "kept" {
  count            = var.all.size
  triggers_replace = var.all.name
}
resource "terraform_data" "subnet" { triggers_replace = cidrsubnet(var.all.cidr, 8, 1) }
resource "terraform_data" "hash" { input = var.hash }"#;

#[test]
fn an_unknown_is_real_down_to_one_field_and_its_replacement_is_gated() {
    for tools in BOTH {
        let live = Live::new(tools);
        let inputs = "all = dependency.up.outputs.all, hash = md5(dependency.up.outputs.id)";
        live.unit("net", "", NETWORK)
            .unit("db", &uses_as("net", inputs), TAKES_A_NETWORK)
            .settings("review: {}");
        let reading = "locals { all = data.terraform_remote_state.up.outputs.all }\n\
                       resource \"terraform_data\" \"kept\" { triggers_replace = local.all.name }\n\
                       resource \"terraform_data\" \"cidr\" { input = local.all.cidr }";
        live.unit("dns", "", &(live.state_read("net") + reading));
        let run = preview(&live, || _ = live.input("net", "ab"));
        run.failed("plan:db", &["terraform_data.subnet", "review.allow_destroy", "known after apply"]);
        shows(&run, "db", &["failed", "1 to update, 1 to replace"]);
        shows(&run, "dns", &["changes", "1 to update"]);
        assert!(!run.report().contains("kept"), "{}", run.report());
    }
}

#[test]
fn an_unknown_in_a_place_that_needs_a_value_defers_the_plan_but_not_its_validation() {
    for tools in BOTH {
        let live = Live::new(tools);
        let counted = "variable \"up\" {}\nresource \"terraform_data\" \"each\" { for_each = toset([var.up]) }\n\
                       output \"id\" { value = 1 }";
        let generates = "generate \"id\" {\n  path = \"id.tf\"\n  if_exists = \"overwrite\"\n  \
                         contents = \"locals { id = \\\"${dependency.up.outputs.id}\\\" }\"\n}";
        let tested = "up = dependency.up.outputs.id == \"abc\" ? \"one\" : \"other\"";
        live.unit("net", "", REPLACED).unit("counted", &uses("net"), counted).unit(
            "after",
            &uses("counted"),
            KNOWN,
        );
        live.unit("generated", &(uses("net") + generates), KNOWN).unit("misspelt", &uses("net"), counted);
        live.unit("tested", &uses_as("net", tested), KNOWN);
        let looked_up = "up = lookup({ abc = \"one\" }, dependency.up.outputs.id, \"other\")";
        live.unit("looked-up", &uses_as("net", looked_up), KNOWN);
        let run = preview(&live, || {
            live.input("net", "new").append("misspelt/main.tf", "output \"x\" { value = var.nothing }\n");
        });
        shows(&run, "counted", &["deferred", "for_each"]);
        shows(&run, "after", &["deferred"]);
        shows(&run, "generated", &["deferred", "generate"]);
        ["tested", "looked-up"].into_iter().for_each(|stack| shows(&run, stack, &["provisional"]));
        run.failed("plan:misspelt", &["nothing"]);
        assert!(run.report().contains("Changes in at least 1 stack"), "{}", run.report());
    }
}

#[test]
fn an_unknown_in_a_provider_defers_the_plan() {
    let live = Live::new(Tools::Current).with_providers();
    live.unit("net", "", REPLACED);
    let provider =
        "variable \"up\" {}\nlocals { region = var.up }\nprovider \"aws\" { region = local.region }";
    let run = preview(&live, || _ = live.input("net", "new").unit("app", &uses("net"), provider));
    shows(&run.passed(), "app", &["deferred", "provider"]);
}

#[test]
fn a_deleted_or_misspelt_output_fails_its_users_even_under_mocks() {
    let live = Live::new(Tools::Current);
    let mocks = "config_path = \"../net\"\nmock_outputs = { id = \"MOCK\" }\nmock_outputs_merge_strategy_with_state = \"shallow\"";
    let reading = "output \"id\" { value = data.terraform_remote_state.up.outputs.id }";
    live.unit("net", "", KNOWN).unit("plain", &uses("net"), KNOWN).unit(
        "reader",
        "",
        &(live.state_read("net") + reading),
    );
    live.unit(
        "mocked",
        &format!("dependency \"up\" {{\n{mocks}\n}}\ninputs = {{ up = dependency.up.outputs.id }}"),
        KNOWN,
    );
    let run = preview(&live, || {
        live.unit("net", "", &KNOWN.replace("output \"id\"", "output \"name\""));
        live.unit("new", "", KNOWN).unit("misspelt", &uses_as("new", "up = dependency.up.outputs.di"), KNOWN);
    });
    ["plain", "reader", "mocked", "misspelt"].into_iter().for_each(|stack| shows(&run, stack, &["failed"]));
}

#[test]
fn a_changed_secret_passes_as_unknown_and_a_previews_plan_cannot_be_applied() {
    for tools in BOTH {
        let live = Live::new(tools);
        let secret = "variable \"up\" { default = \"start\" }\noutput \"id\" {\n  value = sha1(var.up)\n  sensitive = true\n}";
        let keeps = terraform(&[
            &extra_arguments("plan", &["-out", "tfplan"]),
            &hook("after_hook \"keep\"", "plan", "cp tfplan $HOME/kept.tfplan"),
        ]);
        live.unit("net", "", secret).unit("db", &(uses("net") + &keeps), KNOWN);
        let run = preview(&live, || _ = live.input("net", "new")).passed();
        shows(&run, "db", &["changes", "1 to update"]);
        let hash = "c2a6b03f190dfb2b4aa91f8af8d477a9bc3401dc";
        assert!(run.jobs.values().all(|job| !holds(&job.artifacts, hash) && !job.log.contains(hash)));

        let (mut apply, before) = (live.command("terragrunt"), live.state("db"));
        Run::of(apply.arg("apply").arg(live.outside("kept.tfplan")).current_dir(live.root.join("db")))
            .exits(1);
        assert_eq!(live.state("db"), before);
    }
}

#[test]
fn the_merge_is_previewed_with_what_is_pending_upstream_and_a_conflict_is_named() {
    let live = Live::new(Tools::Current);
    let gitlab =
        GitLab::hosting(live.unit("db", "", KNOWN).unit("app", &uses("db"), KNOWN).unit("dns", "", KNOWN));
    gitlab.push().passed();
    live.git(&["branch", "behind"]);
    live.file("app/audit.tf", ONE_MORE);
    gitlab.push().passed();
    live.input("db", "large").input("dns", "new");
    gitlab.player().without_clicks().push().green();
    let lacking = live.git(&["rev-parse", "--short=7", "HEAD"]);

    live.git(&["switch", "-q", "behind"]);
    live.append("app/main.tf", "output \"own\" { value = 1 }\n");
    let run = gitlab.merge_request().passed();
    let report = run.said("plan:app", &["large+"]).report();
    assert!(report.contains("Nothing is destroyed") && !run.jobs.contains_key("plan:dns"), "{report}");
    for stack in ["db", "dns"] {
        assert!(report.contains(&format!("`{stack}` is pending: it lacks {lacking}")), "{report}");
    }

    live.input("dns", "other");
    assert!(gitlab.merge_request().report().contains("preview of the branch alone"));
}

#[test]
fn values_are_shown_on_request_and_secrets_never() {
    let mut live = Live::new(Tools::Current);
    let code = r#"variable "up" {}
variable "key" { default = "first" }
resource "terraform_data" "task" { input = { image = var.up, key = "x-${var.key}", word = sensitive("${var.up}-hush") } }
resource "terraform_data" "keyed" { for_each = toset([var.key]) }"#;
    live.unit("app", "inputs = { up = \"shop:1.4\" }", code).settings("report: {values: true}");
    apply_all(&live);
    live.env("CI_DATABASE_URL", "made-up-masked-value").branch();
    live.unit("app", "inputs = { up = \"shop:1.5\", key = get_env(\"CI_DATABASE_URL\") }", code);
    let run = Player::new(&live).play("--base main").passed();
    let report = run.report();
    assert!(
        report.lines().any(|line| ["input.image", "shop:1.4", "shop:1.5"].iter().all(|it| line.contains(it))),
        "{report}"
    );
    for secret in ["hush", "made-up-masked-value"] {
        assert!(run.jobs.values().all(|job| !holds(&job.artifacts, secret)), "{secret} in:\n{report}");
    }
}
