//! `.tgpipe.yml`: where it is found, and what each key does.

use serde_json::json;

use crate::repo::{BINARY, Repo, Run};

fn with(settings: &str) -> Repo {
    let repo = Repo::new().sketch("vpc; dev/app: vpc; prod/app: vpc");
    repo.settings(settings);
    repo
}

#[test]
fn mistakes_are_refused_with_their_place() {
    for (settings, texts) in [
        ("exclued: [vpc]", [".tgpipe.yml:1:", "`exclude`"]),
        ("pipeline:\n  aproval: once", [".tgpipe.yml:2:", "`approval`"]),
        ("stacks:\n  - match: vpc\n    depend_on: []", [".tgpipe.yml:3:", "`depends_on`"]),
        ("pipeline: {approval: twice}", [".tgpipe.yml:1:", "twice"]),
        ("pipeline: {limits: {needs: 0}}", [".tgpipe.yml:1:", "needs"]),
        ("exclude: ['a[']", [".tgpipe.yml:1:", "a["]),
    ] {
        with(settings).run("generate").exits(2).says(&texts);
    }
}

#[test]
fn a_job_may_not_touch_the_order_or_the_gate() {
    let repo = with("");
    for key in ["stage", "needs", "rules", "when", "allow_failure", "resource_group"] {
        for settings in ["pipeline: {job: {KEY: a}}", "stacks: [{match: vpc, job: {KEY: a}}]"] {
            repo.settings(&settings.replace("KEY", key)).run("generate").exits(2).says(&[key]);
        }
    }
}

#[test]
fn the_nearest_file_marks_the_project_and_its_globs_start_there() {
    let repo = Repo::new().sketch("infra/vpc; infra/dev/app: infra/vpc; infra/sandbox/a; elsewhere");
    repo.settings("exclude: ['**']").file("infra/.tgpipe.yml", "exclude: [sandbox/**]");
    assert_eq!(repo.selected("infra"), ["infra/dev/app", "infra/vpc"]);
    assert_eq!(repo.selected("infra/dev --changed infra/vpc/main.tf"), ["infra/dev/app"]);
    let inside = Run::of(repo.command(BINARY).current_dir(repo.root.join("infra/dev")).arg("layers"));
    inside.ok().prints(&["1 of 3 stacks"]);
}

#[test]
fn a_project_may_read_and_depend_on_what_lies_outside_it() {
    let repo = Repo::new().sketch("global/iam; infra/app: global/iam");
    repo.file("infra/.tgpipe.yml", "").file("modules/a/main.tf", "");
    repo.append("infra/app/terragrunt.hcl", r#"terraform { source = "../../modules/a" }"#);
    for changed in ["modules/a/main.tf", "global/iam/main.tf"] {
        assert_eq!(repo.selected(&format!("infra --changed {changed}")), ["infra/app"]);
    }
}

#[test]
fn some_keys_shape_the_selection() {
    for (settings, changed, expected) in [
        ("changes: {ignore: ['**/*.txt']}", "dev/app/a.txt", ""),
        ("changes: {ignore: ['**/*.txt']}", "dev/app/a.md", "dev/app"),
        ("changes: {ignore: ['**']}", "dev/app/terragrunt.hcl", "dev/app"),
        ("changes: {select_all: [.terraform-version]}", ".terraform-version", "dev/app prod/app vpc"),
        ("changes: {select_all: [.terraform-version]}", "docs/.terraform-version", ""),
        ("changes: {dependents: none}", "vpc/main.tf", "vpc"),
        ("changes: {dependents: none}", "vpc/main.tf --dependents all", "dev/app prod/app vpc"),
        ("exclude: [vpc, dev/**]", "vpc/main.tf", "prod/app"),
        ("stacks: [{match: prod/**, watch: [scripts/**]}]", "scripts/a/b.md", "prod/app"),
        ("stacks: [{match: prod/**, depends_on: [dev/app]}]", "dev/app/main.tf", "dev/app prod/app"),
    ] {
        assert_eq!(
            with(settings).selected(&format!("--changed {changed}")).join(" "),
            expected,
            "{settings}"
        );
    }
}

#[test]
fn depends_on_is_a_declared_edge() {
    let depends = |stack: &str, on: &str| with(&format!("stacks: [{{match: {stack}, depends_on: [{on}]}}]"));
    depends("prod/**", "dev/app").pipeline("--mode apply").orders("apply:dev/app < plan:prod/app");
    depends("vpc", "dev/app").refuses("", &["cycle"]);
    depends("vpc", "dev/ap").refuses("", &[".tgpipe.yml:1:", "dev/app"]);
}

#[test]
fn job_keywords_merge_and_later_entries_win() {
    let settings = "
pipeline:
  job: {image: tools, tags: [shared], variables: {A: all, B: all, DAY: '2026-01-01'}}
stacks:
  - {match: '*/app', job: {timeout: 1h, tags: [apps], variables: {B: apps}}}
  - {match: prod/**, job: {timeout: 3h, manual_confirmation: Sure}}";
    let repo = with(settings);
    let pipeline = repo.pipeline("--mode apply");
    for (role, expected) in [
        ("plan:vpc", json!(["tools", ["shared"], null, "all", "all", null])),
        ("apply:dev/app", json!(["tools", ["apps"], "1h", "all", "apps", null])),
        ("plan:prod/app", json!(["tools", ["apps"], "3h", "all", "apps", null])),
        ("apply:prod/app", json!(["tools", ["apps"], "3h", "all", "apps", "Sure"])),
    ] {
        let keys = ["/image", "/tags", "/timeout", "/variables/A", "/variables/B", "/manual_confirmation"];
        assert_eq!(json!(keys.map(|key| pipeline.job(role).pointer(key))), expected, "{role}");
    }
    assert!(pipeline.text.contains("DAY: \"2026-01-01\""));
    assert_eq!(repo.pipeline("--changed unread").job("no-changes")["tags"], json!(["shared"]));
}

#[test]
fn approval_is_for_each_apply_for_the_run_or_for_none() {
    let gated = |approval: &str, stacks: &str| {
        with(&format!("pipeline: {{approval: {approval}}}\nstacks: [{stacks}]")).pipeline("--mode apply")
    };
    assert_eq!(gated("each", "").manual_jobs(), ["apply:dev/app", "apply:prod/app", "apply:vpc"]);
    assert!(gated("none", "").manual_jobs().is_empty());
    let once = gated("once", "");
    assert_eq!(once.orders("plan:vpc < approve < apply:vpc < plan:dev/app").manual_jobs(), ["approve"]);
    let later = "{match: '*/app', approval: each}, {match: dev/**, approval: none}";
    assert_eq!(gated("none", later).manual_jobs(), ["apply:prod/app"]);
    assert_eq!(gated("once", later).manual_jobs(), ["apply:prod/app", "approve"]);
    assert!(with("pipeline: {approval: once}").pipeline("").manual_jobs().is_empty());
}

#[test]
fn only_plan_mode_may_run_unordered() {
    let repo = with("pipeline: {ordered_plans: false}");
    assert_eq!(repo.pipeline("").job("plan:dev/app")["needs"], json!([]));
    repo.pipeline("--mode apply").orders("apply:vpc < plan:dev/app");
}

#[test]
fn every_job_that_changes_a_stack_records_a_deployment() {
    let repo = Repo::with_backend().sketch("net; app: net");
    let deploying = |flags: &str| {
        let pipeline = repo.pipeline(flags);
        let environment = |role: &str| pipeline.job(role).get("environment").cloned();
        let records = |role: &&str| environment(role).is_some_and(|it| it["action"] != "prepare");
        Vec::from_iter(pipeline.roles().into_iter().filter(records)).join(" ")
    };
    repo.reads_state("net", "a", "app").settings("drift: {remediate: auto}");
    assert_eq!(deploying("--mode apply"), "apply:app apply:net reapply:net");
    assert_eq!(deploying("--mode drift"), "remediate:app remediate:net");
    assert_eq!(deploying("--mode plan"), "");
    assert_eq!(repo.pipeline("--mode apply").job("apply:app")["environment"]["name"], "app");
    assert!(
        !repo
            .settings("pipeline: {environments: false}")
            .pipeline("--mode apply")
            .text
            .contains("environment")
    );
}

#[test]
fn apply_mode_warns_that_it_forgets_without_environments() {
    let mut repo = with("pipeline: {environments: false}");
    let before = repo.commit();
    repo.touch("vpc/main.tf").commit();
    repo.env("GITLAB_CI", "true").env("CI_PIPELINE_SOURCE", "push").env("CI_COMMIT_BEFORE_SHA", &before);
    repo.env("CI_COMMIT_BRANCH", "main").env("CI_DEFAULT_BRANCH", "main");
    repo.run("generate --mode apply").ok().says(&["forgotten", "environments"]);
    assert!(!repo.run("generate").ok().stderr.contains("warning"));
}

#[test]
fn the_schema_names_every_key() {
    let schema = Repo::without_git().run("schema").ok().json();
    let keys = Vec::from_iter(schema["properties"].as_object().unwrap().keys().map(String::as_str));
    for key in "exclude changes pipeline stacks lint review drift moved forget destroy".split(' ') {
        assert!(keys.contains(&key), "{key}");
    }
    assert_eq!(schema["additionalProperties"], false);
}

#[test]
fn fixed_words_may_have_any_letter_case() {
    let settings = "changes: {compare: values, dependents: direct}\ndrift: {remediate: manual}\n\
                    pipeline: {runner: tgpipe, approval: changes, environments: true}\n\
                    lint: {rules: {reverse-reference: off}}\nstacks: [{match: a, tier: production}]\n";
    let words = ["values", "direct", "manual", "tgpipe", "off", "production"];
    let typed = words.iter().fold(settings.to_owned(), |text, word| text.replace(word, &word.to_uppercase()));
    let repo = Repo::new();
    let clean = repo.stack("a", &[]).settings(settings).run("generate --all --mode apply").ok().stdout;
    let typed = typed.replace("approval: changes", "approval: Changes");
    let without_digests =
        |text: &str| regex::Regex::new("[0-9a-f]{16,}").unwrap().replace_all(text, "").into_owned();
    let run = repo.settings(&typed).run("generate --all --mode Apply").ok();
    assert_eq!(without_digests(&run.stdout), without_digests(&clean));
}

#[test]
fn a_no_break_space_is_named_where_it_stands_for_a_plain_one() {
    let repo = Repo::new();
    repo.stack("a", &[]);
    for (settings, line) in [
        ("changes:\n\u{a0}\u{a0}dependents: direct\n", 2),
        ("changes:\n  dependents:\u{a0}direct\n", 2),
        ("changes:\n  dependents: direct\u{a0}\n", 2),
        ("exclude:\u{a0}[a]\nforget: [b]\n", 1),
        ("exclude:\n  -\u{a0}a\n", 2),
        ("exclude: [b,\u{a0}a]\n", 1),
        ("forget: [b]\nexclude: [\"b\",\u{202f}\"a\"]\n", 2),
    ] {
        repo.settings(settings)
            .run("layers")
            .exits(2)
            .says(&["no-break space", &format!(".tgpipe.yml:{line}:")]);
    }
    let as_text = "# a\u{a0}b\npipeline: {job: {variables: {A: \"\u{a0}\", B: 1\u{a0}km}}}\n";
    repo.settings(as_text).run("generate --all").ok();
}

#[test]
fn each_glob_that_matches_nothing_and_each_file_that_is_not_read_is_named() {
    let repo = Repo::new();
    repo.stack("dev/a", &[]).stack("prod/a", &[]).stack("team/a", &[]);
    let clean = "exclude: [\"later/**\"]\nstacks: [{match: [prod/a, team], after: [\"dev/**\"]}]\n";
    assert!(!repo.settings(clean).run("layers").ok().stderr.contains("warning"));
    repo.settings(
        "exclude: [prod/c]\nstacks: [{match: [prod/a, prod/bb], after: [\"dev/**\", \"stagign/**\"]}]\n",
    );
    repo.run("layers").exits(1).says(&["`prod/c`", "`prod/bb`", "`stagign/**`"]);
    repo.settings("{}").file("team/.tgpipe.yml", "{}").file(".tgpipe.yaml", "{}");
    repo.run("layers").ok().says(&["team/.tgpipe.yml is not read", "rename it to .tgpipe.yml"]);
}
