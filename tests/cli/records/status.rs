//! `tgpipe status`

use serde_json::json;

use super::world::world;
use crate::gitlab_model::{ACCESS_TOKEN, Deployment, GitLab, job_url};
use crate::repo::{BINARY, Repo, Run};
use crate::server::{Reply, Server};

fn on_a_laptop(repo: &Repo, token: &str) -> Run {
    let run = Run::of(repo.command(BINARY).arg("status").env("TGPIPE_GITLAB_TOKEN", token));
    assert!(token.is_empty() || !run.stderr.contains(token));
    run
}

#[test]
fn each_stack_has_its_state_and_what_needs_attention_comes_first() {
    let repo = world("live/net; live/db: live/net; live/dns; live/mail; live/old; iam");
    let gitlab = GitLab::hosting(&repo);
    let first = gitlab.deploy("live/net live/db live/dns live/old iam");
    let second = repo.resize("live/net", 2).remove("live/old").settings("destroy: [live/old]").commit();
    let failure = Deployment::by("apply:live/dns", &second).failed();
    gitlab.record(failure.clone());
    repo.resize("iam", 9);

    let status = gitlab.job("status --format json").ok().json();
    let stacks = status["stacks"].as_array().unwrap();
    assert_eq!(
        json!(Vec::from_iter(stacks.iter().map(|it| [&it["path"], &it["state"], &it["commit"]]))),
        json!([
            ["iam", "current", first],
            ["live/db", "pending", first],
            ["live/dns", "failed", first],
            ["live/mail", "never-applied", null],
            ["live/net", "pending", first],
            ["live/old", "to-destroy", first],
        ])
    );
    assert_eq!([&stacks[2]["job_url"], &stacks[4]["lacks"]], [&json!(job_url(failure.id)), &json!(second)]);
    assert!(stacks[4]["reason"].as_str().unwrap().contains("live/net/size") && stacks[0]["reason"].is_null());
    assert_eq!(stacks[0]["time"], gitlab.records().deployments[4].row()["updated_at"]);

    let text = gitlab.job("status").ok().prints(&["6 stacks at", "1 current"]).stdout;
    let titles = Vec::from_iter(text.lines().filter(|line| line.starts_with(char::is_alphabetic)));
    assert_eq!(titles, ["failed", "to-destroy", "pending", "never-applied"]);
    assert!(!text.contains("iam"), "{text}");
    gitlab.job("status iam").ok().prints(&["1 stack at"]);
}

#[test]
fn on_a_laptop_it_finds_the_project_from_origin_and_sends_the_token_nowhere_else() {
    let (repo, elsewhere) = (world("net"), Server::start(|_| Reply::new(200, "[]")));
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net");
    on_a_laptop(&repo, "").exits(2).says(&["TGPIPE_GITLAB_TOKEN", "`read_api`"]);
    on_a_laptop(&repo, ACCESS_TOKEN).exits(2).says(&["no remote `origin`"]);
    repo.git(&["remote", "add", "origin", &format!("{}/group/project.git", gitlab.server.url)]);
    repo.git(&["remote", "add", "fork", &format!("{}/group/project.git", elsewhere.url)]);
    repo.branch();
    on_a_laptop(&repo, ACCESS_TOKEN).ok().prints(&["1 current"]);
    on_a_laptop(&repo, "expired-token").exits(2).says(&["401", "TGPIPE_GITLAB_TOKEN"]);
    gitlab.spoil("/deployments", Reply::new(302, "").header("Location", &elsewhere.url), 1);
    on_a_laptop(&repo, ACCESS_TOKEN).exits(2).says(&["redirect"]);
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn without_deployments_it_claims_nothing() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net");
    assert_eq!(gitlab.fail("/deployments", 403).job("status").exits(2).stdout, "");
    repo.settings("pipeline: {environments: false}").commit();
    gitlab.job("status").exits(2).says(&["`pipeline.environments` is off"]);
}
