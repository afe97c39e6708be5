//! A dependency between two directories that each have an include of the component.

use crate::repo::Repo;

const APPLY: &str = "prod --mode apply --changed shared/net/main.tf";

fn included(stages: &str, shared: &str, prod: &str) -> Repo {
    let repo = Repo::new().sketch("shared/net; prod/app: shared/net; prod/db");
    let include = |directory, more| {
        format!("  - component: a/pipeline@1\n    inputs: {{directory: {directory}, {more}}}\n")
    };
    let header = "spec:\n  inputs: {a: {}}\n---\n.a: {script: !reference [.b, script]}\n";
    repo.file(
        ".gitlab-ci.yml",
        format!("{header}{stages}\ninclude:\n{}{}", include("shared", shared), include("./prod/", prod)),
    );
    repo
}

#[test]
fn an_apply_is_refused_if_the_other_directory_does_not_run_first() {
    for (stages, shared, prod) in [("", "", ""), ("stages: [test, deploy, late]", "run_stage: late", "")] {
        let repo = included(stages, shared, prod);
        repo.refuses(APPLY, &["prod/app depends on shared/net", "`run_stage`"]);
        repo.run("generate prod --changed shared/net/main.tf")
            .ok()
            .says(&["warning: prod/app depends on shared/net"]);
        assert_eq!(
            repo.pipeline("prod --mode apply --changed prod/app/main.tf").stacks("apply"),
            ["prod/app"]
        );
    }
}

#[test]
fn a_later_stage_orders_the_two_directories() {
    let run = included("stages: [test, deploy, late]", "", "run_stage: late")
        .run(&format!("generate {APPLY}"))
        .ok();
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}

#[test]
fn an_order_that_the_ci_file_does_not_show_is_a_warning() {
    let repo = included("", "", "");
    repo.remove(".gitlab-ci.yml")
        .run(&format!("generate {APPLY}"))
        .ok()
        .says(&["warning: prod/app depends on shared/net"]);
}
