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
        "cd $CI_PROJECT_DIR && tar -C src -cf a.tar .",
        "cd $CI_PROJECT_DIR && cd src && cd api && cat a.py",
        "cd $CI_PROJECT_DIR && kubectl apply -f src",
        "cd `git rev-parse --show-toplevel` && cat src/api/a.py",
        "echo version=$(cd ../../src && cd api && cat a.py)",
        "printf %s `cd ../.. && cat src/api/a.py`",
        "cd -P -- ../.. && cat src/api/a.py",
        "cd ../.. && make -C src",
        "cd ../.. && cd src && make",
        "cd ../.. && go build ./src/...",
        "make install -C ../.. FILE=src/api/a.py",
    ] {
        reads_only_the_api(&hook(line, ""));
    }
    reads_only_the_api(&hook("zip -r a.zip src", "working_dir = get_repo_root()"));
    reads_only_the_api(r#"inputs = { a = run_cmd("git", "-C", get_repo_root(), "log", "--", "src/api") }"#);
    reads_only_the_api(r#"inputs = { a = run_cmd("git", "rev-parse", "HEAD:src/api") }"#);
}

#[test]
fn a_directory_above_the_stack_is_read_if_a_command_packs_it() {
    for (line, selected) in [
        ("tar -czf a.tgz $CI_PROJECT_DIR/services/api", &["services/api/infra"][..]),
        ("cd ${get_repo_root()} && docker build services/api", &["services/api/infra"]),
        ("cd .. && zip -r infra/a.zip .", &["services/api/infra"]),
        (r"docker build \\\n -t api \\\n ..", &["services/api/infra"]),
        ("zip -r a.zip ../*", &["services/api/infra"]),
        ("aws s3 sync .. s3://a", &["services/api/infra"]),
        ("echo id=$(docker build -q ..)", &["services/api/infra"]),
        ("zip -r a.zip install echo ..", &["services/api/infra"]),
        ("zip -r a.zip src # and not ..", &[]),
        ("echo The build in $CI_PROJECT_DIR began at $(date)", &[]),
        ("(cd /tmp && npm ci) && docker build ..", &["services/api/infra"]),
        ("pushd a/b && npm ci && popd && docker build ..", &["services/api/infra"]),
        ("cd a/b && npm ci && cd - && docker build ..", &["services/api/infra"]),
        ("docker build -t a:$(git rev-parse HEAD | cut -c1-8) .. 2>&1", &["services/api/infra"]),
        ("docker build --build-arg URL=https://a/?b=1&c=2 ..", &["services/api/infra"]),
        ("docker build $PWD/..", &["services/api/infra"]),
        ("zip a.zip ../*.py", &["services/api/infra"]),
        ("cd .. && zip infra/a.zip *.py", &["services/api/infra"]),
        ("aws s3 sync --endpoint-url https://a .. s3://a --quiet", &["services/api/infra"]),
        ("cd .. && npm install && npm run build", &["services/api/infra"]),
        ("make -C ..", &["services/api/infra"]),
        ("cp -r .. /tmp/a", &["services/api/infra"]),
        ("cat ../*.py | sha1sum", &["services/api/infra"]),
        ("docker build $ROOT/services/api", &["services/api/infra"]),
        ("cd $CI_PROJECT_DIR && make lint", &[]),
        ("az storage blob sync -c web -s .. --quiet", &["services/api/infra"]),
        ("cp a.zip .. &>/dev/null", &[]),
        ("cp a.zip ..>>log", &[]),
        ("cp -r $SHARED/. $TMP/services .", &[]),
        ("aws s3 cp --quiet s3://a/b .. --region eu", &[]),
        ("cd .. && go env GOARCH", &[]),
        ("zip a.zip ../*.js", &[]),
        ("aws s3 sync s3://a .. --exclude a", &[]),
        ("rsync -a host:a .. --quiet > /dev/null", &[]),
        ("aws s3 sync s3://a ..", &[]),
        ("cd $BUILD && zip -r a.zip .", &[]),
        ("cd ../../$NAME && zip -r a.zip .", &[]),
        ("echo Starting build in $CI_PROJECT_DIR", &[]),
        ("cd .. && tar -xf a.tar", &[]),
        ("aws s3 sync out s3://$BUCKET/services", &[]),
        ("cd $CI_PROJECT_DIR && apk add zip services", &[]),
    ] {
        let repo = Repo::new();
        repo.stack("services/api/infra", &[]).file("services/api/app.py", "").file("services/web/app.py", "");
        repo.config("services/api/infra", &format!("inputs = {{ a = run_cmd(\"sh\", \"-c\", \"{line}\") }}"));
        assert_eq!(repo.selected("--changed services/api/app.py"), selected, "{line}");
        assert_eq!(repo.selected("--changed services/web/app.py"), NONE, "{line}");
    }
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
        "['cd ci', 'cat ./a.tfvars', 'cd ..']",
        "'cat ci/$STAGE.tfvars'\n    variables: {STAGE: a}",
        "'cat \"$FILE\"'\n    variables: {FILE: ci/$STAGE.tfvars, STAGE: a}",
        "'cat $STACK_PATH/../ci/a.tfvars'",
        "'cat \"$CI_PROJECT_DIR\"/ci/a.$UNKNOWN'",
        "'for file in ci/a*; do cat $file; done'",
        "'cat $UNKNOWN/a.tfvars'",
        "'aws sts assume-role --policy file://$PWD/ci/a.tfvars'",
        "'docker run -v $(pwd)/ci/a.tfvars:/in image'",
        "'echo a >> ci/a.tfvars'",
        "'cat ${UNKNOWN:-ci/a.tfvars}'",
    ] {
        let repo = Repo::new().sketch("app; net");
        repo.file("ci/a.tfvars", "").file("ci/b.tfvars", "");
        repo.settings(&format!("stacks:\n- match: app\n  job:\n    before_script: {script}"));
        assert_eq!(repo.selected("--changed ci/a.tfvars"), ["app"], "{script}");
        assert_eq!(repo.selected("--changed ci/b.tfvars"), NONE, "{script}");
    }
}

#[test]
fn a_job_may_reach_its_file_through_variables_and_changes_of_directory() {
    let helper = "variables: {SCRIPTS: ci/envs/prod}\n.enter: {script: [cd ci/envs/prod]}";
    for (script, file) in [
        ("['. ci/${STAGE:-dev}.env']", "ci/prod.env"),
        ("['. ci/$(basename $STACK_PATH).env']", "ci/prod.env"),
        ("['cp ci/envs/$STAGE/* $STACK_PATH']", "ci/envs/prod/a.sh"),
        ("['cd ci/envs/$STAGE', '. ./a.sh']", "ci/envs/prod/a.sh"),
        ("['HERE=ci/envs/dev', '. $HERE/a.sh']", "ci/envs/dev/a.sh"),
        ("['HERE=ci/envs/$STAGE', '. $HERE/a.sh']", "ci/envs/dev/a.sh"),
        ("['make -C ci/envs']", "ci/envs/dev/a.c"),
        ("['cp -r ci/envs $STACK_PATH']", "ci/envs/dev/a.tf"),
        ("['. $SCRIPTS/a.sh']", "ci/envs/prod/a.sh"),
        ("[!reference [.enter, script], '. ./a.sh']", "ci/envs/prod/a.sh"),
        ("['(cd web && ls)', 'zip -r a.zip ci']", "ci/prod.env"),
        (r#"["export TF_CLI_ARGS_plan=\"-lock=false \\\n -var-file=../ci/a.json\""]"#, "ci/a.json"),
    ] {
        let repo = Repo::new().sketch("app; net");
        repo.file("jobs.yml", helper).file("ci/envs/prod/b.txt", "").file("web/a.js", "").file(file, "");
        repo.settings(&format!(
            "pipeline: {{helpers: [jobs.yml]}}\nstacks:\n- match: app\n  job:\n    before_script: {script}"
        ));
        assert_eq!(repo.selected(&format!("--changed {file}")), ["app"], "{script}");
        assert_eq!(repo.selected("--changed web/a.js"), NONE, "{script}");
    }
}

#[test]
fn a_directory_may_have_the_name_of_a_command() {
    for name in ["install", "add", "echo", "build"] {
        let repo = Repo::new().sketch("app; net");
        repo.file(&format!("{name}/a.sh"), "");
        repo.settings(&format!("stacks: [{{match: app, job: {{before_script: 'cd {name} && ./a.sh'}}}}]"));
        assert_eq!(repo.selected(&format!("--changed {name}/a.sh")), ["app"], "{name}");
    }
}

#[test]
fn a_job_script_or_a_helper_does_not_read_every_stack() {
    let repo = Repo::new().sketch("live/app; live/net");
    repo.file("renovate.json", "").file("web/a.js", "").file(
        "ci/jobs.yml",
        "variables: {A: b}\n.a: {rules: [{changes: ['**/*.tfvars', '**/*.tf']}]}\n\
         .b: {script: ['cd web && docker build .', ./ci/b.sh]}",
    );
    for line in [
        "aws s3 sync s3://a .",
        "docker build .",
        "tar -xz live",
        "V=$MAJOR.$MINOR",
        "ls live/$A/$B",
        "env > $A/$B.json",
        "cd live/$A",
    ] {
        repo.settings(&format!("pipeline: {{helpers: [ci/jobs.yml], job: {{before_script: '{line}'}}}}"));
        let changed = "--changed renovate.json --changed web/a.js --changed live/net/main.tf";
        assert_eq!(repo.selected(changed), ["live/net"], "{line}");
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
fn only_the_jobs_of_a_helper_that_may_be_used_name_files() {
    let repo = Repo::new().sketch("app; net");
    repo.file("a.sh", "").file("b.sh", "").file("c.sh", "").file(
        "jobs.yml",
        ".a: {extends: [.b], script: [./a.sh]}\n.b: {script: [!reference [.c, script]]}\n.c: {script: [./b.sh]}\n\
         .lint: {script: ['./c.sh */*.tf']}",
    );
    let with = |more: &str| format!("pipeline: {{helpers: [jobs.yml{more}], job: {{extends: .a}}}}");
    repo.settings(&with(""));
    for file in ["a.sh", "b.sh"] {
        assert_eq!(repo.selected(&format!("--changed {file}")), ["app", "net"], "{file}");
    }
    assert_eq!(repo.selected("--changed c.sh --changed net/main.tf"), ["net"]);
    repo.settings(&with(", {project: a/b, ref: v1, file: a.yml}"));
    assert_eq!(repo.selected("--changed c.sh"), ["app", "net"]);
}

#[test]
fn a_helper_may_be_included_by_a_wildcard_or_by_another_and_may_reach_every_job() {
    let repo = Repo::new().sketch("app; net");
    repo.file("ci/jobs/a.yml", ".a: {tags: [a]}").file("ci/other.txt", "");
    repo.file("ci/all.yml", "spec: {inputs: {}}\n---\ninclude: [ci/all.yml, {local: /ci/jobs/a.yml}]");
    let listing = |helper: &str| {
        format!("pipeline: {{helpers: ['{helper}']}}\nstacks: [{{match: app, job: {{extends: .a}}}}]")
    };
    for helper in ["ci/jobs/*.yml", "ci/**.yml", "ci/$KIND/a.yml", "ci/all.yml"] {
        repo.settings(&listing(helper));
        assert_eq!(repo.selected("--changed ci/jobs/a.yml"), ["app"], "{helper}");
        assert_eq!(repo.selected("--changed ci/other.txt"), NONE, "{helper}");
    }
    repo.append("ci/jobs/a.yml", "\nvariables: {TF_VAR_a: b}");
    assert_eq!(repo.selected("--changed ci/jobs/a.yml"), ["app", "net"]);
}

#[test]
fn another_list_of_helpers_selects_every_stack() {
    let repo = Repo::new().sketch("app; net");
    let at = |tag: &str| format!("pipeline: {{helpers: [{{project: a/b, ref: {tag}, file: a.yml}}]}}");
    repo.settings(&at("v1")).branch().settings(&at("v2"));
    for flags in ["", "--compare values --dependents outputs"] {
        assert_eq!(repo.selected(&format!("--base main {flags}")), ["app", "net"], "{flags}");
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
