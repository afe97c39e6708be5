//! `tgpipe job`, as far as it does not depend on what real tools do.

use std::fs;

use super::review::change;
use super::scripted::{applied, plans, scripted};
use crate::generated::Pipeline;
use crate::gitlab_model::{GitLab, JOB_TOKEN};
use crate::player::{Player, Status};

const APPLY: &str = "--mode apply";

#[test]
fn a_job_streams_its_work_in_a_section_and_ends_with_what_comes_next() {
    let repo = scripted("net", "  approval: each");
    plans(&repo, "net", [change("aws_vpc.main", &["create"])], &[]);
    let run = Player::new(&repo).play(APPLY).passed();
    let ending = ["Planned net: 1 to create.\n", "Read it, then run `apply:net`.\n"];
    run.said(
        "plan:net",
        &["section_start:", ":tgpipe_1\r\x1b[0Kterragrunt plan\n", "section_end:", ending[0]],
    );
    assert!(run.job("plan:net").log.ends_with(ending[1]));
    run.said("apply:net", &["Applied the plan of net: 1 to create."]);
}

#[test]
fn a_stack_may_have_any_name_or_be_the_root() {
    let long = format!("{}/{}", "a".repeat(100), "b".repeat(100));
    let repo = scripted(&format!("-n 'a' $HOME é; .; {long}"), "");
    Player::new(&repo).play(APPLY).passed();
    assert_eq!(applied(&repo).len(), 3);
}

#[test]
fn a_job_from_another_version_names_both() {
    let repo = scripted("net", "");
    repo.commit();
    let own = env!("CARGO_PKG_VERSION");
    let pipeline = Pipeline::parse(&repo.pipeline("").text.replace(own, "99.0.0"));
    Player::new(&repo).play_generated(&pipeline).failed("plan:net", &["99.0.0", own]);
}

#[test]
fn overridden_variables_and_missing_settings_fail_the_job() {
    let repo = scripted("net; subnet", "  approval: each");
    for (name, value) in [("STACK_PATH", "subnet"), ("STACK_PATH", "../net"), ("STACK_NAME", "subnet")] {
        Player::new(&repo).with(name, value).play(APPLY).failed("plan:net", &["overridden"]);
    }
    let without_settings =
        Player::new(&repo).meddling(|_, checkout| fs::remove_file(checkout.join(".tgpipe.yml")).unwrap());
    without_settings.play(APPLY).failed("plan:net", &["commit that file"]);
    let with_others = Player::new(&repo).meddling(|_, checkout| {
        fs::write(checkout.join(".tgpipe.yml"), "pipeline: {approval: none}").unwrap()
    });
    with_others.play(APPLY).failed("plan:net", &["not the one that its pipeline was generated from"]);
}

#[test]
fn an_apply_without_its_own_plan_fails() {
    let repo = scripted("net", "");
    for (lost, text) in
        [(".tgpipe", "there is no saved plan"), (".tgpipe/plans", "the saved plan is damaged")]
    {
        let lose = |name: &str, checkout: &std::path::Path| {
            if name == "apply:net" {
                fs::remove_dir_all(checkout.join(lost)).unwrap();
            }
        };
        Player::new(&repo).meddling(lose).play(APPLY).failed("apply:net", &[text]);
    }
    assert!(applied(&repo).is_empty());
}

#[test]
fn a_check_sees_the_plan_and_one_that_fails_keeps_it_from_being_saved() {
    let checks =
        r#"  checks: ['test -d "$STACK_PATH"', 'false | true || grep -q aws_vpc "$TGPIPE_PLAN_JSON"']"#;
    let repo = scripted("good; bad", checks);
    plans(&repo, "good", [change("aws_vpc.main", &["create"])], &[]);
    let run = Player::new(&repo).play(APPLY);
    run.failed("plan:bad", &["check 2 refused the plan"]);
    assert!(!run.jobs["plan:bad"].artifacts.join(".tgpipe/plans").exists());
    assert_eq!(applied(&repo), ["good"]);
}

#[test]
fn a_destroy_is_checked_by_todays_scripts() {
    let repo = scripted("net; old", "  checks: [sh policy.sh]");
    let base = repo.commit();
    repo.remove("old").file("policy.sh", "echo checked");
    Player::new(&repo)
        .play(&format!("{APPLY} --base {base}"))
        .passed()
        .said("plan-destroy:old", &["checked", "run `destroy:old`"]);
    assert_eq!(applied(&repo), ["old"]);
}

#[test]
fn a_destroy_is_allowed_for_some_stacks_or_by_the_override() {
    let repo = scripted("dev; prod", "review: {}\nstacks: [{match: dev, allow_destroy: ['aws_vpc.*']}]");
    ["dev", "prod"]
        .into_iter()
        .for_each(|stack| plans(&repo, stack, [change("aws_vpc.main", &["delete"])], &[]));
    Player::new(&repo).play(APPLY).failed("plan:prod", &["destroy aws_vpc.main"]);
    assert_eq!(applied(&repo), ["dev"]);
    Player::new(&repo).with("TGPIPE_ALLOW_DESTROY", "true").play(APPLY).passed();
}

#[test]
fn too_much_built_fails_the_plan_and_names_the_largest() {
    let repo = scripted("net", "");
    repo.file("net/build.sh", "truncate -s 600M huge.zip");
    Player::new(&repo).play(APPLY).failed("plan:net", &["at most 500 MiB", "600 MiB  net/huge.zip"]);
}

#[test]
fn a_file_with_the_job_token_does_not_travel() {
    let repo = scripted("net", "");
    repo.file("net/build.sh", "echo \"password $CI_JOB_TOKEN\" >netrc; echo built-content >code.zip");
    let gitlab = GitLab::hosting(&repo);
    let run = gitlab.push().passed();
    let finds = |text| {
        repo.command("grep")
            .args(["-rq", text])
            .arg(&run.jobs["plan:net"].artifacts)
            .status()
            .unwrap()
            .success()
    };
    assert_eq!([finds("built-content"), finds(JOB_TOKEN)], [true, false]);
}

#[test]
fn built_files_are_never_put_outside_the_checkout() {
    let repo = scripted("net", "");
    repo.file("net/build.sh", "mkdir out; echo built >out/file");
    let outside = repo.outside("outside");
    fs::create_dir(&outside).unwrap();
    let lead_out = |name: &str, checkout: &std::path::Path| {
        if name == "apply:net" {
            std::os::unix::fs::symlink(&outside, checkout.join("net/out")).unwrap();
        }
    };
    Player::new(&repo).meddling(lead_out).play(APPLY).failed("apply:net", &["cannot put back"]);
    assert_eq!((fs::read_dir(&outside).unwrap().count(), applied(&repo).len()), (0, 0));
}

#[test]
fn with_no_approval_one_job_plans_and_applies() {
    let repo = scripted("net; app: net", "  approval: none");
    let run = Player::new(&repo).play(APPLY).passed();
    assert_eq!(Vec::from_iter(run.jobs.keys()), ["apply:app", "apply:net"]);
    assert_eq!(applied(&repo), ["net", "app"]);
}

#[test]
fn drift_is_found_and_undone() {
    let repo = scripted("clean; drifted; broken", "drift: {remediate: auto}");
    plans(&repo, "drifted", [change("aws_vpc.main", &["create"])], &[]);
    repo.file("broken/error", "no credentials");
    let run = Player::new(&repo).play("--mode drift");
    run.failed("drift-report", &["3 stacks: 1 failed, 1 remediated, 1 clean"]);
    assert_eq!(
        (run.jobs["remediate:clean"].status, applied(&repo)),
        (Status::Passed, vec!["drifted".into()])
    );
}

#[test]
fn an_override_holds_only_for_its_own_stack_and_commit() {
    let repo = scripted("db; subdb", "review: {}");
    ["db", "subdb"].into_iter().for_each(|stack| plans(&repo, stack, [change("a.b", &["delete"])], &[]));
    let (earlier, commit) = (repo.commit(), repo.commit());
    let (pipeline, short) = (repo.pipeline(""), &commit[..8]);
    let passing = |value: String| {
        let run = Player::new(&repo).with("TGPIPE_ALLOW_DESTROY", &value).play_generated(&pipeline);
        ["plan:db", "plan:subdb"].map(|job| run.job(job).status == Status::Passed)
    };
    assert_eq!(passing(format!("db@{short}")), [true, false]);
    assert_eq!(passing(format!("db@{earlier}, subdb@{commit}")), [false, true]);
    assert_eq!(passing(format!("db@,db@{},subdb,*@{short}", &short[..6])), [false, false]);
}

#[test]
fn a_second_pass_that_changes_what_was_read_back_fails_and_stays_pending() {
    let repo = scripted("net; app: net", "  approval: none");
    repo.keeps_state_at("app", "app").reads_state("net", "app", "app");
    repo.append("net/main.tf", "output \"a\" { value = data.terraform_remote_state.app.outputs.id }\n");
    let uses = "dependency \"net\" { config_path = \"../net\" }\ninputs = { a = dependency.net.outputs.a }\n";
    plans(repo.append("app/terragrunt.hcl", uses), "app", [], &[("id", "update")]);
    let gitlab = GitLab::hosting(&repo);
    gitlab.push().failed("reapply:app", &["it changed what net read in its second pass"]);
    assert_eq!(gitlab.owed(), "apply:app reapply:app reapply:net");
}
