//! What the settings add to jobs.

use serde_json::json;

use crate::repo::Repo;

fn with(settings: &str) -> Repo {
    let repo = Repo::new().sketch("dev/net; prod/net");
    repo.settings(settings).file("ci/log-in.yml", ".log-in: {script: [log-in]}\n");
    repo
}

#[test]
fn jobs_that_read_and_jobs_that_write_have_keywords_of_their_own() {
    let repo = with(
        "pipeline: {job: {tags: [all]}, plan: {tags: [read]}, apply: {tags: [write]}}
stacks: [{match: prod/**, apply: {tags: [prod]}}]
drift: {remediate: auto}",
    );
    let (apply, drift) = (repo.pipeline("--mode apply"), repo.pipeline("--mode drift"));
    let tags = [
        (&apply, "plan:prod/net"),
        (&apply, "apply:dev/net"),
        (&apply, "apply:prod/net"),
        (&drift, "drift:prod/net"),
        (&drift, "remediate:prod/net"),
    ];
    assert_eq!(
        json!(tags.map(|(pipeline, role)| &pipeline.job(role)["tags"][0])),
        json!(["read", "write", "prod", "read", "prod"])
    );
}

#[test]
fn a_job_about_no_stack_runs_where_plans_do_and_does_not_log_in() {
    let settings = "pipeline: {job: {timeout: 1h}, plan: {image: tools, before_script: [log-in]}}";
    let pipeline = with(settings).pipeline("");
    let keywords = ["timeout", "image", "before_script"].map(|key| pipeline.job("report").get(key));
    assert_eq!(json!(keywords), json!(["1h", "tools", null]));
}

#[test]
fn a_newer_commit_cancels_plans_and_never_an_apply() {
    let repo = with("pipeline: {approval: once, limits: {jobs: 4}, job: {interruptible: true}}");
    for (mode, cancels) in [("plan", "interruptible"), ("apply", "none"), ("drift", "none")] {
        let pipeline = repo.pipeline(&format!("--mode {mode}"));
        for part in pipeline.parts.values().chain([&pipeline]) {
            assert_eq!(part.document["workflow"]["auto_cancel"]["on_new_commit"], cancels);
            assert!(
                part.jobs.values().all(|job| (job["interruptible"] == true) == (mode == "plan")),
                "{}",
                part.text
            );
        }
    }
}

#[test]
fn the_tier_is_on_every_job_and_a_merge_request_may_go_without_environments() {
    let settings = "pipeline: {plan_environments: false}\nstacks: [{match: prod/**, tier: production}]";
    let (repo, prod) = (with(settings), json!("production"));
    let apply = repo.pipeline("--mode apply");
    let tiers = ["plan:prod/net", "apply:prod/net", "apply:dev/net"]
        .map(|role| apply.job(role)["environment"].get("deployment_tier"));
    assert_eq!(tiers, [Some(&prod), Some(&prod), None]);
    assert_eq!(repo.pipeline("").job("plan:prod/net").get("environment"), None);
    let own = with("stacks: [{match: prod/**, tier: production, job: {environment: live}}]").pipeline("");
    assert_eq!(
        own.job("plan:prod/net")["environment"],
        json!({"name": "live", "deployment_tier": "production"})
    );
}

#[test]
fn drift_fails_the_pipeline_unless_that_is_turned_off() {
    let allowed =
        |settings| with(settings).pipeline("--mode drift").job("drift-report").get("allow_failure").cloned();
    assert_eq!([allowed("drift: {fail: false}"), allowed("")], [Some(json!({"exit_codes": [3]})), None]);
}

#[test]
fn helpers_are_included_and_references_kept() {
    let keywords = "job:\n    extends: .log-in\n    before_script:\n      - !reference [.log-in, script]\n";
    let pipeline = with(&format!("pipeline:\n  helpers: [ci/log-in.yml]\n  {keywords}")).pipeline("");
    assert_eq!(pipeline.document["include"], json!(["ci/log-in.yml"]));
    assert!(pipeline.text.contains("- !reference"), "{}", pipeline.text);
    assert_eq!(pipeline.job("plan:dev/net")["before_script"], json!([[".log-in", "script"]]));
    with(&format!("pipeline:\n  {keywords}")).run("generate").exits(2).says(&[
        ".log-in",
        "helpers",
        ".tgpipe.yml:3",
    ]);
}

#[test]
fn own_artifacts_and_caches_are_added_to_ours() {
    let keywords = "{artifacts: {paths: [crash.log], when: on_failure}, cache: {key: own, paths: [own]}}";
    let pipeline = with(&format!("pipeline: {{job: {keywords}}}")).pipeline("--mode apply");
    let plan = pipeline.job("plan:dev/net");
    let paths = plan["artifacts"]["paths"].as_array().unwrap();
    assert!(paths.contains(&json!(".tgpipe/plans/")) && paths.contains(&json!("crash.log")), "{paths:?}");
    assert_eq!(plan["artifacts"]["when"], "always");
    assert_eq!(plan["cache"].as_array().unwrap().len(), 2);
}

#[test]
fn stacks_with_one_lock_file_share_a_cache_that_no_merge_request_writes() {
    let repo = with("").sketch("other");
    repo.file("dev/net/.terraform.lock.hcl", "# a").file("prod/net/.terraform.lock.hcl", "# a");
    let (plan, apply) = (repo.pipeline(""), repo.pipeline("--mode apply"));
    let [dev, prod, other] = ["dev/net", "prod/net", "other"]
        .map(|stack| &apply.job(&format!("plan:{stack}"))["variables"]["TGPIPE_PROVIDERS"]);
    assert!(dev == prod && dev != other);
    assert_ne!(plan.job("plan:other")["cache"][0]["key"], apply.job("apply:other")["cache"][0]["key"]);
}

#[test]
fn variables_reach_the_job_as_typed() {
    let settings = "pipeline:
  job:
    variables: &shared {ACCOUNT: &account 012345678901, TAG: 1234e56, FLAG: yes, RATE: 1.10}
  plan:
    variables:
  apply:
    variables: {<<: *shared, AGAIN: *account, RAW: {value: 0x10, expand: false}}";
    let pipeline = with(settings).pipeline("--mode apply");
    let expected = json!({
        "STACK_PATH": "dev/net", "STACK_NAME": "dev/net", "TGPIPE_PROVIDERS": "unlocked", "ACCOUNT": "012345678901", "TAG": "1234e56", "FLAG": "yes",
        "RATE": "1.10", "AGAIN": "012345678901", "RAW": {"value": "0x10", "expand": false},
    });
    assert_eq!(pipeline.job("apply:dev/net")["variables"], expected);
    assert_eq!(pipeline.document["plan:dev/net"]["variables"]["ACCOUNT"], "012345678901");
}

#[test]
fn what_a_job_cannot_honour_is_refused_with_its_place() {
    for (settings, text) in [
        ("pipeline:\n  apply: {script: [make]}", "before_script"),
        ("pipeline:\n  job: {artifacts: {reports: {dotenv: !reference [.log-in, files]}}}", "dotenv"),
        ("pipeline:\n  plan: {needs: []}", "needs"),
        ("pipeline:\n  job: {variables: {EMPTY: }}", "EMPTY"),
        ("pipeline:\n  job: {variables: !reference [.log-in, variables]}", "variables"),
        ("pipeline:\n  job: {artifacts: {public: false}}", "public"),
        ("stacks:\n  - {match: dev/**, tier: prod}", "production"),
    ] {
        with(settings).run("generate").exits(2).says(&[text, ".tgpipe.yml:2"]);
    }
}

#[test]
fn a_setting_that_will_not_do_what_it_seems_to_is_a_warning() {
    for (settings, text) in [
        ("pipeline: {environments: false}\nstacks: [{match: dev/**, tier: testing}]", "`tier` has no effect"),
        ("stacks: [{match: dev/**, allow_destroy: ['*']}]", "`allow_destroy` has no effect"),
    ] {
        with(settings).run("generate").ok().says(&["warning", text]);
    }
}

#[test]
fn a_helper_that_would_make_gitlab_refuse_the_pipeline_is_refused() {
    let repo = with("pipeline:\n  helpers: [ci/log-in.yml]\n  job: {extends: .log-in}");
    for (artifacts, text) in [
        ("{public: false}", "`artifacts.public`"),
        ("{reports: {dotenv: !reference [.files, list]}}", "a `!reference` as `dotenv`"),
    ] {
        for through in [".log-in: {artifacts: KEYS}", ".log-in: {extends: [.base]}\n.base: {artifacts: KEYS}"]
        {
            repo.file(
                "ci/log-in.yml",
                format!(".files: {{list: [a.env]}}\n{}\n", through.replace("KEYS", artifacts)),
            );
            repo.run("generate --mode apply").exits(2).says(&[text, ".log-in", ".tgpipe.yml:3"]);
        }
    }
}

#[test]
fn a_helpers_own_files_are_kept_beside_the_plan_and_its_verdict() {
    let repo = with("pipeline:\n  helpers: [ci/log-in.yml]\n  job: {extends: .log-in}");
    repo.file("ci/log-in.yml", ".log-in: {artifacts: {paths: [own.log], reports: {dotenv: own.env}}}\n");
    let artifacts = repo.pipeline("--mode apply").job("plan:dev/net")["artifacts"].clone();
    assert_eq!(artifacts["paths"], json!([".tgpipe/plans/", ".tgpipe/results/", "own.log"]));
    assert_eq!(artifacts["reports"]["dotenv"], json!(["own.env", ".tgpipe/verdict.env"]));
}

#[test]
fn nobody_can_download_a_saved_plan() {
    let mut repo = with("");
    let access = |repo: &Repo, role| repo.pipeline("--mode apply").job(role)["artifacts"]["access"].clone();
    assert_eq!([access(&repo, "plan:dev/net"), access(&repo, "apply:dev/net")], ["none", "developer"]);
    repo.env("CI_SERVER_VERSION_MAJOR", "18").env("CI_SERVER_VERSION_MINOR", "4");
    assert_eq!([access(&repo, "plan:dev/net"), access(&repo, "apply:dev/net")], ["none", "maintainer"]);
}

#[test]
fn jobs_are_told_which_experiments_their_stack_needs() {
    let repo = Repo::new().sketch("unit; plain");
    repo.file(
        "live/terragrunt.stack.hcl",
        "unit \"net\" {\n  source = \"../unit\"\n  path = \"net\"\n  autoinclude {\n  }\n}\n",
    );
    let pipeline = repo.pipeline("");
    let experiments = |stack: &str| {
        pipeline.spec(&format!("plan:{stack}")).pointer("/work/stack/step/preparation/experiments").cloned()
    };
    assert_eq!(
        [experiments("live/.terragrunt-stack/net"), experiments("plain")],
        [Some(json!(["stack-dependencies"])), None]
    );
}
