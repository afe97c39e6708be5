use crate::component::parent;
use crate::repo::Repo;

#[test]
fn writes_the_settings_and_the_parent_pipeline() {
    let repo = Repo::new();
    repo.run("init").ok().says(&["Wrote .tgpipe.yml", "Wrote .gitlab-ci.yml", "TGPIPE_IMAGE"]);
    let (parent, settings) = (repo.read(".gitlab-ci.yml"), repo.read(".tgpipe.yml"));
    assert!(
        parent.contains("tgpipe generate") && !parent.contains("$[[") && !parent.contains("cargo"),
        "{parent}"
    );
    assert!(settings.lines().all(|line| line.starts_with('#')), "nothing is particular to it:\n{settings}");
    // The second run has to read the settings that the first one wrote.
    let again = repo.run("init").ok().says(&["Kept .tgpipe.yml", "already runs tgpipe"]);
    assert_eq!(again.stdout, "");
}

#[test]
fn the_pipeline_goes_to_the_root_and_names_the_directory() {
    let repo = Repo::new();
    repo.stack("infra/$live/vpc", &[]);
    repo.run("init infra/$live").ok().says(&["Wrote infra/$live/.tgpipe.yml", "tgpipe layers 'infra/$live'"]);
    assert!(repo.read(".gitlab-ci.yml").contains("TGPIPE_DIRECTORY: \"infra/$$live\"\n"));
}

#[test]
fn settings_above_the_directory_stay_in_force() {
    let repo = Repo::new();
    repo.stack("live/vpc", &[]).settings("exclude: [old]\n");
    repo.run("init live").ok().says(&["Kept .tgpipe.yml"]);
    assert_eq!(repo.read(".tgpipe.yml"), "exclude: [old]\n");
    assert!(!repo.root.join("live/.tgpipe.yml").exists());
}

#[test]
fn an_existing_pipeline_is_kept_and_told_what_to_add() {
    let cases = [
        ("build: {script: make}\n", false, false),
        ("stages: [build, test, deploy]\nworkflow: {rules: [{if: $CI_COMMIT_TAG}]}\n", false, true),
        ("stages: [deploy, test]\n", true, false),
        ("include: [ci/stages.yml]\n", true, false),
        ("stages: [unclosed\n", true, false),
    ];
    for (existing, about_stages, about_workflow) in cases {
        let repo = Repo::new();
        let run = repo.file(".gitlab-ci.yml", existing).run("init").ok().says(&["Add this to it"]);
        assert_eq!(repo.read(".gitlab-ci.yml"), existing);
        assert_eq!(run.stdout == parent(), !about_workflow);
        assert_eq!(run.stdout.contains("\nworkflow:"), !about_workflow);
        assert!(run.stdout.contains("on_new_commit: none"));
        assert_eq!(run.stderr.contains("`stages`"), about_stages, "{existing}");
        assert_eq!(run.stderr.contains("`workflow`"), about_workflow, "{existing}");
    }
}

#[test]
fn a_link_that_leads_nowhere_is_not_replaced() {
    let repo = Repo::new();
    repo.link(".gitlab-ci.yml", "ci/missing.yml").run("init").ok().says(&["Kept .gitlab-ci.yml"]);
    assert!(repo.root.join(".gitlab-ci.yml").is_symlink());
}

#[test]
fn a_missing_directory_writes_nothing() {
    let repo = Repo::new();
    repo.run("init nowhere").exits(2).says(&["nowhere is not a directory"]);
    assert!(!repo.root.join(".gitlab-ci.yml").exists());
}

#[test]
fn the_component_counts_as_running_tgpipe_and_a_second_project_is_told_to_include_it() {
    let repo = Repo::new();
    let include =
        "include:\n  - component: $CI_SERVER_FQDN/tools/tgpipe/pipeline@1.0.0\n    inputs: {directory: a}\n";
    repo.stack("a/vpc", &[]).stack("team-b/vpc", &[]).file(".gitlab-ci.yml", include);
    assert!(!repo.run("init a").ok().says(&["already runs tgpipe"]).stderr.contains("prefix"));
    repo.run("init team-b").ok().says(&["does not run tgpipe in team-b", "prefix"]);
}

#[test]
fn what_cannot_run_is_excluded_and_findings_are_accepted() {
    let repo = Repo::new();
    repo.stack("1-net", &["2-db"]).stack("2-db", &[]).stack("dead", &["gone"]).stack("dead/inner", &[]);
    repo.stack("loop/a", &["b"]).stack("loop/b", &["a"]).file("cut/terragrunt.hcl", "inputs = {\n");
    repo.run("lint").exits(1);
    repo.run("init").ok().says(&[
        "Found 7 stacks in",
        "Excluded 4 stacks that cannot run:",
        "  dead: the dependency gone is not a stack (dead/terragrunt.hcl:",
        "1 reverse-reference",
    ]);
    assert!(repo.read(".tgpipe.yml").contains("  # the dependency gone is not a stack ("));
    repo.run("lint").ok();
    let pipeline = repo.run("generate --mode apply --all").ok().prints(&["plan:1-net", "plan:dead/inner"]);
    assert!(!pipeline.stdout.contains("plan:cut"));

    let files = || [".tgpipe.yml", ".tgpipe-baseline.yml", ".gitlab-ci.yml"].map(|file| repo.read(file));
    let before = files();
    repo.stack("new", &["gone"]).run("init").ok().says(&["Fix 1 stack"]);
    assert_eq!(files(), before);
}

#[test]
fn an_excluded_name_stays_text_and_covers_no_other_stack() {
    let repo = Repo::new();
    for name in ["a*", "!b", "c[1]", "{d,ab}", "e\"\\f", "g\nh: i"] {
        repo.stack(name, &["gone"]);
    }
    repo.stack("ab", &[]).stack("c1", &[]).run("init").ok().says(&["Excluded 6 stacks"]);
    repo.run("generate --all").ok().says(&["2 of 8 stacks"]);
}

#[test]
fn a_variable_is_named_and_its_stack_is_not_excluded() {
    let repo = Repo::new();
    let config = "dependency \"net\" { config_path = \"../${get_env(\"STAGE\")}\" }\n\
                  inputs = { key = get_env(\"API_KEY\"), region = get_env(\"REGION\", \"eu\") }\n";
    repo.stack("net", &[]).stack("app", &[]).file("app/terragrunt.hcl", config);
    let account = ["must have: API_KEY, STAGE.", "may have: REGION.", "1. Set STAGE,"];
    repo.run("init").ok().says(&account);
    assert!(!repo.read(".tgpipe.yml").contains("exclude:"));
}

#[test]
fn remote_units_turn_fetching_on() {
    let (repo, catalog) = (Repo::new(), Repo::new());
    catalog.stack("units/vpc", &[]).commit();
    catalog.git(&["tag", "v1"]);
    let source = format!("git::file://{}//units/vpc?ref=v1", catalog.root.display());
    repo.file(
        "live/terragrunt.stack.hcl",
        format!("unit \"vpc\" {{\n  source = \"{source}\"\n  path = \"vpc\"\n}}\n"),
    );
    repo.run("init").ok().says(&["Turned `sources.fetch` on"]);
    assert!(!repo.read(".tgpipe.yml").contains("exclude:"));
    repo.run("generate --all").ok().prints(&["vpc"]);
}

#[test]
fn stacks_with_one_state_are_excluded_and_not_accepted() {
    let repo = Repo::with_backend().sketch("net; db");
    repo.stack("copy", &[]).keeps_state_at("copy", "db");
    repo.refuses("--mode apply --changed copy/main.tf", &["is also that of db"]);
    repo.run("init").ok().says(&["Excluded 2 stacks that cannot run:", "is also that of copy"]);
    assert!(repo.read(".tgpipe.yml").contains("is also that of"));
    assert_eq!(repo.pipeline("--mode apply --all").stacks("apply"), ["net"]);
    // To run one of the two would still destroy the other's resources.
    repo.settings("exclude: [copy]").refuses("--mode apply --all", &["is also that of copy"]);
}
