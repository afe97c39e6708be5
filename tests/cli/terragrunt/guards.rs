//! What fetching refuses, and what it keeps to itself. Every address here is a local directory or on loopback.

use std::os::unix::fs::PermissionsExt;

use base64::Engine;

use super::state_read;
use crate::repo::{Repo, Run};
use crate::server::{Reply, Request, Server};

const TOKEN: &str = "made-up-job-token";

/// A job of the GitLab at 127.0.0.1. To it, `localhost` is another host.
fn job() -> Repo {
    let mut repo = Repo::with_backend().sketch("net");
    repo.env("CI_SERVER_HOST", "127.0.0.1").env("CI_JOB_TOKEN", TOKEN).trace_git();
    repo
}

fn fetch(repo: &Repo, source: &str) -> Run {
    let run = repo.module("app", source).run("graph --fetch --format json").ok();
    assert!(!run.stdout.contains(TOKEN) && !run.stderr.contains(TOKEN), "{}", run.stderr);
    run
}

/// A program that notes its arguments in `NAME.log` beside the repository, and fails.
fn spy(repo: &Repo, name: &str) -> String {
    let program = repo.outside("bin").join(name);
    std::fs::create_dir_all(repo.outside("bin")).unwrap();
    let log = repo.outside(&format!("{name}.log"));
    std::fs::write(&program, format!("#!/bin/sh\necho \"$@\" >>{}\nexit 1\n", log.display())).unwrap();
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    program.display().to_string()
}

fn with_spies(repo: &mut Repo) {
    let path = format!("{}:{}", repo.outside("bin").display(), std::env::var("PATH").unwrap());
    repo.env("PATH", &path);
}

fn asks_for_a_password(_: &Request) -> Reply {
    Reply::new(401, "").header("WWW-Authenticate", "Basic realm=\"git\"")
}

fn logins(server: &Server) -> Vec<String> {
    let headers =
        server.requests().into_iter().filter_map(|request| request.headers.get("authorization").cloned());
    let decode =
        |header: String| base64::engine::general_purpose::STANDARD.decode(&header["Basic ".len()..]).unwrap();
    headers.map(|header| String::from_utf8(decode(header)).unwrap()).collect()
}

#[test]
fn an_address_that_is_not_plain_never_reaches_git() {
    let repo = job();
    for (source, reason) in [
        ("git::ext::true", "only `https`, `ssh` and `file`"),
        ("git::other::https://127.0.0.1/r", "only `https`, `ssh` and `file`"),
        ("git://127.0.0.1/r", "only `https`, `ssh` and `file`"),
        ("git::http://localhost/r", "only from CI_SERVER_HOST"),
        ("git::http://127.0.0.1@localhost/r", "only from CI_SERVER_HOST"),
        ("git::http://localhost#@127.0.0.1/r", "malformed"),
        ("git::ssh://-v/r", "malformed"),
        ("git::ssh://%2Dv@127.0.0.1/r", "malformed"),
        ("git@-v:r", "malformed"),
        ("git::file:///r?ref=--all", "its `ref` is not"),
        ("git::file:///r?ref=%2Bmain", "its `ref` is not"),
        ("git::file:///r?ref=a:b", "its `ref` is not"),
        ("git::file:///r?ref=refs/*", "its `ref` is not"),
        ("git::file:///r//a/../../b", "leaves its repository"),
        ("git::https://me:${get_env(\"CI_JOB_TOKEN\")}@localhost/r", "holds the job token"),
        ("git::https://localhost/r?ref=${get_env(\"CI_JOB_TOKEN\")}", "holds the job token"),
    ] {
        fetch(&repo, source).says(&["warning: cannot fetch", reason]);
    }
    assert_eq!(repo.git_runs("fetch") + repo.git_runs("ls-remote"), 0);
}

#[test]
fn gits_own_rewriting_cannot_lead_to_a_helper() {
    let mut repo = job();
    spy(&repo, "git-remote-other");
    with_spies(&mut repo);
    repo.git(&["config", "--global", "url.other::x.insteadOf", "https://localhost/r"]);
    fetch(&repo, "git::https://localhost/r").says(&["transport 'other' not allowed"]);
    assert!(!repo.outside("git-remote-other.log").exists());
}

#[test]
fn the_job_token_goes_to_its_own_server_and_follows_no_redirect() {
    let (own, other) = (Server::start(asks_for_a_password), Server::start(asks_for_a_password));
    let elsewhere = other.url.replace("127.0.0.1", "localhost");
    let moved = Server::start(move |_| {
        Reply::new(302, "").header("Location", format!("{elsewhere}/r/info/refs?service=git-upload-pack"))
    });
    let mut repo = job();
    let askpass = spy(&repo, "askpass");
    repo.env("GIT_ASKPASS", &askpass).env("SSH_ASKPASS", &askpass).env("GITLAB_CI", "true");
    fetch(&repo, &format!("git::{}/r", own.url)).says(&["Authentication failed"]);
    assert_eq!(logins(&own), [format!("gitlab-ci-token:{TOKEN}")]);
    fetch(&repo, &format!("git::{}/r", moved.url)).says(&["terminal prompts disabled"]);
    assert!(!other.requests().is_empty() && logins(&other).is_empty());
    // A server that has TLS is not given its token without it.
    fetch(repo.env("CI_SERVER_URL", "https://127.0.0.1"), &format!("git::{}/r", own.url));
    assert_eq!(logins(&own).len(), 1);
    assert!(!repo.outside("askpass.log").exists());
}

#[test]
fn credentials_in_an_address_are_used_and_shown_nowhere() {
    let server = Server::start(|request| match request.headers.contains_key("authorization") {
        true => Reply::new(403, "no access for hush-hush").header("Content-Type", "text/plain"),
        false => asks_for_a_password(request),
    });
    let (repo, catalog) = (job(), Repo::new());
    let address = server.url.replace("//", "//me:hush%2Dhush@");
    repo.config("app", "terraform { source = file(\"source.txt\") }");
    let run =
        repo.file("app/source.txt", format!("git::{address}/r?sshkey=hush")).run("generate --fetch").ok();
    assert_eq!(logins(&server), ["me:hush-hush"]);
    assert!(run.stderr.contains("no access for ***") && !(run.stdout + &run.stderr).contains("hush"));

    catalog.file("main.tf", state_read("net")).commit();
    repo.git(&[
        "config",
        "--global",
        &format!("url.{}.insteadOf", catalog.root.display()),
        &format!("{address}/r"),
    ]);
    let run = repo.run("lint --fetch --format json").ok().prints(&["/r@HEAD/main.tf"]);
    assert!(!run.stdout.contains("hush"));
    Run::of(repo.command("grep").args(["-r", "hush"]).arg(repo.outside(".cache"))).exits(1);
}

#[test]
fn ssh_is_told_not_to_ask() {
    let mut repo = job();
    spy(&repo, "ssh");
    with_spies(&mut repo);
    fetch(&repo, "git@localhost:team/r.git").says(&["cannot fetch ssh://localhost/team/r.git"]);
    let arguments = std::fs::read_to_string(repo.outside("ssh.log")).unwrap();
    assert!(arguments.contains("BatchMode=yes") && arguments.contains("git@localhost"), "{arguments}");
}

#[test]
fn a_source_that_hangs_meets_the_deadline_and_its_host_is_given_up() {
    let (server, repo) = (Server::start(|_| Reply::hang()), job());
    (0..20).for_each(|nth| _ = repo.module(&format!("app{nth}"), &format!("git::{}/r{nth}", server.url)));
    let run = repo.settings("sources: {fetch: true, timeout: 1}").run("graph --format json").ok();
    run.prints(&["more than the 1 s that `sources.timeout` allows", "was not asked again"]);
    assert!(server.requests().len() < 20);
}

#[test]
fn a_source_that_is_too_large_is_refused() {
    let (repo, catalog) = (job(), Repo::new());
    let noise = std::iter::successors(Some(1u64), |last| {
        Some(last.wrapping_mul(6364136223846793005).wrapping_add(1))
    });
    let address =
        catalog.file("big", Vec::from_iter(noise.map(|word| (word >> 56) as u8).take(2 << 20))).release("v1");
    fetch(repo.settings("sources: {max_size: 1}"), &address).says(&["over the limit of 1 MiB"]);

    // Each tree has the one before it twice.
    let script = r#"tree=$(git mktree </dev/null); for n in $(seq 40); do
        tree=$(printf '040000 tree %s\t%s\n' $tree a $tree b | git mktree); done; echo $tree"#;
    let tree = Run::of(catalog.command("sh").args(["-c", script])).ok().stdout;
    catalog.git(&["tag", "deep", &catalog.git(&["commit-tree", "-m", "deep", tree.trim()])]);
    fetch(&repo, &format!("{address}?ref=deep")).says(&["over the limit of 200000 files"]);
}

#[test]
fn links_stay_in_their_repository_and_submodules_are_not_followed() {
    let (repo, catalog, inner) = (job(), Repo::new(), Repo::new());
    let commit = inner.file("main.tf", state_read("net")).commit();
    catalog.file("shared/a.tf", state_read("net")).link("inside/a.tf", "../shared/a.tf");
    repo.file("private.tf", state_read("net"));
    catalog.link("out/absolute.tf", repo.root.join("private.tf"));
    (1..12)
        .for_each(|depth| _ = catalog.link(&format!("out/up{depth}.tf"), "../".repeat(depth) + "private.tf"));
    catalog
        .file(".gitmodules", format!("[submodule \"sub\"]\npath = sub\nurl = {}\n", inner.root.display()))
        .commit();
    catalog.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},sub")]);
    catalog.git(&["commit", "-q", "-m", "submodule"]);
    for stack in ["inside", "out", "sub"] {
        repo.module(stack, &format!("git::{}//{stack}", catalog.root.display()));
    }
    assert_eq!(repo.settings("sources: {fetch: true}").edges("reads_state"), ["inside -> net"]);
    assert_eq!(repo.git_runs("upload-pack"), 1);
    repo.run("graph").ok().says(&["/sub is missing or empty"]);
}

#[test]
fn nothing_that_is_fetched_is_run_and_the_cache_is_never_in_the_repository() {
    let (mut repo, catalog) = (job(), Repo::new());
    let program = spy(&repo, "program");
    repo.git(&["config", "--global", "filter.any.smudge", &program]);
    catalog
        .file(".gitattributes", "* filter=any")
        .config("app", &format!("inputs = {{ a = run_cmd(\"{program}\") }}"));
    repo.file(super::STACK_FILE, super::unit("a", &format!("{}//app", catalog.release("v1")), ""));
    let (inside, temporary) = (repo.root.display().to_string(), repo.outside("").display().to_string());
    repo.env("XDG_CACHE_HOME", &format!("{inside}/cache")).env("TMPDIR", &temporary);
    let before = repo.git(&["status", "--porcelain"]);
    assert_eq!(repo.selected("--fetch").len(), 2);
    assert_eq!(repo.env("HOME", &inside).selected("--fetch").len(), 2);
    assert_eq!(repo.git(&["status", "--porcelain"]), before);
    assert!(!repo.outside("program.log").exists());
}
