//! `tgpipe plan`: the previews of a merge request, on this machine.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crate::code::*;
use crate::repo::{BINARY, Run};
use crate::tools::{BOTH, Live, Tools, apply_all, wait_until};

/// A repository whose temporary files can be counted.
fn with_own_tmp(tools: Tools) -> Live {
    let mut live = Live::new(tools);
    let directory = live.outside("tmp");
    fs::create_dir(&directory).unwrap();
    live.env("TMPDIR", directory.to_str().unwrap());
    live
}

#[track_caller]
fn assert_nothing_is_left(live: &Live, status: &str) {
    let left = fs::read_dir(live.outside("tmp")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(left.filter(|name| name.to_string_lossy().contains("tgpipe"))), [""; 0]);
    assert_eq!(live.git(&["status", "--porcelain", "--ignored"]), status);
}

#[test]
fn uncommitted_edits_and_removals_are_previewed_and_nothing_is_changed() {
    for tools in BOTH {
        let live = with_own_tmp(tools);
        live.unit("net", "", REPLACED)
            .unit("db", &uses("net"), REPLACED)
            .unit("dns", "", KNOWN)
            .unit("old", "", KNOWN);
        apply_all(&live);
        live.input("net", "new").remove("old");
        let (status, state) = (live.git(&["status", "--porcelain", "--ignored"]), live.state("db"));

        let text =
            live.run("plan --base main").ok().prints(&["2 to replace, 1 to destroy", "terraform_data.this"]);
        assert!(!text.stdout.contains("dns"), "{}", text.stdout);
        let json = live.run("plan --base main --format json --jobs 1 --filter net").ok().json();
        assert_eq!([&json["stacks"][0]["path"], &json["stacks"][0]["verdict"]], ["net", "changes"]);
        assert_nothing_is_left(&live, &status);
        assert_eq!((live.state("db"), live.resources("old")), (state, vec!["this".to_owned()]));
    }
}

#[test]
fn a_failed_plan_shows_its_log_and_a_gate_fails_the_run() {
    let live = Live::new(Tools::Current);
    apply_all(live.unit("net", "", REPLACED));
    live.unit("broken", "", "output \"id\" { value = nonsense() }").unit("after", &uses("broken"), KNOWN);
    let run = live.run("plan --base main --format markdown").exits(1);
    run.says(&["The plan of broken failed", "nonsense"]).prints(&["1 failed, 1 not run"]);

    live.remove("broken").remove("after").settings("review: {}");
    live.input("net", "new").run("plan --base main").exits(1).says(&["review.allow_destroy"]);
}

#[test]
fn ctrl_c_stops_the_plans_and_removes_the_copies() {
    let live = with_own_tmp(Tools::Current);
    let waits = terraform(&[&hook("before_hook \"wait\"", "plan", "touch $HOME/started; exec sleep 120")]);
    live.unit("net", &waits, KNOWN).unit("db", &uses("net"), KNOWN).commit();
    let mut command = live.command(BINARY);
    let plan = command.args(["plan", "--all"]).process_group(0).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| live.outside("started").exists());
    Run::of(live.command("bash").args(["-c", &format!("kill -INT -- -{}", plan.id())])).ok();
    let ended = plan.wait_with_output().unwrap();
    assert!(
        !ended.status.success() && String::from_utf8_lossy(&ended.stderr).contains("cancelled"),
        "{ended:?}"
    );
    assert_nothing_is_left(&live, "");
}

#[test]
fn a_module_outside_the_repository_is_never_edited() {
    let live = with_own_tmp(Tools::Current);
    let module =
        live.state_read("net") + "output \"id\" { value = data.terraform_remote_state.up.outputs.id }";
    live.unit("net", "", KNOWN).file("../module/main.tf", module);
    let call = format!("module \"m\" {{ source = {:?} }}", live.outside("module"));
    apply_all(live.unit("app", "dependency \"up\" { config_path = \"../net\" }", &call));
    let changed_at = || fs::metadata(live.outside("module")).unwrap().modified().unwrap();
    let before = changed_at();
    live.input("net", "new").run("plan --base main").ok().prints(&["app: deferred"]);
    assert_eq!(changed_at(), before);
}
