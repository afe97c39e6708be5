//! A merged change that waits for its click is not drift.

use super::world::world;
use crate::generated::Pipeline;
use crate::gitlab_model::{Deployment, GitLab};
use crate::player::Status;

const AUTO: &str = "drift: {remediate: auto}";

#[test]
fn only_a_stack_that_is_up_to_date_is_remediated() {
    let repo = world("edited; user: edited; failed; new; drifted");
    let gitlab = GitLab::hosting(&repo);
    repo.settings(AUTO);
    gitlab.record(Deployment::by("apply:failed", &gitlab.deploy("edited user failed drifted")).failed());
    repo.resize("edited", 2).commit();
    repo.tamper_with("user").tamper_with("failed").tamper_with("drifted");
    assert_eq!(
        gitlab.schedule().said("drift-report", &["4 pending", "1 remediated"]).status(),
        Status::Passed
    );
    let deployed = ["edited", "user", "failed", "new", "drifted"].map(|stack| repo.deployed(stack));
    assert_eq!(deployed, ["1", "tampered", "tampered", "", "1"]);
    assert_eq!(gitlab.owed(), "apply:edited apply:failed apply:new apply:user");
}

#[test]
fn no_way_of_choosing_stacks_remediates_a_pending_one() {
    let repo = world("net; dns");
    let gitlab = GitLab::hosting(&repo);
    repo.settings(AUTO);
    gitlab.deploy("net dns");
    repo.resize("net", 2).commit();
    for (flags, stacks) in
        [("--all", ""), ("--base HEAD~", ""), ("--changed net/size", ""), ("net", ""), ("", "net")]
    {
        let run =
            gitlab.job_with(&format!("generate --mode drift {flags}"), &[("TGPIPE_STACKS", stacks)]).ok();
        let pipeline = Pipeline::parse(&run.stdout);
        assert!(
            pipeline.stacks("drift").contains(&"net") && !pipeline.stacks("remediate").contains(&"net"),
            "{flags}"
        );
    }
}

#[test]
fn without_the_deployments_a_check_warns_and_remediation_stops() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net");
    gitlab.fail("/deployments", 403).job("generate --mode drift").ok().says(&["will look like drift"]);
    repo.settings(AUTO).commit();
    gitlab.job("generate --mode drift").exits(2).says(&["cannot read the deployments"]);
}

#[test]
fn without_environments_a_change_that_waits_for_its_click_is_not_applied_as_drift() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    repo.settings(&format!("{AUTO}\npipeline: {{environments: false}}"));
    gitlab.deploy("net");
    repo.resize("net", 2).commit();
    gitlab.job("generate --mode drift").ok().says(&["warning: remediation needs a click"]);
    assert_eq!(gitlab.player().without_clicks().schedule().waiting(), ["remediate:net"]);
    assert_eq!(repo.deployed("net"), "1");

    repo.settings(&format!("{AUTO}\npipeline: {{environments: false, approval: none}}")).commit();
    assert_eq!(gitlab.player().without_clicks().schedule().status(), Status::Passed);
    assert_eq!(repo.deployed("net"), "2");
}

#[test]
fn a_merge_that_lands_during_the_checks_is_not_remediated() {
    let repo = world("net; app: net");
    let gitlab = GitLab::hosting(&repo);
    repo.settings(AUTO);
    gitlab.deploy("net app");
    let merge = |job: &str, _: &std::path::Path| {
        if job == "drift:app" {
            repo.resize("net", 2);
            gitlab.deploy("net");
        }
    };
    gitlab
        .player()
        .with("TGPIPE_STACKS", "app")
        .meddling(merge)
        .schedule()
        .failed("remediate:app", &["left this stack pending"]);
    assert_eq!([repo.deployed("app"), gitlab.owed()], ["1(1)", "apply:app"]);
}

#[test]
fn any_number_of_remediations_hides_no_apply_and_is_not_read_to_its_end() {
    let repo = world("net; app: net");
    let gitlab = GitLab::hosting(&repo);
    let commit = gitlab.deploy("net app");
    (0..1500).for_each(|_| _ = gitlab.ran("remediate:net remediate:app", &commit));
    assert_eq!(gitlab.owed(), "");
    assert_eq!(gitlab.requests_for("/deployments"), 4);
    repo.resize("net", 2).commit();
    assert_eq!(gitlab.owed(), "apply:app apply:net");
}

#[test]
fn a_late_remediation_judges_the_tip_with_the_flags_of_its_pipeline() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    repo.settings("drift: {remediate: manual}");
    gitlab.deploy("net");
    repo.append("net/terragrunt.hcl", "\n# A comment.\n").tamper_with("net").commit();
    let run = gitlab.player().generating("--ignore-formatting").without_clicks().schedule();
    repo.file("unrelated", "").commit();
    assert_eq!(run.click("remediate:net").job("remediate:net").status, Status::Passed);
    assert_eq!(repo.deployed("net"), "1");
}
