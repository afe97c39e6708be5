//! The pipeline of `generate --mode drift`.

use serde_json::json;

use crate::repo::Repo;

fn with(settings: &str) -> Repo {
    let repo = Repo::new().sketch("vpc; db: vpc; app: db; iam; dns");
    repo.settings(settings);
    repo
}

#[test]
fn every_stack_is_checked_whatever_changed_and_a_report_always_follows() {
    let mut repo = with("exclude: [dns]");
    let before = repo.commit();
    repo.remove("iam").commit();
    repo.env("GITLAB_CI", "true").env("CI_PIPELINE_SOURCE", "push").env("CI_COMMIT_BEFORE_SHA", &before);
    let pipeline =
        repo.env("CI_COMMIT_BRANCH", "main").env("CI_DEFAULT_BRANCH", "main").pipeline("--mode drift");
    assert_eq!(pipeline.roles(), ["drift-report", "drift:app", "drift:db", "drift:vpc"]);
    pipeline.orders("drift:app < drift-report").orders("drift:vpc < drift-report");
    assert_eq!(pipeline.job("drift:app")["needs"], json!([]));
    assert_eq!(pipeline.job("drift-report")["when"], "always");
    assert_eq!(repo.pipeline("--mode drift --filter db").stacks("drift"), ["db"]);
}

#[test]
fn no_more_checks_run_at_once_than_allowed_and_a_failure_stops_none() {
    let pipeline = with("drift: {concurrency: 2}").pipeline("--mode drift");
    let checks = Vec::from_iter(pipeline.roles().into_iter().filter(|role| role.starts_with("drift:")));
    let waits_for = |check: &str| checks.iter().filter(|other| pipeline.runs_before(other, check)).count();
    let mut depths = Vec::from_iter(checks.iter().map(|check| waits_for(check)));
    depths.sort_unstable();
    assert_eq!(depths, [0, 0, 1, 1, 2]);
    assert!(checks.iter().all(|check| pipeline.job(check)["allow_failure"] == true));
}

#[test]
fn remediation_follows_every_check_and_keeps_the_order() {
    for (how, approval, gates) in
        [("auto", "each", 0), ("manual", "each", 5), ("manual", "once", 1), ("manual", "none", 1)]
    {
        let settings =
            format!("drift: {{remediate: {how}, concurrency: 2}}\npipeline: {{approval: {approval}}}");
        let pipeline = with(&settings).pipeline("--mode drift");
        pipeline.orders("drift:app < remediate:vpc < remediate:db < remediate:app");
        assert_eq!(pipeline.manual_jobs().len(), gates, "{settings}");
        assert_eq!(pipeline.runs_before("remediate:app", "drift-report"), how == "auto");
    }
}

#[test]
fn a_stack_that_terragrunt_keeps_from_applies_is_checked_but_not_remediated() {
    let repo = Repo::new().sketch("vpc; db: vpc; app: db");
    repo.append("db/terragrunt.hcl", "exclude {\n  if = true\n  actions = [\"apply\"]\n}\n");
    let pipeline = repo.settings("drift: {remediate: auto}").pipeline("--mode drift");
    assert_eq!(pipeline.stacks("drift"), ["app", "db", "vpc"]);
    assert_eq!(pipeline.stacks("remediate"), ["app", "vpc"]);
    pipeline.orders("remediate:vpc < remediate:app");
}
