//! Mock outputs and new hooks are not applied unless someone has asked for that.

use crate::code::*;
use crate::gitlab_model::GitLab;
use crate::player::Player;
use crate::tools::{APPLY, BOTH, Live, Tools};

fn mocked(stack: &str, output: &str, more: &str) -> String {
    let mocks = "{ id = \"MOCK\", extra = \"MOCK\", tags = { extra = \"MOCK\" } }";
    format!(
        "dependency \"up\" {{\n  config_path = \"../{stack}\"\n  mock_outputs = {mocks}\n  {more}\n}}\n\
         inputs = {{ up = dependency.up.outputs.{output} }}"
    )
}

#[test]
fn only_deliberate_mocks_are_applied() {
    for tools in BOTH {
        let live = Live::new(tools);
        live.unit("net", "", KNOWN).settings("{exclude: [net], pipeline: {approval: none}}");
        live.unit("unasked", &mocked("net", "id", ""), KNOWN);
        live.unit("skips", &mocked("net", "id", "skip_outputs = true"), KNOWN);
        live.unit("disabled", &mocked("net", "id", "enabled = false"), KNOWN);
        let listed = "mock_outputs_allowed_terraform_commands = [\"plan\", \"apply\"]";
        live.unit("listed", &mocked("net", "id", listed), KNOWN);
        Player::new(&live).play(APPLY).failed("apply:unasked", &["the mock outputs of net"]);
        assert_eq!(["skips", "disabled", "listed"].map(|stack| live.id(stack)), ["MOCK+"; 3]);
        assert!(!live.state_file("unasked").exists());
    }
}

#[test]
fn a_mock_is_refused_though_only_a_command_names_its_stack_and_the_log_has_no_warning() {
    let live = Live::new(Tools::Current);
    let config = mocked("${run_cmd(\"--terragrunt-quiet\", \"echo\", \"net\")}", "id", "");
    live.unit("net", "", KNOWN).unit("app", &config, KNOWN);
    live.settings("{exclude: [net], pipeline: {approval: none}, stacks: [{match: app, depends_on: []}]}");
    let run = Player::new(&live).with("TG_LOG_LEVEL", "error").play(APPLY);
    run.failed("apply:app", &["uses the mock outputs of a dependency"]);
    assert!(!live.state_file("app").exists());
}

#[test]
fn a_mock_under_real_outputs_is_refused_only_if_it_is_used() {
    let live = Live::new(Tools::Current);
    let merged = |strategy| format!("mock_outputs_merge_strategy_with_state = \"{strategy}\"");
    live.unit("net", "", &format!("{KNOWN}output \"tags\" {{ value = {{ team = \"a\" }} }}"));
    live.unit("real", &mocked("net", "id", &merged("shallow")), KNOWN);
    live.unit("shallow", &mocked("net", "extra", &merged("shallow")), KNOWN);
    live.unit("deep", &mocked("net", "tags.extra", &merged("deep_map_only")), KNOWN);
    let run = Player::new(&live).play(APPLY);
    run.failed("plan:shallow", &["the output `extra`"]).failed("plan:deep", &["the output `tags.extra`"]);
    assert!(!run.job("plan:shallow").artifacts.join(".tgpipe/plans").exists());
    assert_eq!(live.id("real"), "start++");
}

#[test]
fn an_apply_hook_needs_a_click_when_it_or_its_script_is_new() {
    let live = Live::new(Tools::Current);
    let gitlab = GitLab::hosting(live.unit("db", "", KNOWN));
    gitlab.push().passed();
    let migrates = terraform(&[&hook("after_hook \"migrate\"", "apply", "sh migrate.sh")]);
    live.branch();
    live.unit("db", &migrates, KNOWN).file("db/migrate.sh", "touch $HOME/first");
    assert!(gitlab.merge_request().passed().report().contains("migrate"));
    let run = gitlab.player().without_clicks().merge().green();
    assert!(!live.outside("first").exists());
    run.click("apply:db").passed();
    assert!(live.outside("first").exists());

    live.touch("db/main.tf");
    assert_eq!(gitlab.push().passed().clicked(), [""; 0]);

    live.file("db/migrate.sh", "touch $HOME/second");
    assert_eq!(gitlab.player().without_clicks().push().waiting(), ["apply:db"]);
    assert!(!live.outside("second").exists());
}

#[test]
fn a_removed_stack_is_destroyed_after_its_destroy_hooks() {
    for tools in BOTH {
        let live = Live::new(tools);
        let backs_up =
            hook("before_hook \"backup\"", "destroy", "cp $STATE_DIR/db/terraform.tfstate $HOME/backup");
        let migrates = hook("after_hook \"migrate\"", "apply", "echo ran >>$HOME/migrations");
        let gitlab =
            GitLab::hosting(live.unit("db", &terraform(&[&backs_up, &migrates]), KNOWN).unit("net", "", ""));
        gitlab.push().passed();
        live.remove("db");
        assert_eq!(gitlab.push().passed().clicked(), ["destroy:db"]);
        assert!(live.read("../backup").contains("start+"));
        assert_eq!((live.resources("db"), live.read("../migrations")), (vec![], "ran\n".into()));
    }
}

#[test]
fn a_hooks_script_that_comes_with_a_new_version_of_the_source_needs_a_click() {
    let (live, catalog) = (Live::new(Tools::Current), crate::repo::Repo::new());
    let release = |tag: &str| {
        catalog.file("main.tf", KNOWN).file("scripts/migrate", format!("touch $HOME/{tag}")).commit();
        catalog.git(&["tag", tag]);
        let source = format!("source = \"git::file://{}?ref={tag}\"\n", catalog.root.display());
        live.unit(
            "db",
            &terraform(&[&source, &hook("after_hook \"migrate\"", "apply", "sh scripts/migrate")]),
            "",
        );
        live.remove("db/main.tf");
    };
    let gitlab = GitLab::hosting(&live);
    release("v1.0.0");
    gitlab.push().passed();
    release("v2.0.0");
    assert_eq!(gitlab.player().without_clicks().push().waiting(), ["apply:db"]);
    assert!(live.outside("v1.0.0").exists() && !live.outside("v2.0.0").exists());
}
