//! The paths that hooks, `run_cmd` and the jobs' own scripts name, and the keywords that set a job up.

use crate::repo::Repo;

const NONE: [&str; 0] = [];

#[track_caller]
fn reads_only_the_api(config: &str) {
    let repo = Repo::new();
    repo.stack("live/app", &[]).config("live/app", config).file("src/api/a.py", "").file("web/a.py", "");
    assert_eq!(repo.selected("--changed src/api/a.py"), ["live/app"], "{config}");
    assert_eq!(repo.selected("--changed web/a.py"), NONE, "{config}");
}

#[test]
fn a_path_in_a_command_may_start_at_a_variable_or_in_another_directory() {
    let hook = |line: &str, rest: &str| {
        format!(
            "terraform {{\n before_hook \"a\" {{\n execute = [\"sh\", \"-c\", \"{line}\"]\n {rest}\n }}\n}}"
        )
    };
    for line in [
        "python $CI_PROJECT_DIR/src/api/a.py",
        r#"zip -r a.zip \"$${ROOT}\"/src/api"#,
        "zip -r a.zip $(git rev-parse --show-toplevel)/src/api",
        r#"zip -r a.zip ${get_env("UNSET")}/src/api"#,
        "python ../../src/api/$NAME.py",
        "cd ${get_repo_root()} && cat src/api/a.py",
        "cd $CI_PROJECT_DIR && zip -r a.zip src live",
        "tar -C ../.. -cf a.tar src/api",
    ] {
        reads_only_the_api(&hook(line, ""));
    }
    reads_only_the_api(&hook("zip -r a.zip src", "working_dir = get_repo_root()"));
    reads_only_the_api(r#"inputs = { a = run_cmd("git", "-C", get_repo_root(), "log", "--", "src/api") }"#);
    reads_only_the_api(r#"inputs = { a = run_cmd("git", "rev-parse", "HEAD:src/api") }"#);
}

#[test]
fn a_word_that_only_looks_like_a_directory_is_not_read() {
    for line in ["cd $CI_PROJECT_DIR && echo checking modules", "aws s3 cp a s3://$BUCKET/live/$NAME.json"] {
        let repo = Repo::new().sketch("live/app; live/net");
        repo.config("live/app", &format!("inputs = {{ a = run_cmd(\"sh\", \"-c\", \"{line}\") }}"));
        repo.file("modules/a/main.tf", "");
        assert_eq!(
            repo.selected("--changed modules/a/main.tf --changed live/net/main.tf"),
            ["live/net"],
            "{line}"
        );
    }
}

#[test]
fn a_file_that_a_job_names_before_terragrunt_starts_is_read() {
    for script in [
        "['export TF_CLI_ARGS_plan=\"-var-file=$(pwd)/ci/a.tfvars\"']",
        "['VARS=$CI_PROJECT_DIR/ci/a.tfvars', 'export TF_CLI_ARGS_plan=-var-file=$VARS']",
        "cp ci/a.tfvars $STACK_PATH/a.auto.tfvars",
        "[['cd ci && cat a.tfvars']]",
    ] {
        let repo = Repo::new().sketch("app; net");
        repo.file("ci/a.tfvars", "").file("ci/b.tfvars", "");
        repo.settings(&format!("stacks:\n- match: app\n  job:\n    before_script: {script}"));
        assert_eq!(repo.selected("--changed ci/a.tfvars"), ["app"], "{script}");
        assert_eq!(repo.selected("--changed ci/b.tfvars"), NONE, "{script}");
    }
}

#[test]
fn a_helper_and_its_var_file_are_read_by_the_stacks_whose_jobs_use_helpers() {
    let repo = Repo::new().sketch("app; db; net");
    repo.file(
        "ci/jobs.yml",
        ".a:\n  variables:\n    TF_CLI_ARGS_plan: -var-file=$CI_PROJECT_DIR/ci/a.tfvars\n",
    );
    repo.file("ci/a.tfvars", "").settings(
        "pipeline: {helpers: [{local: ci/jobs.yml}]}\nstacks:\n- {match: app, job: {extends: .a}}\n\
         - match: db\n  plan:\n    before_script: !reference [.a, script]",
    );
    for file in ["ci/jobs.yml", "ci/a.tfvars"] {
        assert_eq!(repo.selected(&format!("--changed {file}")), ["app", "db"], "{file}");
    }
}

#[test]
fn another_image_or_set_up_selects_the_stacks_whose_jobs_get_it() {
    for (keyword, selected) in
        [("image", &["app"][..]), ("before_script", &["app"]), ("extends", &["app"]), ("timeout", &[])]
    {
        let repo = Repo::new().sketch("app; net");
        let with = |value: &str| format!("stacks: [{{match: app, apply: {{{keyword}: {value}}}}}]");
        repo.settings(&with("one")).branch().settings(&with("two"));
        for flags in ["", "--compare values --dependents outputs"] {
            assert_eq!(repo.selected(&format!("--base main {flags}")), selected, "{keyword} {flags}");
        }
    }
}
