//! The scripts of templates/jobs.yml, one job at a time, in a plain POSIX shell that refuses unset variables.

use std::fs;

use serde_json::json;

use crate::repo::Run;
use crate::server::{Reply, Server};
use crate::tools::{Live, Tools, find, text, yaml};

const TOKEN: &str = "job-token-for-the-test";

/// Runs a hidden job as the job `ACTION:STACK`.
fn job(live: &Live, action: &str, stack: &str, variables: &[(&str, &str)]) -> Run {
    let jobs = yaml(include_str!("../../templates/jobs.yml"));
    let steps = jobs[format!(".terragrunt-{action}")]["script"].as_array().unwrap();
    let script: Vec<_> = steps.iter().map(|step| step.as_str().unwrap()).collect();
    let shared = jobs[".terragrunt-job"]["variables"].as_object().unwrap();
    Run::of(
        live.command(text(&find("sh")))
            .args(["-uc", &script.join("\n")])
            .envs(shared.iter().map(|(name, value)| (name, value.as_str().unwrap())))
            .envs([("STACK_PATH", stack), ("STACK_NAME", stack), ("TGPIPE_MODE", "apply")])
            .env("CI_JOB_NAME", format!("{action}:{stack}"))
            .env("CI_PROJECT_DIR", &live.root)
            .envs(variables.iter().copied()),
    )
}

#[test]
fn plan_mode_saves_nothing_to_apply() {
    let live = Live::new(Tools::Current);
    live.chain(&["net"]).push();
    job(&live, "plan", "net", &[("TGPIPE_MODE", "plan")]).ok();
    job(&live, "apply", "net", &[]).exits(1).says(&["there is no saved plan"]);
    assert!(!live.state_file("net").exists());
}

#[test]
fn an_overriding_variable_fails_the_job() {
    let live = Live::new(Tools::Current);
    live.chain(&["net", "db"]).push();
    let (path, name) = (("STACK_PATH", "net"), ("STACK_NAME", "net"));
    for variables in [&[path, name][..], &[path], &[name], &[("STACK_PATH", "")]] {
        job(&live, "plan", "db", variables).exits(1).says(&["overridden"]);
    }
}

#[test]
fn a_stack_that_terragrunt_skips_is_not_taken_for_planned() {
    let live = Live::new(Tools::Current);
    let exclude = "exclude {\n  if = true\n  no_run = true\n  actions = [\"plan\"]\n}\n";
    live.chain(&["net"]).append("net/terragrunt.hcl", exclude);
    job(&live, "plan", "net", &[]).exits(1).says(&["Terragrunt wrote no plan"]);
}

#[test]
fn an_apply_that_terragrunt_skips_or_that_fails_does_not_pass() {
    let live = Live::new(Tools::Current);
    let exclude =
        "exclude {\n  if = get_env(\"FROZEN\", \"\") != \"\"\n  no_run = true\n  actions = [\"apply\"]\n}\n";
    live.chain(&["net"]).append("net/terragrunt.hcl", exclude);
    job(&live, "plan", "net", &[]).ok();
    job(&live, "apply", "net", &[("FROZEN", "yes")]).exits(1).says(&["Terragrunt applied nothing"]);
    job(&live, "apply", "net", &[]).ok();
    job(&live, "apply", "net", &[]).exits(1).prints(&["stale"]);
}

#[test]
fn review_needs_tgpipe() {
    let live = Live::new(Tools::Current);
    live.chain(&["net"]).push();
    job(&live, "plan", "net", &[("TGPIPE_REVIEW", "true")]).exits(1).says(&["needs tgpipe"]);
}

#[test]
fn a_plan_with_mocks_is_reviewed_although_terragrunt_will_not_show_it() {
    for tools in [Tools::Current, Tools::Old] {
        let live = Live::new(tools).with_tgpipe();
        live.chain(&["net", "db"]).push();
        job(&live, "plan", "db", &[("TGPIPE_REVIEW", "true"), ("TGPIPE_MODE", "plan")]).ok();
        assert_eq!(yaml(&live.read(".tgpipe/review.json"))["create"], 1);
    }
}

#[test]
fn autoinclude_is_not_ignored() {
    let live = Live::new(Tools::Current);
    let units = r#"unit "net" {
  source = "../unit"
  path   = "net"
  autoinclude {
    inputs = { upstream = "from-autoinclude" }
  }
}
"#;
    live.chain(&["unit"]).file("live/terragrunt.stack.hcl", units);
    live.push();
    let (stack, generate) = (
        "live/.terragrunt-stack/net",
        [("STACK_GENERATE", "live"), ("TGPIPE_EXPERIMENTS", "stack-dependencies")],
    );
    job(&live, "plan", stack, &generate).ok();
    job(&live, "apply", stack, &generate).ok();
    assert_eq!(live.route(stack), "from-autoinclude/unit");
}

#[test]
fn remediation_applies_only_drift_that_was_found_and_is_still_there() {
    let live = Live::new(Tools::Old).with_tgpipe();
    live.chain(&["net"]).push();
    let remediate = || job(&live, "remediate", "net", &[("TGPIPE_REMEDIATE", "manual")]);
    remediate().exits(1);
    assert!(!live.state_file("net").exists());

    job(&live, "drift", "net", &[]).exits(3);
    remediate().ok();
    assert_eq!(live.route("net"), "/net");
    remediate().ok().prints(&["No drift is left"]);

    job(&live, "drift", "net", &[]).ok();
    assert_eq!(remediate().ok().stdout.trim(), "No drift in net.");
}

/// An apply job that has no plan, so that it stops right after the check for a newer deployment.
fn late_apply(live: &Live, reply: Reply, variables: &[(&str, &str)]) -> (Run, Server) {
    let server = Server::start(move |_| reply.clone());
    let commit = live.git(&["rev-parse", "HEAD"]);
    let gitlab = [
        ("TGPIPE_ENVIRONMENTS", "true"),
        ("CI_API_V4_URL", &server.url),
        ("CI_PROJECT_ID", "7"),
        ("CI_JOB_TOKEN", TOKEN),
        ("CI_ENVIRONMENT_NAME", "live/net"),
        ("CI_COMMIT_REF_NAME", "main"),
        ("CI_COMMIT_SHA", &commit),
    ];
    let run = job(live, "apply", "net", &[&gitlab, variables].concat()).exits(1);
    assert!(!run.stdout.contains(TOKEN) && !run.stderr.contains(TOKEN));
    (run, server)
}

const WENT_ON: &str = "there is no saved plan";

fn deployed(commit: &str) -> Reply {
    Reply::new(200, json!([{"id": 3, "ref": "main", "sha": commit, "user": {"name": "\"sha\":\"0\""}}]))
}

#[test]
fn an_apply_goes_on_only_if_it_undoes_nothing() {
    let live = Live::new(Tools::Current);
    let first = live.chain(&["net"]).push();
    let second = live.push();
    let third = live.push();
    // A runner fetches its pipeline's commit, and GitLab keeps the deployed ones.
    live.git(&["push", "-q", "origin", "HEAD:refs/environments/net/deployments/1"]);
    let at = |commit: &str, last: &str, expected: &str| {
        live.git(&["fetch", "-q", "origin", commit]);
        live.git(&["reset", "-q", "--hard", commit]);
        live.make_shallow();
        late_apply(&live, deployed(last), &[]).0.says(&[expected]);
    };
    at(&second, &second, WENT_ON);
    at(&third, &first, WENT_ON);
    at(&first, &third, "is already deployed");
    at(&first, &"1".repeat(40), "cannot tell");
    late_apply(&live, deployed(&third), &[("TGPIPE_ALLOW_OUTDATED", "true")]).0.says(&[WENT_ON]);

    live.touch("net/main.tf");
    let rewritten = live.push();
    at(&rewritten, &third, WENT_ON);
    live.push();
    at(&rewritten, &third, "not the branch's tip");
}

#[test]
fn curl_and_wget_ask_for_the_last_deployment_and_trust_nothing_else() {
    for client in ["curl", "wget"] {
        let mut live = Live::new(Tools::Current);
        let commit = live.chain(&["net"]).push();
        let bin = live.outside("few-tools");
        fs::create_dir(&bin).unwrap();
        for tool in [client, "git", "cksum", "tr", "sed", "rm", "mkdir"] {
            std::os::unix::fs::symlink(find(tool), bin.join(tool)).unwrap();
        }
        live.env("PATH", text(&bin));

        let (run, server) = late_apply(&live, deployed(&commit), &[]);
        run.says(&[WENT_ON]);
        let request = &server.requests()[0];
        assert_eq!((&*request.path, &*request.headers["job-token"]), ("/projects/7/deployments", TOKEN));
        let query = ["environment", "status", "sort"].map(|name| &request.query[name]);
        assert_eq!(query, ["live/net", "success", "desc"]);
        late_apply(&live, Reply::new(200, "[]"), &[]).0.says(&[WENT_ON]);

        let elsewhere = Server::start(|_| Reply::new(200, "[]"));
        let redirect = Reply::new(302, "").header("Location", &elsewhere.url);
        for reply in [Reply::new(401, "[]"), Reply::new(200, "<html>"), Reply::new(200, ""), redirect] {
            late_apply(&live, reply, &[]).0.says(&["cannot tell", "TGPIPE_ALLOW_OUTDATED=true"]);
        }
        assert!(elsewhere.requests().is_empty());
    }
}
