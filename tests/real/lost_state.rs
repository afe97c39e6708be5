//! An apply that cannot finish loses no state, and says how to go on.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use serde_json::json;

use crate::code::*;
use crate::player::{self, Player};
use crate::repo::Run;
use crate::server::{Reply, Server};
use crate::tools::{APPLY, BOTH, Live, Tools, wait_until};

const SLOW: &str = r#"resource "terraform_data" "first" {}
resource "terraform_data" "slow" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "touch $HOME/half-way; sleep 120" }
}
resource "terraform_data" "last" { depends_on = [terraform_data.slow] }"#;

/// Starts an apply, and returns when it is in the middle of its second resource.
fn half_way(live: &Live) -> Child {
    live.unit("net", "", SLOW).settings("pipeline: {approval: none}").commit();
    let (pipeline, mut variables) = (live.pipeline(APPLY), BTreeMap::new());
    player::declare(&pipeline.jobs["apply:net"]["variables"], &mut variables);
    let mut script = player::script(live, "apply:net", &pipeline.jobs["apply:net"], &live.root);
    let job = script.envs(variables).process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    wait_until(|| live.outside("half-way").exists());
    job
}

/// A runner signals the job's whole group.
fn signal(live: &Live, job: &Child, name: &str) {
    Run::of(live.command("bash").args(["-c", &format!("kill -{name} -- -{}", job.id())])).ok();
}

#[test]
fn a_cancelled_apply_writes_its_state_and_fails() {
    for tools in BOTH {
        let live = Live::new(tools);
        let job = half_way(&live);
        signal(&live, &job, "TERM");
        let ended = job.wait_with_output().unwrap();
        let log = String::from_utf8_lossy(&ended.stdout);
        assert!(!ended.status.success() && log.contains("error: the run was cancelled"), "{log}");
        assert_eq!(live.resources("net"), ["first", "slow"]);
    }
}

#[test]
fn the_engine_starts_nothing_new_once_its_job_is_killed() {
    for tools in BOTH {
        let live = Live::new(tools);
        let mut job = half_way(&live);
        let lock = live.state_file("net").with_file_name(".terraform.tfstate.lock.info");
        assert!(lock.exists());
        signal(&live, &job, "KILL");
        job.wait().unwrap();
        wait_until(|| !lock.exists());
        assert_eq!(live.resources("net"), ["first", "slow"]);
    }
}

#[test]
fn an_apply_stops_by_itself_before_the_jobs_time_is_up() {
    let live = Live::new(Tools::Current);
    let run = Player::new(live.unit("net", "", KNOWN)).without_clicks().play(APPLY);
    let started =
        jiff::Timestamp::from_second(UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 - 3400).unwrap();
    let run =
        run.with("CI_JOB_STARTED_AT", &started.to_string()).with("CI_JOB_TIMEOUT", "3600").click("apply:net");
    run.failed("apply:net", &["time limit"]);
    assert!(!live.state_file("net").exists());
}

/// An HTTP backend for the stack `db`, with a switch that makes it refuse requests with this method.
fn backend(live: &Live, refused: &'static str, refusal: Reply) -> (Arc<AtomicBool>, Arc<Mutex<String>>) {
    let (refuses, state) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(String::new())));
    let handles = (Arc::clone(&refuses), Arc::clone(&state));
    let server = Server::start(move |request| match &*request.method {
        method if method == refused && refuses.load(Ordering::SeqCst) => refusal.clone(),
        "GET" => Reply::new(200, state.lock().unwrap()),
        "POST" => {
            state.lock().unwrap().clone_from(&request.body);
            Reply::new(200, "")
        }
        _ => Reply::new(200, ""),
    });
    let address = format!("\"{}/db\"", server.url);
    let settings = format!("address = {address}\nlock_address = {address}\nunlock_address = {address}");
    live.config("db", "")
        .file("db/main.tf", format!("terraform {{\nbackend \"http\" {{\n{settings}\n}}\n}}\n{KNOWN}"));
    handles
}

#[test]
fn a_state_that_the_backend_refuses_is_kept_and_can_be_pushed() {
    for tools in BOTH {
        let live = Live::new(tools);
        let (refuses, state) = backend(&live, "POST", Reply::new(403, ""));
        let run = Player::new(&live).without_clicks().play(APPLY).green();
        refuses.store(true, Ordering::SeqCst);
        let run = run.click("apply:db");
        run.failed("apply:db", &["the backend refused the state", "terragrunt state push"]);
        let job = run.job("apply:db");
        let file = job.log.split_whitespace().find(|word| word.starts_with(".tgpipe/unsaved/")).unwrap();

        refuses.store(false, Ordering::SeqCst);
        let mut push = live.command("terragrunt");
        Run::of(push.args(["state", "push"]).arg(job.artifacts.join(file)).current_dir(live.root.join("db")))
            .ok();
        assert!(state.lock().unwrap().contains("start+"));
    }
}

#[test]
fn a_held_lock_is_named_with_the_command_that_lifts_it() {
    for tools in BOTH {
        let live = Live::new(tools);
        let id = "0f3a9c1e-aaaa-bbbb-cccc-123456789abc";
        let (refuses, _) = backend(&live, "LOCK", Reply::new(423, json!({"ID": id, "Who": "someone"})));
        let run = Player::new(&live).without_clicks().play(APPLY).green();
        refuses.store(true, Ordering::SeqCst);
        let command = format!("terragrunt force-unlock {id}");
        let run = run.click("apply:db");
        assert!(!run.failed("apply:db", &[&command]).job("apply:db").log.contains("may have made"));
        run.retry("plan:db").failed("plan:db", &[&command]);
    }
}

#[test]
fn the_verdict_of_a_very_large_plan_is_within_gitlabs_limit_on_a_log() {
    let live = Live::new(Tools::Current);
    fs::write(live.outside("long"), format!("{}\n", "x".repeat(999)).repeat(5_000)).unwrap();
    live.unit("big", &terraform(&[&hook("before_hook \"talk\"", "plan", "cat $HOME/long")]), KNOWN);
    let run = Player::new(&live).without_clicks().play(APPLY).green();
    assert!(run.said("plan:big", &["Planned big: 1 to create"]).job("plan:big").log.len() < 4_000_000);
}
