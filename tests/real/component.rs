//! The CI/CD component, included as a user would and run with gitlab-ci-local.

use crate::gitlab;
use crate::repo::Run;
use crate::tools::{Live, Tools, yaml};

/// gitlab-ci-local gives a job with an image the path that it would have in a container, even in a shell.
const SETTINGS: &str =
    "pipeline: {approval: none, environments: false, job: {before_script: [export CI_PROJECT_DIR=$PWD]}}";

/// There is no server to fetch the component from, so it is included by its path.
fn including(file: &str) -> Live {
    let mut live = Live::new(Tools::Current);
    // gitlab-ci-local would look for Docker.
    live.env("GCL_FORCE_SHELL_EXECUTOR", "true");
    live.file("ci/pipeline.yml", include_str!("../../templates/pipeline.yml")).file(".gitlab-ci.yml", file);
    live
}

fn run(live: &Live, variables: &[(&str, &str)]) -> Run {
    let run = gitlab::run(live, ".gitlab-ci.yml", variables).ok();
    // Its status leaves out the jobs of children.
    assert!(!run.stdout.contains(" FAIL "), "{}", run.stdout);
    run
}

fn child(live: &Live, job: &str) -> serde_json::Value {
    yaml(&gitlab::artifact(live, job, gitlab::PIPELINE))
}

#[test]
fn the_include_in_the_docs_plans_a_merge_request_applies_the_default_branch_and_checks_for_drift() {
    let page = include_str!("../../docs/component.md");
    let snippet = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(snippet.lines().count() <= 5);
    let address = snippet.lines().find_map(|line| line.strip_prefix("  - ")).unwrap();
    let live = including(&snippet.replace(address, "local: ci/pipeline.yml"));
    let base = live.commit();
    live.chain(&["net"]).settings(SETTINGS);
    live.push();

    let merge_request = [
        ("CI_PIPELINE_SOURCE", "merge_request_event"),
        ("CI_COMMIT_BRANCH", ""),
        ("CI_MERGE_REQUEST_ID", "1"),
        ("CI_MERGE_REQUEST_DIFF_BASE_SHA", &base),
        ("CI_REGISTRY", "registry.test"),
    ];
    run(&live, &merge_request).prints(&["No findings in 1 stack", "Planned net: 1 to create"]);
    assert_eq!(child(&live, "detect-changes")["plan:net"]["image"], "registry.test/platform/tgpipe:0.3.0");
    assert!(!live.state_file("net").exists());

    run(&live, &[]);
    assert_eq!(live.route("net"), "/net");

    live.file("net/more.tf", "resource \"terraform_data\" \"more\" {}\n");
    live.push();
    let before = live.state("net");
    gitlab::run(&live, ".gitlab-ci.yml", &[("CI_PIPELINE_SOURCE", "schedule")])
        .prints(&["in drift mode", "1 drifted"]);
    assert_eq!(live.state("net"), before);
}

#[test]
fn two_includes_give_two_sets_of_jobs_and_a_typed_variable_wins_over_the_input() {
    let live = including(
        "include:
  - {local: ci/pipeline.yml, inputs: {prefix: dev-, directory: dev, stacks: dev/one}}
  - {local: ci/pipeline.yml, inputs: {prefix: prod-, directory: prod}}\n",
    );
    live.chain(&["dev/one"]).chain(&["dev/two"]).chain(&["prod/one"]).settings(SETTINGS);
    live.push();
    let applied = || ["dev/one", "dev/two", "prod/one"].map(|stack| live.state_file(stack).exists());

    run(&live, &[("CI_PIPELINE_SOURCE", "web")]).prints(&["PASS  dev-lint-stacks", "PASS  prod-lint-stacks"]);
    assert_eq!(applied(), [true, false, true]);

    run(&live, &[("CI_PIPELINE_SOURCE", "web"), ("TGPIPE_STACKS", "dev/two"), ("TGPIPE_IMAGE", "tools:1")]);
    assert_eq!(applied(), [true, true, true]);
    assert!(child(&live, "dev-detect-changes").to_string().contains(r#""image":"tools:1""#));
    assert!(!child(&live, "prod-detect-changes").to_string().contains("prod/one"));
}
