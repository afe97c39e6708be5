//! An apply is refused if something that its plan used has changed since.

use std::fs;
use std::path::Path;

use crate::code::*;
use crate::gitlab_model::GitLab;
use crate::player::Player;
use crate::repo::{INCLUDE_ROOT, Repo};
use crate::tools::{APPLY, BOTH, Live, Tools};

#[test]
fn a_plan_on_outputs_that_have_changed_is_refused_however_it_read_them() {
    for tools in BOTH {
        let live = Live::new(tools);
        let with_constant = format!("{REPLACED}output \"region\" {{ value = \"north\" }}");
        let reading =
            "resource \"terraform_data\" \"this\" { input = data.terraform_remote_state.up.outputs.id }";
        let shared = "locals { shared = read_terragrunt_config(\"../shared/net.hcl\") }\n\
                      inputs = { up = local.shared.dependency.up.outputs.id }";
        live.unit("net", "", &with_constant).unit("direct", &uses("net"), KNOWN);
        live.unit("state", "", &(live.state_read("net") + reading));
        live.unit("indirect", shared, KNOWN).file("shared/net.hcl", uses("net"));
        live.unit("constant", &uses_as("net", "up = dependency.up.outputs.region"), KNOWN);
        let asks = "dependencies { paths = [\"../net\"] }\ninputs = { up = run_cmd(\"--terragrunt-quiet\", \"sh\", \"-c\", \
                    \"cd ../net && terragrunt output -raw id | tail -n 1\") }";
        live.unit("command", asks, KNOWN);
        let run = Player::new(&live).clicking(|name| name == "apply:net").play(APPLY).green();

        live.input("net", "other");
        Player::new(&live).play(&format!("{APPLY} --filter net")).passed();
        let run = run.click_the_rest();
        for stack in ["direct", "state", "indirect", "command"] {
            let retry = format!("retry `plan:{stack}`");
            run.failed(
                &format!("apply:{stack}"),
                &["outputs of net have changed", "nothing was changed", &retry],
            );
            assert!(!live.state_file(stack).exists());
        }
        assert_eq!(live.id("constant"), "north+");
    }
}

#[test]
fn a_module_that_moves_before_the_click_is_not_deployed() {
    let (live, catalog) = (Live::new(Tools::Current), Repo::new());
    catalog.file("m/main.tf", running("this", "cp ${path.module}/data.txt $HOME/deployed"));
    catalog.file("m/data.txt", "planned").commit();
    let source = format!("source = \"git::file://{}//m?ref=main\"\n", catalog.root.display());
    live.config("by-terragrunt", &format!("{INCLUDE_ROOT}{}", terraform(&[&source])));
    live.unit("by-module", "", &format!("module \"m\" {{\n{source}}}"));
    catalog.config("m", INCLUDE_ROOT).commit();
    live.file("live/terragrunt.stack.hcl", format!("unit \"app\" {{\n{source}path = \"app\"\n}}\n"));
    let run = Player::new(live.settings("sources: {fetch: true}")).without_clicks().play(APPLY).green();

    catalog.file("m/data.txt", "never planned").commit();
    let run = run.click_the_rest();
    run.failed("apply:by-terragrunt", &["nothing was changed"])
        .failed("apply:by-module", &["nothing was changed"]);
    run.failed("apply:live/.terragrunt-stack/app", &["`unit.source`", "nothing was changed"]);
    assert!(!live.outside("deployed").exists());
}

#[test]
fn an_apply_reaches_the_state_of_its_plan_or_none() {
    let live = Live::new(Tools::Current);
    let spaces =
        r#"terraform.tfstate", workspace_dir = "${get_env("HOME")}/spaces/${path_relative_to_include()}" }"#;
    live.file("root.hcl", live.read("root.hcl").replace("terraform.tfstate\" }", spaces));
    let select = |commands| {
        terraform(&[&hook("before_hook \"space\"", commands, "tofu workspace select -or-create blue")])
    };
    live.unit("plan-only", &select("plan"), KNOWN).unit("both", &select("plan apply"), KNOWN);
    let by_job = live.read("root.hcl").replace("path_relative_to_include()", "get_env(\"CI_JOB_ID\", \"\")");
    live.config("by-job", &by_job).file("by-job/main.tf", KNOWN);

    let run = Player::new(&live).play(APPLY);
    run.failed("apply:plan-only", &["another state: its workspace"])
        .failed("apply:by-job", &["another state"]);
    assert!(!live.state_file("plan-only").exists() && !live.state_file("both").exists());
    assert!(
        fs::read_to_string(live.outside("spaces/both/blue/terraform.tfstate")).unwrap().contains("start+")
    );
}

#[test]
fn the_lock_file_of_the_plan_wins_over_an_upgrade() {
    let mut live = Live::new(Tools::Current).with_providers();
    let (mirror, config) = (live.outside("mirror"), live.outside("engine.tfrc"));
    let provider = "registry.opentofu.org/hashicorp/local";
    let installed = Path::new(&std::env::var("PROVIDERS").unwrap()).join(provider).join("2.9.0");
    let release = |version: &str| {
        fs::create_dir_all(mirror.join(provider)).unwrap();
        let mut copy = std::process::Command::new("cp");
        assert!(
            copy.arg("-RL")
                .arg(&installed)
                .arg(mirror.join(provider).join(version))
                .status()
                .unwrap()
                .success()
        );
    };
    fs::write(
        &config,
        format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n"),
    )
    .unwrap();
    let target = live.outside("written");
    live.env("TF_VAR_target", target.to_str().unwrap());
    let code = "variable \"target\" {}\nresource \"local_file\" \"this\" {\n  filename = var.target\n  content = \"x\"\n}";
    live.unit("app", &terraform(&[&extra_arguments("init", &["-upgrade"])]), code);

    release("2.9.0");
    let run = Player::new(&live).without_clicks().play(APPLY).green();
    release("2.9.1");
    assert!(!run.click_the_rest().passed().job("apply:app").log.contains("2.9.1"));
    assert!(live.outside("written").exists());
}

#[test]
fn a_damaged_or_missing_bundle_applies_nothing() {
    let live = Live::new(Tools::Current);
    let builds = terraform(&[&hook("before_hook \"build\"", "plan", "echo new >package.txt")]);
    let stacks = ["emptied", "removed", "expired"];
    for stack in stacks {
        live.unit(stack, &builds, &running("this", "cp package.txt $HOME/deployed"));
        live.file(&format!("{stack}/package.txt"), "old");
    }
    let damage = |job: &str, checkout: &Path| {
        let bundle = || fs::read_dir(checkout.join(".tgpipe/plans")).unwrap().next().unwrap().unwrap().path();
        match job {
            "apply:emptied" => fs::write(bundle().join("copy.tar"), "").unwrap(),
            "apply:removed" => fs::remove_file(bundle().join("copy.tar")).unwrap(),
            "apply:expired" => fs::remove_dir_all(checkout.join(".tgpipe")).unwrap(),
            _ => {}
        }
    };
    let run = Player::new(&live).meddling(damage).play(APPLY);
    run.failed("apply:emptied", &["damaged"]).failed("apply:removed", &["damaged"]);
    run.failed("apply:expired", &["there is no saved plan"]);
    assert!(!live.outside("deployed").exists());
}

#[test]
fn a_stale_plan_is_said_to_have_changed_nothing() {
    for tools in BOTH {
        let live = Live::new(tools);
        let gitlab = GitLab::hosting(live.unit("db", "", KNOWN));
        let (older, newer) =
            (gitlab.player().without_clicks().push(), gitlab.player().without_clicks().push());
        older.click("apply:db").passed();
        let newer = newer.click("apply:db");
        newer.failed("apply:db", &["nothing was changed", "retry `plan:db`"]);
        newer.retry("plan:db").retry("run:db").passed().said("apply:db", &["db is up to date"]);
    }
}
