//! A stack's jobs with real tools. Each job has a checkout of its own, which is gone before the next starts.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::code::*;
use crate::gitlab_model::GitLab;
use crate::player::Player;
use crate::repo::INCLUDE_ROOT;
use crate::tools::{APPLY, BOTH, Live, Tools, find, holds};

#[test]
fn with_no_settings_a_change_needs_a_click_an_empty_plan_none_and_a_destroy_always() {
    for tools in BOTH {
        let live = Live::new(tools);
        let gitlab = GitLab::hosting(live.chain(&["net", "db", "app"]));
        let first = gitlab.player().skipping("apply:app").push().green();
        assert_eq!((first.clicked(), first.waiting()), (vec!["apply:db", "apply:net"], vec!["apply:app"]));
        assert_eq!(gitlab.push().passed().clicked(), ["apply:app"]);
        assert_eq!(live.route("app"), "/net/db/app");

        live.touch("net/main.tf").remove("db").remove("app");
        let run = gitlab.push().passed();
        assert_eq!(run.said("apply:net", &["net is up to date"]).clicked(), ["destroy:app", "destroy:db"]);
        assert_eq!(["net", "db", "app"].map(|stack| live.resources(stack).len()), [1, 0, 0]);
        gitlab.schedule().passed().said("drift-report", &["1 clean"]);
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
        let live = Live::new(tools).with_providers();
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
        assert!(!holds(&run.jobs["plan:function"].artifacts, "generated-secret"));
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
        let live = Live::new(tools);
        live.settings("review: {}");
        live.unit("app", AWKWARD, TAKES_VARIABLES);
        live.file("app/prod.tfvars", "overridden = \"file\"\n");
        Player::new(&live).play(APPLY).passed();
        assert_eq!(live.route("app"), "plan:app flag plan:app file");
        assert_eq!(fs::read_to_string(live.outside("token")).unwrap(), "apply:app\n");
    }
}

#[test]
fn a_job_is_green_only_if_the_engine_did_its_work() {
    let live = Live::new(Tools::Current);
    let ignores = "errors {\n  ignore \"all\" {\n    ignorable_errors = [\".*\"]\n  }\n}";
    let fails_to_apply = "resource \"terraform_data\" \"this\" {\n  provisioner \"local-exec\" { command = \"echo 'Apply complete! Resources:'; false\" }\n}";
    live.unit("bad-plan", ignores, "output \"x\" { value = file(\"missing\") }");
    live.unit("bad-apply", ignores, fails_to_apply);
    let hook = "terraform {\n  after_hook \"h\" {\n    commands = [\"plan\"]\n    execute = [\"sh\", \"-c\", \"exit 2\"]\n  }\n}";
    live.unit("bad-hook", hook, "");
    live.unit("frozen",
        "exclude {\n  if = get_env(\"CI_JOB_NAME\", \"\") == \"apply:frozen\"\n  no_run = true\n  actions = [\"apply\"]\n}",
        "",
    );
    let skipped = "exclude {\n  if = get_env(\"CI_JOB_NAME\", \"\") == \"plan:skipped\"\n  no_run = true\n  actions = [\"plan\"]\n}";
    let run = Player::new(live.unit("skipped", skipped, "")).play(APPLY);
    run.failed("plan:skipped", &["ran no plan"]);
    run.failed("plan:bad-plan", &["Terragrunt ignored that"])
        .failed("apply:bad-apply", &["Terragrunt ignored that"]);
    run.failed("plan:bad-hook", &["a hook that failed"]).failed("apply:frozen", &["ran no apply"]);
}

#[test]
fn a_stack_keeps_the_engine_that_it_names() {
    for tools in BOTH {
        let live = Live::new(tools);
        live.settings(
            "pipeline: {approval: none, job: {before_script: [unset TG_TF_PATH TERRAGRUNT_TFPATH]}}",
        );
        live.unit("by-name", "terraform_binary = \"terraform\"", "output \"a\" { value = 1 }");
        live.unit(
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
    let live = Live::new(Tools::Current);
    live.settings("drift: {remediate: auto}");
    let unit = "unit \"net\" {\n  source = \"../unit\"\n  path = \"net\"\n  autoinclude {\n    inputs = { upstream = \"auto\" }\n  }\n}\n";
    live.chain(&["unit"]).file("live/terragrunt.stack.hcl", unit);
    Player::new(&live).play("live --mode drift").said("drift-report", &["1 remediated"]);
    assert_eq!(live.route("live/.terragrunt-stack/net"), "auto/unit");
}

#[test]
fn a_stack_may_have_any_name_or_be_the_root() {
    let live = Live::new(Tools::Current);
    let stack = "-n 'a' $HOME;é";
    live.chain(&[stack]);
    let root = format!("{}inputs = {{ name = \"root\" }}\n", live.read("root.hcl"));
    live.file("terragrunt.hcl", root).file("main.tf", live.read(&format!("{stack}/main.tf")));
    Player::new(&live).play(APPLY).passed();
    assert_eq!([live.route(stack), live.route(".")], [&format!("/{stack}"), "/root"]);
}

#[test]
fn the_review_gate_stops_a_replacement_until_it_is_overridden_for_that_stack_and_commit() {
    let live = Live::new(Tools::Current);
    let gitlab = GitLab::hosting(live.unit("net", "", REPLACED).settings("review: {}"));
    gitlab.push().passed();
    let (before, earlier) = (live.id("net"), live.commit());

    live.input("net", "new");
    let run = gitlab.player().with("TGPIPE_ALLOW_DESTROY", &format!("net@{earlier}")).push();
    run.failed("plan:net", &["terraform_data.this", "review.allow_destroy"]);
    assert_eq!(live.id("net"), before);

    let allowed = format!("net@{}", live.git(&["rev-parse", "HEAD"]));
    run.with("TGPIPE_ALLOW_DESTROY", &allowed).retry("plan:net").passed();
    assert_ne!(live.id("net"), before);
}

#[test]
fn a_deployed_stack_whose_state_is_gone_is_not_built_again() {
    let live = Live::new(Tools::Current);
    let gitlab = GitLab::hosting(live.unit("net", "", KNOWN));
    gitlab.push().passed();
    fs::remove_file(live.state_file("net")).unwrap();
    live.input("net", "new");
    gitlab.push().failed("plan:net", &["would build a second copy", "TGPIPE_ALLOW_EMPTY_STATE=net@"]);
}

const ENCRYPTED: &str = r#"variable "passphrase" { sensitive = true }
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "aes" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.aes }
    plan { method = method.aes_gcm.aes }
  }
}
resource "terraform_data" "this" {}"#;

#[test]
fn an_encrypted_plan_is_applied_with_the_passphrase_from_a_flag_or_a_var_file() {
    let live = Live::new(Tools::Current);
    let with = |setting: &str| {
        format!(
            "terraform {{\n extra_arguments \"a\" {{\n commands = [\"init\", \"plan\", \"apply\"]\n {setting}\n }}\n}}"
        )
    };
    live.unit("flag", &with(r#"arguments = ["-var", "passphrase=made-up-for-this-test"]"#), ENCRYPTED)
        .unit("file", &with(r#"required_var_files = ["${get_terragrunt_dir()}/key.tfvars"]"#), ENCRYPTED)
        .file("file/key.tfvars", "passphrase = \"made-up-for-this-test\"");
    Player::new(&live).play("--mode apply --all").passed();
    assert!(["flag", "file"].iter().all(|stack| live.state(stack)["encrypted_data"].is_string()));
}

#[test]
fn an_encrypted_apply_is_given_only_the_variables_that_it_needs() {
    let live = Live::new(Tools::Current);
    let code = ENCRYPTED.replace("= var.passphrase", "= local.key")
        + "\nvariable \"size\" {}\nvariable \"job\" {}\noutput \"all\" { value = [var.size, var.job] }";
    let reads = format!(
        "data \"terraform_remote_state\" \"a\" {{\n backend = \"local\"\n config = {{ path = {:?} }}\n}}\n\
         output \"read\" {{ value = data.terraform_remote_state.a.outputs.id }}",
        live.outside("other.tfstate")
    );
    let state = r#"{"version": 4, "serial": 1, "outputs": {"id": {"value": "a", "type": "string"}}}"#;
    fs::write(live.outside("other.tfstate"), state).unwrap();
    for (stack, file, text) in [
        ("flags", "common.tfvars", "passphrase = \"made-up-for-this-test\" # The key\nsize = 1"),
        ("json", "common.tfvars.json", r#"{"passphrase": "made-up-for-this-test", "size": 1}"#),
        ("automatic", "terraform.tfvars", "size = 1\npassphrase = <<END\nmade-up-for-this-test\nEND\n"),
    ] {
        let common = if stack == "automatic" { "" } else { &format!("\"-var-file={file}\", ") };
        let flags = format!(r#"[{common}"-var-file=prod.tfvars", "-var=job=${{get_env("CI_JOB_NAME")}}"]"#);
        let block = format!(
            "extra_arguments \"a\" {{\n commands = [\"init\", \"plan\", \"apply\"]\n arguments = {flags}\n}}\n"
        );
        live.unit(stack, &terraform(&[&block]), &code)
            .file(&format!("{stack}/key.tf"), format!("locals {{ key = var.passphrase }}\n{reads}"))
            .file(&format!("{stack}/{file}"), text)
            .file(&format!("{stack}/prod.tfvars"), "# The passphrase is elsewhere.\nsize = 2");
    }
    let run = Player::new(&live).play("--mode apply --all").passed();
    for stack in ["flags", "json", "automatic"] {
        assert!(live.state(stack)["encrypted_data"].is_string(), "{stack}");
        assert!(run.job(&format!("apply:{stack}")).log.contains(&format!("\"plan:{stack}\"")), "{stack}");
    }
}

#[test]
fn of_two_values_for_an_ephemeral_variable_the_later_one_wins() {
    let live = Live::new(Tools::Current);
    let block = r#"extra_arguments "a" {
      commands           = ["plan", "apply"]
      arguments          = ["-var", "token=default", "-var-file=planned.tfvars"]
      required_var_files = ["${get_terragrunt_dir()}/prod.tfvars"]
    }
"#;
    let code =
        running("this", "echo ${var.token} >$HOME/token") + "\nvariable \"token\" { ephemeral = true }";
    let writes = hook("before_hook \"write\"", "plan", "touch planned.tfvars");
    live.unit("app", &terraform(&[block, &writes]), &code).file("app/prod.tfvars", "token = \"prod\"");
    Player::new(&live).play(APPLY).passed();
    assert_eq!(live.read("../token"), "prod\n");
}
