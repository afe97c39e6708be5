//! `runner: tgpipe` with real tools. Each job has a checkout of its own, which is gone before the next starts.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use crate::player::{self, Player, Status};
use crate::repo::{INCLUDE_ROOT, Run};
use crate::tools::{Live, Tools, find};

const APPLY: &str = "--mode apply";
const BOTH: [Tools; 2] = [Tools::Current, Tools::Old];

fn live(tools: Tools, settings: &str) -> Live {
    let live = Live::new(tools).with_tgpipe();
    live.settings(&format!("pipeline:\n  runner: tgpipe\n{settings}"));
    live
}

fn stack(live: &Live, path: &str, config: &str, code: &str) {
    live.config(path, &format!("{INCLUDE_ROOT}{config}\n"))
        .file(&format!("{path}/main.tf"), format!("{code}\n"));
}

#[test]
fn a_change_needs_a_click_an_empty_plan_none_and_a_destroy_always() {
    for tools in BOTH {
        let live = live(tools, "  approval: changes");
        live.chain(&["net", "db"]);
        assert_eq!(Player::new(&live).play(APPLY).passed().clicked(), ["apply:db", "apply:net"]);
        assert_eq!(live.route("db"), "/net/db");
        let base = live.commit();
        live.touch("net/main.tf").remove("db");
        let run = Player::new(&live).play(&format!("{APPLY} --base {base}")).passed();
        assert_eq!(run.said("apply:net", &["net is up to date"]).clicked(), ["destroy:db"]);
        assert_eq!(live.state("db")["resources"], serde_json::json!([]));
    }
}

const UPLOADS: &str = r#"variable "checkout" {}
variable "target" {}
data "archive_file" "code" {
  type        = "zip"
  output_path = "${path.module}/code.zip"
  source {
    filename = "new-code"
    content  = "new"
  }
}
locals {
  sources = {
    relative = data.archive_file.code.output_path
    absolute = abspath(data.archive_file.code.output_path)
    hook     = "${var.checkout}/built/by-hook"
  }
}
resource "local_file" "upload" {
  for_each = local.sources
  source   = each.value
  filename = "${var.target}/${each.key}"
}"#;

const BUILDS: &str = r#"terraform {
  source = "../module"
  before_hook "build" {
    commands    = ["plan"]
    working_dir = get_repo_root()
    execute     = ["sh", "-c", "mkdir built && echo new-code >built/by-hook"]
  }
}
generate "credentials" {
  path      = "credentials.txt"
  if_exists = "overwrite"
  contents  = "generated-secret"
}
inputs = { checkout = get_repo_root(), target = "${get_env("HOME")}/uploads" }"#;

#[test]
fn what_the_plan_built_is_deployed_with_providers_from_the_cache() {
    for tools in BOTH {
        let live = live(tools, "").with_providers();
        live.config("function", &format!("{INCLUDE_ROOT}{BUILDS}\n"))
            .file("function/code.zip", "old")
            .file("module/main.tf", UPLOADS);
        let cache = live.outside("cache");
        fs::create_dir(&cache).unwrap();
        let restore_cache = |_: &str, checkout: &Path| {
            fs::create_dir_all(checkout.join(".tgpipe")).unwrap();
            symlink(&cache, checkout.join(".tgpipe/providers")).unwrap();
        };
        let run = Player::new(&live).meddling(restore_cache).play(APPLY).passed();
        for upload in ["relative", "absolute", "hook"] {
            let content = fs::read(live.outside("uploads").join(upload)).unwrap();
            assert!(String::from_utf8_lossy(&content).contains("new-code"), "{upload}");
        }
        run.said("plan:function", &["Installing hashicorp/archive"])
            .said("apply:function", &["from the shared cache"]);
        assert!(!run.jobs["apply:function"].log.contains("Installing"));
        let mut search = live.command("grep");
        Run::of(search.args(["-r", "generated-secret"]).arg(&run.jobs["plan:function"].artifacts)).exits(1);
        assert_eq!(
            fs::read_dir(live.outside("builds")).unwrap().count(),
            0,
            "a link to the old checkout is left"
        );
    }
}

const AWKWARD: &str = r#"locals { who = run_cmd("echo", "{ printed") }
terraform {
  extra_arguments "variables" {
    commands           = get_terraform_commands_that_need_vars()
    arguments          = ["-var", "flag=flag", "-lock-timeout", "5m"]
    required_var_files = ["${get_terragrunt_dir()}/prod.tfvars"]
  }
  extra_arguments "status" {
    commands  = ["plan"]
    arguments = ["-detailed-exitcode", "-out=own.tfplan"]
  }
  after_hook "print" {
    commands = ["plan"]
    execute  = ["sh", "-c", "test -s own.tfplan && echo '{ printed too'"]
  }
}
generate "job" {
  path      = "job.auto.tfvars"
  if_exists = "overwrite"
  contents  = "generated = \"${get_env("CI_JOB_NAME")}\""
}
inputs = { job = get_env("CI_JOB_NAME"), overridden = "input", token = get_env("CI_JOB_NAME") }"#;

const TAKES_VARIABLES: &str = r#"variable "job" {}
variable "flag" {}
variable "generated" {}
variable "overridden" {}
variable "token" {
  ephemeral = true
  default   = "withheld"
}
resource "terraform_data" "this" {
  provisioner "local-exec" { command = "echo ${var.token} >$HOME/token" }
}
output "route" { value = "${var.job} ${var.flag} ${var.generated} ${var.overridden}" }"#;

#[test]
fn inputs_that_differ_between_jobs_and_commands_that_print_fail_nothing() {
    for tools in BOTH {
        let live = live(tools, "review: {}");
        stack(&live, "app", AWKWARD, TAKES_VARIABLES);
        live.file("app/prod.tfvars", "overridden = \"file\"\n");
        Player::new(&live).play(APPLY).passed();
        assert_eq!(live.route("app"), "plan:app flag plan:app file");
        assert_eq!(fs::read_to_string(live.outside("token")).unwrap(), "apply:app\n");
    }
}

#[test]
fn a_job_is_green_only_if_the_engine_did_its_work() {
    let live = live(Tools::Current, "");
    let ignores = "errors {\n  ignore \"all\" {\n    ignorable_errors = [\".*\"]\n  }\n}";
    let fails_to_apply = "resource \"terraform_data\" \"this\" {\n  provisioner \"local-exec\" { command = \"echo 'Apply complete! Resources:'; false\" }\n}";
    stack(&live, "bad-plan", ignores, "output \"x\" { value = file(\"missing\") }");
    stack(&live, "bad-apply", ignores, fails_to_apply);
    let hook = "terraform {\n  after_hook \"h\" {\n    commands = [\"plan\"]\n    execute = [\"sh\", \"-c\", \"exit 2\"]\n  }\n}";
    stack(&live, "bad-hook", hook, "");
    stack(
        &live,
        "frozen",
        "exclude {\n  if = get_env(\"CI_JOB_NAME\", \"\") == \"apply:frozen\"\n  no_run = true\n  actions = [\"apply\"]\n}",
        "",
    );
    let run = Player::new(&live).play(APPLY);
    run.failed("plan:bad-plan", &["Terragrunt ignored that"])
        .failed("apply:bad-apply", &["Terragrunt ignored that"]);
    run.failed("plan:bad-hook", &["a hook that failed"]).failed("apply:frozen", &["ran no apply"]);
}

#[test]
fn a_plan_on_mocks_is_not_applied_once_there_are_real_outputs() {
    let live = live(Tools::Current, "");
    live.chain(&["net", "db"]).commit();
    let apply_net_meanwhile = |name: &str, _: &Path| {
        if name == "apply:db" {
            Player::new(&live).play_generated(&live.pipeline("--mode apply --filter net")).passed();
        }
    };
    let run = Player::new(&live)
        .meddling(apply_net_meanwhile)
        .play_generated(&live.pipeline("--mode apply --filter db"));
    run.said("plan:db", &["rests on mock outputs"]).failed("apply:db", &["holds mock outputs"]);
}

const SLOW: &str = r#"resource "terraform_data" "first" {}
resource "terraform_data" "slow" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "touch $HOME/half-way; sleep 120" }
}
resource "terraform_data" "last" { depends_on = [terraform_data.slow] }"#;

#[test]
fn a_cancelled_apply_writes_its_state_and_fails() {
    for tools in BOTH {
        let live = live(tools, "  approval: none");
        stack(&live, "net", "", SLOW);
        live.commit();
        let (pipeline, mut variables) = (live.pipeline(APPLY), BTreeMap::new());
        player::declare(&pipeline.jobs["apply:net"]["variables"], &mut variables);
        let mut script = player::script(&live, "apply:net", &pipeline.jobs["apply:net"], &live.root);
        let mut job = script.envs(variables).process_group(0).stdout(Stdio::piped()).spawn().unwrap();
        while !live.outside("half-way").exists() && job.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_millis(50));
        }
        // A runner signals the job's whole group.
        Run::of(live.command("bash").args(["-c", &format!("kill -TERM -- -{}", job.id())])).ok();
        let ended = job.wait_with_output().unwrap();
        let log = String::from_utf8_lossy(&ended.stdout);
        assert!(!ended.status.success() && log.contains("error: the job was cancelled"), "{log}");
        let state = live.state("net").to_string();
        assert!(state.contains("\"first\"") && !state.contains("\"last\""), "{state}");
    }
}

#[test]
fn a_plan_that_needs_what_this_run_brings_is_deferred_and_a_misspelt_one_is_not() {
    for tools in BOTH {
        let live = live(tools, "");
        live.chain(&["net"]);
        Player::new(&live).play(APPLY).passed();
        let uses = |stack: &str, output: &str| {
            format!(
                "dependency \"up\" {{ config_path = \"../{stack}\" }}\ninputs = {{ a = dependency.up.outputs.{output} }}"
            )
        };
        let reads = |stack: &str, output: &str| {
            let (state, used) =
                (live.state_file(stack), format!("data.terraform_remote_state.up.outputs.{output}"));
            let read = format!(
                "data \"terraform_remote_state\" \"up\" {{\n  backend = \"local\"\n  config = {{ path = {state:?} }}\n}}"
            );
            format!("{read}\noutput \"a\" {{ value = {used} }}")
        };
        live.append("net/main.tf", "output \"cidr\" { value = 1 }\n");
        stack(&live, "new", "", "output \"a\" { value = 1 }");
        stack(&live, "uses-output", &uses("net", "cidr"), "output \"a\" { value = 1 }");
        stack(&live, "uses-deferred", &uses("uses-output", "a"), "");
        stack(&live, "indexes", &uses("net", "cidr").replace(".cidr", "[\"cidr\"]"), "");
        stack(&live, "reads-output", "", &reads("net", "cidr"));
        stack(&live, "reads-new", "", &reads("new", "a"));
        stack(&live, "misspelt", &uses("new", "b"), "");
        let run = Player::new(&live).play("");
        for stack in ["uses-output", "uses-deferred", "indexes", "reads-output", "reads-new"] {
            run.said(&format!("plan:{stack}"), &["is deferred"]);
        }
        assert_eq!(run.jobs["plan:misspelt"].status, Status::Failed);
        assert!(run.report().contains("1 failed, 5 deferred."), "{}", run.report());
    }
}

#[test]
fn a_stack_keeps_the_engine_that_it_names() {
    for tools in BOTH {
        let live = live(tools, "");
        live.settings("pipeline: {runner: tgpipe, approval: none, job: {before_script: [unset TG_TF_PATH TERRAGRUNT_TFPATH]}}");
        stack(&live, "by-name", "terraform_binary = \"terraform\"", "output \"a\" { value = 1 }");
        stack(
            &live,
            "by-path",
            &format!("terraform_binary = {:?}", find("terraform")),
            "output \"a\" { value = 1 }",
        );
        let run = Player::new(&live).play(APPLY).passed();
        ["apply:by-name", "apply:by-path"]
            .into_iter()
            .for_each(|job| _ = run.said(job, &["Terraform has been"]));
    }
}

#[test]
fn a_unit_of_a_stack_file_gets_its_autoinclude_and_its_drift_undone() {
    let live = live(Tools::Current, "drift: {remediate: auto}");
    let unit = "unit \"net\" {\n  source = \"../unit\"\n  path = \"net\"\n  autoinclude {\n    inputs = { upstream = \"auto\" }\n  }\n}\n";
    live.chain(&["unit"]).file("live/terragrunt.stack.hcl", unit);
    Player::new(&live).play("live --mode drift").said("drift-report", &["1 remediated"]);
    assert_eq!(live.route("live/.terragrunt-stack/net"), "auto/unit");
}
