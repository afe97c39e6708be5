//! Stacks that are removed, moved or protected.

use crate::generated::Pipeline;
use crate::repo::Repo;

const APPLY: &str = "--mode apply --base main";

fn on_a_branch(sketch: &str) -> Repo {
    let repo = Repo::with_backend().sketch(sketch);
    repo.branch();
    repo
}

fn state_at(key: &str) -> String {
    format!("remote_state = {{ backend = \"s3\", config = {{ bucket = \"state\", key = \"{key}\" }} }}\n")
}

#[track_caller]
fn assert_destroys_nothing(repo: &Repo) -> Pipeline {
    let pipeline = repo.pipeline(APPLY);
    assert_eq!(pipeline.stacks("plan-destroy"), [""; 0]);
    pipeline
}

#[test]
fn removed_stacks_are_destroyed_from_the_base_dependents_first() {
    let repo = on_a_branch("vpc; db: vpc; app: db");
    repo.remove("app").remove("db/terragrunt.hcl").settings("pipeline: {approval: none}").commit();
    assert_eq!(repo.pipeline("--base main").roles(), ["plan-destroy:app", "plan-destroy:db", "report"]);
    let pipeline = repo.pipeline(APPLY);
    pipeline.orders("plan-destroy:app < destroy:app < plan-destroy:db < destroy:db");
    assert_eq!(pipeline.manual_jobs(), ["destroy:app", "destroy:db"]);
    assert_eq!(pipeline.job("destroy:db")["variables"]["STACK_COMMIT"], repo.git(&["rev-parse", "main"]));
    assert_eq!(repo.remove("vpc").pipeline(APPLY).stacks("destroy"), ["app", "db", "vpc"]);
}

#[test]
fn former_dependents_let_go_first() {
    let repo = Repo::with_backend().sketch("queue; app: queue; reader; reader-2");
    repo.reads_state("reader", "a", "queue").reads_state("reader-2", "a", "queue").branch();
    repo.remove("queue").stack("app", &[]).remove("reader/data.tf").remove("reader-2");
    let pipeline = repo.pipeline(APPLY);
    for first in ["apply:app", "apply:reader", "destroy:reader-2"] {
        pipeline.orders(&format!("{first} < plan-destroy:queue"));
    }
}

#[test]
fn a_former_dependent_that_moved_lets_go_first() {
    let repo = on_a_branch("queue; app: queue");
    repo.remove("queue").remove("app").stack("web", &[]).settings("moved: [{from: app, to: web}]");
    repo.pipeline(APPLY).orders("apply:web < plan-destroy:queue");
    repo.refuses(&format!("{APPLY} --exclude web"), &["queue is removed", "web"]);
}

#[test]
fn a_former_dependent_in_the_old_settings_lets_go_first() {
    let repo = Repo::with_backend().sketch("queue; app");
    repo.settings("stacks: [{match: app, depends_on: [queue]}]").branch().remove("queue").settings("");
    repo.pipeline(APPLY).orders("apply:app < plan-destroy:queue");
}

#[test]
fn a_former_dependent_without_a_job_forbids_the_destroy() {
    let repo = on_a_branch("vpc; queue; app: queue");
    let flags = format!("{APPLY} --exclude app");
    repo.remove("queue").stack("app", &[]).refuses(&flags, &["queue is removed", "app"]);
    repo.remove("app").refuses(&flags, &["queue is removed", "app"]);
}

#[test]
fn a_stack_that_is_still_needed_is_not_destroyed() {
    let repo = Repo::with_backend().sketch("vpc; db: vpc; queue; app");
    repo.reads_state("app", "a", "queue").config("kept", &state_at("one")).config("twin", &state_at("one"));
    repo.config("vault", "prevent_destroy = true").branch();
    for (removed, texts) in [
        ("queue", ["queue", "app/data.tf:1:"]),
        ("twin", ["twin", "kept"]),
        ("vault", ["vault", "prevent_destroy"]),
    ] {
        repo.remove(removed).refuses(APPLY, &texts);
        repo.run("generate --base main").ok().says(&texts);
        assert_destroys_nothing(repo.settings(&format!("forget: [{removed}]")));
        repo.settings(&format!("destroy: [{removed}]")).refuses(APPLY, &texts);
        repo.remove(".tgpipe.yml").git(&["restore", "."]);
    }
    repo.remove("vpc").refuses("--base main", &["db/terragrunt.hcl:2:", "vpc"]);
}

#[test]
fn protection_counts_from_an_include_and_when_it_is_unknown() {
    for value in ["true", "get_env(\"UNSET\") == \"prod\""] {
        let repo = Repo::with_backend().sketch("vpc; db");
        repo.append("root.hcl", &format!("prevent_destroy = {value}\n")).branch();
        repo.remove("db").refuses(APPLY, &["prevent_destroy"]);
    }
}

#[test]
fn a_new_reader_of_a_removed_stack_forbids_the_destroy() {
    let repo = on_a_branch("queue; app");
    repo.remove("queue")
        .reads_state("app", "a", "queue")
        .refuses(APPLY, &["queue is removed", "app/data.tf:1:"]);
}

#[test]
fn a_stack_with_unknown_edges_may_need_what_is_removed() {
    let repo = Repo::with_backend().sketch("queue");
    repo.config("app", r#"dependency "a" { config_path = run_cmd("pick") }"#).branch();
    repo.remove("queue").refuses(APPLY, &["app/terragrunt.hcl:1:"]);
}

#[test]
fn what_is_only_left_out_or_was_never_a_stack_is_not_destroyed() {
    let repo = Repo::with_backend().sketch("live/vpc; live/paused; live/json; other/old");
    repo.config("live", "").config("live/child", "include { path = find_in_parent_folders() }").branch();
    repo.remove("live/terragrunt.hcl")
        .config("live/child", "")
        .append("live/paused/terragrunt.hcl", "skip = true");
    let json = r#"{"include": {"root": {"path": "../../root.hcl"}}}"#;
    repo.remove("live/json/terragrunt.hcl").file("live/json/terragrunt.hcl.json", json).remove("other/old");
    assert_eq!(repo.pipeline(APPLY).stacks("destroy"), ["other/old"]);
    assert!(repo.pipeline(&format!("{APPLY} live")).stacks("destroy").is_empty());
    assert_destroys_nothing(repo.settings("exclude: [other/**, live/vpc]"));
}

#[test]
fn a_rename_that_keeps_the_state_is_one_stack() {
    let repo = Repo::new();
    repo.config("old", &(state_at("fixed") + "prevent_destroy = true")).branch().rename("old", "new");
    assert_eq!(assert_destroys_nothing(&repo).stacks("apply"), ["new"]);
}

#[test]
fn what_looks_like_a_rename_blocks_the_apply_until_the_settings_answer() {
    let source = r#"terraform { source = "git::https://example.com/m.git" }"#;
    let filler = |word: &str| format!("# {word} {word} {word}\n").repeat(30);
    for (new, shared, new_word) in
        [("b/renamed", "", "old"), ("b/app", "", "new"), ("b/sourced", source, "new")]
    {
        let repo = Repo::new();
        repo.config("a/app", &format!("{}{}{shared}", filler("old"), state_at("first"))).branch().remove("a");
        repo.config(new, &format!("{}{}{shared}", filler(new_word), state_at("second")));
        repo.refuses(APPLY, &["state/first", "state/second", "moved", "destroy"]);
        repo.run("generate --base main").ok().says(&["warning", "state/first"]);
        assert_destroys_nothing(repo.settings(&format!("moved: [{{from: a/app, to: {new}}}]")));
        assert_eq!(repo.settings("destroy: [a/app]").pipeline(APPLY).stacks("destroy"), ["a/app"]);
    }
}

#[test]
fn an_unrelated_new_stack_does_not_block_a_destroy() {
    let repo = on_a_branch("queue");
    let pipeline = repo.remove("queue").config("dns", &state_at("dns")).pipeline(APPLY);
    assert_eq!((pipeline.stacks("apply"), pipeline.stacks("destroy")), (vec!["dns"], vec!["queue"]));
}

#[test]
fn an_address_that_changes_in_place_blocks_the_apply() {
    let repo = on_a_branch("db");
    let root = repo.read("root.hcl");
    repo.file("root.hcl", "").refuses(APPLY, &["state/db/terraform.tfstate"]);
    repo.file("root.hcl", root.replace("{ bucket", "{ region = \"eu-west-1\", bucket")).pipeline(APPLY);
    repo.file("root.hcl", root.replace("\"state\"", "\"vault\""));
    repo.refuses(APPLY, &["state/db/terraform.tfstate", "vault/db/terraform.tfstate"]);
    assert_destroys_nothing(repo.settings("moved: [{from: db, to: db}]"));
    assert_eq!(
        repo.settings("destroy: [db]").pipeline(APPLY).orders("destroy:db < plan:db").manual_jobs(),
        ["destroy:db"]
    );
}

#[test]
fn a_key_that_changes_in_an_unknown_bucket_blocks_the_apply() {
    let repo = Repo::new();
    let config = |key| state_at(key).replace("\"state\"", "get_aws_account_id()");
    repo.config("db", &config("first")).branch().touch("db/terragrunt.hcl").pipeline(APPLY);
    repo.config("db", &config("second")).refuses(APPLY, &["first", "second"]);
}

#[test]
fn a_stale_destroy_setting_harms_no_living_stack() {
    let repo = on_a_branch("db");
    assert_destroys_nothing(repo.touch("db/terragrunt.hcl").settings("destroy: [db]"));
}

#[test]
fn a_parameter_that_is_still_read_forbids_the_destroy_unless_another_stack_takes_it_over() {
    let writer = r#"resource "aws_ssm_parameter" "a" { name = "/a" }"#;
    let repo = Repo::with_backend().sketch("old; other; app");
    repo.file("old/a.tf", writer).file("app/a.tf", writer.replace("resource", "data")).branch();
    repo.remove("old").refuses(APPLY, &["old is removed", "app/a.tf:1:"]);
    repo.file("other/a.tf", writer).pipeline(APPLY).orders("apply:other < apply:app < plan-destroy:old");
}

#[test]
fn a_removed_stack_is_judged_with_the_files_of_its_own_commit() {
    let repo = on_a_branch("vpc; db");
    repo.remove("db").rename("root.hcl", "base.hcl").config("vpc", r#"include { path = "../base.hcl" }"#);
    let pipeline = repo.pipeline(APPLY);
    assert_eq!((pipeline.stacks("apply"), pipeline.stacks("destroy")), (vec!["vpc"], vec!["db"]));
}

#[test]
fn one_moved_entry_covers_a_directory() {
    let repo = on_a_branch("dev/a; dev/b");
    repo.rename("dev", "test").refuses(APPLY, &["dev/a/terraform.tfstate", "test/b/terraform.tfstate"]);
    assert_eq!(
        assert_destroys_nothing(repo.settings("moved: [{from: dev, to: test}]")).stacks("apply").len(),
        2
    );
}

#[test]
fn a_removed_stack_may_have_found_the_root_by_its_git_directory() {
    let repo = Repo::with_backend().sketch("kept");
    repo.config("old", r#"include { path = "${dirname(find_in_parent_folders(".git"))}/root.hcl" }"#);
    repo.branch().remove("old");
    assert_eq!(repo.pipeline(APPLY).stacks("destroy"), ["old"]);
}

#[test]
fn a_stack_that_turns_into_a_template_needs_an_answer() {
    let repo = on_a_branch("vpc; app");
    repo.append("app/terragrunt.hcl", "inputs = { a = values.typo }");
    repo.refuses(APPLY, &["app is no longer a stack", "app/terragrunt.hcl", "forget"]);
    repo.run("lint --base main").exits(1).prints(&["state-moved"]);
    assert_eq!(repo.settings("forget: [app]").pipeline(APPLY).roles(), ["no-changes"]);
    assert_eq!(repo.settings("destroy: [app]").pipeline(APPLY).stacks("destroy"), ["app"]);
}

#[test]
fn other_text_around_an_unknown_is_another_address() {
    let repo = Repo::new().sketch("app");
    repo.config("app", &state_at("${get_aws_account_id()}/app")).branch();
    assert_destroys_nothing(repo.touch("app/terragrunt.hcl"));
    repo.config("app", &state_at("${get_aws_account_id()}/eu/app"))
        .refuses(APPLY, &["the state of app moves"]);
}

#[test]
fn a_link_left_behind_hides_no_move() {
    let repo = on_a_branch("old; vpc");
    repo.rename("old", "new").link("old", "new").refuses(APPLY, &["new looks like old renamed"]);
}

#[test]
fn a_stack_outside_the_project_forbids_a_destroy_too() {
    let project = |sketch| {
        let repo = Repo::with_backend().sketch(sketch);
        repo.file("live/.tgpipe.yml", "");
        repo
    };
    let (flags, used) = (format!("live {APPLY}"), ["live/vpc is removed", "other/app, outside this project"]);
    project("live/vpc; live/iam; other/app: live/vpc").branch().remove("live/vpc").refuses(&flags, &used);
    let repo = project("live/vpc; live/iam; other/app");
    repo.branch().remove("live/vpc");
    assert_eq!(repo.pipeline(&flags).stacks("destroy"), ["live/vpc"]);
    repo.reads_state("other/app", "a", "live/vpc").refuses(&flags, &used);
    repo.remove("other/app/data.tf").config("other/vpc", &state_at("live/vpc/terraform.tfstate"));
    repo.refuses(&flags, &["other/vpc shares its state"]);
}

#[test]
fn a_move_into_the_project_needs_an_answer() {
    let (repo, flags) = (on_a_branch("old/vpc"), format!("new {APPLY}"));
    repo.rename("old", "new").file("new/.tgpipe.yml", "");
    repo.refuses(&flags, &["new/vpc looks like old/vpc renamed", "forget"]);
    for answer in ["moved: [{from: ../old, to: .}]", "forget: [../old/vpc]"] {
        let pipeline = repo.file("new/.tgpipe.yml", answer).pipeline(&flags);
        assert_eq!((pipeline.stacks("apply"), pipeline.stacks("destroy")), (vec!["new/vpc"], vec![]));
    }
}

#[test]
fn a_move_out_of_the_project_needs_an_answer() {
    let (repo, flags) = (Repo::with_backend().sketch("live/db; live/vpc"), format!("live {APPLY}"));
    repo.file("live/.tgpipe.yml", "").branch().rename("live/db", "other/db");
    repo.refuses(&flags, &["other/db looks like live/db renamed"]);
    repo.file("live/.tgpipe.yml", "moved: [{from: db, to: ../other/db}]");
    assert_eq!(repo.pipeline(&flags).roles(), ["no-changes"]);
}

#[test]
fn shared_boilerplate_makes_no_rename_across_projects() {
    let repo = Repo::with_backend().sketch("live/vpc; other/old");
    repo.file("live/.tgpipe.yml", "").branch().remove("other/old").stack("live/new", &[]).commit();
    assert_eq!(repo.pipeline(&format!("live {APPLY}")).stacks("apply"), ["live/new"]);
}

#[test]
fn a_parameter_that_another_project_reads_forbids_a_destroy() {
    let repo = Repo::with_backend().sketch("live/vpc; live/iam; other/app");
    let parameter = |kind| format!("{kind} \"aws_ssm_parameter\" \"a\" {{ name = \"/vpc\" }}");
    repo.file("live/vpc/ssm.tf", parameter("resource")).file("other/app/ssm.tf", parameter("data"));
    repo.file("live/.tgpipe.yml", "").branch().remove("live/vpc");
    repo.refuses(&format!("live {APPLY}"), &["other/app, outside this project"]);
}

#[test]
fn a_stack_is_not_destroyed_without_the_variables_that_its_entry_gave_it() {
    let repo = Repo::with_backend();
    let entry = "stacks: [{match: db, job: {variables: {STAGE: prod}}}]\n";
    repo.stack("db", &[]).stack("net", &[]).settings(entry).branch();
    repo.remove("db").settings("{}").refuses(APPLY, &["db is removed", "the same STAGE"]);
    repo.settings(&format!("{entry}exclude: [other]\n"))
        .run(&format!("generate {APPLY}"))
        .ok()
        .prints(&["destroy:db", "STAGE"]);
}

#[test]
fn past_settings_that_are_no_longer_valid_still_guard_a_destroy() {
    let entry = "stacks: [{match: db, retired_key: 1, job: {stage: x, variables: {STAGE: prod}}}]\n";
    for more in ["", "unknown_key: true\n", "pipeline: {approval: sometimes, runner: shell}\n"] {
        let repo = Repo::with_backend().sketch("db; net");
        repo.settings(&format!("{entry}{more}")).branch();
        repo.remove("db").settings("{}").refuses(APPLY, &["db is removed", "the same STAGE"]);
    }
}

#[test]
fn past_settings_that_cannot_be_read_refuse_destroys_and_select_every_stack() {
    for past in ["stacks: [{match: db", "stacks: {match: db}", "pipeline: {job: [1]}"] {
        let repo = Repo::with_backend().sketch("db; net");
        repo.settings(past).branch();
        repo.remove("db").settings("{}").refuses(APPLY, &["db is removed", "cannot be read"]);
        let pipeline = repo.settings("destroy: [db]").pipeline(APPLY);
        assert_eq!((pipeline.stacks("destroy"), pipeline.stacks("plan")), (vec!["db"], vec!["net"]));
    }
}

#[test]
fn a_settings_file_that_was_deleted_or_stood_elsewhere_still_guards_a_destroy() {
    let repo = Repo::with_backend().sketch("live/db; live/net");
    repo.file("live/.tgpipe.yml", "stacks: [{match: db, job: {variables: {STAGE: prod}}}]").branch();
    repo.remove("live/db").remove("live/.tgpipe.yml").refuses(&format!("live {APPLY}"), &["the same STAGE"]);
}

#[test]
fn a_reader_that_another_projects_stack_file_generates_forbids_a_destroy() {
    let repo = Repo::with_backend().sketch("live/vpc; live/iam");
    repo.file("live/.tgpipe.yml", "").config("catalog/app", "inputs = { size = values.size }");
    repo.file("catalog/app/main.tf", "").file(
        "other/terragrunt.stack.hcl",
        "unit \"app\" {\n source = \"../catalog/app\"\n path = \"app\"\n values = { size = 1 }\n}\n",
    );
    repo.reads_state("catalog/app", "a", "live/vpc").branch().remove("live/vpc");
    repo.refuses(&format!("live {APPLY}"), &["other/.terragrunt-stack/app, outside this project"]);
}
