//! `TGPIPE_STACKS`.

use crate::generated::Pipeline;
use crate::repo::Repo;

fn started_by(source: &str, stacks: &str) -> Repo {
    let mut repo = Repo::new().sketch("live/net; live/db: live/net; live/app: live/db; global/iam");
    let before = repo.commit();
    repo.touch("live/app/main.tf").commit();
    repo.env("GITLAB_CI", "true").env("CI_PIPELINE_SOURCE", source).env("TGPIPE_STACKS", stacks);
    repo.env("CI_COMMIT_BRANCH", "main")
        .env("CI_DEFAULT_BRANCH", "main")
        .env("CI_COMMIT_BEFORE_SHA", &before);
    if source == "merge_request_event" {
        repo.env("CI_MERGE_REQUEST_DIFF_BASE_SHA", &before);
    }
    repo
}

#[test]
fn a_pipeline_started_by_hand_runs_only_the_chosen_stacks_in_order() {
    for source in ["web", "api", "trigger", "schedule"] {
        let run = started_by(source, " live/net\u{a0}*/app\r\n").run("generate --mode apply").ok();
        let run =
            run.says(&["TGPIPE_STACKS narrows this run", "2 of 4 stacks", "as chosen by TGPIPE_STACKS"]);
        let pipeline = Pipeline::parse(&run.stdout);
        assert_eq!(
            pipeline.orders("apply:live/net < plan:live/app").stacks("plan"),
            ["live/app", "live/net"]
        );
    }
    assert_eq!(started_by("schedule", "global").pipeline("--mode drift").stacks("drift"), ["global/iam"]);
}

#[test]
fn a_blank_variable_is_not_set() {
    let run = started_by("web", " \t\n").run("generate --filter live").ok().says(&["3 of 4 stacks"]);
    assert!(!run.stderr.contains("TGPIPE_STACKS"), "{}", run.stderr);
}

#[test]
fn anywhere_else_it_is_ignored_with_a_warning() {
    let planned = |repo: &Repo| {
        let run = repo.run("generate").ok().says(&["warning: TGPIPE_STACKS is ignored"]);
        Pipeline::parse(&run.stdout).stacks("plan").join(" ")
    };
    let all = "global/iam live/app live/db live/net";
    assert_eq!(planned(&started_by("push", "live/net")), "live/app");
    assert_eq!(planned(&started_by("merge_request_event", "[")), "live/app");
    assert_eq!(planned(&started_by("parent_pipeline", "live/net")), all);
    assert_eq!(planned(started_by("web", "live/net").env("GITLAB_CI", "")), all);
}

#[test]
fn a_mistake_writes_no_pipeline() {
    for (stacks, flags, text) in [
        ("live/db", "--filter live", "TGPIPE_STACKS and `--filter` both choose"),
        ("live/db", "--changed live/db/main.tf", "TGPIPE_STACKS and `--changed` both choose"),
        ("live/db live/nte", "", "no stack matches `--filter live/nte`"),
        ("global/aim", "live", "no stack matches `--filter global/aim`"),
        ("../..", "live", "no stack matches"),
        ("live/[", "", "is not a glob"),
    ] {
        let run = started_by("web", stacks).run(&format!("generate {flags}")).exits(2);
        assert_eq!(run.says(&["TGPIPE_STACKS", text]).stdout, "");
    }
}

#[test]
fn each_directory_takes_its_own_stacks_and_says_what_it_leaves() {
    let mut repo = started_by("web", "live/db global/*");
    repo.file("live/.tgpipe.yml", "");
    assert_eq!(repo.pipeline("live").stacks("plan"), ["live/db"]);
    assert_eq!(repo.pipeline("global").stacks("plan"), ["global/iam"]);
    for mode in ["plan", "apply", "drift"] {
        let run = repo.env("TGPIPE_STACKS", "global/iam").run(&format!("generate live --mode {mode}")).ok();
        let run = run.says(&["warning: TGPIPE_STACKS names `global/iam`, outside live", "0 of "]);
        assert!(!run.stdout.contains("live/") && !run.stderr.contains("--exclude"), "{}", run.stderr);
    }
    // A name that the project has too is the project's.
    repo.stack("live/global/iam", &[]);
    assert_eq!(repo.pipeline("live").stacks("plan"), ["live/global/iam"]);
}

#[test]
fn a_chosen_stack_that_is_excluded_is_an_error() {
    let repo = started_by("web", "live/net live/app");
    repo.settings("exclude: [live/app]")
        .run("generate --mode apply")
        .exits(2)
        .says(&["names live/app", "`exclude`"]);
}
