//! Apply mode compares each stack with its last deployment, here from a mock of GitLab's API.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::bases::push;
use crate::clones::clone_of;
use crate::generated::Pipeline;
use crate::gitlab_model::{Deployment, GitLab};
use crate::repo::{Repo, Run};
use crate::server::{Reply, Request, Server};

const TOKEN: &str = "secret-job-token";
const ALL: [&str; 3] = ["apply:app", "apply:dns", "apply:vpc"];
const NONE: [&str; 0] = [];

/// `app` depends on `vpc`, and `dns` stands alone.
fn project() -> (Repo, String) {
    let repo = Repo::with_backend();
    let first = repo.stack("vpc", &[]).stack("app", &["vpc"]).stack("dns", &[]).commit();
    (repo, first)
}

fn record(stack: &str, commit: &str) -> Value {
    Deployment { branch: "change".into(), ..Deployment::by(&format!("apply:{stack}"), commit) }.row()
}

/// Newest first.
fn records(deployed: &[(&str, &str)]) -> Vec<Value> {
    let mut records = Vec::from_iter(deployed.iter().rev().map(|(stack, commit)| record(stack, commit)));
    records.reverse();
    records
}

/// Serves records that are given newest first. It does not filter them by status.
fn list(records: &[Value], request: &Request) -> Reply {
    if request.path.ends_with("/merge_requests") {
        return Reply::new(200, "[]");
    }
    let number = |name: &str| request.query.get(name).map_or(1, |number| number.parse::<usize>().unwrap());
    let wanted = request.query.get("environment");
    let matching =
        records.iter().filter(|record| wanted.is_none_or(|name| record["environment"]["name"] == *name));
    let mut rest = matching.skip((number("page") - 1) * number("per_page"));
    let page: Vec<_> = rest.by_ref().take(number("per_page")).collect();
    let next = rest.next().map(|_| (number("page") + 1).to_string());
    Reply::new(200, json!(page)).header("X-Next-Page", next.unwrap_or_default())
}

fn gitlab(records: Vec<Value>) -> Server {
    Server::start(move |request| list(&records, request))
}

/// Generates for a push whose own difference is empty, so only deployments can select anything.
fn generate(repo: &mut Repo, server: &Server) -> Run {
    attempt(repo, server).ok()
}

fn attempt(repo: &mut Repo, server: &Server) -> Run {
    let before = repo.git(&["rev-parse", "HEAD"]);
    repo.commit();
    push(repo, "change", &before);
    repo.env("CI_API_V4_URL", &format!("{}/api/v4", server.url)).env("CI_PROJECT_ID", "7");
    let run =
        repo.env("CI_JOB_TOKEN", TOKEN).env("CI_COMMIT_REF_NAME", "change").run("generate --mode apply");
    assert!(!run.stdout.contains(TOKEN) && !run.stderr.contains(TOKEN));
    run
}

/// The jobs that change infrastructure.
fn jobs(run: &Run) -> Vec<String> {
    let pipeline = Pipeline::parse(&run.stdout);
    let roles = pipeline.roles().into_iter().map(str::to_owned);
    roles.filter(|name| name.starts_with("apply:") || name.starts_with("destroy:")).collect()
}

#[test]
fn a_skipped_apply_comes_back_with_its_dependents() {
    let (mut repo, first) = project();
    repo.touch("vpc/main.tf").commit();
    repo.file("notes.txt", "unrelated").commit();
    let server = gitlab(records(&[("app", &first), ("vpc", &first), ("dns", &first)]));
    assert_eq!(jobs(&generate(&mut repo, &server)), ["apply:app", "apply:vpc"]);
    let mut requests = server.requests();
    requests.retain(|request| !request.path.ends_with("/merge_requests"));
    let [request] = &requests[..] else { panic!("one page holds them all: {requests:?}") };
    assert_eq!((&*request.method, &*request.path), ("GET", "/api/v4/projects/7/deployments"));
    assert_eq!(request.headers["job-token"], TOKEN);
    assert_eq!((&*request.query["order_by"], &*request.query["sort"]), ("updated_at", "desc"));
}

#[test]
fn a_dependent_skipped_after_its_upstream_was_applied_comes_back() {
    let (mut repo, first) = project();
    let second = repo.touch("vpc/main.tf").commit();
    let mut deployed = records(&[("vpc", &second), ("app", &first), ("vpc", &first), ("dns", &first)]);
    assert_eq!(jobs(&generate(&mut repo, &gitlab(deployed.clone()))), ["apply:app"]);
    deployed.insert(0, record("app", &second));
    assert_eq!(jobs(&generate(&mut repo, &gitlab(deployed.clone()))), NONE);
    deployed[0]["status"] = json!("failed");
    assert_eq!(jobs(&generate(&mut repo, &gitlab(deployed))), ["apply:app"]);
}

#[test]
fn a_stack_that_was_never_deployed_is_selected() {
    let (mut repo, first) = project();
    let server = gitlab(records(&[("app", &first), ("vpc", &first)]));
    assert_eq!(jobs(&generate(&mut repo, &server)), ["apply:dns"]);
    assert_eq!(jobs(&generate(&mut repo, &gitlab(Vec::new()))), ALL);
}

#[test]
fn a_skipped_destroy_comes_back_and_a_finished_one_does_not() {
    let (mut repo, first) = project();
    let second = repo.remove("dns").commit();
    for others in [&first, &second] {
        let mut deployed = records(&[("app", others), ("vpc", others), ("dns", &first)]);
        assert_eq!(jobs(&generate(&mut repo, &gitlab(deployed.clone()))), ["destroy:dns"]);
        deployed.insert(0, record("dns", &second));
        deployed[0]["deployable"]["name"] = json!("destroy:dns");
        assert_eq!(jobs(&generate(&mut repo, &gitlab(deployed))), NONE);
    }
}

#[test]
fn deployed_commits_are_fetched_though_one_is_gone() {
    let (origin, first) = project();
    let second = origin.touch("vpc/main.tf").commit();
    origin.commit();
    let server = gitlab(records(&[("app", &"12".repeat(20)), ("vpc", &second), ("dns", &first)]));
    assert_eq!(jobs(&generate(&mut clone_of(&origin, &["--depth=1"]), &server)), ["apply:app"]);
}

#[test]
fn any_failure_stops_an_apply_and_says_why() {
    let (mut repo, _) = project();
    let elsewhere = gitlab(Vec::new());
    repo.env("TGPIPE_HTTP_TIMEOUT", "10");
    let mut with_no_time = record("vpc", &"a".repeat(40));
    with_no_time["updated_at"] = json!("yesterday");
    for (reply, why) in [
        (Reply::new(401, TOKEN), "401"),
        (Reply::new(403, ""), "`read_deployments`"),
        (Reply::new(404, ""), "turn Environments on"),
        (Reply::new(429, "").header("Retry-After", 86400), "429"),
        (Reply::new(302, "").header("Location", &elsewhere.url), "redirect"),
        (Reply::new(200, "<html>Sign in</html>"), "not what was asked for"),
        (Reply::new(200, ""), "not what was asked for"),
        (Reply::new(200, json!([TOKEN])), "not what was asked for"),
        (Reply::new(200, json!([record("vpc", "--all")])), "no commit"),
        (Reply::new(200, json!([with_no_time])), "no time"),
        (Reply::new(200, " ".repeat(65 << 20)), "too large"),
    ] {
        let server = Server::start(move |_| reply.clone());
        let run = attempt(&mut repo, &server).exits(2);
        assert_eq!(
            run.says(&["cannot read the deployments", why, "`pipeline.environments: false`"]).stdout,
            ""
        );
        assert_eq!(server.requests().len(), 1, "{why}");
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_server_that_stays_down_busy_or_silent_is_tried_again_before_the_apply_stops() {
    let (mut repo, _) = project();
    repo.env("TGPIPE_HTTP_TIMEOUT", "0.3");
    for reply in [Reply::new(502, ""), Reply::new(429, "").header("Retry-After", 0), Reply::hang()] {
        let server = Server::start(move |_| reply.clone());
        let run =
            attempt(&mut repo, &server).exits(2).says(&["cannot read the deployments", "retry the job"]);
        assert!(run.stdout.is_empty() && server.requests().len() >= 2, "{}", run.stderr);
    }
}

#[test]
fn an_outage_of_several_requests_changes_nothing() {
    let (repo, first) = project();
    let gitlab = GitLab::hosting(&repo);
    gitlab.ran("apply:vpc apply:app", &first).spoil("/deployments", Reply::new(502, ""), 4);
    assert_eq!(gitlab.owed(), "apply:dns");
    assert_eq!(gitlab.requests_for("/deployments"), 5);
}

#[test]
fn a_passing_rate_limit_is_waited_out_and_loopback_skips_the_proxy() {
    let (mut repo, first) = project();
    let (deployed, is_limited) = (records(&[("app", &first), ("vpc", &first)]), AtomicBool::new(true));
    let server = Server::start(move |request| match is_limited.swap(false, Ordering::Relaxed) {
        true => Reply::new(429, "").header("Retry-After", 1),
        false => list(&deployed, request),
    });
    let proxy = gitlab(Vec::new());
    assert_eq!(jobs(&generate(repo.env("HTTP_PROXY", &proxy.url), &server)), ["apply:dns"]);
    assert!(proxy.requests().is_empty());
}

#[test]
fn an_endless_list_that_ignores_filters_is_not_believed() {
    let (mut repo, first) = project();
    let page = json!(vec![record("vpc", &first); 100]);
    let server = Server::start(move |request| match request.path.ends_with("/environments") {
        true => Reply::new(200, json!(["vpc", "app", "dns"].map(|name| json!({"name": name})))),
        false => Reply::new(200, &page),
    });
    attempt(&mut repo, &server).exits(2).says(&["ignored a filter"]);
    assert!(server.requests().len() <= 8);
}

#[test]
fn a_list_too_long_to_read_stops_the_apply_if_the_environments_are_refused() {
    let (mut repo, first) = project();
    let page = json!(records(&[("app", &first), ("vpc", &first), ("dns", &first)]));
    let server = Server::start(move |request| match request.path.ends_with("/environments") {
        true => Reply::new(403, ""),
        false => Reply::new(200, &page).header("X-Next-Page", 999),
    });
    attempt(&mut repo, &server).exits(2).says(&["403", "`read_environments`"]);
}

#[test]
fn a_private_authority_is_trusted_only_when_named() {
    let (mut repo, first) = project();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key);
    let (config, deployed) = (Arc::new(config.unwrap()), records(&[("app", &first), ("vpc", &first)]));
    let tls = move |stream| StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), stream);
    let server = Server::start_with("https", tls, move |request| list(&deployed, request));
    attempt(&mut repo, &server).exits(2).says(&["certificate", "SSL_CERT_FILE"]);
    assert!(server.requests().is_empty());

    let authority = repo.outside("authority.pem");
    std::fs::write(&authority, identity.cert.pem()).unwrap();
    for variable in ["CI_SERVER_TLS_CA_FILE", "SSL_CERT_FILE"] {
        assert_eq!(jobs(&generate(repo.env(variable, authority.to_str().unwrap()), &server)), ["apply:dns"]);
        repo.env(variable, "");
    }
}

#[test]
fn a_stack_that_only_another_branch_has_is_not_destroyed() {
    let (mut repo, first) = project();
    repo.git(&["switch", "-q", "-c", "preview"]);
    let mut elsewhere = record("cache", &repo.stack("cache", &[]).commit());
    elsewhere["ref"] = json!("preview");
    repo.git(&["switch", "-q", "main"]);
    let deployed = [vec![elsewhere], records(&[("app", &first), ("vpc", &first), ("dns", &first)])];
    assert_eq!(jobs(&generate(&mut repo, &gitlab(deployed.concat()))), NONE);
}

#[test]
fn a_revert_runs_although_it_restores_what_was_last_deployed() {
    let (mut repo, first) = project();
    // Its apply still waits for a click.
    repo.touch("vpc/main.tf").commit();
    repo.git(&["revert", "--no-commit", "HEAD"]);
    let server = gitlab(records(&[("app", &first), ("vpc", &first), ("dns", &first)]));
    assert_eq!(jobs(&generate(&mut repo, &server)), ["apply:app", "apply:vpc"]);

    let revert = repo.git(&["rev-parse", "HEAD"]);
    let server = gitlab(records(&[("app", &revert), ("vpc", &revert), ("dns", &first)]));
    let again = repo.env("CI_API_V4_URL", &server.url).run("generate --mode apply").ok();
    assert_eq!(jobs(&again), NONE);
}

#[test]
fn a_stack_is_not_destroyed_under_a_name_that_it_once_had() {
    let state = |key: &str| {
        format!(
            "remote_state {{\n  backend = \"s3\"\n  config = {{ bucket = \"state\", key = \"{key}\" }}\n}}\n"
        )
    };
    // The key under the second name, what is said of both moves, and whether there is a third name.
    for (key, answers, lives_on) in [
        ("one", "forget: [second]", false),
        ("one", "moved: [{from: second, to: third}]", true),
        ("two", "moved: [{from: first, to: second}]\nforget: [second]", false),
        ("two", "moved: [{from: first, to: second}, {from: second, to: third}]", true),
    ] {
        let mut repo = Repo::new();
        let first = repo.stack("dns", &[]).stack("first", &[]).config("first", &state("one")).commit();
        let second = repo.rename("first", "second").config("second", &state(key)).commit();
        match lives_on {
            true => repo.rename("second", "third").config("third", &state("three")),
            false => repo.remove("second"),
        };
        repo.settings(answers);
        let server = gitlab(records(&[("second", &second), ("first", &first), ("dns", &first)]));
        let expected = Vec::from_iter(lives_on.then_some("apply:third"));
        assert_eq!(jobs(&generate(&mut repo, &server)), expected, "{answers}");
    }
}

#[test]
fn a_destroy_waits_for_dependents_that_came_after_its_last_deployment() {
    for (stays, first_job) in [(true, "apply:web"), (false, "destroy:web")] {
        let (mut repo, first) = project();
        let second = repo.stack("web", &["dns"]).commit();
        // The edge is gone before either stack is, but that was never applied.
        repo.stack("web", &[]).commit();
        repo.remove("dns");
        if !stays {
            repo.remove("web");
        }
        repo.commit();
        let server = gitlab(records(&[("web", &second), ("app", &first), ("vpc", &first), ("dns", &first)]));
        Pipeline::parse(&generate(&mut repo, &server).stdout)
            .orders(&format!("{first_job} < plan-destroy:dns"));
    }
}

#[test]
fn protection_counts_as_it_last_stood_whether_or_not_it_was_applied() {
    let (protected, excluded) = ("prevent_destroy = true", "exclude {\n if = true\n actions = [\"all\"]\n}");
    for (deployed, last, code, destroys) in
        [("", protected, 1, false), ("", excluded, 0, false), (protected, "", 0, true)]
    {
        let (mut repo, _) = project();
        let applied = repo.append("dns/terragrunt.hcl", deployed).commit();
        repo.stack("dns", &[]).append("dns/terragrunt.hcl", last).commit();
        repo.remove("dns").commit();
        let server = gitlab(records(&[("app", &applied), ("vpc", &applied), ("dns", &applied)]));
        let run = attempt(&mut repo, &server).exits(code);
        assert_eq!(run.stdout.contains("destroy:dns"), destroys, "{deployed} then {last}");
    }
}

#[test]
fn a_namesake_is_a_rename_only_until_it_is_deployed() {
    let (mut repo, first) = project();
    let second = repo.stack("prod/dns", &[]).commit();
    repo.remove("dns").commit();
    let mut deployed = records(&[("app", &first), ("vpc", &first), ("dns", &first)]);
    attempt(&mut repo, &gitlab(deployed.clone())).exits(1).says(&["prod/dns looks like dns renamed"]);
    deployed.insert(0, record("prod/dns", &second));
    assert_eq!(jobs(&generate(&mut repo, &gitlab(deployed))), ["destroy:dns"]);
}

#[test]
fn a_moved_stack_is_destroyed_only_at_its_last_path() {
    let (mut repo, first) = project();
    let moved = repo.rename("dns", "zone").append(".tgpipe.yml", "moved: [{from: dns, to: zone}]").commit();
    repo.remove("zone").commit();
    let server = gitlab(records(&[("zone", &moved), ("app", &moved), ("vpc", &moved), ("dns", &first)]));
    assert_eq!(jobs(&generate(&mut repo, &server)), ["destroy:zone"]);
}

#[test]
fn a_deployed_commit_that_cannot_be_fetched_is_named() {
    let (mut repo, first) = project();
    let lost = "a".repeat(40);
    let run = generate(&mut repo, &gitlab(records(&[("app", &first), ("vpc", &first), ("dns", &lost)])));
    assert_eq!(jobs(&run), ["apply:dns"]);
    run.says(&["could not be fetched, such as aaaaaaaa", "in the stack dns"]);
}

#[test]
fn one_dropped_connection_is_tried_again() {
    let (mut repo, first) = project();
    let (records, dropped) =
        (records(&[("app", &first), ("vpc", &first), ("dns", &first)]), AtomicBool::new(false));
    let connect = move |stream: std::net::TcpStream| {
        if !dropped.swap(true, Ordering::Relaxed) {
            stream.shutdown(std::net::Shutdown::Both).unwrap();
        }
        stream
    };
    let server = Server::start_with("http", connect, move |request| list(&records, request));
    assert_eq!(jobs(&generate(&mut repo, &server)), NONE);
}

#[test]
fn a_reader_comes_back_until_it_has_run_without_what_its_producer_dropped() {
    let (mut repo, _) = project();
    let parameter = |kind, name| format!("{kind} \"aws_ssm_parameter\" \"a\" {{ name = \"/{name}\" }}\n");
    let first =
        repo.file("vpc/a.tf", parameter("resource", "a")).file("dns/a.tf", parameter("data", "a")).commit();
    let second = repo.file("vpc/a.tf", parameter("resource", "b")).commit();
    assert_eq!(
        jobs(&generate(&mut repo, &gitlab(records(&[("app", &second), ("vpc", &second), ("dns", &first)])))),
        ["apply:dns"]
    );
}

#[test]
fn values_and_outputs_are_compared_with_each_stacks_own_deployment() {
    let (mut repo, _) = project();
    repo.settings("changes: {compare: values, dependents: outputs}\n");
    for (stack, output) in [("app", "id"), ("dns", "zone")] {
        repo.stack(stack, &["vpc"]).append(
            &format!("{stack}/terragrunt.hcl"),
            &format!("inputs = {{ x = dependency.d0.outputs.{output} }}\n"),
        );
    }
    let first = repo.file("vpc/zone.tf", "output \"zone\" { value = 1 }").commit();
    let second = repo.file("vpc/zone.tf", "output \"zone\" { value = 2 }").commit();
    repo.touch("root.hcl").commit();
    let deployed = records(&[("vpc", &second), ("app", &first), ("dns", &first), ("vpc", &first)]);
    assert_eq!(jobs(&generate(&mut repo, &gitlab(deployed))), ["apply:dns"]);
}

#[test]
fn a_run_by_hand_does_not_pass_over_a_moved_state() {
    let (mut repo, first) = project();
    let server = gitlab(records(&[("app", &first), ("dns", &first), ("vpc", &first)]));
    generate(&mut repo, &server);
    repo.env("CI_PIPELINE_SOURCE", "web").env("TGPIPE_STACKS", "vpc");
    assert_eq!(jobs(&repo.run("generate --mode apply").ok()), ["apply:vpc"]);
    repo.file("root.hcl", repo.read("root.hcl").replace("terraform.tfstate", "new.tfstate")).commit();
    repo.run("generate --mode apply").exits(1).says(&["vpc", "create everything again"]);
}
