use serde_json::{Value, json};

use crate::repo::Repo;

pub const MIXED: [&str; 2] = [
    include_str!("../../fixtures/plans/mixed.tofu.json"),
    include_str!("../../fixtures/plans/mixed.terraform.json"),
];

pub fn plan_of(changes: impl IntoIterator<Item = Value>) -> Value {
    let changes: Vec<_> = changes.into_iter().collect();
    json!({"format_version": "1.2", "planned_values": {}, "resource_changes": changes})
}

pub fn change(address: &str, actions: &[&str]) -> Value {
    json!({"address": address, "mode": "managed", "change": {"actions": actions}})
}

pub fn update(address: &str, before: Value, after: Value) -> Value {
    json!({"address": address, "change": {"actions": ["update"], "before": before, "after": after}})
}

pub fn with_plan(plan: impl ToString) -> Repo {
    let repo = Repo::without_git();
    repo.file("plan.json", plan.to_string());
    repo
}

#[test]
fn summarises_real_plans_without_values_and_refuses_their_destroys() {
    for plan in MIXED {
        let repo = with_plan(plan);
        let run = repo.run("review plan.json --report out/report.json").exits(1);
        assert_eq!(
            run.stdout,
            "\
Plan: 1 to create, 1 to update, 1 to replace, 1 to destroy, 1 to move, 1 to import, 1 to forget, 1 output to change.

  destroy  terraform_data.destroyed[\"a\"]
  replace  terraform_data.replaced  (forced by triggers_replace)
  update   terraform_data.updated  (input)
  create   terraform_data.created
  forget   terraform_data.forgotten
  import   terraform_data.imported
  move     terraform_data.new_name  (was terraform_data.old_name)
  create   output.added
"
        );
        let run = run.says(&["2 resources", "replace terraform_data.replaced", "TGPIPE_ALLOW_DESTROY=true"]);
        assert!(!run.stderr.contains("-secret") && !run.stderr.contains("-value"), "{}", run.stderr);
        assert_eq!(repo.read("out/report.json"), "{\"create\":2,\"update\":1,\"delete\":2}\n");
    }
}

#[test]
fn every_destructive_address_must_be_allowed_by_the_projects_settings() {
    let repo = with_plan(MIXED[0]);
    repo.file("infra/.tgpipe.yml", "review: {allow_destroy: ['*.replaced']}");
    repo.run("review plan.json --project infra").exits(1).says(&["1 resource ", "destroyed[\"a\"]"]);
    repo.file(
        "infra/.tgpipe.yml",
        "review: {allow_destroy: ['*.replaced', 'terraform_data.destroyed[\"a\"]']}",
    );
    repo.run("review plan.json --project infra").ok().says(&["allows every destroy"]);
    repo.run("review plan.json").exits(1);
}

#[test]
fn only_a_star_is_a_wildcard() {
    let repo = with_plan(plan_of([change("module.a[\"x/y\"].b.c[0]", &["delete"])]));
    let allowing = ["*", "module.a[\"x/y\"].b.c[0]", "module.a[*].b.c[*]", "*.b.*", "module.**[0]*"];
    let refusing = ["", "module.a", "b.c[0]", "*.c", "*.c[0-9]", "*.c[?]", "module.*.b.*.b.*", "*[0]*[0]"];
    for (patterns, code) in [(&allowing[..], 0), (&refusing[..], 1)] {
        for pattern in patterns {
            repo.settings(&format!("review: {{allow_destroy: ['{pattern}']}}"));
            assert_eq!(repo.run("review plan.json").code, Some(code), "{pattern}");
        }
    }
}

#[test]
fn an_override_is_explicit_and_announced() {
    let mut repo = with_plan(MIXED[0]);
    repo.run("review plan.json --allow-destroy").ok().says(&["overridden by --allow-destroy"]);
    for value in ["false", "", "0"] {
        repo.env("TGPIPE_ALLOW_DESTROY", value).run("review plan.json").exits(1);
    }
    repo.env("TGPIPE_ALLOW_DESTROY", "true");
    repo.run("review plan.json")
        .ok()
        .says(&["overridden by TGPIPE_ALLOW_DESTROY", "terraform_data.replaced"]);
    repo.file("plan.json", "{}").run("review plan.json").exits(2);
}

#[test]
fn deposed_objects_and_every_kind_of_replacement_are_refused() {
    let mut deposed = change("a.b", &["delete"]);
    deposed["deposed"] = json!("00ff00ff");
    with_plan(plan_of([change("a.b", &["no-op"]), deposed]))
        .run("review plan.json")
        .exits(1)
        .says(&["a.b (deposed 00ff00ff)"]);
    for actions in [["create", "delete"], ["delete", "create"], ["forget", "create"], ["create", "forget"]] {
        with_plan(plan_of([change("a.b", &actions)]))
            .run("review plan.json")
            .exits(1)
            .prints(&["1 to replace"]);
    }
}

#[test]
fn forgets_data_sources_and_outputs_are_not_destroys() {
    let data = |action| json!({"address": "data.a.b", "mode": "data", "change": {"actions": [action]}});
    let mut plan = plan_of([change("a.b", &["forget"]), data("read"), data("delete")]);
    plan["output_changes"] = json!({"gone": {"actions": ["delete"], "before": 1}});
    with_plan(plan).run("review plan.json").ok().prints(&[
        "0 to destroy",
        "output.gone",
        "1 data source will",
    ]);
    with_plan(r#"{"format_version":"1.2","planned_values":{"root_module":{}}}"#)
        .run("review plan.json")
        .ok()
        .prints(&["No changes"]);
}

#[test]
fn what_is_not_a_whole_plan_never_passes() {
    let with = |key: &str, value: Value| {
        let mut plan = plan_of([]);
        plan[key] = value;
        plan.to_string()
    };
    let cases = [
        (" \n".to_owned(), "is empty"),
        (MIXED[0][..MIXED[0].len() / 2].to_owned(), "is truncated"),
        ("{}".into(), "not a plan"),
        ("[]".into(), "not a JSON plan"),
        (format!("INFO starting\n{}", plan_of([])), "not a JSON plan"),
        (format!("{}\n{}", plan_of([]), MIXED[0]), "not a well-formed plan"),
        ("PK\x03\x04\x14\0".into(), "a binary plan"),
        (r#"{"format_version":"1.0"}"#.into(), "not a plan"),
        (r#"{"format_version":"1.0","values":{"root_module":{}}}"#.into(), "a state"),
        (r#"{"version":4,"lineage":"x","resources":[]}"#.into(), "a state"),
        ("{\"@level\":\"info\"}\n{\"@level\":\"info\"}\n".into(), "log of `plan -json`"),
        (with("format_version", json!("2.0")), "format_version 2.0"),
        (with("errored", json!(true)), "a plan that failed"),
        (with("resource_changes", json!("hunter2")), "not a well-formed plan"),
        (with("resource_changes", json!([{"address": "a.b"}])), "not a well-formed plan"),
        (plan_of([change("a.b", &["vaporize"])]).to_string(), "unknown action"),
        (plan_of([change("a.b", &[])]).to_string(), "unknown action"),
        (
            plan_of([update("a.b", json!("X"), json!(1))]).to_string().replace("\"X\"", &"[".repeat(99_999)),
            "plan",
        ),
    ];
    for (text, message) in cases {
        let repo = with_plan(text);
        let run = repo.run("review plan.json --report report.json").exits(2).says(&[message]);
        assert!(!run.stderr.contains("hunter2") && !repo.root.join("report.json").exists());
    }
    Repo::without_git().run("review plan.json").exits(2).says(&["cannot read plan.json"]);
}

#[test]
fn reads_plans_that_a_windows_shell_redirected() {
    let text = format!("\u{feff}{}", MIXED[0]);
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        Repo::without_git()
            .file("plan.json", bytes)
            .run("review plan.json")
            .exits(1)
            .prints(&["1 to destroy"]);
    }
}

#[test]
fn warns_about_an_incomplete_plan_and_a_large_stack() {
    let data = json!({"address": "data.a.b", "mode": "data", "change": {"actions": ["read"]}});
    let mut plan = plan_of([change("a.b", &["no-op"]), change("a.c", &["create"]), data]);
    let repo = with_plan(&plan);
    assert_eq!(repo.settings("review: {max_resources: 2}").run("review plan.json").ok().stderr, "");
    plan["complete"] = json!(false);
    repo.file("plan.json", plan.to_string()).settings("review: {max_resources: 1}");
    repo.run("review plan.json").ok().says(&["has 2 resources", "incomplete"]);
}

#[test]
fn keys_of_sensitive_values_and_control_characters_are_not_printed() {
    let mut secret =
        update("a.b[\"\x1b[2J\n\u{202e}\"]", json!({"data": {}}), json!({"data": {"hunter2": 1}}));
    secret["change"]["after_sensitive"] = json!({"data": true});
    let mut replaced = secret.clone();
    replaced["change"]["actions"] = json!(["delete", "create"]);
    replaced["change"]["replace_paths"] = json!([["data", "hunter2"], ["rules", {"key": "hunter2"}]]);
    let run = with_plan(plan_of([secret, replaced])).run("review plan.json").exits(1);
    let run = run.prints(&[r#"a.b["\u{1b}[2J\n\u{202e}"]  (data)"#, "(forced by data, rules)"]);
    assert!(!run.stdout.contains("hunter2"));
}

#[test]
fn a_huge_plan_is_cut_short_but_for_its_destroys() {
    let many =
        |action, count| (0..count).map(move |index| change(&format!("a.{action}[{index}]"), &[action]));
    let run = with_plan(plan_of(many("create", 20_000).chain(many("delete", 300)))).run("review plan.json");
    let run = run.exits(1).prints(&["20000 to create", "and 19900 more", "a.delete[299]"]);
    assert!(run.stdout.lines().count() < 500);
}

#[test]
fn a_refusal_lists_no_more_destroys_than_a_log_can_hold() {
    let destroys = (0..3_000).map(|index| change(&format!("a.b[{index}]"), &["delete"]));
    let run = with_plan(plan_of(destroys)).run("review plan.json").exits(1);
    assert!(run.says(&["replaces 3000 resources", "and 2500 more"]).stderr.lines().count() < 520);
}
